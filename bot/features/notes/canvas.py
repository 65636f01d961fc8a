"""Keeping one canvas and the note alike, though a canvas cannot be written conditionally.

The canvas is read before every write, and each write is stored before it is sent. So any text is
one of three things: the last that was dealt with, the read-back of a write, or someone's edit.
"""

import asyncio
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timedelta
from hashlib import blake2b

from pydantic import BaseModel

from bot.base.wording import literal
from bot.features.notes import drafts, revisions
from bot.features.notes.blocks import Blocks, NoteError, check, to_json
from bot.features.notes.diff import changes
from bot.features.notes.markdown import RENUMBERED, Parsed, parse, render
from bot.features.notes.matching import equivalent
from bot.features.notes.merge import merge
from bot.features.notes.readback import Edited, interpret, without_title
from bot.features.notes.revisions import Author
from bot.features.notes.showing import title
from bot.kernel import posts
from bot.kernel.agents import Agent
from bot.kernel.roost import Roost
from platforms.content import Post
from platforms.errors import Denied, Gone, Rejected, Unsent
from platforms.protocol import Documents
from store import conversations, notes
from store.database import Transaction
from store.notes import NoteDraft

POLL = timedelta(seconds=15)
IDLE_POLL = timedelta(seconds=60)
IDLE_AFTER = timedelta(minutes=10)
QUIET = timedelta(seconds=4)
"""How long changed text must stay the same before it counts as an edit."""
HOLD = timedelta(seconds=15)
"""How long after someone's typing no write is made."""
STALE_FOR = timedelta(seconds=30)
"""How long after a write a read may still give earlier text."""
REMEMBERED = 5


class Write(BaseModel):
    revision: int
    blocks: Blocks
    confirmed: bool = False


class State(BaseModel):
    document: str | None = None
    writable: bool | None = None
    baseline: Blocks = ()
    """What the canvas holds, under the note's IDs."""
    revision: int = 0
    """The revision that it is known to show, or zero."""
    spoiled: bool = False
    """It holds something that went into a draft, and must be written over."""
    seen: str = ""
    """A digest of the last text that was dealt with."""
    earlier: list[str] = []
    """Digests of the texts that recent writes replaced."""
    write: Write | None = None
    """Sent, or about to be, and not yet read back."""
    written_at: datetime | None = None
    titled: bool = False
    keeps_ticks: bool = False
    lost_ticks: list[str] = []


@dataclass(frozen=True)
class Home:
    agent_id: str
    platform: str
    channel: str


class Canvas:
    """Each `step` starts from the stored state, so one that fails leaves nothing half done."""

    def __init__(self, roost: Roost, agent: Agent, home: Home, documents: Documents) -> None:
        self._roost = roost
        self._agent = agent
        self._home = home
        self._documents = documents
        # A canvas does not say who typed, so it cannot be opened to some of a channel only.
        open_to_all = agent.config.members == "everyone"
        self._two_way = open_to_all and roost.config.slack.note_canvas == "two-way"
        self._title = title(agent.name)
        self._state = State()
        self._sighted = ""
        """A digest of changed text that has not yet stayed the same for long enough."""
        self._repeated = 0
        """The revision whose write was confirmed but never showed."""
        self._typed_at = roost.clock.now() - HOLD
        self._active_at = roost.clock.now()

    @property
    def document(self) -> str | None:
        return self._state.document

    async def step(self) -> datetime:
        """Read once and write at most once. Returns when to go on."""
        self._state = state = await self._roost.db.read(self._load)
        if state.document is None:
            return await self._create()
        try:
            await self._set_access(state.document)
            text = await self._documents.read(state.document)
            return await self._take_in(text) or await self._catch_up(state.document)
        except Gone:
            if not state.seen and state.written_at:
                # Never read, it may only be out of reach, and so would each that took its place.
                if self._roost.clock.now() < state.written_at + STALE_FOR:
                    return self._roost.clock.now() + QUIET
                state.document = None
                await self._roost.db.write(self._store)
                raise
            self._state = State(keeps_ticks=state.keeps_ticks)
            await self._roost.db.write(self._store)
            return self._roost.clock.now() + QUIET

    async def _create(self) -> datetime:
        state, channel = self._state, self._home.channel
        if state.write:
            state.document = await self._documents.find(channel, self._title)
        if not state.document:
            note = await self._roost.db.read(revisions.current, self._agent.id)
            markdown = await self._intend(note.revision, note.blocks)
            try:
                state.document = await self._documents.create(channel, self._title, markdown)
            except (Denied, Rejected, Unsent):
                await self._roost.db.write(self._store_without_write)
                raise
        return await self._confirm()

    async def _set_access(self, document: str) -> None:
        if self._state.writable != self._two_way:
            # A new tab is writable already, and a free plan cannot change that.
            if self._state.writable is not None or not self._two_way:
                with suppress(Denied):
                    await self._documents.set_writable(document, self._home.channel, self._two_way)
            self._state.writable = self._two_way
            await self._roost.db.write(self._store)

    async def _take_in(self, text: str) -> datetime | None:
        """Deal with what was read. Returns when to read again, if that must come before a write."""
        state, now = self._state, self._roost.clock.now()
        digest = blake2b(text.encode(errors="replace"), digest_size=12).hexdigest()
        if digest == state.seen and not state.write:
            self._sighted = ""
            return None
        body, parsed = await asyncio.to_thread(self._read, text)
        if isinstance(parsed, Parsed) and await asyncio.to_thread(self._lands, parsed, digest):
            state.seen = digest
            await self._roost.db.write(self._store)
            return None
        if state.written_at and now < state.written_at + STALE_FOR and digest in state.earlier:
            return now + QUIET
        if digest == state.seen and state.write:
            # The write is made again, but only once if the canvas claims to have taken it.
            if state.write.confirmed:
                if self._repeated == state.write.revision:
                    state.revision = state.write.revision
                self._repeated = state.write.revision
            await self._roost.db.write(self._store_without_write)
            return None
        if digest != self._sighted:
            self._sighted, self._typed_at, self._active_at = digest, now, now
        if now < self._typed_at + QUIET:
            return self._typed_at + QUIET

        state.seen, self._sighted = digest, ""
        if isinstance(parsed, NoteError):
            await self._roost.db.write(self._set_aside, body, parsed.message)
        else:
            edited = await asyncio.to_thread(self._interpret, parsed.blocks)
            await self._roost.db.write(self._pull, body, edited, parsed.notes)
        return None

    def _read(self, text: str) -> tuple[str, Parsed | NoteError]:
        state = self._state
        own = [state.baseline, *([state.write.blocks] if state.write else [])]
        try:
            text, titled = without_title(text, self._title, state.titled, own)
            state.titled |= titled
            parsed = parse(text, slack_bold=False)
            # A canvas numbers its lists itself.
            remarks = tuple(each for each in parsed.notes if each != RENUMBERED)
            return text.strip(), Parsed(parsed.blocks, remarks)
        except NoteError as error:
            return text.strip(), error

    def _lands(self, parsed: Parsed, digest: str) -> bool:
        """Make the pending write the baseline, if this is its read-back."""
        state, write = self._state, self._state.write
        if not write:
            return False
        ticked = [block.id for block in write.blocks if block.checked and block.content]
        if equivalent(parsed.blocks, write.blocks) and not parsed.notes:
            state.keeps_ticks, state.lost_ticks = state.keeps_ticks or bool(ticked), []
        elif (
            not (state.keeps_ticks or parsed.notes or any(b.checked for b in parsed.blocks))
            and (write.confirmed or digest != state.seen)
            and equivalent(parsed.blocks, write.blocks, ticks=False)
        ):
            state.lost_ticks = ticked
        else:
            return False
        state.baseline, state.revision = write.blocks, write.revision
        state.write, state.spoiled = None, False
        return True

    def _interpret(self, read: Blocks) -> Edited:
        """After a write without a read-back, people edited either its text or the text before it.

        Take the one that they changed less, so that a read from before the write cannot undo it.
        """
        state, write = self._state, self._state.write
        edited = interpret(state.baseline, state.lost_ticks, read)
        if write:
            lost = [] if state.keeps_ticks else [b.id for b in write.blocks if b.checked]
            after_write = interpret(write.blocks, lost, read)
            since_write = len(list(changes(write.blocks, after_write.blocks)))
            since_baseline = len(list(changes(state.baseline, edited.blocks)))
            if since_write < since_baseline + write.confirmed:
                state.baseline, state.spoiled = write.blocks, False
                return after_write
        return edited

    def _pull(self, tx: Transaction, text: str, edited: Edited, remarks: tuple[str, ...]) -> None:
        state, note = self._state, revisions.current(tx, self._agent.id)
        base, readable = state.baseline, None
        reason = remarks and f"The note took its text, but not all of its form. {' '.join(remarks)}"
        try:
            readable = check(edited.blocks)
            if self._two_way:
                merged = merge(base, note.blocks, readable)
                revisions.save(tx, self._roost.redact, note, Author("canvas"), merged)
            elif readable != base or remarks:
                reason = "The canvas is read-only."
        except NoteError as error:
            reason = error.message
        if reason:
            self._set_aside(tx, text, reason, readable)
        else:
            state.baseline, state.lost_ticks = edited.blocks, edited.lost_ticks
            state.revision, state.spoiled = 0, False
            self._store_without_write(tx)

    def _set_aside(
        self, tx: Transaction, text: str, reason: str, edited: Blocks | None = None
    ) -> None:
        state, redact, home = self._state, self._roost.redact, self._home
        text = redact(text)
        again = any(each.text == text for each in notes.drafts(tx, home.agent_id, "", 1))
        if not again:
            draft = NoteDraft(agent_id=home.agent_id, text=text, reason=reason, kept_at=tx.now)
            if edited is not None:
                draft.base, draft.edited = redact(to_json(state.baseline)), redact(to_json(edited))
            tx.insert(draft)
            notice = f"An edit in the note's canvas is kept as a draft. {literal(reason)}"
            place = conversations.open_top_level(tx, home.agent_id, home.platform, home.channel)
            posts.announce(tx, place, Post(notice, buttons=drafts.buttons(draft)))
        if again and state.write:
            # This is what the canvas makes of the note, so writing it again would never end.
            state.baseline, state.revision = state.write.blocks, state.write.revision
            state.spoiled = False
        else:
            state.baseline = state.baseline if edited is None else edited
            state.revision, state.spoiled = 0, True
        self._store_without_write(tx)

    async def _catch_up(self, document: str) -> datetime:
        state, db, now = self._state, self._roost.db, self._roost.clock.now()
        if await db.read(notes.newest_number, self._agent.id) != state.revision:
            note, self._active_at = await db.read(revisions.current, self._agent.id), now
            if not state.spoiled and await asyncio.to_thread(self._shows, note.blocks):
                state.baseline, state.revision = note.blocks, note.revision
                await db.write(self._store)
            elif now < self._typed_at + HOLD:
                return self._typed_at + HOLD
            else:
                markdown = await self._intend(note.revision, note.blocks)
                try:
                    await self._documents.replace(document, markdown)
                except (Denied, Rejected, Unsent):
                    await db.write(self._store_without_write)
                    raise
                return await self._confirm()
        return now + (POLL if now < self._active_at + IDLE_AFTER else IDLE_POLL)

    def _shows(self, blocks: Blocks) -> bool:
        return equivalent(self._state.baseline, blocks)

    async def _intend(self, revision: int, blocks: Blocks) -> str:
        state = self._state
        state.write = Write(revision=revision, blocks=blocks)
        state.earlier = [*state.earlier, state.seen][-REMEMBERED:]
        state.written_at = self._roost.clock.now()
        await self._roost.db.write(self._store)
        return await asyncio.to_thread(render, blocks)

    async def _confirm(self) -> datetime:
        if self._state.write:
            self._state.write.confirmed = True
        await self._roost.db.write(self._store)
        return self._roost.clock.now()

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
