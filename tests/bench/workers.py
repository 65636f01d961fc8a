"""One worker beside two, on PostgreSQL, and what holds them back."""

import asyncio
import time
from collections import Counter
from contextlib import contextmanager
from statistics import median

import psutil

from tests.bench.bots import PATIENCE, bot_on, slow_answer
from tests.bench.report import Row, duration
from tests.harness.postgres import find_programs, temporary_server

MODEL_SECONDS = 1
RUNS_EACH = 10
TARGET = 1.7
CORES_FULL = 0.9
"""When the measured processes keep the cores this busy, those are the limit."""


async def workers(agents=40, seconds=15, times=3):
    """Each agent is asked again as soon as it has answered. One worker and two take turns."""
    if not (programs := find_programs()):
        yield Row("PostgreSQL", "", "not measured: install PostgreSQL", f"{TARGET}x", False)
        return
    with temporary_server(programs) as server:
        server.sql("ALTER SYSTEM SET fsync = on")
        server.sql("SELECT pg_reload_conf()")
        async with bot_on("slack") as bot:
            url = bot.config["database_url"] = server.create()
            homes = [bot.garden, *(bot.chat.add_channel(f"plot-{n}") for n in range(1, agents))]
            for number, home in enumerate(homes[1:]):
                bot.add_agent(f"agent{number}", home)
            bot.model.default = slow_answer(MODEL_SECONDS)
            bot.model.keep_requests = False
            await bot.connect()
            first = await _start_worker(bot)
            rounds = {1: [], 2: []}
            for _ in range(times):
                rounds[1].append(await _measure(bot, url, homes, seconds, [first]))
                second = await _start_worker(bot)
                rounds[2].append(await _measure(bot, url, homes, seconds, [first, second]))
                second.terminate()
                await second.wait()
    one, two = (
        {name: median(r[name] for r in each) for name in each[0]} for each in rounds.values()
    )
    ratio = two["rate"] / one["rate"]
    for measure, show, target in (
        ("runs a second", lambda r: f"{r['rate']:.1f}", True),
        ("share of all cores in use", lambda r: f"{r['cores']:.0%}", False),
        (
            "share of the time that one write holds up all others",
            lambda r: f"{r['lock']:.0%}",
            False,
        ),
        *(
            (f"processor time for a run in {part}", lambda r, part=part: duration(r[part]), False)
            for part in ("the workers", "`roost run`", "PostgreSQL", "the bench")
        ),
    ):
        row = Row(f"PostgreSQL, two workers: {measure}", f"one worker {show(one)}", show(two))
        if target:
            row.figure += f", {ratio:.2f}x"
            row.target = f"{TARGET}x, or full cores"
            row.met = ratio >= TARGET or two["cores"] >= CORES_FULL
        yield row


async def _start_worker(bot):
    before = bot.log.count("Working on up to")
    process = await bot.spawn("worker", "--runs", str(RUNS_EACH))
    await bot.chat.until(lambda: bot.log.count("Working on up to") > before, PATIENCE)
    return process


async def _measure(bot, url, homes, seconds, processes):
    answered, talking = 0, True

    async def talk(place):
        nonlocal answered
        while talking:
            await bot.turn(place)
            answered += 1

    parts = {
        "the workers": [psutil.Process(each.pid) for each in processes],
        "`roost run`": [psutil.Process(bot.process.pid)],
        "the bench": [psutil.Process()],
    }
    places = [await bot.new_thread(home) for home in homes]
    async with asyncio.TaskGroup() as tasks:
        for place in places:
            tasks.create_task(talk(place))
        # A new worker's first runs load libraries.
        await bot.chat.until(lambda: answered >= len(places), PATIENCE)
        with _watching(url) as (backends, is_locked):
            parts["PostgreSQL"] = backends
            used, before, began = _cpu(parts), answered, time.perf_counter()
            samples = []
            while time.perf_counter() - began < seconds:
                samples.append(await asyncio.to_thread(is_locked))
                await asyncio.sleep(0.05)
            runs = answered - before
            result = {part: spent / runs for part, spent in (_cpu(parts) - used).items()}
            for_a_run = sum(result.values())
            result["rate"] = runs / (time.perf_counter() - began)
            result["cores"] = for_a_run * result["rate"] / psutil.cpu_count()
            result["lock"] = sum(samples) / len(samples)
        talking = False
    return result


@contextmanager
def _watching(url):
    """Yield the server's processes, and a function that says whether one write is alone."""
    import psycopg

    from store.engine.postgres import WRITING

    held = (
        "SELECT count(*) > 0 FROM pg_locks WHERE locktype = 'advisory' AND granted "
        "AND mode = 'ExclusiveLock' "
        f"AND classid::bigint << 32 | objid::bigint = {WRITING}"
    )
    with psycopg.connect(url, autocommit=True) as connection:
        backends = psutil.Process(connection.info.backend_pid).parent().children()
        yield backends, lambda: connection.execute(held).fetchone()[0]


def _cpu(parts):
    return Counter(
        {
            part: sum(sum(each.cpu_times()[:2]) for each in processes if each.is_running())
            for part, processes in parts.items()
        }
    )
