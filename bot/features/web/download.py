"""Downloads one address, within limits, and never from a private network."""

import asyncio
import socket
from collections.abc import Collection
from dataclasses import dataclass

import aiohttp
from yarl import URL

from bot.base.refusal import FORBIDDEN, Refusal
from bot.features.web import addresses

MAX_BYTES = 10_000_000
MAX_SECONDS = 20
MAX_REDIRECTS = 10
REDIRECTS = (301, 302, 303, 307, 308)
HEADERS = {"User-Agent": "Mozilla/5.0 (compatible; Roost)"}
UNREACHABLE = "UNREACHABLE"


@dataclass(frozen=True)
class Download:
    url: URL
    """The final address, after any redirects."""
    media_type: str
    charset: str | None
    data: bytes


class _PrivateAddress(OSError):
    """A connection was about to be made to an address that is not public."""


async def download(url: URL, private_hosts: Collection[str]) -> Download:
    """Follow redirects to a body, or raise a `Refusal` that says what went wrong."""
    try:
        async with asyncio.timeout(MAX_SECONDS):
            for _ in range(MAX_REDIRECTS + 1):
                step = await _request(url, private_hosts)
                if isinstance(step, Download):
                    return step
                url = step
    except TimeoutError:
        raise Refusal(f"{url.host} took over {MAX_SECONDS} seconds.", UNREACHABLE) from None
    raise Refusal(f"That address redirects over {MAX_REDIRECTS} times.", UNREACHABLE)


async def _request(url: URL, private_hosts: Collection[str]) -> Download | URL:
    """Make one request. Gives the body, or the address that it redirects to."""
    is_listed = addresses.is_listed(url, private_hosts)
    connector = aiohttp.TCPConnector(socket_factory=None if is_listed else _public_socket)
    try:
        async with (
            aiohttp.ClientSession(connector=connector, headers=HEADERS) as session,
            session.get(url, allow_redirects=False) as response,
        ):
            if response.status in REDIRECTS and (target := response.headers.get("Location")):
                return addresses.parse(str(url.join(URL(target))))
            if not response.ok:
                raise Refusal(_explain(url, response.status), UNREACHABLE)
            data = await read_body(response)
            return Download(url, response.content_type, response.charset, data)
    except aiohttp.ClientConnectorError as error:
        if isinstance(error.os_error, _PrivateAddress):
            raise Refusal(
                f"{url.host} is a private address. An owner can allow it in `web_hosts`.", FORBIDDEN
            ) from None
        raise Refusal(f"{url.host} could not be reached: {error.strerror}.", UNREACHABLE) from None
    except (aiohttp.ClientError, ValueError):
        raise Refusal(f"{url.host} sent a broken answer.", UNREACHABLE) from None


def _public_socket(target: aiohttp.AddrInfoType) -> socket.socket:
    """Make the socket for one connection, unless its address is private.

    This sees the very address that will be dialled, so neither an odd spelling of a host nor a DNS
    answer that changes after a check can get round it.
    """
    family, kind, protocol, _, address = target
    if not addresses.is_public(str(address[0])):
        raise _PrivateAddress
    return socket.socket(family, kind, protocol)


async def read_body(response: aiohttp.ClientResponse) -> bytes:
    """The body, unpacked, or a `Refusal` as soon as it is known to be too large."""
    too_large = Refusal(f"That is over {MAX_BYTES // 1_000_000} MB, so it was not read.")
    if (response.content_length or 0) > MAX_BYTES:
        raise too_large
    body = bytearray()
    async for chunk in response.content.iter_any():
        body += chunk
        if len(body) > MAX_BYTES:
            raise too_large
    return bytes(body)


def _explain(url: URL, status: int) -> str:
    if status in (401, 403):
        return f"{url.host} answered HTTP {status}: it needs a sign-in, or turns programs away."
    return f"{url.host} answered HTTP {status}{': there is no such page' if status == 404 else ''}."
