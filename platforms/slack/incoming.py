"""Turns Slack's events and messages into the bot's. Nothing here makes a call."""

import re
from dataclasses import replace
from datetime import UTC, datetime

from platforms import emoji
from platforms.events import (
    ChatMessage,
    DocumentTouched,
    Event,
    File,
    MessageDeleted,
    Person,
    Place,
    Reacted,
    Reaction,
    ThreadDeleted,
)
from platforms.slack.api import Json
from platforms.slack.directory import Directory, display_name, setting_of
from platforms.slack.mrkdwn import Reader

CHAT_MESSAGE_SUBTYPES = {None, "bot_message", "file_share", "me_message", "thread_broadcast"}
"""The subtypes that someone wrote. The rest are Slack's notices: joins, topics, pins."""

OPENING_MENTION = re.compile(r"\s*<(?:@|!subteam\^)(\w+)(?:\|[^<>]*)?>[,:]?\s*")
PERMALINK = re.compile(r"<https?://[^/<>|]+/archives/([A-Z0-9]+)/p(\d+)(\d{6})\b")


def time_of(ts: str) -> datetime:
    return datetime.fromtimestamp(float(ts), UTC)


def place_of(channel: str, message: Json) -> Place:
    """Where a message is. A root names itself as its thread, but is at the top level."""
    thread = message.get("thread_ts")
    return Place(channel, None if thread == message.get("ts") else thread)


def events_of(event: Json, directory: Directory) -> list[Event]:
    """Translate one of Slack's events. One that the bot has no use for gives none."""
    match event["type"]:
        case "message":
            return _message_events(event, directory)
        case "reaction_added" | "reaction_removed":
            item = event["item"]
            if item.get("type") != "message" or event["user"] == directory.bot_user:
                return []
            reaction = _reaction(event["reaction"], event["user"], directory)
            active = event["type"] == "reaction_added"
            at = time_of(event["event_ts"]) if "event_ts" in event else None
            return [Reacted(item["channel"], item["ts"], reaction, active, at)]
        case "file_change":
            return [DocumentTouched(event["file_id"])]
    return []


def mentioned_in(text: str, directory: Directory) -> tuple[str, ...]:
    """The people, other than the bot, whom this mrkdwn mentions."""
    return tuple(id for id in re.findall(r"<@(\w+)[|>]", text) if id != directory.bot_user)


def message_of(channel: str, raw: Json, directory: Directory) -> ChatMessage | None:
    """Translate a message. None for Slack's own notices, such as joins."""
    if raw.get("subtype") not in CHAT_MESSAGE_SUBTYPES or not (
        raw.get("user") or raw.get("bot_id")
    ):
        return None
    text = raw.get("text") or ""
    opening = OPENING_MENTION.match(text)
    opens_to_me = opening is not None and opening[1] == directory.bot_user
    reader = Reader(directory.known_name)
    paragraphs = [reader.read(text[opening.end() :] if opening and opens_to_me else text)]
    if not text:
        paragraphs += [reader.read(piece) for piece in _block_texts(raw)]
    files = list(raw.get("files", ()))
    for attachment in raw.get("attachments", ()):
        if attachment.get("is_share"):
            files += attachment.get("files", ())
            paragraphs.append(_forward(attachment, reader))
        elif raw.get("bot_id") and "from_url" not in attachment:
            # Integrations put their content where a person's message has only link previews.
            pieces = [attachment.get(key) for key in ("pretext", "title", "text")]
            shown = "\n".join(filter(None, pieces)) or attachment.get("fallback", "")
            paragraphs.append(reader.read(shown))
    return ChatMessage(
        place=place_of(channel, raw),
        id=raw["ts"],
        author=_author(raw, directory),
        text="\n\n".join(filter(None, paragraphs)),
        sent_at=time_of(raw["ts"]),
        edited_at=time_of(raw["edited"]["ts"]) if "edited" in raw else None,
        setting=setting_of(channel),
        own=directory.is_own(raw),
        to_me=re.search(f"<@{directory.bot_user}[|>]", text) is not None,
        to_other=opening is not None and not opens_to_me,
        mentioned=mentioned_in(text, directory),
        files=files_of(files),
        unnamed=reader.unnamed,
        linked=_linked(text),
    )


def reactions_of(raw: Json, directory: Directory) -> tuple[Reaction, ...]:
    return tuple(
        _reaction(reaction["name"], user, directory)
        for reaction in raw.get("reactions", ())
        for user in reaction.get("users", ())
        if user != directory.bot_user
    )


def files_of(files: list[Json]) -> tuple[File, ...]:
    """Describe a message's files, without the deleted ones.

    A file from another organisation may come as a bare ID, which is then its handle.
    """
    return tuple(
        File(
            name=file.get("name") or file.get("title") or file["id"],
            media_type=file.get("mimetype") or "application/octet-stream",
            size=file.get("size", 0),
            handle=file.get("url_private") or file["id"],
        )
        for file in files
        if file.get("mode") != "tombstone"
    )


def _linked(text: str) -> tuple[tuple[str, str], ...]:
    """The channel and ID of each message that the text links to."""
    links = PERMALINK.findall(text)
    return tuple(dict.fromkeys((channel, f"{whole}.{micros}") for channel, whole, micros in links))


def _message_events(event: Json, directory: Directory) -> list[Event]:
    """Translate a new, changed or deleted message."""
    channel = event["channel"]
    previous = event.get("previous_message") or {}
    if event.get("subtype") == "message_deleted":
        return _deletion(channel, {**previous, "ts": event["deleted_ts"]})
    if event.get("subtype") != "message_changed":
        message = message_of(channel, event, directory)
        return [message] if message else []
    if event["message"].get("subtype") == "tombstone":
        return _deletion(channel, event["message"])
    message = message_of(channel, event["message"], directory)
    before = message_of(channel, previous, directory) if "ts" in previous else None
    # Link previews and new replies also come as changes.
    if not message or (before and _content(before) == _content(message)):
        return []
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


def _author(raw: Json, directory: Directory) -> Person:
    person = directory.person(
        raw.get("user") or raw["bot_id"], raw.get("user_team") or raw.get("team")
    )
    profile = raw.get("user_profile") or raw.get("bot_profile") or {}
    return replace(
        person,
        name=person.name or display_name(profile) or raw.get("username", ""),
        is_bot=bool(raw.get("bot_id")) or person.id in ("USLACKBOT", directory.bot_user),
    )


def _reaction(name: str, user: str, directory: Directory) -> Reaction:
    return Reaction(emoji.from_name(name), directory.person(user))


def _forward(attachment: Json, reader: Reader) -> str:
    """Quote a forwarded message under its author's name."""
    author = attachment.get("author_name") or attachment.get("author_subname")
    heading = f"Forwarded from {author}:" if author else "Forwarded:"
    lines = [heading, *reader.read(attachment.get("text", "")).splitlines()]
    return "\n".join(f"> {line}".rstrip() for line in lines)


def _block_texts(raw: Json) -> list[str]:
    """The texts in a message's blocks, for an app that leaves the plain text empty."""
    texts = (
        text
        for block in raw.get("blocks", ())
        for text in (block.get("text"), *block.get("fields", ()))
        if text
    )
    return [text if isinstance(text, str) else text.get("text", "") for text in texts]
