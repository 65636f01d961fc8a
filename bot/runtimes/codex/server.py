"""A JSON-RPC client for one `codex app-server` process."""

import asyncio
import itertools
import json
import logging
import os
import shutil
from pathlib import Path
from typing import Any, Self

from bot.runtimes.codex.settings import KEY_VARIABLE, process_settings
from bot.runtimes.environment import child_environment
from bot.runtimes.processes import Process
from bot.runtimes.protocol import RuntimeFailure
from bot.runtimes.setup import Setup

log = logging.getLogger(__name__)

Json = dict[str, Any]


class RpcError(RuntimeFailure):
    """Codex answered a request with an error."""

    def __init__(self, method: str, code: int) -> None:
        super().__init__(f"Codex refused `{method}` (code {code}). Check the agent's settings.")


class AppServer:
    def __init__(self, process: Process) -> None:
        self.process = process
        self._ids = itertools.count()
        self._replies: dict[int, asyncio.Future[Json | None]] = {}
        self._inbox: asyncio.Queue[Json | None] = asyncio.Queue()
        self._reader = asyncio.create_task(self._read())

    @classmethod
    async def start(cls, setup: Setup, home: Path) -> Self:
        import codex_cli_bin

        environment = child_environment(home, {"CODEX_HOME": str(home), "PATH": _search_path()})
        if setup.api_key:
            environment[KEY_VARIABLE] = setup.api_key
        command = [codex_cli_bin.bundled_codex_path()]
        for key, value in process_settings(setup, home).items():
            command += ["-c", f"{key}={json.dumps(value)}"]
        return cls(await Process.start([*command, "app-server"], environment, home))

    async def initialize(self) -> None:
        await self.request(
            "initialize",
            clientInfo={"name": "roost", "version": "1"},
            capabilities={"experimentalApi": True},
        )
        await self._write(method="initialized")

    async def request(self, method: str, **params: Any) -> Json:
        """Call a method. Raises `RpcError`, or `ConnectionError` if the process has died."""
        if self._reader.done():
            raise ConnectionError
        number = next(self._ids)
        self._replies[number] = asyncio.get_running_loop().create_future()
        try:
            await self._write(id=number, method=method, params=params)
            reply = await self._replies[number]
        finally:
            del self._replies[number]
        if reply is None:
            raise ConnectionError
        if "error" in reply:
            log.info("codex refused %s: %s", method, reply["error"]["code"])
            raise RpcError(method, reply["error"]["code"])
        result: Json = reply["result"]
        return result

    async def receive(self) -> Json:
        """The next notification, or request if it has an `id`."""
        if (message := await self._inbox.get()) is None:
            self._inbox.put_nowait(None)
            raise ConnectionError
        return message

    async def reply(self, request: Json, result: Json | None) -> None:
        """Answer a request from Codex. A result of None refuses it."""
        if result is None:
            await self._write(id=request["id"], error={"code": -32601, "message": "Not available"})
        else:
            await self._write(id=request["id"], result=result)

    async def close(self) -> None:
        await self.process.stop()
        self._reader.cancel()
        await asyncio.wait([self._reader])

    async def _write(self, **message: Any) -> None:
        await self.process.write_line(json.dumps(message))

    async def _read(self) -> None:
        try:
            while (line := await self.process.stdout.readline()).endswith(b"\n"):
                message = json.loads(line)
                if "method" in message:
                    self._inbox.put_nowait(message)
                elif (reply := self._replies.get(message["id"])) and not reply.done():
                    reply.set_result(message)
        finally:
            self._inbox.put_nowait(None)
            for reply in self._replies.values():
                if not reply.done():
                    reply.set_result(None)


def _search_path() -> str:
    """The PATH for Codex, with its bundled programs."""
    import codex_cli_bin

    folders = [*os.get_exec_path(), codex_cli_bin.bundled_path_dir()]
    # Codex prefers the machine's bubblewrap. With one older than 0.9, it starts each command
    # through a link in its home, which the sandbox may have to hide.
    if (bwrap := shutil.which("bwrap")) and b"--argv0" not in Path(bwrap).read_bytes():
        folders.insert(0, codex_cli_bin.bundled_package_dir() / "codex-resources")
    return os.pathsep.join(str(folder) for folder in folders if folder)
