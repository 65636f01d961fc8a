"""Turns Slack's events and messages into the bot's. Only who wrote one may take a call."""

import re
from collections.abc import Iterator
from dataclasses import replace
from datetime import UTC, datetime

from platforms import emoji
from platforms.events import (
    ChannelDeleted,
    ChatMessage,
    DocumentTouched,
    Event,
    File,
    FileDeleted,
    FilesLeft,
    HomeOpened,
    Invited,
    MessageDeleted,
    Person,
    Place,
    Reacted,
    Reaction,
    ThreadDeleted,
)
from platforms.slack.api import Json
from platforms.slack.directory import Directory, display_name, setting_of
from platforms.slack.files import CANVAS_TYPE
from platforms.slack.mrkdwn import unescape
from platforms.slack.reader import MessageReader

CHAT_MESSAGE_SUBTYPES = {None, "bot_message", "file_share", "me_message", "thread_broadcast"}
"""The subtypes that someone wrote. The rest are Slack's notices: joins, topics, pins."""

OPENING_MENTION = re.compile(r"\s*<(?:@|!subteam\^)(\w+)(?:\|[^<>]*)?>[,:]?\s*")
PERMALINK = re.compile(
    r"<https?://[^/<>|]+/archives/([A-Z0-9]+)/p(\d+)(\d{6})\b(?:\?thread_ts=(\d+\.\d+))?"
)


def time_of(ts: str) -> datetime:
    return datetime.fromtimestamp(float(ts), UTC)


def place_of(channel: str, message: Json) -> Place:
    """Where a message is. A root names itself as its thread, but is at the top level."""
    thread = message.get("thread_ts")
    return Place(channel, None if thread == message.get("ts") else thread)


async def events_of(event: Json, directory: Directory) -> list[Event]:
    """Translate one of Slack's events. One that the bot has no use for gives none."""
    match event["type"]:
        case "message":
            return await _message_events(event, directory)
        case "reaction_added" | "reaction_removed":
            item = event["item"]
            if item.get("type") != "message" or event["user"] == directory.bot_user:
                return []
            reaction = await _reaction(event["reaction"], event["user"], directory)
            active = event["type"] == "reaction_added"
            at = time_of(event["event_ts"]) if "event_ts" in event else None
            return [Reacted(item["channel"], item["ts"], reaction, active, at)]
        case "app_home_opened" if event.get("tab") == "home":
            return [HomeOpened(await directory.person(event["user"]))]
        case "member_joined_channel" if event["user"] == directory.bot_user:
            inviter = event.get("inviter")
            return [Invited(event["channel"], await directory.person(inviter) if inviter else None)]
        case "file_deleted":
            return [FileDeleted(event["file_id"])]
        case "channel_deleted" | "group_deleted":
            return [ChannelDeleted(event["channel"])]
        case "file_change":
            return [DocumentTouched(event["file_id"])]
    return []


def mentioned_in(text: str, directory: Directory) -> tuple[str, ...]:
    """The people, other than the bot, whom this mrkdwn mentions."""
    return tuple(id for id in re.findall(r"<@(\w+)[|>]", text) if id != directory.bot_user)


async def message_of(channel: str, raw: Json, directory: Directory) -> ChatMessage | None:
    """Translate a message. None for Slack's own notices, such as joins."""
    if raw.get("subtype") not in CHAT_MESSAGE_SUBTYPES or not (
        raw.get("user") or raw.get("bot_id")
    ):
        return None
    author = await _author(raw, directory)
    own = directory.is_own(raw)
    text = raw.get("text") or ""
    opening = OPENING_MENTION.match(text)
    opens_to_me = opening is not None and opening[1] == directory.bot_user

    reader = MessageReader(directory.known_name)
    body = reader.body(raw, own=own)
    if opens_to_me:
        body = re.sub(rf"\A\s*@{re.escape(reader.name(directory.bot_user))}[,:]?\s*", "", body)
    attachments = raw.get("attachments", ())
    paragraphs = [body, *map(reader.attachment, attachments)]
    files = list(raw.get("files", ()))
    for attachment in attachments:
        if attachment.get("is_share"):
            files += attachment.get("files", ())
    links = list(_links(text))
    return ChatMessage(
        place=place_of(channel, raw),
        id=raw["ts"],
        author=author,
        text="\n\n".join(filter(None, paragraphs)),
        sent_at=time_of(raw["ts"]),
        edited_at=time_of(raw["edited"]["ts"]) if "edited" in raw else None,
        setting=setting_of(channel),
        own=own,
        to_me=re.search(f"<@{directory.bot_user}[|>]", text) is not None,
        to_other=opening is not None and not opens_to_me,
        mentioned=mentioned_in(text, directory),
        files=files_of(files),
        unnamed=reader.unnamed,
        linked=tuple(dict.fromkeys((channel, id) for channel, id, _ in links)),
        linked_threads=tuple(dict.fromkeys((id, thread) for _, id, thread in links if thread)),
    )


async def reactions_of(raw: Json, directory: Directory) -> tuple[Reaction, ...]:
    reactions = [
        await _reaction(reaction["name"], user, directory)
        for reaction in raw.get("reactions", ())
        for user in reaction.get("users", ())
        if user != directory.bot_user
    ]
    return tuple(reactions)


def files_of(files: list[Json]) -> tuple[File, ...]:
    """Describe a message's files, without the deleted ones."""
    return tuple(replace(_file(file), id=file["id"]) for file in files if not _is_deleted(file))


def _is_deleted(file: Json) -> bool:
    return file.get("mode") == "tombstone"


def _file(file: Json) -> File:
    """A file from another organisation may come as a bare ID, which is then its handle."""
    name = file.get("name") or file.get("title") or file["id"]
    if file.get("mimetype") == CANVAS_TYPE:
        title = unescape(file.get("title") or name)
        return File(f"{title}.md", "text/markdown", file.get("size", 0), file["id"])
    if file.get("subtype") == "slack_audio" or "transcription" in file:
        # Its transcript is found by ID. Slack may call a voice clip a video.
        media_type = file.get("mimetype") or "audio/mp4"
        if file.get("subtype") == "slack_audio":
            media_type = media_type.replace("video/", "audio/")
        return File(name, media_type, file.get("size", 0), file["id"])
    return File(
        name=name,
        media_type=file.get("mimetype") or "application/octet-stream",
        size=file.get("size", 0),
        handle=file.get("url_private") or file["id"],
    )


def _links(text: str) -> Iterator[tuple[str, str, str]]:
    """Yield the channel, ID and thread, if named, of each message that the text links to."""
    for channel, seconds, micros, thread in PERMALINK.findall(text):
        yield channel, f"{seconds}.{micros}", thread


async def _message_events(event: Json, directory: Directory) -> list[Event]:
    """Translate a new, changed or deleted message."""
    channel = event["channel"]
    previous = event.get("previous_message") or {}
    if event.get("subtype") == "message_deleted":
        return _deletion(channel, {**previous, "ts": event["deleted_ts"]})
    if event.get("subtype") != "message_changed":
        message = await message_of(channel, event, directory)
        return [message] if message else []
    if event["message"].get("subtype") == "tombstone":
        return _deletion(channel, event["message"])
    message = await message_of(channel, event["message"], directory)
    before = await message_of(channel, previous, directory) if "ts" in previous else None
    # Link previews and new replies also come as changes.
    if not message or (before and _content(before) == _content(message)):
        # A deleted file may be a tombstone in the previous message too.
        has_lost = any(map(_is_deleted, event["message"].get("files", ())))
        return [FilesLeft(channel, message.id, message.files)] if message and has_lost else []
    # A message's own edit time is in whole seconds, too coarse to order two quick edits.
    changed = event.get("event_ts") or event.get("ts")
    return [replace(message, edited_at=time_of(changed)) if changed else message]


def _content(message: ChatMessage) -> tuple[object, ...]:
    """The parts of a message that an edit can change."""
    return message.text, message.to_me, message.files


def _deletion(channel: str, raw: Json) -> list[Event]:
    """The events for a deleted message. A top-level one takes its thread with it."""
    deleted = MessageDeleted(channel, raw["ts"])
    if place_of(channel, raw).thread:
        return [deleted]
    return [deleted, ThreadDeleted(Place(channel, raw["ts"]))]


async def _author(raw: Json, directory: Directory) -> Person:
    app_name = raw.get("username") or display_name(raw.get("bot_profile") or {})
    if raw.get("subtype") == "bot_message" or not raw.get("user"):
        return Person(raw.get("user") or raw["bot_id"], app_name, is_bot=True)
    team = raw.get("user_team") or raw.get("team")
    person = await directory.person(raw["user"], team, via_app=bool(raw.get("bot_id")))
    name = person.name or display_name(raw.get("user_profile") or {})
    return replace(person, name=name or (app_name if person.is_bot else ""))


async def _reaction(name: str, user: str, directory: Directory) -> Reaction:
    return Reaction(emoji.from_name(name), await directory.person(user))
