"""A coding agent's process, and everything that it starts."""

import asyncio
import contextlib
import os
import secrets
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, BinaryIO, Self

MARK = "ROOST_PROCESS"
"""A variable that every descendant inherits, by which a detached or orphaned one is found."""

LINE_LIMIT = 512 * 1024 * 1024
"""The longest line of output, in bytes. A line may echo a message's images."""

GRACE_SECONDS = 2

TETHER = '(read _; kill 0) </dev/fd/{} >/dev/null & exec "$@"'
"""A shell wrapper that ends the process when a pipe from Roost closes, as after a `kill -9`."""


class Process:
    """A child process that is spoken to over its pipes, and stopped with all its descendants."""

    def __init__(
        self, child: asyncio.subprocess.Process, tether: BinaryIO, mark: str, born: float
    ) -> None:
        assert child.stdin and child.stdout
        self.stdin, self.stdout = child.stdin, child.stdout
        self.stderr = child.stderr
        self.mark = mark
        self.stopping = False
        self._child = child
        self._tether = tether
        self._born = born

    @classmethod
    async def start(
        cls,
        command: Sequence[str | Path],
        environment: Mapping[str, str],
        directory: Path,
        pass_fds: Sequence[int] = (),
        stderr: int = asyncio.subprocess.DEVNULL,  # An agent's quotes prompts and provider output.
    ) -> Self:
        mark = secrets.token_hex(8)
        born = time.time()
        theirs, ours = os.pipe()
        tether = os.fdopen(ours, "wb")
        try:
            child = await asyncio.create_subprocess_exec(
                *("/bin/sh", "-c", TETHER.format(theirs), "sh", *command),
                env={**environment, MARK: mark},
                cwd=directory,
                stdin=asyncio.subprocess.PIPE,
                stdout=asyncio.subprocess.PIPE,
                stderr=stderr,
                limit=LINE_LIMIT,
                pass_fds=(theirs, *pass_fds),
                start_new_session=True,  # Ctrl-C is for Roost, which then stops its runs in order.
            )
        except BaseException:
            tether.close()
            raise
        finally:
            os.close(theirs)
        return cls(child, tether, mark, born)

    @property
    def exit_code(self) -> int | None:
        return self._child.returncode

    async def write_line(self, line: str) -> None:
        self.stdin.write(line.rstrip("\n").encode() + b"\n")
        await self.stdin.drain()

    async def stop(self) -> None:
        """Return once the process and all that it started are dead."""
        self.stopping = True
        await asyncio.to_thread(self._stop_family)
        self._tether.close()
        self.stdin.close()
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(self._child.wait(), GRACE_SECONDS)

    def _stop_family(self) -> None:
        """Ask the process to end, then kill it and its descendants until none is left."""
        import psutil  # type: ignore[import-untyped, unused-ignore]

        def alive(process: psutil.Process) -> bool:
            with contextlib.suppress(psutil.Error):
                return bool(process.is_running() and process.status() != psutil.STATUS_ZOMBIE)
            return False

        family = self._family()
        leader = []
        if self.exit_code is None:
            with contextlib.suppress(psutil.Error):
                leader = [psutil.Process(self._child.pid)]
                family |= {*leader, *leader[0].children(recursive=True)}
                leader[0].terminate()  # Lets it save the session.
        deadline = time.monotonic() + GRACE_SECONDS
        while any(map(alive, leader)) and time.monotonic() < deadline:
            time.sleep(0.01)

        while family := set(filter(alive, family | self._family())):
            for process in list(family):
                try:
                    process.kill()
                except psutil.Error:  # Gone, or another user's after sudo.
                    family.remove(process)
            if not family:
                return
            time.sleep(0.01)

    def _family(self) -> set[Any]:
        """Every process that carries this one's mark in its environment."""
        import psutil

        family = set()
        for pid in psutil.pids():
            with contextlib.suppress(psutil.Error):
                process = psutil.Process(pid)
                # The kernel's start times are coarse.
                if (
                    process.create_time() > self._born - 2
                    and process.environ().get(MARK) == self.mark
                ):
                    family.add(process)
        return family
