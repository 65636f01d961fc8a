"""Which messages are too old to answer, have been purged, or are from someone blocked."""

from datetime import timedelta

from bot.inbox.routing import Destination
from bot.kernel.access import refusing
from platforms import events
from platforms.ids import PersonId
from store import conversations, cursors, purges
from store.engine.transaction import Transaction

LOOK_BACK = timedelta(hours=24)
CLOCK_SKEW = timedelta(seconds=30)


def is_old(tx: Transaction, destination: Destination, incoming: events.ChatMessage) -> bool:
    """Whether a message is from before the time that events and catch-up cover."""
    channel = cursors.DMS if destination.setting == "dm" else destination.place.channel
    cursor = cursors.find(tx, destination.platform, channel)
    start = cursor and cursor.answer_from
    start = start or cursors.first_heard(tx, destination.platform, channel) or tx.now - CLOCK_SKEW
    return incoming.sent_at < max(start, tx.now - LOOK_BACK)


def is_answerable(tx: Transaction, destination: Destination, incoming: events.ChatMessage) -> bool:
    """False for a message that is older than Roost, or than catch-up looks back."""
    channel = cursors.DMS if destination.setting == "dm" else destination.place.channel
    cursor = cursors.find(tx, destination.platform, channel)
    if not cursor or not cursor.answer_from:
        return False
    return incoming.sent_at >= max(cursor.answer_from, tx.now - LOOK_BACK)


def was_purged(tx: Transaction, destination: Destination, incoming: events.ChatMessage) -> bool:
    """Whether a purge would have erased this message, had Roost held it then."""
    people: list[str] = [PersonId.of(destination.platform, incoming.author.id)]
    if destination.setting == "dm":
        dms = conversations.at_place(tx, destination.platform, destination.place.channel, "")
        people += [dm.person for dm in dms if dm.person]
    return purges.covers(tx, people, incoming.sent_at)


def is_from_blocked(
    tx: Transaction, destination: Destination, incoming: events.ChatMessage
) -> bool:
    if not destination.agents:
        return False
    author = PersonId.of(destination.platform, incoming.author.id)
    return bool(refusing.why_blocked(tx, destination.agent(tx), author))
