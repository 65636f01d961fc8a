"""Roost beside the baseline, on Slack."""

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


async def reply(turns=60, times=3):
    """Reply time, memory and the first request, each time from a new conversation and start."""
    base, own = [], []
    for _ in range(times):
        async with rivals() as bots:
            await ready(bots)
            for all_seconds, seconds in zip(
                (base, own), await in_turn(bots, turns, Bot.turn), strict=True
            ):
                all_seconds += seconds
            beside, memory = (bot.memory for bot in bots)
            request = bots[1].model.requests[0]
    yield slowdown("Message to visible reply, median", median(own), 9, baseline=median(base))
    yield amount(f"Memory after {turns} turns", memory, 165, "MiB", f"baseline {beside:.1f} MiB")
    yield amount("First request to the model", request.size / 1000, 9, "KB")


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
