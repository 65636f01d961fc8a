"""When a run has taken too long."""

from datetime import timedelta

from bot.base.clock import Clock
from bot.runs.endings import ROLLED_OVER, Ending

NO_PROGRESS = timedelta(minutes=10)


class Deadline:
    """A fixed limit if the run's kind has one, and otherwise ten minutes without progress.

    Waiting for a person's decision counts against a fixed limit only.
    """

    def __init__(self, clock: Clock, limit: timedelta | None) -> None:
        self._clock = clock
        self._limit = limit
        self._began = self._progress_at = clock.monotonic()
        self._waiting = False

    def note_progress(self) -> None:
        self._progress_at = self._clock.monotonic()

    def note_waiting(self, waiting: bool) -> None:
        """Say whether the run now waits on a card. The ten minutes start again when it stops."""
        if self._waiting:
            self.note_progress()
        self._waiting = waiting

    @property
    def at(self) -> float | None:
        """The deadline in monotonic time, if there is one now."""
        if self._limit:
            return self._began + self._limit.total_seconds()
        return None if self._waiting else self._progress_at + NO_PROGRESS.total_seconds()

    @property
    def has_passed(self) -> bool:
        return self.at is not None and self._clock.monotonic() >= self.at

    @property
    def ending(self) -> Ending:
        if self._limit:
            minutes = self._limit // timedelta(minutes=1)
            return Ending("timed_out", f"It ran out of its {minutes} minutes.")
        cause = f"Timed out after ten minutes without progress. {ROLLED_OVER}"
        return Ending("timed_out", cause, roll_over=True)
