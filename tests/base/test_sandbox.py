import asyncio
import os
import signal
import time

import psutil
import pytest

from bot.base import sandbox
from bot.base.refusal import Refusal
from bot.base.sheets import grids


async def test_a_result_comes_back_and_no_secret_goes_in(monkeypatch):
    monkeypatch.setenv("A_TOKEN", "hunter2")
    assert await sandbox.run(os.getenv, "A_TOKEN", "unset") == "unset"
    assert await sandbox.run(print, "noise") is None


@pytest.mark.parametrize(
    ("call", "limits", "cause"),
    [
        ((time.sleep, 600), {"seconds": 0.1}, "took more than 0.1 seconds"),
        ((sum, range(10**15)), {"seconds": 1}, "took more than 1 seconds"),
        ((bytearray, 300_000_000), {"megabytes": 200}, "more than 200 MB"),
        ((signal.raise_signal, signal.SIGSEGV), {}, "crashed"),
        ((int, "secret"), {}, "^it is damaged, or is not the kind of file that it seems to be$"),
        ((grids.read, bytes(range(256)) * 8), {}, "neither text nor"),
    ],
)
async def test_every_failure_is_a_refusal_with_its_cause(call, limits, cause):
    with pytest.raises(Refusal, match=cause):
        await sandbox.run(*call, **limits)


async def test_a_burst_queues_and_waiting_uses_up_no_deadline(monkeypatch):
    start, begun, deadlines = asyncio.create_subprocess_exec, [], []
    is_full, may_start, timeout = asyncio.Event(), asyncio.Event(), asyncio.timeout

    async def held(*arguments, **options):
        begun.append(arguments)
        if len(begun) >= sandbox.AT_ONCE:
            is_full.set()
        await may_start.wait()
        return await start(*arguments, **options)

    monkeypatch.setattr(asyncio, "create_subprocess_exec", held)
    monkeypatch.setattr(asyncio, "timeout", lambda after: deadlines.append(after) or timeout(after))
    burst = asyncio.gather(*(sandbox.run(abs, -number) for number in range(7)))
    await is_full.wait()
    assert (len(begun), deadlines) == (sandbox.AT_ONCE, [])
    may_start.set()
    assert await burst == list(range(7))


async def test_cancelling_ends_the_child():
    def children():
        return [each for each in psutil.Process().children() if each not in earlier]

    earlier = psutil.Process().children()
    hanging = asyncio.create_task(sandbox.run(time.sleep, 600))
    assert await sandbox.run(len, "meanwhile") == 9
    assert children()
    hanging.cancel()
    await asyncio.wait([hanging])
    assert not children()
