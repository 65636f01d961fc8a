"""Starts and kills Roost's processes through the launcher, and keeps what each life logged."""

import asyncio
import json
import re
import signal
import sys
import time
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

from tests.fakes.model.watched import Watched

STRUCK = "[launcher] A fault was raised in"
EXITED = "[launcher] Roost exited by itself"
REGISTERED = "[launcher] This is worker"
RUN = re.compile(r"Run (\S+) of \w+ (began|is) ")
PATIENCE = 600
"""In seconds. It is long, since the machine may be busy, and only a hang uses it up."""


@dataclass(eq=False)
class Life:
    """One process: a `roost run`, which may stand by at first, or a `roost worker`."""

    number: int
    command: str
    lines: list[str] = field(default_factory=list)
    connected: set[str] = field(default_factory=set)
    runs: set[str] = field(default_factory=set)
    """Those that it has begun and not ended."""
    worker_id: int | None = None
    stood_by: bool = False
    struck: bool = False
    upsets: int = 0
    """It grows whenever an event may have gone astray: at a fault, or a change of connection."""
    exited: bool = False
    terminated_at: float | None = None
    """When it was sent SIGTERM."""
    gone_at: float | None = None

    @property
    def is_alive(self):
        return not self.exited and not self.gone_at

    @property
    def is_serving(self):
        return len(self.connected) == 2 and self.is_alive

    @property
    def is_up(self):
        """Whether it got through its start."""
        return bool(self.connected or self.worker_id)

    def read(self, line):
        self.lines.append(line)
        if line.endswith(" is connected\n"):
            self.connected.add(line.split()[-3])
        if line.startswith(REGISTERED):
            self.worker_id = int(line.split()[-1])
        if run := RUN.search(line):
            (self.runs.add if run[2] == "began" else self.runs.discard)(run[1])
        self.stood_by |= "Standing by" in line
        self.struck |= STRUCK in line
        self.upsets += STRUCK in line or " connected" in line
        self.exited |= EXITED in line


class Lives(Watched):
    def __init__(self, team, breakages, *, with_workers):
        super().__init__()
        self.all: list[Life] = []
        self.present: list[Life] = []
        """Those that have yet to be ended, though one may have exited by itself."""
        self._crew = Counter(run=2, worker=2) if with_workers else Counter(run=1)
        self._team = team
        self._breakages = breakages
        self._launcher = None

    @property
    def leader(self):
        """The life that serves both platforms, if one does."""
        return next((life for life in self.present if life.is_serving), None)

    @property
    def log(self):
        return "".join(f"{life.number} {line}" for life in self.all for line in life.lines)

    def living(self, command):
        return [life for life in self.present if life.command == command and life.is_alive]

    async def fill_up(self, sabotage=lambda: None):
        """Start each process that is missing. `sabotage` gives the seed of a life's faults."""
        if not self._launcher:
            await self._launch()
        await self.end([life for life in self.present if not life.is_alive])
        ahead = self._team.clock.timestamp() - time.time()
        for command in (self._crew - Counter(life.command for life in self.present)).elements():
            life = Life(len(self.all), command)
            self.all.append(life)
            self.present.append(life)
            details = {"command": command, "port": self._port, "ahead": ahead}
            self._order("start", life, sabotage=sabotage(), **details)

    async def started(self):
        """Wait until one serves both platforms, or none is left that could."""
        await self.until(lambda: self.leader or not self.living("run"), PATIENCE)

    def reload(self):
        self._order("signal", self.leader, signal=signal.SIGHUP)

    async def end(self, lives, how=signal.SIGKILL):
        for life in lives:
            if how == signal.SIGTERM:
                life.terminated_at = time.monotonic()
            self._order("signal", life, signal=how)
        await self.until(lambda: all(life.gone_at for life in lives), PATIENCE)
        for life in lives:
            self._order("bury", life)
        self.present = [life for life in self.present if life not in lives]

    async def aclose(self):
        if self._launcher:
            self._launcher.stdin.close()
            await self._watching
            self._server.close()

    def _order(self, do, life, **details):
        order = {"do": do, "life": life.number, **details}
        self._launcher.stdin.write(f"{json.dumps(order)}\n".encode())

    async def _launch(self):
        self._server = await asyncio.start_server(self._follow, "127.0.0.1", limit=2**22)
        self._port = self._server.sockets[0].getsockname()[1]
        self._launcher = await asyncio.create_subprocess_exec(
            *(sys.executable, "-m", "tests.torture.launcher", *self._breakages),
            cwd=self._team.folder,
            env=self._team.env | {"PYTHONPATH": str(Path(__file__).parents[2])},
            stdin=asyncio.subprocess.PIPE,
        )
        self._watching = asyncio.create_task(self._watch_launcher())

    async def _watch_launcher(self):
        """A launcher that fails says why on the driver's own standard error."""
        if await self._launcher.wait():
            for life in self.present:
                life.exited, life.gone_at = True, time.monotonic()
            self.changed()

    async def _follow(self, reader, writer):
        life = self.all[int(await reader.readline())]
        async for raw in reader:
            life.read(raw.decode(errors="replace"))
            self.changed()
        life.gone_at = time.monotonic()
        writer.close()
        self.changed()
