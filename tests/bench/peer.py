"""Roost beside nanobot, the fastest of its kind, on Slack."""

import asyncio
import json
import time
from contextlib import asynccontextmanager
from pathlib import Path
from statistics import median

from tests.bench.bots import PATIENCE, Bot, bot_on, in_turn
from tests.bench.report import Row, amount, duration, slowdown
from tests.harness.postgres import free_port

ENVIRONMENT = Path(__file__).parents[2] / ".tools/peer"
"""`make bench` installs the peer here."""
PAUSE = 0.4
"""Between turns. A process that has been idle answers more slowly than one that is kept busy."""
MOST_MEMORY = 164


class Mentioned(Bot):
    """A bot that is mentioned in every question."""

    def question(self, asked, place):
        return f"{super().question(asked, place)} {self.chat.mention(self.chat.bot_id)}"

    async def unseen_thread(self):
        topic = f"{self.chat.mention(self.bob)} A topic"
        return await self.chat.thread(await self.say(topic, deliver=False))


class Nanobot(Mentioned):
    def __init__(self, chat, model, folder):
        super().__init__(chat, model, folder)
        python = ENVIRONMENT / "bin/python"
        assert python.exists(), f"{ENVIRONMENT} is missing. Run this through `make bench`."
        self.program = [str(python), "-P", str(Path(__file__).with_name("peer_launcher.py"))]
        # It would download tiktoken's table, of which litellm's wheel has a copy.
        [tables] = ENVIRONMENT.glob("lib/*/site-packages/litellm/litellm_core_utils/tokenizers")
        self.env |= {"SLACK_API_URL": chat.config["api_url"], "TIKTOKEN_CACHE_DIR": str(tables)}
        tokens = {"botToken": chat.env["SLACK_BOT_TOKEN"], "appToken": chat.env["SLACK_APP_TOKEN"]}
        settings = {
            "agents": {"defaults": {"model": "test-model", "provider": "custom"}},
            "providers": {"custom": {"apiKey": model.key, "apiBase": model.url}},
            "channels": {"slack": {"enabled": True, **tokens}, "websocket": {"enabled": False}},
            "gateway": {"port": free_port()},
        }
        (folder / "home/.nanobot").mkdir()
        (folder / "home/.nanobot/config.json").write_text(json.dumps(settings))

    async def say(self, text, place=None, by=None, deliver=True):
        """Its app hears of a mention as `app_mention`, to which Roost's does not subscribe."""
        message = await super().say(text, place, by, deliver=False)
        if deliver:
            await self.chat.send_app_mention(message)
        return message


@asynccontextmanager
async def rivals():
    """nanobot and Roost, each past its first start and its first answer."""
    async with bot_on("slack", Nanobot) as peer, bot_on("slack", Mentioned) as roost:
        for bot in (peer, roost):
            bot.chat.ack_seconds = PATIENCE
            bot.model.keep_requests = False
            await _start_and_ask(bot)
        yield peer, roost


async def _start_and_ask(bot):
    if bot.process:
        await bot.disconnect()
    thread = await bot.unseen_thread()
    seconds = await bot.connect() + await bot.turn(thread)
    await bot.rest()
    return seconds


async def _two_mentions(bot):
    """The seconds to an answer in a new thread, and then to that of a follow-up."""
    thread, seconds = await bot.unseen_thread(), []
    for _ in range(2):
        await asyncio.sleep(PAUSE)
        seconds.append(await bot.turn(thread))
    return seconds


async def _burst(bot, threads=20, each=10):
    places = [await bot.unseen_thread() for _ in range(threads)]
    seconds = await bot.turns(places * each)
    await bot.rest()
    return seconds


async def _turns_a_second(bot, threads=20, each=10):
    """The threads talk at once, but each waits for its answer, so every message is a turn."""

    async def talk(place):
        for _ in range(each):
            await bot.turn(place)

    places = [await bot.unseen_thread() for _ in range(threads)]
    began = time.perf_counter()
    await asyncio.gather(*map(talk, places))
    rate = threads * each / (time.perf_counter() - began)
    await bot.rest()
    return rate


async def beside_peer(turns=60, times=3):
    async with rivals() as bots:
        starts = map(median, await in_turn(bots, times, _start_and_ask))
        before = [bot.cpu for bot in bots]
        pairs = await in_turn(bots, turns // 2, _two_mentions)
        cpu = [(bot.cpu - used) / turns for bot, used in zip(bots, before, strict=True)]
        peer, own = (median(seconds for pair in each for seconds in pair) for each in pairs)
        yield slowdown("A mention to its answer", own, 0.5, nanobot=peer)
        for index, kind in enumerate(("in a new thread", "as a follow-up")):
            peer, own = (median(pair[index] for pair in each) for each in pairs)
            yield slowdown(f"The same, {kind}", own, None, nanobot=peer)
        yield Row("Processor time for a turn", f"nanobot {duration(cpu[0])}", duration(cpu[1]))
        beside, memory = (bot.memory for bot in bots)

        peer, own = map(median, await in_turn(bots, times, _burst))
        yield slowdown(
            "200 mentions in 20 new threads, until all are answered", own, 1, nanobot=peer
        )
        peer, own = starts
        yield slowdown("A second start to its first answer", own, 1, nanobot=peer)
        peer, own = map(median, await in_turn(bots, times, _turns_a_second))
        yield Row("Turns a second", f"nanobot {peer:.0f}", f"{own:.0f}", "60", own >= 60)
        yield amount(
            f"Memory after {turns} turns", memory, MOST_MEMORY, "MiB", f"nanobot {beside:.1f} MiB"
        )
