"""Connects a machine to the bot, and reconnects whenever the connection is lost."""

import asyncio
import logging
from collections.abc import Callable
from http import HTTPStatus
from ipaddress import ip_address

import aiohttp
from pydantic import ValidationError
from yarl import URL

from bot.base.lanes import back_off
from bot.runtimes.remote import wire
from bot.runtimes.remote.link import Link, Socket

log = logging.getLogger(__name__)

LONGEST_WAIT = 30
NEW_TOKEN = "Get a new one with `/roost machine add NAME`."
FINAL_CLOSE_CODES = {
    wire.REVOKED: f"This machine's token has been revoked or replaced. {NEW_TOKEN}",
    wire.REPLACED: "Another `roost connect` has taken over with the same token.",
}


class Refused(Exception):
    """Reconnecting would not help. The message gives the cause and the fix."""


def address(typed: str, *, insecure: bool = False) -> URL:
    """The WebSocket URL for a bot's address as people give it. Raises `ValueError`."""
    schemes = {"wss": "wss", "https": "wss", "ws": "ws", "http": "ws"}
    typed = typed.strip().strip("<>")
    try:
        url = URL(typed if "://" in typed else f"wss://{typed}")
    except ValueError:
        url = URL()
    if url.scheme not in schemes or not url.host or " " in typed:
        raise ValueError("That is not an address. Give one like wss://roost.example.com.")
    if url.user or url.password or url.query_string:
        raise ValueError(f"Give the address alone. The token goes in {wire.TOKEN_VARIABLE}.")
    if schemes[url.scheme] == "ws" and not insecure and not _is_loopback(url.host):
        raise ValueError(
            f"{url.scheme}:// would send the token and all work unencrypted. Use wss://, or add "
            "--insecure on a network that you trust."
        )
    path = url.path.rstrip("/").removesuffix(wire.ROUTE) + wire.ROUTE
    return url.with_scheme(schemes[url.scheme]).with_path(path)


def _is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host == "localhost"


async def stay_connected(
    url: URL, token: str, offer: wire.Offer, link_over: Callable[[Socket], Link]
) -> None:
    """Serve until cancelled, or raise `Refused`."""
    headers = {"Authorization": f"Bearer {token}", wire.VERSION_HEADER: wire.VERSION}
    timeout = aiohttp.ClientTimeout(total=wire.GREETING_SECONDS)
    failures = 0
    async with aiohttp.ClientSession(timeout=timeout, middlewares=[_check_handshake]) as session:
        while True:
            try:
                async with session.ws_connect(
                    url, headers=headers, heartbeat=wire.HEARTBEAT_SECONDS
                ) as socket:
                    await socket.send_str(offer.model_dump_json())
                    greeting = await socket.receive_str(timeout=wire.GREETING_SECONDS)
                    log.info("Connected as %s", wire.Welcome.model_validate_json(greeting).name)
                    failures = 0
                    await link_over(socket).serve()
                if cause := FINAL_CLOSE_CODES.get(socket.close_code or 0):
                    raise Refused(cause)
                problem = "The connection was lost"
            except aiohttp.ClientConnectorCertificateError as error:
                problem = f"The certificate of {url.host} is not valid: {error.certificate_error}"
            except aiohttp.ClientResponseError as error:
                problem = f"{url} answered with HTTP {error.status}"
            except (aiohttp.ClientError, OSError, aiohttp.WSMessageTypeError, ValidationError):
                problem = f"Roost cannot be reached at {url}"
            wait = back_off(failures, LONGEST_WAIT).total_seconds()
            log.warning("%s. Trying again in %d s", problem, wait)
            failures += 1
            await asyncio.sleep(wait)


async def _check_handshake(
    request: aiohttp.ClientRequest, send: aiohttp.ClientHandlerType
) -> aiohttp.ClientResponse:
    """Raise `Refused` for an answer that retrying would not change.

    As a middleware it sees a redirect before aiohttp, which would follow it even to plain ws://.
    """
    response = await send(request)
    if response.status == HTTPStatus.UNAUTHORIZED:
        cause = f"The bot refused the token, which is mistyped or revoked. {NEW_TOKEN}"
    elif response.status == HTTPStatus.UPGRADE_REQUIRED:
        theirs = response.headers.get(wire.VERSION_HEADER, "unknown")
        cause = (
            f"The bot speaks protocol {theirs}, and this machine {wire.VERSION}. "
            "Install the same version of Roost on both."
        )
    elif HTTPStatus.OK <= response.status <= HTTPStatus.BAD_REQUEST:
        cause = (
            f"That address answered with HTTP {response.status}, not with a WebSocket. Give the "
            "final address of Roost's [server], and let any proxy pass WebSockets."
        )
    else:
        return response
    response.close()
    raise Refused(cause)
