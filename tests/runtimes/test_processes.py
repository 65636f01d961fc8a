"""No process outlives its turn, or Roost."""

import asyncio
import os
import sys

import psutil

from bot.runtimes.processes import Process
from tests.harness.processes import alive, eventually

ROOST = """
import asyncio, os, pathlib
from bot.runtimes.processes import Process

async def main():
    command = ["sh", "-c", "sleep 600 & echo $$ $!; wait"]
    process = await Process.start(command, os.environ, pathlib.Path())
    print((await process.stdout.readline()).decode(), end="", flush=True)
    await asyncio.Future()

asyncio.run(main())
"""


async def named_by(stream):
    return [psutil.Process(int(pid)) for pid in (await stream.readline()).split()]


async def test_stop_ends_orphans_and_children_that_ignore_being_asked(tmp_path):
    script = "orphan=$(sleep 600 >&- & echo $!); (trap '' TERM; sleep 600) & echo $orphan $!; wait"
    process = await Process.start(["sh", "-c", script], {"PATH": os.defpath}, tmp_path)
    children = await named_by(process.stdout)

    await process.stop()

    assert list(map(alive, children)) == [False, False]
    assert process.exit_code is not None


async def test_a_process_ends_when_roost_is_killed():
    roost = await asyncio.create_subprocess_exec(
        sys.executable, "-c", ROOST, env={"PATH": os.defpath}, stdout=asyncio.subprocess.PIPE
    )
    family = await named_by(roost.stdout)
    assert list(map(alive, family)) == [True, True]

    roost.kill()
    await roost.wait()

    await eventually(lambda: not any(map(alive, family)))
