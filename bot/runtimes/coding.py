"""What Codex, Claude Code and OpenCode share: running a turn, and keeping a pool of processes."""

import asyncio
import contextlib
import logging
import re
from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Iterator
from pathlib import Path
from typing import Any, ClassVar

from bot.base import imports
from bot.base.documents import plain
from bot.runtimes.driver import ActiveTurn, Driver, PreparedPrompt
from bot.runtimes.home_secrets import home_secrets
from bot.runtimes.mcp.names import name_in_coding_runtime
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
            await imports.load(name)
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
        self._drivers: set[Driver] = set()
        self._running: dict[str, Driver] = {}
        self._idle: dict[Driver, asyncio.TimerHandle] = {}
        self._closing: dict[Driver, asyncio.Task[None]] = {}
        self._catalogue: list[ModelChoice] | None = None
        self._listing = asyncio.Lock()

    @abstractmethod
    def _new_driver(self, home: Path) -> Driver:
        """Make a driver. `library` is imported by then, so this may import what needs the extra."""

    async def warm(self) -> None:
        try:
            await require_extra(self.name, self.title, self.library)
        except RuntimeFailure as missing:
            log.warning("%s", missing)

    async def run(self, turn: Turn, host: Host) -> Outcome:
        await require_extra(self.name, self.title, self.library)
        bounds = await self._bounds(turn.workspace)
        host_names = {name_in_coding_runtime(tool.name): tool.name for tool in turn.tools}
        tools = tuple(
            tool.model_copy(update={"name": name_in_coding_runtime(tool.name)})
            for tool in turn.tools
        )
        turn = await self._with_guide(turn.model_copy(update={"tools": tools}))
        active = ActiveTurn(turn, host, bounds, host_names)
        prepared = await self._prepare(turn, turn.prompt)
        driver = await self._driver_for(active)
        try:
            async with self._starting():
                await driver.open()
            await host.emit(Started(native_id=driver.native_id))
            with self._working(driver):
                answer = await self._converse(driver, prepared)
            await active.end()
        except BaseException:
            self._running.pop(turn.run_id, None)
            await _finish_despite_cancellation(
                asyncio.gather(active.end(), self._close_driver(driver))
            )
            raise
        if self.setup.shares_sessions:
            await _finish_despite_cancellation(self._close_driver(driver))
        else:
            self._keep_idle(driver)
        return Outcome(answer=answer)

    async def steer(self, run_id: str, prompt: Prompt) -> bool:
        if (driver := self._running.get(run_id)) is None:
            return False
        active = driver.active
        async with active.steering:
            prepared = await self._prepare(active.turn, prompt)
            with contextlib.suppress(ConnectionError):
                return run_id in self._running and await driver.steer(prepared)
        return False

    async def catalogue(self) -> list[ModelChoice]:
        async with self._listing:
            if self._catalogue is None:
                await require_extra(self.name, self.title, self.library)
                driver = self._new_driver(agent_home(self.setup, self.name))
                try:
                    async with self._starting():
                        self._catalogue = await driver.catalogue()
                finally:
                    await _finish_despite_cancellation(self._close_driver(driver))
            return self._catalogue

    async def read_file(self, workspace: Workspace, path: str, max_bytes: int) -> bytes:
        return await self._folders.read_file(workspace, path, max_bytes)

    async def close_idle(self) -> None:
        if closing := [self._close_driver(each) for each in (*self._idle, *self._closing)]:
            await asyncio.wait(closing)

    async def close(self) -> None:
        await _finish_despite_cancellation(asyncio.gather(*map(self._close_driver, self._drivers)))

    async def _converse(self, driver: Driver, prepared: PreparedPrompt) -> str:
        """Send the prompt, and follow the model until it has answered that and every steer."""
        active = driver.active
        async with active.steering:
            self._running[active.turn.run_id] = driver
            await driver.send(prepared)
        while True:
            answer = await driver.follow()
            async with active.steering:
                if not await driver.continue_with_unread():
                    del self._running[active.turn.run_id]
                    return answer

    @contextlib.asynccontextmanager
    async def _starting(self) -> AsyncIterator[None]:
        """Limit how long a process may take to start, and word its failures for the chat."""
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
    def _working(self, driver: Driver) -> Iterator[None]:
        """Turn the death of the process into a failure for the chat."""
        try:
            yield
        except ConnectionError:
            code = driver.process and driver.process.exit_code
            log.warning("%s died with exit code %s", self.name, code)
            raise RuntimeFailure(
                f"{self.title} exited unexpectedly. It will restart for the next message."
            ) from None

    async def _bounds(self, workspace: Workspace) -> Bounds:
        directory = await self._folders.prepare(workspace)
        own = (path.resolve() for path in (self.setup.root, *self.setup.protected))
        hidden = (*own, *(path for path in home_secrets() if path != directory))
        attachments = self._folders.attachments(workspace, self.name)
        return Bounds(directory, attachments, hidden, tuple(filter(Path.exists, hidden)))

    async def _with_guide(self, turn: Turn) -> Turn:
        """Add the workspace's AGENTS.md or CLAUDE.md to the turn's instructions.

        Roost reads it, because a runtime would follow its links and imports out of the workspace.
        """
        for name in GUIDES if turn.own_tools else ():
            with contextlib.suppress(RuntimeFailure):
                guide = await self.read_file(turn.workspace, name, MAX_GUIDE_BYTES)
                text = (await asyncio.to_thread(plain.decode, guide)).text
                instructions = f"{turn.instructions}\n\nThe workspace's {name}:\n\n{text}"
                return turn.model_copy(update={"instructions": instructions})
        return turn

    async def _prepare(self, turn: Turn, prompt: Prompt) -> PreparedPrompt:
        """Save a prompt's attachments, and name their paths in its text."""
        with_prompt = turn.model_copy(update={"prompt": prompt})
        try:
            paths = await asyncio.to_thread(self._folders.save_attachments, with_prompt, self.name)
        except OSError as error:
            raise RuntimeFailure(f"An attachment could not be saved: {error.strerror}.") from None
        paragraphs = [prompt.text, *(f"Attached file: {path}" for path in paths)]
        if prompt.attachments and not turn.own_tools:
            names = ", ".join(repr(attachment.name) for attachment in prompt.attachments)
            paragraphs.append(f"You cannot open paths here. roost_read_file(name) reads: {names}.")
        if turn.mode == "plan":
            paragraphs.append(PLAN_RULE)
        return PreparedPrompt("\n\n".join(paragraphs), tuple(_images(prompt)))

    async def _driver_for(self, active: ActiveTurn) -> Driver:
        """Give the turn an idle driver that can take it, or else a new one."""

        def usable(driver: Driver) -> bool:
            is_alive = driver.process is not None and driver.process.exit_code is None
            return is_alive and driver.can_take(active)

        def has_session(driver: Driver) -> bool:
            return driver.native_id is not None and driver.native_id == active.turn.native_id

        # Only one process may have a session open, so wait for any other that has it to close.
        unusable = [*self._closing, *(driver for driver in self._idle if not usable(driver))]
        if holders := [driver for driver in unusable if has_session(driver)]:
            await asyncio.wait([self._close_driver(driver) for driver in holders])

        if spare := [driver for driver in self._idle if usable(driver)]:
            driver = next(filter(has_session, spare), spare[0])
            self._idle.pop(driver).cancel()
        else:
            driver = self._new_driver(self._folders.home(active.turn.workspace, self.name))
            self._drivers.add(driver)
        driver.active = active
        return driver

    def _keep_idle(self, driver: Driver) -> None:
        """Keep a driver for a later turn, and close the oldest if too many are idle."""
        loop = asyncio.get_running_loop()
        self._idle[driver] = loop.call_later(self.idle_seconds, self._close_driver, driver)
        if len(self._idle) > MAX_IDLE:
            self._close_driver(next(iter(self._idle)))

    def _close_driver(self, driver: Driver) -> asyncio.Task[None]:
        """Start closing a driver unless that is under way, and return the task that does it."""

        async def close() -> None:
            try:
                await driver.close()
            finally:
                self._drivers.discard(driver)
                del self._closing[driver]

        if timer := self._idle.pop(driver, None):
            timer.cancel()
        if driver not in self._closing:
            self._closing[driver] = asyncio.create_task(close())
        return self._closing[driver]


def agent_home(setup: Setup, runtime: str) -> Path:
    """A home that belongs to no audience, for logging in and listing models."""
    return Folders(setup).home(Workspace(agent=setup.agent, audience="(none)"), runtime)


def _images(prompt: Prompt) -> Iterator[Attachment]:
    """The attachments that are images by content. OpenCode fails a turn over a mislabelled one."""
    for file in prompt.attachments:
        for media_type, signature in IMAGE_SIGNATURES.items():
            if re.match(signature, file.data):
                yield file.model_copy(update={"media_type": media_type})


async def _finish_despite_cancellation(work: asyncio.Future[Any]) -> None:
    """Wait for `work` even if cancelled, so that pressing Stop twice leaves no process behind."""
    cancelled = None
    while not work.done():
        try:
            await asyncio.wait([work])
        except asyncio.CancelledError as error:
            cancelled = error
    if cancelled:
        raise cancelled
    work.result()
