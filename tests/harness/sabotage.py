"""Makes one call inside a running Roost raise, chosen by counting calls."""

import inspect
import pkgutil
import sys
import threading
from dataclasses import fields, is_dataclass, replace
from functools import wraps
from importlib import import_module

import store
from store.engine.database import StoreError


class Injected(Exception):
    """Stands for any bug."""


ERRORS = (Injected("a bug"), StoreError("The database cannot be written: a passing outage."))


class Saboteur:
    """Counts the calls that `bot` makes to the store and to features, and fails the chosen one."""

    def __init__(self):
        self.calls = {"store": 0, "feature": 0}
        self.struck = None
        """The name of the function that was made to raise, since the last `aim`."""
        self._target = None
        self._lock = threading.Lock()

    def aim(self, family=None, number=0, error=None):
        """Count afresh, and have this family's call of this number raise."""
        with self._lock:
            self.calls, self.struck = dict.fromkeys(self.calls, 0), None
            self._target = (family, number, error)

    def infiltrate_store(self, monkeypatch):
        for found in pkgutil.walk_packages(store.__path__, "store."):
            if found.name.startswith("store.engine.postgres"):
                continue
            module = import_module(found.name)
            for name, function in inspect.getmembers(module, inspect.isfunction):
                takes_tx = next(iter(inspect.signature(function).parameters), "") == "tx"
                if takes_tx and function.__module__ == module.__name__:
                    monkeypatch.setattr(module, name, self._wrap("store", function))

    def infiltrated(self, feature):
        """The feature, with every renderer, hook and tool counted."""
        spared = ("commands", "actions", "shortcuts", "routes", "services")
        names = [part.name for part in fields(feature) if part.name not in spared]
        return replace(feature, **{name: self._inside(getattr(feature, name)) for name in names})

    def _inside(self, value):
        if inspect.isfunction(value):
            return self._wrap("feature", value)
        if isinstance(value, tuple):
            return tuple(map(self._inside, value))
        if isinstance(value, dict):
            return {key: self._inside(each) for key, each in value.items()}
        if is_dataclass(value) and not isinstance(value, type):
            return replace(
                value, **{f.name: self._inside(getattr(value, f.name)) for f in fields(value)}
            )
        return value

    def _wrap(self, family, function):
        @wraps(function)
        def counted(*arguments, **keywords):
            if not _called_by_a_test():
                self._count(family, function)
            return function(*arguments, **keywords)

        return counted

    def _count(self, family, function):
        with self._lock:
            self.calls[family] += 1
            if self._target and self._target[:2] == (family, self.calls[family]):
                self.struck = f"{function.__module__}.{function.__name__}"
                raise type(self._target[2])(*self._target[2].args)


def _called_by_a_test():
    """Whether the nearest caller outside the store is a test's own query."""
    frame = sys._getframe(2)
    while frame and frame.f_globals["__name__"].startswith(("store.", __name__)):
        frame = frame.f_back
    return bool(frame) and frame.f_globals["__name__"].startswith("tests.")
