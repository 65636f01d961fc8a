"""A bot in a process of its own, with its own loopback chat and an instant model."""

import asyncio
import re
import sys
import tempfile
import time
from contextlib import asynccontextmanager
from pathlib import Path

import psutil

from bot.admin.setup.init_model import API_PARALLEL_RUNS
from tests.fakes.discord import FakeDiscord
from tests.fakes.model import FakeModel, Hold
from tests.fakes.slack import FakeSlack
from tests.harness.team import Team

PLATFORMS = {"slack": FakeSlack, "discord": FakeDiscord}
PATIENCE = 120
PAUSE = 0.05
"""Between timed turns, so that none pays for what the one before left to do."""
QUESTION = re.compile(r"^Question (\d+):", re.MULTILINE)
ANSWER = re.compile(r"Answer (\d+):")


def answer(request):
    numbers = QUESTION.findall(request.prompt)
    return "\n".join(f"Answer {number}: plant them after the last frost." for number in numbers)


class Pause(Hold):
    def __init__(self, seconds):
        self._seconds = seconds

    async def wait(self):
        await asyncio.sleep(self._seconds)


def slow_answer(seconds, pieces=1):
    """A reply that is streamed in pieces over this time. The last piece holds the answers."""
    pause = Pause(seconds / pieces)
    return lambda request: [*[pause, "Let me see.\n"] * (pieces - 1), pause, answer(request)]


class Bot(Team):
    def __init__(self, chat, model, folder):
        super().__init__(chat, model, None, folder)
        model.default = answer
        self.moss["parallel_runs"] = API_PARALLEL_RUNS
        self.asked = 0
        self.is_baseline = False

    async def new_thread(self, place=None):
        """A thread under a message that Roost has heard. Slack's limits would pace its reading."""
        text = f"{self.chat.mention(self.bob)} A topic"
        # The baseline would answer it.
        return await self.chat.thread(await self.say(text, place, deliver=not self.is_baseline))

    def be_baseline(self):
        self.is_baseline = True
        self.program = [sys.executable, str(Path(__file__).with_name("baseline.py"))]
        self.env |= {"SLACK_API_URL": self.chat.config["api_url"], "MODEL_URL": self.model.url}

    async def connect(self):
        """Start it, and return the seconds until its socket is ready for events."""
        began = time.perf_counter()
        self.process = await self.spawn("run")
        await self.chat.until(
            lambda: self.chat.connections or self.process.returncode is not None, PATIENCE
        )
        assert self.process.returncode is None, self.log
        return time.perf_counter() - began

    async def disconnect(self):
        self.process.terminate()
        await self.process.wait()
        await self._gone()

    async def rest(self):
        """Wait until it has finished what it does after connecting."""
        process, used = psutil.Process(self.process.pid), None
        while used != self.cpu or process.status() == psutil.STATUS_RUNNING:
            used = self.cpu
            await asyncio.sleep(0.25)

    async def turn(self, place=None):
        """Ask something, and return the seconds until the answer shows."""
        return await self.turns([place or self.garden])

    async def turns(self, places):
        """Ask in each place at once, and return the seconds until every answer shows."""
        asked, start = {}, len(self.chat.messages)
        questions = [self.say(self.question(asked, place), place) for place in places]
        began = time.perf_counter()
        await asyncio.gather(*questions)
        await self.answers(asked, start)
        return time.perf_counter() - began

    def question(self, asked, place):
        """The text of a new question, whose number and place are added to `asked`."""
        self.asked += 1
        asked[self.asked] = place
        return f"Question {self.asked}: when do we plant beans?"

    async def answers(self, asked, start):
        """Wait until each question has a finished answer, in the messages from `start` on."""
        places, unfinished = set(asked.values()), []

        def answered():
            nonlocal start, unfinished
            new, start = self.chat.messages[start:], len(self.chat.messages)
            posts = [*unfinished, *(m for m in new if m.from_bot and m.place in places)]
            unfinished = [post for post in posts if "Stop" in post.buttons]
            for post in set(posts) - set(unfinished):
                for number in map(int, ANSWER.findall(post.text)):
                    if asked.get(number) == post.place:
                        del asked[number]
            return not asked

        await self.chat.until(answered, PATIENCE)

    @property
    def cpu(self):
        """Seconds of processor time so far."""
        return sum(sum(process.cpu_times()[:2]) for process in self._family())

    @property
    def memory(self):
        """Resident MiB."""
        return sum(process.memory_info().rss for process in self._family()) / 2**20

    def _family(self):
        process = psutil.Process(self.process.pid)
        return [process, *process.children(recursive=True)]


@asynccontextmanager
async def bot_on(platform, kind=Bot):
    with tempfile.TemporaryDirectory(prefix="roost-bench-") as folder:
        async with PLATFORMS[platform]() as chat, FakeModel() as model:
            bot = kind(chat, model, Path(folder))
            try:
                yield bot
            except BaseException:
                print(bot.log[-5000:], file=sys.stderr)
                raise
            finally:
                await bot.close()
    assert not chat.violations, chat.violations
    assert "Traceback" not in bot.log, bot.log


async def in_turn(bots, times, act):
    """Each bot's results of `act`. They alternate, so a busy moment slows them all alike."""
    results = [[] for _ in bots]
    for _ in range(times):
        for bot, own in zip(bots, results, strict=True):
            own.append(await act(bot))
            await asyncio.sleep(PAUSE)
    return results
