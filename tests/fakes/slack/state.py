"""A workspace's people, channels and messages, and how each looks on the wire."""

import itertools
import mimetypes
from bisect import insort
from dataclasses import dataclass, field

from platforms.emoji import to_name
from platforms.events import Place
from tests.fakes.chat import ChatMessage
from tests.fakes.slack import blocks as block_kit
from tests.fakes.slack.blocks import Refusal
from tests.fakes.slack.stored import stored

TEAM, SIBLING_TEAM, OTHER_TEAM, ORGANISATION = "T0ROOST", "T0SIBLING", "T0OTHER", "E0ROOST"
BOT_USER, BOT = "U0ROOST", "B0ROOST"
BOT_TOKEN, APP_TOKEN, SIGNING_SECRET = "xoxb-dummy-bot", "xapp-dummy-app", "dummy-signing-secret"
WORKSPACE_URL = "https://roost-test.slack.com/"


def order(message):
    return micros(message.id)


def micros(ts):
    seconds, _, fraction = ts.partition(".")
    return int(seconds) * 1_000_000 + int(fraction[:6].ljust(6, "0"))


@dataclass
class User:
    id: str
    name: str
    team: str = TEAM
    bot: bool = False
    guest: bool = False
    zone: str | None = None
    deleted: bool = False

    @property
    def is_full(self):
        return self.team == TEAM and not self.guest


@dataclass
class Channel:
    id: str
    name: str
    private: bool = False
    members: set[str] | None = None
    partner: str | None = None
    """The person, when this is a DM."""
    joined: bool = True
    archived: bool = False
    thread_only: bool = False
    """The bot may only reply in threads."""
    timeline: list = field(default_factory=list)
    tabs: list[str] = field(default_factory=list)
    left: set[str] = field(default_factory=set)
    added: set[str] = field(default_factory=set)
    shared: str | None = None
    """With another organisation (`external`, or `pending`), or a `sibling` workspace."""

    def has(self, user):
        at_first = user.is_full if self.members is None else user.id in self.members
        return user.id not in self.left and (at_first or user.id in self.added)


@dataclass
class StoredFile:
    id: str
    name: str
    owner: str
    data: bytes | None = None
    title: str = ""
    message: "SlackMessage | None" = None
    spoken: list[str] | None = None
    """For a voice clip, the lines that Slack hears in it."""
    transcribing: int = 0
    """How many more `files.info` calls find its transcript unfinished."""


@dataclass(eq=False)
class SlackMessage(ChatMessage):
    plain: str = ""
    """The `text` argument, which blocks hide."""
    blocks: list = field(default_factory=list)
    extra: dict = field(default_factory=dict)
    """Further fields of the message on the wire."""
    metadata: dict | None = None
    stored_files: list = field(default_factory=list)
    replies: list = field(default_factory=list)
    acknowledged: bool = False
    """Whether the bot has acknowledged the event that announced it."""

    def show(self, text, blocks=()):
        self.plain, self.blocks = text, list(blocks)
        self.text = block_kit.visible(text, blocks)
        self.versions.append(self.text)
        self.buttons, self.menus = {}, {}
        for control in block_kit.controls(blocks):
            if control["type"] == "button":
                self.buttons[control["text"]["text"]] = control["action_id"]
            else:
                options = {each["text"]["text"]: each["value"] for each in control["options"]}
                self.menus[control["placeholder"]["text"]] = options


class State:
    def __init__(self, fake):
        self.fake = fake
        self.users = {
            BOT_USER: User(BOT_USER, "roost", bot=True),
            "USLACK": User("USLACK", "Slack"),
        }
        self.channels: dict[str, Channel] = {}
        self.files: dict[str, StoredFile] = {}
        self.by_id: dict[str, SlackMessage] = {}
        self._serial = itertools.count(1)
        self._clock = self._last = 0

    def new_id(self, letter):
        return f"{letter}{next(self._serial):010d}"

    def ts(self):
        """Rising and unique, unless a test has set the clock back."""
        clock = round(self.fake.now() * 1_000_000)
        self._last = max(clock, self._last + 1) if clock >= self._clock else clock
        self._clock = clock
        while (ts := f"{self._last // 1_000_000}.{self._last % 1_000_000:06d}") in self.by_id:
            self._last += 1
        return ts

    def channel(self, id, *, joined=True):
        channel = self.channels.get(id)
        if channel is None or (channel.private and not channel.joined):
            raise Refusal("channel_not_found")
        if joined and not channel.joined:
            raise Refusal("not_in_channel")
        return channel

    def message(self, channel, ts, missing="message_not_found", *, tombstone=False):
        self.channel(channel)
        message = self.by_id.get(ts)
        if not message or message.place.channel != channel:
            raise Refusal(missing)
        if message.deleted and not (tombstone and message.replies):
            raise Refusal(missing)
        return message

    def dm(self, person):
        id = f"D{person[1:]}"
        self.channels.setdefault(id, Channel(id, "", True, {person}, partner=person))
        return Place(id)

    def wire_user(self, id):
        if id not in self.users:
            raise Refusal("user_not_found")
        user = self.users[id]
        grid = {"enterprise_id": ORGANISATION, "teams": [user.team]}
        return {
            **({"is_stranger": True} if user.team == OTHER_TEAM else {"enterprise_user": grid}),
            "id": id,
            "team_id": user.team,
            "name": user.name.lower(),
            "is_bot": user.bot,
            "tz": user.zone,
            "deleted": user.deleted,
            "is_restricted": user.guest,
            "profile": {"display_name": "", "real_name": user.name},
        }

    def store_file(self, name, owner, data=None):
        file = StoredFile(self.new_id("F"), name, owner, data, title=name)
        self.files[file.id] = file
        return file

    def add(self, author, place, text, blocks=(), *, files=(), private_to=None, **details):
        message = SlackMessage(
            place, self.ts(), author, "", author == BOT_USER, private_to=private_to, **details
        )
        message.show(text, blocks)
        message.pinged = block_kit.pinged(text, blocks)
        for file in files:
            file.message = message
            message.stored_files.append(file)
            message.files[file.name] = file.data
        if not private_to:
            self.by_id[message.id] = message
            for listing in self._listings(message):
                insort(listing, message, key=order)
        self.fake.messages.append(message)
        self.fake.changed()
        return message

    def change(self, message, text, blocks=()):
        """Edit a message, and return the event."""
        previous = self.wire(message)
        message.show(text, blocks)
        message.extra["edited"] = {"user": message.author, "ts": self.ts()}
        self.fake.changed()
        return self.changed_event(message, previous)

    def remove(self, message):
        """Delete a message, and return the event. A root with replies leaves a tombstone."""
        previous = self.wire(message)
        message.deleted = True
        self.fake.changed()
        if message.replies:
            return self.changed_event(message, previous)
        for listing in self._listings(message):
            listing.remove(message)
        fields = {"deleted_ts": message.id, "previous_message": previous}
        return self._hidden_event(message, "message_deleted", fields)

    def set_reaction(self, person, message, emoji, active):
        (message.reactions.add if active else message.reactions.discard)((emoji, person))
        self.fake.changed()
        return {
            "type": "reaction_added" if active else "reaction_removed",
            "user": person,
            "reaction": to_name(emoji),
            "item_user": message.author,
            "item": {"type": "message", "channel": message.place.channel, "ts": message.id},
            "event_ts": self.ts(),
        }

    def event(self, message):
        return {**self.wire(message), **self._where(message), "event_ts": message.id}

    def changed_event(self, message, previous):
        fields = {"message": self.wire(message), "previous_message": previous}
        return self._hidden_event(message, "message_changed", fields)

    def wire(self, message, *, metadata=False):
        raw = {"type": "message", "ts": message.id}
        if message.place.thread:
            raw["thread_ts"] = message.place.thread
            raw["parent_user_id"] = self.by_id[message.place.thread].author
        elif message.replies:
            raw["thread_ts"], raw["latest_reply"] = message.id, message.replies[-1].id
            raw["reply_count"] = len(message.replies)
        if message.deleted:
            gone = "This message was deleted."
            return raw | {"subtype": "tombstone", "user": "USLACKBOT", "text": gone}
        author = self.users[message.author]
        raw |= {"user": author.id, "text": message.plain, "team": author.team}
        if author.bot:
            raw |= {"bot_id": f"B{author.id[1:]}", "bot_profile": {"name": author.name}}
        if author.team != TEAM:
            raw["user_team"] = author.team
        if "username" in message.extra:
            del raw["user"]
            raw["subtype"] = "bot_message"
        if message.blocks:
            raw["blocks"] = stored(message.blocks)
        if message.stored_files:
            # A message with files names no team, whoever sent it.
            raw = {key: value for key, value in raw.items() if key not in ("team", "user_team")}
            raw["subtype"] = "file_share"
            raw["files"] = [self.wire_file(file) for file in message.stored_files]
        if message.metadata:
            stripped = {"event_type": message.metadata["event_type"]}
            raw["metadata"] = message.metadata if metadata else stripped
        reactions = {}
        for emoji, person in sorted(message.reactions):
            reactions.setdefault(to_name(emoji), []).append(person)
        if reactions:
            raw["reactions"] = [
                {"name": name, "users": users, "count": len(users)}
                for name, users in reactions.items()
            ]
        return raw | message.extra

    def wire_file(self, file):
        if file.id not in self.files:
            return {"id": file.id, "mode": "tombstone"}
        return {
            "id": file.id,
            "name": file.name,
            "title": file.title,
            "user": file.owner,
            "mimetype": mimetypes.guess_type(file.name)[0] or "application/octet-stream",
            "size": len(file.data or b""),
            "mode": "hosted",
            "url_private": f"{self.fake.url}/files/{file.id}",
        } | ({} if file.spoken is None else self._clip(file))

    def _clip(self, file):
        clip = {"subtype": "slack_audio", "mimetype": "video/mp4"}
        if file.transcribing or not file.spoken:
            return clip | {"transcription": {"status": "processing" if file.spoken else "none"}}
        preview = {"content": file.spoken[0], "has_more": len(file.spoken) > 1}
        captions = f"{self.fake.url}/files/{file.id}?vtt"
        return clip | {"vtt": captions, "transcription": {"status": "complete", "preview": preview}}

    def _listings(self, message):
        timeline = self.channels[message.place.channel].timeline
        if not message.place.thread:
            return [timeline]
        replies = self.by_id[message.place.thread].replies
        broadcast = message.extra.get("subtype") == "thread_broadcast"
        return [replies, timeline] if broadcast else [replies]

    def _where(self, message):
        channel = self.channels[message.place.channel]
        kind = "im" if channel.partner else "group" if channel.private else "channel"
        return {"channel": channel.id, "channel_type": kind}

    def _hidden_event(self, message, subtype, fields):
        ts = self.ts()
        hidden = {"type": "message", "subtype": subtype, "hidden": True, "ts": ts, "event_ts": ts}
        return hidden | self._where(message) | fields
