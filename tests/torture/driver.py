"""A busy team on both platforms, and everything going wrong around it."""

import asyncio
import logging
import random
import re
import socket
from contextlib import AsyncExitStack, aclosing, asynccontextmanager, contextmanager, suppress
from datetime import timedelta
from functools import partial
from zoneinfo import ZoneInfo

import aiohttp
import tomlkit

from tests.fakes.discord import FakeDiscord
from tests.fakes.model import Call
from tests.fakes.slack import FakeSlack
from tests.harness.clock import PushableClock
from tests.harness.team import Team
from tests.torture.killer import Killer
from tests.torture.lives import PATIENCE, Lives
from tests.torture.model import SCHEDULED, TRIGGERED, TracingModel
from tests.torture.people import ACTS, Side
from tests.torture.record import Record, tokens
from tests.torture.witness import Witness

PARALLEL_RUNS = {"Moss": 4, "Fern": 1, "Ivy": 2}
MINUTES_DOWN = [0, 0, 5, 20, 70]
"""How far the time of day may jump while Roost is dead, so that timers come due."""
SCHEDULE_MINUTES = 10
ARCHIVES = 2
CONTEXT_BUDGET = 5_000
"""Of Moss and Ivy. The instructions and tools take nearly half, so a session lasts a few turns."""
MOMENTS = ["flood", "post", "post", "post", "summary", "request", "request", "deletion", "change"]
MOST_WAITING = 12
"""With more messages than this yet to reach the model, the team waits for Roost."""


@asynccontextmanager
async def ordeal(folder, seed, *, database_url=None, with_workers=False, breakages=()):
    clock, dice = PushableClock(), random.Random(seed)
    witness = Witness(record := Record(clock.monotonic))
    async with AsyncExitStack() as stack:
        enter = stack.enter_async_context
        stack.enter_context(_noting_errors_of_fakes(record))
        slack = await enter(FakeSlack(now=clock.timestamp))
        discord = await enter(FakeDiscord(now=clock.timestamp))
        team = Team(slack, await enter(TracingModel(record, witness, dice)), clock, folder)
        if database_url:
            team.config["database_url"] = database_url
        port = _reserve_port(stack.enter_context(socket.socket()))
        team.config["server"] = {"listen": f"127.0.0.1:{port}"}
        lives = await enter(aclosing(Lives(team, breakages, with_workers=with_workers)))
        http = await enter(aiohttp.ClientSession())
        yield await enter(aclosing(Driver(team, discord, lives, http, record, witness, dice)))


@contextmanager
def _noting_errors_of_fakes(record):
    """Roost would take one for an outage, and nobody would know. A killed client is no error."""

    def note(entry):
        error = entry.exc_info[1] if entry.exc_info else None
        if is_news := bool(error) and not isinstance(error, ConnectionError):
            record.errors_of_fakes.append(repr(error))
        return is_news

    (log := logging.getLogger("aiohttp.server")).addFilter(note)
    try:
        yield
    finally:
        log.removeFilter(note)


def _reserve_port(holder):
    """Bind a port without listening, so that nothing else is given it while Roost is dead."""
    holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    holder.bind(("127.0.0.1", 0))
    return holder.getsockname()[1]


async def _at_most(seconds, waiting):
    with suppress(TimeoutError):
        await asyncio.wait_for(waiting, seconds)


class Driver:
    def __init__(self, team, discord, lives, http, record, witness, dice):
        self.team, self.model, self.lives, self.record = team, team.model, lives, record
        self.witness = witness
        self._http, self._dice = http, dice
        self._tasks = []
        self._archives = []
        self.sides = [
            Side(chat, garden, owner, team.model, record, witness, dice)
            for chat, garden, owner in (
                (team.chat, team.garden, team.ada),
                (discord, discord.add_channel("garden"), discord.add_person("Ada")),
            )
        ]
        witness.rooms, witness.lives = [side.rooms for side in self.sides], lives
        self._killer = Killer(team, [side.chat for side in self.sides], lives, record, dice)
        self.model.hooked_in, self.model.scheduled_in = (side.garden for side in self.sides)
        bystanders = " ".join(side.chat.mention(side.bystander) for side in self.sides)
        self.model.bait = f"@everyone <!channel> {bystanders}"
        team.config["discord"] = discord.config
        team.env |= discord.env
        owners = [side.id(side.owner) for side in self.sides]
        team.moss.update(
            home=[side.id(side.garden) for side in self.sides],
            guest=[side.id(side.lane) for side in self.sides],
            dm_users=[side.id(side.people[1]) for side in self.sides],
            owners=owners,
            publish={"note": [self.sides[1].id(self.sides[1].garden)]},
            history="30d",
            context_budget=CONTEXT_BUDGET,
            parallel_runs=PARALLEL_RUNS["Moss"],
        )
        for name, side in zip(("Fern", "Ivy"), self.sides, strict=True):
            settings = {"home": [side.id(side.shed)], "parallel_runs": PARALLEL_RUNS[name]}
            team.add_agent(name.lower(), side.shed, owners=owners, **settings)
        team.config["agents"]["ivy"]["context_budget"] = CONTEXT_BUDGET
        # Fern reads the archives, since a search must list one whole.
        self._fern = team.config["agents"]["fern"]
        self._fern.update(reads=[], publish={}, history="30d")

    async def aclose(self):
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)

    async def set_up(self, kills):
        """Give the team a past and its automations, and do one of everything, with no faults."""
        for side in self.sides:
            await side.rooms.open([side.garden, side.shed, side.lane])
            self.team.moss["guest"] += [
                side.id(each) for each in side.rooms.places if not each.thread
            ]
        for number in range(ARCHIVES):
            side = self.sides[number % 2]
            self._archives.append((side, *await side.add_archive(f"archive-{number}")))
            await side.say_long_ago(side.garden, self.record.token("relic"))
        # The to-dos fall due about two thirds of the way through.
        clock, zone = self.team.clock, ZoneInfo(self.team.moss["timezone"])
        lead = timedelta(minutes=5 + kills * sum(MINUTES_DOWN) / len(MINUTES_DOWN) * 2 / 3)
        day = (clock.now() + lead + timedelta(days=3)).astimezone(zone)
        self._due_at = day.replace(hour=9, minute=0, second=0)
        clock.advance_to(self._due_at - lead)
        self.began = clock.now()
        self._write_config()
        await self.lives.fill_up()
        await self.lives.started()
        assert self.lives.leader, self.lives.log

        slack, discord = self.sides
        await self._automate(discord, "Clock", SCHEDULED, schedule=f"every {SCHEDULE_MINUTES}m")
        await self._automate(slack, "Hook", TRIGGERED, trigger="webhook")
        await self._get_webhook(slack)
        await asyncio.gather(*map(self._do_one_of_everything, self.sides))
        self._begin(self._call_webhook)
        await self._reload()

    async def play(self, kills, messages):
        for side in self.sides:
            await side.leave_a_card_waiting()
        slack, discord = (side.chat for side in self.sides)
        slack.repeat_events, slack.reorder_events = 0.1, 0.05
        discord.repeat_events = discord.reorder_events = True
        self.model.calm = False
        before, killer = self.record.messages, self._killer
        while self.record.kills < kills:
            due = before + messages * (self.record.kills + 1) // kills
            # Most lives last long enough to work, and some end while starting up.
            if killer.is_restart_due or self._dice.random() < 0.9:
                await self.lives.started()
                if self._dice.random() < 0.15:
                    await self._reload()
                await self._let_it_catch_up()
                due = max(due, self.record.messages + 3)
                await self._talk(due - messages // kills // 4, self._dice.uniform(0.2, 1.2))
                await self._wait_for_a_bad_moment()
            else:
                await asyncio.sleep(self._dice.uniform(0, 0.6))
            await killer.strike(everything=self.record.kills == kills - 1)
            for side in self.sides:
                side.note_waiting_cards()
            await self._talk(due, seconds=0.1)
            if not self.lives.present:
                self._pass_time(self._dice.choice(MINUTES_DOWN))
            await killer.revive(may_sabotage=self.record.kills < kills)
        await self.lives.started()

    async def calm_down(self):
        """Stop breaking things, and wait for what the team has begun."""
        self.model.calm = True
        for side in self.sides:
            self.record.counts["failed calls"] += sum(f.hit.is_set() for f in side.chat.faults)
            side.chat.faults.clear()
        async with asyncio.timeout(PATIENCE):
            await asyncio.gather(*self._tasks)
        for side in self.sides:
            await side.let_the_owner_in()
        self.record.shown_in_small_talk = self.shown_in_small_talk()

    def shown_in_small_talk(self):
        """All that was ever posted in the threads where nobody has asked for anything."""
        if any(place == side.aside for side in self.sides for place, _ in self.record.retries):
            return self.record.shown_in_small_talk
        return [
            post.versions[0]
            for side in self.sides
            for post in side.chat.messages
            if post.from_bot and post.place == side.aside
            if "Retry" not in post.buttons and "Not accepted" not in post.text
            if not post.pinged
        ]

    async def skip_ahead(self):
        """Restart after a time long enough for every reminder, to-do and event to come due."""
        await self._killer.end_all()
        texts = (post.text for side in self.sides for post in side.chat.posts())
        self.record.earlier_ticks.update(tokens("tick", " ".join(texts)))
        until_due = (self._due_at - self.team.clock.now()) / timedelta(minutes=1)
        self._pass_time(65 + max(0, until_due))
        await self.lives.fill_up()
        await self.lives.started()

    async def press_what_is_left(self):
        """A notice stands in for exactly its messages only if its Retry gets them answered."""
        await asyncio.gather(
            *(
                side.click(post, label)
                for side in self.sides
                for post in side.chat.posts()
                for label in {"Retry", "Approve"} & post.buttons.keys()
            )
        )

    async def search_archives(self):
        """Have the model list each archive that it has yet to see whole."""
        side = self.sides[0]
        for channel, relics in self.record.archives.items():
            if len(self.model.recalled.get(channel, ())) < len(relics):
                search = Call("read_conversations", channel=channel, query="antique", limit=200)
                await side.ask(side.shed, errand=lambda search=search: search)

    async def look_for_the_deleted(self):
        for place, probe in list(self.witness.probes):
            if not probe.token and self.record.now() > probe.next_at:
                [side] = [each for each in self.sides if each.rooms.audience(place)]
                probe.token = self.record.token("seed")
                await side.ask_to_search(place, probe.words, probe.token)

    async def _automate(self, side, name, prompt, **how):
        save = partial(Call, "save_automation", name=name, prompt=prompt, **how)
        token = await side.ask(side.garden, errand=save, by=side.owner)
        answer = await self._answer_to(side, token)
        assert "Saved the automation" in answer.text, answer.text

    async def _answer_to(self, side, token):
        def answer():
            assert not any("Retry" in post.buttons for post in side.chat.posts()), self.lives.log
            done = (post for post in side.chat.posts() if "Stop" not in post.buttons)
            return next((post for post in done if token in tokens("seed", post.text)), None)

        return await side.chat.until(answer, PATIENCE)

    async def _get_webhook(self, side):
        usual, side.chat.ack_seconds = side.chat.ack_seconds, PATIENCE  # It is shown only once.
        answer = await side.chat.slash(side.owner, side.garden, "/roost automations secret Hook")
        side.chat.ack_seconds = usual
        self._hook_url = re.search(r"http://127\.0\.0\.1:\d+/hooks/[\w-]+", answer.text)[0]
        self._hook_secret = re.findall(r"[\w-]{40,}", answer.text)[-1]

    async def _do_one_of_everything(self, side):
        side.due_day = self._due_at.date().isoformat()
        listening = {"trigger": "message", "match": "failed"}
        await self._automate(side, f"Builds on {side.chat.name}", TRIGGERED, **listening)
        answer = await self._answer_to(side, token := await side.ask(side.garden))
        side.aside = await side.chat.thread(answer)
        await side.chat.redeliver(self.record.said[token])
        await self._answer_to(side, await side.ask_to_remember())
        await self._keep_a_secret(side)
        await side.make_small_talk()
        await side.ask_and_stumble()
        await side.ask_to_send()
        await side.ask_to_send_elsewhere()
        await side.ask_to_remind()
        await side.set_reminder()
        await side.add_to_note()
        await side.add_todo()
        await side.fail_a_build()

    async def _keep_a_secret(self, side):
        """Have Bob's DM read a word of the den and one of its own, and then lose each."""
        rooms, bob = side.rooms, side.people[1]
        den, dm = rooms.place(rooms.den), side.chat.dm(bob)

        async def answered(asking):
            return await self._answer_to(side, await asking)

        words = [self.witness.plant(place) for place in (den, dm)]
        await answered(side.ask(den, word=words[0]))
        await answered(side.ask_to_search(dm, words[:1]))
        await side.change_access(rooms.letting_in(rooms.bob, rooms.den, False))
        # The first message after each shows that Roost has heard, and the second is judged.
        await answered(side.ask(dm))
        await self._answer_to(side, token := await side.ask(dm, word=words[1]))
        await answered(side.ask_to_search(side.garden, words))
        await side.delete(self.record.said[token])
        await answered(side.ask(dm))
        await answered(side.ask(dm))

    async def _let_it_catch_up(self):
        def is_keeping_up():
            newest = list(self.record.said.items())[-3 * MOST_WAITING :]
            waiting = [t for t, said in newest if t not in self.model.asked and not said.deleted]
            return len(waiting) <= MOST_WAITING

        for _ in range(30):
            if is_keeping_up() or not self.lives.leader:
                return
            for side in self.sides:
                self._begin(side.decide)
            await asyncio.sleep(0.2)

    async def _talk(self, until, seconds):
        acts = {
            partial(act, side): weight for act, weight in ACTS.items() for side in self.sides
        } | {self._call_webhook: 4, self._reload: 1}
        pause = seconds / max(1, until - self.record.messages) / 1.5
        while self.record.messages < until:
            [act] = self._dice.choices(list(acts), list(acts.values()))
            self._begin(act)
            await asyncio.sleep(self._dice.uniform(0, 2 * pause))

    async def _wait_for_a_bad_moment(self):
        """Wait until Roost is at work, and then often for something that is hard to survive."""
        model, dice = self.model, self._dice
        side, turns = dice.choice(self.sides), model.turns + dice.randint(1, 5)
        await _at_most(4, model.until(lambda: model.turns >= turns))
        moment = dice.choice(MOMENTS)
        if moment == "flood":
            await asyncio.wait([self._begin(self.sides[0].ask_all_at_once)], timeout=1)
        elif moment == "post":
            held = side.chat.fail("send", "stored_hold")
            self._begin(side.ask)
            await _at_most(4, held.hit.wait())
        elif moment == "summary":
            self._begin(partial(side.ask_to_search, side.garden))
            await _at_most(1, model.until(lambda: model.summarising))
        else:
            self._begin(side.ask_to_search)
            await _at_most(4, model.until(lambda: model.active))
            if moment != "request":
                self._begin(side.delete if moment == "deletion" else side.change_access)
        await asyncio.sleep(dice.uniform(0, 0.06))

    def _pass_time(self, minutes):
        if self.team.clock.now() < self._due_at:
            posts = (post.text for side in self.sides for post in side.chat.posts(side.garden))
            added = " ".join(text for text in posts if text.startswith("Added"))
            self.record.added_before_due.update(tokens("chore", added))
        self.team.clock.advance(minutes=minutes)

    def _begin(self, act):
        async def whatever_the_socket_does():
            with suppress(ConnectionError):
                await act()

        self._tasks.append(asyncio.create_task(whatever_the_socket_does()))
        return self._tasks[-1]

    async def _call_webhook(self):
        """Deliver an event until it is acknowledged, and then up to twice more."""
        token, times = self.record.token("hook"), self._dice.randint(1, 3)
        headers = {"Authorization": f"Bearer {self._hook_secret}", "Idempotency-Key": token}
        while times:
            with suppress(aiohttp.ClientError, TimeoutError):
                async with self._http.post(self._hook_url, data=token, headers=headers) as response:
                    if response.status < 500:
                        assert response.status in (200, 202), await response.text()
                        self.record.hooks.add(token)
                        times -= 1
            await asyncio.sleep(self._dice.uniform(0, 2))

    async def _reload(self):
        """Send SIGHUP, often after giving Fern another channel whose history it must import."""
        if not self.lives.leader:
            return
        if self._archives and (not self.record.archives or self._dice.random() < 0.5):
            side, channel, relics = self._archives.pop()
            self._fern["reads"].append(side.id(channel))
            self._fern["publish"][side.id(channel)] = self._fern["home"]
            self.record.archives[side.id(channel)] = relics
            self._write_config()
        self.lives.reload()

    def _write_config(self):
        """Replace the file in one step, since Roost may be reading it."""
        draft = self.team.folder / "config.new"
        draft.write_text(tomlkit.dumps(self.team.config))
        draft.replace(self.team.folder / "config.toml")
