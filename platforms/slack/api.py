"""Calls Slack's Web API. Each call is tried once, and each failure is a `PlatformError`."""

import asyncio
import logging
import re
from collections.abc import AsyncIterator, Iterator, Mapping
from contextlib import asynccontextmanager, contextmanager
from typing import Any
from urllib.parse import urlsplit
from urllib.request import getproxies, proxy_bypass

import aiohttp
from slack_sdk.errors import SlackApiError
from slack_sdk.web.async_client import AsyncWebClient
from slack_sdk.web.async_slack_response import AsyncSlackResponse

from platforms.errors import (
    Denied,
    Gone,
    Misconfigured,
    PlatformError,
    Rejected,
    ThreadsOnly,
    Uncertain,
    Unsent,
)
from platforms.pacing import Budget

Json = dict[str, Any]

APP_PAGE = "https://api.slack.com/apps"
BOT_TOKEN_FIX = (
    f"Set SLACK_BOT_TOKEN to the Bot User OAuth Token (xoxb-…) from {APP_PAGE}, under your app's "
    "OAuth & Permissions. If there is none, install the app there first."
)
APP_TOKEN_FIX = (
    "Set SLACK_APP_TOKEN to a token (xapp-…) with the connections:write scope from "
    f"{APP_PAGE}, under your app's Basic Information, App-Level Tokens."
)
SIGNING_SECRET_FIX = (
    f"Set SLACK_SIGNING_SECRET to the Signing Secret from {APP_PAGE}, under Basic Information."
)
SCOPE_FIX = f"Add it at {APP_PAGE}, under OAuth & Permissions, and reinstall the app."
INVITE_FIX = "Type /invite in that channel and pick the bot."
ROOT_DELETED = "The thread's first message was deleted."

MAX_PAGES = 100
MAX_WAITS = 5

TOKEN = re.compile(r"[!-~]+")
BAD_TOKEN = {
    "account_inactive",
    "invalid_auth",
    "not_authed",
    "token_expired",
    "token_revoked",
}
FAILURES: Mapping[type[PlatformError], set[str]] = {
    Unsent: {"canvas_editing_locked", "rate_limited", "ratelimited", "service_unavailable"},
    Uncertain: {"fatal_error", "internal_error", "request_timeout"},
    Gone: {
        "canvas_deleted",
        "canvas_not_found",
        "channel_not_found",
        "file_deleted",
        "file_not_found",
        "message_not_found",
        "thread_not_found",
        "user_not_found",
    },
    ThreadsOnly: {"restricted_action_thread_only_channel"},
    Rejected: {
        "block_mismatch",
        "blocked_file_type",
        "canvas_creation_failed",
        "canvas_editing_failed",
        "canvas_too_large",
        "cant_update_message",
        "file_upload_size_restricted",
        "invalid_arguments",
        "invalid_blocks",
        "invalid_blocks_format",
        "invalid_name",
        "msg_blocks_too_long",
        "msg_too_long",
        "no_text",
        "too_many_emoji",
        "too_many_reactions",
    },
}
ADVICE = {
    "channel_not_found": "If the channel is private, /invite the bot there.",
    "not_in_channel": INVITE_FIX,
    "restricted_action_thread_only_channel": "Let the bot post in the channel, not only reply.",
    "is_archived": "Unarchive the channel.",
}

# Below this level the SDKs log whole requests, messages included.
sdk_log = logging.getLogger("platforms.slack.sdk")
sdk_log.setLevel(logging.ERROR)


class Api:
    """The Web API, as one bot token sees it. Calls work only inside `opened`."""

    def __init__(self, bot_token: str, url: str) -> None:
        self.url = urlsplit(url)
        self.client = AsyncWebClient(bot_token, base_url=url, retry_handlers=[], logger=sdk_log)
        self.client.proxy = None  # The SDK ignores NO_PROXY, so the session chooses.
        self.scopes: set[str] = set()
        """What the bot token may do, as of the last answer."""
        self._token_refused = asyncio.Event()
        self._refusal = ""

    @asynccontextmanager
    async def opened(self) -> AsyncIterator[None]:
        """Open the HTTP session that all calls share, through the environment's proxy if any."""
        direct = self.url.scheme != "https" or proxy_bypass(self.url.netloc)
        self._token_refused.clear()
        async with aiohttp.ClientSession(
            timeout=aiohttp.ClientTimeout(total=30, sock_connect=10),
            proxy=None if direct else getproxies().get("https"),
        ) as self.client.session:
            yield

    @property
    def session(self) -> aiohttp.ClientSession:
        if self.client.session is None or self.client.session.closed:
            raise Unsent("Slack is not connected.")
        return self.client.session

    async def watch_token(self) -> None:
        """Raise `Misconfigured` as soon as any call finds that the bot token is no good."""
        await self._token_refused.wait()
        raise Misconfigured(self._refusal)

    async def call(self, method: str, *, tolerate: tuple[str, ...] = (), **arguments: Any) -> Json:
        """Call a method. An error code in `tolerate` gives an empty answer."""
        # This raises if the session is closed. The SDK would quietly open one of its own.
        self.client.session = self.session
        if not TOKEN.fullmatch(arguments.get("app_token") or self.client.token or ""):
            # The token has characters that no HTTP header can carry.
            raise self._failure(method, {"error": "invalid_auth"})
        try:
            with network_errors(method):
                response = await getattr(self.client, method.replace(".", "_"))(**arguments)
        except SlackApiError as error:
            response = error.response
            if not isinstance(response, AsyncSlackResponse):
                raise Uncertain(f"Slack's answer to {method} was not JSON.") from None
            body = response.data if isinstance(response.data, dict) else {}
            if body.get("error") in tolerate:
                return {}
            if response.status_code != 200 or "error" not in body:
                raise http_failure(method, response.status_code, response.headers) from None
            raise self._failure(method, body) from None
        if scopes := response.headers.get("x-oauth-scopes"):
            self.scopes = {scope.strip() for scope in scopes.split(",")}
        return dict(response.data)

    async def pages(
        self, method: str, *, budget: Budget | None = None, most: int = MAX_PAGES, **arguments: Any
    ) -> AsyncIterator[Json]:
        """Yield every page of a listing.

        After the first page, a rate limit is waited out, so that what was read is not lost.
        """
        cursor = None
        waits = 0
        for _ in range(most):
            if budget:
                await budget.wait()
            try:
                page = await self.call(method, cursor=cursor, **arguments)
            except Unsent as error:
                waits += 1
                if cursor is None or error.retry_after is None or waits > MAX_WAITS:
                    raise
                await asyncio.sleep(error.retry_after)
                continue
            yield page
            waits = 0
            cursor = page.get("response_metadata", {}).get("next_cursor")
            if not cursor:
                return
        raise Rejected(f"Slack's {method} has more than {most:,} pages.")

    def _failure(self, method: str, body: Json) -> PlatformError:
        """Make the error for one of Slack's codes. A bad bot token also wakes `watch_token`."""
        code = body["error"]
        if method == "apps.connections.open":
            if code in BAD_TOKEN | {"missing_scope", "not_allowed_token_type"}:
                return Misconfigured(f"Slack refused the app token ({code}). {APP_TOKEN_FIX}")
        elif code in BAD_TOKEN | {"not_allowed_token_type"}:
            self._refusal = f"Slack refused the bot token ({code}). {BOT_TOKEN_FIX}"
            if code in BAD_TOKEN:
                self._token_refused.set()
            return Misconfigured(self._refusal)
        if code == "missing_scope":
            return Denied(f"Slack's {method} needs the {body.get('needed')} scope. {SCOPE_FIX}")
        kind = next((kind for kind, codes in FAILURES.items() if code in codes), Denied)
        return kind(f"Slack refused {method} ({code}). {ADVICE.get(code, '')}".strip())


@contextmanager
def network_errors(what: str) -> Iterator[None]:
    """Raise `Unsent` for a request that never left, and `Uncertain` if it may have arrived."""
    try:
        yield
    except (aiohttp.ClientConnectorError, aiohttp.ConnectionTimeoutError) as error:
        raise Unsent(f"Slack cannot be reached ({type(error).__name__}).") from None
    except (aiohttp.ClientError, OSError) as error:
        raise Uncertain(f"Slack did not answer {what} ({type(error).__name__}).") from None


def http_failure(what: str, status: int, headers: Mapping[str, str]) -> PlatformError:
    """Make the error for an HTTP status that came without one of Slack's codes."""
    cause = f"Slack answered {what} with HTTP {status}."
    if status == 429:
        try:
            return Unsent(cause, float(headers.get("Retry-After", 1)))
        except ValueError:
            return Unsent(cause)
    kinds = {400: Rejected, 401: Denied, 403: Denied, 404: Gone, 410: Gone, 413: Rejected}
    return kinds.get(status, Uncertain)(cause)
