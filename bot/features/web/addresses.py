"""Which addresses the agent may fetch. Nothing here does I/O."""

from collections.abc import Collection
from ipaddress import IPv4Address, IPv6Address, ip_address, ip_network

from yarl import URL

from bot.base.refusal import Refusal

MAX_LENGTH = 4_000

_IPV4_IN_LAST_BITS = tuple(map(ip_network, ("::/96", "::ffff:0:0/96", "64:ff9b::/96")))
_NEVER_PUBLIC = tuple(
    map(
        ip_network,
        # Some Pythons count these as global. The last is Azure's service for its own machines.
        ("192.0.0.0/24", "64:ff9b:1::/48", "2001::/32", "fec0::/10", "168.63.129.16/32"),
    )
)


def is_web_address(written: str) -> bool:
    try:
        url = URL(written.strip())
        is_whole = bool(url.scheme in ("http", "https") and url.host and url.port)
    except ValueError:
        return False
    return is_whole and len(written) <= MAX_LENGTH


def parse(written: str) -> URL:
    """The address as it will be requested, or a `Refusal` for anything but a web address."""
    if not is_web_address(written):
        raise Refusal("That is not a web address. Give a whole one, starting with https://.")
    return URL(written.strip()).with_fragment(None)


def is_public(address: str) -> bool:
    """Whether an IP address is on the internet, and not this machine or a network beside it."""
    ip = ip_address(address.partition("%")[0])
    if isinstance(ip, IPv6Address):
        if any(ip in network for network in _IPV4_IN_LAST_BITS):
            ip = IPv4Address(ip.packed[-4:])
        else:
            ip = ip.sixtofour or ip
    special = ip.is_multicast or ip.is_reserved or any(ip in each for each in _NEVER_PUBLIC)
    return ip.is_global and not special


def is_listed(url: URL, hosts: Collection[str]) -> bool:
    """Whether `web_hosts` names this address's host, alone or with its port."""
    listed = (URL(f"//{host}") for host in hosts)
    return any(
        each.raw_host == url.raw_host and each.explicit_port in (None, url.port) for each in listed
    )
