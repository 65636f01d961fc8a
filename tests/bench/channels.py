"""What a reply costs an agent that is in many channels, beside one that is in few."""

from contextlib import AsyncExitStack
from statistics import median

from tests.bench.bots import PLATFORMS, bot_on, in_turn
from tests.bench.report import slowdown

FEW, MANY = 3, 300
TURNS = 60


async def channels():
    for platform in PLATFORMS:
        async with AsyncExitStack() as stack:
            bots = [await stack.enter_async_context(bot_on(platform)) for _ in (FEW, MANY)]
            for bot, count in zip(bots, (FEW, MANY), strict=True):
                rooms = [bot.chat.add_channel(f"room-{n}") for n in range(count - 1)]
                bot.moss["guest"] = [bot.id(each) for each in rooms]
                await bot.connect()
                await bot.turn()
                await bot.rest()
            await in_turn(bots, 5, lambda bot: bot.turn())
            before = [bot.cpu for bot in bots]
            few, many = map(median, await in_turn(bots, TURNS, lambda bot: bot.turn()))
            used = [(bot.cpu - then) / TURNS for bot, then in zip(bots, before, strict=True)]
        title, beside = f"Reply with {MANY} channels, {platform.title()}", f"{FEW} channels"
        yield slowdown(title, many, 1.2, **{beside: few})
        yield slowdown(f"{title}: processor time", used[1], None, **{beside: used[0]})
