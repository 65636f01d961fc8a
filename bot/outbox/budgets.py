"""Shares out a platform's rate limits, so that what can wait leaves room for what cannot."""

from collections.abc import Callable
from typing import Literal

from platforms.pacing import Budget
from platforms.protocol import Limits

Method = Literal["send", "edit", "react"]

BURST_SHARE = 0.2
"""The part of a minute's limit that may go at once. The rest is spread over the minute."""
SMALLEST_BURST = 8
RESERVE = 0.25
"""The part of a burst that previews leave for cards, and that edits leave for new posts' edits."""


class Budgets:
    """One budget for each method, and for sends one in each channel."""

    def __init__(self, limits: Limits, monotonic: Callable[[], float]) -> None:
        self._per_minute: dict[Method, int] = {
            "send": limits.sends_per_minute,
            "edit": limits.edits_per_minute,
            "react": limits.reactions_per_minute,
        }
        self._monotonic = monotonic
        self._budgets: dict[tuple[Method, str], Budget] = {}

    def spend(self, method: Method, channel: str) -> None:
        """Count a call. An urgent one is made even when its budget is empty."""
        self._budget(method, channel).spend()

    def delay(self, method: Method, channel: str, *, is_preview: bool) -> float:
        """Seconds until there is room for a call that is not urgent."""
        reserve = RESERVE * (is_preview + (method == "edit"))
        seconds = self._budget(method, channel).time_to_save(1 + reserve * self._burst(method))
        if is_preview and method == "send":
            # The answer to a preview is an edit. While those are short, it is sooner as a new post.
            return max(seconds, self._budget("edit", channel).delay())
        return seconds

    def _burst(self, method: Method) -> int:
        return max(SMALLEST_BURST, round(self._per_minute[method] * BURST_SHARE))

    def _budget(self, method: Method, channel: str) -> Budget:
        key = (method, channel if method == "send" else "")
        if key not in self._budgets:
            burst = self._burst(method)
            self._budgets[key] = Budget(self._per_minute[method] - burst, burst, self._monotonic)
        return self._budgets[key]
