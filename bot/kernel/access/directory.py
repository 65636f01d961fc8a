"""Questions to a platform about its people and channels, from any process.

A PostgreSQL worker has no connection to the chat. It stores its question, and the process that has
one answers it.
"""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import aclosing
from functools import partial
from typing import Any

from bot.base.refusal import Refusal
from bot.kernel.roost import Roost
from platforms.errors import PlatformError, Unsent
from platforms.events import Place
from platforms.protocol import Platform
from platforms.registry import spec_of
from store import lookups

PATIENCE_SECONDS = 30
NAME = "answering the workers' questions"


class Directory:
    """One platform's people and channels, by native ID. A question that fails is a `Refusal`."""

    def __init__(self, roost: Roost, platform: str) -> None:
        self._roost = roost
        self._platform = platform

    async def can_see(self, channel: str, person: str) -> bool:
        return bool(await self._ask("can_see", channel, person))

    async def name_of(self, id: str) -> str:
        """A person's or a channel's name, or the ID itself when it has none."""
        return str(await self._ask("name_of", id))

    async def people_named(self, channel: str, name: str) -> dict[str, str]:
        """The name, by ID, of each person who has one that starts with `name`."""
        return dict(await self._ask("people_named", channel, name))

    async def zone_of(self, person: str) -> str:
        """The time zone in a person's profile. Empty if the platform has none."""
        return str(await self._ask("zone_of", person) or "")

    async def dm_channel(self, person: str) -> str:
        return str(await self._ask("dm_channel", person))

    async def _ask(self, question: str, *arguments: str) -> Any:
        try:
            async with asyncio.timeout(PATIENCE_SECONDS):
                if self._platform in self._roost.platforms:
                    return await _answer(self._roost, self._platform, question, list(arguments))
                return await self._ask_the_leader(question, list(arguments))
        except (PlatformError, TimeoutError) as error:
            cause = str(error).rstrip(".") or "it did not answer"
            title = spec_of(self._platform).title
            raise Refusal(
                f"{title} could not be asked about that: {cause}. Try again.", "UNAVAILABLE"
            ) from None

    async def _ask_the_leader(self, question: str, arguments: list[str]) -> Any:
        db = self._roost.db
        id = await db.write(lookups.ask, self._platform, question, arguments)
        lookup = await db.until(lambda tx: lookups.answered(tx, id))
        await db.write(lookups.forget, id)
        assert lookup
        if lookup.error:
            raise PlatformError(lookup.error)
        return lookup.answer


async def can_see(roost: Roost, platform: Platform, channel: str, person: str) -> bool:
    """Whether a person can read a channel that the bot is in. Raise `PlatformError` if unknown."""
    if not platform.visibility:
        return True
    sight = await platform.visibility.of_person(person, [Place(channel)], roost.clock.now())
    if sight.unknown:
        raise Unsent(f"{spec_of(platform.name).title} did not say who can see the channel.")
    return bool(sight.places)


async def serve(roost: Roost) -> None:
    """Answer each question that a worker stores, and those that the last leader left."""

    async def step(id: str) -> None:
        lookup = await roost.db.read(lookups.find, id)
        if not lookup or lookup.platform not in roost.platforms:
            return
        try:
            answer = await _answer(roost, lookup.platform, lookup.question, lookup.arguments)
        except PlatformError as error:
            await roost.db.write(lookups.record_answer, id, None, str(error))
        else:
            await roost.db.write(lookups.record_answer, id, answer, "")

    async with aclosing(roost.lanes(NAME, step)) as lanes:
        with roost.db.listen(lookups.ASKED, lanes.wake):
            for id in await roost.db.read(lookups.unanswered):
                lanes.wake(id)
            await asyncio.Future()


async def _answer(roost: Roost, name: str, question: str, arguments: list[str]) -> object:
    """Put a question to a connected platform. The answer can be stored as JSON."""
    await roost.health.first_connection[name].wait()
    platform: Platform = roost.platforms[name]

    async def people_named(channel: str, name: str) -> dict[str, str]:
        return {person.id: person.name for person in await platform.people_named(channel, name)}

    async def dm_channel(person: str) -> str:
        return (await platform.open_dm(person)).channel

    questions: dict[str, Callable[..., Awaitable[object]]] = {
        "can_see": partial(can_see, roost, platform),
        "name_of": platform.name_of,
        "zone_of": platform.zone_of,
        "people_named": people_named,
        "dm_channel": dm_channel,
    }
    return await questions[question](*arguments)
