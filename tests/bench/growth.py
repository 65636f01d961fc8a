"""A large database beside a small one."""

import asyncio
import time
from contextlib import asynccontextmanager
from functools import partial
from statistics import median

from tests.bench.archive import RARE, VOCABULARY, Archive
from tests.bench.bots import Bot, bot_on, in_turn
from tests.bench.report import Row, slowdown

SMALL = 1_000
MEDIUM, LARGE = 100_000, 1_000_000
AGENTS, THREADS = 100, 10_000
MONTH = 30 * 86_400
QUESTIONS = {
    "the ten commonest words": VOCABULARY[:10],
    "ten common words": VOCABULARY[100:110],
    "a rare word": [RARE],
}


async def size(turns=40):
    async with _team(1, 10) as small, _team(AGENTS, THREADS) as large:
        for bot, messages in ((small, SMALL), (large, LARGE)):
            bot.archive.grow_to(messages)
            await bot.connect()
            await bot.rest()
            await bot.slash("/roost new")
        base, own = map(median, await in_turn((small, large), turns, Bot.turn))
    yield slowdown(f"A reply with {LARGE:,} messages stored", own, 1.5, small=base)


async def questions(rounds=9):
    """One agent has all the messages, which is the slowest case for a search."""
    async with _team(1, 1_000) as bot:
        bot.archive.grow_to(LARGE)
        await bot.connect()
        await bot.rest()
        await bot.slash("/roost new")
        for name, words in QUESTIONS.items():
            search = partial(_search, bot, " ".join(words))
            times = [(await bot.turn(), await search()) for _ in range(rounds)]
            reply, own = map(median, zip(*times, strict=True))
            measure = f"{LARGE:,} messages: search for {name}"
            yield slowdown(measure, own, 10, reply=reply)
        slowest = partial(_search, bot, " ".join(QUESTIONS["ten common words"]))
        beside = [(await asyncio.gather(slowest(), bot.turn()))[1] for _ in range(rounds)]
        measure = "A reply during that search"
        yield slowdown(measure, median(beside), None, reply=reply)


async def catch_up(agents=50, threads=5_000):
    """With Slack's rate tiers on, every agent finds a question that it missed in an old thread."""
    async with _team(agents, threads) as bot:
        bot.archive.grow_to(MEDIUM)
        chat, chat.rate_limits = bot.chat, True
        for number, place in enumerate(bot.threads[:agents]):
            await bot.say(f"Question {number}: are you back?", place)
        earlier, began = len(chat.messages), time.perf_counter()
        await bot.connect()
        await chat.until(lambda: len(chat.messages) - earlier >= agents, 1_800)
        seconds = time.perf_counter() - began
        assert {post.place for post in chat.messages[earlier:]} == set(bot.threads[:agents])
    reads = [call for call in chat.metered if call[0].endswith((".history", ".replies"))]
    busiest = max(
        sum(other == method and 0 <= then - at < 60 for other, then in reads)
        for method, at in reads
    )
    yield Row(
        f"Slack: catch-up of {agents} channels and {threads:,} threads",
        "",
        f"{len(reads)} reads in {seconds:.0f} s, at most {busiest} of one kind in a minute",
        "50 in a minute",
        busiest <= 50 and not chat.throttled,
    )


@asynccontextmanager
async def _team(agents, threads):
    """A stopped bot whose agents each have a channel, with the threads spread over them."""
    async with bot_on("slack") as bot:
        channels = [bot.garden, *(bot.chat.add_channel(f"plot-{n}") for n in range(1, agents))]
        for number, channel in enumerate(channels[1:]):
            bot.add_agent(f"agent{number}", channel)
        bot.chat.now = lambda: time.time() - MONTH
        bot.threads = [await bot.new_thread(channels[n % agents]) for n in range(threads)]
        bot.chat.now = time.time
        await bot.connect()
        await bot.turn(await bot.new_thread())
        await bot.rest()
        await bot.disconnect()
        bot.archive = Archive(bot)
        for place in bot.threads:
            bot.archive.add_thread(place)
        yield bot


async def _search(bot, words):
    began = time.perf_counter()
    await bot.told(await bot.slash(f"/roost search {words}"), "The best 10 messages")
    return time.perf_counter() - began
