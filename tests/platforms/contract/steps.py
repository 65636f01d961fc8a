"""What several parts of the contract do alike."""

from datetime import UTC, datetime, timedelta


def recently():
    return datetime.now(UTC) - timedelta(minutes=1)


async def posted(chat, platform, place, post, key="key"):
    id = await platform.send(place, post, key)
    return next(message for message in chat.posts(place) if message.id == id)
