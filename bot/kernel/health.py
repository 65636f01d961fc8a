"""What is wrong with a running Roost, for `/healthz`, the metrics and `status`."""

import asyncio
from collections.abc import Hashable, Iterable
from datetime import timedelta

from platforms.registry import spec_of
from store import outbox
from store.engine.database import Database
from store.engine.transaction import Transaction

STUCK_AFTER = timedelta(minutes=5)


class Health:
    def __init__(self, database: Database, platforms: Iterable[str]) -> None:
        self._database = database
        self._faults: dict[tuple[str, Hashable], str] = {}
        self.disconnect_reason: dict[str, str | None] = dict.fromkeys(platforms, "connecting")
        """For each platform, why no events are coming in, or None."""
        self.first_connection = {platform: asyncio.Event() for platform in self.disconnect_reason}
        """Set when a platform first connects. It cannot be called before that."""

    @property
    def connected_platforms(self) -> list[str]:
        return [platform for platform, reason in self.disconnect_reason.items() if not reason]

    def mark_connected(self, platform: str) -> None:
        self.disconnect_reason[platform] = None
        self.first_connection[platform].set()

    def mark_failing(self, part: str, error: Exception, key: Hashable = None) -> None:
        """Report that a part of Roost, or its work on one `key`, has raised and will be retried.

        Only the error's kind is kept, since its words may quote a private message.
        """
        self._faults[part, key] = (
            f"Roost failed in {part} ({type(error).__name__}) and is trying again. "
            "Its log has the cause."
        )

    def mark_working(self, part: str, key: Hashable = None) -> None:
        self._faults.pop((part, key), None)

    def problems(self, tx: Transaction) -> list[str]:
        """One sentence for each problem, fit for any audience. Empty when all is well."""
        found = [
            f"{spec_of(name).title} is not connected: {reason}"
            for name, reason in self.disconnect_reason.items()
            if reason
        ]
        found += filter(None, [self._database.damage, self._database.failure])
        # This runs on a database thread, while the event loop may change the faults.
        found += dict.fromkeys(self._faults.copy().values())
        waiting, since = outbox.backlog(tx, self.disconnect_reason)
        if since and tx.now - since > STUCK_AFTER:
            minutes = (tx.now - since) // timedelta(minutes=1)
            found.append(f"Posts waiting to be sent: {waiting}, the oldest for {minutes} minutes.")
        return found
