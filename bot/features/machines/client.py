"""The machine's side: executes the bot's turns, with the bot as their `Host`."""

import asyncio
import logging
import re
import time
from typing import Any

from bot.base.redaction import Redactor
from bot.features.machines.allowlist import Allowlist
from bot.runtimes.protocol import (
    Approval,
    Event,
    Outcome,
    Progress,
    Question,
    Reasoning,
    Runtime,
    RuntimeFailure,
    Started,
    Text,
    ToolCall,
    ToolStarted,
)
from bot.runtimes.remote import wire
from bot.runtimes.remote.link import Link, Socket
from bot.runtimes.surrogates import join_surrogates

log = logging.getLogger(__name__)

PROGRESS_SECONDS = 10
_OPEN_PAIR = re.compile(r"[\ud800-\udbff]\Z")
"""The first half of a surrogate pair, whose second half has yet to arrive."""


class BotLink(Link):
    """The machine's end of a link. It lets the bot use only what the allowlist has."""

    max_frame = 2**30

    def __init__(
        self, socket: Socket, allowlist: Allowlist, redact: Redactor, *, buffered: bool
    ) -> None:
        super().__init__(socket, redact)
        self._allowlist = allowlist
        self._redactor = redact
        self._buffered = buffered
        self._running: dict[str, Runtime] = {}

    async def handle_report(self, report: wire.Report) -> None:
        """Do nothing: the bot has no events for a machine."""

    async def handle_request(self, order: wire.Order) -> Any:
        allowlist = self._allowlist
        match order:
            case wire.RunTurn():
                return await self._run(order)
            case wire.Steer(run_id=id):
                return id in self._running and await self._running[id].steer(id, order.prompt)
            case wire.ListModels():
                return await allowlist.runtime(order.agent, order.runtime).catalogue()
            case wire.ListWorktrees():
                return await allowlist.folders.worktrees(allowlist.workspace(order.workspace))
            case wire.ReadFile():
                workspace = allowlist.workspace(order.workspace)
                data = await allowlist.folders.read_file(workspace, order.path, order.max_bytes)
                return wire.FileContent(data=data)
        raise RuntimeFailure("A machine is no run's host.")

    async def _run(self, order: wire.RunTurn) -> Outcome:
        runtime = self._allowlist.runtime(order.turn.workspace.agent, order.runtime)
        turn = self._allowlist.turn(order.turn, order.runtime)
        host = _RemoteHost(self, turn.run_id, self._redactor, buffered=self._buffered)
        folder = turn.workspace.directory
        log.info("Run %s began: %s in %s, %s mode", turn.run_id, order.runtime, folder, turn.mode)
        self._running[turn.run_id] = runtime
        try:
            return await runtime.run(turn, host)
        finally:
            self._running.pop(turn.run_id, None)
            host.flush()
            log.info("Run %s ended", turn.run_id)


class _RemoteHost:
    """Passes a turn's events and requests to the bot, with this machine's secrets redacted.

    Text is held back while it may end in part of a secret or, if buffered, until it is whole.
    """

    def __init__(self, link: Link, run_id: str, redact: Redactor, *, buffered: bool) -> None:
        self._link = link
        self._run_id = run_id
        self._redact = redact
        self._buffered = buffered
        self._texts: dict[str | None, str] = {}
        """The text so far of each item. The reasoning is under None."""
        self._sent: dict[str | None, str] = {}
        self._streaming: str | None = None
        self._reported_at = time.monotonic()

    async def emit(self, event: Event) -> None:
        match event:
            case Started():
                await self._request(event, type(None))
            case Text(item=item, text=text, whole=whole):
                self._stream(item, text if whole else self._texts.get(item, "") + text)
                if whole:
                    self.flush()
            case Reasoning(text=text):
                self._stream(None, self._texts.get(None, "") + text)
            case Progress(characters=0):
                self._report_progress()
            case ToolStarted():
                self.flush()
                self._report(event)
            case _:
                self._report(event)

    async def call_tool(self, call: ToolCall) -> str:
        return str(await self._request(call, str))

    async def approve(self, approval: Approval) -> bool:
        return await self._request(approval, bool) is True

    async def ask(self, question: Question) -> str | None:
        answer: str | None = await self._request(question, str | None)
        return answer

    def flush(self) -> None:
        """Send whatever is held back of the current item."""
        self._show(self._redact(self._texts.get(self._streaming, "")))

    def _stream(self, item: str | None, text: str) -> None:
        if item != self._streaming:
            self.flush()
        self._streaming = item
        self._texts[item] = text = join_surrogates(text)
        if not self._buffered:
            self._show(self._redact.partial(_OPEN_PAIR.sub("", text)))
        self._report_progress()

    def _show(self, text: str) -> None:
        """Send what the bot lacks of this text of the current item."""
        item = self._streaming
        sent = self._sent.get(item, "")
        if text == sent:
            return
        self._sent[item] = text
        news = text.removeprefix(sent)
        whole = not text.startswith(sent)
        self._report(
            Reasoning(text=news) if item is None else Text(item=item, text=news, whole=whole)
        )

    def _report_progress(self) -> None:
        """Send a sign of life now and then, so that held-back text does not look like a stall."""
        if time.monotonic() - self._reported_at > PROGRESS_SECONDS:
            self._report(Progress())

    def _report(self, event: Event) -> None:
        self._reported_at = time.monotonic()
        self._link.send(wire.Report(run_id=self._run_id, event=event))

    async def _request(self, call: Started | ToolCall | Approval | Question, result: Any) -> Any:
        self.flush()
        try:
            return await self._link.request(wire.ForHost(run_id=self._run_id, call=call), result)
        except ConnectionError:
            # Wait for the closing link to cancel this turn, so that the runtime does not go on.
            return await asyncio.Future()
