"""The terminal's limits and capabilities."""

from collections.abc import Awaitable, Callable

from platforms.events import Person
from platforms.protocol import Limits, Platform
from platforms.spec import LocalSpec

YOU = Person("you", "User")
LIMITS = Limits(
    form_text=1_000_000,
    upload_bytes=1024**3,
    files_on_posts=True,
    edit_seconds=0.1,
    sends_per_minute=6000,
    edits_per_minute=6000,
    reactions_per_minute=6000,
    pin_seconds=0,
)


class TerminalSpec(LocalSpec):
    name = "terminal"
    limits = LIMITS
    has_history = False
    replies_in_threads = False  # It shows one conversation at a time, which the person chooses.
    sole_user = YOU.id

    def open(
        self, channel: str, bot_name: str, until_idle: Callable[[], Awaitable[None]]
    ) -> Platform:
        from platforms.terminal.platform import TerminalPlatform

        return TerminalPlatform(channel, bot_name, until_idle)
