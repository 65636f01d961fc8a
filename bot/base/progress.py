"""Progress bars, which show only in a terminal."""

import sys
from collections.abc import Iterable
from contextlib import AbstractContextManager, nullcontext
from typing import TypeVar

from rich.console import Console
from rich.progress import track

T = TypeVar("T")


def tracked(items: Iterable[T], label: str, total: int | None = None) -> Iterable[T]:
    """Show a progress bar while the items are iterated."""
    if not sys.stderr.isatty():
        return items
    return track(items, label, total, console=Console(stderr=True), transient=True)


def busy(label: str) -> AbstractContextManager[object]:
    """Show a spinner during one long step that cannot be counted."""
    return Console(stderr=True).status(label) if sys.stderr.isatty() else nullcontext()
