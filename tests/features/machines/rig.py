"""The real `/machines` route on a real database, and a real `roost connect` to dial it."""

import asyncio
import os
import re
import shutil
from contextlib import asynccontextmanager
from types import SimpleNamespace

import aiohttp
import tomlkit
from aiohttp import web
from aiohttp.test_utils import TestServer, unused_port

from bot.base.clock import Clock
from bot.config import Config
from bot.features.machines.feature import build
from bot.kernel.runtime_pool import Runtimes
from bot.runtimes.remote import wire
from store import conversations
from store.engine.sqlite import open_sqlite
from store.features import machines
from tests.harness.team import ROOST
from tests.runtimes.binaries import BINARIES, KEY_VARIABLE, PATH


class Bot:
    """Knows the machines `laptop` and `tower`. A machine's token is `token-of-NAME`."""

    def __init__(self, db):
        self.db = db
        self.runtimes = Runtimes(config=None)
        self.url = None

    def runtime(self, name, machine="laptop"):
        return self.runtimes.get("moss", name, machine)

    async def online(self, machine="laptop", *, other_than=None):
        links = self.runtimes.links
        async with asyncio.timeout(60):
            return await self.db.until(
                lambda tx: links.get(machine) is not other_than and links.get(machine)
            )

    @asynccontextmanager
    async def dial(self, machine="laptop", **headers):
        """A bare socket, for a test that plays the machine."""
        usual = {"Authorization": f"Bearer token-of-{machine}", wire.VERSION_HEADER: wire.VERSION}
        async with (
            aiohttp.ClientSession() as session,
            session.ws_connect(self.url + wire.ROUTE, headers=usual | headers) as socket,
        ):
            yield socket


@asynccontextmanager
async def serving(folder, empty_data):
    def add(tx):
        agent = conversations.identify_agent(tx, "moss")
        for name in ("laptop", "tower"):
            machine = machines.add(tx, name, agent, "slack:U1", "Ada")
            machines.set_token(tx, machine, f"token-of-{name}")

    with open_sqlite(shutil.copytree(empty_data, folder / "bot"), Clock().now) as db:
        await db.write(add)
        bot, application = Bot(db), web.Application()
        for routes in build(Config(data_dir=folder, agents={})).routes:
            application.add_routes(routes(SimpleNamespace(db=db, runtimes=bot.runtimes)))
        async with TestServer(application) as server:
            bot.url = f"ws://127.0.0.1:{server.port}"
            yield bot


class Laptop:
    """Has a config and keys of its own in `folder`, and lends `project`."""

    def __init__(self, folder, home=None):
        self.folder = folder
        self.project = folder / "project"
        self.project.mkdir(parents=True)
        self.agent = {}
        self.others = {}
        """More agents for its config, by key."""
        self.env = {
            "PATH": PATH,
            "HOME": str(home or folder),
            "LANG": "C.UTF-8",
            **{name: value for name, value in os.environ.items() if name == "PYTHONPYCACHEPREFIX"},
        }
        self.process = None

    @property
    def log(self):
        return (self.folder / "log").read_text()

    async def launch(self, *arguments, **options):
        return await asyncio.create_subprocess_exec(ROOST, *arguments, **options)

    async def connect(self, url, token, *options):
        config = {"data_dir": "data", "agents": {"local": self.agent, **self.others}}
        (self.folder / "config.toml").write_text(tomlkit.dumps(config))
        with (self.folder / "log").open("a") as log:
            self.process = await self.launch(
                *("connect", url, "--workdir", self.project.name, *options),
                cwd=self.folder,
                env=self.env | {wire.TOKEN_VARIABLE: token},
                stdin=asyncio.subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )

    async def stop(self):
        if self.process and self.process.returncode is None:
            self.process.terminate()
            assert await self.process.wait() == 0, self.log
        assert not self.process or "Traceback" not in self.log, self.log


CODEX = BINARIES["codex"]


class TeamLaptop(Laptop):
    """Has a model of its own, whose key the bot never has."""

    def __init__(self, team, model):
        super().__init__(team.folder / "laptop")
        self.team, self.model = team, model
        self.launch = team.launch
        self.url = f"127.0.0.1:{unused_port()}"
        self.agent = {**CODEX.agent_config(model), "runtime": "api"}
        self.env[KEY_VARIABLE] = model.key
        team.config["server"] = {"listen": self.url}

    async def add(self, by=None):
        added = await self.team.slash("/roost machine add Laptop", by=by)
        [self.token] = re.findall(r"roost-[0-9a-f]{48}", added.text)

    async def dial(self, *options):
        runtime = ("--runtime", self.agent["runtime"])
        await self.connect(f"ws://{self.url}", self.token, *runtime, *options)

    async def online(self):
        await self.team.stored(lambda tx: "laptop" in self.team.roost.runtimes.links)
