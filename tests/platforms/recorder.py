"""A receiver that records what a platform tells it."""

import asyncio
from contextlib import asynccontextmanager

from platforms.content import Command, Shortcut
from platforms.events import ChatMessage, Connected


class Recorder:
    """A receiver that keeps what it is given, and answers interactions with `response`."""

    commands = (
        Command("roost", "status", "Show what is running"),
        Command("roost", "search", "Search past conversations", "text", required=True),
        Command("note", "add", "Add to the note", "text", required=True),
    )
    shortcuts = (Shortcut("Add to note", "note:add"),)

    def __init__(self, chat):
        self.chat = chat
        self.events = []
        self.interactions = []
        self.response = None
        self.before_commit = None
        """An async function of the event, to stall or fail its commit."""

    async def commands_other_than(self, known):
        await self.chat.until(lambda: self.commands != known, timeout=None)
        return self.commands

    async def receive(self, event):
        if self.before_commit:
            await self.before_commit(event)
        self.events.append(event)
        self.chat.changed()

    async def interact(self, interaction):
        self.interactions.append(interaction)
        self.chat.changed()
        return self.response

    def of(self, kind):
        return [event for event in self.events if isinstance(event, kind)]

    async def next(self, kind, count=1):
        """Wait for that many events of a kind, and return the last of them."""
        await self.chat.until(lambda: len(self.of(kind)) >= count)
        return self.of(kind)[count - 1]

    async def heard(self, message, count=1):
        """Wait for a message, or for a later version of it."""

        def versions():
            return [each for each in self.of(ChatMessage) if each.id == message.id]

        await self.chat.until(lambda: len(versions()) >= count)
        return versions()[count - 1]


@asynccontextmanager
async def running(platform, receiver):
    connections = len(receiver.of(Connected))
    task = asyncio.create_task(platform.run(receiver))
    task.add_done_callback(lambda _: receiver.chat.changed())
    try:
        await receiver.chat.until(lambda: task.done() or len(receiver.of(Connected)) > connections)
        if task.done():
            task.result()
        yield task
    finally:
        task.cancel()
        await asyncio.gather(task, return_exceptions=True)
