"""`[server]`: health, metrics and Slack's signed events."""

import asyncio
import re
import socket
import sqlite3
from contextlib import closing, suppress
from pathlib import Path

import aiohttp
import pytest
from prometheus_client.parser import text_string_to_metric_families

from bot.app import waiting_room
from platforms.errors import Misconfigured
from store import runs
from tests.fakes.model import Hold

MANUAL = Path(__file__).parents[2] / "docs/operations.md"
slack_only = pytest.mark.parametrize("chat", ["slack"], indirect=True)


@pytest.fixture
async def http(team):
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = f"127.0.0.1:{free.getsockname()[1]}"
    team.config["server"] = {"listen": address}
    async with aiohttp.ClientSession(f"http://{address}") as session:
        yield session


async def health(http):
    async with http.get("/healthz") as response:
        return response.status, " ".join((await response.json())["problems"])


async def metrics(http):
    async with http.get("/metrics") as response:
        families = text_string_to_metric_families(await response.text())
    return {
        " ".join([sample.name.removeprefix("roost_"), *sample.labels.values()]): sample.value
        for family in families
        for sample in family.samples
    }


async def test_health_follows_the_connection(team, chat, http):
    await team.start()
    assert await health(http) == (200, "")
    await chat.outage(True)
    async with asyncio.timeout(30):
        while (report := await health(http))[0] == 200:
            pass
    assert report[0] == 503 and f"{chat.name.title()} is not connected" in report[1]
    assert (await metrics(http))[f"platform_connected {chat.name}"] == 0
    await chat.outage(False)
    await team.ask("Back?")
    # A catch-up that was under way may have found the question before the socket was back.
    async with asyncio.timeout(30):
        while await health(http) != (200, ""):
            pass


@slack_only
async def test_metrics_and_health_follow_a_run_to_a_stuck_outbox(team, chat, model, clock, http):
    await team.start()
    model.on("Slowly", [hold := Hold(), "Done."])
    stuck = chat.fail("send", "hold")
    await team.say("Slowly, please.")
    await hold.reached.wait()
    await team.say("And this.")
    busy = await metrics(http)
    assert (busy["runs moss running"], busy["queued_messages moss"], busy["healthy"]) == (1, 1, 1)
    documented = re.findall(r"(?m)^\| `roost_(\w+)`", MANUAL.read_text("utf-8"))
    assert {key.split()[0] for key in busy if not key.startswith("process_")} == set(documented)

    hold.release()
    await team.stored(lambda tx: not runs.open_runs(tx, team.roost.agents.named("moss").id))
    clock.advance(minutes=6)
    status, problem = await health(http)
    assert status == 503 and "Posts waiting to be sent: 2" in problem
    now = await metrics(http)
    assert now["runs_ended_total moss completed"] == now["outbox_posts slack"] == 2
    assert now["outbox_oldest_seconds slack"] >= 360 and now["tokens_total moss"] > 0
    assert (now["healthy"], now["runs moss running"]) == (0, 0)

    stuck.release.set()
    await team.settled()
    assert await health(http) == (200, "")


@slack_only
async def test_slack_can_call_over_http_but_only_with_its_signature(team, chat, model, http):
    team.config["slack"]["transport"] = "http"
    chat.request_url = f"http://{team.config['server']['listen']}/slack/events"
    await team.start()
    assert (await team.ask("Over HTTP?")).text == "Re: Over HTTP?"
    assert "all well" in (await team.slash("/roost status")).text
    assert chat.connections == 0

    async def endless():
        for _ in range(20):
            yield bytes(2**16)

    wrong = {"X-Slack-Request-Timestamp": str(int(chat.now())), "X-Slack-Signature": "v0=00"}
    for body, headers, status in (
        (b"{}", {}, 401),
        (b"{}", wrong, 401),
        (b"\xff", wrong | {"X-Slack-Request-Timestamp": "soon"}, 401),
        (endless(), wrong, 413),
    ):
        async with http.post("/slack/events", data=body, headers=headers) as response:
            assert response.status == status


@slack_only
async def test_a_broken_request_leaves_no_traceback(team, http, caplog):
    team.config["slack"]["transport"] = "http"
    await team.start()
    start = b"POST /slack/events HTTP/1.1\r\nHost: roost\r\nContent-Length: 9\r\n"
    for request in (
        b"\x16\x03\x01 a handshake for https\r\n\r\n",
        start + b"\r\ncut",
        start + b"Content-Encoding: gzip\r\n\r\nnot gzip!",
    ):
        reader, writer = await asyncio.open_connection(*team.config["server"]["listen"].split(":"))
        writer.write(request)
        writer.write_eof()
        assert b" 200 " not in await reader.read()
        writer.close()
    assert await health(http) == (200, "")
    assert not [record for record in caplog.records if record.exc_info]


@slack_only
async def test_a_port_in_use_is_named(team):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        team.config["server"] = {"listen": taken.getsockname()[1]}
        with pytest.raises(Misconfigured, match=r"Change server\.listen"):
            await team.start()


@slack_only
async def test_half_sent_requests_are_limited_in_number_and_in_time(
    team, http, clock, monkeypatch, caplog
):
    monkeypatch.setattr(waiting_room, "MOST_WAITING", 4)
    team.config["slack"]["transport"] = "http"
    await team.start()

    async def until_closed(reader, writer):
        with closing(writer), suppress(ConnectionError):
            await reader.read()

    start = b"POST /slack/events HTTP/1.1\r\nHost: roost\r\nContent-Length: 9\r\n"
    whole = b"GET /healthz HTTP/1.1\r\nHost: roost\r\n\r\n"
    callers = []
    for request in (*[b"", start, start + b"\r\ncut"] * 2, whole):
        reader, writer = await asyncio.open_connection(*team.config["server"]["listen"].split(":"))
        writer.write(request)
        if request == whole:
            await reader.readuntil(b"}")
            writer.write(start)
        callers.append(asyncio.create_task(until_closed(reader, writer)))
    await asyncio.gather(*callers[:3])
    assert await health(http) == (200, "")
    assert not any(caller.done() for caller in callers[4:])

    clock.advance(seconds=waiting_room.WAIT_SECONDS + 1)
    await asyncio.gather(*callers)
    assert not [record for record in caplog.records if record.exc_info]


@slack_only
@pytest.mark.sqlite
async def test_a_damaged_page_shows_in_health_status_and_doctor(team, chat, http):
    await team.start()
    await team.ask("Hello")
    await team.settled()
    await team.stop()
    assert (await team.cli("backup", "good.zip")).code == 0
    path = team.folder / "data/roost.db"
    with closing(sqlite3.connect(path)) as database:
        database.execute("PRAGMA wal_checkpoint(TRUNCATE)")
        [(page,)] = database.execute("SELECT rootpage FROM sqlite_master WHERE name = 'message'")
        [(size,)] = database.execute("PRAGMA page_size")
    with path.open("r+b") as file:
        file.seek((page - 1) * size)
        file.write(b"\xa5" * size)

    doctor = await team.cli("doctor")
    assert doctor.code == 1 and "The database is damaged" in doctor.out
    await team.start()
    assert "roost restore" in (await team.ask("Still there?")).text
    assert "roost restore" in (await team.slash("/roost status")).text
    status, problem = await health(http)
    assert status == 503 and "is damaged" in problem and "roost restore" in problem
    await team.stop()

    restored = await team.cli("restore", "good.zip", "--replace")
    assert restored.code == 0, restored.err
    await team.start()
    assert (await team.ask("And now?")).text == "Re: And now?"
    assert await health(http) == (200, "")
