"""Starts and kills `roost run` through the launcher, and keeps what each life logged."""

import asyncio
import json
import signal
import sys
import time
from dataclasses import dataclass, field
from pathlib import Path

from tests.fakes.model.watched import Watched

STRUCK = "[launcher] A fault was raised in"
EXITED = "[launcher] Roost exited by itself"
GONE = "[launcher] Killed"
PATIENCE = 600
"""In seconds. It is long, since the machine may be busy, and only a hang uses it up."""


@dataclass
class Life:
    lines: list[str] = field(default_factory=list)
    connected: set[str] = field(default_factory=set)
    struck: bool = False
    exited: bool = False
    gone: bool = False
    terminated_at: float | None = None
    """When it had ended, if that was by SIGTERM."""

    @property
    def is_serving(self):
        return len(self.connected) == 2 and not self.exited and not self.gone


class Lives(Watched):
    def __init__(self, team, breakages):
        super().__init__()
        self.all: list[Life] = []
        self._team = team
        self._breakages = breakages
        self._launcher = None

    @property
    def current(self):
        return self.all[-1]

    @property
    def log(self):
        return "".join(line for life in self.all for line in life.lines)

    async def start(self, sabotage=None):
        """Begin a life. `sabotage` is the seed of the faults to raise inside it."""
        self.all.append(Life())
        if not self._launcher:
            await self._launch()
        ahead = self._team.clock.timestamp() - time.time()
        self._order("start", ahead=ahead, sabotage=sabotage)

    async def started(self):
        """Wait until it serves both platforms, or has exited."""
        await self.until(lambda: self.current.is_serving or self.current.exited, PATIENCE)

    def reload(self):
        self._order("reload")

    async def kill(self, how=signal.SIGKILL):
        self._order("kill", signal=how)
        await self.until(lambda: self.current.gone, PATIENCE)

    async def terminate(self):
        await self.kill(signal.SIGTERM)
        self.current.terminated_at = time.monotonic()

    async def aclose(self):
        if self._launcher:
            self._launcher.stdin.close()
            await self._following

    def _order(self, do, **details):
        self._launcher.stdin.write(f"{json.dumps({'do': do, **details})}\n".encode())

    async def _launch(self):
        self._launcher = await asyncio.create_subprocess_exec(
            *(sys.executable, "-m", "tests.torture.launcher", *self._breakages),
            cwd=self._team.folder,
            env=self._team.env | {"PYTHONPATH": str(Path(__file__).parents[2])},
            stdin=asyncio.subprocess.PIPE,
            stdout=asyncio.subprocess.PIPE,
            stderr=asyncio.subprocess.STDOUT,
        )
        self._following = asyncio.create_task(self._follow())

    async def _follow(self):
        async for raw in self._launcher.stdout:
            life, line = self.current, raw.decode(errors="replace")
            life.lines.append(line)
            if line.endswith(" is connected\n"):
                life.connected.add(line.split()[-3])
            life.struck |= STRUCK in line
            life.exited |= EXITED in line
            life.gone |= GONE in line
            self.changed()
        if await self._launcher.wait():
            self.current.exited = self.current.gone = True
            self.changed()
