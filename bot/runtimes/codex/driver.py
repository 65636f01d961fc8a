"""One Codex process with one thread."""

import asyncio
import base64
import contextlib
import hashlib
import logging
import uuid
from pathlib import Path

from bot.runtimes.codex.account import share_login
from bot.runtimes.codex.items import diff_of, event_of, paths_of
from bot.runtimes.codex.server import AppServer, Json, RpcError
from bot.runtimes.codex.settings import dynamic_tools, thread_settings
from bot.runtimes.driver import CONTEXT_FULL, Driver, PreparedPrompt
from bot.runtimes.permissions import Action
from bot.runtimes.processes import GRACE_SECONDS
from bot.runtimes.protocol import (
    ContextFull,
    ModelChoice,
    RuntimeFailure,
    SessionLost,
    ToolFinished,
)
from bot.runtimes.setup import Setup

log = logging.getLogger(__name__)

NEW_INSTRUCTIONS = "These instructions replace the developer instructions given earlier:\n\n"

STATUSES = {
    "unauthorized": 401,
    "modelNotFound": 404,
    "rateLimitExceeded": 429,
    "usageLimitExceeded": 429,
    "internalServerError": 500,
    "serverOverloaded": 503,
}


class CodexDriver(Driver):
    title = "Codex"
    _server: AppServer
    _model: str

    def __init__(self, setup: Setup, home: Path) -> None:
        super().__init__(setup, home)
        self._turn_id: str | None = None
        self._items: dict[str, Json] = {}
        """The items in progress, by ID. A request for approval gives only its item's ID."""
        self._unread: dict[str, list[Json]] = {}
        """The steers that the model has not read yet, by ID."""
        self._open_requests: set[asyncio.Task[None]] = set()

    async def open(self) -> None:
        if self.process:
            return
        share_login(self.setup, self.home)
        await self._start()
        turn = self.active.turn
        settings = thread_settings(self.active, self._server.process.mark, self.home)
        if turn.native_id:
            try:
                opened = await self._server.request(
                    "thread/resume", threadId=turn.native_id, excludeTurns=True, **settings
                )
            except RpcError:
                raise SessionLost("Codex could not resume this session.") from None
        else:
            opened = await self._server.request(
                "thread/start",
                dynamicTools=dynamic_tools(turn.tools),
                environments=self._environments,
                **settings,
            )
        self.native_id = opened["thread"]["id"]
        self._model = opened["model"]
        await self._update_instructions()

    async def send(self, message: PreparedPrompt) -> None:
        await self._start_turn(_input(message))

    async def steer(self, message: PreparedPrompt) -> bool:
        name = uuid.uuid4().hex
        self._unread[name] = _input(message)
        try:
            await self._server.request(
                "turn/steer",
                threadId=self.native_id,
                expectedTurnId=self._turn_id,
                clientUserMessageId=name,
                input=self._unread[name],
            )
        except RpcError:
            del self._unread[name]
            return False
        return True

    async def follow(self) -> str:
        answer = plan = ""
        delivered: list[str] = []
        while True:
            message = await self._server.receive()
            method, params = message["method"], message.get("params") or {}
            if params.get("turnId") not in (None, self._turn_id):
                # Skip what belongs to an earlier turn: a late script, or usage repeated on resume.
                if "id" in message:
                    await self._server.reply(message, None)
                continue
            if "id" in message:
                task = asyncio.create_task(self._answer(message))
                self._open_requests.add(task)
                task.add_done_callback(self._open_requests.discard)
                continue
            if event := event_of(method, params):
                await self.active.host.emit(event)
            match method, params.get("item", {}):
                case "item/started", {"type": "userMessage"} as item:
                    delivered.append(item.get("clientId"))
                case "item/started", item:
                    self._items[item["id"]] = item
                    # Only the model's own output shows that it has read what came before.
                    while delivered:
                        self._unread.pop(delivered.pop(), None)
                case "item/completed", item:
                    self._items.pop(item["id"], None)
                    if item["type"] == "plan":
                        plan = item["text"]
                    elif item.get("questions"):
                        await self._answer_async_questions(item["questions"])
                    elif item["type"] == "agentMessage":
                        answer = item["text"]
                case "turn/completed", _:
                    self._turn_id = None
                    await self._finish_commands()
                    if params["turn"]["status"] != "completed":
                        raise self._failure(params["turn"].get("error") or {})
                    return plan or answer

    async def continue_with_unread(self) -> bool:
        missed, self._unread = self._unread, {}
        if missed:
            await self._start_turn([part for parts in missed.values() for part in parts])
        return bool(missed)

    async def catalogue(self) -> list[ModelChoice]:
        with contextlib.suppress(RuntimeFailure):
            share_login(self.setup, self.home)
        await self._start()
        return [
            ModelChoice(
                id=model["model"],
                efforts=tuple(e["reasoningEffort"] for e in model["supportedReasoningEfforts"]),
            )
            for model in (await self._server.request("model/list"))["data"]
        ]

    async def close(self) -> None:
        if not self.process:
            return
        for task in self._open_requests:
            task.cancel()
        if self._turn_id:
            with contextlib.suppress(TimeoutError, ConnectionError, RpcError):
                async with asyncio.timeout(GRACE_SECONDS):
                    await self._server.request(
                        "turn/interrupt", threadId=self.native_id, turnId=self._turn_id
                    )
        await self._server.close()

    @property
    def _environments(self) -> list[Json] | None:
        """Where Codex's own tools may act: None is this machine, and an empty list is nowhere."""
        return None if self.active.turn.own_tools else []

    async def _start(self) -> None:
        self._server = await AppServer.start(self.setup, self.home)
        self.process = self._server.process
        await self._server.initialize()

    async def _update_instructions(self) -> None:
        """Add changed instructions to the thread's history, as a resumed thread ignores them."""
        turn = self.active.turn
        digest = hashlib.sha256(turn.instructions.encode()).hexdigest()
        known = self.home / "instructions" / f"{self.native_id}.sha256"
        if turn.native_id and not (known.exists() and known.read_text() == digest):
            text = {"type": "input_text", "text": NEW_INSTRUCTIONS + turn.instructions}
            await self._server.request(
                "thread/inject_items",
                threadId=self.native_id,
                items=[{"type": "message", "role": "developer", "content": [text]}],
            )
        known.parent.mkdir(exist_ok=True)
        known.write_text(digest)

    async def _start_turn(self, parts: list[Json]) -> None:
        turn = self.active.turn
        started = await self._server.request(
            "turn/start",
            threadId=self.native_id,
            input=parts,
            summary="auto",
            environments=self._environments,
            collaborationMode={
                "mode": "plan" if turn.mode == "plan" else "default",
                "settings": {"model": self._model, "reasoning_effort": turn.effort},
            },
        )
        self._turn_id = started["turn"]["id"]

    async def _finish_commands(self) -> None:
        """Report unfinished commands as failed. Codex never ends one that its sandbox refused."""
        items, self._items = self._items, {}
        for name, item in items.items():
            if item["type"] == "commandExecution":
                output = "Refused by the sandbox, or still running."
                await self.active.host.emit(ToolFinished(id=name, output=output, failed=True))

    async def _answer_async_questions(self, questions: list[Json]) -> None:
        """Ask questions for which the model did not wait, and send it each answer as a steer."""
        for question in questions:
            answer = await self.active.ask(question["title"], question.get("options") or ())
            message = PreparedPrompt(f"{question['title']}\n{answer}")
            if not await self.steer(message):
                self._unread[uuid.uuid4().hex] = _input(message)

    async def _answer(self, request: Json) -> None:
        result = None
        try:
            result = await self._decide(request["method"], request["params"])
        except Exception as error:
            log.warning("%s failed: %s", request["method"], type(error).__name__)
        with contextlib.suppress(ConnectionError):
            await self._server.reply(request, result)

    async def _decide(self, method: str, params: Json) -> Json | None:
        """The reply to a request from Codex, or None for a kind that Roost does not serve."""
        active = self.active
        match method:
            case "item/tool/call":
                text = await active.call_tool(params["tool"], params["arguments"] or {})
                return {"success": True, "contentItems": [{"type": "inputText", "text": text}]}
            case "item/tool/requestUserInput":
                answers = {}
                for question in params["questions"]:
                    options = (option["label"] for option in question.get("options") or ())
                    answer = await active.ask(question["question"], options)
                    answers[question["id"]] = {"answers": [answer]}
                return {"answers": answers}
            case "item/commandExecution/requestApproval":
                elsewhere = params.get("cwd") != str(active.bounds.workspace)
                action = Action.command(params["command"], params.get("cwd") if elsewhere else None)
            case "item/fileChange/requestApproval":
                item = self._items[params["itemId"]]
                action = Action.write(paths_of(item), diff_of(item))
            case "mcpServer/elicitation/request":
                meta = params.get("_meta") or {}
                if meta.get("codex_approval_kind") != "mcp_tool_call":
                    return {"action": "decline"}
                action = self._mcp_action(params["serverName"], meta.get("tool_params") or {})
                return {"action": "accept" if await active.permit(action) else "decline"}
            case _:
                return None
        return {"decision": "accept" if await active.permit(action) else "decline"}

    def _mcp_action(self, server: str, arguments: Json) -> Action:
        """Describe an MCP call. Codex does not name the tool, so find it by its arguments."""
        tools = {
            item["tool"]
            for item in self._items.values()
            if item.get("server") == server and (item["arguments"] or {}) == arguments
        }
        return Action.tool("mcp", f"{server}.{' or '.join(sorted(tools))}", arguments)

    def _failure(self, error: Json) -> RuntimeFailure:
        match error.get("codexErrorInfo"):
            case "contextWindowExceeded":
                return ContextFull(CONTEXT_FULL)
            case dict(details):
                status = next(iter(details.values())).get("httpStatusCode")
            case kind:
                status = STATUSES.get(kind or "")
        if status == 401 and not self.setup.api_key:
            return RuntimeFailure(
                f"Codex's login was refused. Run `roost login --agent {self.setup.agent}`."
            )
        return self.model_failure(status, error.get("message") or "")


def _input(message: PreparedPrompt) -> list[Json]:
    images = [
        {
            "type": "image",
            "url": f"data:{image.media_type};base64,{base64.b64encode(image.data).decode()}",
        }
        for image in message.images
    ]
    return [{"type": "text", "text": message.text}, *images]
