"""Limits the HTTP connections that have yet to send a whole request, in time and in number.

Each holds a file descriptor, and a process that has none left cannot reach its model or its chat.
"""

import asyncio
import logging

from aiohttp import web
from aiohttp.typedefs import Handler, Middleware

from bot.base.clock import Clock

MOST_WAITING = 400
"""Well under the 1,024 descriptors that a process usually has, and well over an honest burst."""
WAIT_SECONDS = 75
"""Longer than the minute for which proxies keep an idle connection for their next request."""


class WaitingRoom:
    """When it is full, the longest wait ends, so that a new request always gets in."""

    def __init__(self, clock: Clock) -> None:
        self._clock = clock
        self._deadlines: dict[web.RequestHandler, float] = {}
        """In order, the soonest first."""

    def enter(self, connection: web.RequestHandler) -> None:
        self.leave(connection)
        self._deadlines[connection] = self._clock.monotonic() + WAIT_SECONDS
        if len(self._deadlines) > MOST_WAITING:
            self._close(next(iter(self._deadlines)))

    def leave(self, connection: web.RequestHandler) -> None:
        self._deadlines.pop(connection, None)

    @property
    def middleware(self) -> Middleware:
        """Lets a connection out from the last byte of its request until that is answered."""

        @web.middleware
        async def serve(request: web.Request, handler: Handler) -> web.StreamResponse:
            is_answered = False

            def on_last_byte() -> None:
                if not is_answered:
                    self.leave(request.protocol)

            request.content.on_eof(on_last_byte)
            try:
                return await handler(request)
            finally:
                is_answered = True
                if request.transport:
                    self.enter(request.protocol)

        return serve

    async def close_overdue(self) -> None:
        """Close each connection at its deadline, until cancelled."""
        while True:
            now = self._clock.monotonic()
            for connection in [each for each, at in self._deadlines.items() if at <= now]:
                self._close(connection)
            await self._clock.sleep(min(self._deadlines.values(), default=now + WAIT_SECONDS) - now)

    def _close(self, connection: web.RequestHandler) -> None:
        self.leave(connection)
        if connection.transport:
            connection.transport.abort()


class Connection(web.RequestHandler):
    """One of aiohttp's connections, which begins in the waiting room."""

    def __init__(self, room: WaitingRoom, server: web.Server, log: logging.Logger) -> None:
        loop = asyncio.get_running_loop()
        super().__init__(server, loop=loop, logger=log, access_log=None)  # type: ignore[arg-type]
        self._room = room

    def connection_made(self, transport: asyncio.BaseTransport) -> None:
        super().connection_made(transport)
        self._room.enter(self)

    def connection_lost(self, exc: BaseException | None) -> None:
        self._room.leave(self)
        super().connection_lost(exc)
