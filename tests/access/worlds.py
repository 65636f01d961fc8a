"""Random workspaces and servers, each built and changed in the oracle and the loopback chat alike.

A change returns a line for the story of a failure, and whether the platform has an event for it.
"""

from tests.access.oracle import (
    ADMINISTRATOR,
    EVERYONE,
    HISTORY,
    MANAGE_THREADS,
    VIEW,
    Channel,
    Dm,
    Person,
    PrivateThread,
    Server,
    Workspace,
)


class Stage:
    """`ids` has the chat's ID of each person, and its place for each channel and thread."""

    CHANNELS = 4

    def __init__(self, team, dice, new_name):
        self.chat, self.dice, self.new_name = team.chat, dice, new_name
        self.ids = {Person("Ada"): team.ada, Person("Bob"): team.bob}
        self.world = self.WORLD(people=list(self.ids))

    def place(self, where):
        return self.chat.dm(self.ids[where.person]) if isinstance(where, Dm) else self.ids[where]

    def posters(self, where):
        if isinstance(where, Dm):
            return [where.person] if self.can_dm(where.person) else []
        return [each for each in self.world.people if self.world.can_post(each, where)]

    def can_dm(self, person):
        return True

    def some(self, among, share):
        return [each for each in among if self.dice.random() < share]

    def someone(self):
        return self.dice.choice([each for each in self.world.people if each.is_active])

    def somewhere(self):
        return self.dice.choice(self.world.channels)

    async def deactivate(self, deliver):
        person = self.dice.choice(self.world.people[1:])
        person.is_active = False
        await self.chat.deactivate(self.ids[person], deliver=deliver)
        return f"{person.name} leaves for good", self.chat.name == "slack"


class SlackStage(Stage):
    WORLD = Workspace

    def can_dm(self, person):
        return person.is_active

    async def build(self):
        world, chat, dice = self.world, self.chat, self.dice
        full = list(world.people)
        guest, outsider = Person("Gil", "guest"), Person("Oz", "outsider")
        world.people += [guest, outsider]
        self.ids[guest] = chat.add_person("Gil", guest=True)
        self.ids[outsider] = chat.add_person("Oz", external=True)
        for _ in range(self.CHANNELS):
            members = {dice.choice(full), *self.some(full, 0.4), *self.some([guest], 0.2)}
            channel = Channel(self.new_name(), dice.random() < 0.4, members)
            world.channels.append(channel)
            ids = [self.ids[each] for each in members]
            self.ids[channel] = chat.add_channel(
                channel.name, private=channel.is_private, members=ids
            )
            if dice.random() < 0.2:
                await self.share(False, channel)

    @property
    def changes(self):
        return [*[self.move, self.turn] * 3, *[self.share, self.regrade] * 2, self.deactivate]

    async def move(self, deliver):
        channel, person = self.somewhere(), self.someone()
        joins = person not in channel.members
        if joins and person.standing == "outsider" and channel.shared != "external":
            return await self.share(deliver, channel)
        channel.members ^= {person}
        act = self.chat.join if joins else self.chat.leave
        await act(self.ids[person], self.ids[channel], deliver=deliver)
        return f"{person.name} {'joins' if joins else 'leaves'} {channel.name}", True

    async def turn(self, deliver):
        channel = self.somewhere()
        channel.is_private ^= True
        await self.chat.set_private(self.ids[channel], channel.is_private, deliver=deliver)
        return f"{channel.name} turns {'private' if channel.is_private else 'public'}", True

    async def share(self, deliver, channel=None):
        channel = channel or self.somewhere()
        before, outsider = channel.shared, self.world.people[-1]
        how = None if before else self.dice.choice(["external", "external", "pending", "sibling"])
        channel.shared = how
        channel.members.discard(outsider)
        await self.chat.share(self.ids[channel], how, deliver=deliver)
        if how == "external" and outsider.is_active:
            channel.members.add(outsider)
            await self.chat.join(self.ids[outsider], self.ids[channel], deliver=deliver)
        return f"{channel.name} is shared: {how}", "external" in (before, how)

    async def regrade(self, deliver):
        person = self.dice.choice(self.world.people[1:-1])
        person.standing = "full" if person.standing == "guest" else "guest"
        await self.chat.set_guest(self.ids[person], person.standing == "guest", deliver=deliver)
        return f"{person.name} becomes {person.standing}", True


class DiscordStage(Stage):
    WORLD = Server
    ROLES = ("staff", "mods", "muted")
    GRANTS = ([], [], [VIEW], [VIEW, HISTORY], [MANAGE_THREADS], [ADMINISTRATOR])
    RULES = (
        *[({VIEW, HISTORY}, set())] * 3,
        *[(set(), {VIEW})] * 2,
        ({VIEW}, set()),
        ({VIEW}, {HISTORY}),
        (set(), {HISTORY}),
        (set(), set()),
    )

    async def build(self):
        world, chat, dice = self.world, self.chat, self.dice
        for name in ("Cy", "Di"):
            world.people.append(person := Person(name))
            self.ids[person] = chat.add_person(name)
        self.targets = {EVERYONE: chat.everyone} | {r: chat.add_role(r) for r in self.ROLES}
        self.targets |= {person.name: self.ids[person] for person in world.people}
        await self._grant(EVERYONE, [VIEW, HISTORY], False)
        for role in self.ROLES:
            await self._grant(role, dice.choice(self.GRANTS), False)
        for person in world.people:
            await self.hand_out_roles(False, person)
        for _ in range(self.CHANNELS):
            world.channels.append(channel := Channel(self.new_name()))
            self.ids[channel] = chat.add_channel(channel.name)
            is_gated = dice.random() < 0.5
            await self._overwrite(channel, EVERYONE, (set(), {VIEW} if is_gated else set()), False)
            if is_gated:
                await self._overwrite(channel, dice.choice(self.ROLES[:2]), self.RULES[0], False)
            for _ in range(dice.choice([0, 0, 1, 2])):
                await self.overwrite(False, channel)
            if not self.posters(channel):
                await self._overwrite(channel, self.someone().name, self.RULES[0], False)
        parent = dice.choice(world.channels[:2])
        members = {dice.choice(self.posters(parent)), *self.some(world.people, 0.3)}
        world.threads.append(thread := PrivateThread("the private thread", parent, members))
        ids = [chat.bot_id, *(self.ids[each] for each in members)]
        self.ids[thread] = await chat.private_thread(self.ids[parent], ids)

    @property
    def changes(self):
        often = [self.overwrite, self.overwrite, self.gate, self.hand_out_roles, self.move]
        return [*often * 2, self.grant, self.grant, self.deactivate]

    async def overwrite(self, deliver, channel=None):
        target = self.dice.choice([*self.targets, *self.ROLES])
        rule = self.dice.choice(self.RULES)
        return await self._overwrite(channel or self.somewhere(), target, rule, deliver)

    async def gate(self, deliver):
        channel = self.somewhere()
        _, denied = channel.overwrites[EVERYONE]
        return await self._overwrite(channel, EVERYONE, (set(), denied ^ {VIEW}), deliver)

    async def grant(self, deliver):
        role = self.dice.choice([EVERYONE, *self.ROLES])
        choices = self.GRANTS[:4] if role == EVERYONE else self.GRANTS
        return await self._grant(role, self.dice.choice(choices), deliver)

    async def hand_out_roles(self, deliver, person=None):
        person = person or self.someone()
        roles = self.some(self.ROLES, 0.35)
        person.roles = frozenset(roles)
        self.chat.set_roles(self.ids[person], [self.targets[role] for role in roles])
        return f"{person.name} has the roles {roles}", False

    async def move(self, deliver):
        [thread], person = self.world.threads, self.someone()
        thread.members ^= {person}
        act = self.chat.join if person in thread.members else self.chat.leave
        await act(self.ids[person], self.ids[thread], deliver=deliver)
        return f"{person.name} enters or leaves {thread.name}", False

    async def _overwrite(self, channel, target, rule, deliver):
        allow, deny = channel.overwrites[target] = rule
        await self.chat.overwrite(
            self.ids[channel], self.targets[target], allow=allow, deny=deny, deliver=deliver
        )
        return f"{channel.name} allows {target} {sorted(allow)} and denies {sorted(deny)}", True

    async def _grant(self, role, permissions, deliver):
        self.world.grants[role] = set(permissions)
        await self.chat.grant(self.targets[role], permissions, deliver=deliver)
        return f"{role} is granted {permissions}", True


STAGES = {"slack": SlackStage, "discord": DiscordStage}
