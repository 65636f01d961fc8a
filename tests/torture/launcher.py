"""Loads Roost's modules once, and forks a process for each life, so that a start is cheap.

It takes one JSON order a line on its standard input. Its arguments name breakages to apply.
Each life writes its log to a socket of its own, whose end tells the driver that it is gone.
"""

import gc
import json
import os
import random
import signal
import socket
import sys
import traceback
from datetime import UTC, datetime, timedelta
from importlib import import_module
from pathlib import Path

from pytest import MonkeyPatch
from sqlalchemy.orm import configure_mappers

from bot.__main__ import main as roost
from bot.app import wiring
from bot.base.clock import Clock
from tests.harness.launcher import FOR_POSTGRES, PRELOADED
from tests.harness.sabotage import ERRORS, Saboteur
from tests.torture.breakages import BREAKAGES
from tests.torture.lives import EXITED, REGISTERED, STRUCK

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


def live(order, saboteur, line):
    """Be one `roost` process, on the driver's time of day. It never returns."""
    try:
        for stream in (sys.stdout, sys.stderr):
            os.dup2(line.fileno(), stream.fileno())
        ahead = timedelta(seconds=order["ahead"])
        Clock.now = lambda self: datetime.now(UTC) + ahead
        if order["sabotage"] is not None:
            saboteur.begin(order["sabotage"])
        sys.argv = ["roost", order["command"]]
        roost()
    except Exception:
        traceback.print_exc()
    finally:
        announce(EXITED)
        os._exit(1)


def announce_registrations(patch):
    """Tell the driver each worker's ID, so that it can let a dead one's heartbeat run out."""
    from procrastinate.manager import JobManager

    register = JobManager.register_worker

    async def register_aloud(self):
        announce(f"{REGISTERED} {(id := await register(self))}")
        return id

    patch.setattr(JobManager, "register_worker", register_aloud)


def main():
    gc.disable()
    on_postgres = "database_url" in Path("config.toml").read_text()
    for module in (*PRELOADED, "anyio._backends._asyncio", *(FOR_POSTGRES if on_postgres else ())):
        import_module(module)
    configure_mappers()
    patch, saboteur, features = MonkeyPatch(), RandomSaboteur(), wiring.features
    for name in sys.argv[1:]:
        BREAKAGES[name](patch)
    saboteur.infiltrate_store(patch)
    patch.setattr(wiring, "features", lambda config: saboteur.infiltrated(features(config)))
    if on_postgres:
        announce_registrations(patch)
    gc.freeze()

    children = {}
    try:
        for order in map(json.loads, sys.stdin):
            if order["do"] == "start":
                with socket.create_connection(("127.0.0.1", order["port"])) as line:
                    line.sendall(b"%d\n" % order["life"])
                    children[order["life"]] = os.fork() or live(order, saboteur, line)
            elif order["do"] == "signal":
                os.kill(children[order["life"]], order["signal"])
            else:
                os.waitpid(children.pop(order["life"]), 0)
    finally:
        for child in children.values():
            os.kill(child, signal.SIGKILL)
            os.waitpid(child, 0)


if __name__ == "__main__":
    main()
