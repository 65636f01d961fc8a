"""The one boundary between the bot and a chat service."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Literal, Protocol

from platforms.content import Command, Post, Response, Shortcut
from platforms.events import (
    ChatMessage,
    Event,
    File,
    HistoryPage,
    Interaction,
    Moved,
    Person,
    Place,
)
from platforms.visibility import Visibility

MAX_DOWNLOAD = 20_000_000
"""The most bytes that Roost reads of one file."""
MAX_PEOPLE_FOUND = 25


@dataclass(frozen=True)
class Limits:
    """How much a platform takes, and how often."""

    form_text: int
    """The most in one form field, by `parts.length`."""
    upload_bytes: int
    files_on_posts: bool
    """Whether one post can hold text and a file. If not, a file is a post of its own."""
    edit_seconds: float
    """The pause between two previews of one reply."""
    sends_per_minute: int
    """How many posts one channel takes, its threads included."""
    edits_per_minute: int
    """How many edits the whole connection may make."""
    reactions_per_minute: int
    """How many reactions the whole connection may add and take down again."""
    pin_seconds: float
    """The pause between two edits of a pinned post."""


class Receiver(Protocol):
    """The bot's side. A call returns once its commit is durable: acknowledge only then.

    If a call raises, nothing was stored. Withhold the acknowledgement and carry on.
    """

    @property
    def commands(self) -> Sequence[Command]: ...

    async def commands_other_than(self, known: Sequence[Command]) -> Sequence[Command]:
        """Wait until `commands` differs from these, as it may after a reload, and return it."""

    @property
    def shortcuts(self) -> Sequence[Shortcut]: ...

    async def receive(self, event: Event) -> None: ...

    async def interact(self, interaction: Interaction) -> Response: ...


class Documents(Protocol):
    """Markdown documents shown beside a channel. The service may rewrite what it is given."""

    @property
    def two_way(self) -> bool:
        """Whether people may edit a document, and the bot takes their edits in."""

    async def create(self, channel: str, title: str, markdown: str) -> str:
        """Raise `Denied` where documents are not allowed."""

    async def find(self, channel: str, title: str) -> str | None:
        """The document that an uncertain `create` made. Never one that someone else made."""

    async def read(self, document: str) -> str: ...

    async def replace(self, document: str, markdown: str) -> None: ...

    async def set_writable(self, document: str, channel: str, writable: bool) -> None: ...

    async def delete(self, document: str) -> None: ...


class HistoryReader(Protocol):
    """Reads past messages, so that the bot can catch up on what it missed."""

    async def history(self, place: Place, since: datetime) -> list[ChatMessage]:
        """Every message in this one place sent since then, oldest first, the bot's included.

        The list is complete or the call fails: the caller takes an absence for a deletion.
        """

    async def page(
        self, place: Place, start: str | None = None, *, background: bool = False
    ) -> HistoryPage:
        """Read one page of a place, without reactions. `start` is an earlier page's `next`.

        A top level is paged newest first, and a forum's is empty. A thread is paged in the
        service's order, and its first page also holds its `Platform.parent`, if it has one.
        With `background`, it waits for a budget that leaves room for all other work.
        """

    async def message(self, place: Place, id: str) -> ChatMessage | None:
        """Read one message, with its true place and fresh file handles. None if there is none."""

    async def moved_threads(
        self, channel: str, since: datetime, known: Sequence[str], start: str | None = None
    ) -> Moved:
        """Find the channel's threads that may hold a message sent since then.

        Threads in `known` are considered however old their parents are. With `start`, a page's
        `next`, those that the pages before it have named may be left out.
        """

    async def dm_channels(self, people: Sequence[str]) -> list[str]:
        """DMs with the bot: all of them where they can be listed, else those with `people`."""


class Transcripts(Protocol):
    """The service's own transcripts of voice clips."""

    async def of_clip(self, handle: str) -> str:
        """The words in the file with this handle. Empty if the service has none."""


class HomeTab(Protocol):
    """A page in the app that each person sees alone."""

    async def show(self, person: str, markdown: str) -> None: ...


WorkStatus = Literal["working", "waiting", "idle"]


class ThreadStatus(Protocol):
    """The service's own sign that the bot is at work in a thread."""

    async def show(self, place: Place, status: WorkStatus, title: str) -> None:
        """Set it on a thread. Raise `Denied` where the service refuses.

        Its Stop control arrives as the command `stop` in `place`.
        """


class Platform(Protocol):
    """A connection to one platform.

    Every method but `run` needs a first `Connected`, and raises only `PlatformError`.

    A call is tried once: waiting and retrying are the caller's. What only some platforms can do
    is a property that is None on the others. What holds without a connection is in the spec.
    """

    name: str
    limits: Limits

    @property
    def documents(self) -> Documents | None: ...

    @property
    def history_reader(self) -> HistoryReader | None: ...

    @property
    def transcripts(self) -> Transcripts | None: ...

    @property
    def home_tab(self) -> HomeTab | None: ...

    @property
    def thread_status(self) -> ThreadStatus | None: ...

    @property
    def visibility(self) -> Visibility | None: ...

    async def run(self, receiver: Receiver) -> None:
        """Stay connected until cancelled, reopening a dropped or silent socket.

        Raise `Misconfigured` when reconnecting cannot help. Return only when the user has left.
        """

    def split(self, markdown: str) -> list[str]:
        """Cut text into parts that each fit a post, beside any footer, mentions and controls."""

    def link(self, place: Place, message: str) -> str:
        """A message's permanent link, without I/O. Empty where there is none."""

    def sent_at(self, message: str) -> datetime | None:
        """When a post was made, by the service's clock and without I/O, if its ID tells."""

    def takes_posts(self, channel: str) -> bool:
        """Whether a channel's top level can hold a post, without I/O. A forum's cannot."""

    async def send(self, place: Place, post: Post, key: str) -> str:
        """Post one part and return its ID. `key`, up to 25 characters, marks it for `find`."""

    async def find(
        self, place: Place, post: Post, key: str, since: datetime, claimed: Collection[str]
    ) -> str | None:
        """The ID of the post that an uncertain `send` made, if it made one.

        `post` is what was sent, without its file's bytes; `since` is when, by the caller's clock.
        `claimed` holds the IDs of recent posts that are known to be something else.
        """

    async def edit(self, place: Place, message: str, post: Post) -> None: ...

    async def delete(self, place: Place, message: str) -> None:
        """Delete one of the bot's posts. One that is already gone is no error."""

    async def react(self, place: Place, message: str, emoji: str, active: bool) -> None:
        """Set the bot's own reaction. Repeating it is no error."""

    async def pin(self, place: Place, message: str) -> None: ...

    async def refuse(self, message: ChatMessage, reason: str) -> None:
        """Tell a message's author, as privately as the platform allows, that it was refused."""

    async def open_thread(self, place: Place, title: str) -> None:
        """Make sure that the thread under message `place.thread` exists.

        `Gone` means that the message is. After another `Denied`, or a long `Unsent`, the channel
        may still take the post that was meant for the thread.
        """

    async def open_dm(self, person: str) -> Place: ...

    async def name_of(self, id: str) -> str:
        """A person's or channel's name, or the ID itself when it has none."""

    async def people_named(self, channel: str, name: str) -> list[Person]:
        """Find up to `MAX_PEOPLE_FOUND` people, and no bots, with a name that starts so.

        It searches the channel's workspace or server, or for a DM all that the bot is in. Any of a
        person's names may match, in any case. `Person.name` is the one that the chat shows.
        """

    async def zone_of(self, person: str) -> str | None:
        """The IANA time zone in a person's profile, where profiles have one."""

    async def member(self, person: str) -> Person | None:
        """A person as they are now, uncached, with their roles. None if they have left."""

    async def download(self, file: File) -> bytes:
        """Raise `Rejected` rather than read more than `MAX_DOWNLOAD`. `file.size` may be wrong."""

    async def parent(self, place: Place) -> ChatMessage | None:
        """The message that a thread hangs from. None if it has none, or it was deleted."""
