"""How long a question in another channel waits while Roost does someone else's heavy job.

Each load gets a Roost of its own. It sets the scene, yields, and goes on while the questions are
asked. BENCH_SCALE, such as 0.05, shrinks the loads, and BENCH_LOADS names some, with commas.
"""

import asyncio
import io
import os
import random
import socket
import sqlite3
import sys
import time
from contextlib import ExitStack, closing
from pathlib import Path
from statistics import median

import xlsxwriter

from tests.bench.bots import PATIENCE, answer, bot_on
from tests.bench.report import Row, amount, duration
from tests.fakes.model import Call, Hold
from tests.fakes.speech import clip
from tests.harness.postgres import free_port

SCALE = float(os.environ.get("BENCH_SCALE", "1"))
ASKING_SECONDS = 4
PAUSE = 0.3
PLAIN_REPLY = 18
"""Version 0.2.0's reply to a question after a pause, as a multiple of the baseline bot's."""
LONGEST_WRITE_MS = 50


def some(count):
    return max(2, round(count * SCALE))


async def neighbours():
    plain = PLAIN_REPLY * await baseline_reply()
    chosen = os.environ.get("BENCH_LOADS")
    for load in LOADS:
        if chosen and load.__name__ not in chosen.split(","):
            continue
        waits, longest, busiest = await _ask_during(load)
        title, slowest = load.__doc__, max(waits)
        figure = f"{duration(slowest)}, {slowest / plain:.1f}x; median {duration(median(waits))}"
        reference = f"0.2.0's reply {duration(plain)}"
        yield Row(f"{title}: slowest answer", reference, figure, "5x", slowest <= 5 * plain)
        used = f"most processor time {duration(busiest)}"
        yield amount(f"{title}: longest write", longest * 1000, LONGEST_WRITE_MS, "ms", used)


async def baseline_reply():
    async with bot_on("slack") as bot:
        bot.be_baseline()
        await bot.connect()
        await bot.turn()
        return median(await _ask(bot, bot.garden))


async def _ask(bot, place):
    waits, until = [], time.monotonic() + ASKING_SECONDS
    while time.monotonic() < until:
        waits.append(await bot.turn(place))
        await asyncio.sleep(PAUSE)
    return waits


async def _ask_during(load):
    """The seconds that each question waited, and the most time and processor time of a write."""
    async with bot_on("slack") as bot:
        writes = bot.folder / "writes"
        bot.program = [sys.executable, str(Path(__file__).with_name("watched.py"))]
        bot.env["WRITES"] = str(writes)
        bot.chat.ack_seconds = PATIENCE
        bot.model.keep_requests = False
        bot.elsewhere = bot.chat.add_channel("elsewhere")
        bot.add_agent("fern", bot.elsewhere)
        steps = load(bot)
        await anext(steps)
        began, going_on = time.monotonic(), asyncio.ensure_future(anext(steps, None))
        try:
            waits = await _ask(bot, bot.elsewhere)
            noted = [[*map(float, line.split())] for line in writes.read_text().splitlines()]
            if going_on.done():
                going_on.result()
        finally:
            going_on.cancel()
            await asyncio.wait([going_on])
            # A load may be far from over, and a stop would wait for it.
            await bot.kill()
    _, seconds, used = zip((0, 0, 0), *(each for each in noted if each[0] >= began), strict=True)
    return waits, max(seconds), max(used)


async def _start(bot):
    """Start Roost, and have it answer once: a process's first answer loads the model's client."""
    await bot.connect()
    await bot.turn(bot.elsewhere)


async def _reload(bot):
    bot.write_config()
    await bot.slash("/roost reload")


async def catch_up(bot):
    """Catching up on 10 channels and 60 DMs"""
    bot.moss["home"] += [bot.id(bot.chat.add_channel(f"bed-{n}")) for n in range(some(9))]
    await _start(bot)
    for n in range(some(60)):
        bot.chat.dm(bot.chat.add_person(f"Person {n}"))
    bot.chat.rate_limits = True
    await bot.chat.drop_sockets()
    await bot.chat.until(lambda: bot.log.count(" is connected") > 1, PATIENCE)
    yield


async def removed_agent(bot):
    """A removed agent's queue, just after the start"""
    await _start(bot)
    await bot.busy()
    await bot.say("And then?")
    await bot.kill()
    del bot.config["agents"]["moss"]
    await _start(bot)
    yield


async def note_text(bot):
    """580 KB and 39 KB of marks for the note"""
    await _start(bot)
    bot.model.on("Add it", Call("add_to_note", text="**[" * some(193_000)), "Refused.")
    yield
    await bot.ask("Add it")
    while True:
        await bot.ask("!note add " + "**[" * some(13_000))


async def ticks(bot):
    """Ticks in a note of 500 to-dos"""
    await _start(bot)
    await bot.ask("!note add " + "".join(f"- [ ] Weed bed {n}\n" for n in range(some(500))))
    yield
    for number in range(1, some(500)):
        await bot.slash(f"/note done T{number}")
        await asyncio.sleep(0.2)


async def workbooks(bot):
    """A 2.5 MB workbook in each of 40 threads"""
    chance, data = random.Random(24), io.BytesIO()
    with xlsxwriter.Workbook(data) as workbook:
        sheet = workbook.add_worksheet()
        for row in range(some(20_000)):
            sheet.write_row(row, 0, [chance.random() for _ in range(10)])
    await _start(bot)
    threads = [await bot.new_thread() for _ in range(some(40))]
    yield
    for thread in threads:
        await bot.say("Sum this", thread, files={"beds.xlsx": data.getvalue()})


async def knowledge(bot):
    """10,000 knowledge files"""
    (folder := bot.folder / "docs").mkdir()
    for n in range(some(10_000)):
        (folder / f"{n}.md").write_text(f"# Bed {n}\n\n" + "Sow the beans in rows. " * 40)
    await _start(bot)
    bot.moss["knowledge"] = "docs"
    yield
    await _reload(bot)


async def reminders(bot):
    """5,000 reminders at once"""
    await _start(bot)
    bot.model.on("Remind", Call("remind", text="Water the beans", when="in 20 minutes"), "I will.")
    await bot.ask("Remind me")
    kept = "agent_id, conversation_id, text, author, author_name, people, link, schedule"
    with closing(sqlite3.connect(bot.folder / "data/roost.db")) as database, database:
        copy = f"SELECT {kept}, planned_at, planned_at FROM reminder WHERE id = 1"
        insert = f"INSERT INTO reminder ({kept}, planned_at, due_at) {copy}"
        database.executemany(insert, [()] * some(5_000))
    yield
    await _reload(bot)
    await bot.post("Reminder:")


async def ci_flood(bot):
    """A CI bot's 1,000 messages"""
    ci = bot.chat.add_person("CI", bot=True)
    await _start(bot)
    yield
    await asyncio.gather(*(bot.say(f"Build {n} failed", by=ci) for n in range(some(1_000))))


async def deletion(bot):
    """Deleting a message that 100 sessions have read"""
    await _start(bot)
    threads = [await bot.new_thread() for _ in range(some(100))]
    # A thread's first turn is given the latest messages of its channel.
    message = await bot.say(f"{bot.chat.mention(bot.bob)} The key is under the pot")
    for thread in threads:
        await bot.turn(thread)
    yield
    await bot.chat.delete(message)


async def _importing(bot, messages, people):
    crowd = [bot.chat.add_person(f"Person {n}") for n in range(people)]
    for n in range(messages):
        bot.chat.now = lambda n=n: time.time() - 86_400 * (29 - 27 * n / messages)
        await bot.say(f"Bed {n} is sown", by=crowd[n % people], deliver=False)
    bot.chat.now = time.time
    await _start(bot)
    bot.moss["history"] = "30d"


async def many_authors(bot):
    """Importing 1,900 messages by 256 people"""
    await _importing(bot, some(1_900), some(256))
    yield
    await _reload(bot)


async def long_history(bot):
    """Importing 20,100 messages"""
    await _importing(bot, some(20_100), 5)
    yield
    await _reload(bot)


async def silent_model(bot):
    """A model that sends nothing"""
    bot.model.default = lambda request: [Hold()] if "Dig" in request.prompt else answer(request)
    await _start(bot)
    yield
    await bot.say("Dig")


async def hung_speech(bot):
    """A speech server that hangs"""
    with socket.create_server(("127.0.0.1", 0)) as deaf:
        bot.config["speech"] = {"base_url": f"http://127.0.0.1:{deaf.getsockname()[1]}/v1"}
        await _start(bot)
        yield
        await bot.say("", files={"voice-message.ogg": clip("When do we sow?")})
        await asyncio.Future()


async def half_sent(bot):
    """1,100 half-sent requests"""
    bot.config["server"] = {"listen": (port := free_port())}
    await _start(bot)
    yield
    with ExitStack() as callers:
        for _ in range(some(1_100)):
            _, writer = await asyncio.open_connection("127.0.0.1", port)
            callers.callback(writer.close)
            writer.write(b"GET /healthz HTTP/1.1\r\nHost: roost\r\n")
        await asyncio.Future()


LOADS = (
    catch_up,
    removed_agent,
    note_text,
    ticks,
    workbooks,
    knowledge,
    reminders,
    ci_flood,
    deletion,
    many_authors,
    long_history,
    silent_model,
    hung_speech,
    half_sent,
)
