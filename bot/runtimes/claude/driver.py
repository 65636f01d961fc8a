"""One Claude Code process with one session."""

import asyncio
import base64
import contextlib
import json
import shutil
import tempfile
import uuid
from collections.abc import AsyncIterator, Iterator
from pathlib import Path
from typing import Any

import claude_agent_sdk as sdk

from bot.runtimes.claude.launch import SCRATCH_ROOT, Pipes, launch, turn_flags
from bot.runtimes.claude.tools import QUESTION_TOOL, action_of, display_name
from bot.runtimes.driver import (
    CONTEXT_FULL,
    ROOST_SERVER,
    Driver,
    PreparedPrompt,
    missing_key,
    server_failed,
)
from bot.runtimes.protocol import (
    ContextFull,
    Event,
    ModelChoice,
    Notice,
    Progress,
    Reasoning,
    SessionLost,
    Text,
    ToolFinished,
    ToolSpec,
    ToolStarted,
    Usage,
)
from bot.runtimes.setup import Setup

INPUT_TOKENS = ("input_tokens", "cache_read_input_tokens", "cache_creation_input_tokens")


class ClaudeDriver(Driver):
    title = "Claude Code"

    def __init__(self, setup: Setup, home: Path) -> None:
        super().__init__(setup, home)
        self._folder = Path(tempfile.mkdtemp(prefix="process-", dir=home))
        self._scratch = Path(tempfile.mkdtemp(prefix="roost-", dir=SCRATCH_ROOT))
        self._client = sdk.ClaudeSDKClient()
        self._unread: set[str] = set()
        """The IDs of the prompts that no result has covered yet."""
        self._item = ""
        self._tokens: dict[str, Any] = {}
        self._answering_model: str | None = None
        self._context_used: int | None = None

    async def open(self) -> None:
        if self.process:
            return
        turn = self.active.turn
        if not self.setup.api_key and not self.setup.base_url:
            raise missing_key(self.title, self.setup.api_key_env or "ANTHROPIC_API_KEY")
        self.native_id = turn.native_id or str(uuid.uuid4())
        tools = [self._roost_tool(tool) for tool in turn.tools]
        options = sdk.ClaudeAgentOptions(
            can_use_tool=self._can_use_tool,
            mcp_servers={ROOST_SERVER: sdk.create_sdk_mcp_server(ROOST_SERVER, tools=tools)},
            # A snapshot would keep the old instructions after a resume.
            system_prompt={"type": "preset", "preset": "claude_code", "snapshot": False},
            # Otherwise `@/path` inlines any file, and `/word` is a command.
            verbatim_prompts=True,
        )
        flags = turn_flags(self.active, self.native_id, self._folder)
        await self._connect(turn.workspace.agent, self.active.bounds.workspace, flags, options)

    async def send(self, message: PreparedPrompt) -> None:
        images = [
            {
                "type": "image",
                "source": {
                    "type": "base64",
                    "media_type": image.media_type,
                    "data": base64.b64encode(image.data).decode(),
                },
            }
            for image in message.images
        ]
        name = str(uuid.uuid4())
        content = [*images, {"type": "text", "text": message.text}]

        async def messages() -> AsyncIterator[dict[str, Any]]:
            yield {"type": "user", "uuid": name, "message": {"role": "user", "content": content}}

        self._unread.add(name)
        await self._client.query(messages())

    async def steer(self, message: PreparedPrompt) -> bool:
        await self.send(message)
        return True

    async def follow(self) -> str:
        async for message in self._messages():
            for event in self._events(message):
                await self.active.host.emit(event)
            if isinstance(message, sdk.ResultMessage):
                if message.terminal_reason in ("prompt_too_long", "blocking_limit"):
                    raise ContextFull(CONTEXT_FULL)
                if message.is_error:
                    raise self.model_failure(message.api_error_status, message.result or "")
                self._unread.difference_update(message.user_message_uuids or ())
                return message.result or ""
        raise ConnectionError

    async def continue_with_unread(self) -> bool:
        """Whether a steer is unread. Claude Code starts a further turn for it by itself."""
        return bool(self._unread)

    async def catalogue(self) -> list[ModelChoice]:
        await self._connect(self.setup.agent, self.home, ["--tools="], sdk.ClaudeAgentOptions())
        return [
            ModelChoice(id=model["value"], efforts=tuple(model.get("supportedEffortLevels", ())))
            for model in (await self._client.get_server_info() or {})["models"]
        ]

    async def close(self) -> None:
        # Not `interrupt()`, after which Claude Code would go on to a pending steer.
        if self.process:
            await self.process.stop()
        await self._client.disconnect()
        for folder in self._folder, self._scratch:
            await asyncio.to_thread(shutil.rmtree, folder, ignore_errors=True)

    async def _connect(
        self, author: str, directory: Path, flags: list[str], options: sdk.ClaudeAgentOptions
    ) -> None:
        self.process = await launch(self.setup, author, self.home, self._scratch, directory, flags)
        self._client = sdk.ClaudeSDKClient(options, Pipes(self.process))
        try:
            await self._client.connect()
        except sdk.ResultError:
            raise SessionLost("Claude Code could not resume this session.") from None
        except sdk.ClaudeSDKError:
            raise ConnectionError from None

    async def _messages(self) -> AsyncIterator[sdk.Message]:
        with contextlib.suppress(sdk.ProcessError):
            async for message in self._client.receive_messages():
                yield message

    def _roost_tool(self, spec: ToolSpec) -> sdk.SdkMcpTool[Any]:
        async def call(arguments: dict[str, Any]) -> dict[str, Any]:
            text = await self.active.call_tool(spec.name, arguments)
            return {"content": [{"type": "text", "text": text}]}

        # Without both keys, the SDK takes a schema for a table of Python types.
        schema = {"type": "object", "properties": {}} | spec.parameters
        whole = sdk.ToolAnnotations(maxResultSizeChars=500_000)
        return sdk.SdkMcpTool(spec.name, spec.description, schema, call, whole)

    async def _can_use_tool(
        self, tool: str, given: dict[str, Any], _: sdk.ToolPermissionContext
    ) -> sdk.PermissionResult:
        """Answer Claude Code's permission callback, through which its questions also come."""
        active = self.active
        if tool == QUESTION_TOOL:
            answers = {}
            for question in given["questions"]:
                options = (option["label"] for option in question["options"])
                answers[question["question"]] = await active.ask(question["question"], options)
            return sdk.PermissionResultAllow(updated_input=given | {"answers": answers})
        if await active.permit(action_of(tool, given)):
            return sdk.PermissionResultAllow()
        planning = active.turn.mode == "plan"
        return sdk.PermissionResultDeny(message="Not in plan mode." if planning else "Declined.")

    def _events(self, message: sdk.Message) -> Iterator[Event]:
        match message:
            case sdk.StreamEvent():
                yield from self._stream_events(message.event)
            case sdk.AssistantMessage() | sdk.UserMessage():
                yield from filter(None, map(_tool_event, message.content))
            case sdk.SystemMessage(subtype="api_retry", data={"error_status": 401}):
                raise self.model_failure(401)  # It would try the same key for minutes.
            case sdk.SystemMessage(subtype="api_retry"):
                yield Notice(text="The model request failed. Claude Code is retrying.")
            case sdk.SystemMessage(subtype="init"):
                for server in message.data["mcp_servers"]:
                    if server["status"] == "failed":
                        yield server_failed(server["name"])
            case sdk.ResultMessage(model_usage=dict(models)) if models:
                window = max(model["contextWindow"] for model in models.values())
                yield Usage(context_used=self._context_used, context_window=window)

    def _stream_events(self, event: dict[str, Any]) -> Iterator[Event]:
        match event:
            case {"type": "message_start", "message": {"usage": tokens} as message}:
                self._tokens = tokens
                self._answering_model = message.get("model")
            case {"type": "content_block_start"}:
                self._item = uuid.uuid4().hex
            case {"delta": {"type": "text_delta", "text": text}}:
                yield Text(item=self._item, text=text)
            case {"delta": {"type": "thinking_delta", "thinking": text}}:
                yield Reasoning(text=text)
            case {"delta": {"type": "input_json_delta", "partial_json": text}}:
                yield Progress(characters=len(text))
            case {"type": "message_delta", "usage": tokens}:
                fresh, cached, stored = (
                    tokens.get(kind) or self._tokens.get(kind) or 0 for kind in INPUT_TOKENS
                )
                read = fresh + cached + stored
                written = tokens["output_tokens"]
                self._context_used = read + written
                yield Usage(
                    input_tokens=read,
                    cached_tokens=cached,
                    cache_write_tokens=stored,
                    output_tokens=written,
                    context_used=read + written,
                    model=self._answering_model,
                )


def _tool_event(block: object) -> Event | None:
    match block:
        case sdk.ToolUseBlock():
            given = json.dumps(block.input, ensure_ascii=False)
            shown = block.input.get("command", given) if block.name == "Bash" else given
            return ToolStarted(id=block.id, name=display_name(block.name), input=str(shown))
        case sdk.ToolResultBlock():
            output = block.content or ""
            if not isinstance(output, str):
                output = "\n".join(part["text"] for part in output if "text" in part)
            return ToolFinished(id=block.tool_use_id, output=output, failed=bool(block.is_error))
    return None
