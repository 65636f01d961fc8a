"""Turns Discord's messages into the bot's, with their text as readable Markdown."""

import mimetypes
import re
from collections.abc import Iterator
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import PurePosixPath

from platforms.discord.api import Json
from platforms.discord.directory import Channel, Directory, display_name
from platforms.emoji import qualified
from platforms.errors import Denied, Rejected
from platforms.events import ChatMessage, File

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
    )


def attachments_of(data: Json) -> list[Json]:
    """A message's attachments, with those of what it forwards."""
    return [each for part in (data, *_forwards(data)) for each in part.get("attachments", ())]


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


def _unnamed_in(text: str, directory: Directory) -> tuple[str, ...]:
    ids = dict.fromkeys(found["id"] for found in MARKUP.finditer(text) if found["id"])
    return tuple(id for id in ids if not directory.known_name(id))


def mentioned_in(text: str, directory: Directory) -> tuple[str, ...]:
    """The people, other than the bot, whom this text mentions."""
    return tuple(id for id in re.findall(r"<@!?(\w+)>", text) if id != directory.me)


async def message_of(data: Json, channel: Channel, directory: Directory) -> ChatMessage:
    """Translate a message. Its author's roles and its links may take calls."""
    author = await directory.person(data["author"], channel.guild, data.get("member"))
    for part in (*_forwards(data), data):
        for user in part.get("mentions", ()):
            directory.people_names[user["id"]] = display_name(user, user.get("member"))

    mine = {directory.me, *directory.my_roles}
    content = data.get("content", "")
    opening = OPENING_MENTION.match(content)
    if opening and opening[1] in mine:
        content = content[opening.end() :]
    paragraphs = [content, *_extras(data), *map(_quoted, _forwards(data))]
    text = "\n\n".join(filter(None, paragraphs))

    is_reply = data["type"] == REPLY
    addressed = {user["id"] for user in data.get("mentions", ())} | {*data.get("mention_roles", ())}
    if is_reply and data.get("referenced_message"):
        addressed.add(data["referenced_message"]["author"]["id"])
    edited = data.get("edited_timestamp")
    return ChatMessage(
        place=channel.place,
        id=data["id"],
        author=author,
        text=readable(text, directory),
        sent_at=datetime.fromisoformat(data["timestamp"]),
        edited_at=datetime.fromisoformat(edited) if edited else None,
        setting=channel.setting,
        own=author.id == directory.me,
        to_me=bool(mine & addressed),
        to_other=bool(opening and opening[1] not in mine),
        mentioned=mentioned_in(content, directory),
        reply_to=data.get("message_reference", {}).get("message_id") if is_reply else None,
        files=tuple(file_of(each, channel.id, data["id"]) for each in attachments_of(data)),
        unnamed=_unnamed_in(text, directory),
        linked=await _linked(content, directory),
    )


def _forwards(data: Json) -> list[Json]:
    return [snapshot["message"] for snapshot in data.get("message_snapshots") or ()]


def _quoted(forward: Json) -> str:
    text = "\n\n".join(filter(None, [forward.get("content"), *_extras(forward)]))
    return "\n".join(f"> {line}".rstrip() for line in ["Forwarded:", *text.splitlines()])


def _extras(data: Json) -> Iterator[str]:
    """What a message says outside its content. Link previews are not the author's words."""
    for embed in data.get("embeds", ()):
        is_preview = "url" in embed and embed["url"] in data.get("content", "")
        if embed.get("type") == "rich" and not is_preview:
            fields = (f"{field['name']}: {field['value']}" for field in embed.get("fields", ()))
            yield "\n".join(filter(None, [embed.get("title"), embed.get("description"), *fields]))
    for sticker in data.get("sticker_items", ()):
        yield f"(sticker: {sticker['name']})"
    if poll := data.get("poll"):
        answers = (f"- {answer['poll_media'].get('text', '')}" for answer in poll["answers"])
        yield "\n".join([f"Poll: {poll['question'].get('text', '')}", *answers])


async def _linked(text: str, directory: Directory) -> tuple[tuple[str, str], ...]:
    """The channel and ID of the first ten messages that the text links to."""
    linked = []
    for channel, message in list(dict.fromkeys(MESSAGE_LINK.findall(text)))[:10]:
        # A mistyped ID may be no snowflake at all, which Discord refuses as malformed.
        with suppress(Denied, Rejected):
            linked.append(((await directory.channel(channel)).place.channel, message))
    return tuple(linked)
