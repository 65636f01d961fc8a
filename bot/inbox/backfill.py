"""Stores old messages that were read from history. None is answered or acknowledged."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import Enum, auto

from bot.inbox import arrivals, changes, routing, screening
from bot.inbox.routing import Destination
from bot.kernel import dispatch
from bot.kernel.agents import Agent
from bot.kernel.roost import Roost
from platforms.errors import PlatformError, Uncertain, Unsent, traceback_without_message
from platforms.events import ChatMessage
from platforms.pacing import Budget
from platforms.protocol import Platform
from store import conversations, messages, overflow
from store.engine.database import StoreError, briefly
from store.engine.transaction import Transaction
from store.messages import PostKey
from store.tables import Conversation

log = logging.getLogger(__name__)

MOST_PER_WRITE = 20
NAMES_PER_MINUTE = 40


class _Outcome(Enum):
    STORED = auto()
    PASSED_OVER = auto()
    WITHHELD = auto()


@dataclass(frozen=True)
class Tally:
    stored: int
    withheld: int
    """Left out though a reader of the channel sees them, such as those from non-members."""


class Backfill:
    """Stores what one reading of history finds. In the `background`, it paces its lookups."""

    def __init__(self, roost: Roost, platform: Platform, *, background: bool = False) -> None:
        self._roost = roost
        self._platform = platform
        self._names: dict[str, str] = {}
        self._budget = None
        if background:
            self._budget = Budget(NAMES_PER_MINUTE, NAMES_PER_MINUTE // 2)

    async def store(self, history: Sequence[ChatMessage], dm_agent: Agent | None = None) -> Tally:
        """Store the messages that are new to Roost. Those of a DM go to `dm_agent`."""
        # Discord's times are whole milliseconds, so a burst is put in order by its IDs.
        in_order = sorted(history, key=lambda message: (message.sent_at, message.id))
        named = [await self._with_names(message) for message in in_order]
        outcomes: list[_Outcome] = []
        while some := named[len(outcomes) : len(outcomes) + MOST_PER_WRITE]:
            outcomes += await self._write(some, dm_agent)
        return Tally(outcomes.count(_Outcome.STORED), outcomes.count(_Outcome.WITHHELD))

    async def _write(self, some: Sequence[ChatMessage], dm_agent: Agent | None) -> list[_Outcome]:
        """Store as many as one write has time for. One that fails holds back no other."""
        roost = self._roost

        def store_all(tx: Transaction) -> list[_Outcome]:
            name = self._platform.name
            return [
                _store(tx, roost, routing.for_reading(roost, name, message, dm_agent), message)
                for message in briefly(some)
            ]

        try:
            return await roost.db.write_in_background(store_all)
        except StoreError:
            raise
        except Exception as error:
            if len(some) > 1:
                return [each for one in some for each in await self._write([one], dm_agent)]
            log.error("Message %s was not stored: %s", some[0].id, traceback_without_message(error))
            return [_Outcome.WITHHELD]

    async def _with_names(self, message: ChatMessage) -> ChatMessage:
        author = message.author
        if not author.name:
            author = replace(author, name=await self._name_of(author.id))
        names = {id: await self._name_of(id) for id in message.unnamed}
        text = changes.with_names(message.text, names)
        return replace(message, author=author, text=text, unnamed=())

    async def _name_of(self, id: str) -> str:
        """A name, or the ID in its place. In the background, a passing failure is raised."""
        if id not in self._names:
            if self._budget:
                await self._budget.wait()
            try:
                self._names[id] = await self._platform.name_of(id)
            except PlatformError as error:
                if self._budget and isinstance(error, Unsent | Uncertain):
                    raise
                self._names[id] = id
        return self._names[id]


def _store(
    tx: Transaction, roost: Roost, destination: Destination, incoming: ChatMessage
) -> _Outcome:
    key = PostKey(destination.platform, incoming.place.channel, incoming.id)
    if not destination.agents or messages.part(tx, key) or overflow.holds(tx, key):
        return _Outcome.PASSED_OVER
    if screening.was_purged(tx, destination, incoming):
        messages.add_part(tx, key, incoming.place.thread or "", incoming.sent_at)
        return _Outcome.PASSED_OVER
    if not screening.is_old(tx, destination, incoming):
        # Its event may be on its way. If it asks for an answer, that or catch-up will see to it.
        if incoming.own or arrivals.asks_for_answer(tx, destination, incoming):
            return _Outcome.PASSED_OVER
        arrivals.arrive(tx, roost, destination, incoming, "missed")
        return _Outcome.STORED if messages.behind(tx, key) else _Outcome.WITHHELD
    is_command = dispatch.parse(roost.features, roost.config.command_prefix, incoming.text)
    # An upload of Roost's own may be recorded under its file's ID.
    if is_command or (incoming.own and incoming.files):
        return _Outcome.PASSED_OVER
    agent = destination.agent(tx)
    author = agent.caller(destination.platform, incoming.author)
    if not incoming.author.is_bot and destination.refusal(agent, author):
        return _Outcome.WITHHELD
    conversation = _open_quietly(tx, destination, agent, incoming)
    if conversation.deleted_at:
        return _Outcome.PASSED_OVER
    link = roost.platforms[destination.platform].link(incoming.place, incoming.id)
    message = arrivals.remember(tx, conversation, author, incoming, link, imported=True)
    part = messages.add_part(tx, key, incoming.place.thread or "", incoming.sent_at)
    part.message_id = message.id
    # Its thread may have been stored first, and a forum post is inside its own thread.
    thread = conversations.find(tx, agent.id, key.platform, key.channel, incoming.id)
    if thread and not thread.parent_message_id:
        thread.parent_message_id = message.id
    return _Outcome.STORED


def _open_quietly(
    tx: Transaction, destination: Destination, agent: Agent, incoming: ChatMessage
) -> Conversation:
    """Open an old message's conversation, without making it look active or fetching its parent."""
    place = incoming.place
    known = conversations.find(
        tx, agent.id, destination.platform, place.channel, place.thread or ""
    )
    if known:
        known.active_at = max(known.active_at, incoming.sent_at)
        return known
    conversation = destination.open_conversation(tx, agent)
    conversation.active_at = incoming.sent_at
    # A title may repeat the thread's first message, so it is not kept once that one is erased.
    root = messages.part(tx, PostKey(destination.platform, place.channel, place.thread or ""))
    if not root or (root.message_id and messages.get(tx, root.message_id).text):
        conversation.title = incoming.thread_title
    conversation.backlog = "unread"
    if conversation.parent_pending:
        conversation.parent_pending = False
        conversation.pending = False
    return conversation
