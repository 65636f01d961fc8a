"""Keeps one canvas and the note in step, though a canvas cannot be written conditionally.

The canvas is read before every write, and each write is stored before it is sent. So any text is
one of three things: the last that was dealt with, the read-back of a write, or someone's edit.
"""

import asyncio
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import datetime
from hashlib import blake2b

from pydantic import BaseModel

from bot.base.wording import literal
from bot.features.notes import readers
from bot.features.notes.commands import drafts
from bot.features.notes.commands.showing import title
from bot.features.notes.document import revisions
from bot.features.notes.document.blocks import MAX_BLOCKS, Blocks, NoteError, check, to_json
from bot.features.notes.document.diff import changes
from bot.features.notes.document.markdown import Parsed, parse_strict
from bot.features.notes.document.matching import equivalent
from bot.features.notes.document.merge import merge
from bot.features.notes.document.revisions import Author, Note
from bot.features.notes.mirrors.canvas_form import (
    as_shown,
    canvas_markdown,
    digest_of,
    plain_label,
    without_labels,
)
from bot.features.notes.mirrors.readback import Edited, has_adopted_title, interpret, without_title
from bot.features.notes.todos import todos
from bot.kernel import posts
from bot.kernel.access import editors
from bot.kernel.agents import Agent
from bot.kernel.roost import Roost
from platforms.content import Post
from platforms.errors import Denied, Gone, Rejected, Unsent
from platforms.protocol import Documents
from store import conversations
from store.engine.transaction import Transaction
from store.features import notes
from store.features.notes import NoteDraft
from store.tables import Conversation

# These spans are in seconds, on the monotonic clock.
POLL = 15
IDLE_POLL = 60
IDLE_AFTER = 600
QUIET = 4
"""How long changed text must stay the same before it counts as an edit."""
HOLD = 15
"""How long after someone's typing no write is made."""
STALE_FOR = 30
"""How long after a write a read may still give earlier text."""
REMEMBERED = 5
LABELS_REMEMBERED = 2 * MAX_BLOCKS


class PendingWrite(BaseModel):
    """A write that has not been read back yet. `confirmed` means that the platform accepted it."""

    revision: int
    blocks: Blocks
    labels: dict[str, str] = {}
    confirmed: bool = False


class State(BaseModel):
    """All that is known of one canvas, stored as JSON. The field names are part of that format."""

    document: str | None = None
    writable: bool | None = None
    """People's edits are taken. After a lock, that ends once what they had typed has been read."""
    baseline: Blocks = ()
    """What the canvas holds, under the note's IDs."""
    labels: dict[str, str] = {}
    """A digest of the owner and date that it shows after each to-do, by block ID."""
    labels_written: list[str] = []
    """Digests of recent labels, which are taken out of whatever is read."""
    revision: int = 0
    """The revision that it is known to show, or zero."""
    spoiled: bool = False
    """It holds something that went into a draft, and must be written over."""
    held_by: str | None = None
    """The draft of a text that could not be read in full. While it is kept, nothing is written."""
    seen: str = ""
    """A digest of the last text that was dealt with."""
    earlier: list[str] = []
    """Digests of the texts that recent writes replaced."""
    write: PendingWrite | None = None
    """Sent, or about to be, and not yet read back."""
    written_at: datetime | None = None
    titled: bool = False
    """Reads begin with the canvas's title, as a heading."""
    keeps_ticks: bool = False
    """A done to-do has been read back as done, so a missing tick is someone's edit."""
    lost_ticks: list[str] = []
    """The IDs of done to-dos that the canvas reads back as open."""


@dataclass(frozen=True)
class Home:
    """One home channel of one agent."""

    agent_id: str
    platform: str
    channel: str

    @property
    def key(self) -> str:
        return f"{self.agent_id}:{self.platform}:{self.channel}"

    def top_level(self, tx: Transaction) -> Conversation:
        return conversations.open_top_level(tx, self.agent_id, self.platform, self.channel)


class Canvas:
    """The sync of one canvas.

    Each `step` starts from the stored state, so one that fails leaves nothing half done.
    """

    def __init__(self, roost: Roost, agent: Agent, home: Home, documents: Documents) -> None:
        self._roost = roost
        self._agent = agent
        self._home = home
        self._documents = documents
        # Take edits only if everyone may edit the note, since a canvas does not say who typed.
        self._open_to_all = agent.config.members == "everyone" and not editors.are_listed(agent)
        self._two_way = False
        self._title = title(agent.name)
        self._state = State()
        self._changing = ""
        """A digest of changed text that has not yet stayed the same for long enough."""
        self._repeated_revision = 0
        """The revision whose write was confirmed but never showed."""
        self._typed_at = roost.clock.monotonic() - HOLD
        self._active_at = roost.clock.monotonic()
        self._written_at: float | None = None

    @property
    def document(self) -> str | None:
        return self._state.document

    @property
    def is_held(self) -> bool:
        """Whether it holds something that Roost could not read, and so is not being written."""
        return self._state.held_by is not None

    async def step(self) -> float:
        """Read once and write at most once. Returns the monotonic time for the next step."""
        self._two_way = await self._takes_edits()
        self._state = state = await self._roost.db.read(self._load)
        if state.document is None:
            return await self._create()
        try:
            await self._set_access(state.document)
            text = await self._documents.read(state.document)
            again = await self._handle_read(text)
            if again is not None:
                return again
            if state.writable and not self._two_way:
                state.writable = False
                await self._roost.db.write(self._store)
            return await self._write_if_behind(state.document)
        except Gone:
            if not state.seen and state.written_at:
                # Make no new canvas at once for one that was never read. It may only be out of
                # reach, and then each replacement would be too.
                if self._may_read_stale():
                    return self._roost.clock.monotonic() + QUIET
                state.document = None
                await self._roost.db.write(self._store)
                raise
            self._state = State(keeps_ticks=state.keeps_ticks)
            await self._roost.db.write(self._store)
            return self._roost.clock.monotonic() + QUIET

    async def _takes_edits(self) -> bool:
        """Never in a narrower channel than the note's, since typing cannot be confirmed."""
        if not (self._open_to_all and self._documents.two_way):
            return False
        here = await self._roost.db.read(self._home.top_level)
        return not await readers.is_narrower_now(self._roost, self._agent, here)

    async def keep_unread_typing(self) -> None:
        """Save as a draft whatever people have typed that is not yet in the note."""
        self._state = state = await self._roost.db.read(self._load)
        if not (state.document and state.writable) or state.held_by:
            return
        with suppress(Gone, Denied):
            text = await self._documents.read(state.document)
            body, parsed = await asyncio.to_thread(self._parse, text)
            if _digest(text) in (state.seen, *state.earlier) or (
                isinstance(parsed, Parsed) and self._accept_read_back(parsed, _digest(text))
            ):
                return
            edited = self._interpret(parsed.blocks).blocks if isinstance(parsed, Parsed) else None
            state.seen = _digest(text)

            def keep(tx: Transaction) -> None:
                draft = NoteDraft(agent_id=self._agent.id, text="", reason="", kept_at=tx.now)
                self._fill_draft(draft, body, "It was in a canvas that Roost removed.", edited)
                notes.add_draft(tx, draft)
                self._store(tx)

            await self._roost.db.write(keep)

    def _may_read_stale(self) -> bool:
        """Whether the last write is so recent that a read may still give the text before it."""
        clock = self._roost.clock
        if self._written_at is not None:
            return clock.monotonic() - self._written_at < STALE_FOR
        # Use the stored time for a write from before a restart, which has no monotonic time.
        stored = self._state.written_at
        return stored is not None and abs(clock.now() - stored).total_seconds() < STALE_FOR

    async def _create(self) -> float:
        """Create the canvas, or find the one that an interrupted attempt created."""
        state, channel = self._state, self._home.channel
        if state.write:
            state.document = await self._documents.find(channel, self._title)
        if not state.document:
            markdown = await self._record_write(*await self._roost.db.read(self._read_note))
            try:
                state.document = await self._documents.create(channel, self._title, markdown)
            except (Denied, Rejected, Unsent):
                await self._roost.db.write(self._store_without_write)
                raise
        return await self._record_confirmation()

    async def _set_access(self, document: str) -> None:
        if self._state.writable != self._two_way:
            # A new tab is writable already, and a free plan cannot change that.
            if self._state.writable is not None or not self._two_way:
                with suppress(Denied):
                    await self._documents.set_writable(document, self._home.channel, self._two_way)
            if not self._state.writable:
                self._state.writable = self._two_way
                await self._roost.db.write(self._store)

    async def _handle_read(self, text: str) -> float | None:
        """Deal with what was read. Returns when to read again, if that must come before a write."""
        state, now = self._state, self._roost.clock.monotonic()
        digest = _digest(text)
        if digest == state.seen and not state.write:
            self._changing = ""
            return None
        body, parsed = await asyncio.to_thread(self._parse, text)
        if isinstance(parsed, Parsed) and await asyncio.to_thread(
            self._accept_read_back, parsed, digest
        ):
            state.seen = digest
            await self._roost.db.write(self._store)
            return None
        if self._may_read_stale() and digest in state.earlier:
            return now + QUIET
        if digest == state.seen and state.write:
            # The last write does not show, so repeat it. One that was confirmed is repeated once.
            if state.write.confirmed:
                if self._repeated_revision == state.write.revision:
                    state.revision = state.write.revision
                self._repeated_revision = state.write.revision
            await self._roost.db.write(self._store_without_write)
            return None
        if digest != self._changing:
            self._changing = digest
            self._typed_at = self._active_at = now
        if now < self._typed_at + QUIET:
            return self._typed_at + QUIET

        state.seen, self._changing = digest, ""
        if isinstance(parsed, NoteError):
            await self._roost.db.write(self._hold, body, parsed.message)
        else:
            edited = await asyncio.to_thread(self._interpret, parsed.blocks)
            await self._roost.db.write(self._merge_edit, body, edited, parsed.losses)
        return None

    def _parse(self, text: str) -> tuple[str, Parsed | NoteError]:
        """Return the text without the canvas's title, and its blocks or why it has none."""
        state = self._state
        own = [as_shown(state.baseline), *([as_shown(state.write.blocks)] if state.write else [])]
        try:
            body, titled = without_title(text, self._title, state.titled, own)
            parsed = self._blocks_of(body)
            if state.write and has_adopted_title(parsed.blocks, state.baseline, state.write.blocks):
                body, titled = body.lstrip().partition("\n")[2], True
                parsed = self._blocks_of(body)
            state.titled |= titled
            return body.strip(), parsed
        except NoteError as error:
            return text.strip(), error

    def _blocks_of(self, body: str) -> Parsed:
        parsed = parse_strict(body)
        return replace(
            parsed, blocks=without_labels(parsed.blocks, set(self._state.labels_written))
        )

    def _accept_read_back(self, parsed: Parsed, digest: str) -> bool:
        """If this text is the pending write read back, make that the baseline and return True."""
        state, write = self._state, self._state.write
        if not write:
            return False
        written = as_shown(write.blocks)
        ticked = [block.id for block in write.blocks if block.checked and block.content]
        if equivalent(parsed.blocks, written) and not parsed.losses:
            state.keeps_ticks, state.lost_ticks = state.keeps_ticks or bool(ticked), []
        elif (
            not (state.keeps_ticks or parsed.losses or any(b.checked for b in parsed.blocks))
            and (write.confirmed or digest != state.seen)
            and equivalent(parsed.blocks, written, ticks=False)
        ):
            state.lost_ticks = ticked
        else:
            return False
        state.baseline, state.revision = write.blocks, write.revision
        state.labels = write.labels
        state.write, state.spoiled = None, False
        return True

    def _interpret(self, read: Blocks) -> Edited:
        """Work out what people changed, given the blocks that the canvas now holds.

        After a write without a read-back, they edited either its text or the text before it. Take
        the one that they changed less, so that a read from before the write cannot undo it.
        """
        state, write = self._state, self._state.write
        edited = interpret(state.baseline, state.lost_ticks, read)
        if write:
            lost = [] if state.keeps_ticks else [b.id for b in write.blocks if b.checked]
            after_write = interpret(write.blocks, lost, read)
            since_write = len(list(changes(write.blocks, after_write.blocks)))
            since_baseline = len(list(changes(state.baseline, edited.blocks)))
            if since_write < since_baseline or (since_write == since_baseline and write.confirmed):
                state.baseline, state.spoiled = write.blocks, False
                return after_write
        return edited

    def _merge_edit(
        self, tx: Transaction, text: str, edited: Edited, losses: tuple[str, ...]
    ) -> None:
        """Merge people's edit into the note. What cannot be merged whole is kept as a draft."""
        state, note = self._state, revisions.current(tx, self._agent.id)
        readable, refusal = None, ""
        try:
            readable = check(edited.blocks)
            if state.writable and self._open_to_all:
                merged = merge(state.baseline, note.blocks, readable)
                revisions.save(tx, self._roost.redact, note, Author("canvas"), merged)
            elif readable != state.baseline:
                refusal = "The canvas is read-only."
        except NoteError as error:
            refusal = error.message
        if losses or readable is None:
            took = "" if refusal else "The rest of the edit was saved."
            self._hold(tx, text, " ".join([refusal, *losses, took]).strip(), readable)
            return
        state.held_by = None
        if refusal:
            self._keep_as_draft(tx, text, refusal, readable)
        else:
            state.baseline, state.lost_ticks = readable, edited.lost_ticks
            state.revision, state.spoiled = 0, False
            self._store_without_write(tx)

    def _hold(self, tx: Transaction, text: str, reason: str, edited: Blocks | None = None) -> None:
        """Stop writing to a canvas that holds what Roost cannot read, and say so once."""
        state = self._state
        draft = notes.draft(tx, state.held_by) if state.held_by else None
        if draft:
            self._fill_draft(draft, text, reason, edited)
        else:
            notice = (
                f"Roost cannot read all of the note's canvas. {literal(reason)} It will not write "
                "there until that is removed, or its copy is discarded here."
            )
            state.held_by = self._announce_draft(tx, notice, text, reason, edited).id
        state.baseline = state.baseline if edited is None else edited
        state.revision, state.spoiled = 0, True
        self._store_without_write(tx)

    def _announce_draft(
        self, tx: Transaction, notice: str, text: str, reason: str, edited: Blocks | None
    ) -> NoteDraft:
        home = self._home
        draft = NoteDraft(agent_id=home.agent_id, text="", reason="", kept_at=tx.now)
        self._fill_draft(draft, text, reason, edited)
        notes.add_draft(tx, draft)
        posts.announce(tx, home.top_level(tx), Post(notice, buttons=drafts.buttons(draft)))
        return draft

    def _fill_draft(self, draft: NoteDraft, text: str, reason: str, edited: Blocks | None) -> None:
        redact = self._roost.redact
        draft.text = redact(text)
        draft.reason = reason
        if edited is not None:
            draft.base = draft.base or redact(to_json(self._state.baseline))
            draft.edited = redact(to_json(edited))

    def _keep_as_draft(self, tx: Transaction, text: str, reason: str, edited: Blocks) -> None:
        """Save an edit that the note refused as a draft, and say so, once for each text."""
        state = self._state
        newest = notes.drafts(tx, self._home.agent_id, "", 1)
        again = any(each.text == self._roost.redact(text) for each in newest)
        if not again:
            notice = f"An edit in the note's canvas is kept as a draft. {literal(reason)}"
            self._announce_draft(tx, notice, text, reason, edited)
        if again and state.write:
            # Count the write as shown. The canvas garbles it each time, so retries would not end.
            state.baseline, state.revision = state.write.blocks, state.write.revision
            state.spoiled = False
        else:
            state.baseline = edited
            state.revision, state.spoiled = 0, True
        self._store_without_write(tx)

    async def _write_if_behind(self, document: str) -> float:
        """Write the newest revision to the canvas, unless it shows it or someone is typing."""
        state, db, now = self._state, self._roost.db, self._roost.clock.monotonic()
        if state.held_by and not await db.read(notes.draft, state.held_by):
            state.held_by = None
            await db.write(self._store)
        if (
            not state.held_by
            and await db.read(notes.newest_number, self._agent.id) != state.revision
        ):
            note, labels = await db.read(self._read_note)
            self._active_at = now
            may_show_it = not state.spoiled and _digests(labels) == state.labels
            if may_show_it and await asyncio.to_thread(self._shows, note.blocks):
                state.baseline, state.revision = note.blocks, note.revision
                await db.write(self._store)
            elif now < self._typed_at + HOLD:
                return self._typed_at + HOLD
            else:
                markdown = await self._record_write(note, labels)
                try:
                    await self._documents.replace(document, markdown)
                except (Denied, Rejected, Unsent):
                    await db.write(self._store_without_write)
                    raise
                return await self._record_confirmation()
        return now + (POLL if now < self._active_at + IDLE_AFTER else IDLE_POLL)

    def _read_note(self, tx: Transaction) -> tuple[Note, dict[str, str]]:
        """The current note, and the label of each to-do that has an owner or a date."""
        note = revisions.current(tx, self._agent.id)
        detailed = (item for item in todos.items(tx, note) if item.label != item.id)
        return note, {item.block.id: plain_label(item.label) for item in detailed}

    def _shows(self, blocks: Blocks) -> bool:
        return equivalent(self._state.baseline, blocks)

    async def _record_write(self, note: Note, labels: dict[str, str]) -> str:
        """Store a write before it is sent, and return its Markdown."""
        state = self._state
        digests = _digests(labels)
        state.write = PendingWrite(revision=note.revision, blocks=note.blocks, labels=digests)
        older = [each for each in state.labels_written if each not in digests.values()]
        state.labels_written = [*older, *digests.values()][-LABELS_REMEMBERED:]
        state.earlier = [*state.earlier, state.seen][-REMEMBERED:]
        state.written_at = self._roost.clock.now()
        self._written_at = self._roost.clock.monotonic()
        await self._roost.db.write(self._store)
        return await asyncio.to_thread(canvas_markdown, note.blocks, labels)

    async def _record_confirmation(self) -> float:
        if self._state.write:
            self._state.write.confirmed = True
        await self._roost.db.write(self._store)
        return self._roost.clock.monotonic()

    def _load(self, tx: Transaction) -> State:
        home = self._home
        mirror = notes.find_mirror(tx, home.agent_id, home.platform, home.channel)
        return State.model_validate_json(mirror.canvas) if mirror and mirror.canvas else State()

    def _store(self, tx: Transaction) -> None:
        home = self._home
        mirror = notes.mirror(tx, home.agent_id, home.platform, home.channel)
        mirror.canvas = self._state.model_dump_json(exclude_defaults=True)

    def _store_without_write(self, tx: Transaction) -> None:
        self._state.write = None
        self._store(tx)


def _digest(text: str) -> str:
    return blake2b(text.encode(errors="replace"), digest_size=12).hexdigest()


def _digests(labels: dict[str, str]) -> dict[str, str]:
    return {block_id: digest_of(label) for block_id, label in labels.items()}
