"""The terminal's side of the `Platform` protocol. It remembers nothing between starts."""

import asyncio
import sys
from collections.abc import Awaitable, Callable, Collection
from contextlib import suppress
from datetime import datetime
from typing import IO, Any, TextIO, cast

from platforms.content import Post
from platforms.events import ChatMessage, File, Person, Place
from platforms.markdown import split
from platforms.protocol import Receiver
from platforms.terminal import files
from platforms.terminal.chat import Chat
from platforms.terminal.screen import Pipe, Screen
from platforms.terminal.spec import YOU, TerminalSpec
from platforms.terminal.transcript import Transcript, new_id


class TerminalPlatform:
    """Chats with one person, on a screen or through a pipe. See `LocalSpec.open`."""

    name = TerminalSpec.name
    limits = TerminalSpec.limits
    documents = None
    transcripts = None
    home_tab = None
    thread_status = None
    history_reader = None
    visibility = None

    def __init__(
        self,
        channel: str,
        bot_name: str,
        until_idle: Callable[[], Awaitable[None]],
        stdin: IO[Any] | None = None,
        stdout: TextIO | None = None,
    ) -> None:
        self._channel = channel
        self._until_idle = until_idle
        self._stdin = stdin or sys.stdin
        self._stdout = stdout or sys.stdout
        self._transcript = Transcript(channel, bot_name)
        self._sent: dict[str, str] = {}

    async def run(self, receiver: Receiver) -> None:
        screen: Screen
        if self._stdin.isatty() and self._stdout.isatty():
            from platforms.terminal.console import Console

            screen = Console(self._transcript, cast(TextIO, self._stdin), self._stdout)
        else:
            screen = Pipe(self._transcript, self._until_idle, self._stdin, self._stdout)
        # A reader that has seen enough, such as `head`, has left.
        with suppress(BrokenPipeError):
            await Chat(self._transcript, screen, receiver).run()

    def split(self, markdown: str) -> list[str]:
        return split(markdown, lambda part: True)

    def link(self, place: Place, message: str) -> str:
        return f"/thread {place.thread or message}"

    def sent_at(self, message: str) -> datetime | None:
        return None

    def takes_posts(self, channel: str) -> bool:
        return True

    async def send(self, place: Place, post: Post, key: str) -> str:
        if key not in self._sent:
            id = new_id()
            await self.edit(place, id, post)
            self._sent[key] = id
        return self._sent[key]

    async def find(
        self, place: Place, post: Post, key: str, since: datetime, claimed: Collection[str]
    ) -> str | None:
        return self._sent.get(key)

    async def edit(self, place: Place, message: str, post: Post) -> None:
        """A post from before this start is shown afresh, under its old ID."""
        item = self._transcript.items.get(message)
        if item and item.post.file == post.file:
            saved = item.file
        else:
            saved = await asyncio.to_thread(files.save, post.file) if post.file else None
        self._transcript.put(place, message, post, saved)

    async def delete(self, place: Place, message: str) -> None:
        self._transcript.remove(message)

    async def react(self, place: Place, message: str, emoji: str, active: bool) -> None:
        self._transcript.react(message, emoji, active)

    async def pin(self, place: Place, message: str) -> None:
        """Printed text stays where it is."""

    async def refuse(self, message: ChatMessage, reason: str) -> None:
        self._transcript.put(message.place, new_id(), Post(reason), None, private=True)

    async def open_thread(self, place: Place, title: str) -> None:
        """Every message already has one."""

    async def open_dm(self, person: str) -> Place:
        return Place(self._channel)

    async def name_of(self, id: str) -> str:
        return YOU.name if id == YOU.id else id

    async def people_named(self, channel: str, name: str) -> list[Person]:
        return [YOU] if YOU.name.casefold().startswith(name.casefold()) else []

    async def zone_of(self, person: str) -> str | None:
        return None

    async def member(self, person: str) -> Person | None:
        return YOU if person == YOU.id else None

    async def download(self, file: File) -> bytes:
        return await asyncio.to_thread(files.read, file)

    async def parent(self, place: Place) -> ChatMessage | None:
        item = self._transcript.items.get(place.thread or "")
        return item.message if item else None
