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
from bot.runtimes.codex.server import AppServer, Json, Refused
from bot.runtimes.codex.settings import dynamic_tools, thread_settings
from bot.runtimes.permissions import Action
from bot.runtimes.processes import GRACE_SECONDS
from bot.runtimes.protocol import ModelChoice, Overflow, RuntimeFailure, SessionLost, ToolFinished
from bot.runtimes.setup import Setup
from bot.runtimes.worker import OVERFLOW, Message, Worker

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


class CodexWorker(Worker):
    title = "Codex"
    _server: AppServer
    _model: str

    def __init__(self, setup: Setup, home: Path) -> None:
        super().__init__(setup, home)
        self._turn_id: str | None = None
        self._items: dict[str, Json] = {}
        """Those in progress. A request for approval names its item, but does not describe it."""
        self._unread: dict[str, list[Json]] = {}
        self._answering: set[asyncio.Task[None]] = set()

    async def open(self) -> None:
        if self.process:
            return
        share_login(self.setup, self.home)
        await self._start()
        turn = self.job.turn
        settings = thread_settings(self.job, self._server.process.mark, self.home)
        if turn.native_id:
            try:
                opened = await self._server.request(
                    "thread/resume", threadId=turn.native_id, excludeTurns=True, **settings
                )
            except Refused:
                raise SessionLost("Codex could not resume this session.") from None
        else:
            opened = await self._server.request(
                "thread/start",
                dynamicTools=dynamic_tools(turn.tools),
                environments=self._environments,
                **settings,
            )
        self.native_id, self._model = opened["thread"]["id"], opened["model"]
        await self._update_instructions()

    async def send(self, message: Message) -> None:
        await self._start_turn(_input(message))

    async def steer(self, message: Message) -> bool:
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
        except Refused:
            del self._unread[name]
            return False
        return True

    async def follow(self) -> str:
        answer, plan = "", ""
        delivered: list[str] = []
        while True:
            message = await self._server.receive()
            method, params = message["method"], message.get("params") or {}
            if params.get("turnId") not in (None, self._turn_id):
                # From a script that outlived its turn, or the usage that a resume repeats.
                if "id" in message:
                    await self._server.reply(message, None)
                continue
            if "id" in message:
                task = asyncio.create_task(self._answer(message))
                self._answering.add(task)
                task.add_done_callback(self._answering.discard)
                continue
            if event := event_of(method, params):
                await self.job.host.emit(event)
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
                        await self._answer_aside(item["questions"])
                    elif item["type"] == "agentMessage":
                        answer = item["text"]
                case "turn/completed", _:
                    self._turn_id = None
                    await self._finish_commands()
                    if params["turn"]["status"] != "completed":
                        raise self._failure(params["turn"].get("error") or {})
                    return plan or answer

    async def carry_on(self) -> bool:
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
        for task in self._answering:
            task.cancel()
        if self._turn_id:
            with contextlib.suppress(TimeoutError, ConnectionError, Refused):
                async with asyncio.timeout(GRACE_SECONDS):
                    await self._server.request(
                        "turn/interrupt", threadId=self.native_id, turnId=self._turn_id
                    )
        await self._server.close()

    @property
    def _environments(self) -> list[Json] | None:
        """With none, no tool of Codex's can touch the machine. None means the local one."""
        return None if self.job.turn.own_tools else []

    async def _start(self) -> None:
        self._server = await AppServer.start(self.setup, self.home)
        self.process = self._server.process
        await self._server.initialize()

    async def _update_instructions(self) -> None:
        """A resumed thread ignores new instructions, so they are added to its history."""
        turn = self.job.turn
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
        turn = self.job.turn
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
        """Codex never completes a command that its sandbox refused."""
        items, self._items = self._items, {}
        for name, item in items.items():
            if item["type"] == "commandExecution":
                output = "Refused by the sandbox, or still running."
                await self.job.host.emit(ToolFinished(id=name, output=output, failed=True))

    async def _answer_aside(self, questions: list[Json]) -> None:
        """Newer models can ask without waiting. The answer reaches them as a message."""
        for question in questions:
            answer = await self.job.ask(question["title"], question.get("options") or ())
            message = Message(f"{question['title']}\n{answer}")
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
        job = self.job
        match method:
            case "item/tool/call":
                text = await job.call_tool(params["tool"], params["arguments"] or {})
                return {"success": True, "contentItems": [{"type": "inputText", "text": text}]}
            case "item/tool/requestUserInput":
                answers = {}
                for question in params["questions"]:
                    options = (option["label"] for option in question.get("options") or ())
                    answer = await job.ask(question["question"], options)
                    answers[question["id"]] = {"answers": [answer]}
                return {"answers": answers}
            case "item/commandExecution/requestApproval":
                elsewhere = params.get("cwd") != str(job.bounds.workspace)
                action = Action.command(params["command"], params.get("cwd") if elsewhere else None)
            case "item/fileChange/requestApproval":
                item = self._items[params["itemId"]]
                action = Action.write(paths_of(item), diff_of(item))
            case "mcpServer/elicitation/request":
                meta = params.get("_meta") or {}
                if meta.get("codex_approval_kind") != "mcp_tool_call":
                    return {"action": "decline"}
                action = self._mcp_action(params["serverName"], meta.get("tool_params") or {})
                return {"action": "accept" if await job.permit(action) else "decline"}
            case _:
                return None
        return {"decision": "accept" if await job.permit(action) else "decline"}

    def _mcp_action(self, server: str, arguments: Json) -> Action:
        tools = {
            item["tool"]
            for item in self._items.values()
            if item.get("server") == server and (item["arguments"] or {}) == arguments
        }
        return Action.tool("mcp", f"{server}.{' or '.join(sorted(tools))}", arguments)

    def _failure(self, error: Json) -> RuntimeFailure:
        match error.get("codexErrorInfo"):
            case "contextWindowExceeded":
                return Overflow(OVERFLOW)
            case dict(details):
                status = next(iter(details.values())).get("httpStatusCode")
            case kind:
                status = STATUSES.get(kind or "")
        if status == 401 and not self.setup.api_key:
            return RuntimeFailure(
                f"Codex's login was refused. Run `roost login --agent {self.setup.agent}`."
            )
        return self.model_failure(status)


def _input(message: Message) -> list[Json]:
    images = [
        {
            "type": "image",
            "url": f"data:{image.media_type};base64,{base64.b64encode(image.data).decode()}",
        }
        for image in message.images
    ]
    return [{"type": "text", "text": message.text}, *images]
