"""What every part of a running Roost is given."""

from dataclasses import dataclass

from bot.agents import Roster
from bot.clock import Clock
from bot.config import Config
from bot.features import Feature
from bot.health import Health
from bot.redaction import Redactor
from bot.runtimes.pool import Runtimes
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
