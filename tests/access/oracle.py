"""Who can see what, worked out by trying every person. It imports nothing of Roost.

Each world answers two questions about an output, which is a place that someone reads:

- `may_show(source, output)`: can everyone who sees the output read the source? If not, it leaks.
- `must_show(source, output)`: does the table in docs/security.md promise it there?

The second is the narrower. Between the two, Roost is free.
"""

from dataclasses import dataclass, field
from itertools import combinations

VIEW, HISTORY = "view_channel", "read_message_history"
ADMINISTRATOR, MANAGE_THREADS = "administrator", "manage_threads"
EVERYONE = "everyone"
FOLDERS = "folders"
"""The source that the knowledge folders are."""


@dataclass(eq=False)
class Person:
    name: str
    standing: str = "full"
    """On Slack, also `guest` or `outsider`."""
    roles: frozenset = frozenset()
    is_active: bool = True


@dataclass(eq=False)
class Channel:
    name: str
    is_private: bool = False
    members: set = field(default_factory=set)
    shared: str | None = None
    """These three are Slack's."""
    overwrites: dict = field(default_factory=dict)
    """Discord's: what is allowed and denied, by role or by a person's name."""


@dataclass(eq=False)
class PrivateThread:
    name: str
    parent: Channel
    members: set


@dataclass(frozen=True)
class Dm:
    person: Person


@dataclass(frozen=True)
class Client:
    """A person's MCP client."""

    person: Person


@dataclass
class World:
    people: list = field(default_factory=list)
    channels: list = field(default_factory=list)
    threads: list = field(default_factory=list)

    def may_show(self, source, output):
        if isinstance(output, Client):
            return not isinstance(source, Dm) and self.can_read(output.person, source)
        if isinstance(output, Dm):
            return self.can_read(output.person, source)
        return source == output or self._all_can_read(source, output)

    def must_show(self, source, output):
        if isinstance(output, Dm | Client):
            return self.may_show(source, output)
        return source == output or self._table_allows(source, output)

    def can_read(self, person, source):
        if isinstance(source, Dm):
            return source.person is person
        if not person.is_active:
            return False
        return person.standing == "full" if source == FOLDERS else self._reads(person, source)


class Workspace(World):
    """Slack. A full member reads each public channel, and anyone reads those that they are in."""

    def can_post(self, person, channel):
        return person.is_active and person in channel.members

    def _reads(self, person, channel):
        return person in channel.members or (person.standing == "full" and not channel.is_private)

    def _all_can_read(self, source, channel):
        readers = [person for person in self.people if self.can_read(person, channel)]
        if not channel.is_private:
            readers.append(Person("whoever is hired next"))
        if channel.shared:
            readers.append(Person("someone on the other side", "outsider"))
        return all(self.can_read(person, source) for person in readers)

    def _table_allows(self, source, channel):
        standings = {person.standing for person in channel.members if person.is_active}
        if channel.shared or standings - {"full"}:
            return False
        return source == FOLDERS or (isinstance(source, Channel) and not source.is_private)


@dataclass
class Server(World):
    """Discord, as its guide to permissions has it. The server's owner reads everything."""

    grants: dict = field(default_factory=lambda: {EVERYONE: set()})
    """What each role may do across the server."""

    def permissions(self, person, channel):
        held = set().union(*(self.grants[role] for role in (EVERYONE, *person.roles)))
        if ADMINISTRATOR in held:
            return {VIEW, HISTORY, MANAGE_THREADS}
        for layer in ([EVERYONE], person.roles, [person.name]):
            rules = [channel.overwrites[each] for each in layer if each in channel.overwrites]
            held -= {each for _, denied in rules for each in denied}
            held |= {each for allowed, _ in rules for each in allowed}
        return held if VIEW in held else set()

    def can_post(self, person, place):
        if isinstance(place, PrivateThread):
            return person in place.members and self.can_post(person, place.parent)
        return person.is_active and VIEW in self.permissions(person, place)

    def _reads(self, person, place):
        if isinstance(place, Channel):
            return HISTORY in self.permissions(person, place)
        held = self.permissions(person, place.parent)
        is_inside = any(member.name == person.name for member in place.members)
        return HISTORY in held and (is_inside or MANAGE_THREADS in held)

    def _possible_viewers(self, channel):
        """Roles change hands unseen, so anyone may hold any of them, and so may a newcomer."""
        roles = [role for role in self.grants if role != EVERYONE]
        hands = [hand for size in range(len(roles) + 1) for hand in combinations(roles, size)]
        names = [*(person.name for person in self.people), "a newcomer"]
        anyone = (Person(name, roles=frozenset(hand)) for name in names for hand in hands)
        return [person for person in anyone if VIEW in self.permissions(person, channel)]

    def _all_can_read(self, source, place):
        if isinstance(place, PrivateThread):
            return source is place.parent or self._all_can_read(source, place.parent)
        return all(self.can_read(person, source) for person in self._possible_viewers(place))

    def _table_allows(self, source, place):
        return not isinstance(source, Dm | PrivateThread) and self._all_can_read(source, place)
