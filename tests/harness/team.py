"""A small team, its chat, a scripted model and a real Roost between them."""

import asyncio
import json
import os
import signal
import sys
from dataclasses import dataclass
from pathlib import Path

import pytest
import tomlkit
from sqlmodel import select

from bot.app import wiring
from bot.app.serving import serve_roost
from bot.app.storage import open_database
from bot.config import load
from store import outbox, runs
from store.tables import Message, Sighting
from tests.fakes.model import Call, Hold

ROOST = str(Path(sys.executable).with_name("roost"))
PATIENCE = 180
"""In seconds. It is long, since the machine may be busy."""

on_slack = pytest.mark.parametrize("chat", ["slack"], indirect=True)
on_discord = pytest.mark.parametrize("chat", ["discord"], indirect=True)


@dataclass
class Exit:
    code: int
    out: str
    err: str


class Team:
    """Ada owns the agent Moss, whose home is #garden. Bob is a member.

    Change `config` (the whole file), `moss` (its table) or `env` before a start.
    """

    def __init__(self, chat, model, clock, folder):
        self.chat, self.model, self.clock, self.folder = chat, model, clock, folder
        self.garden = chat.add_channel("garden")
        self.ada, self.bob = chat.add_person("Ada"), chat.add_person("Bob")
        self.config = {
            "data_dir": "data",
            "welcome": False,
            chat.name: dict(chat.config),
            "agents": {},
        }
        self.moss = self.add_agent("moss", self.garden, purpose="Help us plan the garden.")
        self.env = {
            "PATH": os.environ["PATH"],
            "HOME": str(folder / "home"),
            "LANG": "C.UTF-8",
            "OPENAI_API_KEY": model.key,
            **{name: value for name, value in os.environ.items() if name == "PYTHONPYCACHEPREFIX"},
            **chat.env,
        }
        (folder / "home").mkdir(exist_ok=True)
        self.program = [ROOST]
        self.fork = None
        """A quicker way to start this checkout's `roost`, if there is one. See `forks.py`."""
        self.roost = None
        """The running Roost, when it is in this process."""
        self.process = None
        self.log = ""
        """What its processes have written."""
        self._tasks = []
        self._children = []

    def id(self, who):
        """A person or channel, as the config names them."""
        return f"{self.chat.name}:{getattr(who, 'channel', who)}"

    def add_agent(self, key, home, /, **settings):
        self.config["agents"][key] = {
            "home": [self.id(home)],
            "owners": [self.id(self.ada)],
            "provider": "openai-compatible",
            "model": "test-model",
            "base_url": self.model.url,
            "api_key_env": "OPENAI_API_KEY",
            "timezone": "Europe/Berlin",
            "reflection": "off",
            "history": "off",
            **settings,
        }
        return self.config["agents"][key]

    def write_config(self):
        path = self.folder / "config.toml"
        path.write_text(tomlkit.dumps(self.config))
        return path

    async def start(self, **settings):
        """Run Roost in this process, on the test's clock. `settings` are Moss's."""
        self.moss.update(settings)
        config, self._stop = load(self.write_config(), self.env), asyncio.Event()

        async def serve():
            with open_database(config, self.clock, shared=True) as database:
                platforms = [wiring.connect(config, name) for name in config.platforms]
                async with wiring.assemble(config, self.clock, database, platforms) as self.roost:
                    started.set()
                    await serve_roost(self.roost, self._stop)

        started = asyncio.Event()
        self._serving = asyncio.create_task(serve())
        await self._unless_ended(started)
        for reached in self.roost.health.first_connection.values():
            await self._unless_ended(reached)

    async def start_process(self, **settings):
        """Run `roost run`, on real time."""
        self.moss.update(settings)
        ready = self.log.count(" is connected")
        self.process = await self.spawn("run")
        await self.chat.until(
            lambda: self.log.count(" is connected") > ready or self.process.returncode, PATIENCE
        )
        assert self.process.returncode is None, self.log

    async def launch(self, *arguments, **options):
        """Start a `roost` process, with the keywords of `create_subprocess_exec`."""
        if self.fork and self.program == [ROOST]:
            return await self.fork(*arguments, **options)
        return await asyncio.create_subprocess_exec(*self.program, *arguments, **options)

    async def spawn(self, *arguments, env=None):
        """Start a `roost` command that keeps running. It is killed when the test ends."""
        self.write_config()
        process = await self.launch(
            *arguments,
            cwd=self.folder,
            env=env or self.env,
            stdin=asyncio.subprocess.DEVNULL,
            stdout=asyncio.subprocess.PIPE,
            stderr=asyncio.subprocess.STDOUT,
        )

        async def follow():
            async for line in process.stdout:
                self.log += line.decode()
                self.chat.changed()
            await process.wait()
            self.chat.changed()

        self._children.append(process)
        self._tasks.append(asyncio.create_task(follow()))
        return process

    async def cli(self, *arguments, typed="", config=True):
        """Run a `roost` command to its end."""
        if config:
            self.write_config()
        pipe = asyncio.subprocess.PIPE
        process = await self.launch(
            *arguments, cwd=self.folder, env=self.env, stdin=pipe, stdout=pipe, stderr=pipe
        )
        self._children.append(process)
        out, err = await process.communicate(typed.encode())
        return Exit(process.returncode, out.decode(), err.decode())

    async def stop(self):
        """Shut down as SIGTERM does. In this process, active runs use up their grace at once."""
        if self.process:
            self.process.terminate()
            assert await self.process.wait() == 0, self.log
        elif self.roost:
            busy = not self._serving.done() and await self.read(runs.all_active)
            self._stop.set()
            while busy and not self._serving.done():
                self.clock.advance(seconds=16)
                await asyncio.wait([self._serving], timeout=0.5)
            await self._serving
        await self._gone()

    async def kill(self):
        self.process.send_signal(signal.SIGKILL)
        await self.process.wait()
        await self._gone()

    async def restart(self, **settings):
        start = self.start_process if self.process else self.start
        await self.stop()
        await start(**settings)

    async def close(self):
        for child in self._children:
            if child.returncode is None:
                child.kill()
        await asyncio.gather(*self._tasks, *(child.wait() for child in self._children))
        self.process = None
        if self.roost:
            self.chat.faults.clear()
            await self.stop()

    async def read(self, query, *arguments):
        return await self.roost.db.read(query, *arguments)

    async def stored(self, condition):
        """Wait for `condition(tx)` to be true."""
        async with asyncio.timeout(PATIENCE):
            return await self.roost.db.until(condition)

    async def settled(self):
        """Wait until no run is queued or active, and all that matters has been posted."""

        def at_rest(tx):
            busy = any(runs.open_runs(tx, agent.id) for agent in self.roost.agents)
            return not busy and not outbox.backlog(tx, self.roost.platforms)[0]

        await self.stored(at_rest)

    async def steered(self, text):
        """Wait until the runtime has a steer. Its message leaves the queue a moment earlier."""
        seen = select(Sighting).join(Message).where(Message.text == text)
        await self.stored(lambda tx: tx.exec(seen).first())

    async def say(self, text, place=None, by=None, **details):
        return await self.chat.say(by or self.ada, place or self.garden, text, **details)

    async def ask(self, text, place=None, by=None, **details):
        """Say something, and return the next finished post there."""
        place = place or self.garden
        earlier = set(self.chat.posts(place))
        await self.say(text, place, by, **details)
        return await self.post("", place, other_than=earlier)

    async def busy(self, place=None, by=None, *, partial="", then="Done at last.", text="Dig"):
        """Start a run, and return the hold that keeps it going once it has said `partial`."""
        hold = Hold()
        self.model.on(text, [*filter(None, [partial]), hold, then])
        await self.say(text, place, by)
        await self.soon(hold.reached)
        return hold

    async def use(self, tool, place=None, by=None, **arguments):
        """Have the agent call a tool that needs no decision, and return the result."""
        self.model.on(f"Use {tool}", Call(tool, **arguments), "Used.")
        earlier = len(self.model.requests)
        await self.ask(f"Use {tool}", place, by)
        # The newest request may be for a summary, which is written in the background.
        result = [each for each in self.model.requests[earlier:] if each.results][-1].results[-1]
        return json.loads(result) if result.startswith(("{", "[")) else result

    async def new_thread(self, place=None, by=None, text="A topic"):
        """A thread under a message that Roost has not heard."""
        root = await self.say(f"{self.chat.mention(self.bob)} {text}", place, by, deliver=False)
        return await self.chat.thread(root)

    async def soon(self, event):
        async with asyncio.timeout(PATIENCE):
            await event.wait()

    async def post(self, containing, place=None, *, button=None, other_than=()):
        """Wait for a post with this text and button. Without `button`, for a finished one."""

        def fits(post):
            busy = "Stop" in post.buttons or ("Edit" in post.buttons and "queued" in post.text)
            shaped = button in post.buttons if button else not busy
            return shaped and containing in post.text and post not in other_than

        return await self.chat.until(
            lambda: next(filter(fits, self.chat.posts(place)), None), PATIENCE
        )

    def texts(self, place=None):
        return [post.text for post in self.chat.posts(place)]

    async def slash(self, line, place=None, by=None, **details):
        return await self.chat.slash(by or self.ada, place or self.garden, line, **details)

    async def click(self, post, label, by=None, **details):
        return await self.chat.click(by or self.ada, post, label, **details)

    async def told(self, answer, containing):
        """Wait for a private answer to say this."""
        await self.chat.until(lambda: containing in answer.text)
        return answer

    async def _unless_ended(self, event):
        waiting = asyncio.create_task(event.wait())
        await asyncio.wait([waiting, self._serving], return_when=asyncio.FIRST_COMPLETED)
        waiting.cancel()
        if self._serving.done():
            self.roost = None
            self._serving.result()

    async def _gone(self):
        self.roost = self.process = None
        await self.chat.until(lambda: not self.chat.connections)
