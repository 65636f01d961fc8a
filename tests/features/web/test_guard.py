"""What may be fetched: as pure functions, and against servers on loopback."""

import asyncio
import gzip
import socket

import pytest
from aiohttp import web

from bot.base.refusal import Refusal
from bot.features.web import addresses, download
from bot.kernel import links


async def fetch(url, *private_hosts):
    return await download.download(addresses.parse(url), private_hosts)


def test_only_addresses_on_the_internet_are_public():
    private = [
        "127.0.0.1",
        "0.0.0.0",
        "10.1.2.3",
        "172.16.0.1",
        "192.168.1.1",
        "169.254.1.1",
        "100.64.0.1",
        "224.0.0.1",
        "192.0.0.192",
        "255.255.255.255",
        "::1",
        "::",
        "fe80::1%eth0",
        "fd00::1",
        "ff02::1",
        "fec0::1",
        "::ffff:127.0.0.1",
        "::10.0.0.1",
        "64:ff9b::a00:1",
        "2002:7f00:1::",
        "2001::1",
    ]
    public = ["93.184.216.34", "2606:2800:220:1::1", "::ffff:93.184.216.34", "64:ff9b::5db8:d822"]
    assert [address for address in private + public if addresses.is_public(address)] == public


@pytest.mark.parametrize(
    "url", ["file:///etc/hosts", "ftp://a.example/", "a.example", "http://", "http://[x"]
)
def test_only_web_addresses_are_taken(url):
    with pytest.raises(Refusal, match="not a web address"):
        addresses.parse(url)


@pytest.mark.parametrize(
    ("text", "url"),
    [
        ("See https://a.example/p?q=1.", "https://a.example/p?q=1"),
        ("(https://a.example/Pea_(plant))", "https://a.example/Pea_(plant)"),
        ("[https://a.example](https://b.example/x)", "https://b.example/x"),
        ("<https://a.example/x>, no preview", "https://a.example/x"),
        (r"**https://a.example/a\_b**", "https://a.example/a_b"),
        ("请总结https://a.example/x，谢谢", "https://a.example/x"),
        ("“https://a.example/Łódź”", "https://a.example/Łódź"),
        ("||https://a.example/x||", "https://a.example/x"),
        ("https://a.example/x,https://b.example/y", "https://b.example/y"),
        ("看 https://a.example/x。", "https://a.example/x"),
    ],
)
def test_an_address_is_found_whole_and_no_part_of_it_counts(text, url):
    found = links.written_in(text)
    assert url in found
    assert url[:-3] not in found and url + "x" not in found


async def test_loopback_is_refused_however_it_is_spelled_or_reached(site, other_site, monkeypatch):
    site.pages["/"] = {"text": "secret"}
    other_site.pages["/"] = {"status": 302, "headers": {"Location": site.url}}
    resolve = socket.getaddrinfo
    monkeypatch.setattr(
        socket,
        "getaddrinfo",
        lambda host, *more, **options: resolve(
            host.replace("turned.test", "127.0.0.1"), *more, **options
        ),
    )

    for host in (
        "127.0.0.1",
        "localhost",
        "0x7f.1",
        "2130706433",
        "[::ffff:127.0.0.1]",
        "turned.test",
    ):
        with pytest.raises(Refusal):
            await fetch(f"http://{host}:{site.port}/")
    with pytest.raises(Refusal, match=r"turned\.test is a private address.*web_hosts"):
        await fetch(f"http://turned.test:{site.port}/")
    with pytest.raises(Refusal, match="private address"):
        await fetch(other_site.url, other_site.host)
    assert site.requests == []

    got = await fetch(other_site.url, "127.0.0.1")
    assert (got.data, str(got.url)) == (b"secret", site.url)


async def test_size_time_and_redirects_are_limited(site, monkeypatch):
    async def trickle(request):
        response = web.StreamResponse()
        await response.prepare(request)
        await response.write(b"a")
        await asyncio.Future()

    packed = gzip.compress(bytes(download.MAX_BYTES + 1))
    site.pages["/packed"] = {"body": packed, "headers": {"Content-Encoding": "gzip"}}
    site.pages["/round"] = {"status": 301, "headers": {"Location": "/round"}}
    site.pages["/file"] = {"status": 301, "headers": {"Location": "file:///etc/hosts"}}
    site.pages["/slow"] = trickle

    for path, cause in (
        ("packed", "over 10 MB"),
        ("round", "redirects over"),
        ("file", "not a web"),
        ("none", "404"),
    ):
        with pytest.raises(Refusal, match=cause):
            await fetch(f"{site.url}/{path}", site.host)
    monkeypatch.setattr(download, "MAX_SECONDS", 0.2)
    with pytest.raises(Refusal, match="took over"):
        await fetch(f"{site.url}/slow", site.host)
