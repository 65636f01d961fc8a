"""A turn's tools, and the rules for calling them.

On the bot's host they are all the host's. A connected machine adds those of its own MCP servers.
"""

import json
from collections.abc import Sequence
from functools import lru_cache
from math import ceil
from typing import TYPE_CHECKING, Any
from uuid import uuid4

from pydantic_ai import messages as ai
from pydantic_ai.tools import ToolDefinition

from bot.base.refusal import FORBIDDEN
from bot.runtimes.mcp.listing import Unavailable, describe_problem
from bot.runtimes.mcp.names import name_for
from bot.runtimes.permissions import Action
from bot.runtimes.protocol import (
    Approval,
    Host,
    Notice,
    Progress,
    Question,
    RuntimeFailure,
    ToolCall,
    ToolFinished,
    ToolSpec,
    ToolStarted,
    Turn,
)
from bot.runtimes.schemas import portable, without_references

if TYPE_CHECKING:
    from bot.runtimes.mcp.connection import Connection

ALLOWANCE = 100
"""Calls that a run may make before it asks, and after each yes."""

Result = tuple[str, bool]
"""A call's output, and whether it failed."""


class Toolbox:
    def __init__(self, turn: Turn, host: Host, servers: Sequence["Connection"]) -> None:
        self._mode = turn.mode
        self._host = host
        self._remote = {
            name_for(server.name, tool.name): (server, tool)
            for server in servers
            for tool in server.tools
        }
        self.definitions = [
            *(_define(tool.name, tool) for tool in turn.tools),
            *(_define(name, tool) for name, (_, tool) in self._remote.items()),
        ]
        self._made = turn.calls_made
        self._allowed = ALLOWANCE * max(1, ceil(self._made / ALLOWANCE))
        self._declined = False

    def check_allowance(self, calls: Sequence[ai.ToolCallPart]) -> None:
        """Fail the run if the model calls tools again after it was told to stop and answer."""
        if calls and self._declined:
            raise RuntimeFailure(
                f"Stopped after {self._made} tool calls, as more were not approved. "
                "Ask for a smaller step."
            )

    async def call(self, call: ai.ToolCallPart) -> ai.ToolReturnPart:
        id = call.tool_call_id
        name = call.tool_name
        if await self._may_call_more():
            self._made += 1
            await self._host.emit(ToolStarted(id=id, name=name, input=call.args_as_json_str()))
            output, failed = await self._run(call)
            await self._host.emit(ToolFinished(id=id, output=output, failed=failed))
        else:
            output, _ = _refusal(FORBIDDEN, "No more tool calls. Answer with what you have.")
        return ai.ToolReturnPart(name, output, id)

    async def _may_call_more(self) -> bool:
        """Whether another call may run. Asks a person each time the allowance is used up."""
        if self._made == self._allowed and not self._declined:
            details = f"This run has made {self._made} tool calls. Allow up to {ALLOWANCE} more?"
            if await self._host.approve(Approval(id=uuid4().hex, title="Go on?", details=details)):
                self._allowed += ALLOWANCE
            else:
                self._declined = True
        return not self._declined

    async def _run(self, call: ai.ToolCallPart) -> Result:
        try:
            arguments = call.args_as_dict(raise_if_invalid=True)
        except (ValueError, AssertionError):
            return _refusal("INVALID_ARGUMENTS", "Give the arguments as one valid JSON object.")
        if call.tool_name in self._remote:
            return await self._run_remote(*self._remote[call.tool_name], arguments)
        own = ToolCall(id=call.tool_call_id, name=call.tool_name, arguments=arguments)
        output = await self._host.call_tool(own)
        return output, output.startswith('{"error":')

    async def _run_remote(
        self, server: "Connection", tool: ToolSpec, arguments: dict[str, Any]
    ) -> Result:
        # A server's own claim that a tool only reads is a hint, which no mode relies on.
        if self._mode == "plan":
            return _refusal(FORBIDDEN, "Plan mode changes nothing. Put this step in the plan.")
        if self._mode == "ask":
            action = Action.tool("mcp", f"{tool.name} on {server.name}", arguments)
            approval = Approval(id=uuid4().hex, title=action.title, details=action.details)
            if not await self._host.approve(approval):
                return _refusal("DECLINED", "It was not approved, so it did not run.")

        async def ask(question: str, options: Sequence[str]) -> str | None:
            return await self._host.ask(
                Question(id=uuid4().hex, question=question, options=tuple(options))
            )

        try:
            output = await server.call(
                tool.name, arguments, lambda: self._host.emit(Progress()), ask
            )
        except Unavailable as error:
            notice = describe_problem(server.setup.server, error.problem)
            await self._host.emit(Notice(text=notice, lasting=True))
            return "The tool's server gave no answer. The call may have taken effect.", True
        unseen = "\n(The tool also gave image content, which cannot be shown.)"
        return output.text + unseen * bool(output.images), output.failed


def _refusal(code: str, message: str) -> Result:
    return json.dumps({"error": code, "message": message}), True


def _define(name: str, tool: ToolSpec) -> ToolDefinition:
    schema = _inlined(json.dumps(tool.parameters))
    return ToolDefinition(
        name=name, description=tool.description, parameters_json_schema=schema, strict=False
    )


@lru_cache(maxsize=512)
def _inlined(schema: str) -> dict[str, Any]:
    """Repair a schema, and expand its `$ref`s, which local servers do not show to a model."""
    return without_references(portable(json.loads(schema)))
