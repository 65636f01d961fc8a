"""What is particular to OpenCode."""

import asyncio
import contextlib

import aiohttp
import pytest

from bot.runtimes.opencode import tool_server
from bot.runtimes.protocol import Attachment, Notice, RuntimeFailure, Usage
from tests.fakes.model import Call, Fail
from tests.harness.processes import descendants, started_since
from tests.harness.samples import PIXEL
from tests.runtimes.bench import TOOLS, on
from tests.runtimes.host import RecordingHost

pytestmark = on("opencode")


async def test_a_known_provider_has_a_catalogue_efforts_a_window_and_a_locked_api(bench):
    before = descendants()
    async with bench.build(provider="openai") as runtime:
        choice = next(
            c for c in await runtime.catalogue() if c.id.startswith("gpt-5") and "low" in c.efforts
        )
        bench.model.models.add(choice.id)
        patch = Call(
            "apply_patch", patchText="*** Begin Patch\n*** Add File: a\n+kale\n*** End Patch"
        )

        host = await bench.play(patch, "Done.", runtime=runtime, model=choice.id, effort="low")

        assert bench.last.model == choice.id
        assert bench.last.body["reasoning"]["effort"] == "low"
        assert host.of(Usage)[-1].context_window > 100_000
        assert ["+kale" in approval.details for approval in host.approvals] == [True]
        assert (await bench.workspace() / "a").read_text() == "kale\n"

        await bench.play("Done.", runtime=runtime, model=choice.id)
        assert bench.last.body["reasoning"]["effort"] != "low"

        process = started_since(before, "opencode")
        [port] = {c.laddr.port for c in process.net_connections() if c.status == "LISTEN"}
        async with aiohttp.request("GET", f"http://127.0.0.1:{port}/session") as response:
            assert response.status == 401


async def test_a_model_may_name_its_provider_and_roosts_tools_go_around_a_proxy(bench, monkeypatch):
    monkeypatch.setenv("HTTP_PROXY", bench.model.anthropic_url)  # It knows none of Roost's tools.
    read = Call("roost_read_note")

    async with bench.build(provider="anthropic", base_url=bench.model.anthropic_url) as runtime:
        host = await bench.play(read, "Done.", runtime=runtime, model="anthropic/test-model")

    assert (host.outcome.answer, bench.last.model) == ("Done.", "test-model")
    assert [call.name for call in host.calls] == ["roost_read_note"]


async def test_a_damaged_image_is_left_out_but_a_failed_request_is_not_repeated(bench):
    torn = Attachment(name="torn.png", media_type="image/png", data=PIXEL[:30])

    host = await bench.play("Done.", attachments=[torn])

    assert host.outcome.answer == "Done."
    assert "torn.png" in host.of(Notice)[0].text
    assert bench.last.text.count("Attached file") == 1

    before = len(bench.model.requests)
    with pytest.raises(RuntimeFailure, match="HTTP 400"):
        await bench.play(Fail(400), attachments=[torn.model_copy(update={"data": PIXEL})])
    assert len(bench.model.requests) == before + 1


async def test_a_gateway_gets_the_effort_and_a_refused_key_names_its_variable(bench, monkeypatch):
    assert await bench.runtime.catalogue() == []
    await bench.play("Done.", effort="minimal")
    assert bench.last.body["reasoning_effort"] == "minimal"

    monkeypatch.setattr(bench.model, "key", "sk-another")
    with pytest.raises(RuntimeFailure, match="TEST_MODEL_KEY"):
        await bench.play("Never said.")


async def test_a_missing_binary_names_its_fix(bench, monkeypatch):
    monkeypatch.setenv("PATH", str(bench.folder))
    host = RecordingHost()

    async with bench.build() as runtime:
        with pytest.raises(RuntimeFailure, match="npm install -g opencode-ai"):
            await runtime.run(bench.turn(), host)

    assert not host.events


async def test_roosts_tools_need_the_token_and_a_turn_and_keep_a_long_call_alive(
    bench, monkeypatch
):
    monkeypatch.setattr(tool_server, "KEEP_ALIVE_SECONDS", 0.01)
    answer = asyncio.get_running_loop().create_future()
    server = tool_server.ToolServer(TOOLS, lambda name, arguments: answer)
    address = await server.start()
    call = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "ask"}}

    async with contextlib.AsyncExitStack() as stack:
        stack.push_async_callback(server.close)
        http = await stack.enter_async_context(aiohttp.ClientSession())
        assert (await http.post(address.url, json=call)).status == 401
        assert (
            "error"
            in await (await http.post(address.url, json=call, headers=address.headers)).json()
        )
        server.in_turn = True
        waiting = await http.post(address.url, json=call, headers=address.headers)
        assert await waiting.content.readline() == b": waiting\n"
        answer.set_result("Beans")
        assert "Beans" in await waiting.text()
