"""`roost connect`: what it takes from its operator, and how it treats the connection."""

import asyncio
import os
from unittest import mock

import pytest
from aiohttp import WSCloseCode, web
from aiohttp.test_utils import TestServer
from typer.testing import CliRunner

from bot.cli import app
from bot.features.machines import reconnect
from bot.runtimes.protocol import Abilities, Interrupted, Reasoning, Text
from bot.runtimes.remote import wire
from tests.fakes.model import Call, FakeModel, Hold, Think
from tests.features.machines.rig import Laptop, serving
from tests.runtimes.host import RecordingHost, tool, turn


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("roost.example.com", "wss://roost.example.com/machines"),
        (" <https://roost.example.com/> ", "wss://roost.example.com/machines"),
        ("WSS://example.com:8443/roost/machines/", "wss://example.com:8443/roost/machines"),
        ("http://localhost:8080", "ws://localhost:8080/machines"),
        ("ws://[::1]:8080/machines", "ws://[::1]:8080/machines"),
    ],
)
def test_an_address_is_taken_as_people_give_it(typed, meant):
    assert str(reconnect.address(typed)) == meant


@pytest.mark.parametrize("host", ["example.com", "localhost.example.com", "192.0.2.1"])
def test_plain_text_beyond_loopback_needs_the_flag(host):
    with pytest.raises(ValueError, match="--insecure"):
        reconnect.address(f"ws://{host}")
    assert reconnect.address(f"ws://{host}", insecure=True).scheme == "ws"


@pytest.mark.parametrize(
    ("line", "typed", "said"),
    [
        ("ftp://localhost --workdir .", "", "not an address"),
        ("ws://localhost:port --workdir .", "", "not an address"),
        ("ws://localhost?token=x --workdir .", "", "ROOST_MACHINE_TOKEN"),
        ("ws://localhost --workdir missing", "", "missing does not exist"),
        ("ws://localhost --workdir . --runtime codecs", "", "Choose from: api, codex"),
        ("ws://localhost --workdir . --runtime api", "", "Set ROOST_MACHINE_TOKEN"),
        ("ws://localhost --workdir . --runtime api", "two words\n", "Copy it again"),
    ],
)
def test_bad_usage_names_its_fix(tmp_path, monkeypatch, line, typed, said):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("bot.cli.shared.log_to_stderr", lambda redact: None)
    with mock.patch.dict(os.environ, {"HOME": str(tmp_path)}, clear=True):
        result = CliRunner().invoke(app, ["connect", *line.split()], input=typed)
    assert result.exit_code == 2
    assert said in result.output


@pytest.mark.parametrize(
    ("status", "said"), [(426, "protocol 9, and this machine 1"), (302, "final address")]
)
async def test_another_version_or_a_redirect_ends_the_dialling(status, said):
    paths = []

    async def answer(request):
        paths.append(request.path)
        return web.Response(status=status, headers={wire.VERSION_HEADER: "9", "Location": "/new"})

    application = web.Application()
    application.router.add_get("/{path}", answer)
    offer = wire.Offer(runtimes={"api": Abilities()}, directories=("/project",))
    async with TestServer(application) as server:
        url = reconnect.address(f"ws://127.0.0.1:{server.port}")
        with pytest.raises(reconnect.Refused, match=said):
            await reconnect.stay_connected(url, "token", offer, link_over=None)
    assert paths == ["/machines"]


async def test_buffered_sends_whole_messages_and_a_lost_link_ends_the_turn_and_is_redialled(
    tmp_path, empty_data
):
    laptop = Laptop(tmp_path / "laptop")
    async with FakeModel() as model, serving(tmp_path, empty_data) as bot:
        laptop.agent = {"base_url": model.url, "model": "test-model"}
        laptop.env["OPENAI_API_KEY"] = model.key
        await laptop.connect(bot.url, "token-of-laptop", "--runtime", "api", "--buffered")
        try:
            first, runtime, hold = await bot.online(), bot.runtime("api"), Hold()
            looking = [Think("Hm, "), Think("soil."), "Let ", "me look.", Call("roost_read_note")]
            model.on("Look.", looking, ["It is ", "clay."])
            host = RecordingHost()
            await runtime.run(turn("Look.", tools=(tool("roost_read_note"),), model=None), host)
            assert [event.text for event in host.of(Reasoning)] == ["Hm, soil."]
            assert [event.text for event in host.of(Text)] == ["Let me look.", "It is clay."]
            assert model.requests[-1].model == "test-model"

            model.on("Dig.", [hold])
            run = asyncio.create_task(runtime.run(turn("Dig."), RecordingHost()))
            await hold.reached.wait()
            first.close(WSCloseCode.GOING_AWAY)
            with pytest.raises(Interrupted):
                await run
            await hold.abandoned.wait()

            await bot.online(other_than=first)
            assert "Again." in (await runtime.run(turn("Again."), RecordingHost())).answer
        finally:
            await laptop.stop()
