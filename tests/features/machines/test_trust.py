"""What the bot takes from a machine, played here by hand over a real socket."""

import asyncio
import json
from contextlib import asynccontextmanager

import aiohttp
import pytest

from bot.runtimes.protocol import (
    Abilities,
    Approval,
    Attachment,
    Interrupted,
    McpServer,
    NotReady,
    Offline,
    Started,
    Text,
    ToolCall,
)
from bot.runtimes.remote import link, wire
from tests.features.machines.rig import serving
from tests.runtimes.host import RecordingHost, turn

OFFER = wire.Offer(runtimes={"codex": Abilities()}, directories=("/project",))
READ_NOTE = ToolCall(id="1", name="roost_read_note", arguments={})


class Played:
    def __init__(self, socket):
        self.socket = socket

    async def send(self, frame):
        await self.socket.send_bytes(frame.model_dump_json().encode() + b"\n")

    async def receive(self):
        line = b""
        while not line.endswith(b"\n"):
            line += await self.socket.receive_bytes()
        return json.loads(line)

    async def request(self, run_id, call):
        await self.send(wire.Request(id=0, order=wire.ForHost(run_id=run_id, call=call)))
        return await self.receive()

    async def say(self, run_id, text):
        await self.send(wire.Report(run_id=run_id, event=Text(item="1", text=text)))


@pytest.fixture
async def bot(tmp_path, empty_data):
    async with serving(tmp_path, empty_data) as bot:
        yield bot


@asynccontextmanager
async def playing(bot, name="laptop"):
    before = bot.runtimes.links.get(name)
    async with bot.dial(name) as socket:
        await socket.send_str(OFFER.model_dump_json())
        assert await socket.receive_json() == {"name": name}
        await bot.online(name, other_than=before)
        yield Played(socket)


async def give(bot, machine, host, **fields):
    """Start a turn on the laptop. Returns its task, its run's ID and the request as it arrived."""
    given = turn(**fields)
    run = asyncio.create_task(bot.runtime("codex").run(given, host))
    return run, given.run_id, await machine.receive()


async def test_a_machine_speaks_only_for_its_own_run_from_its_start_to_its_end(bot):
    host = RecordingHost(tools={"roost_read_note": "Peas."})
    async with playing(bot) as laptop, playing(bot, "tower") as tower:
        run, id, request = await give(bot, laptop, host)
        assert "has not started" in (await laptop.request(id, READ_NOTE))["message"]
        await laptop.request(id, Started())

        await tower.say(id, "From the tower.")
        await tower.send(wire.Result(id=request["id"], value={"answer": "From the tower."}))
        assert "not been given" in (await tower.request(id, READ_NOTE))["message"]
        await laptop.say(id, "From the laptop.")
        assert (await laptop.request(id, READ_NOTE))["value"] == '"Peas."'
        await laptop.send(wire.Result(id=request["id"], value={"answer": "Done."}))
        assert (await run).answer == "Done."

        await laptop.say(id, "Too late.")
        assert "not been given" in (await laptop.request(id, READ_NOTE))["message"]
    assert (host.text, len(host.calls)) == ("From the laptop.", 1)


async def test_the_bots_tool_servers_stay_behind_and_a_large_attachment_crosses(bot):
    server = McpServer(name="crm", command="crm-server", env={"KEY": "the-crm-key"})
    file = Attachment(name="a.bin", media_type="x/y", data=bytes(range(250)) * 80_000)
    async with playing(bot) as laptop:
        run, _, request = await give(
            bot, laptop, RecordingHost(), mcp_servers=(server,), attachments=[file]
        )
    sent = wire.Request.model_validate_json(json.dumps(request)).order.turn
    assert sent.mcp_servers == ()
    assert sent.prompt.attachments == (file,)
    with pytest.raises(Offline):
        await run


@pytest.mark.parametrize("fault", ["silence", "nonsense", "wrong result", "oversize", "successor"])
async def test_a_failing_link_interrupts_its_run_and_ends_its_approval(bot, monkeypatch, fault):
    if fault == "silence":
        monkeypatch.setattr(wire, "HEARTBEAT_SECONDS", 1)
    decision = asyncio.Future()
    host = RecordingHost(approves=decision)
    async with playing(bot) as laptop:
        run, id, request = await give(bot, laptop, host)
        await laptop.request(id, Started())
        asked = wire.ForHost(run_id=id, call=Approval(id="1", title="Run", details="ls"))
        await laptop.send(wire.Request(id=1, order=asked))
        await host.until(lambda: host.approvals)

        if fault == "nonsense":
            await laptop.socket.send_bytes(b'{"type": "shrug"}\n')
        elif fault == "wrong result":
            await laptop.send(wire.Result(id=request["id"], value=7))
        elif fault == "oversize":
            bot.runtimes.links["laptop"].max_frame = 1_000
            await laptop.say(id, "x" * 1_000)
        elif fault == "successor":
            async with playing(bot):
                assert (await laptop.socket.receive()).data == wire.REPLACED

        with pytest.raises(Interrupted, match="laptop was disconnected"):
            await run
    assert decision.cancelled()


async def test_a_machines_failure_keeps_its_kind_and_says_where_it_happened(bot):
    async with playing(bot) as laptop:
        run, _, request = await give(bot, laptop, RecordingHost())
        await laptop.send(wire.Failure(id=request["id"], kind="NotReady", message="Slow. " * 900))

        with pytest.raises(NotReady, match=r"^On the machine laptop: Slow.{,1000}$"):
            await run


async def test_a_machine_that_ignores_a_stop_is_cut_off(bot, monkeypatch):
    monkeypatch.setattr(link, "CANCEL_SECONDS", 0.1)
    async with playing(bot) as laptop:
        run, _, request = await give(bot, laptop, RecordingHost())
        run.cancel()

        assert await laptop.receive() == {"type": "cancel", "id": request["id"]}
        assert (await laptop.socket.receive()).data == aiohttp.WSCloseCode.POLICY_VIOLATION
        with pytest.raises(asyncio.CancelledError):
            await run


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Authorization": ""}, 401),
        ({"Authorization": "Bearer token-of-nobody"}, 401),
        ({wire.VERSION_HEADER: "0"}, 426),
    ],
)
async def test_a_wrong_token_or_version_gets_no_socket(bot, headers, status):
    with pytest.raises(aiohttp.WSServerHandshakeError) as refusal:
        async with bot.dial(**headers):
            pass
    assert refusal.value.status == status


async def test_a_machine_that_offers_nothing_is_not_taken(bot):
    async with bot.dial() as socket:
        await socket.send_json({"runtimes": {}, "directories": []})
        assert (await socket.receive()).data == aiohttp.WSCloseCode.PROTOCOL_ERROR
    assert not bot.runtimes.links
