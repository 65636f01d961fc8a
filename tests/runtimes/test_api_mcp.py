"""The api runtime with a real MCP server."""

import asyncio
import json
import re
import sys
from pathlib import Path

import psutil
import pytest

from bot.runtimes.protocol import McpServer, Notice, Progress, ToolFinished, Workspace
from tests.fakes import __file__ as fakes
from tests.fakes.model import Call
from tests.harness.processes import alive, descendants, eventually
from tests.runtimes.bench import BOT_TOKEN, on
from tests.runtimes.host import RecordingHost

pytestmark = on("api")

SCRIPT = str(Path(fakes).with_name("mcp_server.py"))
GARDEN = McpServer(name="garden", command=sys.executable, args=(SCRIPT,), env={"SHED": "open"})
ADD = Call("add", a=4000, b=711)


async def use(bench, *calls, servers=(GARDEN,), mode="agent", **fields):
    return await bench.play(*calls, "Done.", mcp_servers=servers, mode=mode, **fields)


async def surroundings(bench, **fields):
    await use(bench, Call("surroundings"), **fields)
    return json.loads(bench.last.results[0])


def lasting(host):
    return [notice.text for notice in host.of(Notice) if notice.lasting]


@pytest.mark.parametrize(
    ("mode", "approves", "asks", "runs"),
    [
        ("ask", True, True, True),
        ("ask", False, True, False),
        ("agent", False, False, True),
        ("plan", True, False, False),
    ],
)
async def test_the_mode_decides_whether_a_tool_runs(bench, tmp_path, mode, approves, asks, runs):
    arguments = {"path": str(tmp_path / "made"), "text": "peas " * 500}

    host = await use(
        bench, Call("write", **arguments), mode=mode, host=RecordingHost(approves=approves)
    )

    assert (tmp_path / "made").exists() == runs
    assert host.of(ToolFinished)[0].failed != runs
    shown = [(approval.title, json.loads(approval.details)) for approval in host.approvals]
    assert shown == [("Use write on garden", arguments)] * asks


async def test_errors_and_odd_names_and_content_reach_the_model(bench):
    await use(bench)
    assert all(re.fullmatch(r"[\w-]{1,64}", name) for name in bench.last.tools)
    [photo] = [name for name in bench.last.tools if "photo" in name]

    host = await use(bench, Call("refuse"), Call("add", a="many"), Call(photo))

    locked, invalid, shown = bench.last.results
    assert "The shed is locked." in locked
    assert "integer" in invalid
    assert shown == "The beds today.\n(The tool also gave image content, which cannot be shown.)"
    assert [event.failed for event in host.of(ToolFinished)] == [True, True, False]
    assert not lasting(host)


async def test_a_process_has_no_secret_of_roosts_and_serves_one_audience(bench):
    first, again = await surroundings(bench), await surroundings(bench)
    private = await surroundings(bench, workspace=Workspace(agent="moss", audience="dm"))

    assert first["env"]["SHED"] == "open"
    assert not {BOT_TOKEN, bench.model.key} & set(first["env"].values())
    assert first["pid"] == again["pid"] != private["pid"]
    assert first["env"]["HOME"] != private["env"]["HOME"]


async def test_stop_ends_a_server_that_is_at_work_with_its_children(bench):
    process, host = psutil.Process((await surroundings(bench))["pid"]), RecordingHost()
    run = asyncio.create_task(use(bench, Call("stall"), host=host))
    await host.until(lambda: host.of(Progress))
    [child] = [each for each in process.children() if each.name() == "sleep"]

    run.cancel()
    with pytest.raises(asyncio.CancelledError):
        await run

    assert not alive(process)
    assert not alive(child)


async def test_stop_ends_a_server_that_never_starts(bench):
    mute = McpServer(name="mute", command="sleep", args=("600",))
    before = descendants()
    run = asyncio.create_task(use(bench, servers=(mute,)))
    await eventually(lambda: descendants() - before)

    run.cancel()
    with pytest.raises(asyncio.CancelledError):
        await run

    assert descendants() <= before


async def test_a_server_that_dies_is_named_and_started_again_for_the_next_turn(bench):
    host = await use(bench, Call("crash"))
    assert host.outcome.answer == "Done."
    assert "garden has exited" in lasting(host)[0]

    psutil.Process((await surroundings(bench))["pid"]).kill()

    assert not lasting(await use(bench, ADD))
    assert bench.last.results == ["4711"]


async def test_dead_servers_are_named_and_the_others_work(bench):
    missing = McpServer(name="missing", command=str(bench.folder / "no-such-program"))
    quitter = McpServer(name="quitter", command=sys.executable, args=("-c", "print('usage')"))
    wrong = McpServer(name="wrong", url=f"{bench.model.url}/mcp")

    host = await use(bench, ADD, servers=(missing, quitter, GARDEN, wrong))

    assert [text.split()[3] for text in lasting(host)] == ["missing", "quitter", "wrong"]
    assert bench.last.results == ["4711"]


async def test_an_idle_server_is_closed(bench):
    async with bench.build({"idle_seconds": 0}) as runtime:
        pid = (await surroundings(bench, runtime=runtime))["pid"]

        await eventually(lambda: not psutil.pid_exists(pid))


async def test_an_http_server_gets_its_headers_and_is_missed_when_it_goes(bench):
    process = await asyncio.create_subprocess_exec(
        sys.executable, SCRIPT, "--http", stdout=asyncio.subprocess.PIPE
    )
    try:
        url = (await process.stdout.readline()).decode().strip()
        wiki = McpServer(name="wiki", url=url, headers={"Authorization": "Bearer gate"})
        seen = await surroundings(bench, servers=(wiki,))
    finally:
        process.kill()
        await process.wait()

    assert seen["headers"]["authorization"] == "Bearer gate"
    host = await use(bench, servers=(wiki,))
    assert "wiki does not answer" in lasting(host)[0]
    assert host.outcome.answer == "Done."
