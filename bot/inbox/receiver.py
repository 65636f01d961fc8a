"""Receives one platform's events and interactions, and commits each before it is acknowledged."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from datetime import datetime, timedelta
from functools import partial

from bot.base.refusal import Refusal
from bot.inbox import arrivals, changes, interactions, routing
from bot.inbox.arrivals import FollowUp, Route
from bot.inbox.catch_up import CatchUp
from bot.inbox.gaps import GapAlarm
from bot.inbox.joining import Joining
from bot.inbox.overflow import Overflow
from bot.inbox.text_commands import FinishCommand
from bot.kernel import dispatch, posts
from bot.kernel.access import reach
from bot.kernel.call import answer
from bot.kernel.roost import RELOADED, Roost
from platforms import events
from platforms.content import Command, Later, Private, Response, Shortcut
from platforms.errors import PlatformError, traceback_without_message
from platforms.ids import PersonId
from platforms.protocol import Platform
from platforms.registry import spec_of
from store import conversations, reactions, sights
from store.engine.database import Damaged, StoreError
from store.engine.transaction import Transaction
from store.messages import PostKey
from store.reach import NOTE, channel_audience

log = logging.getLogger(__name__)

DOCUMENT = "document"
"""The topic for documents that may have changed."""
NAME_SECONDS = 0.8
"""How long an acknowledgement may wait for a person's name."""


class Inbox:
    def __init__(self, roost: Roost, platform: Platform) -> None:
        self._roost = roost
        self._db = roost.db
        self._platform = platform
        self._follow_ups: set[asyncio.Future[None]] = set()
        self.catch_up = CatchUp(roost, platform, self._accept)
        self.joining = Joining(roost, platform, self.catch_up.request_for)
        self.overflow = Overflow(roost, platform.name, self._accept, self.catch_up.request)
        self.gap_alarm = GapAlarm(roost, platform.name)

    @property
    def commands(self) -> Sequence[Command]:
        return [command.spec for command in self._roost.features.commands]

    async def commands_other_than(self, known: Sequence[Command]) -> Sequence[Command]:
        reloaded = asyncio.Event()
        with self._db.listen(RELOADED, lambda _: reloaded.set()):
            while self.commands == known:
                await reloaded.wait()
                reloaded.clear()
        return self.commands

    @property
    def shortcuts(self) -> Sequence[Shortcut]:
        return self._roost.features.shortcuts

    async def receive(self, event: events.Event) -> None:
        name = self._platform.name
        health = self._roost.health
        with self._catching_up_on_failure():
            match event:
                case events.ChatMessage():
                    await self.overflow.pass_on_or_hold(event)
                case events.AccessChanged():
                    await self._db.write_event(sights.expire, name)
                    self.joining.request()
                case events.Connected():
                    log.info("%s is connected", spec_of(name).title)
                    with suppress(StoreError):  # Changes of access may have gone unheard.
                        await self._db.write_event(sights.expire, name)
                    health.mark_connected(name)
                    self.catch_up.request_after_gap()
                    self.joining.request(after_gap=True)
                case events.Disconnected(reason=reason):
                    log.warning("%s is not connected: %s", spec_of(name).title, reason)
                    health.disconnect_reason[name] = reason
                    self.gap_alarm.start_gap()
                case events.Invited(channel=channel, by=by):
                    agents = self._roost.agents
                    if not agents.in_channel(name, channel) and not (
                        agents.guest_of_all(name) and agents.configured(name)
                    ):
                        self._tell_of_unlisted(channel, by)
                case events.DocumentTouched(document=document):
                    await self._db.write_event(Transaction.notify, DOCUMENT, document)
                case events.FileDeleted(file=file):
                    await self._db.write_event(changes.delete_file, name, file)
                case events.ChannelDeleted(channel=channel):
                    await self._db.write_event(changes.delete_channel, self._roost, name, channel)
                case events.HomeOpened(person=person):
                    for hook in self._roost.features.on_home_opened:
                        self._after_the_ack(hook(self._roost, self._platform, person))
                case _:
                    await self._change(event)

    async def interact(self, interaction: events.Interaction) -> Response:
        if not await self._is_where_the_bot_is(interaction):
            return answer("Use this in a channel where an agent works, or in a DM with it.")
        person = await self._named(interaction.person)
        destination = await routing.destination_of(
            self._roost, self._platform, interaction.place, interaction.setting, person
        )
        if isinstance(interaction, events.Click):
            destination = replace(destination, clicked=interaction.post)
        require_reach = await self._learn_reach(destination)

        def handle(tx: Transaction) -> Response:
            require_reach(tx)
            return interactions.handle(tx, self._roost, destination, interaction)

        try:
            response = await self._db.write_event(handle)
        except Damaged as error:
            if isinstance(interaction, events.Autocomplete):
                raise
            return answer(str(error))
        if isinstance(response, Later):
            return Later(lambda: self._slow_answer(response))
        return self._redacted(response) if isinstance(response, Private) else response

    async def _learn_reach(
        self, destination: routing.Destination, patience: timedelta = reach.BEFORE_AN_ACK
    ) -> Callable[[Transaction], None]:
        """Find out what a command may show, to its caller or there, as far as time allows.

        An event may outdate that before the command's write, which begins with the returned check.
        """
        roost, name = self._roost, destination.platform
        viewers: list[str] = []
        if destination.agents and not spec_of(name).is_local:
            viewers.append(PersonId.of(name, destination.person.id))
            if destination.setting != "dm":
                viewers.append(channel_audience(name, destination.place.channel))
                # Text for the note needs no confirming if the note's readers can read it here.
                for agent in destination.agents:
                    viewers += agent.audiences & {
                        agent.main_audience,
                        *agent.published.get(NOTE, ()),
                    }
        deadline = time.monotonic() + patience.total_seconds()

        async def learn() -> None:
            if viewers and (left := deadline - time.monotonic()) > 0:
                await reach.refresh_viewers(roost, viewers, timedelta(seconds=left))

        def require(tx: Transaction) -> None:
            if reach.unanswered(tx, viewers):
                tx.outside("reach", learn)

        await learn()
        return require

    async def _is_where_the_bot_is(self, interaction: events.Interaction) -> bool:
        """False in a DM between two people, where a slash command can be typed too."""
        name, channel = self._platform.name, interaction.place.channel
        if interaction.setting != "dm":
            return True
        if await self._db.read(conversations.at_place, name, channel, ""):
            return True
        return (await self._platform.open_dm(interaction.person.id)).channel == channel

    async def _named(self, person: events.Person) -> events.Person:
        """The person with their name, if it can be had in time to acknowledge the event."""
        if not person.name:
            with suppress(TimeoutError, PlatformError):
                async with asyncio.timeout(NAME_SECONDS):
                    return replace(person, name=await self._platform.name_of(person.id))
        return person

    @contextmanager
    def _catching_up_on_failure(self) -> Iterator[None]:
        """Read history if storing an event fails, since not every platform sends it again."""
        try:
            yield
        except Exception:
            self.catch_up.request()
            raise

    async def _accept(
        self, message: events.ChatMessage, route: Route, held_at: datetime | None = None
    ) -> None:
        if message.own or (route == "live" and not await self.joining.admit(message)):
            return
        destination = await routing.destination_of(
            self._roost, self._platform, message.place, message.setting, message.author
        )
        if not destination.agents and destination.setting != "dm":
            if message.to_me and route == "live" and not message.author.is_bot:
                self._tell_of_unlisted(message.place.channel, message.author)
            destination = routing.for_reading(self._roost, self._platform.name, message)
            if not destination.agents or message.setting == "private_thread":
                return
        if held_at:
            destination = replace(destination, held_at=held_at)
        may_be_command = message.text.lstrip().startswith(self._roost.config.command_prefix)
        require_reach = None
        if may_be_command:
            awaits_ack = route == "live" and not held_at
            patience = reach.BEFORE_AN_ACK if awaits_ack else reach.PATIENCE
            author, require_reach = await asyncio.gather(
                self._named(message.author), self._learn_reach(destination, patience)
            )
            message = replace(message, author=author)

        def arrive(tx: Transaction) -> FollowUp | None:
            if require_reach:
                require_reach(tx)
            return arrivals.arrive(tx, self._roost, destination, message, route)

        write = self._db.write_event if route == "live" else self._db.write
        if route == "live" and len(destination.agents) == 1 and not may_be_command:
            write = partial(self._db.write_event_for, destination.agents[0].id)
        if held_at and message.author.is_bot:
            write = self._db.write_in_background
        try:
            follow_up = await write(arrive)
        except Damaged as error:
            await write(arrivals.set_aside, self._roost, destination, message, route, str(error))
            return
        except StoreError:
            raise
        except Exception as error:
            # Otherwise every scan would fail on it again, and never reach the messages after it.
            log.error("Message %s was not taken: %s", message.id, traceback_without_message(error))
            await write(arrivals.set_aside, self._roost, destination, message, route)
            return
        if follow_up:
            self._after_the_ack(self._follow_up(message, follow_up))

    def _tell_of_unlisted(self, channel: str, by: events.Person | None) -> None:
        """Let features react to a call into a channel that no agent has."""

        async def tell() -> None:
            try:
                for hook in self._roost.features.unlisted_channel:
                    await hook(self._roost, self._platform, channel, by)
            except Exception as error:
                log.warning("A channel was not offered: %s", traceback_without_message(error))

        self._after_the_ack(tell())

    def _after_the_ack(self, work: Awaitable[None]) -> None:
        task = asyncio.ensure_future(work)
        self._follow_ups.add(task)
        task.add_done_callback(self._follow_ups.discard)

    async def _follow_up(self, message: events.ChatMessage, follow_up: FollowUp) -> None:
        if isinstance(follow_up, FinishCommand):
            post = (await self._slow_answer(follow_up.later)).post
            await self._db.write(posts.show_instead, follow_up.delivery_id, post)
        else:
            with suppress(PlatformError):
                await self._platform.refuse(message, follow_up.reason)

    async def _change(
        self,
        event: events.MessageDeleted
        | events.FilesLeft
        | events.ThreadDeleted
        | events.Reacted
        | events.ReactionsCleared,
    ) -> None:
        name = self._platform.name
        channel = event.place.channel if isinstance(event, events.ThreadDeleted) else event.channel
        listed = self._roost.agents.keeper_of(name, channel)
        if not listed and not await self._db.read(conversations.at_place, name, channel, ""):
            return
        match event:
            case events.MessageDeleted():
                await self._db.write_event(changes.delete, PostKey(name, channel, event.message))
            case events.FilesLeft():
                post = PostKey(name, channel, event.message)
                await self._db.write_event(changes.keep_files, post, event.files)
            case events.ThreadDeleted():
                await self._db.write_event(changes.delete_thread, self._roost, name, event.place)
            case events.Reacted():
                await self._db.write_event(changes.react, self._roost, name, event)
                if event.active and not event.reaction.person.name:
                    self._after_the_ack(self._name_reactor(event))
            case events.ReactionsCleared():
                await self._db.write_event(changes.clear_reactions, name, event)

    async def _name_reactor(self, event: events.Reacted) -> None:
        name = self._platform.name
        person = await self._named(event.reaction.person)
        actor = PersonId.of(name, person.id)
        post = PostKey(name, event.channel, event.message)
        with suppress(StoreError):
            await self._db.write(reactions.name_actor, post, actor, person.name)

    async def _slow_answer(self, later: Later) -> Private:
        """Await a command's answer. Whatever goes wrong becomes the answer."""
        try:
            return self._redacted(await later.answer())
        except Refusal as refusal:
            return self._redacted(dispatch.refused(refusal))
        except PlatformError as error:
            return answer(f"That did not work: {error}")
        except Exception as error:
            log.error("A command's slow answer failed: %s", traceback_without_message(error))
            return answer("Roost failed on that, and its log says where.")

    def _redacted(self, private: Private) -> Private:
        return replace(private, post=posts.redacted(private.post, self._roost.redact))
