"""What every part of a running Roost is given."""

from dataclasses import dataclass

from bot.base.clock import Clock
from bot.base.redaction import Redactor
from bot.config import Config
from bot.kernel.agents import Roster
from bot.kernel.feature import Feature
from bot.kernel.health import Health
from bot.kernel.runtime_pool import Runtimes
from platforms.protocol import Platform
from store.database import Database


@dataclass(frozen=True)
class Roost:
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
