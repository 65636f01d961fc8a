"""What a long life does to one process."""

import asyncio
from statistics import median

from tests.bench.bots import PLATFORMS, Bot, bot_on, in_turn
from tests.bench.report import Row, amount, slowdown


async def long_conversation(early=50, around=20):
    """Two bots take the turns around each point alternately.

    History grows until the session rolls over, which is between the two late points.
    """

    async def talk(bot, turns):
        bot.model.keep_requests = False
        while bot.asked < turns - around // 2:
            await bot.turn()

    for platform in PLATFORMS:
        async with bot_on(platform) as old:
            await old.connect()
            for late, target in ((900, None), (1_000, 2)):
                await talk(old, late)
                async with bot_on(platform) as young:
                    await young.connect()
                    await talk(young, early)
                    base, own = map(median, await in_turn((young, old), around, Bot.turn))
                measure = f"{platform.title()}: turn {late:,}"
                yield slowdown(measure, own, target, **{f"turn {early}": base})


async def memory(turns=6_000, settled=2_000, threads=20):
    """The threads talk at once, and a new set of them starts every 1,000 turns."""

    async def talk(bot):
        place = await bot.new_thread()
        for _ in range(1_000 // threads):
            await bot.turn(place)

    async def measure(platform):
        async with bot_on(platform) as bot:
            bot.model.keep_requests = False
            await bot.connect()
            after = {}
            for done in range(1_000, turns + 1, 1_000):
                await asyncio.gather(*(talk(bot) for _ in range(threads)))
                after[done] = bot.memory
        change = 100 * (after[turns] / after[settled] - 1)
        return Row(
            f"{platform.title()}: memory after {turns:,} turns",
            f"after {settled:,} turns {after[settled]:.1f} MiB",
            f"{after[turns]:.1f} MiB, {change:+.1f}%",
            "+5%",
            change <= 5,
        )

    for row in await asyncio.gather(*map(measure, PLATFORMS)):
        yield row


async def idle(seconds=30):
    """With a note to mirror and a reflection scheduled."""

    async def measure(platform):
        async with bot_on(platform) as bot:
            bot.moss["reflection"] = "6h"
            await bot.connect()
            await bot.turn()
            await bot.slash("/note todo Buy seeds")
            await bot.rest()
            before = bot.cpu
            await asyncio.sleep(seconds)
            share = 100 * (bot.cpu - before) / seconds
        return amount(f"{platform.title()}: idle", share, 1, "% of a core")

    for row in await asyncio.gather(*map(measure, PLATFORMS)):
        yield row
