"""Showing the note in each home that may read it: as a canvas where there are any, or pinned."""

import asyncio
import logging
from contextlib import aclosing
from datetime import datetime, timedelta
from math import inf

from bot.base.lanes import back_off
from bot.base.wording import literal
from bot.features.notes import readers
from bot.features.notes.commands import showing
from bot.features.notes.commands.files import as_file
from bot.features.notes.document import revisions
from bot.features.notes.document.blocks import Block, well_nested
from bot.features.notes.document.rendering import for_chat
from bot.features.notes.document.revisions import Note
from bot.features.notes.mirrors import removal
from bot.features.notes.mirrors.canvas import Canvas, Home
from bot.features.notes.mirrors.removal import PIN
from bot.features.notes.todos import todos
from bot.inbox.receiver import DOCUMENT
from bot.kernel.access.reach import current_reach
from bot.kernel.roost import Roost
from platforms.content import Post
from platforms.errors import PlatformError, Uncertain, Unsent
from platforms.pacing import Budget
from store import conversations, outbox, sights
from store.engine.transaction import Transaction
from store.features import notes
from store.reach import NOTE, channel_audience
from store.tables import Delivery

log = logging.getLogger(__name__)

NAME = "the note's mirrors"
GATHER_SECONDS = 1.5
"""How long to wait after a revision, so that a burst of edits becomes one write."""
ASK_AGAIN_SECONDS = 3600
"""How long to wait before trying again a canvas that the platform refused."""
READS_PER_MINUTE = 30
PIN_TEXT = 10_000


async def serve(roost: Roost) -> None:
    await Mirrors(roost).run()


class Mirrors:
    """Keeps every home's mirror up to date, each in a lane of its own."""

    def __init__(self, roost: Roost) -> None:
        self._roost = roost
        self._lanes = roost.lanes(NAME, self._step)
        self._budget = Budget(READS_PER_MINUTE, 10, roost.clock.monotonic)
        self._homes = [
            Home(agent.id, platform, channel)
            for agent in roost.agents
            for platform, channel, guest in agent.channels
            if not guest and platform in roost.platforms
        ]
        self._canvases = {
            home: Canvas(roost, roost.agents[home.agent_id], home, documents)
            for home in self._homes
            if (documents := roost.platforms[home.platform].documents)
        }
        self._due: dict[Home, float | None] = {}
        """When each mirror next needs work, if that is known, so that a mere check does none."""
        self._gathering: dict[Home, float] = {}
        """When each burst of revisions is to be shown, in monotonic seconds."""
        self._resting: dict[Home, float] = {}
        """When each canvas that failed may be tried again, in monotonic seconds."""
        self._failures: dict[Home, int] = {}

    async def run(self) -> None:
        db = self._roost.db
        async with aclosing(self._lanes):
            with (
                db.listen(notes.NOTE, self._revised),
                db.listen(DOCUMENT, self._touched),
                db.listen(sights.RECORDED, self._check),
                db.listen(sights.EXPIRED, self._check),
            ):
                for home in {*self._homes, *await db.read(removal.standing, self._roost)}:
                    self._lanes.wake(home)
                await asyncio.Future()

    def _revised(self, agent_id: str) -> None:
        for home in self._homes:
            if home.agent_id == agent_id:
                self._gathering.setdefault(home, self._roost.clock.monotonic() + GATHER_SECONDS)
                self._wake(home)

    def _touched(self, document: str) -> None:
        for home, canvas in self._canvases.items():
            if canvas.document == document:
                self._wake(home)

    def _wake(self, home: Home) -> None:
        self._due.pop(home, None)
        self._lanes.wake(home)

    def _check(self, changed: str) -> None:
        """Look again at who can see the mirrors of one channel, or of a whole platform."""
        for home in self._homes:
            if changed in (channel_audience(home.platform, home.channel), home.platform):
                self._lanes.wake(home)

    async def _step(self, home: Home) -> datetime | None:
        """Remove a mirror that may not stand, and update one that may. In doubt, leave it be."""
        roost, clock = self._roost, self._roost.clock
        await roost.health.first_connection[home.platform].wait()
        if not await roost.db.read(notes.newest_number, home.agent_id):
            return None
        if home not in self._homes:
            await removal.remove(roost, home)
            return None
        agent = roost.agents[home.agent_id]
        top_level = await roost.db.read(home.top_level)
        check_at = None
        if await roost.db.read(conversations.note_belongs_to, agent.id) != [top_level.audience]:
            readable = await current_reach(roost, agent, top_level)
            check_at = readable.holds_until
            if not readable.has_note:
                self._due.pop(home, None)
                if readable.lost([NOTE]):
                    await removal.remove(roost, home, self._canvases.get(home), tell_owners=True)
                return check_at
        due = self._due.get(home, -inf)
        if due is not None and due <= clock.monotonic():
            # A wake-up during the update takes this entry out, and then there is more to do.
            self._due[home] = -inf
            due = await self._update(home)
            if home in self._due:
                self._due[home] = due
        due_at = None if due is None else clock.now() + timedelta(seconds=due - clock.monotonic())
        return min(filter(None, (due_at, check_at)), default=None)

    async def _update(self, home: Home) -> float | None:
        """Bring one home's mirror up to date. Returns the monotonic time to look again, if any."""
        roost = self._roost
        if not roost.platforms[home.platform].takes_posts(home.channel):
            return None
        if home in self._gathering and self._gathering[home] > roost.clock.monotonic():
            return self._gathering[home]
        self._gathering.pop(home, None)
        if home not in self._canvases:
            await roost.db.write(_pin, home)
            return None
        if home not in self._resting or self._resting[home] <= roost.clock.monotonic():
            self._resting.pop(home, None)
            if (again := await self._sync_canvas(home)) is not None:
                return again
        if await roost.db.read(_is_pinned, home):
            await roost.db.write(_pin, home)
        return self._resting[home]

    async def _sync_canvas(self, home: Home) -> float | None:
        """Take one step of a canvas's sync. Returns None if it failed, and is now resting."""
        db, clock = self._roost.db, self._roost.clock
        if not self._budget.take():
            return clock.monotonic() + self._budget.delay()
        try:
            again = await self._canvases[home].step()
        except (Unsent, Uncertain) as error:
            log.warning("The note's canvas in %s must wait: %s", home.channel, error)
            self._failures[home] = self._failures.get(home, 0) + 1
            wait = error.retry_after or back_off(self._failures[home]).total_seconds()
            self._resting[home] = clock.monotonic() + wait
            return None
        except PlatformError as error:
            log.warning("The note is pinned in %s in place of a canvas: %s", home.channel, error)
            await db.write(_pin, home)
            self._resting[home] = clock.monotonic() + ASK_AGAIN_SECONDS
            return None
        self._failures.pop(home, None)
        if self._canvases[home].is_held:
            await db.write(_pin, home)
        elif await db.read(_is_pinned, home):
            await db.write(removal.unpin, home)
        return again


def render_pin(roost: Roost, tx: Transaction, delivery: Delivery) -> Post | None:
    """Render the pinned post, with as many of the note's first blocks as fit in one."""
    top_level = conversations.get(tx, delivery.conversation_id or "")
    home = Home(delivery.agent_id, top_level.platform, top_level.channel)
    wanted = home.agent_id in roost.agents and top_level.scope == "home" and _is_pinned(tx, home)
    if not wanted or delivery.subject_id != home.key:
        return None
    agent, platform = roost.agents[home.agent_id], roost.platforms[home.platform]
    note = revisions.current(tx, agent.id)
    if not readers.has_note(tx, agent, top_level):
        # While the platform has not said, show the last revision that was cleared for this place.
        cleared = notes.mirror(tx, agent.id, home.platform, home.channel).pinned
        if readers.has_lost_note(tx, agent, top_level) or not notes.content(tx, agent.id, cleared):
            return None
        note = revisions.at(tx, agent.id, cleared)
    heading = f"📌 **{literal(showing.title(agent.name))}**"
    blocks = _open_todos_first(tx, note)
    count = len(blocks)
    while True:
        text = f"{heading}\n\n{for_chat(blocks[:count])}".strip()
        if not count or (len(text) <= PIN_TEXT and len(platform.split(text)) == 1):
            break
        count = count * 3 // 4
    buttons = (showing.EDIT, showing.TODOS, showing.HISTORY)
    if count == len(note.blocks):
        return Post(text, buttons=buttons)
    # Where a file is a post of its own, every edit would post it again.
    file = as_file(tx, agent.key, note) if platform.limits.files_on_posts else None
    footer = f"The first {count} of {len(note.blocks)} blocks"
    return Post(text, footer, (*buttons, showing.SHOW), file=file)


def _open_todos_first(tx: Transaction, note: Note) -> list[Block]:
    """The note's blocks, with its open to-dos moved to the top and labelled."""
    still_open = {id: item for id, item in todos.by_block(tx, note).items() if item.is_open}
    first = [item.labelled().model_copy(update={"indent": 0}) for item in still_open.values()]
    rest = well_nested(block for block in note.blocks if block.id not in still_open)
    return [*first, *rest]


def _is_pinned(tx: Transaction, home: Home) -> bool:
    mirror = notes.find_mirror(tx, home.agent_id, home.platform, home.channel)
    return bool(mirror and mirror.pinned)


def _pin(tx: Transaction, home: Home) -> None:
    """Have the outbox show the newest revision as a pinned post."""
    mirror = notes.mirror(tx, home.agent_id, home.platform, home.channel)
    top_level = home.top_level(tx)
    newest, id = notes.newest_number(tx, home.agent_id), home.key
    lane, known = f"note:{home.channel}", outbox.find(tx, PIN, id)
    if known and (known.state == "failed" or known.conversation_id != top_level.id):
        # Pin the note again: an earlier release moved its conversation, or the last try failed and
        # a permission may have been granted since.
        outbox.move(tx, known, top_level, lane)
        mirror.pinned = 0
    if mirror.pinned != newest:
        mirror.pinned = newest
        outbox.want(tx, top_level, PIN, id, lane=lane, urgent=False, pinned=True)
