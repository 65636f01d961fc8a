"""The `Roost` object: the config, database, agents and platforms that every part shares."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from datetime import datetime

from bot.base.clock import Clock
from bot.base.lanes import Key, Lanes, unless_cancelled
from bot.base.redaction import Redactor
from bot.config import Config
from bot.kernel.agents import Roster
from bot.kernel.feature import Feature
from bot.kernel.health import Health
from bot.kernel.runtime_pool import Runtimes
from platforms.protocol import Platform
from store.engine.database import Database

RELOADED = "reloaded"
"""The topic that is woken once a changed config has been applied."""


@dataclass
class Roost:
    """A reload replaces `config`, `agents`, `features` and `redact`, so keep no copy of them."""

    config: Config
    clock: Clock
    db: Database
    agents: Roster
    features: Feature
    runtimes: Runtimes
    platforms: dict[str, Platform]
    """Empty in a process that only executes runs."""
    health: Health
    redact: Redactor
    reload: Callable[[], Awaitable[list[str]]]
    """Applies the config file as it now stands, and names the changes that need a restart.

    Raises `ConfigError` for a bad file, which changes nothing.
    """

    def lanes(self, part: str, step: Callable[[Key], Awaitable[datetime | None]]) -> Lanes[Key]:
        """Lanes that show in health, under the name `part`, while a step keeps raising."""

        async def watched(key: Key) -> datetime | None:
            try:
                again = await unless_cancelled(step(key))
            except Exception as error:
                self.health.mark_failing(part, error, key)
                raise
            self.health.mark_working(part, key)
            return again

        return Lanes(self.clock, watched)
