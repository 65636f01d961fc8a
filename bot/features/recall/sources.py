"""Where a result comes from, and the part of it to show."""

import re
from bisect import bisect_right
from collections.abc import Collection
from itertools import accumulate
from typing import NamedTuple

from platforms.ids import ChannelId
from platforms.parts import shorten
from store import conversations, messages
from store.engine.transaction import Transaction
from store.features import history, memories
from store.features.memories import Memory
from store.reach import Reach
from store.search import facts, finding
from store.search.finding import Bounds
from store.search.words import fold, terms
from store.tables import Message

TITLE_LENGTH = 60
PARTIAL = (
    "Some word is very common, so only its latest uses were ranked. Add a rarer word or dates."
)


class Location(NamedTuple):
    channel: str
    thread: str | None
    """The thread's title. None for a message that is neither in a thread nor the start of one."""
    thread_id: str | None = None
    quotes: int | None = None
    """The message that the title is taken from."""


def locate(tx: Transaction, reach: Reach, found: Collection[Message]) -> dict[int, Location]:
    """Name the channel and the thread of each message, by its ID."""
    names = history.channel_names(tx)
    started = finding.threads_under(tx, reach, [message.id for message in found])
    by_conversation: dict[str, Location] = {}
    located = {}
    for message in found:
        id = started.get(message.id, message.conversation_id)
        if id not in by_conversation:
            by_conversation[id] = _location(tx, reach, id, names)
        located[message.id] = by_conversation[id]
    return located


def _location(tx: Transaction, reach: Reach, id: str, names: dict[str, str]) -> Location:
    conversation = conversations.get(tx, id)
    channel = ChannelId.of(conversation.platform, conversation.channel)
    name = f"#{names[channel]}" if channel in names else channel
    if conversation.setting == "dm":
        name = "DM"
    if not conversation.parent_id:
        return Location(name, None)
    title, root = conversation.title, None
    if conversation.parent_message_id:
        # A title may repeat the first message, so it is not shown once that message is gone.
        root = messages.find_within(tx, reach, conversation.parent_message_id)
        title = (title or root.text) if root else ""
    title = shorten(" ".join(title.split()), TITLE_LENGTH) or "Untitled"
    return Location(name, title, id, root.id if root else None)


def best_facts(tx: Transaction, bounds: Bounds, query: str, limit: int) -> list[Memory]:
    """The saved facts within reach that fit a query. A filter leaves them all out."""
    if bounds.is_narrowed:
        return []
    return facts.best(memories.kept(tx, bounds.reach.agent_id, bounds.reach.sources), query, limit)


def around_match(text: str, query: str, limit: int) -> str:
    """Cut a text to `limit` characters, centred on the query's first word that it has."""
    if len(text) <= limit:
        return text
    start = max(0, min(_first_match(text, query) - limit // 2, len(text) - limit))
    window = text[start : start + limit]
    if start:
        window = f"…{window[1:]}"
    return f"{window[:-1]}…" if start + limit < len(text) else window


def _first_match(text: str, query: str) -> int:
    folded_forms = {character: fold(character) for character in set(text)}
    folded = [folded_forms[character] for character in text]
    whole = "".join(folded)
    for term in terms(query):
        # A stem may differ from its word in the last letter, as "famili" does from "family".
        first_word = term.split()[0]
        for beginning in (first_word, first_word[: max(len(first_word) - 1, 3)]):
            if found := re.search(f"(?<![a-z]){re.escape(beginning)}", whole):
                return bisect_right(list(accumulate(map(len, folded))), found.start())
    return 0
