"""Works out who may read a server's channels, from its roles and their overwrites.

A bot cannot list a server's members without a privileged intent. So two channels are compared for
every member there could be: anyone, with any combination of roles.
"""

from collections.abc import Collection
from dataclasses import dataclass, field
from typing import NamedTuple, Self

from discord import Permissions

from platforms.discord.api import Json

VIEW = Permissions(view_channel=True).value
HISTORY = Permissions(read_message_history=True).value
CONNECT = Permissions(connect=True).value
MANAGE_THREADS = Permissions(manage_threads=True).value
ADMINISTRATOR = Permissions(administrator=True).value
ABOUT_READING = VIEW | HISTORY | CONNECT | MANAGE_THREADS | ADMINISTRATOR

CATEGORY = 4
VOICE_CHANNELS = (2, 13)
MEMBER_OVERWRITE = 1


class Overwrite(NamedTuple):
    allow: int = 0
    deny: int = 0


@dataclass(frozen=True)
class Rules:
    """What one channel says about reading it."""

    name: str
    to_read: tuple[int, ...]
    """The permissions that reading its history takes."""
    roles: dict[str, Overwrite]
    members: dict[str, Overwrite]

    @classmethod
    def of(cls, channel: Json) -> Self:
        roles: dict[str, Overwrite] = {}
        members: dict[str, Overwrite] = {}
        for each in channel.get("permission_overwrites") or ():
            allow, deny = int(each["allow"]) & ABOUT_READING, int(each["deny"]) & ABOUT_READING
            kind = members if each["type"] == MEMBER_OVERWRITE else roles
            kind[each["id"]] = Overwrite(allow, deny)
        voice = (CONNECT,) if channel["type"] in VOICE_CHANNELS else ()
        return cls(channel.get("name") or "", (VIEW, HISTORY, *voice), roles, members)


class _Way(NamedTuple):
    """The combinations of roles that have one of `needs`, unless it is None, and no `avoids`."""

    needs: frozenset[str] | None = None
    avoids: frozenset[str] = frozenset()

    def fits(self, roles: Collection[str]) -> bool:
        has_needed = self.needs is None or not self.needs.isdisjoint(roles)
        return has_needed and self.avoids.isdisjoint(roles)

    def meets(self, other: "_Way") -> bool:
        """Whether some combination fits both. One needed role for each is all that it takes."""
        avoids = self.avoids | other.avoids
        return all(needs is None or needs - avoids for needs in (self.needs, other.needs))


class _Gate(NamedTuple):
    """Every way to have one permission in one channel, and every way to lack it."""

    having: tuple[_Way, ...]
    lacking: tuple[_Way, ...]


_OPEN, _SHUT = _Gate((_Way(),), ()), _Gate((), (_Way(),))


@dataclass(frozen=True)
class Server:
    """One server's rules at one moment."""

    id: str
    """Also the ID of its @everyone role."""
    owner: str
    roles: dict[str, int]
    channels: dict[str, Rules]
    bot: str
    bot_roles: frozenset[str]
    """The roles that Discord made for the bot, which nobody else can be given."""
    _gates: dict[tuple[str, int], _Gate] = field(default_factory=dict, compare=False)
    _covered: dict[tuple[str, str], bool] = field(default_factory=dict, compare=False)

    @classmethod
    def of(cls, guild: Json, channels: list[Json], bot: str) -> Self:
        return cls(
            guild["id"],
            guild["owner_id"],
            {role["id"]: int(role["permissions"]) & ABOUT_READING for role in guild["roles"]},
            {each["id"]: Rules.of(each) for each in channels if each["type"] != CATEGORY},
            bot,
            frozenset(
                role["id"]
                for role in guild["roles"]
                if (role.get("tags") or {}).get("bot_id") == bot
            ),
        )

    def allows(self, channel: str, person: str, roles: Collection[str], *permissions: int) -> bool:
        """Whether a member with these roles has all of these permissions in a channel."""
        if person == self.owner or any(map(self._is_administrator, (self.id, *roles))):
            return True
        return all(
            any(way.fits(roles) for way in self._gate(channel, permission, person).having)
            for permission in permissions
        )

    def covers(self, channel: str, other: str) -> bool:
        """Whether all who could view `channel`, the bot aside, may read the history of `other`."""
        if (channel, other) not in self._covered:
            self._covered[channel, other] = not self._shuts_out_a_viewer(channel, other)
        return self._covered[channel, other]

    def _shuts_out_a_viewer(self, channel: str, other: str) -> bool:
        if self._is_administrator(self.id):
            return False
        named = self.channels[channel].members.keys() | self.channels[other].members.keys()
        # The empty ID stands for everyone whom no overwrite names.
        for person in {"", *named} - {self.bot, self.owner}:
            viewing = self._gate(channel, VIEW, person).having
            for permission in self.channels[other].to_read:
                lacking = self._gate(other, permission, person).lacking
                if any(self._for_people(way).meets(lack) for way in viewing for lack in lacking):
                    return True
        return False

    def _for_people(self, way: _Way) -> _Way:
        return _Way(way.needs, way.avoids | self.bot_roles)

    def _is_administrator(self, role: str) -> bool:
        return bool(self.roles.get(role, 0) & ADMINISTRATOR)

    def _gate(self, channel: str, permission: int, person: str) -> _Gate:
        """A person's own overwrite decides, if it names the permission. Otherwise roles do."""
        own = self.channels[channel].members.get(person, Overwrite())
        if (own.allow | own.deny) & permission:
            return _OPEN if own.allow & permission else _SHUT
        if (channel, permission) not in self._gates:
            self._gates[channel, permission] = self._role_gate(self.channels[channel], permission)
        return self._gates[channel, permission]

    def _role_gate(self, rules: Rules, permission: int) -> _Gate:
        """Apply Discord's order, to members who are not administrators.

        Any role's allow wins, then any role's deny, then the overwrite for @everyone, and last what
        the roles grant across the server.
        """

        def ordinary(roles: Collection[str]) -> frozenset[str]:
            real = (role for role in roles if role in self.roles and role != self.id)
            return frozenset(role for role in real if not self._is_administrator(role))

        allowed = ordinary([id for id, each in rules.roles.items() if each.allow & permission])
        denied = ordinary([id for id, each in rules.roles.items() if each.deny & permission])
        everyone = rules.roles.get(self.id, Overwrite())
        by_allow, by_deny = _Way(needs=allowed), _Way(needs=denied, avoids=allowed)
        if (self.roles.get(self.id, 0) & ~everyone.deny | everyone.allow) & permission:
            return _Gate((by_allow, _Way(avoids=denied)), (by_deny,))
        granting = ordinary(
            [id for id, granted in self.roles.items() if granted & ~everyone.deny & permission]
        )
        by_grant = _Way(needs=granting, avoids=denied)
        return _Gate((by_allow, by_grant), (by_deny, _Way(avoids=allowed | granting)))
