"""The bot's side: a `Runtime` whose turns execute on a connected machine."""

import asyncio
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, TypeVar

from bot.runtimes.protocol import (
    Abilities,
    Approval,
    Host,
    Interrupted,
    ModelChoice,
    Offline,
    Outcome,
    Prompt,
    Question,
    RuntimeFailure,
    Started,
    ToolCall,
    Turn,
    Workspace,
)
from bot.runtimes.remote import wire
from bot.runtimes.remote.link import Link, Socket
from bot.runtimes.worktrees import Worktree
from platforms.parts import shorten

T = TypeVar("T")

ANSWER_SECONDS = 300
"""How long a machine may take over any request but a turn, which the run itself times."""
MAX_CAUSE = 1_000


@dataclass
class _AssignedTurn:
    """A turn that a machine is executing, and so may send events and requests for."""

    host: Host
    started: bool = False
    requests: set[asyncio.Task[Any] | None] = field(default_factory=set)


class MachineLink(Link):
    """The bot's end of a link. It lets a machine act only for its own turns, while they last."""

    max_frame = 64 * 2**20

    def __init__(self, socket: Socket, name: str, offer: wire.Offer) -> None:
        super().__init__(socket)
        self.name = name
        self.offer = offer
        self._assigned: dict[str, _AssignedTurn] = {}

    async def run(self, runtime: str, turn: Turn, host: Host) -> Outcome:
        given = self._assigned[turn.run_id] = _AssignedTurn(host)
        try:
            return await self.request(wire.RunTurn(runtime=runtime, turn=turn), Outcome)
        except ConnectionError:
            if not given.started:
                raise offline(self.name) from None
            raise Interrupted(
                f"The machine {self.name} was disconnected before this finished."
            ) from None
        finally:
            del self._assigned[turn.run_id]
            unanswered = list(filter(None, given.requests))
            for request in unanswered:
                request.cancel()
            await asyncio.gather(*unanswered, return_exceptions=True)

    async def handle_report(self, report: wire.Report) -> None:
        if (given := self._assigned.get(report.run_id)) and given.started:
            await given.host.emit(report.event)

    async def handle_request(self, order: wire.Order) -> Any:
        if not isinstance(order, wire.ForHost) or order.run_id not in self._assigned:
            raise RuntimeFailure("This machine has not been given that run.")
        given = self._assigned[order.run_id]
        if isinstance(order.call, Started):
            given.started = True
        if not given.started:
            # A run that has not started may be queued again, so it must not act yet.
            raise RuntimeFailure("That run has not started.")
        given.requests.add(asyncio.current_task())
        try:
            match order.call:
                case Started():
                    return await given.host.emit(order.call)
                case ToolCall():
                    return await given.host.call_tool(order.call)
                case Approval():
                    return await given.host.approve(order.call)
                case Question():
                    return await given.host.ask(order.call)
        finally:
            given.requests.remove(asyncio.current_task())

    def _describe_failure(self, cause: str) -> str:
        """Name the machine, so that a fix such as "restart Roost" is tried on the right host."""
        return f"On the machine {self.name}: {shorten(cause, MAX_CAUSE)}"


class RemoteRuntime:
    """A runtime on a machine. It looks the link up for each call, so it survives a reconnect."""

    def __init__(
        self, links: Mapping[str, MachineLink], machine: str, agent: str, runtime: str
    ) -> None:
        self._links = links
        self._machine = machine
        self._agent = agent
        self._runtime = runtime
        offered = links[machine].offer.runtimes if machine in links else {}
        self.abilities = offered.get(runtime, Abilities(keeps_context=True))

    async def run(self, turn: Turn, host: Host) -> Outcome:
        # The agent's MCP servers are commands and secrets of the bot's host, and stay there.
        sent = turn.model_copy(update={"mcp_servers": ()})
        return await self._link.run(self._runtime, sent, host)

    async def steer(self, run_id: str, prompt: Prompt) -> bool:
        return await self._request(wire.Steer(run_id=run_id, prompt=prompt), bool)

    async def catalogue(self) -> list[ModelChoice]:
        order = wire.ListModels(agent=self._agent, runtime=self._runtime)
        return await self._request(order, list[ModelChoice])

    async def worktrees(self, workspace: Workspace) -> list[Worktree]:
        return await self._request(wire.ListWorktrees(workspace=workspace), list[Worktree])

    async def read_file(self, workspace: Workspace, path: str, max_bytes: int) -> bytes:
        order = wire.ReadFile(workspace=workspace, path=path, max_bytes=max_bytes)
        return (await self._request(order, wire.FileContent)).data

    async def close(self) -> None:
        """Do nothing: the machine closes its own runtimes."""

    @property
    def _link(self) -> MachineLink:
        if self._machine not in self._links:
            raise offline(self._machine)
        return self._links[self._machine]

    async def _request(self, order: wire.Order, result: type[T]) -> T:
        try:
            async with asyncio.timeout(ANSWER_SECONDS):
                return await self._link.request(order, result)
        except ConnectionError:
            raise offline(self._machine) from None
        except TimeoutError:
            raise RuntimeFailure(f"The machine {self._machine} did not answer.") from None


def offline(name: str) -> Offline:
    return Offline(f"The machine {name} is offline. Start `roost connect` on it.")
