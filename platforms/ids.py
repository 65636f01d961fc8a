"""IDs that name their platform, as the config and the database write them: `slack:U0123456789`.

Each is a string, so it can be stored and compared as one. Only this module builds or splits them.
"""

from collections.abc import Iterable
from typing import Self

_ROLE = "role:"


class _QualifiedId(str):
    __slots__ = ()

    @classmethod
    def of(cls, platform: str, native: str) -> Self:
        return cls(f"{platform}:{native}")

    @property
    def platform(self) -> str:
        return self.partition(":")[0]

    @property
    def native(self) -> str:
        """The ID as its own platform knows it."""
        return self.partition(":")[2]


class ChannelId(_QualifiedId):
    """A channel or a DM, never a thread."""

    __slots__ = ()


class PersonId(_QualifiedId):
    """A person, or everyone who has a role. A role's native form is `role:ID`."""

    __slots__ = ()

    @classmethod
    def of_role(cls, platform: str, role: str) -> Self:
        return cls.of(platform, _ROLE + role)

    @property
    def is_role(self) -> bool:
        return self.native.startswith(_ROLE)


def on_platform(people: Iterable[str], platform: str) -> tuple[str, ...]:
    """The native IDs of those of these people and roles that are on this platform."""
    return tuple(person.native for person in map(PersonId, people) if person.platform == platform)
