"""Roost beside the baseline, on Slack."""

import asyncio
import time
from contextlib import asynccontextmanager
from statistics import median

from tests.bench.bots import Bot, bot_on, in_turn
from tests.bench.report import Row, amount, slowdown


@asynccontextmanager
async def rivals(**settings):
    """The baseline and Roost, each started once before, so that bytecode and tables exist."""
    async with bot_on("slack") as baseline, bot_on("slack") as roost:
        baseline.be_baseline()
        roost.moss.update(settings)
        for bot in (baseline, roost):
            await _start_and_stop(bot)
        yield baseline, roost


async def _start_and_stop(bot):
    seconds = await bot.connect()
    await bot.rest()
    await bot.disconnect()
    return seconds


async def _start_and_ask(bot):
    seconds = await bot.connect() + await bot.turn()
    await bot.disconnect()
    return seconds


async def ready(bots):
    for bot in bots:
        await bot.connect()
        await bot.rest()


async def start(times=9):
    async with rivals() as bots:
        base, own = map(median, await in_turn(bots, times, _start_and_stop))
        yield slowdown("Start to connected", own, 3, baseline=base)
        base, own = map(median, await in_turn(bots, times, _start_and_ask))
        yield slowdown("Start to first answer", own, None, baseline=base)


async def reply(turns=60):
    """Reply time, memory and the first request, from one conversation."""
    async with rivals() as bots:
        await ready(bots)
        base, own = map(median, await in_turn(bots, turns, Bot.turn))
        baseline, roost = bots
        yield slowdown("Message to visible reply, median", own, 7, baseline=base)
        beside = f"baseline {baseline.memory:.1f} MiB"
        yield amount(f"Memory after {turns} turns", roost.memory, 135, "MiB", beside)
        yield amount("First request to the model", roost.model.requests[0].size / 1000, 12, "KB")


async def providers(turns=60):
    """The same on the other two providers, which go through their own parts of the SDKs."""
    for provider in ("openai", "anthropic"):
        async with rivals(provider=provider) as bots:
            roost = bots[1]
            if provider == "anthropic":
                roost.moss["base_url"] = roost.model.anthropic_url
            await ready(bots)
            base, own = map(median, await in_turn(bots, turns, Bot.turn))
            yield slowdown(f"Reply on `{provider}`", own, None, baseline=base)
            yield Row(f"Memory on `{provider}`", "", f"{roost.memory:.1f} MiB")


async def burst(threads=20, each=10, times=5):
    """All at once. Roost runs one turn at a time, and a thread's waiting messages share a turn."""

    async def flood(bot):
        seconds = await bot.turns([await bot.new_thread() for _ in range(threads)] * each)
        await bot.rest()
        return seconds

    async with rivals() as bots:
        await ready(bots)
        base, own = map(median, await in_turn(bots, times, flood))
    yield slowdown(f"{threads * each} messages over {threads} threads", own, 10, baseline=base)


async def exchange(threads=20, each=10, times=3):
    """The threads talk at once, but each waits for its answer, so every message is a turn."""

    async def talk(bot, place):
        for _ in range(each):
            await bot.turn(place)

    async def flood(bot):
        places = [await bot.new_thread() for _ in range(threads)]
        began = time.perf_counter()
        await asyncio.gather(*(talk(bot, place) for place in places))
        seconds = time.perf_counter() - began
        await bot.rest()
        return seconds

    async with rivals() as bots:
        await ready(bots)
        base, own = map(median, await in_turn(bots, times, flood))
    yield slowdown(f"The same as {threads * each} separate turns", own, None, baseline=base)
