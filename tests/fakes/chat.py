"""What the loopback Slack and Discord have in common: people, what they do, and faults.

Scenarios use only this interface, so that each runs on both platforms.
"""

import asyncio
import time
from abc import ABC, abstractmethod
from dataclasses import dataclass, field

from platforms.events import Place


@dataclass(eq=False)
class ChatMessage:
    """A message as a person sees it. The fake keeps it up to date through edits."""

    place: Place
    id: str
    author: str
    text: str
    """All visible text as it went over the wire, footer included."""
    from_bot: bool = False
    buttons: dict[str, str] = field(default_factory=dict)
    """Label to action."""
    menus: dict[str, dict[str, str]] = field(default_factory=dict)
    """Menu label to option label to value."""
    files: dict[str, bytes] = field(default_factory=dict)
    reactions: set[tuple[str, str]] = field(default_factory=set)
    """Unicode emoji and person."""
    pinged: set[str] = field(default_factory=set)
    """Whom the real service would have notified: IDs, `role:ID` or `everyone`."""
    versions: list[str] = field(default_factory=list)
    """Every text that it has had."""
    pinned: bool = False
    deleted: bool = False
    private_to: str | None = None


@dataclass
class ChatForm:
    title: str
    fields: dict[str, str]
    """Field name to the value shown."""
    raw: dict


@dataclass
class Answer:
    """What came back from an interaction, to that person alone."""

    messages: list[ChatMessage] = field(default_factory=list)
    """Grows when a late answer arrives."""
    form: ChatForm | None = None
    errors: dict[str, str] = field(default_factory=dict)
    """Field errors, where the platform shows them in the form."""
    suggestions: list[str] = field(default_factory=list)

    @property
    def text(self):
        return "\n".join([*(message.text for message in self.messages), *self.errors.values()])


@dataclass
class Fault:
    """What goes wrong with the next calls of one operation.

    Operations: send, edit, delete, react, pin, upload, download, history, user, open_thread,
    connect, sync_commands, document_create, document_read, document_write.

    Kinds: `429`; `500`; `stored_500` and `stored_drop` (the call takes effect, then the response
    is a 500 or never comes); `denied`; `gone`; `rejected`; `hold` and `stored_hold` (the call
    waits for `release`, before or after taking effect).
    """

    operation: str
    kind: str
    times: int = 1
    retry_after: float = 1
    place: Place | None = None
    hit: asyncio.Event = field(default_factory=asyncio.Event)
    release: asyncio.Event = field(default_factory=asyncio.Event)


class FakeChat(ABC):
    """Use as `async with`. Actions return once the bot has acknowledged, where it can.

    With no bot connected, or with `deliver=False`, they change history and send no event.
    """

    name: str
    bot_id: str

    def __init__(self, now=time.time):
        self.now = now
        self.messages: list[ChatMessage] = []
        self.calls: list[str] = []
        """The operation, or else the method or route, of every request."""
        self.faults: list[Fault] = []
        self.violations: list[str] = []
        """Calls that no correct client makes: over a limit, malformed, acknowledged late."""
        self.ack_seconds = 3
        """How long the service waits for an acknowledgement."""
        self.rate_limits = False
        """Whether the service's own rate limits apply."""
        self._changed = asyncio.Event()

    def changed(self):
        """Wake everything in `until`. Call it after every change of state."""
        self._changed.set()
        self._changed = asyncio.Event()

    async def until(self, condition, timeout=90):
        """Wait for `condition()` to be true, and return its value."""
        try:
            async with asyncio.timeout(timeout):
                while not (value := condition()):
                    await self._changed.wait()
        except TimeoutError:
            shown = "\n".join(
                f"  {m.place} {m.author}: {m.text[:300]!r}" for m in self.messages[-20:]
            )
            raise AssertionError(f"Waited in vain. The chat ends with:\n{shown}") from None
        return value

    def posts(self, place=None):
        """The bot's public posts that still exist, oldest first."""
        return [
            message
            for message in self.messages
            if message.from_bot
            and not message.deleted
            and not message.private_to
            and place in (None, message.place)
        ]

    def fail(self, operation, kind, **details):
        fault = Fault(operation, kind, **details)
        self.faults.append(fault)
        return fault

    def take_fault(self, operation, place=None):
        for fault in self.faults:
            if fault.operation == operation and fault.times > 0 and fault.place in (None, place):
                fault.times -= 1
                fault.hit.set()
                return fault
        return None

    @abstractmethod
    async def __aenter__(self): ...

    @abstractmethod
    async def __aexit__(self, *error): ...

    @property
    @abstractmethod
    def env(self) -> dict[str, str]:
        """The dummy tokens that this server accepts."""

    @property
    @abstractmethod
    def config(self) -> dict[str, str]:
        """The platform's table in config.toml, pointing here."""

    @property
    @abstractmethod
    def connections(self) -> int:
        """Open sockets that are ready for events."""

    @abstractmethod
    def platform(self):
        """The real adapter, pointed here."""

    @abstractmethod
    def add_channel(self, name, *, private=False, members=None) -> Place:
        """A channel with the bot in it. `members=None` is every full member, now and later.

        Discord's public channels have no members.
        """

    @abstractmethod
    def add_person(self, name, *, roles=(), external=False, bot=False, zone=None) -> str:
        """`zone` is the time zone in their profile, where profiles have one."""

    def remove_person(self, person):
        """Have a person leave the server or workspace, with no event."""
        raise NotImplementedError

    def remove_member(self, place, person):
        """Take a person out of a channel, with no event."""
        raise NotImplementedError

    @abstractmethod
    async def join(self, person, place, *, deliver=True):
        """Let a person into a channel, or a private thread. On Discord, by their own overwrite."""

    @abstractmethod
    async def leave(self, person, place, *, deliver=True):
        """Take a person, or `bot_id`, out. A full member still reads a public Slack channel."""

    @abstractmethod
    async def set_private(self, place, private=True, *, deliver=True):
        """Turn a channel private or public. Its members stay."""

    @abstractmethod
    async def deactivate(self, person, *, deliver=True):
        """Have a person leave the workspace or server. Discord sends no event for it."""

    @abstractmethod
    def dm(self, person) -> Place: ...

    @abstractmethod
    def mention(self, person) -> str:
        """The markup that a client inserts for a person, or for `bot_id`."""

    @abstractmethod
    def link(self, message) -> str: ...

    @abstractmethod
    async def thread(self, message) -> Place:
        """Open the thread under a message, or return the one that exists."""

    @abstractmethod
    async def say(self, person, place, text, *, files=None, deliver=True) -> ChatMessage:
        """`text` is what the person types, `mention` and links included. `files`: name to bytes."""

    @abstractmethod
    async def redeliver(self, message):
        """Send a message's event again, as a retry would."""

    @abstractmethod
    async def unfurl(self, message):
        """Send the change event of a link preview, which leaves the text alone."""

    @abstractmethod
    async def edit(self, message, text, *, deliver=True): ...

    @abstractmethod
    async def delete(self, message, *, deliver=True): ...

    @abstractmethod
    async def delete_file(self, message, name, *, deliver=True): ...

    @abstractmethod
    async def delete_channel(self, place): ...

    @abstractmethod
    async def delete_thread(self, place, *, deliver=True): ...

    @abstractmethod
    async def react(self, person, message, emoji, *, active=True, deliver=True): ...

    @abstractmethod
    async def slash(self, person, place, line, *, files=None) -> Answer:
        """Run a line such as `/roost status`, and wait for its first answer."""

    @abstractmethod
    async def click(self, person, message, label, *, action=None) -> Answer:
        """Click a button. `action` clicks one that a stale client still shows.

        Returns at the acknowledgement: wait with `until` for an answer that follows it.
        """

    @abstractmethod
    async def pick(self, person, message, menu, option) -> Answer: ...

    @abstractmethod
    async def submit(self, person, form, values=None, *, files=None) -> Answer:
        """Fields that `values` leaves out keep what the form showed."""

    @abstractmethod
    async def shortcut(self, person, message, label) -> Answer: ...

    @abstractmethod
    async def drop_sockets(self):
        """Close every socket so that the session cannot be resumed."""

    @abstractmethod
    def go_silent(self):
        """Keep today's sockets open but send no frame or pong on them. The API still works."""

    @abstractmethod
    async def outage(self, down):
        """Refuse, or again accept, every connection, on the same port."""
