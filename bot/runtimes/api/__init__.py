"""A model's own API, with Roost keeping the history and running the tools."""

from bot.runtimes.api.runtime import ApiRuntime

__all__ = ["ApiRuntime"]
