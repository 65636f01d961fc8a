"""Keeps the Socket Mode connection open.

The SDK's own client reconnects in silence and for ever, even with a revoked token. The bot must
hear of every gap, so this module owns the socket and passes on only the requests.
"""

import asyncio
import json
import logging
import time
from contextlib import suppress

import aiohttp

from platforms.errors import Misconfigured, PlatformError
from platforms.events import Connected, Disconnected
from platforms.slack.api import APP_PAGE, Api, Json, network_errors
from platforms.slack.directory import Directory
from platforms.slack.listeners import Listeners

log = logging.getLogger(__name__)

HELLO_SECONDS = 10
DRAIN_SECONDS = 2
OVERLAP_SECONDS = 1


class Connection:
    """One socket after another. Without `app_token`, events come over HTTP instead."""

    def __init__(
        self,
        api: Api,
        directory: Directory,
        listeners: Listeners,
        app_token: str | None,
        ping_seconds: float,
        retry_seconds: float,
    ) -> None:
        self._api = api
        self._directory = directory
        self._listeners = listeners
        self._app_token = app_token
        self._ping_seconds = ping_seconds
        self._retry_seconds = retry_seconds
        self._ready = False
        self._greeted = asyncio.Event()
        """Whether the newest socket has said hello."""
        self._old_sockets = 0
        self._requests: set[asyncio.Task[None]] = set()

    async def stay_connected(self) -> None:
        """Reconnect until cancelled, with growing pauses, and report each gap once."""
        pause = 0.0
        is_first_attempt = True
        while True:
            started = time.monotonic()
            retry_after = 0.0
            try:
                reason = await self._connect()
            except Misconfigured:
                raise
            except PlatformError as error:
                reason = str(error)
                retry_after = error.retry_after or 0
            if self._ready or is_first_attempt:
                await self._listeners.announce(Disconnected(reason))
            if self._ready and time.monotonic() - started > self._retry_seconds:
                pause = 0
            self._ready = False
            is_first_attempt = False
            await asyncio.sleep(max(pause, retry_after))
            pause = min(max(pause * 2, self._retry_seconds), self._ping_seconds)

    async def _connect(self) -> str:
        """Serve a socket, and each one that Slack asks for in its place. Say why the last ended."""
        await self._directory.identify()
        if self._app_token is None:  # There is no socket, so a good bot token is all it takes.
            await self._announce()
            await asyncio.Future()
        while True:
            earliest_next = time.monotonic() + self._retry_seconds
            if reason := await self._serve_socket():
                return reason
            await asyncio.sleep(max(0, earliest_next - time.monotonic()))

    async def _serve_socket(self) -> str | None:
        """Open a socket and read it. Say why it ended, or None if it is open but due to end."""
        opened = await self._api.call("apps.connections.open", app_token=self._app_token)
        with network_errors("on its socket"):
            socket = await self._api.session.ws_connect(
                opened["url"],
                heartbeat=self._ping_seconds,
                timeout=aiohttp.ClientWSTimeout(ws_close=1),
            )
            try:
                reason = await self._read(socket)
            except BaseException:
                await socket.close()
                raise
            if reason is None:
                self._greeted.clear()
                self._old_sockets += 1
                self._listeners.spawn(self._retire(socket))
            else:
                await self._close(socket)
            return reason

    async def _read(self, socket: aiohttp.ClientWebSocketResponse) -> str | None:
        """Handle a socket's frames until it ends or Slack asks for another."""
        own_sockets = 1 + self._old_sockets
        async with asyncio.timeout(HELLO_SECONDS) as greeting:
            async for message in socket:
                frame = self._take(socket, message)
                if frame.get("type") == "hello":
                    greeting.reschedule(None)
                    self._greeted.set()
                    _warn_of_others(frame.get("num_connections", 1), own_sockets)
                    await self._announce()
                elif frame.get("type") == "disconnect":
                    if frame.get("reason") == "link_disabled":
                        raise Misconfigured(
                            f"Socket Mode is off. Turn it on at {APP_PAGE}, under Socket Mode."
                        )
                    if frame.get("reason") in ("warning", "refresh_requested"):
                        return None
                    return "Slack asked for a new socket."
        silent = isinstance(socket.exception(), TimeoutError)
        return "Slack's socket went silent." if silent else "Slack's socket closed."

    def _take(self, socket: aiohttp.ClientWebSocketResponse, message: aiohttp.WSMessage) -> Json:
        """Parse a frame. If it is a request, start handling it."""
        frame = _frame(message)
        if "envelope_id" in frame:
            task = self._listeners.spawn(self._dispatch(socket, frame))
            self._requests.add(task)
            task.add_done_callback(self._requests.discard)
        return frame

    async def _retire(self, socket: aiohttp.ClientWebSocketResponse) -> None:
        """Go on serving a socket until the next is open, since a click is never sent again."""

        async def read_on() -> None:
            async for message in socket:
                self._take(socket, message)

        reading = self._listeners.spawn(read_on())
        try:
            await self._greeted.wait()
            await asyncio.wait([reading], timeout=OVERLAP_SECONDS)
            await self._close(socket)
        finally:
            reading.cancel()
            self._old_sockets -= 1
            await socket.close()  # It is still open if Roost is stopping.

    async def _close(self, socket: aiohttp.ClientWebSocketResponse) -> None:
        """Close a socket once the requests in hand have been acknowledged on it."""
        try:
            if self._requests and not socket.closed:
                await asyncio.wait(self._requests, timeout=DRAIN_SECONDS)
        finally:
            await socket.close()

    async def _announce(self) -> None:
        self._ready = True
        await self._listeners.announce(Connected())

    async def _dispatch(self, socket: aiohttp.ClientWebSocketResponse, envelope: Json) -> None:
        """Pass a request on, and acknowledge it unless handling it failed."""
        response = await self._listeners.from_socket(envelope.get("payload") or {})
        if response.status >= 500:
            return
        ack = {"envelope_id": envelope["envelope_id"]}
        if response.status == 200 and response.body:
            ack["payload"] = json.loads(response.body)
        with suppress(ConnectionError):  # Slack sends it again on the next socket.
            await socket.send_json(ack)


def _frame(message: aiohttp.WSMessage) -> Json:
    """Parse a frame. One that is not a JSON object comes back empty."""
    with suppress(ValueError, TypeError):
        return dict(message.json())
    return {}


def _warn_of_others(connections: int, own: int) -> None:
    if connections > own:
        log.warning(
            "This Slack app has %d open connections, and each event reaches only one of them. "
            "Stop any other program that uses this SLACK_APP_TOKEN.",
            connections,
        )
