"""One OpenCode process. It is slow to start, so it serves one session after another."""

import asyncio
import base64
import contextlib
import json
import re
import secrets
import shutil
import socket
import tempfile
from pathlib import Path
from typing import Any, cast

import acp
import aiohttp
from acp import schema

from bot.runtimes.driver import CONTEXT_FULL, ActiveTurn, Driver, PreparedPrompt, server_failed
from bot.runtimes.environment import child_environment, git_identity
from bot.runtimes.opencode import settings
from bot.runtimes.opencode.client import Client, Listener
from bot.runtimes.opencode.shell import Shell
from bot.runtimes.opencode.tool_server import ToolServer
from bot.runtimes.processes import GRACE_SECONDS, Process
from bot.runtimes.protocol import (
    ContextFull,
    ModelChoice,
    Notice,
    RuntimeFailure,
    SessionLost,
    Usage,
)
from bot.runtimes.setup import Setup

MESSAGE_HEADING = "Message:\n"
"""Goes before text that starts with a slash, which OpenCode would take for its own command."""


class OpenCodeDriver(Driver):
    title = "OpenCode"
    _agent: acp.core.ClientSideConnection
    _listener: Listener
    _session: str

    def __init__(self, setup: Setup, home: Path) -> None:
        super().__init__(setup, home)
        self._folder = Path(tempfile.mkdtemp(prefix="process-", dir=home))
        self._instructions = self._folder / "instructions.md"
        self._shell = Shell(self._folder)
        self._client = Client()
        self._tools: ToolServer | None = None
        self._password = secrets.token_urlsafe()
        self._port = 0
        self._prompts: list[asyncio.Task[schema.PromptResponse]] = []
        self._last_steer: tuple[PreparedPrompt, str | None] | None = None
        self._spent = Usage()

    def can_take(self, active: ActiveTurn) -> bool:
        fixed = {"workspace", "model", "tools", "own_tools", "mcp_servers"}
        before = self.active.turn.model_dump(include=fixed)
        return (
            active.bounds == self.active.bounds and active.turn.model_dump(include=fixed) == before
        )

    async def open(self) -> None:
        turn = self.active.turn
        directory = self.active.bounds.workspace
        self._instructions.write_text(turn.instructions, encoding="utf-8")  # Read at every step.
        if not self.process:
            config = settings.model_settings(self.setup, turn.model)
            self._tools = ToolServer(turn.tools, lambda *call: self.active.call_tool(*call))
            servers = [*turn.mcp_servers, await self._tools.start()]
            config |= settings.turn_settings(turn, servers, self._instructions, self._shell.path)
            await self._start(turn.workspace.agent, directory, config)
        try:
            await self._open_session(str(directory))
        except acp.RequestError as error:
            raise RuntimeFailure(
                f"OpenCode refused the session (code {error.code}). Check `model` and `effort`."
            ) from None
        self.native_id = self._session
        self._spent = await self._tokens_spent()

    async def send(self, message: PreparedPrompt) -> None:
        self._listener = self._client.listener = Listener(self.active, self._shell)
        assert self._tools
        self._tools.in_turn = True
        self._prompt(message)

    async def steer(self, message: PreparedPrompt) -> bool:
        """Send a second prompt. ACP has no steering, but OpenCode joins it to the turn."""
        self._last_steer = message, self._listener.message_id
        self._prompt(message)
        return True

    async def follow(self) -> str:
        await self._report_failed_servers()
        while True:
            if event := await self._listener.events.get():
                await self.active.host.emit(event)
                continue
            prompt = next(prompt for prompt in self._prompts if prompt.done())
            self._prompts.remove(prompt)
            try:
                response = prompt.result()
            except acp.RequestError:
                await self._report_usage(None)
                raise await self._failure() from None
            if not self._prompts:
                await self._report_usage(response.usage)
                return self._listener.answer

    async def continue_with_unread(self) -> bool:
        if not self._prompts and self._last_steer:
            # A prompt that arrives as the turn ends is stored, but gets no reply.
            message, last_reply = self._last_steer
            self._last_steer = None
            if last_reply == self._listener.message_id:
                self._prompt(message)
        if not self._prompts and self._tools:
            self._client.listener = None
            self._tools.in_turn = False
        return bool(self._prompts)

    async def catalogue(self) -> list[ModelChoice]:
        if settings.provider_of(self.setup) == settings.GATEWAY:
            return []
        await self._start(self.setup.agent, self.home, settings.model_settings(self.setup, None))
        return [
            ModelChoice(id=name, efforts=tuple(model.get("variants") or ()))
            for provider in (await self._get("/config/providers"))["providers"]
            for name, model in provider["models"].items()
        ]

    async def close(self) -> None:
        self._client.listener = None
        if self.process:
            if self._prompts:
                with contextlib.suppress(ConnectionError):
                    await self._agent.cancel(session_id=self._session)
                    await asyncio.wait(self._prompts, timeout=GRACE_SECONDS)
            await self.process.stop()
            with contextlib.suppress(ConnectionError):
                await self._agent.close()
            await asyncio.gather(*self._prompts, return_exceptions=True)
        if self._tools:
            await self._tools.close()
        shutil.rmtree(self._folder, ignore_errors=True)

    async def _start(self, author: str, directory: Path, config: dict[str, Any]) -> None:
        if (binary := shutil.which("opencode")) is None:
            raise RuntimeFailure(
                "OpenCode is not installed. Run `npm install -g opencode-ai`, then retry."
            )
        # In a file, the key is in no environment that a command could print.
        config_file = self._folder / "opencode.json"
        # OpenCode would replace `{file:path}` in any value, such as a model's name, with the file.
        config_file.write_text(re.sub(r"\{(?=env:|file:)", r"\\u007b", json.dumps(config)))
        environment = child_environment(self.home, settings.SWITCHES)
        # Roost's tools are on loopback, which a proxy cannot reach and must not see.
        direct = [environment.get("no_proxy") or environment.get("NO_PROXY"), "127.0.0.1"]
        environment |= {
            **dict.fromkeys(("NO_PROXY", "no_proxy"), ",".join(filter(None, direct))),
            **git_identity(author),
            "OPENCODE_CONFIG": str(config_file),
            # It always serves an HTTP API on loopback, which is otherwise open to anyone.
            "OPENCODE_SERVER_PASSWORD": self._password,
        }
        with socket.create_server(("127.0.0.1", 0)) as spare:
            self._port = spare.getsockname()[1]
        command = [binary, "acp", "--hostname=127.0.0.1", f"--port={self._port}"]
        self.process = await Process.start(command, environment, directory)
        client = cast(acp.Client, self._client)
        self._agent = acp.connect_to_agent(
            client, self.process.stdin, self.process.stdout, use_unstable_protocol=True
        )
        await self._agent.initialize(protocol_version=acp.PROTOCOL_VERSION)

    async def _open_session(self, directory: str) -> None:
        turn = self.active.turn
        opened: schema.NewSessionResponse | schema.ResumeSessionResponse
        if turn.native_id:
            self._session = turn.native_id
            try:
                opened = await self._agent.resume_session(self._session, directory, mcp_servers=[])
            except acp.RequestError:
                raise SessionLost("OpenCode could not resume this session.") from None
        else:
            opened = await self._agent.new_session(directory, mcp_servers=[])
            self._session = opened.session_id
        choices = {"mode": "plan" if turn.mode == "plan" else "build"}
        if turn.model:
            choices["model"] = settings.model_id(self.setup, turn.model)
        options = opened.config_options
        for name, value in choices.items():
            options = (
                await self._agent.set_config_option(name, self._session, value)
            ).config_options
        if any(option.id == "effort" for option in options or ()):
            await self._agent.set_config_option("effort", self._session, turn.effort or "default")

    def _prompt(self, message: PreparedPrompt) -> None:
        events = self._listener.events
        self._prompts.append(asyncio.create_task(self._deliver(message)))
        self._prompts[-1].add_done_callback(lambda _: events.put_nowait(None))

    async def _deliver(self, message: PreparedPrompt) -> schema.PromptResponse:
        """Send a prompt and wait for its end. If OpenCode refuses its images, send it without."""
        heading = MESSAGE_HEADING if message.text.lstrip().startswith("/") else ""
        blocks: list[Any] = [schema.TextContentBlock(type="text", text=heading + message.text)]
        for image in message.images:
            data = base64.b64encode(image.data).decode()
            blocks.append(
                schema.ImageContentBlock(type="image", data=data, mime_type=image.media_type)
            )
        before = self._listener.output_count
        try:
            return await self._agent.prompt(self._session, blocks)
        except acp.RequestError as error:
            # This is how it refuses a damaged image, before the model has seen the message.
            refused = error.data == {"service": "session"} and self._listener.output_count == before
            if not (message.images and refused):
                raise
        names = " or ".join(image.name for image in message.images)
        notice = f"OpenCode could not read the image {names}, and went on without images."
        self._listener.events.put_nowait(Notice(text=notice, lasting=True))
        return await self._deliver(PreparedPrompt(f"{message.text}\n\n{notice}"))

    async def _report_failed_servers(self) -> None:
        if self.active.turn.mcp_servers:
            for name, server in (await self._get("/mcp")).items():
                if server["status"] != "connected":
                    await self.active.host.emit(server_failed(name))

    async def _report_usage(self, last_step: schema.Usage | None) -> None:
        before = self._spent
        self._spent = await self._tokens_spent()
        usage = Usage(
            input_tokens=self._spent.input_tokens - before.input_tokens,
            cached_tokens=self._spent.cached_tokens - before.cached_tokens,
            output_tokens=self._spent.output_tokens - before.output_tokens,
            context_used=last_step.total_tokens if last_step else None,
            context_window=self._listener.context_window,
        )
        await self.active.host.emit(usage)

    async def _tokens_spent(self) -> Usage:
        """The tokens read and written by the whole session. ACP reports only the last step's."""
        tokens = (await self._get(f"/session/{self._session}"))["tokens"]
        return Usage(
            input_tokens=tokens["input"] + sum(tokens["cache"].values()),
            cached_tokens=tokens["cache"]["read"],
            output_tokens=tokens["output"] + tokens["reasoning"],
        )

    async def _failure(self) -> RuntimeFailure:
        """The failure of the last step, from the session, since ACP gives no HTTP status."""
        messages = await self._get(f"/session/{self._session}/message?limit=1")
        cause = (messages[-1]["info"].get("error") if messages else None) or {}
        if cause.get("name") == "ContextOverflowError":
            return ContextFull(CONTEXT_FULL)
        data = cause.get("data", {})
        return self.model_failure(data.get("statusCode"), data.get("message", ""))

    async def _get(self, path: str) -> Any:
        """Read from OpenCode's own HTTP API."""
        url = f"http://127.0.0.1:{self._port}{path}"
        token = base64.b64encode(f"opencode:{self._password}".encode()).decode()
        try:
            async with aiohttp.request(
                "GET", url, headers={"Authorization": f"Basic {token}"}, raise_for_status=True
            ) as response:
                return await response.json()
        except aiohttp.ClientError:
            raise ConnectionError from None
