"""Keeps open the socket on which Discord's events arrive.

The SDK speaks the protocol. The loop around it is Roost's, because the SDK's own fails when the
first attempt does, reconnects without a pause, and waits half a minute to close a dead socket.
"""

import asyncio
import logging
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial
from typing import Any

import aiohttp
import discord
from discord.gateway import DiscordWebSocket, ReconnectWebSocket
from yarl import URL

from platforms.discord.api import BAD_TOKEN, PORTAL, Api, Json
from platforms.discord.spec import GATEWAY_URL
from platforms.errors import Misconfigured, PlatformError

log = logging.getLogger(__name__)

INTENTS = discord.Intents(guilds=True, messages=True, reactions=True, message_content=True)
INTENT_FIX = (
    f"Open {PORTAL}, choose the app, then Bot > Privileged Gateway Intents, "
    "turn on Message Content Intent and save."
)
FATAL_CLOSES = {
    4004: BAD_TOKEN,
    4011: "The bot is in more servers than one connection may serve. Remove it from some.",
    4014: f"Discord does not let the bot read messages. {INTENT_FIX}",
}
GUILD_WAIT = 2
QUIET_STEPS = 10
RESUMABLE = 4000
"""A close code that keeps the session, which 1000 would end."""


def retry_pause(failures: int) -> float:
    """The seconds to wait after so many failures in a row. Doubles, up to half a minute."""
    return min(30.0, 0.125 * 2.0 ** min(failures, 8))


def identify_pause(recent: int, heartbeat: float, allowance: Json) -> float:
    """The least time between two new sessions, after `recent` of them within an hour.

    Discord takes one in five seconds, an eighth of its heartbeat, and resets the token past 1,000
    a day. Its own count also covers a process that keeps crashing.
    """
    own = min(120.0, heartbeat / 8 * 2.0 ** max(0, min(recent, 30) - 10))
    if allowance["remaining"] >= 200:
        return own
    return max(own, float(allowance["reset_after"]) / 1000 / max(1, int(allowance["remaining"])))


class Gateway:
    """Calls `on_event` with each raw event, and `on_state` with None or why it is down."""

    def __init__(
        self,
        api: Api,
        url: str,
        events: Iterable[str],
        on_event: Callable[[str, Json], None],
        on_state: Callable[[str | None], None],
    ) -> None:
        self._api = api
        self._url = URL(url)
        self._on_event = on_event
        self._on_state = on_state
        self._parsers = {
            name: partial(self._on_dispatch, name)
            for name in {*events, "READY", "RESUMED", "GUILD_CREATE", "GUILD_DELETE"}
        }
        self._session: dict[str, Any] = {}
        self._identified: list[float] = []
        self._heartbeat = 0.0
        self._failures = 0
        self._awaited_guilds: set[str] = set()
        self._guild_timer: asyncio.TimerHandle | None = None

    async def run(self) -> None:
        """Reconnect until cancelled. Raise `Misconfigured` when that cannot help."""
        if self._url.scheme not in ("ws", "wss"):
            raise Misconfigured(f"Remove gateway_url under [discord], or set it to {GATEWAY_URL}.")
        discord.VoiceClient.warn_nacl = discord.VoiceClient.warn_dave = False
        client = discord.Client(intents=INTENTS, max_messages=None, heartbeat_timeout=300)
        client.http = self._api
        client.loop = asyncio.get_running_loop()
        # Events stay JSON: the SDK's models drop whatever concerns an uncached thread or message.
        client._connection.parsers = dict(self._parsers)
        while True:
            try:
                await self._serve(client)
            except Misconfigured:
                raise
            except discord.ConnectionClosed as error:
                if error.code in FATAL_CLOSES:
                    raise Misconfigured(FATAL_CLOSES[error.code]) from None
                self._session = {}
                reason = f"Discord closed the connection with code {error.code}."
            except ReconnectWebSocket:
                reason = "The connection to Discord was closed."
            except TimeoutError:
                reason = "The connection to Discord went silent."
            except (PlatformError, aiohttp.ClientError, OSError):
                reason = "Discord cannot be reached."
            except Exception as error:
                self._session = {}
                reason = f"Discord sent something unreadable ({type(error).__name__})."
            self._on_state(reason)
            await asyncio.sleep(retry_pause(self._failures))
            self._failures += 1
            if self._failures > 3:
                # The session's own host may be the one that is down.
                self._session = {}

    async def _serve(self, client: discord.Client) -> None:
        """Resume the session or start one, and read its socket until that fails."""
        if not self._session:
            await self._wait_to_identify()
        async with asyncio.timeout(30):
            socket = await DiscordWebSocket.from_client(
                client, initial=True, **(self._session or {"gateway": self._url})
            )
        if not self._session:
            self._identified.append(time.monotonic())
        if socket._keep_alive and socket._keep_alive.interval:
            self._heartbeat = socket._keep_alive.interval
        try:
            await self._poll(socket)
        finally:
            if self._guild_timer:
                self._guild_timer.cancel()
            self._session = {}
            if socket.session_id:
                self._session = {
                    "resume": True,
                    "session": socket.session_id,
                    "sequence": socket.sequence,
                    "gateway": socket.gateway,
                }
            task = asyncio.current_task()
            with suppress(TimeoutError):
                async with asyncio.timeout(0.5):
                    await socket.close(1000 if task and task.cancelling() else RESUMABLE)

    async def _poll(self, socket: DiscordWebSocket) -> None:
        """Read events. Raise `TimeoutError` on silence: a healthy socket answers each heartbeat."""
        quiet = 0

        async def watch(deadline: asyncio.Timeout) -> None:
            # Counted in steps, so that a stall of this process is not blamed on the socket.
            nonlocal quiet
            while quiet < QUIET_STEPS:
                await asyncio.sleep((self._heartbeat * 1.5 + 2) / QUIET_STEPS)
                quiet += 1
            deadline.reschedule(0)

        async with asyncio.timeout(None) as deadline:
            watcher = asyncio.create_task(watch(deadline))
            try:
                while True:
                    await socket.poll_event()
                    quiet = 0
            finally:
                watcher.cancel()

    async def _wait_to_identify(self) -> None:
        """Wait until Discord's limits allow another new session."""
        allowance = (await self._api.get("/gateway/bot"))["session_start_limit"]
        now = time.monotonic()
        self._identified = [moment for moment in self._identified if moment > now - 3600]
        pause = identify_pause(len(self._identified), self._heartbeat, allowance)
        if self._identified:
            pause -= now - self._identified[-1]
        if pause > 10:
            log.warning("Waiting %d s, to stay within Discord's daily limit on connections.", pause)
        await asyncio.sleep(max(0, pause))

    def _on_dispatch(self, name: str, data: Json) -> None:
        """Pass an event on, and report the connection once every server has been announced."""
        try:
            self._on_event(name, data)
        except Exception as error:
            log.error("Could not read a %s event: %s", name, type(error).__name__)
        if name == "READY":
            # Servers follow one by one, and one that is having an outage never does.
            self._awaited_guilds = {guild["id"] for guild in data["guilds"]}
            wait = GUILD_WAIT if self._awaited_guilds else 0
            self._guild_timer = asyncio.get_running_loop().call_later(wait, self._report_connected)
        elif name == "RESUMED":
            self._report_connected()
        elif name in ("GUILD_CREATE", "GUILD_DELETE") and data["id"] in self._awaited_guilds:
            self._awaited_guilds.remove(data["id"])
            if not self._awaited_guilds:
                self._report_connected()

    def _report_connected(self) -> None:
        if self._guild_timer:
            self._guild_timer.cancel()
        self._failures = 0
        self._on_state(None)
