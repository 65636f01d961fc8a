"""How a platform call fails. Each message is fit to show and log: a cause, and never content."""

import traceback


class PlatformError(Exception):
    retry_after: float | None = None
    """The seconds that the platform asked Roost to wait, if it did."""


class Unsent(PlatformError):
    """The call had no effect and may work later."""

    def __init__(self, cause: str, retry_after: float | None = None) -> None:
        super().__init__(cause)
        self.retry_after = retry_after


class Uncertain(PlatformError):
    """The call may have taken effect: a server error, a timeout or a dropped connection."""


class Denied(PlatformError):
    """The call cannot work until a person changes something, such as a permission."""


class Gone(Denied):
    """The channel, thread, message or document no longer exists."""


class ThreadsOnly(Denied):
    """The channel takes the bot's posts only in threads. `takes_posts` says so from now on."""


class Rejected(PlatformError):
    """The platform refuses this content."""


class Misconfigured(PlatformError):
    """The connection cannot work. The message says what to change, and where."""


def traceback_without_message(error: BaseException) -> str:
    """Describe an error by its type and last frames. Its own text may quote what someone said."""
    frames = "".join(traceback.format_tb(error.__traceback__, limit=-3)).rstrip()
    return f"{type(error).__name__}\n{frames}"
