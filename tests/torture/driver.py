"""A busy team on both platforms, and everything going wrong around it."""

import asyncio
import random
import sys
import time
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

from bot.base.clock import Clock
from tests.fakes.chat import ChatMessage, FakeChat
from tests.fakes.discord import FakeDiscord
from tests.fakes.slack import FakeSlack
from tests.harness.team import Team
from tests.torture.model import TracingModel

PARALLEL_RUNS = {"Moss": 2, "Fern": 1, "Ivy": 1}
MOST_THREADS = 8
MOST_NOTE_ITEMS = 150
OPERATIONS = ["send"] * 4 + ["edit", "edit", "delete", "react", "history", "user", "pin"]
FAULTS = ["429", "500", "stored_500", "stored_drop"]


@dataclass
class Side:
    """The team on one platform."""

    chat: FakeChat
    owner: str
    member: str
    shared_home: object
    places: list


@dataclass
class Record:
    """What the team did."""

    said: dict[str, tuple[FakeChat, ChatMessage]] = field(default_factory=dict)
    note_items: list[str] = field(default_factory=list)
    retries: list[tuple[object, float]] = field(default_factory=list)
    kills: int = 0
    faults: int = 0
    began: float = field(default_factory=time.time)


@asynccontextmanager
async def ordeal(folder, seed, *, deduplicate=True):
    dice = random.Random(seed)
    async with FakeSlack() as slack, FakeDiscord() as discord, TracingModel(dice) as model:
        team = Team(slack, model, Clock(), folder)
        if not deduplicate:
            team.program = [sys.executable, str(Path(__file__).with_name("forgetful.py"))]
        try:
            yield Driver(team, discord, dice)
        finally:
            await team.close()


class Driver:
    def __init__(self, team, discord, dice):
        self.team, self.record, self._dice = team, Record(), dice
        self._tasks = set()
        slack, shed = team.chat, team.chat.add_channel("shed")
        garden, pond = discord.add_channel("garden"), discord.add_channel("pond")
        ada, bob = discord.add_person("Ada"), discord.add_person("Bob")
        self.sides = [
            Side(slack, team.ada, team.bob, team.garden, [team.garden, shed, slack.dm(team.ada)]),
            Side(discord, ada, bob, garden, [garden, pond, discord.dm(ada)]),
        ]
        team.config["discord"] = discord.config
        team.env |= discord.env
        owners = [team.id(team.ada), f"discord:{ada}"]
        team.moss["home"].append(f"discord:{garden.channel}")
        team.moss.update(owners=owners, parallel_runs=PARALLEL_RUNS["Moss"])
        team.add_agent("fern", shed, owners=owners)
        team.add_agent("ivy", shed, owners=owners, home=[f"discord:{pond.channel}"])

    async def play(self, kills, messages):
        await self._start()
        await self.team.ask("Schedule it")
        await self.team.post("Saved.")
        await self._act(self.sides[0], self._write_note)
        slack, discord = (side.chat for side in self.sides)
        slack.repeat_events, slack.reorder_events = 0.1, 0.05
        discord.repeat_events = discord.reorder_events = True

        for life in range(1, kills + 1):
            due = messages * life // kills
            share = due - len(self.record.said)
            await self._talk(due - share // 4, seconds=self._dice.uniform(0.2, 3))
            self.team.process.kill()
            await self.team.process.wait()
            self.record.kills += 1
            await self._talk(due, seconds=0.1)
            # Most lives last long enough to work, and some end while starting up.
            works = life == kills or self._dice.random() < 0.85
            await self._start(wait=works)
            if works:
                await self._until_working()
        await asyncio.gather(*self._tasks)

    async def calm_down(self):
        self.team.model.calm = True
        for side in self.sides:
            side.chat.faults.clear()

    async def retry_all(self):
        """A notice stands in for exactly its messages only if its Retry gets them answered."""
        for side in self.sides:
            for post in side.chat.posts():
                if "Retry" in post.buttons:
                    await self._click(side, post, "Retry")

    async def _start(self, *, wait=True):
        team = self.team
        ready = team.log.count(" is connected") + len(self.sides)
        team.process = await team.spawn("run")
        if wait:
            await team.chat.until(lambda: team.log.count(" is connected") >= ready, 120)

    async def _until_working(self):
        model, before = self.team.model, self.team.model.turns
        with suppress(AssertionError):
            await model.until(lambda: model.turns > before, 20)

    async def _talk(self, until, seconds):
        acts = {
            self._say: 60,
            self._open_thread: 2,
            self._edit: 5,
            self._delete: 1,
            self._react: 6,
            self._press: 5,
            self._write_note: 3,
            self._break_a_call: 8,
            self._drop_sockets: 0.2,
        }
        pause = seconds / max(1, until - len(self.record.said)) / 1.5
        while len(self.record.said) < until:
            [act] = self._dice.choices(list(acts), list(acts.values()))
            task = asyncio.create_task(self._act(self._dice.choice(self.sides), act))
            self._tasks.add(task)
            await asyncio.sleep(self._dice.uniform(0, 2 * pause))

    async def _act(self, side, act):
        with suppress(ConnectionError):
            await act(side)

    async def _say(self, side):
        token, place = f"seed{len(self.record.said)}", self._dice.choice(side.places)
        in_dm = place.channel == side.chat.dm(side.owner).channel
        person = side.owner if in_dm else self._dice.choice([side.owner, side.member])
        mention = f"{side.chat.mention(side.chat.bot_id)} " if self._dice.random() < 0.2 else ""
        sending = asyncio.create_task(side.chat.say(person, place, f"Plant {mention}{token}"))
        self.record.said[token] = side.chat, None
        await asyncio.gather(sending, return_exceptions=True)
        [message] = [m for m in side.chat.messages if not m.from_bot and _ends(m, token)]
        self.record.said[token] = side.chat, message

    def _recent(self, side, fits):
        candidates = [m for m in side.chat.messages[-60:] if not m.deleted and fits(m)]
        return [self._dice.choice(candidates)] if candidates else []

    def _seeds(self, side):
        return self._recent(side, lambda m: not m.from_bot and m.text.startswith("Plant"))

    async def _open_thread(self, side):
        def is_answer_in_a_channel(message):
            return message.text.startswith("Answers") and message.place in side.places[:2]

        for parent in self._recent(side, is_answer_in_a_channel):
            side.places.append(await side.chat.thread(parent))
            if len(side.places) > 3 + MOST_THREADS:
                del side.places[3]

    async def _edit(self, side):
        for message in self._seeds(side):
            await side.chat.edit(message, message.text.replace("Plant", "Plant deep", 1))

    async def _delete(self, side):
        for message in self._seeds(side):
            await side.chat.delete(message)

    async def _react(self, side):
        for message in self._recent(side, lambda m: m.text.startswith("Answers")):
            await side.chat.react(side.owner, message, self._dice.choice("👍👎🎉"))

    async def _press(self, side):
        label = self._dice.choice(["Retry", "Retry", "Stop"])
        for post in self._recent(side, lambda m: label in m.buttons):
            await self._click(side, post, label)

    async def _click(self, side, post, label):
        if label == "Retry":
            self.record.retries.append((post.place, time.time()))
        # A click that meets a dead bot fails in the client, where the person sees it.
        with suppress(AssertionError, TimeoutError, KeyError):
            await asyncio.wait_for(side.chat.click(side.owner, post, label), 5)

    async def _write_note(self, side):
        if len(self.record.note_items) < MOST_NOTE_ITEMS:
            item = f"item{len(self.record.note_items)}"
            self.record.note_items.append(item)
            await side.chat.say(side.member, side.shared_home, f"!note add {item}")

    async def _break_a_call(self, side):
        operations = [*OPERATIONS, "document_write", "document_read"]
        operation = self._dice.choice(operations)
        if not any(each.times and each.operation == operation for each in side.chat.faults):
            side.chat.fail(operation, self._dice.choice(FAULTS), retry_after=1)
            self.record.faults += 1

    async def _drop_sockets(self, side):
        await side.chat.drop_sockets()


def _ends(message, token):
    return message.text.startswith("Plant") and message.text.endswith(f" {token}")
