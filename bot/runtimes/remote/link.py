"""One WebSocket, over which either side makes requests of the other and can cancel them."""

import asyncio
import json
import logging
from abc import ABC, abstractmethod
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from itertools import count
from typing import Any, ClassVar, TypeVar

from aiohttp import ClientWebSocketResponse, WSCloseCode, WSMsgType, web
from pydantic import TypeAdapter, ValidationError
from pydantic_core import to_jsonable_python

from bot.runtimes.protocol import RuntimeFailure, Wire
from bot.runtimes.remote import wire

log = logging.getLogger(__name__)

T = TypeVar("T")
Socket = web.WebSocketResponse | ClientWebSocketResponse

PIECE = 64 * 1024
"""A frame is a line of JSON, sent in pieces so that heartbeats get through during a large file."""
CANCEL_SECONDS = 20

_FRAME: TypeAdapter[wire.Frame] = TypeAdapter(wire.Frame)
_adapter: Callable[[Any], TypeAdapter[Any]] = cache(TypeAdapter)


class Link(ABC):
    """One end of the connection between the bot and a machine."""

    max_frame: ClassVar[int]
    """The most bytes that this side takes in one frame."""

    def __init__(self, socket: Socket, redact: Callable[[str], str] = str) -> None:
        self._socket = socket
        self._redact = redact
        self._ids = count()
        self._outgoing: asyncio.Queue[bytes] = asyncio.Queue()
        self._awaited: dict[int, asyncio.Future[wire.Result | wire.Failure | None]] = {}
        self._answering: dict[int, asyncio.Task[Any]] = {}
        self._closing: asyncio.Future[int] = asyncio.Future()

    @abstractmethod
    async def handle_request(self, order: wire.Order) -> Any:
        """Carry out the other side's request, or raise `RuntimeFailure`."""

    @abstractmethod
    async def handle_report(self, report: wire.Report) -> None:
        """Take an event from the other side. No later frame is read until this returns."""

    async def serve(self) -> None:
        """Return once the link has closed, and all work for the other side has stopped."""
        pumps = [asyncio.create_task(self._read()), asyncio.create_task(self._write())]
        try:
            endings: list[asyncio.Future[Any]] = [*pumps, self._closing]
            await asyncio.wait(endings, return_when=asyncio.FIRST_COMPLETED)
        finally:
            self.close(WSCloseCode.GOING_AWAY)
            work = [*pumps, *self._answering.values()]
            for task in work:
                task.cancel()
            await asyncio.wait(pumps)
            # Not `asyncio.timeout`: on Python 3.11.2, in a task that is being cancelled, it raises
            # `CancelledError`, and the work would not be waited for.
            with suppress(TimeoutError):
                goodbye = self._socket.close(code=self._closing.result())
                await asyncio.wait_for(goodbye, wire.HEARTBEAT_SECONDS / 4)
            await asyncio.wait(work)
        for pump in pumps:
            if not pump.cancelled():
                pump.result()

    @property
    def closed(self) -> bool:
        return self._closing.done()

    def close(self, code: int) -> None:
        """Close the link, fail its open requests, and ignore whatever else the other side sends."""
        if not self.closed:
            self._closing.set_result(code)
        while self._awaited:
            self._awaited.popitem()[1].set_result(None)

    def send(self, frame: Wire) -> None:
        line = json.dumps(
            _redacted(frame.model_dump(mode="json"), self._redact), ensure_ascii=False
        )
        # JavaScript runtimes can cut text in the middle of a surrogate pair.
        self._outgoing.put_nowait(line.encode(errors="replace") + b"\n")

    async def request(self, order: wire.Order, result: type[T]) -> T:
        """Make a request, and return its result as the given type.

        Raises the other side's `RuntimeFailure`, or `ConnectionError`. A cancellation propagates
        only once the other side has stopped, or has been cut off.
        """
        if self.closed:
            raise ConnectionError
        id = next(self._ids)
        self.send(wire.Request(id=id, order=order))
        answered = self._awaited[id] = asyncio.Future()
        try:
            reply = await asyncio.shield(answered)
        except asyncio.CancelledError:
            self.send(wire.Cancel(id=id))
            deadline = answered.get_loop().call_later(
                CANCEL_SECONDS, self.close, WSCloseCode.POLICY_VIOLATION
            )
            while not answered.done():
                with suppress(asyncio.CancelledError):
                    await asyncio.shield(answered)
            deadline.cancel()
            raise
        if isinstance(reply, wire.Failure):
            kind = wire.FAILURES.get(reply.kind, RuntimeFailure)
            raise kind(self._describe_failure(reply.message), detail=reply.detail)
        if reply is not None:
            try:
                value: T = _adapter(result).validate_python(reply.value)
                return value
            except ValidationError:
                self._close_as_malformed("a result of the wrong shape")
        raise ConnectionError

    def _describe_failure(self, cause: str) -> str:
        """Word a failure of the other side for this side's users."""
        return cause

    async def _read(self) -> None:
        line = bytearray()
        async for message in self._socket:
            if self.closed or message.type is not WSMsgType.BINARY:
                return
            line += message.data
            if len(line) > self.max_frame:
                self._close_as_malformed(f"a frame of over {self.max_frame:,} bytes")
            elif line.endswith(b"\n"):
                try:
                    frame = _FRAME.validate_json(line)
                except ValidationError:
                    self._close_as_malformed("a frame of no known shape")
                else:
                    await self._dispatch(frame)
                line.clear()

    async def _write(self) -> None:
        with suppress(ConnectionError):
            while line := await self._outgoing.get():
                for start in range(0, len(line), PIECE):
                    await self._socket.send_bytes(line[start : start + PIECE])

    async def _dispatch(self, frame: wire.Frame) -> None:
        match frame:
            case wire.Report():
                await self.handle_report(frame)
            case wire.Request(id=id) if id in self._answering:
                self._close_as_malformed("a request with an ID that is in use")
            case wire.Request(id=id):
                task = self._answering[id] = asyncio.create_task(self.handle_request(frame.order))
                task.add_done_callback(lambda _: self.send(_reply(id, self._answering.pop(id))))
            case wire.Cancel(id=id) if id in self._answering:
                self._answering[id].cancel()
            case wire.Result(id=id) | wire.Failure(id=id) if id in self._awaited:
                self._awaited.pop(id).set_result(frame)

    def _close_as_malformed(self, what: str) -> None:
        log.warning("Closing a machine's link, whose other side sent %s", what)
        self.close(WSCloseCode.PROTOCOL_ERROR)


def _redacted(value: Any, redact: Callable[[str], str]) -> Any:
    """Redact every string in a value. Do it before JSON's escapes can disguise a secret."""
    match value:
        case str():
            return redact(value)
        case list():
            return [_redacted(each, redact) for each in value]
        case dict():
            return {redact(key): _redacted(each, redact) for key, each in value.items()}
    return value


def _reply(id: int, task: asyncio.Task[Any]) -> wire.Result | wire.Failure:
    """The frame that answers a request, from the task that handled it."""
    if task.cancelled():
        return wire.Failure(id=id, message="It was stopped.")
    if (error := task.exception()) is None:
        return wire.Result(id=id, value=to_jsonable_python(task.result()))
    if isinstance(error, RuntimeFailure):
        kind = next((name for name, each in wire.FAILURES.items() if isinstance(error, each)), "")
        return wire.Failure(id=id, kind=kind, message=str(error), detail=error.detail)
    log.error("A request over a machine's link failed", exc_info=error)
    cause = (
        f"Roost itself failed ({type(error).__name__}). The machine's log, or the bot's, says why."
    )
    return wire.Failure(id=id, message=cause)
