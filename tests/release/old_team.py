"""The team as a release left it. `make_data.py` shows what it had done."""

import gzip
import json
import re
import shutil
from datetime import datetime, timedelta
from pathlib import Path

from tests.release import replay
from tests.release.replay import place_of

RELEASES = Path(__file__).parent
NEWEST = "0.2.0"
NAMES = json.loads((RELEASES / NEWEST / "names.json").read_text())
SIGNATURE = re.compile(r"\n(-# )?(Moss|Fern)$|(?<=\n-# )(Moss|Fern) · ")


class OldTeam:
    """Moves a `Team` into the recorded chat. It has no data until one of the `use_` methods.

    With a second fake as `discord`, it is the Slack team that also has a home on Discord.
    """

    def __init__(self, team, version=NEWEST, discord=None):
        self.team, self.chat, self.version, self.discord = team, team.chat, version, discord
        self.files = RELEASES / version / ("both" if discord else self.chat.name)
        self.export = self.read("export.json")
        recorded = self.read("chat.json")
        self.stopped_at = datetime.fromisoformat(recorded["stopped_at"])
        self.places = {name: place_of(each) for name, each in recorded["places"].items()}
        self.ids = recorded["ids"]

        replay.REPLAYS[self.chat.name](self.chat).forget(team.garden, [team.ada, team.bob])
        replay.load(self.chat, recorded)
        self.posts = self.chat.posts()

        team.ada = recorded["people"]["Ada"]
        team.bob = recorded["people"]["Bob"]
        team.garden = self.places["garden"]
        team.moss = team.add_agent(
            "moss", team.garden, purpose=team.moss["purpose"], delegates=["fern"]
        )
        team.add_agent("fern", self.places["shed"])
        for key, settings in recorded.get("agents", {}).items():
            team.config["agents"][key] |= settings
        if discord:
            replay.load(discord, self.read("discord.json"))
            team.config["discord"] = dict(discord.config)
            team.env |= discord.env
        team.config["welcome"] = True
        team.config.pop("database_url", None)
        shutil.rmtree(team.folder / "data", ignore_errors=True)

    def read(self, name):
        return json.loads((self.files / name).read_text("utf-8"))

    def use_folder(self):
        data = self.team.folder / "data"
        data.mkdir(mode=0o700)
        shutil.unpack_archive(self.files / "folder.zip", data)

    def use_postgres(self, server, url):
        """Load the release's PostgreSQL database into a blank one. Attachments stay files."""
        self.use_folder()
        for path in (self.team.folder / "data").glob("roost.*"):
            path.unlink()
        server.sql(gzip.decompress((self.files / "postgres.sql.gz").read_bytes()), url)
        self.team.config["database_url"] = url

    def publish_the_note(self):
        """Take the changelog's step that keeps the note in every home from the first start on."""
        if len(homes := self.team.moss["home"]) > 1:
            self.team.moss["publish"] = {"note": list(homes)}

    async def start(self):
        """Start today's Roost ten minutes after the old one stopped, and let it finish its work."""
        self.team.clock.advance_to(self.stopped_at + timedelta(minutes=10))
        await self.team.start()
        await self.team.settled()

    def new_texts(self, place=None):
        """What has been posted since the upgrade, without the agent's name that now signs it."""
        new = (post for post in self.chat.posts(place) if post not in self.posts)
        return [SIGNATURE.sub("", post.text) for post in new]

    async def expect(self, expected, action):
        """Await the action, then wait until Roost shows this text in any way, in any case."""
        earlier = len(self.chat.messages)
        answer = await action

        def shown():
            posts = [each for each in self.chat.messages[earlier:] if each.from_bot]
            texts = []
            if form := getattr(answer, "form", None):
                texts += [form.title, *form.fields.values()]
            for post in [*posts, *getattr(answer, "messages", ())]:
                texts += [post.text, *post.buttons]
                texts += [data.decode() for data in post.files.values()]
                texts += [option for options in post.menus.values() for option in options]
            return expected.casefold() in "\n".join(texts).casefold()

        await self.chat.until(shown)
        return answer
