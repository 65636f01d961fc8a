"""Notices when a second Roost, with data of its own, posts as the same bot.

Each of the two gets only some of the events, and finds the rest in history. It must not answer
those that the other has answered.
"""

from collections.abc import Sequence
from datetime import datetime

from bot.inbox.screening import LOOK_BACK
from bot.kernel import posts
from bot.kernel.roost import Roost
from platforms.errors import Denied
from platforms.events import ChatMessage, Place
from platforms.protocol import Platform
from platforms.registry import spec_of
from store import messages, outbox, receipts
from store.engine.transaction import Transaction
from store.messages import PostKey


async def last_post(
    roost: Roost, platform: str, history: Sequence[ChatMessage], since: datetime
) -> datetime | None:
    """When the other Roost last posted in one place's history, if it has since then.

    Finding such a post tells the owners, once a day.
    """
    # An upload may be recorded under its file's ID, so its post would pass for a stranger's.
    own = [each for each in history if each.own and not each.files and each.sent_at >= since]
    if not own:
        return None
    sent_at = await roost.db.read(_last_unknown, platform, own)
    if sent_at:
        await roost.db.write(_tell_owners, roost, platform)
    return sent_at


async def posted_under(roost: Roost, platform: Platform, message: ChatMessage) -> bool:
    """Whether the other Roost has posted in the thread under a message."""
    return await _posted_since(roost, platform, Place(message.place.channel, message.id), message)


async def has_answered(roost: Roost, platform: Platform, message: ChatMessage) -> bool:
    """Whether the other Roost has posted after a message, beside it or in its thread."""
    if await _posted_since(roost, platform, message.place, message):
        return True
    return await posted_under(roost, platform, message)


async def _posted_since(
    roost: Roost, platform: Platform, place: Place, message: ChatMessage
) -> bool:
    if not platform.history_reader:
        return False
    try:
        history = await platform.history_reader.history(place, message.sent_at)
    except Denied:
        return False
    return await last_post(roost, platform.name, history, message.sent_at) is not None


def _last_unknown(tx: Transaction, platform: str, own: Sequence[ChatMessage]) -> datetime | None:
    place = own[0].place
    unknown = [
        post.sent_at
        for post in own
        if not messages.part(tx, PostKey(platform, place.channel, post.id))
    ]
    if not unknown or _may_have_posted(tx, platform, place, min(unknown)):
        return None
    return max(unknown)


def _may_have_posted(tx: Transaction, platform: str, place: Place, at: datetime) -> bool:
    """Whether this Roost has a send here that it has yet to record, which may be that post."""
    attempts = outbox.attempts(tx, platform, at - LOOK_BACK)
    return any(Place(**attempt["place"]) == place for attempt in attempts)


def _tell_owners(tx: Transaction, roost: Roost, platform: str) -> None:
    if not receipts.first_time(tx, f"other-roost:{platform}:{tx.now:%F}"):
        return
    title = spec_of(platform).title
    for agent in roost.agents:
        if platform in agent.config.platforms:
            text = (
                f"Another program posts as {agent.name}'s bot on {title}, probably a second Roost "
                f"with the same token. {agent.name} leaves a missed message unanswered if that "
                f"program has posted after it. Stop one of the two, or give each its own {title} "
                "app."
            )
            posts.tell_owners(tx, agent, text)
