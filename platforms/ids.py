"""IDs that name their platform, as the config and the database write them: `slack:U0123456789`.

Each is a string, so it can be stored and compared as one. Only this module builds or splits them.
"""

from collections.abc import Iterable
from typing import Any, Self

from pydantic import GetCoreSchemaHandler
from pydantic_core import CoreSchema, core_schema

ROLE_PREFIX = "role:"


class QualifiedId(str):
    """A platform's name, a colon, and an ID that is native to that platform."""

    __slots__ = ()

    @classmethod
    def __get_pydantic_core_schema__(cls, source: Any, handler: GetCoreSchemaHandler) -> CoreSchema:
        """Let a model's field have this type. It reads and writes plain text."""
        return core_schema.no_info_after_validator_function(cls, handler(str))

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


class ChannelId(QualifiedId):
    """A channel or a DM, never a thread."""

    __slots__ = ()


class PersonId(QualifiedId):
    """A person, or everyone who has a role. A role's native form is `role:ID`."""

    __slots__ = ()

    @classmethod
    def of_role(cls, platform: str, role: str) -> Self:
        return cls.of(platform, ROLE_PREFIX + role)

    @property
    def is_role(self) -> bool:
        return self.native.startswith(ROLE_PREFIX)


def role_of(native: str) -> str | None:
    """The role's own ID if this native ID is `role:ID`. None if it is a person's."""
    return native.removeprefix(ROLE_PREFIX) if native.startswith(ROLE_PREFIX) else None


def on_platform(ids: Iterable[str], platform: str) -> tuple[str, ...]:
    """The native form of each of these channels, people or roles that is on this platform."""
    return tuple(id.native for id in map(QualifiedId, ids) if id.platform == platform)
