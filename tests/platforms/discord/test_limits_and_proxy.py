"""Rate limits that last minutes, and the environment's proxy."""

import asyncio
import gc

import pytest

from platforms.discord import attachments
from platforms.discord.api import Api, proxy_for
from platforms.errors import Unsent
from platforms.events import File, Place


async def test_a_five_minute_limit_holds_threads_only_once_it_is_spent(chat, platform, garden, ada):
    chat.threads_per_window = 4
    roots = [await chat.say(ada, garden, str(n), deliver=False) for n in range(5)]
    *first, fourth, fifth = (Place(garden.channel, root.id) for root in roots)
    await asyncio.gather(*(platform.open_thread(place, "Beans") for place in first))
    await platform.open_thread(fourth, "Beans")
    with pytest.raises(Unsent) as spent:
        await platform.open_thread(fifth, "Beans")
    assert 200 < spent.value.retry_after <= 301
    assert (chat.calls.count("open_thread"), chat.throttled) == (4, 0)

    shed = chat.add_channel("shed")
    root = await chat.say(ada, shed, "Elsewhere", deliver=False)
    await platform.open_thread(Place(shed.channel, root.id), "Peas")


async def test_threads_opened_at_once_log_no_error(chat, platform, garden, ada, caplog):
    roots = [await chat.say(ada, garden, str(n), deliver=False) for n in range(4)]
    places = [Place(garden.channel, root.id) for root in roots]
    await asyncio.gather(*(platform.open_thread(place, "Beans") for place in places))
    gc.collect()  # An exception that nobody took from a future is logged when that is freed.
    assert chat.calls.count("open_thread") == 4
    assert not [record for record in caplog.records if record.levelname == "ERROR"]


async def test_calls_the_socket_and_downloads_go_through_https_proxy(monkeypatch):
    asked = []

    async def refuse(reader, writer):
        asked.append((await reader.readuntil(b"\r\n\r\n")).split()[:2])
        writer.write(b"HTTP/1.1 502 Bad Gateway\r\nContent-Length: 0\r\n\r\n")
        writer.close()
        await writer.wait_closed()

    async with await asyncio.start_server(refuse, "127.0.0.1") as proxy:
        host = f"127.0.0.1:{proxy.sockets[0].getsockname()[1]}"
        for name in ("https_proxy", "no_proxy", "NO_PROXY"):
            monkeypatch.delenv(name, raising=False)
        monkeypatch.setenv("HTTPS_PROXY", f"http://{host}")
        api = Api(f"https://{host}/api")
        with pytest.raises(Unsent, match="proxy"):
            await api.log_in("token")
        with pytest.raises(Exception, match="502"):
            await api.ws_connect(f"wss://{host}/gateway")
        with pytest.raises(Unsent):
            await attachments.download(api, File("a", "text/plain", 1, f"1/2/3/https://{host}/a"))
        await api.close()
    assert asked == [[b"CONNECT", host.encode()]] * 3
    assert proxy_for(f"http://{host}") is None
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    assert proxy_for(f"https://{host}") is None
