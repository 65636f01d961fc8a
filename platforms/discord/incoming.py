"""Turns Discord's messages into the bot's, with their text as readable Markdown."""

import mimetypes
import re
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import PurePosixPath

from platforms.discord.api import Json
from platforms.discord.directory import FORUMS, Channel, Directory, display_name
from platforms.discord.reading import forum_heading, forwards_of, visible_text
from platforms.emoji import qualified
from platforms.errors import Denied, Rejected
from platforms.events import ChatMessage, File, Place

REPLY = 19
CHAT_MESSAGE_TYPES = (0, REPLY, 20, 23)
"""Plain messages, replies, and apps' answers to commands. The other types are system notices."""

OPENING_MENTION = re.compile(r"\s*<@[!&]?(\w+)>[ \t]*[,:]?\s*")
MARKUP = re.compile(
    r"""
    (?P<code>```.*?```|``.+?``|`[^`]+`|\\.)
    | <(?P<sigil>@[!&]?|\#)(?P<id>\w+)>
    | <a?(?P<emoji>:\w+:)\d+>
    | <t:(?P<time>-?\d{1,13})(?::[a-zA-Z])?>
    | <(?P<command>/[-\w\ ]+):\d+>
    | <(?P<url>https?://[^\s<>]+)>
    """,
    re.VERBOSE | re.DOTALL,
)
MESSAGE_LINK = re.compile(
    r"https://(?:\w+\.)?discord(?:app)?\.com/channels/(?:\d+|@me)/(\d+)/(\d+)"
)


def is_chat_message(data: Json) -> bool:
    """Whether a person or an app wrote this message, unlike a system notice."""
    return data.get("type") in CHAT_MESSAGE_TYPES and "author" in data


def emoji_of(data: Json) -> str:
    if data.get("id"):
        return f":{data.get('name') or data['id']}:"
    return qualified(data["name"]) or str(data["name"])


def file_of(attachment: Json, channel: str = "", message: str = "") -> File:
    """Describe an attachment. Its handle names the message, to renew an expired link."""
    name = attachment["filename"]
    if title := attachment.get("title"):
        # Discord strips a file's name to ASCII, and keeps the original here.
        suffix = PurePosixPath(name).suffix
        name = title.removesuffix(suffix) + suffix
    media_type = attachment.get("content_type") or mimetypes.guess_type(name)[0]
    return File(
        name,
        (media_type or "application/octet-stream").partition(";")[0],
        attachment["size"],
        f"{channel}/{message}/{attachment['id']}/{attachment['url']}",
        attachment["id"],
    )


def attachments_of(data: Json) -> list[Json]:
    """A message's attachments, with those of what it forwards."""
    return [each for part in (data, *forwards_of(data)) for each in part.get("attachments", ())]


def readable(text: str, directory: Directory) -> str:
    """Spell out Discord's markup. An ID whose name is not known stays in place of the name."""

    def spell(found: re.Match[str]) -> str:
        if id := found["id"]:
            return found["sigil"][0] + (directory.known_name(id) or id)
        if found["time"]:
            with suppress(ValueError, OverflowError, OSError):
                return f"{datetime.fromtimestamp(int(found['time']), UTC):%Y-%m-%d %H:%M} UTC"
        return found["emoji"] or found["command"] or found["url"] or found[0]

    return MARKUP.sub(spell, text)


def unnamed_in(text: str, directory: Directory) -> tuple[str, ...]:
    ids = dict.fromkeys(found["id"] for found in MARKUP.finditer(text) if found["id"])
    return tuple(id for id in ids if not directory.known_name(id))


def mentioned_in(text: str, directory: Directory) -> tuple[str, ...]:
    """The people, other than the bot, whom this text mentions."""
    return tuple(id for id in re.findall(r"<@!?(\w+)>", text) if id != directory.me)


async def message_of(data: Json, channel: Channel, directory: Directory) -> ChatMessage:
    """Translate a message. Its author's roles and its links may take calls."""
    # A webhook is a bot that is no member, and chooses a name for each message.
    user = {**data["author"], "bot": True} if data.get("webhook_id") else data["author"]
    author = await directory.person(user, channel.guild, data.get("member"))
    for part in (*forwards_of(data), data):
        for named in part.get("mentions", ()):
            directory.people_names[named["id"]] = display_name(named, named.get("member"))

    mine = {directory.me, *directory.my_roles}
    content = data.get("content", "")
    opening = OPENING_MENTION.match(content)
    if opening and opening[1] in mine:
        content = content[opening.end() :]
    is_own = author.id == directory.me
    body = visible_text({**data, "content": content}, own=is_own)
    text = "\n\n".join(filter(None, [await _heading(data, channel, directory), body]))

    is_reply = data["type"] == REPLY
    addressed = {user["id"] for user in data.get("mentions", ())} | {*data.get("mention_roles", ())}
    if is_reply and data.get("referenced_message"):
        addressed.add(data["referenced_message"]["author"]["id"])
    linked = await _linked(content, directory)
    edited = data.get("edited_timestamp")
    return ChatMessage(
        place=channel.place,
        id=data["id"],
        author=author,
        text=readable(text, directory),
        sent_at=datetime.fromisoformat(data["timestamp"]),
        edited_at=datetime.fromisoformat(edited) if edited else None,
        setting=channel.setting,
        own=is_own,
        to_me=bool(mine & addressed),
        to_other=bool(opening and opening[1] not in mine),
        mentioned=mentioned_in(content, directory),
        reply_to=data.get("message_reference", {}).get("message_id") if is_reply else None,
        files=tuple(file_of(each, channel.id, data["id"]) for each in attachments_of(data)),
        unnamed=unnamed_in(text, directory),
        linked=tuple((place.channel, id) for place, id in linked),
        linked_threads=tuple((id, place.thread) for place, id in linked if place.thread),
        thread_title=channel.name if channel.parent else "",
    )


async def _heading(data: Json, channel: Channel, directory: Directory) -> str:
    """The title and tags of a forum's post, if this is its first message, which has its ID."""
    if data["id"] != channel.id or not channel.parent:
        return ""
    forum = await directory.channel(channel.parent)
    if forum.type not in FORUMS:
        return ""
    tags = (forum.tags[id] for id in channel.applied_tags if id in forum.tags)
    return forum_heading(channel.name, tags)


async def _linked(text: str, directory: Directory) -> list[tuple[Place, str]]:
    """The place and ID of the first ten messages that the text links to."""
    linked = []
    for channel, message in list(dict.fromkeys(MESSAGE_LINK.findall(text)))[:10]:
        # A mistyped ID may be no snowflake at all, which Discord refuses as malformed.
        with suppress(Denied, Rejected):
            linked.append(((await directory.channel(channel)).place, message))
    return linked
