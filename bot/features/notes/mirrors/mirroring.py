"""Showing the note in every home channel: as a canvas where there are any, or else pinned."""

import asyncio
import logging
from contextlib import aclosing
from datetime import datetime, timedelta

from bot.base.lanes import back_off
from bot.base.wording import literal
from bot.features.notes.commands import showing
from bot.features.notes.commands.files import as_file
from bot.features.notes.document import revisions
from bot.features.notes.document.blocks import Block, well_nested
from bot.features.notes.document.rendering import for_chat
from bot.features.notes.document.revisions import Note
from bot.features.notes.mirrors.canvas import Canvas, Home
from bot.features.notes.todos import todos
from bot.inbox.receiver import DOCUMENT
from bot.kernel.roost import Roost
from platforms.content import Post
from platforms.errors import PlatformError, Uncertain, Unsent
from platforms.pacing import Budget
from store import conversations, outbox
from store.engine.database import Transaction
from store.features import notes
from store.tables import Delivery

log = logging.getLogger(__name__)

NAME = "the note's mirrors"
PIN = "note_pin"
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
        self._gathering: dict[Home, float] = {}
        """When each burst of revisions is to be shown, in monotonic seconds."""
        self._resting: dict[Home, float] = {}
        """When each canvas that failed may be tried again, in monotonic seconds."""
        self._failures: dict[Home, int] = {}

    async def run(self) -> None:
        db = self._roost.db
        async with aclosing(self._lanes):
            with db.listen(notes.NOTE, self._revised), db.listen(DOCUMENT, self._touched):
                for home in self._homes:
                    self._lanes.wake(home)
                await asyncio.Future()

    def _revised(self, agent_id: str) -> None:
        for home in self._homes:
            if home.agent_id == agent_id:
                self._gathering.setdefault(home, self._roost.clock.monotonic() + GATHER_SECONDS)
                self._lanes.wake(home)

    def _touched(self, document: str) -> None:
        for home, canvas in self._canvases.items():
            if canvas.document == document:
                self._lanes.wake(home)

    async def _step(self, home: Home) -> datetime | None:
        clock = self._roost.clock
        if (again := await self._update(home)) is None:
            return None
        return clock.now() + timedelta(seconds=again - clock.monotonic())

    async def _update(self, home: Home) -> float | None:
        """Bring one home's mirror up to date. Returns the monotonic time to look again, if any."""
        roost = self._roost
        await roost.health.first_connection[home.platform].wait()
        if not roost.platforms[home.platform].takes_posts(home.channel):
            return None
        if home in self._gathering and self._gathering[home] > roost.clock.monotonic():
            return self._gathering[home]
        self._gathering.pop(home, None)
        if not await roost.db.read(notes.newest_number, home.agent_id):
            return None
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
            await db.write(_unpin, home)
        return again


def render_pin(roost: Roost, tx: Transaction, delivery: Delivery) -> Post | None:
    """Render the pinned post, with as many of the note's first blocks as fit in one."""
    top_level = conversations.get(tx, delivery.conversation_id or "")
    home = Home(delivery.agent_id, top_level.platform, top_level.channel)
    wanted = home.agent_id in roost.agents and top_level.scope == "home" and _is_pinned(tx, home)
    if not wanted or delivery.subject_id != _subject_id(home):
        return None
    agent, platform = roost.agents[home.agent_id], roost.platforms[home.platform]
    note = revisions.current(tx, agent.id)
    heading = f"📌 **{literal(showing.title(agent.name))}**"
    blocks = _open_todos_first(tx, note)
    count = len(blocks)
    while True:
        text = f"{heading}\n\n{for_chat(blocks[:count])}".strip()
        if not count or (len(text) <= PIN_TEXT and len(platform.split(text)) == 1):
            break
        count = count * 3 // 4
    footer, buttons = f"Revision {note.revision}", (showing.EDIT, showing.TODOS, showing.HISTORY)
    if count == len(note.blocks):
        return Post(text, footer, buttons)
    # Where a file is a post of its own, every edit would post it again.
    file = as_file(tx, agent.key, note) if platform.limits.files_on_posts else None
    footer += f" · The first {count} of {len(note.blocks)} blocks"
    return Post(text, footer, (*buttons, showing.SHOW), file=file)


def _open_todos_first(tx: Transaction, note: Note) -> list[Block]:
    """The note's blocks, with its open to-dos moved to the top and labelled."""
    still_open = {id: item for id, item in todos.by_block(tx, note).items() if item.is_open}
    first = [item.labelled().model_copy(update={"indent": 0}) for item in still_open.values()]
    rest = well_nested(block for block in note.blocks if block.id not in still_open)
    return [*first, *rest]


def _subject_id(home: Home) -> str:
    return f"{home.agent_id}:{home.platform}:{home.channel}"


def _is_pinned(tx: Transaction, home: Home) -> bool:
    mirror = notes.find_mirror(tx, home.agent_id, home.platform, home.channel)
    return bool(mirror and mirror.pinned)


def _pin(tx: Transaction, home: Home) -> None:
    """Have the outbox show the newest revision as a pinned post."""
    mirror = notes.mirror(tx, home.agent_id, home.platform, home.channel)
    top_level = conversations.open_top_level(tx, home.agent_id, home.platform, home.channel)
    newest, id = notes.newest_number(tx, home.agent_id), _subject_id(home)
    lane, known = f"note:{home.channel}", outbox.find(tx, PIN, id)
    if known and (known.state == "failed" or known.conversation_id != top_level.id):
        # Pin the note again: the main conversation has moved, or the last try failed and a
        # permission may have been granted since.
        outbox.move(tx, known, top_level, lane)
        mirror.pinned = 0
    if mirror.pinned != newest:
        mirror.pinned = newest
        outbox.want(tx, top_level, PIN, id, lane=lane, urgent=False, pinned=True)


def _unpin(tx: Transaction, home: Home) -> None:
    """Have the outbox remove the pinned post, now that a canvas shows the note."""
    notes.mirror(tx, home.agent_id, home.platform, home.channel).pinned = 0
    if delivery := outbox.find(tx, PIN, _subject_id(home)):
        outbox.want_again(tx, delivery, urgent=False)
