"""Which Roost this is."""

from functools import cache
from importlib.metadata import version


@cache
def roost_version() -> str:
    """Such as "Roost 0.2.0"."""
    return f"Roost {version('roost-bot')}"
