"""The bot's side of one platform."""

import asyncio
import logging
from collections.abc import Coroutine, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from typing import Any

from bot.base.refusal import Refusal
from bot.inbox import arrivals, changes, interactions, routing
from bot.inbox.arrivals import Route, Unfinished
from bot.inbox.catch_up import CatchUp
from bot.inbox.gaps import GapAlarm
from bot.kernel import dispatch, posts
from bot.kernel.agents import TERMINAL
from bot.kernel.call import answer
from bot.kernel.roost import Roost
from platforms import events
from platforms.content import Command, Later, Post, Private, Response, Shortcut
from platforms.errors import PlatformError, whereabouts
from platforms.protocol import Platform
from store import conversations, outbox, reactions
from store.database import StoreError, Transaction
from store.messages import PostKey

log = logging.getLogger(__name__)

DOCUMENT = "document"
"""The topic for documents that may have changed."""
NAME_SECONDS = 0.8


class Inbox:
    def __init__(self, roost: Roost, platform: Platform) -> None:
        self._roost = roost
        self._db = roost.db
        self._platform = platform
        self._errands: set[asyncio.Task[None]] = set()
        self.catch_up = CatchUp(roost, platform, self._accept)
        self.gap_alarm = GapAlarm(roost, platform.name)

    @property
    def commands(self) -> Sequence[Command]:
        return [command.spec for command in self._roost.features.commands]

    @property
    def shortcuts(self) -> Sequence[Shortcut]:
        return self._roost.features.shortcuts

    async def receive(self, event: events.Event) -> None:
        name, health = self._platform.name, self._roost.health
        with self._catching_up_on_failure():
            match event:
                case events.ChatMessage():
                    await self._accept(event, "live")
                case events.Connected():
                    log.info("%s is connected", name.title())
                    health.mark_connected(name)
                    if name != TERMINAL:
                        self.catch_up.request()
                case events.Disconnected(reason=reason):
                    log.warning("%s is not connected: %s", name.title(), reason)
                    health.disconnect_reason[name] = reason
                    self.gap_alarm.set()
                case events.DocumentTouched(document=document):
                    await self._db.write(Transaction.notify, DOCUMENT, document)
                case _:
                    await self._change(event)

    async def interact(self, interaction: events.Interaction) -> Response:
        if not await self._is_ours(interaction):
            return answer("Use this in a channel where an agent works, or in a DM with it.")
        person = await self._named(interaction.person)
        door = await routing.door_at(
            self._roost, self._platform, interaction.place, interaction.setting, person
        )
        if isinstance(interaction, events.Click):
            door = replace(door, clicked=interaction.post)
        response = await self._db.write(interactions.handle, self._roost, door, interaction)
        if isinstance(response, Later):
            return Later(lambda: self._await(response))
        return self._redacted(response) if isinstance(response, Private) else response

    async def _is_ours(self, interaction: events.Interaction) -> bool:
        """A slash command can also be typed in a DM between two people."""
        name, channel = self._platform.name, interaction.place.channel
        if interaction.setting != "dm":
            return True
        if await self._db.read(conversations.at_place, name, channel, ""):
            return True
        return (await self._platform.open_dm(interaction.person.id)).channel == channel

    async def _named(self, person: events.Person) -> events.Person:
        """For what is acted on at once. A message's author is named after its commit instead."""
        if not person.name:
            with suppress(TimeoutError, PlatformError):
                async with asyncio.timeout(NAME_SECONDS):
                    return replace(person, name=await self._platform.name_of(person.id))
        return person

    @contextmanager
    def _catching_up_on_failure(self) -> Iterator[None]:
        """Not every platform sends an event again."""
        try:
            yield
        except Exception:
            if self._platform.name != TERMINAL:
                self.catch_up.request()
            raise

    async def _accept(self, message: events.ChatMessage, route: Route) -> None:
        if message.own:
            return
        door = await routing.door_at(
            self._roost, self._platform, message.place, message.setting, message.author
        )
        if not door.agents and door.setting != "dm":
            return
        if message.text.lstrip().startswith(self._roost.config.command_prefix):
            message = replace(message, author=await self._named(message.author))
        try:
            result = await self._db.write(arrivals.arrive, self._roost, door, message, route)
        except StoreError:
            raise
        except Exception as error:
            # It would fail again in every scan, and keep each from the messages after it.
            log.error("Message %s was not taken: %s", message.id, whereabouts(error))
            await self._db.write(arrivals.give_up, self._roost, door, message, route)
            return
        if result:
            self._after_the_ack(self._follow_up(message, result))

    def _after_the_ack(self, errand: Coroutine[Any, Any, None]) -> None:
        task = asyncio.create_task(errand)
        self._errands.add(task)
        task.add_done_callback(self._errands.discard)

    async def _follow_up(self, message: events.ChatMessage, result: str | Unfinished) -> None:
        if isinstance(result, Unfinished):
            post = (await self._await(result.later)).post
            await self._db.write(_answer_command, result.delivery_id, post)
        else:
            with suppress(PlatformError):
                await self._platform.refuse(message, result)

    async def _change(
        self,
        event: events.MessageDeleted
        | events.ThreadDeleted
        | events.Reacted
        | events.ReactionsCleared,
    ) -> None:
        name = self._platform.name
        channel = event.place.channel if isinstance(event, events.ThreadDeleted) else event.channel
        listed = self._roost.agents.in_channel(name, channel)
        if not listed and not await self._db.read(conversations.at_place, name, channel, ""):
            return
        match event:
            case events.MessageDeleted():
                await self._db.write(changes.delete, PostKey(name, channel, event.message))
            case events.ThreadDeleted():
                await self._db.write(changes.delete_thread, self._roost, name, event.place)
            case events.Reacted():
                await self._db.write(changes.react, self._roost, name, event)
                if event.active and not event.reaction.person.name:
                    self._after_the_ack(self._name_reactor(event))
            case events.ReactionsCleared():
                await self._db.write(changes.clear_reactions, name, event)

    async def _name_reactor(self, event: events.Reacted) -> None:
        name, person = self._platform.name, await self._named(event.reaction.person)
        post = PostKey(name, event.channel, event.message)
        with suppress(StoreError):
            await self._db.write(reactions.name_actor, post, f"{name}:{person.id}", person.name)

    async def _await(self, later: Later) -> Private:
        try:
            return self._redacted(await later.answer())
        except Refusal as refusal:
            return self._redacted(dispatch.refused(refusal))
        except PlatformError as error:
            return answer(f"That did not work: {error}")

    def _redacted(self, private: Private) -> Private:
        return replace(private, post=posts.redacted(private.post, self._roost.redact))


def _answer_command(tx: Transaction, delivery_id: int, post: Post) -> None:
    delivery = outbox.get(tx, delivery_id)
    if delivery.state == "due":
        delivery.payload = posts.payload(post)
        outbox.want_again(tx, delivery)
    elif delivery.conversation_id:
        posts.show(tx, conversations.get(tx, delivery.conversation_id), post)
