"""Whether Roost can hear, store and speak."""

import asyncio
from collections.abc import Iterable
from datetime import timedelta

from store import outbox
from store.database import Database, Transaction

STUCK_AFTER = timedelta(minutes=5)


class Health:
    def __init__(self, database: Database, platforms: Iterable[str]) -> None:
        self._database = database
        self.deaf: dict[str, str | None] = dict.fromkeys(platforms, "connecting")
        """For each platform, why no events are coming in, or None."""
        self.reached = {platform: asyncio.Event() for platform in self.deaf}
        """Set at a platform's first connection, from when it can be called."""

    @property
    def hearing(self) -> list[str]:
        return [platform for platform, why in self.deaf.items() if not why]

    def connected(self, platform: str) -> None:
        self.deaf[platform] = None
        self.reached[platform].set()

    def problems(self, tx: Transaction) -> list[str]:
        """Empty when all is well. Fit for any audience."""
        found = [
            f"{name.title()} is not connected: {why}" for name, why in self.deaf.items() if why
        ]
        if self._database.failure:
            found.append(self._database.failure)
        waiting, since = outbox.backlog(tx, self.deaf)
        if since and tx.now - since > STUCK_AFTER:
            minutes = (tx.now - since) // timedelta(minutes=1)
            found.append(f"Posts waiting to be sent: {waiting}, the oldest for {minutes} minutes.")
        return found
