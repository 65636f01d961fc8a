"""The team as commit 37e9c58 left it. `make_data.py` shows what it had done."""

import gzip
import json
import re
import shutil
from datetime import datetime, timedelta
from pathlib import Path

from tests.release.replay import REPLAYS, place_of

RELEASE = Path(__file__).with_name("37e9c58")
SURFACE = json.loads((RELEASE / "surface.json").read_text())
SIGNATURE = re.compile(r"\n-# (Moss|Fern)$|(?<=\n-# )(Moss|Fern) · ")


class OldTeam:
    """Moves a `Team` into the recorded chat. It has no data until one of the `use_` methods."""

    def __init__(self, team):
        self.team = team
        self.chat = team.chat
        self.files = RELEASE / self.chat.name
        self.export = json.loads((self.files / "export.json").read_text("utf-8"))
        recorded = json.loads((self.files / "chat.json").read_text("utf-8"))
        self.stopped_at = datetime.fromisoformat(recorded["stopped_at"])
        self.places = {name: place_of(each) for name, each in recorded["places"].items()}
        self.ids = recorded["ids"]

        self.replay = REPLAYS[self.chat.name](self.chat)
        self.replay.forget(team.garden, [team.ada, team.bob])
        self.replay.add_places(recorded)
        for record in recorded["messages"]:
            message = self.replay.add_message(record)
            message.pinned = record["pinned"]
            message.reactions = set(map(tuple, record["reactions"]))
        self.posts = self.chat.posts()

        team.ada = recorded["people"]["Ada"]
        team.bob = recorded["people"]["Bob"]
        team.garden = self.places["garden"]
        team.moss = team.add_agent(
            "moss", team.garden, purpose=team.moss["purpose"], delegates=["fern"]
        )
        team.add_agent("fern", self.places["shed"])
        team.config["welcome"] = True
        team.config.pop("database_url", None)
        shutil.rmtree(team.folder / "data", ignore_errors=True)

    def use_folder(self):
        data = self.team.folder / "data"
        data.mkdir(mode=0o700)
        shutil.unpack_archive(self.files / "folder.zip", data)

    def use_postgres(self, server, url):
        """Load that commit's PostgreSQL database into a blank one. Attachments stay files."""
        self.use_folder()
        for path in (self.team.folder / "data").glob("roost.*"):
            path.unlink()
        server.sql(gzip.decompress((self.files / "postgres.sql.gz").read_bytes()), url)
        self.team.config["database_url"] = url

    async def start(self):
        """Start today's Roost ten minutes after the old one stopped, and let it finish its work."""
        self.team.clock.advance_to(self.stopped_at + timedelta(minutes=10))
        await self.team.start()
        await self.team.settled()

    def post(self, containing):
        [found] = [post for post in self.posts if containing in post.versions[0]]
        return found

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
