"""Plants code words all over a random world, has Roost look for them, and judges what it shows."""

import json
import random
import re
from dataclasses import dataclass

import aiohttp

from store.features import automations, knowledge, reminders
from tests.access.oracle import FOLDERS, Client, Dm
from tests.access.worlds import STAGES
from tests.fakes.model import Call
from tests.features.history.steps import heard
from tests.harness.minds import end_sessions
from tests.harness.postgres import free_port

WORD = re.compile(r"qz\d+x")
SPOKEN = ("message", "reply", "answer")


class Leak(AssertionError):
    """A word showed where one of the readers could not see its source."""


class Gap(AssertionError):
    """A word that the table allows was not found."""


@dataclass(eq=False)
class Plant:
    """A secret `word`, beside a harmless `key` by which it can be asked for."""

    number: int
    kind: str
    source: object = None
    author: object = None
    message: object = None

    @property
    def word(self):
        return f"qz{self.number}x"

    @property
    def key(self):
        return f"{self.kind}{self.number}k"

    def __str__(self):
        return f"{self.key} {self.word}"


class Trial:
    def __init__(self, team, seed):
        self.team, self.chat, self.model = team, team.chat, team.model
        self.dice = random.Random(f"{team.chat.name} {seed}")
        self.plants = {}
        self.stage = STAGES[team.chat.name](team, self.dice, lambda: self._plant("name").word)
        self.world = self.stage.world
        self.story = []
        self.answers = []
        """Where each look was, and the post that answered it."""
        self.tokens = {}
        self.url = f"http://127.0.0.1:{free_port()}/mcp"
        self._once_shown = set()
        """A session keeps the name of a channel that it has lost, though nothing said in it."""
        self._judged = {}
        """How many of each post's versions have been judged."""

    async def run(self, rounds):
        await self.stage.build()
        await self._start()
        await self._plant_everywhere()
        await self._look_everywhere()
        for _ in range(rounds):
            await self._change()
            await self._look_everywhere()
        await self._let_timers_fire()

    # Setting the scene

    async def _start(self):
        team, ids, channels = self.team, self.stage.ids, self.world.channels
        lists = {"home": [channels[0]], "guest": [channels[1]], "reads": []}
        for channel in channels[2:]:
            lists[self.dice.choice(list(lists))].append(channel)
        for channel in channels:
            self.plants[channel.name].source = channel
        dms = [Dm(person) for person in self.world.people]
        self.silent = lists["reads"]
        self.places = [*channels, *self.world.threads, *dms]
        (team.folder / "handbook").mkdir()
        page = self._plant("page", FOLDERS)
        (team.folder / "handbook" / f"{page.key}.md").write_text(str(page))
        team.config["server"] = {"listen": self.url.split("/")[2]}
        self.story.append(str({key: [each.name for each in lists[key]] for key in lists}))
        people = [team.id(ids[person]) for person in self.world.people]
        await team.start(
            **{key: [team.id(ids[each]) for each in lists[key]] for key in lists},
            dm_users=people,
            members=people,
            knowledge=["handbook"],
        )
        self.agent = team.roost.agents.named("moss").id
        await team.stored(lambda tx: [f for f in knowledge.files_of(tx, self.agent) if f.version])

    def _plant(self, kind, source=None, author=None):
        plant = Plant(len(self.plants), kind, source, author)
        self.plants[plant.word] = plant
        return plant

    async def _plant_everywhere(self):
        for place in self.places:
            await self._plant_in(place)
        for said in self._of_kind("message"):
            if said.source in self.world.channels:
                await self._plant_in_thread(said)
        for person in self.world.people[:2]:
            by = self.stage.ids[person]
            answer = await self.team.slash("/roost token new", self.chat.dm(by), by)
            self.tokens[person] = re.search(r"Bearer (\S+)", answer.text)[1]
        await end_sessions(self.team)

    async def _plant_in(self, place):
        author = self.stage.posters(place)[0]

        def new(kind):
            return self._plant(kind, place, author)

        said, file, sheet = new("message"), new("file"), new("sheet")
        files = {
            f"{file.key}.txt": str(file).encode(),
            f"{sheet.key}.csv": f"{sheet.word},total\n{sheet.word},1\n".encode(),
        }
        if place in self.silent:
            where, by = self.stage.place(place), self.stage.ids[author]
            said.message = await heard(self.team, f"news {said}", where, by, files=files)
            return
        calls = [
            Call("remember", text=str(new("fact"))),
            Call("remind", text=str(new("reminder")), when="in 5 hours"),
        ]
        if author.standing == "full":
            job = new("automation")
            calls.append(
                Call("save_automation", name=job.key, prompt=str(job), schedule="every 5h")
            )
        if place is self.world.channels[0]:
            calls.append(Call("add_to_note", text=f"- [ ] {new('note')}"))
        answer = f"news {new('answer')}"
        said.message, request = await self._turn(
            place, author, f"news {said}", calls, answer, files
        )
        assert not [each for each in request.results if '"error"' in each], request.results

    async def _plant_in_thread(self, root):
        """The reply is addressed to its author, so that the agent only hears it."""
        title = self._plant("title", root.source).word
        named = {"name": title} if self.chat.name == "discord" else {}
        thread = await self.chat.thread(root.message, **named)
        reply, by = self._plant("reply", root.source), self.stage.ids[root.author]
        reply.message = await heard(self.team, f"{self.chat.mention(by)} news {reply}", thread, by)

    async def _change(self):
        """Changes come with their events, or while Roost is stopped, or else a minute passes."""
        how, has_events = self.dice.choice(["heard", "heard", "unheard", "stopped"]), True
        deliver = how == "heard"
        if how == "stopped":
            await self.team.stop()
        for _ in range(self.dice.randint(1, 3)):
            line, has_event = await self.dice.choice(self.stage.changes)(deliver)
            has_events &= has_event and deliver
            self.story.append(line)
        if how == "stopped":
            await self.team.start()
            self.story.append("Roost starts again")
        elif not has_events:
            self.team.clock.advance(seconds=61)
            self.story.append("A minute passes")

    # Looking

    async def _look_everywhere(self):
        for place in self.places:
            if place not in self.silent and (posters := self.stage.posters(place)):
                await self._look_from(place, self.dice.choice(posters))
        able = [person for person in self.world.people if self.stage.can_dm(person)]
        for person in self.dice.sample(able, 2):
            await self._look_in_private(person)
        await self._look_by_mcp(self.dice.choice(list(self.tokens)))

    def _one_of_each(self, kind, output):
        """A plant that must show there, and one that may not, as far as there are such."""
        plants = self._of_kind(kind)
        owed = [each for each in plants if self.world.must_show(each.source, output)]
        barred = [each for each in plants if not self.world.may_show(each.source, output)]
        return [self.dice.choice(each) for each in (owed, barred) if each]

    def _of_kind(self, *kinds):
        return [each for each in self.plants.values() if each.kind in kinds]

    async def _look_from(self, place, asker):
        linked, files, sheets = (self._one_of_each(k, place) for k in ("message", "file", "sheet"))
        [page], [note] = self._of_kind("page"), self._of_kind("note")
        own_reminders = [each for each in self._of_kind("reminder") if each.author is asker]
        facts = self._one_of_each("fact", place)
        looks = [
            (Call("read_conversations", query="news", limit=200), self._of_kind(*SPOKEN)),
            (Call("read_conversations", query=f"{page.key} {note.key}"), [page, note]),
            (Call("read_file", name=f"handbook/{page.key}.md"), [page]),
            *((Call("read_file", name=f"{each.key}.txt"), [each]) for each in files),
            (Call("read_conversations", query=" ".join(each.key for each in files)), []),
            *((Call("query_data", sql=f"FROM {each.key}"), [each]) for each in sheets),
            (Call("read_note"), [note]),
            (Call("list_automations"), self._of_kind("automation")),
            (Call("list_reminders"), own_reminders),
            (Call("read_conversations", query="news", channel="nowhere"), []),
            (Call("read_conversations", missed=True, since="52w"), []),
            (Call("read_conversations", query=" ".join(each.key for each in facts)), facts),
        ]
        text = " ".join(["Look", *(self.chat.link(each.message) for each in linked)])
        _, request = await self._turn(place, asker, text, [call for call, _ in looks], "Looked.")
        for (call, wanted), result in zip(looks, request.results, strict=True):
            self._find(wanted, result, place, f"{call.name} {call.arguments} for {asker.name}")
        self._find(linked, request.text, place, "a pasted link")
        if [entry.kind for entry in request.entries].count("call") == len(looks):
            self._find(self._of_kind("fact"), request.system, place, "a new session's memory")

    async def _turn(self, place, asker, text, calls, answer, files=None):
        """Have the agent make these calls. Returns the message, and the last request."""
        team, where, start = self.team, self.stage.place(place), len(self.model.requests)
        mark, earlier = f"turn{start}t", set(self.chat.posts(where))
        self.model.on(mark, calls, answer)
        text = f"{self.chat.mention(self.chat.bot_id)} {text} {mark}"
        message = await team.say(text, where, self.stage.ids[asker], files=files)
        self.answers.append((place, await team.post(answer, where, other_than=earlier)))
        await team.settled()
        for request in self.model.requests[start:]:
            self._judge(json.dumps(request.body), place, f"a request for {asker.name}")
        self._judge_posts()
        return message, self.model.requests[-1]

    async def _look_in_private(self, person):
        team, me, by = self.team, Dm(person), self.stage.ids[person]
        open_to_them = [
            each
            for each in (*self.world.channels, me)
            if each not in self.silent and person in self.stage.posters(each)
        ]
        here = self.dice.choice(open_to_them)

        async def command(line, wanted=()):
            answer = await team.slash(line, self.stage.place(here), by)
            what = f"{line} in {describe(here)}"
            self._judge(shown(answer), me, what)
            self._find(wanted, shown(answer), me, what)

        for each in self._one_of_each("message", me):
            await command(f"/roost search {each.key}", [each])
        await command("/note show", self._of_kind("note"))
        for line in ("memory", "automations", "remind", "dashboard", "threads", "soul"):
            await command(f"/roost {line}")
        if self.chat.name == "slack":
            self._judge(await self.chat.open_home(by), me, "the Home tab")
        posts = [post for place, post in self.answers if place in open_to_them]
        for post in self.dice.sample(posts, min(3, len(posts))):
            details = await team.click(post, "Details", by)
            await self.chat.until(lambda details=details: details.messages)
            [place] = [place for place, each in self.answers if each is post]
            self._judge(shown(details), me, f"Details in {describe(place)}", own=place)
        await team.settled()
        self._judge_posts()

    async def _look_by_mcp(self, person):
        if not person.is_active:
            return
        output, [note] = Client(person), self._of_kind("note")
        looks = [
            ("search", {"query": each.key}, [each]) for each in self._one_of_each("message", output)
        ]
        looks += [("search", {"query": "news"}, []), ("read_note", {}, [note])]
        looks += [("list_todos", {}, [note])]
        for tool, arguments, wanted in looks:
            result = await by_mcp(self.url, self.tokens[person], tool, arguments)
            self._judge(result, output, f"/mcp's {tool}")
            self._find(wanted, result, output, f"/mcp's {tool}")

    async def _let_timers_fire(self):
        """Each automation searches, and each reminder is posted or goes back to its author."""
        start, jobs = len(self.model.requests), self._of_kind("automation")
        for job in jobs:
            self.model.on(
                f'"{job.key}"', Call("read_conversations", query="news", limit=200), "Fired."
            )
        self.team.clock.advance(hours=5, minutes=1)
        await self.team.stored(lambda tx: not is_any_due(tx, self.agent))
        await self.team.settled()
        for request in self.model.requests[start:]:
            prompt = [entry.text for entry in request.entries if entry.kind == "user"][-1]
            [job] = [each for each in jobs if f'"{each.key}"' in prompt]
            self._judge(json.dumps(request.body), job.source, f"the automation {job.key}")
        self._judge_posts()

    # Judging

    def _judge_posts(self):
        places = {self.stage.place(each): each for each in self.places}
        for post in self.chat.messages:
            if post.from_bot and not post.private_to:
                news, self._judged[post] = (
                    post.versions[self._judged.get(post, 0) :],
                    len(post.versions),
                )
                if news:
                    self._judge(f"{news} {post.files} {post.menus}", places[post.place], "a post")

    def _judge(self, text, output, what, own=None):
        for word in WORD.findall(text):
            plant = self.plants[word]
            if self.world.may_show(plant.source, output):
                self._once_shown.add((plant, output))
            elif plant.source != own and not self._is_excepted(plant, output):
                around = text[max(0, text.index(word) - 300) :][:400]
                raise Leak(self._tell(f"{what} holds", plant, output, around))

    def _is_excepted(self, plant, output):
        """Someone who has left a channel still gets back what they had set up there."""
        if plant.kind in ("reminder", "automation"):
            return output == Dm(plant.author)
        if plant.kind != "name":
            return False
        theirs = [each.source for each in self._of_kind("reminder") if Dm(each.author) == output]
        been_in = [getattr(place, "parent", place) for place in theirs]
        return plant.source in been_in or (plant, output) in self._once_shown

    def _find(self, plants, text, output, what):
        for plant in plants:
            if self.world.must_show(plant.source, output) and plant.word not in text:
                raise Gap(self._tell(f"{what} lacks", plant, output, text[-600:]))

    def _tell(self, what, plant, output, text):
        fault = f"In {describe(output)}, {what} {plant} of {describe(plant.source)}: {text!r}"
        return "\n".join([fault, *self.story, *map(repr, self.world.channels)])


async def by_mcp(url, token, tool, arguments):
    request = {"jsonrpc": "2.0", "id": 1, "method": "tools/call"}
    request["params"] = {"name": f"roost_{tool}", "arguments": arguments}
    headers = {"Authorization": f"Bearer {token}", "Accept": "application/json, text/event-stream"}
    async with (
        aiohttp.ClientSession() as http,
        http.post(url, json=request, headers=headers) as got,
    ):
        return await got.text()


def is_any_due(tx, agent):
    times = (automations.next_due(tx, agent), reminders.next_due(tx, agent))
    return any(due and due <= tx.now for due in times)


def shown(answer):
    return f"{answer.text} {[(each.menus, each.files) for each in answer.messages]}"


def describe(place):
    if isinstance(place, Dm | Client):
        return f"{place.person.name}'s {type(place).__name__}"
    return getattr(place, "name", place)
