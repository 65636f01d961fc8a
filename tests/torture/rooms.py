"""The channels whose members and privacy change, each in the chat and in the oracle alike.

Two are random, and on Discord there is a private thread too. The den begins as Ada's and Bob's
alone. Bob is the oracle's name for the one person, besides Ada, who has a DM with the agent.
"""

import asyncio
from functools import partial
from itertools import count
from types import SimpleNamespace

from platforms.events import Place
from tests.access.oracle import EVERYONE, HISTORY, VIEW, Channel, Dm
from tests.access.worlds import DiscordStage, SlackStage

UNHEARD = 0.1
"""The share of changes whose event is lost."""


class Rooms:
    CHANNELS = 2

    def __init__(self, chat, ada, bob, dice):
        numbers = count()
        team = SimpleNamespace(chat=chat, ada=ada, bob=bob)
        super().__init__(team, dice, lambda: f"room-{next(numbers)}")
        self.ada, self.bob = self.world.people
        self.places = {}
        """What the oracle calls each room."""
        self.audiences = {}
        """Likewise for the rooms, the DMs and the channels that never change."""
        self.one_change_at_a_time = asyncio.Lock()

    async def open(self, fixed):
        """Make the rooms, beside the `fixed` channels, which are everyone's."""
        await self.build()
        self.den = await self._add_den()
        self.places = {self.ids[each]: each for each in (*self.world.channels, *self.world.threads)}
        dms = {self.place(Dm(person)): Dm(person) for person in (self.ada, self.bob)}
        public = {place: Channel(place.channel, members={self.ada, self.bob}) for place in fixed}
        self.audiences = self.places | dms | public

    def audience(self, place):
        """None for a place on the other platform."""
        return self.audiences.get(place) or self.audiences.get(Place(place.channel))

    def writers(self, place):
        """Those of Ada and Bob who can write in a room now."""
        able = self.posters(self.places[place])
        return [self.ids[person] for person in (self.ada, self.bob) if person in able]

    async def change(self, change=None):
        """Make this change or a random one. Returns whether an event told of it."""
        deliver = bool(change) or self.dice.random() > UNHEARD
        _, has_event = await (change or self.dice.choice(self.changes))(deliver)
        return deliver and has_event

    def letting_in(self, person, room, is_inside=True):
        """The change that lets a person into a room, or puts them out."""
        return partial(self._let_in, person, room, is_inside)


class SlackRooms(Rooms, SlackStage):
    @property
    def changes(self):
        return [*[self.move, self.turn] * 3, self.share]

    async def _add_den(self):
        self.world.channels.append(den := Channel("den", True, {self.ada, self.bob}))
        members = [self.ids[each] for each in den.members]
        self.ids[den] = self.chat.add_channel(den.name, private=True, members=members)
        return den

    async def _let_in(self, person, room, is_inside, deliver):
        (room.members.add if is_inside else room.members.discard)(person)
        await (self.chat.join if is_inside else self.chat.leave)(self.ids[person], self.ids[room])
        return "", True


class DiscordRooms(Rooms, DiscordStage):
    @property
    def changes(self):
        return [*[self.overwrite, self.gate, self.shut_out_or_admit] * 2, self.regroup, self.move]

    async def shut_out_or_admit(self, deliver):
        person, room = self.dice.choice([self.ada, self.bob]), self.somewhere()
        return await self._let_in(person, room, not self.world.can_read(person, room), deliver)

    async def regroup(self, deliver):
        return await self.hand_out_roles(deliver, self.dice.choice([self.ada, self.bob]))

    async def _add_den(self):
        self.world.channels.append(den := Channel("den"))
        self.ids[den] = self.chat.add_channel(den.name)
        await self._overwrite(den, EVERYONE, (set(), {VIEW}), False)
        for person in (self.ada, self.bob):
            await self._let_in(person, den, True, False)
        self.bob.roles = frozenset()  # An administrator cannot be shut out.
        self.chat.set_roles(self.ids[self.bob], [])
        return den

    async def _let_in(self, person, room, is_inside, deliver):
        if room in self.world.threads:
            (room.members.add if is_inside else room.members.discard)(person)
            act = self.chat.join if is_inside else self.chat.leave
            await act(self.ids[person], self.ids[room])
            return "", False
        rule = ({VIEW, HISTORY}, set()) if is_inside else (set(), {VIEW})
        return await self._overwrite(room, person.name, rule, deliver)


ROOMS = {"slack": SlackRooms, "discord": DiscordRooms}
