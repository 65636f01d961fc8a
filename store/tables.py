"""Agents, conversations and what is said in them, and the runs and deliveries that follow.

People are stored as `platform:ID`. Every other platform ID is stored as the platform gave it.
"""

from collections.abc import Sequence
from datetime import datetime
from typing import Any, Literal, get_args

from sqlalchemy import (
    JSON,
    CheckConstraint,
    ColumnElement,
    Index,
    String,
    UniqueConstraint,
    cast,
    tuple_,
)
from sqlmodel import Field, col, func, or_, select, update
from sqlmodel.sql.expression import SelectOfScalar

from store.engine.columns import Prose, new_id, partial_index
from store.engine.rows import Stored
from store.engine.transaction import Transaction
from store.fates import Blank, Close, Cover, Delete, Edit, Fate, Omit, Pages, declare, impersonal
from store.run_kinds import CHAT

CHOOSERS = WORKDIR_BY, BRANCH_BY = "workdir_by", "branch_by"
"""The keys in a conversation's `choices` for who typed its folder and its branch."""

Scope = Literal["home", "private", "guest"]
"""How an agent behaves in a conversation. It grants nothing to read."""
Role = Literal["person", "bot", "agent", "notice"]
RunState = Literal[
    "queued",
    "running",
    "waiting",
    "parked",
    "completed",
    "failed",
    "cancelled",
    "timed_out",
    "interrupted",
]
LeftoverKind = Literal["file", "session", "message", "channel"]
CardState = Literal["open", "approved", "declined", "answered", "expired"]


class AgentIdentity(Stored, table=True):
    __tablename__ = "agent"

    id: str = Field(default_factory=new_id, primary_key=True)
    key: str = Field(unique=True)
    note_belongs_to: list[str] = Field(default=[], sa_type=JSON)
    """The audiences that a run must all be able to read, to read what belongs to main.

    That is main's alone, unless main has changed or the note dates from when homes were pooled.
    """


declare(AgentIdentity, impersonal("key note_belongs_to", "It comes from the config."))


class Conversation(Stored, table=True):
    __table_args__ = (
        # Two first replies that race make one thread.
        UniqueConstraint("platform", "channel", "thread", "agent_id"),
        Index(None, "agent_id", "active_at"),
        Index(None, "platform", "channel", "active_at"),
        partial_index("ix_conversation_pending", "platform", where="pending"),
    )

    id: str = Field(default_factory=new_id, primary_key=True)
    agent_id: str = Field(foreign_key="agent.id")
    platform: str
    channel: str
    thread: str | None = Field(default="", sa_column_kwargs={"default": None})
    """Empty at the top level. None while the post that it will hang from is still unsent."""
    setting: str = "channel"
    audience: str
    """Its channel, private thread or DM, as a source in `store/reach.py`."""
    scope: Scope = Field(sa_type=String)
    person: str | None = None
    """Whose DM this is."""
    chosen_at: datetime | None = None
    """When that person last picked this agent."""
    parent_id: str | None = Field(default=None, foreign_key="conversation.id", index=True)
    parent_message_id: int | None = Field(default=None, index=True)
    title: str = Field(default="", sa_type=Prose)
    unopened: bool = False
    """Roost must still open the thread on the platform."""
    pending: bool = False
    """A slow call must finish before its next run."""
    parent_pending: bool = False
    backlog: Literal["unread", "wanted", "whole", "partial"] = Field(
        default="unread", sa_type=String
    )
    """Whether Roost has a thread's earlier replies, which it fetches when first asked there."""
    engaged: bool = False
    """The agent has been drawn into this thread."""
    muted: bool = False
    choices: dict[str, str] = Field(default={}, sa_type=JSON)
    """Settings chosen here in place of the config's, such as the model."""
    context_after: int = 0
    """No message up to this ID is carried into a new session."""
    heard_at: datetime
    """Reactions up to this moment have reached the agent."""
    active_at: datetime
    deleted_at: datetime | None = None


def dms_of(person: str) -> SelectOfScalar[str]:
    return select(Conversation.id).where(Conversation.person == person)


def _drop_what_they_named(tx: Transaction, person: str) -> None:
    """Clear the folders and branches that a person chose, and the names of their threads.

    A platform does not say who named a thread, so that is any in which they wrote.
    """
    theirs = (col(Conversation.choices)[key].as_string() == person for key in CHOOSERS)
    for conversation in tx.exec(select(Conversation).where(or_(*theirs))).all():
        conversation.choices = {}  # A mode that was meant for that folder must apply in no other.
    wrote_in = select(Message.conversation_id).where(Message.author == person)
    named = (col(Conversation.id).in_(wrote_in), ~col(Conversation.unopened))
    tx.exec(update(Conversation).where(*named).values(title=""))


declare(
    Conversation,
    Fate(
        people="person",
        words="title",
        plain="platform channel thread setting audience scope backlog choices",
        user=[Blank("person", "title choices"), Edit(_drop_what_they_named)],
        message=Blank("parent_message_id", "title"),
        export=Pages("conversations"),
    ),
)


class Message(Stored, table=True):
    __table_args__ = (
        Index(None, "conversation_id", "id"),
        Index(None, "agent_id", "id"),
        partial_index(
            "ix_message_queued", "agent_id", "queued", "author", "conversation_id", where="queued"
        ),
        # Its second column makes SQLite prefer it to the index of all messages by time.
        partial_index(
            "ix_message_imported", "conversation_id", "imported", "sent_at", where="imported"
        ),
        partial_index("ix_message_pending", "conversation_id", where="pending"),
        {"sqlite_autoincrement": True},
    )

    id: int = Field(default=None, primary_key=True)
    agent_id: str = Field(default=None, foreign_key="agent.id")
    conversation_id: str = Field(default=None, foreign_key="conversation.id")
    """Set, with the agent, when it is added to a conversation."""
    role: Role = Field(sa_type=String)
    author: str = Field(default="", index=True)
    author_name: str = Field(default="", sa_type=Prose)
    author_keys: list[str] = Field(default=[], sa_type=JSON)
    """The author, and the roles that they then had."""
    author_zone: str = ""
    """The author's time zone, where the platform tells it."""
    by_owner: bool = False
    imported: bool = False
    """Read back from history, so it is old though its ID is new."""
    text: str = Field(default="", sa_type=Prose)
    link: str = ""
    sent_at: datetime
    edited_at: datetime | None = None
    corrected_at: datetime | None = None
    """When an edit last changed its text, by Roost's own clock."""
    taken_back_at: datetime | None = None
    """When it, one of its files or its thread was last deleted."""
    deleted_at: datetime | None = None
    run_id: str | None = Field(default=None, foreign_key="run.id", index=True)
    """The run that answers it. None for everything but a person's message to the agent."""
    queued: bool = False
    optional: bool = False
    """A reply in a thread that was not addressed to the agent, which may pass it over."""
    steers: str | None = None
    """The active run that it has been asked to join."""
    pending: bool = False
    unnamed: list[str] = Field(default=[], sa_type=JSON)
    mentioned: list[str] = Field(default=[], sa_type=JSON)
    """The native IDs of the people whom it mentions."""
    cites: list[list[str]] = Field(default=[], sa_type=JSON)
    """The channel, native ID and, if known, thread of each message that it links or replies to."""


def _has_content() -> ColumnElement[bool]:
    """Whether anything of a message is left to erase, in its row or in a session."""
    seen = col(Message.id).in_(select(Sighting.message_id))
    named = (col(Message.author) != "") | (col(Message.author_name) != "")
    return col(Message.deleted_at).is_(None) | named | seen


declare(
    Message,
    Fate(
        people="author:author_name author_keys author_zone mentioned unnamed",
        words="text",
        plain="role link steers cites",
        user=[
            Cover("author"),
            Cover(lambda person: col(Message.conversation_id).in_(dms_of(person))),
        ],
        before=Cover(lambda moment: (col(Message.sent_at) < moment) & _has_content()),
        message=Blank(
            "id",
            "text author author_name author_keys author_zone mentioned unnamed pending",
            lambda tx: {"deleted_at": func.coalesce(Message.deleted_at, tx.now)},
        ),
        export=Pages("conversations"),
    ),
)


SETTLED = "settled"


class Part(Stored, table=True):
    """One post on a platform. Its key makes a redelivered message harmless, for ever."""

    __table_args__ = (Index(None, "platform", "channel", "thread", "sent_at"),)

    platform: str = Field(primary_key=True)
    channel: str = Field(primary_key=True)
    native_id: str = Field(primary_key=True)
    thread: str = ""
    sent_at: datetime
    message_id: int | None = Field(default=None, foreign_key="message.id", index=True)
    delivery_id: int | None = Field(default=None, foreign_key="delivery.id", index=True)
    position: int = 0
    digest: str = ""
    """Of what the bot last made it show. `SETTLED` for a file that is never sent again."""
    is_file: bool = False
    deleted: bool = False


def post_key(model: Any) -> Any:
    """Return the columns that identify a post, as one value to compare."""
    return tuple_(model.platform, model.channel, model.native_id)


def on_posts_of(model: Any, message_ids: Sequence[int]) -> ColumnElement[bool]:
    """Whether a row of a table that is keyed by post belongs to one of these messages."""
    posts = select(*post_key(Part).clauses).where(col(Part.message_id).in_(message_ids))
    belongs: ColumnElement[bool] = post_key(model).in_(posts)
    return belongs


declare(
    Part,
    impersonal(
        "platform channel native_id thread digest", "It stops a message from being read in again."
    ),
)


class Attachment(Stored, table=True):
    id: str = Field(default_factory=new_id, primary_key=True)
    message_id: int = Field(foreign_key="message.id", index=True)
    position: int
    name: str = Field(sa_type=Prose)
    media_type: str
    size: int
    native_id: str | None = Field(default=None, index=True)
    handle: str | None = None
    """Set until it has been downloaded or given up."""
    path: str | None = None
    """Relative to the data folder."""
    problem: str | None = Field(default=None, sa_type=Prose)
    text: str | None = Field(default=None, sa_type=Prose)
    """What a feature read from it. None if none did, and the model gets the file itself."""
    spoken: bool = False
    """The text is its sender's speech, and has joined the message's text."""
    replacements: list[dict[str, str]] = Field(default=[], sa_type=JSON)
    """The name, media type and path of each file that a feature made from it."""


declare(
    Attachment,
    Fate(
        words="name text problem replacements",
        plain="media_type native_id handle path",
        message=Delete("message_id"),
        export=Pages("conversations"),
    ),
)


class Reaction(Stored, table=True):
    """Keyed by post, not message, since it may arrive before the post is stored."""

    platform: str = Field(primary_key=True)
    channel: str = Field(primary_key=True)
    native_id: str = Field(primary_key=True)
    emoji: str = Field(primary_key=True)
    actor: str = Field(primary_key=True)
    """Empty for the agent."""
    variant: str = Field(default="", primary_key=True)
    actor_name: str = Field(default="", sa_type=Prose)
    active: bool = False
    happened_at: datetime
    """By the platform's clock, to put its events in order."""
    added_at: datetime
    changed_at: datetime = Field(index=True)


declare(
    Reaction,
    Fate(
        people="actor:actor_name",
        plain="platform channel native_id emoji variant",
        user=Delete("actor"),
        before=Delete("changed_at"),
        message=Delete(lambda ids: on_posts_of(Reaction, ids)),
        export=Pages("conversations"),
    ),
)


class Session(Stored, table=True):
    __table_args__ = (
        partial_index(
            "uq_session_live", "conversation_id", where="archived_at IS NULL", unique=True
        ),
    )

    id: str = Field(default_factory=new_id, primary_key=True)
    conversation_id: str = Field(foreign_key="conversation.id", index=True)
    runtime: str
    model: str | None = None
    machine: str | None = None
    directory: str | None = None
    audience: str | None = None
    """The name of its workspace, which is that of its audience unless it needed another."""
    has_read: list[str] = Field(default=[], sa_type=JSON)
    """The sources that it has been given anything from. It ends if its reach loses one."""
    own_tools: bool | None = None
    """With the audience, what the session began under. None is unknown, and rolls it over."""
    toolset: str
    """The digest of the `ToolList` that it is sent."""
    instructions: str | None = Field(default=None, sa_type=Prose)
    """What it is sent in every request. Kept only while it is live."""
    told_instructions: str | None = Field(default=None, sa_type=Prose)
    """What those have become, through the changes that it has been told of."""
    context_used: int | None = None
    """Its size in tokens after the last turn, on a runtime that compacts it."""
    native_id: str | None = None
    turns: int = 0
    seen_until: int = 0
    """The conversation's newest message at the last turn."""
    archived_at: datetime | None = None
    lost: bool = False
    """Something that it read has been deleted, so nothing more of it is sent or stored."""
    is_full: bool = False
    """It rolls over as soon as its conversation's summary is ready."""
    summary_from: str | None = Field(default=None, index=True)
    """The session that wrote the summary which this one was given."""
    summarised_in: str | None = None
    """The session whose summary has taken in this one's tool calls."""
    summary_due_after: int | None = None
    """It lacks earlier messages, and is offered the summary again after this many turns."""


declare(
    Session,
    Fate(
        words="instructions told_instructions directory",
        plain="has_read runtime model machine audience toolset native_id "
        "summary_from summarised_in",
        session=Blank(
            "id",
            "native_id instructions told_instructions directory",
            lambda tx: {"archived_at": func.coalesce(Session.archived_at, tx.now)},
        ),
        export=Omit("It is a runtime's working state."),
    ),
)


class ToolList(Stored, table=True):
    """Tools exactly as a session was sent them. Sessions that had the same list share a row."""

    __tablename__ = "tool_list"

    digest: str = Field(primary_key=True)
    specs: list[dict[str, Any]] = Field(sa_type=JSON)


declare(ToolList, impersonal("digest specs", "It describes tools."))


class TranscriptEntry(Stored, table=True):
    __tablename__ = "transcript_entry"

    id: int = Field(default=None, primary_key=True)
    session_id: str = Field(foreign_key="session.id", index=True)
    entry: str = Field(sa_type=Prose)


declare(
    TranscriptEntry,
    Fate(
        words="entry",
        session=Delete("session_id"),
        export=Omit("It is a runtime's working state."),
    ),
)


class Sighting(Stored, table=True):
    """A session has read a message, by whatever route."""

    __table_args__ = (partial_index("ix_sighting_outdated", "session_id", where="outdated"),)

    message_id: int = Field(foreign_key="message.id", primary_key=True)
    session_id: str = Field(foreign_key="session.id", primary_key=True)
    outdated: bool = False
    """The message has been edited since, and the session not yet told."""


declare(
    Sighting,
    Fate(
        session=Delete("session_id"),
        export=Omit("It holds only IDs."),
    ),
)


class Run(Stored, table=True):
    __table_args__ = (
        CheckConstraint(f"state IN {get_args(RunState)}", "ck_run_state"),
        # A run holds a slot exactly while it is active: one to a conversation, one to a slot.
        CheckConstraint("(slot IS NOT NULL) = (state IN ('running', 'waiting'))", "ck_run_slot"),
        partial_index(
            "uq_run_conversation", "conversation_id", where="slot IS NOT NULL", unique=True
        ),
        partial_index("uq_run_slot", "agent_id", "slot", where="slot IS NOT NULL", unique=True),
        # A conversation's waiting messages form one batch.
        partial_index(
            "uq_run_batch",
            "conversation_id",
            where=f"state = 'queued' AND kind = '{CHAT}'",
            unique=True,
        ),
        Index(None, "agent_id", "state"),
        Index(None, "agent_id", "claimed_at"),
        Index(None, "agent_id", "ended_at"),
        Index(None, "conversation_id", "state"),
    )

    id: str = Field(default_factory=new_id, primary_key=True)
    agent_id: str = Field(foreign_key="agent.id")
    conversation_id: str = Field(foreign_key="conversation.id")
    """The origin."""
    kind: str = CHAT
    state: RunState = Field(default="queued", sa_type=String)
    source: str | None = Field(default=None, index=True)
    """What made a run that is not a chat, such as an automation's ID."""
    task: str = Field(default="", sa_type=Prose)
    """What such a run is asked to do."""
    requester: str = ""
    requester_name: str = Field(default="", sa_type=Prose)
    by_owner: bool = False
    queued_at: datetime
    not_before: datetime | None = None
    held_by: str | None = Field(default=None, sa_type=Prose)
    """Why it could not start, in words for the chat."""
    attempts: int = 0
    slot: int | None = None
    claim: str | None = None
    job_id: int | None = None
    """The job under which a worker claimed it. None in the process that holds the connections."""
    session_id: str | None = Field(default=None, foreign_key="session.id")
    machine: str | None = None
    steerable: bool = False
    claimed_at: datetime | None = None
    started_at: datetime | None = None
    ended_at: datetime | None = None
    stopped_by: str | None = Field(default=None, sa_type=Prose)
    reply_id: int | None = None
    activity: str = Field(default="", sa_type=Prose)
    cause: str = Field(default="", sa_type=Prose)
    detail: str | None = Field(default=None, sa_type=Prose)
    """The provider's own words on a failure, redacted. Only owners may see them."""
    retried: bool = False
    postscripts: list[dict[str, Any]] = Field(default=[], sa_type=JSON)
    """Lines under the reply, each with its buttons."""
    tool_calls: int = 0
    input_tokens: int = 0
    cached_tokens: int | None = None
    """How many of the input tokens the provider had cached. None if that was not recorded."""
    output_tokens: int = 0
    dollars: float = 0
    priced_tokens: int = 0
    """How many of its tokens had a known price. `dollars` is an estimate for those alone."""
    context_percent: int = 0
    saved_entries: int = 0
    """The length of its session's transcript at its last saved step. A retry begins with that of
    the run that it retries."""
    safe_point: dict[str, Any] = Field(default={}, sa_type=JSON)
    """Set while it has done nothing since that step, and so can go on from there unasked.
    Its `cards` are the IDs of those that the next call has shown, each under its digest."""
    restarted: bool = False
    """It was at work when Roost stopped, and was parked."""

    @property
    def is_under_way(self) -> bool:
        """Whether it has left the queue, and has not ended: it is active or parked."""
        return self.is_active or self.state == "parked"

    @property
    def is_active(self) -> bool:
        """Whether it holds one of its agent's slots: it is running, or waiting on a card."""
        return self.slot is not None


def runs_for(person: str) -> SelectOfScalar[str]:
    """Select the runs that a person asked for, alone or in a batch with others."""
    answering = select(Message.run_id).where(Message.author == person)
    return select(Run.id).where((col(Run.requester) == person) | col(Run.id).in_(answering))


declare(
    Run,
    Fate(
        people="requester:requester_name",
        words="task activity detail postscripts",
        quotes="held_by stopped_by cause",
        plain="kind state source claim machine safe_point",
        user=[
            Cover("requester"),
            Cover(lambda person: col(Run.conversation_id).in_(dms_of(person))),
            Blank(lambda person: col(Run.conversation_id).in_(dms_of(person)), "cause"),
            Blank("requester", "task requester requester_name", lambda tx: {"retried": True}),
        ],
        before=[Cover("queued_at"), Blank("ended_at", "cause")],
        run=[
            # Without its task, it cannot be retried.
            Blank(
                lambda ids: col(Run.id).in_(ids) & (col(Run.task) != ""),
                "task",
                lambda tx: {"retried": True},
            ),
            Blank("id", "activity detail postscripts safe_point"),
        ],
        export=Omit("What it said is among the messages."),
    ),
)


class ToolUse(Stored, table=True):
    __tablename__ = "tool_use"

    id: int = Field(default=None, primary_key=True)
    run_id: str = Field(foreign_key="run.id", index=True)
    name: str = Field(sa_type=Prose)
    input: str = Field(sa_type=Prose)
    output: str = Field(sa_type=Prose)
    """Only its start, if `entry_id` is set. Read it through `runs.tool_uses`."""
    entry_id: int | None = None
    """The transcript entry that holds the rest of it, as JSON, between the two positions below."""
    entry_start: int | None = None
    entry_end: int | None = None
    failed: bool = False


declare(
    ToolUse,
    Fate(
        words="name input output",
        run=Delete("run_id"),
        export=Omit("It is a run's working state."),
    ),
)


class Card(Stored, table=True):
    """Something that a run waits for a person to decide."""

    id: str = Field(default_factory=new_id, primary_key=True)
    run_id: str = Field(default=None, foreign_key="run.id", index=True)
    """Set, with the time, when it is opened."""
    kind: Literal["approval", "question", "plan"] = Field(sa_type=String)
    title: str = Field(sa_type=Prose)
    details: str = Field(default="", sa_type=Prose)
    options: list[str] = Field(default=[], sa_type=JSON)
    always: str | None = None
    """The action of its **Always allow** button, if it has one."""
    note: str = Field(default="", sa_type=Prose)
    """Markdown that shows under the details while it is open."""
    step: list[str] = Field(default=[], sa_type=JSON)
    """The label and action of a button that takes the place of **Approve**, if there is one."""
    deciders: list[str] = Field(default=[], sa_type=JSON)
    """People and roles."""
    state: CardState = Field(default="open", sa_type=String)
    answer: str = Field(default="", sa_type=Prose)
    verdict: str = Field(default="", sa_type=Prose)
    """Who or what closed it, in words for the chat."""
    created_at: datetime = Field(default=None)


declare(
    Card,
    Fate(
        people="deciders",
        words="title details note options answer verdict",
        plain="kind always step state",
        run=Delete("run_id"),
        export=Omit("It is a run's working state."),
    ),
)


class Delivery(Stored, table=True):
    """A subject that should show somewhere, and how far the platform has been brought to it."""

    __table_args__ = (
        CheckConstraint("state IN ('due', 'done', 'failed', 'closed')", "ck_delivery_state"),
        UniqueConstraint("subject", "subject_id"),
        Index(None, "state", "lane"),
        {"sqlite_autoincrement": True},
    )

    id: int = Field(default=None, primary_key=True)
    subject: str
    subject_id: str
    payload: dict[str, Any] = Field(default={}, sa_type=JSON)
    agent_id: str = Field(foreign_key="agent.id")
    conversation_id: str | None = Field(default=None, foreign_key="conversation.id", index=True)
    person: str | None = None
    """Set in place of a conversation, for a DM."""
    message_id: int | None = Field(default=None, foreign_key="message.id", index=True)
    lane: str
    """Starts with the platform's name and a colon."""
    state: Literal["due", "done", "failed", "closed"] = Field(default="due", sa_type=String)
    version: int = 1
    urgent: bool = True
    pinned: bool = False
    wanted_at: datetime
    not_before: datetime | None = None
    """Holds back a delivery that is not urgent."""
    retry_at: datetime | None = None
    failures: int = 0
    refusals: int = 0
    error: str = ""
    attempt: dict[str, Any] | None = Field(default=None, sa_type=JSON)
    """A send that may have reached the platform without being recorded."""


def _with_payload() -> ColumnElement[bool]:
    return cast(Delivery.payload, String) != "{}"


def _shows_a_card_of(run_ids: Sequence[str]) -> ColumnElement[bool]:
    """It leaves out an edit that is still due, which holds no text and takes the buttons off."""
    cards = select(Card.id).where(col(Card.run_id).in_(run_ids))
    has_attempt = func.coalesce(cast(Delivery.attempt, String), "null") != "null"
    return col(Delivery.subject_id).in_(cards) & ((col(Delivery.state) != "due") | has_attempt)


declare(
    Delivery,
    Fate(
        people="person",
        quotes="payload attempt error",
        plain="subject subject_id lane state",
        user=Close(
            lambda person: (
                _with_payload()
                & (
                    (col(Delivery.person) == person)
                    | col(Delivery.conversation_id).in_(dms_of(person))
                )
            )
        ),
        before=Close(
            lambda moment: (
                _with_payload()
                & (col(Delivery.wanted_at) < moment)
                & (col(Delivery.state) != "due")
            )
        ),
        message=Close("message_id"),
        run=Close(_shows_a_card_of),
        export=Omit("It is a copy of what the chat shows."),
    ),
)


class Leftover(Stored, table=True):
    """Something that must still be erased after a deletion."""

    kind: LeftoverKind = Field(primary_key=True, sa_type=String)
    name: str = Field(primary_key=True)
    """Its ID, or a file's path in the data folder."""


declare(Leftover, impersonal("kind name", "It holds only IDs, until they have been erased."))


class Cursor(Stored, table=True):
    """How far a channel's history has been read. The empty channel stands for all DMs."""

    platform: str = Field(primary_key=True)
    channel: str = Field(primary_key=True)
    scanned_at: datetime
    answer_from: datetime | None
    """Nothing older is answered. None while the bot is shut out of a channel it has never read."""
    readable: bool = False


declare(Cursor, impersonal("platform channel", "It says how far a channel has been read."))


class Receipt(Stored, table=True):
    """Something that must happen only once has happened."""

    key: str = Field(primary_key=True)
    at: datetime


declare(
    Receipt,
    impersonal("key", "Its keys hold only IDs and digests, and stop things from happening twice."),
)
