"""Calls Discord's REST API. Each call is tried once, and each failure is a `PlatformError`."""

import asyncio
import io
import json
import logging
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from types import SimpleNamespace
from typing import Any, TypeVar
from urllib.parse import urlsplit
from urllib.request import getproxies, proxy_bypass

import aiohttp
import discord
from discord.http import HTTPClient, Ratelimit, Route

from platforms.content import Upload
from platforms.discord.spec import API_URL
from platforms.errors import (
    Denied,
    Gone,
    Misconfigured,
    PlatformError,
    Rejected,
    Uncertain,
    Unsent,
)

PORTAL = "https://discord.com/developers/applications"
BAD_TOKEN = (
    f"Discord refused the token. Open {PORTAL}, choose the app, then Bot > Reset Token, "
    "and put the new one in DISCORD_TOKEN."
)
BAD_URL = f"api_url under [discord] is not Discord's API. Remove it, or set it to {API_URL}."
LIMITED = "Discord is rate limiting the bot."
TIMEOUT = 60
LONGEST_WAIT = 30
"""The SDK waits out a rate limit that resets within so many seconds. Longer ones are Roost's."""

UNKNOWN_MESSAGE = 10008
ARCHIVED = 50083
THREAD_EXISTS = 160004

FAILURES: dict[int, tuple[type[PlatformError], str]] = {
    10003: (Gone, "the channel or thread no longer exists"),
    UNKNOWN_MESSAGE: (Gone, "the message no longer exists"),
    10014: (Rejected, "it does not know this emoji"),
    10062: (Gone, "the interaction has expired"),
    30003: (Denied, "the channel has 250 pins already, so unpin one"),
    30010: (Rejected, "the message has 20 different reactions already"),
    40005: (Rejected, "the file is too large"),
    40058: (Unsent, "the forum post is not ready yet"),
    50001: (Denied, "the bot cannot see the channel, so give it View Channel there"),
    50006: (Rejected, "the message is empty"),
    50007: (Denied, "this person takes no direct messages from the bot"),
    50008: (Denied, "this channel takes no messages of its own, so use one of its posts"),
    50013: (Denied, "the bot lacks a permission there, which `roost doctor` will name"),
    50024: (Denied, "this kind of channel does not allow it"),
    50035: (Rejected, "the content is malformed or over a limit"),
    ARCHIVED: (Denied, "the thread is archived"),
    160005: (Denied, "the thread is locked"),
    160006: (Denied, "the server has too many active threads, so close some"),
    200000: (Rejected, "the server's AutoMod blocked the message"),
}

Json = dict[str, Any]
T = TypeVar("T")


class _GlobalLimit(Unsent):
    """The rate limit that all routes share has been reached."""


def code_of(error: PlatformError) -> int | None:
    """Discord's own number for a failure."""
    cause = error.__cause__
    return cause.code if isinstance(cause, discord.HTTPException) else None


def proxy_for(url: str) -> str | None:
    """The environment's proxy for an encrypted connection to this URL, if it names one."""
    parts = urlsplit(url)
    if parts.scheme not in ("https", "wss") or proxy_bypass(parts.netloc):
        return None
    return getproxies().get("https")


async def with_retries(
    call: Callable[[], Awaitable[T]], retry_on: tuple[type[PlatformError], ...] = (Unsent,)
) -> T:
    """Try a call up to four times. For calls that the outbox does not retry."""
    for attempt in range(3):
        try:
            return await call()
        except retry_on as error:
            await asyncio.sleep(error.retry_after or 0.25 * 2**attempt)
    return await call()


class Api(HTTPClient):
    """The SDK's client, which paces each route by its headers, without the SDK's retries.

    Those would hide that a post may have been stored, and would hold a stale preview for a minute.
    """

    def __init__(self, url: str) -> None:
        trace = aiohttp.TraceConfig()
        trace.on_request_end.append(self._raise_before_sdk_retries)
        trace.on_request_end.append(self._note_spent_limit)
        super().__init__(
            asyncio.get_running_loop(),
            http_trace=trace,
            proxy=proxy_for(url),
            max_ratelimit_timeout=LONGEST_WAIT,
        )
        self._url = url.rstrip("/")
        self._paused_until = 0.0
        self._spent_until: dict[str, float] = {}
        """When each route that has used up a long rate limit may be called again."""
        # Below this level the SDK logs whole messages and interaction tokens.
        logging.getLogger("discord").setLevel(logging.WARNING)

    async def log_in(self, token: str) -> Json:
        """Open the session, and return the bot's user."""
        token = token.strip().removeprefix("Bot ")
        if not (token and token.isascii() and token.isprintable()):
            raise Misconfigured(BAD_TOKEN)
        try:
            return dict(await self.static_login(token))
        except Gone:
            raise Misconfigured(BAD_URL) from None

    async def get(self, path: str, query: Json | None = None, **ids: str) -> Any:
        """Read a route. Waits out the limit of 50 calls a second, so that a long scan can end."""
        while True:
            try:
                return await self.request(Route("GET", path, **ids), params=query)
            except _GlobalLimit as limit:
                if (pause := limit.retry_after or 0) > 1:
                    raise
                await asyncio.sleep(pause)

    async def call(
        self, method: str, path: str, body: Any = None, file: Upload | None = None, **ids: str
    ) -> Any:
        """Call a route, with a file if one is given.

        Name the IDs in its path `channel_id`, `guild_id` and `webhook_token`: the SDK keeps its
        rate limits by those names.
        """
        route = Route(method, path, metadata=None, **ids)
        if file is None:
            return await self.request(route, **({} if body is None else {"json": body}))
        content = aiohttp.BytesIOPayload(io.BytesIO(file.data))
        form: list[Json] = [
            {"name": "payload_json", "value": json.dumps(body)},
            {"name": "files[0]", "value": content, "filename": "file"},
        ]
        return await self.request(route, form=form)

    async def request(self, route: Route, **options: Any) -> Any:
        """Make any request, the SDK's own included, and translate its failure."""
        route.url = self._url + route.url.removeprefix(Route.BASE)
        pause = self._paused_until - time.monotonic()
        if pause > 0 and not route.webhook_token:
            raise _GlobalLimit(LIMITED, pause)
        try:
            async with asyncio.timeout(TIMEOUT):
                return await self._request_unless_spent(route, options)
        except discord.HTTPException as error:
            raise _failure(error) from error
        except (aiohttp.ClientConnectorError, aiohttp.ConnectionTimeoutError) as error:
            raise Unsent("Discord cannot be reached.") from error
        except aiohttp.ClientHttpProxyError as error:
            raise Unsent(f"The proxy in HTTPS_PROXY answered HTTP {error.status}.") from error
        except aiohttp.InvalidURL as error:
            raise Misconfigured(BAD_URL) from error
        except (aiohttp.ClientError, OSError) as error:
            raise Uncertain(f"Discord did not answer ({type(error).__name__}).") from error
        except RuntimeError as error:
            raise Unsent("The connection to Discord is closed.") from error

    async def _request_unless_spent(self, route: Route, options: Json) -> Any:
        """Make a request, or raise `Unsent` if its route has used up a long rate limit."""
        bucket = f"{route.key}:{route.major_parameters}"
        while (pause := self._spent_until.get(bucket, 0) - time.monotonic()) <= 0:
            self._spent_until.pop(bucket, None)
            # The SDK turns away, unsent, the calls that queued behind one with a long limit.
            with suppress(discord.RateLimited):
                return await super().request(route, trace_request_ctx={"bucket": bucket}, **options)
        raise Unsent(LIMITED, pause)

    def get_ratelimit(self, key: str) -> Ratelimit:
        """Keep a distant reset from the SDK, which would refuse calls even while some are left."""
        limit = super().get_ratelimit(key)
        if limit.reset_after > LONGEST_WAIT:
            limit.expires = None
        return limit

    async def _note_spent_limit(
        self, _session: object, context: SimpleNamespace, ended: aiohttp.TraceRequestEndParams
    ) -> None:
        headers = ended.response.headers
        reset_after = float(headers.get("X-RateLimit-Reset-After", 0))
        if headers.get("X-RateLimit-Remaining") == "0" and reset_after > LONGEST_WAIT:
            self._spent_until[context.trace_request_ctx["bucket"]] = time.monotonic() + reset_after

    async def _raise_before_sdk_retries(
        self, _session: object, _context: object, ended: aiohttp.TraceRequestEndParams
    ) -> None:
        """Raise on a server error or a rate limit, before the SDK can see it and retry."""
        response = ended.response
        if response.status >= 500:
            response.close()
            raise Uncertain(f"Discord failed with HTTP {response.status}.")
        if response.status == 429:
            # Cloudflare's ban is a page of HTML, and covers every route.
            body = await response.json() if response.content_type == "application/json" else {}
            response.close()
            wait = float(body.get("retry_after") or response.headers.get("Retry-After", 60))
            if body.get("global", not body):
                self._paused_until = time.monotonic() + wait
                raise _GlobalLimit(LIMITED, wait)
            raise Unsent(LIMITED, wait)


def _failure(error: discord.HTTPException) -> PlatformError:
    if error.status == 401 and error.code == 0:
        return Misconfigured(BAD_TOKEN)
    by_status = {401: Denied, 403: Denied, 404: Gone}.get(error.status, Rejected)
    kind, cause = FAILURES.get(error.code, (by_status, f"HTTP {error.status}"))
    return kind(f"Discord refused: {cause} (code {error.code}).")
