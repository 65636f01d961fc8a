"""Platforms are plug-ins: a spec in the registry is all that `roost` needs to use a new one.

Run as a program, this file is the `roost` command with a third platform, Pigeon, registered.
"""

import asyncio
import os
import subprocess
import sys
import tomllib
from contextlib import nullcontext
from dataclasses import replace
from datetime import UTC, datetime
from pathlib import Path
from types import MappingProxyType
from uuid import uuid4

import pytest

from platforms.config import Table
from platforms.errors import Misconfigured
from platforms.events import ChatMessage, Connected, Person, Place
from platforms.registry import LOCAL, SPECS, services
from platforms.setup import Entry, Finding
from platforms.spec import IdSyntax, Secret, ServiceSpec

PROJECT = Path(__file__).parents[2]
TOKEN = "coo-0123456789"
SENT = {}
ADA = Person("ring-1", "Ada")


class PigeonConfig(Table):
    loft_url: str = "http://localhost/loft"
    letter: str = "hello"


class Pigeon:
    """Delivers one letter from Ada, prints every post, and leaves once she has an answer."""

    name = "pigeon"
    limits = replace(LOCAL.limits, upload_bytes=100)
    documents = transcripts = home_tab = thread_status = visibility = None
    history_reader = None

    def __init__(self, table, token):
        self.table = table
        self.token = token
        self.answered = asyncio.Event()

    async def run(self, receiver):
        if self.token != TOKEN:
            raise Misconfigured("The loft refuses PIGEON_TOKEN.")
        await receiver.receive(Connected())
        now = datetime.now(UTC)
        await receiver.receive(ChatMessage(Place("loft-1"), "m1", ADA, self.table.letter, now))
        await self.answered.wait()

    async def send(self, place, post, key):
        id = SENT[key] = uuid4().hex
        await self.edit(place, id, post)
        return id

    async def find(self, place, post, key, since, claimed):
        return SENT.get(key)

    def takes_posts(self, channel):
        return True

    async def edit(self, place, message, post):
        print(f"{place.channel}: {post.text}")
        if "No model is connected" in post.text and not post.buttons:
            self.answered.set()

    async def name_of(self, id):
        return ADA.name if id == ADA.id else id

    def split(self, markdown):
        return [markdown]

    def link(self, place, message):
        return ""

    def sent_at(self, message):
        return None

    async def _ignore(self, *arguments):
        pass

    delete = react = pin = open_thread = _ignore


class PigeonInspector:
    def __init__(self, pigeon):
        self.pigeon = pigeon

    async def check(self, channels):
        return [Finding("Pigeon", self.pigeon.token == TOKEN, f"At {self.pigeon.table.loft_url}.")]

    async def channels(self):
        return [Entry("loft-1", "roof")]

    async def people(self, query=""):
        return [Entry(ADA.id, ADA.name)]

    async def install_link(self):
        return None

    def speaker(self):
        return nullcontext(self.pigeon)

    async def aclose(self):
        pass


class PigeonSpec(ServiceSpec):
    name = Pigeon.name
    limits = Pigeon.limits
    has_history = False
    table = PigeonConfig
    secrets = (Secret("PIGEON_TOKEN", "the bird's ring", prefix="coo-", pattern=r"\bcoo-\d"),)
    addresses = MappingProxyType({"loft_url": "The loft."})
    channel_ids = IdSyntax(r"loft-\d+", "loft-7", "over its door")
    person_ids = IdSyntax(r"ring-\d+", "ring-7", "on their bird")
    unlisted_channel_fix = "Carry the bird there once."

    def connect(self, table, env):
        return Pigeon(table, env["PIGEON_TOKEN"])

    def inspector(self, table, env):
        return PigeonInspector(self.connect(table, env))

    def setup_steps(self, table, app):
        return f"Name a bird {app.name}."


@pytest.fixture
def python(tmp_path):
    def run(*arguments, **variables):
        env = {"HOME": str(tmp_path), "PATH": os.defpath, "PYTHONPATH": str(PROJECT), **variables}
        return subprocess.run(
            [sys.executable, *arguments], cwd=tmp_path, env=env, text=True, capture_output=True
        )

    return run


@pytest.fixture
def roost(python):
    return lambda *arguments, **variables: python("-m", __name__, *arguments, **variables)


def test_a_third_platform_is_set_up_checked_and_served(roost, tmp_path):
    done = roost(
        *("init", "--yes", "--name=Moss", "--runtime=demo", "--platform=pigeon"),
        *("--channel=roof", "--owner=Ada", f"--pigeon-token={TOKEN}"),
        "--pigeon-loft-url=http://localhost/attic",
    )
    assert done.returncode == 0, done.stderr
    written = tomllib.loads((tmp_path / "config.toml").read_text())
    moss = written["agents"]["moss"]
    assert (moss["home"], moss["owners"]) == (["pigeon:loft-1"], ["pigeon:ring-1"])
    assert TOKEN in (tmp_path / ".env").read_text()

    done = roost("doctor", "--live")
    assert done.returncode == 0, done.stdout + done.stderr
    assert "Pigeon: At http://localhost/attic." in done.stdout
    assert "Pigeon #roof, recovery: Found that post again" in done.stdout

    done = roost("run")
    assert done.returncode == 0, done.stderr
    assert "No model is connected" in done.stdout
    assert "Traceback" not in done.stderr

    done = roost("run", PIGEON_TOKEN="coo-1")
    assert (done.returncode, done.stderr.splitlines()[-1]) == (2, "The loft refuses PIGEON_TOKEN.")


def test_a_third_platforms_table_ids_and_secret_are_checked(roost, tmp_path):
    (tmp_path / "config.toml").write_text(f"""
        [pigeon]
        leter = "hi"
        loft_url = "{TOKEN}"
        [agents.moss]
        runtime = "demo"
        home = ["pigeon:loft-1", "loft-2"]
        owners = ["pigeon:ada"]
        """)
    done = roost("run")
    assert done.returncode == 2
    for expected in (
        "pigeon.leter: Unknown key. Did you mean letter?",
        "pigeon.loft_url: Secrets do not belong in this file",
        'Write "pigeon:loft-2"',
        '"pigeon:ring-7" (on their bird)',
        "PIGEON_TOKEN: It is not set, and an agent uses Pigeon. Copy it from the bird's ring",
    ):
        assert expected in done.stderr
    assert TOKEN not in done.stderr


def test_the_registry_loads_no_sdk(python):
    done = python("-c", "import sys, platforms.registry; print(*sys.modules)")
    loaded = set(done.stdout.split())
    assert "platforms.slack.spec" in loaded
    assert not loaded & {"aiohttp", "discord", "prompt_toolkit", "slack_bolt", "slack_sdk"}


@pytest.mark.parametrize("spec", SPECS, ids=lambda spec: spec.name)
async def test_an_adapter_is_what_its_spec_says(spec):
    if spec is LOCAL:
        platform = spec.open("moss", "Moss", asyncio.Event().wait)
    else:
        platform = spec.connect(spec.table(), {each.variable: "x" for each in spec.secrets})
    assert (platform.name, platform.limits) == (spec.name, spec.limits)
    assert (platform.history_reader is not None) == spec.has_history


@pytest.mark.parametrize(
    ("setting", "two_way"), [("two-way", True), ("read-only", False), ("off", None)]
)
def test_slacks_canvas_setting_becomes_a_capability(setting, two_way):
    spec = services()["slack"]
    documents = spec.connect(spec.table(note_canvas=setting), {"SLACK_BOT_TOKEN": "x"}).documents
    assert (documents and documents.two_way) is two_way


if __name__ == "__main__":
    SPECS.append(PigeonSpec())

    from bot.__main__ import main

    main()
