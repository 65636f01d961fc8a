import asyncio
import time
from contextlib import asynccontextmanager, suppress

import pytest

from platforms.content import Command, Shortcut
from platforms.events import Connected, Message
from tests.fakes.discord import FakeDiscord


class Bot:
    """A receiver that records what it is told, and answers interactions with `respond`."""

    def __init__(self, discord):
        self.discord = discord
        self.commands = [
            Command("roost", "status", "Show what is going on"),
            Command("roost", "model", "Choose a model", "name", suggests=True),
            Command("note", "add", "Add to the note", "text", required=True),
            Command("note", "import", "Replace the note", takes_file=True),
        ]
        self.shortcuts = [Shortcut("Add to note", "note:add")]
        self.events = []
        self.interactions = []
        self.response = None

    async def receive(self, event):
        self.events.append(event)
        self.discord.changed()

    async def interact(self, interaction):
        self.interactions.append(interaction)
        self.discord.changed()
        return await self.response() if callable(self.response) else self.response

    def seen(self, kind):
        return [event for event in self.events if isinstance(event, kind)]

    async def next(self, kind, count=1):
        await self.discord.until(lambda: len(self.seen(kind)) >= count)
        return self.seen(kind)[count - 1]

    async def heard(self, message):
        def found():
            return [event for event in self.seen(Message) if event.id == message.id]

        return (await self.discord.until(found))[-1]

    @asynccontextmanager
    async def running(self):
        self.platform = self.discord.platform()
        before = len(self.seen(Connected))
        self.task = asyncio.create_task(self.platform.run(self))
        try:
            await self.next(Connected, before + 1)
            yield self
        finally:
            self.task.cancel()
            with suppress(asyncio.CancelledError):
                await self.task


class Time:
    ahead = 0

    def __call__(self):
        return time.time() + self.ahead


@pytest.fixture
async def discord():
    async with FakeDiscord(now=Time()) as fake:
        yield fake
    assert fake.violations == []


@pytest.fixture
def garden(discord):
    return discord.add_channel("garden")


@pytest.fixture
def ana(discord):
    return discord.add_person("Ana", roles=[discord.add_role("Gardeners", "700")])


@pytest.fixture
def idle_bot(discord, garden, ana):
    return Bot(discord)


@pytest.fixture
async def bot(idle_bot):
    async with idle_bot.running():
        yield idle_bot
