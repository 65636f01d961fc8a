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
        self.disconnect_reason: dict[str, str | None] = dict.fromkeys(platforms, "connecting")
        """For each platform, why no events are coming in, or None."""
        self.first_connection = {platform: asyncio.Event() for platform in self.disconnect_reason}
        """Set at a platform's first connection, from when it can be called."""

    @property
    def connected_platforms(self) -> list[str]:
        return [platform for platform, why in self.disconnect_reason.items() if not why]

    def mark_connected(self, platform: str) -> None:
        self.disconnect_reason[platform] = None
        self.first_connection[platform].set()

    def problems(self, tx: Transaction) -> list[str]:
        """Empty when all is well. Fit for any audience."""
        found = [
            f"{name.title()} is not connected: {why}"
            for name, why in self.disconnect_reason.items()
            if why
        ]
        if self._database.failure:
            found.append(self._database.failure)
        waiting, since = outbox.backlog(tx, self.disconnect_reason)
        if since and tx.now - since > STUCK_AFTER:
            minutes = (tx.now - since) // timedelta(minutes=1)
            found.append(f"Posts waiting to be sent: {waiting}, the oldest for {minutes} minutes.")
        return found
