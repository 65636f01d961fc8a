"""Loads Roost's modules once, and forks a `roost run` for each life, so that a start is cheap.

It takes one JSON order a line on its standard input. Its arguments name breakages to apply.
"""

import gc
import json
import os
import random
import signal
import sys
import traceback
from datetime import UTC, datetime, timedelta
from importlib import import_module
from pathlib import Path

from pytest import MonkeyPatch
from sqlalchemy.orm import configure_mappers

from bot import cli
from bot.app import wiring
from bot.base.clock import Clock
from tests.harness.launcher import FOR_POSTGRES, PRELOADED
from tests.harness.sabotage import ERRORS, Saboteur
from tests.torture.breakages import BREAKAGES
from tests.torture.lives import EXITED, GONE, STRUCK

MOST_CALLS_BETWEEN_FAULTS = {"store": 3_000, "feature": 400}


class RandomSaboteur(Saboteur):
    """Raises in one random call after another."""

    def begin(self, seed):
        self._dice = random.Random(seed)
        self._aim_at_random()

    def _aim_at_random(self):
        family = self._dice.choice(["store", "store", "feature"])
        number = self._dice.randint(1, MOST_CALLS_BETWEEN_FAULTS[family])
        self.aim(family, number, self._dice.choice(ERRORS))

    def _count(self, family, function):
        try:
            super()._count(family, function)
        except Exception:
            announce(f"{STRUCK} {self.struck}")
            self._aim_at_random()
            raise


def announce(line):
    os.write(sys.stdout.fileno(), f"{line}\n".encode())


def live(order, saboteur):
    """Be one `roost run`, on the driver's time of day. It never returns."""
    try:
        ahead = timedelta(seconds=order["ahead"])
        Clock.now = lambda self: datetime.now(UTC) + ahead
        if order["sabotage"] is not None:
            saboteur.begin(order["sabotage"])
        sys.argv = ["roost", "run"]
        cli.main()
    except Exception:
        traceback.print_exc()
    finally:
        announce(EXITED)
        os._exit(1)


def main():
    on_postgres = "database_url" in Path("config.toml").read_text()
    for module in PRELOADED + (FOR_POSTGRES if on_postgres else ()):
        import_module(module)
    configure_mappers()
    patch, saboteur, features = MonkeyPatch(), RandomSaboteur(), wiring.features
    for name in sys.argv[1:]:
        BREAKAGES[name](patch)
    saboteur.infiltrate_store(patch)
    patch.setattr(wiring, "features", lambda config: saboteur.infiltrated(features(config)))
    gc.freeze()

    child = None
    try:
        for order in map(json.loads, sys.stdin):
            if order["do"] == "start":
                child = os.fork() or live(order, saboteur)
            elif order["do"] == "reload":
                os.kill(child, signal.SIGHUP)
            else:
                child = kill(child, order["signal"])
    finally:
        if child:
            kill(child)


def kill(child, how=signal.SIGKILL):
    os.kill(child, how)
    os.waitpid(child, 0)
    announce(GONE)


if __name__ == "__main__":
    main()
