"""Many people at once, on Slack: how soon each is acknowledged, and how long each waits."""

import asyncio
import random
import time
from contextlib import AsyncExitStack
from statistics import median

from tests.bench.bots import ANSWER, PATIENCE, bot_on, in_turn, slow_answer
from tests.bench.report import Row, duration, percentile, slowdown
from tests.bench.table import ready, rivals

ACK_SECONDS = 3
"""How long Slack waits for an acknowledgement."""
MODEL_SECONDS = 3


async def burst(messages=200, threads=20, people=20, times=45):
    """Send the messages at once, in many rounds: a garbage collection slows about one in four."""
    base, own = await _acknowledge(messages, 0, threads, people, times)
    base_p95, own_p95 = (median(percentile(each, 95) for each in rounds) for rounds in (base, own))
    measure = f"Acknowledging {messages} messages at once"
    yield slowdown(f"{measure}, 95th percentile", own_p95, 3, baseline=base_p95)
    yield _late(f"{measure}, late", base, own)


async def flood(messages=2_000, seconds=10, threads=100, people=50, times=3):
    base, own = await _acknowledge(messages, seconds, threads, people, times)
    yield _late(f"{messages:,} messages in {seconds} seconds, late", base, own)


async def _acknowledge(messages, seconds, threads, people, times):
    """For each bot and round, the seconds from when each message was due to its acknowledgement."""

    async def one_round(bot):
        places = [await bot.new_thread() for _ in range(threads)]
        said = [(places[n % threads], bot.people[n % people]) for n in range(messages)]
        asked, start = {}, len(bot.chat.messages)
        began = time.perf_counter()

        async def say(number, place, person):
            due = began + number * seconds / messages
            await asyncio.sleep(due - time.perf_counter())
            await bot.say(bot.question(asked, place), place, person)
            return time.perf_counter() - due

        waits = await asyncio.gather(*(say(n, *each) for n, each in enumerate(said)))
        await bot.answers(asked, start)
        await bot.rest()
        return waits

    async with rivals() as bots:
        for bot in bots:
            # The server keeps waiting, so that a late acknowledgement is timed too.
            bot.chat.ack_seconds = PATIENCE
            bot.model.keep_requests = False
            bot.people = [bot.chat.add_person(f"Person {n}") for n in range(people)]
        await ready(bots)
        return await in_turn(bots, times, one_round)


def _late(measure, base, own):
    def count(rounds):
        waits = [wait for each in rounds for wait in each]
        late = sum(wait > ACK_SECONDS for wait in waits)
        return late, f"{late:,} of {len(waits):,}, the slowest {duration(max(waits))}"

    (_, beside), (late, figure) = count(base), count(own)
    return Row(measure, f"baseline {beside}", figure, "none", not late)


async def team(people=30, threads=15, minutes=3):
    """Slack's limits are on and the model is slow. The bots are mostly idle, so all run at once."""
    chance = random.Random(18)
    mentions = [
        (60 * (minute + chance.random()), person)
        for minute in range(minutes)
        for person in range(people)
    ]
    async with AsyncExitStack() as stack:
        bots = baseline, roost, one_slot = [
            await stack.enter_async_context(bot_on("slack")) for _ in range(3)
        ]
        baseline.be_baseline()
        one_slot.moss["parallel_runs"] = 1
        for bot in bots:
            bot.model.default = slow_answer(MODEL_SECONDS, pieces=6)
        await ready(bots)
        results = await asyncio.gather(*(_talk(bot, mentions, people, threads) for bot in bots))
    base, usual, single = results
    for name, figures, most in (
        (f"{people} people in {threads} threads", usual, 1.3),
        ("The same with `parallel_runs = 1`", single, None),
    ):
        for measure, seconds in figures.items():
            row = slowdown(f"{name}: {measure}", seconds, most, model=MODEL_SECONDS)
            row.reference += f", baseline {duration(base[measure])}"
            yield row
    refused = [str(len(bot.chat.throttled)) for bot in (baseline, roost)]
    yield Row(f"{people} people: calls over Slack's limits", f"baseline {refused[0]}", refused[1])


async def _talk(bot, mentions, people, threads):
    """Make the mentions, and return how long people waited for an answer and for a first sign."""
    chat = bot.chat
    crowd = [chat.add_person(f"Person {n}") for n in range(people)]
    places = [await bot.new_thread() for _ in range(threads)]
    chat.rate_limits = True

    async def mention(at, person):
        await asyncio.sleep(at)
        place, asked, start = places[person % threads], {}, len(chat.messages)
        text = f"{bot.question(asked, place)} {chat.mention(chat.bot_id)}"
        [number], began = asked, time.time()
        message = await bot.say(text, place, crowd[person])

        def posts():
            return (post for post in chat.messages[start:] if post.from_bot and post.place == place)

        def answer():
            finished = (post for post in posts() if "Stop" not in post.buttons)
            return next((p for p in finished if str(number) in ANSWER.findall(p.text)), None)

        def is_shown_waiting():
            return message.reactions or any("queued" in post.text for post in posts())

        await chat.until(lambda: is_shown_waiting() or answer(), PATIENCE)
        noticed = time.time()
        post = await chat.until(answer, PATIENCE)
        # A post's ID is the time when it first showed, which may have been as a preview.
        return time.time() - began, min(noticed, float(post.id)) - began

    waits, signs = zip(*await asyncio.gather(*(mention(*each) for each in mentions)), strict=True)
    return {"median wait": median(waits), "first sign, 95th percentile": percentile(signs, 95)}
