"""The end of a link, over a socket whose other side has gone silent."""

import asyncio

import pytest
from aiohttp import WSMessage, WSMsgType

from bot.runtimes.remote import wire
from bot.runtimes.remote.link import Link


class SilentSocket:
    """Delivers one request, and never answers the closing handshake."""

    def __init__(self):
        self.closing_given_up = asyncio.Event()

    async def __aiter__(self):
        request = wire.Request(id=0, order=wire.ListModels(agent="moss", runtime="codex"))
        yield WSMessage(WSMsgType.BINARY, request.model_dump_json().encode() + b"\n", None)
        await asyncio.Future()

    async def close(self, code):
        try:
            await asyncio.Future()
        finally:
            self.closing_given_up.set()


class SlowToStop(Link):
    max_frame = 1_000

    def __init__(self, socket):
        super().__init__(socket)
        self.working = asyncio.Event()
        self.may_stop = asyncio.Event()

    async def handle_report(self, report):
        raise AssertionError(report)

    async def handle_request(self, order):
        self.working.set()
        try:
            await asyncio.Future()
        finally:
            await self.may_stop.wait()


async def test_a_cancelled_link_waits_for_its_work_though_closing_times_out(monkeypatch):
    """Python 3.11.2 differs here: its `asyncio.timeout` would end the wait early."""
    monkeypatch.setattr(wire, "HEARTBEAT_SECONDS", 0.04)
    socket = SilentSocket()
    link = SlowToStop(socket)
    serving = asyncio.create_task(link.serve())
    await link.working.wait()

    serving.cancel()
    await socket.closing_given_up.wait()
    ended_early = serving.done()
    link.may_stop.set()

    with pytest.raises(asyncio.CancelledError):
        await serving
    assert not ended_early
