"""Keeps a platform's answers about access until they grow old, or an event outdates them."""

import asyncio
from collections.abc import Callable, Coroutine, Hashable
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Generic, TypeVar

from platforms.errors import Unsent
from platforms.visibility import FRESH_FOR

MAX_KEPT = 5000
"""The most answers of one kind. Past that, the oldest is forgotten."""
MAX_TRIES = 3

K = TypeVar("K", bound=Hashable)
V = TypeVar("V")


@dataclass(frozen=True)
class Fact(Generic[V]):
    value: V
    as_of: datetime


def _is_fresh(as_of: datetime, now: datetime) -> bool:
    # A clock that was set back must not keep a fact young.
    return abs(now - as_of) < FRESH_FOR


class Facts(Generic[K, V]):
    """Answers to one kind of question. Callers share a request, and a failure is not kept."""

    def __init__(
        self, ask: Callable[[K], Coroutine[Any, Any, V]], on_change: Callable[[], None]
    ) -> None:
        """`on_change` is called when asking again gives a different answer."""
        self._ask = ask
        self._on_change = on_change
        self._known: dict[K, Fact[V]] = {}
        self._asking: dict[K, asyncio.Task[None]] = {}
        self._tasks: set[asyncio.Task[None]] = set()

    def holds(self, key: K) -> bool:
        return key in self._known

    def last(self, key: K) -> V | None:
        """The latest answer that has not been forgotten, however old."""
        fact = self._known.get(key)
        return fact.value if fact else None

    def fresh(self, key: K, now: datetime) -> Fact[V] | None:
        fact = self._known.get(key)
        return fact if fact and _is_fresh(fact.as_of, now) else None

    async def get(self, key: K, now: datetime) -> Fact[V]:
        """Give a fresh answer. One that an event overtook on its way is asked for again."""
        for _ in range(MAX_TRIES):
            if fact := self.fresh(key, now):
                return fact
            task = self._asking.get(key) or self._start(key, now)
            await asyncio.wait([task])  # Unlike a bare await, this never cancels the task.
            if task.cancelled():
                raise Unsent("The connection was closed.")
            task.result()
        if fact := self.fresh(key, now):
            return fact
        raise Unsent("Who can see what kept changing while Roost asked.")

    def forget(self, key: K) -> None:
        self._known.pop(key, None)
        self._asking.pop(key, None)

    def forget_all(self) -> None:
        self._known.clear()
        self._asking.clear()

    def close(self) -> None:
        """Forget everything, and end the requests that are under way."""
        self.forget_all()
        for task in self._tasks:
            task.cancel()

    def _start(self, key: K, now: datetime) -> asyncio.Task[None]:
        task = self._asking[key] = asyncio.create_task(self._learn(key, now))
        self._tasks.add(task)
        task.add_done_callback(self._on_done)
        return task

    def _on_done(self, task: asyncio.Task[None]) -> None:
        self._tasks.discard(task)
        if not task.cancelled():
            task.exception()  # Every caller may have left, and asyncio would then log it.

    async def _learn(self, key: K, now: datetime) -> None:
        try:
            value = await self._ask(key)
        finally:
            if is_wanted := self._asking.get(key) is asyncio.current_task():
                del self._asking[key]
        if not is_wanted:
            return
        before = self._known.pop(key, None)
        self._known[key] = Fact(value, now)
        if len(self._known) > MAX_KEPT:
            del self._known[next(iter(self._known))]
        if before and before.value != value:
            self._on_change()


class Knowledge:
    """All of an adapter's `Facts`, and its count of changes to them."""

    def __init__(self) -> None:
        self.changes = 0
        self._kinds: list[Facts[Any, Any]] = []

    def facts(self, ask: Callable[[K], Coroutine[Any, Any, V]]) -> Facts[K, V]:
        kind = Facts(ask, self.count_change)
        self._kinds.append(kind)
        return kind

    def count_change(self) -> None:
        self.changes += 1

    def forget_all(self) -> None:
        """Start again, as after a gap in which events may have been lost."""
        for kind in self._kinds:
            kind.forget_all()
        self.count_change()

    def close(self) -> None:
        for kind in self._kinds:
            kind.close()
