"""What a platform tells the bot. Every ID is the platform's own, and opaque."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime
from typing import Literal

Setting = Literal["channel", "private_thread", "dm"]


@dataclass(frozen=True)
class Place:
    """A channel's top level, or one of its threads.

    A thread that hangs from a message has that message's ID. `channel` is never a thread.
    """

    channel: str
    thread: str | None = None


@dataclass(frozen=True)
class Person:
    id: str
    name: str = ""
    """Empty when only a slow call could tell: see `Platform.name_of`."""
    roles: tuple[str, ...] = ()
    is_bot: bool = False
    external: bool = False
    """From another organisation."""
    time_zone: str = ""
    """An IANA name, when it is known without a call: see `Platform.zone_of`."""


@dataclass(frozen=True)
class File:
    """An attachment that has not been downloaded. `handle` is for `Platform.download`."""

    name: str
    media_type: str
    size: int
    handle: str
    id: str = ""
    """What its platform calls it, for as long as it exists."""


@dataclass(frozen=True)
class Reaction:
    emoji: str
    """Fully qualified Unicode, or `:name:` for a custom emoji."""
    person: Person
    variant: str = ""
    """Tells apart two reactions of one person with one emoji, such as a super reaction."""


@dataclass(frozen=True)
class ChatMessage:
    """A message as it now stands. An edit is the same message with a later `edited_at`."""

    place: Place
    id: str
    author: Person
    text: str
    """Readable Markdown, forwards quoted. A mention of the bot that opens it is left out."""
    sent_at: datetime
    edited_at: datetime | None = None
    setting: Setting = "channel"
    own: bool = False
    """Posted by this bot."""
    to_me: bool = False
    """Mentions this bot, or replies directly to one of its posts."""
    to_other: bool = False
    """Opens by mentioning someone else."""
    mentioned: tuple[str, ...] = ()
    """The people, other than this bot, whom its own text mentions."""
    reply_to: str | None = None
    files: tuple[File, ...] = ()
    unnamed: tuple[str, ...] = ()
    """IDs that stand in `text`, after `@` or `#`, because only a slow call could name them."""
    linked: tuple[tuple[str, str], ...] = ()
    """The channel and ID of each message that a pasted link points to."""
    linked_threads: tuple[tuple[str, str], ...] = ()
    """The ID and thread of each message in `linked` whose link names a thread."""
    thread_title: str = ""
    """The name of the thread that it is in, where threads have names."""
    reactions: tuple[Reaction, ...] = ()
    """Filled by `HistoryReader.history` only. The bot's own are left out."""


@dataclass(frozen=True)
class HistoryPage:
    """As much of one place's history as one request gives."""

    messages: list[ChatMessage]
    next: str | None
    """Where the following page starts, which still holds after a restart. None at the end."""
    threads: dict[str, datetime] | None = None
    """The time of the last reply in each thread that it names. None where pages name none."""


@dataclass(frozen=True)
class Moved:
    """The threads of a channel that may hold a message sent since some moment."""

    threads: list[Place]
    """The liveliest first."""
    top_level: list[ChatMessage] | None = None
    """What `history` would give since that moment, if the threads were found by reading it."""


@dataclass(frozen=True)
class MessageDeleted:
    channel: str
    message: str


@dataclass(frozen=True)
class FilesLeft:
    """A message may have lost files. These are all that it still has."""

    channel: str
    message: str
    files: tuple[File, ...]


@dataclass(frozen=True)
class FileDeleted:
    """A file is gone from every message that shared it."""

    file: str


@dataclass(frozen=True)
class ChannelDeleted:
    channel: str


@dataclass(frozen=True)
class ThreadDeleted:
    """Where a thread dies with its root, this follows every top-level `MessageDeleted`."""

    place: Place


@dataclass(frozen=True)
class Reacted:
    """Someone other than this bot added or removed a reaction."""

    channel: str
    message: str
    reaction: Reaction
    active: bool
    at: datetime | None = None
    """None when the platform gives no time."""


@dataclass(frozen=True)
class ReactionsCleared:
    channel: str
    message: str
    emoji: str | None = None


@dataclass(frozen=True)
class Invited:
    """Someone added the bot to a channel, on a platform where channels have members."""

    channel: str
    by: Person | None
    """None when the platform does not say who."""


@dataclass(frozen=True)
class HomeOpened:
    """Someone opened the app's `HomeTab`."""

    person: Person


@dataclass(frozen=True)
class DocumentTouched:
    """A hint that a document may have changed. Its absence means nothing."""

    document: str


@dataclass(frozen=True)
class AccessChanged:
    """Who can see what may have changed. `Platform.visibility` has forgotten what it outdates."""


@dataclass(frozen=True)
class Connected:
    """Events flow. Sent after every gap, since any gap may have lost some."""


@dataclass(frozen=True)
class Disconnected:
    reason: str


Event = (
    ChatMessage
    | MessageDeleted
    | FilesLeft
    | FileDeleted
    | ChannelDeleted
    | ThreadDeleted
    | Reacted
    | ReactionsCleared
    | DocumentTouched
    | HomeOpened
    | Invited
    | AccessChanged
    | Connected
    | Disconnected
)


@dataclass(frozen=True, kw_only=True)
class Interaction:
    """Something a person did that expects an answer within three seconds."""

    id: str
    """The same for every delivery of this interaction."""
    place: Place
    person: Person
    setting: Setting = "channel"


@dataclass(frozen=True, kw_only=True)
class CommandCall(Interaction):
    group: str
    name: str
    """As typed: it may be empty or unknown."""
    text: str = ""
    """Readable Markdown, like `ChatMessage.text`."""
    mentioned: tuple[str, ...] = ()
    files: tuple[File, ...] = ()


@dataclass(frozen=True, kw_only=True)
class Autocomplete(Interaction):
    """A request for suggestions while a command's argument is being typed.

    With no `name`, it is the name that is being typed.
    """

    group: str
    name: str
    text: str


@dataclass(frozen=True, kw_only=True)
class Click(Interaction):
    action: str
    value: str = ""
    """The option picked, when the control is a menu."""
    post: str | None = None
    """The ID of the post that holds the control, where the platform gives it."""


@dataclass(frozen=True, kw_only=True)
class Submission(Interaction):
    """A submitted form. `place` is where the form was opened."""

    action: str
    values: Mapping[str, str] = field(default_factory=dict)
    files: tuple[File, ...] = ()


@dataclass(frozen=True, kw_only=True)
class ShortcutCall(Interaction):
    action: str
    message: ChatMessage
