"""What Codex, Claude Code and OpenCode share: a turn's course, and the life of their processes."""

import asyncio
import contextlib
import importlib
import logging
import re
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Iterator
from itertools import filterfalse
from pathlib import Path
from typing import Any, ClassVar

from bot.runtimes.permissions import PLAN_RULE, Bounds
from bot.runtimes.protocol import (
    IMAGE_SIGNATURES,
    Abilities,
    Attachment,
    Host,
    ModelChoice,
    NotReady,
    Outcome,
    Prompt,
    RuntimeFailure,
    Started,
    Turn,
    Workspace,
)
from bot.runtimes.setup import Setup
from bot.runtimes.worker import Job, Message, Worker
from bot.runtimes.workspace import Folders

log = logging.getLogger(__name__)

GUIDES = ("AGENTS.md", "CLAUDE.md")
MAX_GUIDE_BYTES = 64_000
MAX_IDLE = 2
"""Idle processes kept for each agent. One takes 150 to 550 MB."""


async def require_extra(extra: str, title: str, module: str) -> None:
    """Import an extra's libraries off the event loop: they take up to a second."""
    try:
        for name in ("psutil", module):
            await asyncio.to_thread(importlib.import_module, name)
    except ImportError:
        raise RuntimeFailure(
            f"{title} support is not installed. In Roost's checkout, run "
            f"`uv tool install --reinstall '.[{extra}]'`, then restart Roost."
        ) from None


class CodingRuntime(ABC):
    """Gives each running turn a process of its own, so that stopping one harms no other."""

    name: ClassVar[str]
    """As in `runtime = ...`, and the name of the extra."""
    title: ClassVar[str]
    library: ClassVar[str]
    abilities = Abilities(steers=True, keeps_context=True)

    def __init__(
        self, setup: Setup, *, start_seconds: float = 60, idle_seconds: float = 300
    ) -> None:
        self.setup = setup
        self.start_seconds = start_seconds
        self.idle_seconds = idle_seconds
        self._folders = Folders(setup)
        self._workers: set[Worker] = set()
        self._running: dict[str, Worker] = {}
        self._idle: dict[Worker, asyncio.TimerHandle] = {}
        self._closing: dict[Worker, asyncio.Task[None]] = {}
        self._catalogue: list[ModelChoice] | None = None
        self._listing = asyncio.Lock()

    @abstractmethod
    def _worker(self, home: Path) -> Worker:
        """Called once `library` has been imported, so it may import what needs the extra."""

    async def warm(self) -> None:
        try:
            await require_extra(self.name, self.title, self.library)
        except RuntimeFailure as missing:
            log.warning("%s", missing)

    async def run(self, turn: Turn, host: Host) -> Outcome:
        await require_extra(self.name, self.title, self.library)
        bounds = await self._bounds(turn.workspace)
        job = Job(await self._with_guide(turn), host, bounds)
        message = await self._message(turn, turn.prompt)
        worker = await self._take(job)
        try:
            async with self._starting():
                await worker.open()
            await host.emit(Started(native_id=worker.native_id))
            with self._working(worker):
                answer = await self._converse(worker, message)
            await job.end()
        except BaseException:
            self._running.pop(turn.run_id, None)
            await _despite_cancellation(asyncio.gather(job.end(), self._retire(worker)))
            raise
        if self.setup.shares_sessions:
            await _despite_cancellation(self._retire(worker))
        else:
            self._rest(worker)
        return Outcome(answer=answer)

    async def steer(self, run_id: str, prompt: Prompt) -> bool:
        if (worker := self._running.get(run_id)) is None:
            return False
        job = worker.job
        async with job.steering:
            message = await self._message(job.turn, prompt)
            with contextlib.suppress(ConnectionError):
                return run_id in self._running and await worker.steer(message)
        return False

    async def catalogue(self) -> list[ModelChoice]:
        async with self._listing:
            if self._catalogue is None:
                await require_extra(self.name, self.title, self.library)
                worker = self._worker(agent_home(self.setup, self.name))
                try:
                    async with self._starting():
                        self._catalogue = await worker.catalogue()
                finally:
                    await _despite_cancellation(self._retire(worker))
            return self._catalogue

    async def read_file(self, workspace: Workspace, path: str, max_bytes: int) -> bytes:
        return await self._folders.read_file(workspace, path, max_bytes)

    async def close(self) -> None:
        await _despite_cancellation(asyncio.gather(*map(self._retire, self._workers)))

    async def _converse(self, worker: Worker, message: Message) -> str:
        job = worker.job
        async with job.steering:
            self._running[job.turn.run_id] = worker
            await worker.send(message)
        while True:
            answer = await worker.follow()
            async with job.steering:
                if not await worker.carry_on():
                    del self._running[job.turn.run_id]
                    return answer

    @contextlib.asynccontextmanager
    async def _starting(self) -> AsyncIterator[None]:
        try:
            async with asyncio.timeout(self.start_seconds):
                yield
        except TimeoutError:
            raise NotReady(f"{self.title} is slow to start.") from None
        except ConnectionError:
            raise NotReady(f"{self.title} exited while starting.") from None
        except OSError as error:
            raise RuntimeFailure(f"{self.title} could not be started: {error.strerror}.") from None

    @contextlib.contextmanager
    def _working(self, worker: Worker) -> Iterator[None]:
        try:
            yield
        except ConnectionError:
            code = worker.process and worker.process.exit_code
            log.warning("%s died with exit code %s", self.name, code)
            raise RuntimeFailure(
                f"{self.title} exited unexpectedly. It will restart for the next message."
            ) from None

    async def _bounds(self, workspace: Workspace) -> Bounds:
        directory = await self._folders.prepare(workspace)
        hidden = tuple(path.resolve() for path in (self.setup.root, *self.setup.protected))
        attachments = self._folders.attachments(workspace, self.name)
        return Bounds(directory, attachments, hidden, tuple(filter(Path.exists, hidden)))

    async def _with_guide(self, turn: Turn) -> Turn:
        """Left to themselves, the runtimes would follow its links and imports out of bounds."""
        for name in GUIDES if turn.own_tools else ():
            with contextlib.suppress(RuntimeFailure):
                guide = await self.read_file(turn.workspace, name, MAX_GUIDE_BYTES)
                text = guide.decode("utf-8-sig", errors="replace")
                instructions = f"{turn.instructions}\n\nThe workspace's {name}:\n\n{text}"
                return turn.model_copy(update={"instructions": instructions})
        return turn

    async def _message(self, turn: Turn, prompt: Prompt) -> Message:
        carrier = turn.model_copy(update={"prompt": prompt})
        try:
            paths = await asyncio.to_thread(self._folders.save_attachments, carrier, self.name)
        except OSError as error:
            raise RuntimeFailure(f"An attachment could not be saved: {error.strerror}.") from None
        paragraphs = [prompt.text, *(f"Attached file: {path}" for path in paths)]
        if turn.mode == "plan":
            paragraphs.append(PLAN_RULE)
        return Message("\n\n".join(paragraphs), tuple(_images(prompt)))

    async def _take(self, job: Job) -> Worker:
        def usable(worker: Worker) -> bool:
            return bool(worker.process and worker.process.exit_code is None and worker.suits(job))

        # A session is open in one process at most, and that one may be closing already.
        unusable = [*self._closing, *filterfalse(usable, self._idle)]
        if holders := [w for w in unusable if w.native_id and w.native_id == job.turn.native_id]:
            await asyncio.wait([self._retire(worker) for worker in holders])

        if spare := list(filter(usable, self._idle)):
            worker = max(spare, key=lambda worker: worker.native_id == job.turn.native_id)
            self._idle.pop(worker).cancel()
        else:
            worker = self._worker(self._folders.home(job.turn.workspace, self.name))
            self._workers.add(worker)
        worker.job = job
        return worker

    def _rest(self, worker: Worker) -> None:
        loop = asyncio.get_running_loop()
        self._idle[worker] = loop.call_later(self.idle_seconds, self._retire, worker)
        if len(self._idle) > MAX_IDLE:
            self._retire(next(iter(self._idle)))

    def _retire(self, worker: Worker) -> asyncio.Task[None]:
        async def close() -> None:
            try:
                await worker.close()
            finally:
                self._workers.discard(worker)
                del self._closing[worker]

        if timer := self._idle.pop(worker, None):
            timer.cancel()
        if worker not in self._closing:
            self._closing[worker] = asyncio.create_task(close())
        return self._closing[worker]


def agent_home(setup: Setup, runtime: str) -> Path:
    """A home that belongs to no audience, for logging in and listing models."""
    return Folders(setup).home(Workspace(agent=setup.agent, audience="(none)"), runtime)


def _images(prompt: Prompt) -> Iterator[Attachment]:
    """Goes by content, since a file's name may lie, and OpenCode fails a turn over that."""
    for file in prompt.attachments:
        for media_type, signature in IMAGE_SIGNATURES.items():
            if re.match(signature, file.data):
                yield file.model_copy(update={"media_type": media_type})


async def _despite_cancellation(work: asyncio.Future[Any]) -> None:
    """Pressing Stop twice must not leave a process behind."""
    cancelled = None
    while not work.done():
        try:
            await asyncio.wait([work])
        except asyncio.CancelledError as error:
            cancelled = error
    if cancelled:
        raise cancelled
    work.result()
