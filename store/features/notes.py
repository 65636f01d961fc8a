"""Each agent's shared note: its revisions, and what people, runs and mirrors know of them.

Blocks are stored as the JSON text that `bot.features.notes.document.blocks` writes. The newest
revision is whole. An older one may be a *delta* of the one after it: `HEAD TAIL MIDDLE`, where the
two numbers say how many characters it shares with that one's start and end.
"""

from bisect import bisect_left
from collections.abc import Callable, Sequence
from datetime import datetime
from secrets import token_hex
from typing import Any, NamedTuple

from sqlalchemy import JSON, bindparam
from sqlmodel import Field, col, delete, func, select

from store.engine.columns import Prose, new_id
from store.engine.prepared import Prepared
from store.engine.rows import Stored
from store.engine.transaction import Transaction
from store.fates import Blank, Delete, Fate, Keep, Omit, Pages, Records, declare, impersonal

NOTE = "note"
"""The topic for agents whose note has a new revision."""
ANYONE = ""
"""The `person` of the view that holds the last listing shown to a whole channel."""
WHOLE_EVERY = 20
"""Every so many revisions one stays whole, so that reading any takes only so many deltas."""


class NoteRevision(Stored, table=True):
    """Who saved a revision, and when. The key stops two writers from following the same one."""

    __tablename__ = "note_revision"

    agent_id: str = Field(foreign_key="agent.id", primary_key=True)
    number: int = Field(primary_key=True)
    author: str = ""
    """Empty for the agent, and for a canvas, which does not say who typed."""
    author_name: str = Field(default="", sa_type=Prose)
    source: str
    summary: str
    saved_at: datetime


declare(
    NoteRevision,
    Fate(
        people="author:author_name",
        shared="summary",
        plain="source",
        user=Blank("author", "author author_name"),
        before=Keep("A purge selects old revisions one by one, to spare the newest."),
        export=Pages("note"),
    ),
)


class NoteContent(Stored, table=True):
    """A revision's text. It has its own table, so that listing the history loads no text."""

    __tablename__ = "note_content"

    agent_id: str = Field(foreign_key="agent.id", primary_key=True)
    number: int = Field(primary_key=True)
    instructions: str = Field(sa_type=Prose)
    blocks: str = Field(sa_type=Prose)


declare(
    NoteContent,
    Fate(
        shared="instructions blocks",
        user=Keep("The note is the team's."),
        before=Keep("It goes with its revision."),
        export=Pages("note"),
    ),
)


class NoteRequest(Stored, table=True):
    """A tool's write that has been done, and what it answered."""

    __tablename__ = "note_request"

    agent_id: str = Field(foreign_key="agent.id", primary_key=True)
    id: str = Field(primary_key=True, sa_type=Prose)
    digest: str
    result: dict[str, Any] = Field(sa_type=JSON)


declare(
    NoteRequest,
    Fate(
        quotes="result",
        plain="digest",
        user=Keep("It stops a write from being made twice."),
        before=Keep("It stops a write from being made twice."),
        export=Omit("The revision that it made is exported."),
    ),
)


class NoteToken(Stored, table=True):
    """Proof that a run has read a revision."""

    __tablename__ = "note_token"

    id: str = Field(default_factory=lambda: token_hex(8), primary_key=True, sa_type=Prose)
    run_id: str
    revision: int
    expires_at: datetime


declare(NoteToken, impersonal("run_id", "It holds only IDs."))


class NoteDraft(Stored, table=True):
    """Someone's text that could not go into the note."""

    __tablename__ = "note_draft"

    id: str = Field(default_factory=new_id, primary_key=True)
    agent_id: str = Field(foreign_key="agent.id", index=True)
    author: str = ""
    """Empty for text from a canvas, which any member may deal with."""
    text: str = Field(sa_type=Prose)
    reason: str = Field(sa_type=Prose)
    base: str | None = Field(default=None, sa_type=Prose)
    edited: str | None = Field(default=None, sa_type=Prose)
    """The blocks before and after the edit, where the text could be read as blocks."""
    of_instructions: bool = False
    request: str | None = Field(default=None, sa_type=Prose)
    """As JSON, the command or form that will save it once its author confirms the text."""
    kept_at: datetime


declare(
    NoteDraft,
    Fate(
        people="author",
        words="text edited request",
        quotes="reason",
        shared="base",
        user=Delete("author"),
        before=Delete("kept_at"),
        export=Records("drafts", "author text reason kept_at"),
    ),
)


class NoteView(Stored, table=True):
    """The block numbers that one person was last shown."""

    __tablename__ = "note_view"

    agent_id: str = Field(foreign_key="agent.id", primary_key=True)
    person: str = Field(primary_key=True)
    handles: dict[str, str] = Field(default_factory=dict, sa_type=JSON)
    """For each number, the block that this person last saw beside it."""


declare(
    NoteView,
    Fate(
        people="person",
        plain="handles",
        user=Delete("person"),
        before=Keep("It holds only IDs."),
        export=Omit("It holds only IDs."),
    ),
)


class NoteMirror(Stored, table=True):
    """How far one home channel's pinned message or canvas has been brought."""

    __tablename__ = "note_mirror"

    agent_id: str = Field(foreign_key="agent.id", primary_key=True)
    platform: str = Field(primary_key=True)
    channel: str = Field(primary_key=True)
    pinned: int = 0
    """The revision last handed to the outbox. Zero while no pinned message is wanted."""
    canvas: str | None = Field(default=None, sa_type=Prose)
    """The state of its sync, as JSON text."""


declare(
    NoteMirror,
    Fate(
        shared="canvas",
        plain="platform channel",
        user=Keep("The note is the team's."),
        before=Keep("It follows the newest revision."),
        export=Omit("It is a copy of the note."),
    ),
)


def newest_number(tx: Transaction, agent_id: str) -> int:
    """Zero for a note that has never been written."""
    newest = select(func.max(NoteRevision.number)).where(NoteRevision.agent_id == agent_id)
    return tx.exec(newest).one() or 0


def revision(tx: Transaction, agent_id: str, number: int) -> NoteRevision | None:
    return tx.get(NoteRevision, (agent_id, number))


class Content(NamedTuple):
    blocks: str
    instructions: str


def content(tx: Transaction, agent_id: str, number: int) -> Content | None:
    if not (stored := tx.get(NoteContent, (agent_id, number))):
        return None
    blocks = stored.blocks
    if not blocks.startswith("["):
        head, tail, middle = blocks.split(" ", 2)
        following = content(tx, agent_id, number + 1)
        assert following, "`remove_revision` makes a delta whole before it removes the next."
        whole = following.blocks
        blocks = whole[: int(head)] + middle + whole[len(whole) - int(tail) :]
    return Content(blocks, stored.instructions)


def remove_revision(tx: Transaction, agent_id: str, number: int) -> None:
    if earlier := content(tx, agent_id, number - 1):
        tx.get_one(NoteContent, (agent_id, number - 1)).blocks = earlier.blocks
    tx.delete(tx.get_one(NoteContent, (agent_id, number)))
    tx.delete(tx.get_one(NoteRevision, (agent_id, number)))
    tx.save()


def _delta(old: str, new: str) -> str:
    def shared(most: int, agree: Callable[[int], bool]) -> int:
        return bisect_left(range(1, most + 1), True, key=lambda length: not agree(length))

    shortest = min(len(old), len(new))
    head = shared(shortest, lambda length: new.startswith(old[:length]))
    tail = shared(shortest - head, lambda length: new.endswith(old[-length:]))
    return f"{head} {tail} {old[head : len(old) - tail]}"


_INSTRUCTIONS = Prepared(
    select(NoteContent.instructions)
    .where(NoteContent.agent_id == bindparam("agent"))
    .order_by(col(NoteContent.number).desc())
    .limit(1)
)


def instructions(tx: Transaction, agent_id: str) -> str:
    return _INSTRUCTIONS.first(tx, agent=agent_id) or ""


def append(tx: Transaction, saved: NoteRevision, blocks: str, instructions: str) -> None:
    agent_id, number = saved.agent_id, saved.number
    if (number - 1) % WHOLE_EVERY and (last := tx.get(NoteContent, (agent_id, number - 1))):
        last.blocks = min(last.blocks, _delta(last.blocks, blocks), key=len)
    tx.add(NoteContent(agent_id=agent_id, number=number, blocks=blocks, instructions=instructions))
    tx.insert(saved)
    tx.notify(NOTE, saved.agent_id)


def history(
    tx: Transaction, agent_id: str, before: int | None, limit: int
) -> Sequence[NoteRevision]:
    """Newest first."""
    page = select(NoteRevision).where(NoteRevision.agent_id == agent_id)
    if before is not None:
        page = page.where(NoteRevision.number < before)
    return tx.exec(page.order_by(col(NoteRevision.number).desc()).limit(limit)).all()


def made_by(tx: Transaction, agent_id: str, author: str, source: str, after: int) -> Sequence[int]:
    """The numbers of someone's last 20 revisions from one source, newest first."""
    return tx.exec(
        select(NoteRevision.number)
        .where(NoteRevision.agent_id == agent_id, NoteRevision.number > after)
        .where(NoteRevision.author == author, NoteRevision.source == source)
        .order_by(col(NoteRevision.number).desc())
        .limit(20)
    ).all()


def request(tx: Transaction, agent_id: str, id: str) -> NoteRequest | None:
    return tx.get(NoteRequest, (agent_id, id))


def record_request(
    tx: Transaction, agent_id: str, id: str, digest: str, result: dict[str, Any]
) -> None:
    tx.insert(NoteRequest(agent_id=agent_id, id=id, digest=digest, result=result))


def issue_token(tx: Transaction, run_id: str, revision: int, expires_at: datetime) -> str:
    """Record that a run has read a revision, and delete the tokens that have expired."""
    tx.exec(delete(NoteToken).where(col(NoteToken.expires_at) <= tx.now))
    return tx.insert(NoteToken(run_id=run_id, revision=revision, expires_at=expires_at)).id


def has_read(tx: Transaction, token: str, run_id: str, revision: int) -> bool:
    found = tx.get(NoteToken, token)
    if not found:
        return False
    return (found.run_id, found.revision) == (run_id, revision) and found.expires_at > tx.now


def draft(tx: Transaction, id: str) -> NoteDraft | None:
    return tx.get(NoteDraft, id)


def add_draft(tx: Transaction, draft: NoteDraft) -> None:
    tx.insert(draft)


def delete_draft(tx: Transaction, draft: NoteDraft) -> None:
    tx.delete(draft)


def drafts(tx: Transaction, agent_id: str, person: str, limit: int) -> Sequence[NoteDraft]:
    """A person's own and those from a canvas, newest first."""
    return tx.exec(
        select(NoteDraft)
        .where(NoteDraft.agent_id == agent_id, col(NoteDraft.author).in_([person, ""]))
        .order_by(col(NoteDraft.kept_at).desc())
        .limit(limit)
    ).all()


def view(tx: Transaction, agent_id: str, person: str) -> NoteView:
    """A person's view. A new one starts from the last listing shown to a whole channel."""
    if known := tx.get(NoteView, (agent_id, person)):
        return known
    shown = tx.get(NoteView, (agent_id, ANYONE))
    handles = shown.handles if shown else {}
    return tx.insert(NoteView(agent_id=agent_id, person=person, handles=handles))


def views(tx: Transaction, agent_id: str) -> Sequence[NoteView]:
    return tx.exec(select(NoteView).where(NoteView.agent_id == agent_id)).all()


def find_mirror(tx: Transaction, agent_id: str, platform: str, channel: str) -> NoteMirror | None:
    return tx.get(NoteMirror, (agent_id, platform, channel))


def mirrors(tx: Transaction) -> Sequence[NoteMirror]:
    return tx.exec(select(NoteMirror)).all()


def mirror(tx: Transaction, agent_id: str, platform: str, channel: str) -> NoteMirror:
    """A home channel's mirror, created if there is none."""
    known = find_mirror(tx, agent_id, platform, channel)
    return known or tx.insert(NoteMirror(agent_id=agent_id, platform=platform, channel=channel))
