"""The state of one server, and its JSON."""

import itertools
import mimetypes
import re
from bisect import insort
from dataclasses import dataclass, field
from datetime import UTC, datetime

from platforms.events import Place
from tests.fakes.chat import ChatMessage
from tests.fakes.discord import rules
from tests.fakes.discord.rules import Refusal

EPOCH = 1_420_070_400_000
TEXT, DM, PUBLIC_THREAD, PRIVATE_THREAD, FORUM = 0, 1, 11, 12, 15
BITS = {
    "administrator": 3,
    "add_reactions": 6,
    "view_channel": 10,
    "send_messages": 11,
    "attach_files": 15,
    "read_message_history": 16,
    "mention_everyone": 17,
    "manage_threads": 34,
    "create_public_threads": 35,
    "send_messages_in_threads": 38,
    "pin_messages": 51,
}
LINK_SECONDS = 24 * 3600


def bits(names):
    return str(sum(1 << BITS[name] for name in names))


def seconds_of(id):
    return ((int(id) >> 22) + EPOCH) / 1000


def iso(seconds):
    return datetime.fromtimestamp(seconds, UTC).isoformat(timespec="microseconds")


@dataclass
class User:
    id: str
    name: str
    roles: list[str] = field(default_factory=list)
    bot: bool = False
    takes_dms: bool = True
    in_guild: bool = True


@dataclass(eq=False)
class Channel:
    id: str
    type: int
    name: str = ""
    parent: "Channel | None" = None
    members: set[str] | None = None
    denied: set[str] = field(default_factory=set)
    """Permissions that an overwrite takes from the bot."""
    shut_out: set[str] = field(default_factory=set)
    """People from whom an overwrite hides it."""
    history_hidden: set[str] = field(default_factory=set)
    """People from whom an overwrite takes Read Message History."""
    overwrites: dict[str, tuple[set[str], set[str]]] = field(default_factory=dict)
    """What is allowed and denied, by role or person. Each replaces what the fields above give."""
    tags: dict[str, str] = field(default_factory=dict)
    """Name to ID of the tags that a forum offers, or that its post has."""
    archived_at: float | None = None
    locked: bool = False
    order: list[int] = field(default_factory=list)
    last_message_id: str | None = None

    @property
    def place(self):
        return Place(self.parent.id, self.id) if self.parent else Place(self.id)


@dataclass(eq=False)
class Message(ChatMessage):
    wire: dict = field(default_factory=dict)
    """Keys of its JSON that the fields above do not give."""
    supers: set[tuple[str, str]] = field(default_factory=set)

    @property
    def channel_id(self):
        return self.place.thread or self.place.channel


class Guild:
    def __init__(self, chat):
        self.chat = chat
        self._counter = itertools.count(1)
        # The same in every fake, as they are after a real bot's restart.
        self.id, self.bot_role, self.owner = (f"90000000000000000{n}" for n in (2, 3, 4))
        self.users = {
            chat.bot_id: User(chat.bot_id, "Roost", [self.bot_role], bot=True),
            self.owner: User(self.owner, "founder"),
        }
        self.roles = {}
        self.grants = {}
        """Each role's permissions across the server. @everyone has the server's ID."""
        self.unmentionable = set()
        self.emoji = {}
        self.channels = {}
        self.messages = {}
        self.attachments = {}
        self._dms = {}

    def snowflake(self):
        return str(int(self.chat.now() * 1000) - EPOCH << 22 | next(self._counter) % (1 << 22))

    def add_channel(self, type, name="", *, id=None, **details):
        channel = Channel(id or self.snowflake(), type, name, **details)
        self.channels[channel.id] = channel
        return channel

    def dm(self, person):
        if person not in self._dms:
            self._dms[person] = self.add_channel(DM, members={person})
        return self._dms[person]

    def at(self, place):
        return self.channels[place.thread or place.channel]

    def may(self, channel, permission):
        denied = (channel.parent or channel).denied
        return channel.type == DM or permission in self.chat.permissions - denied

    def visible(self, channel):
        outside = channel.type == PRIVATE_THREAD and self.chat.bot_id not in channel.members
        return self.may(channel, "view_channel") and not outside

    def open(self, id, *permissions):
        """The channel, if the bot may do these things in it."""
        rules.require(id.isdecimal(), "channel_id is not a snowflake")
        if int(id) >= 2**63:
            raise Refusal(400, 50035, "Invalid Form Body")
        channel = self.channels.get(id)
        if channel is None:
            raise Refusal(404, 10003, "Unknown Channel")
        if not self.visible(channel):
            raise Refusal(403, 50001, "Missing Access")
        if not all(self.may(channel, permission) for permission in permissions):
            raise Refusal(403, 50013, "Missing Permissions")
        return channel

    def message_in(self, channel, id):
        message = self.messages.get(id)
        if message is None or message.channel_id != channel.id:
            raise Refusal(404, 10008, "Unknown Message")
        return message

    def add_message(self, channel, author, text, *, id=None, private_to=None, **wire):
        message = Message(channel.place, id or self.snowflake(), author, text, wire=wire)
        message.from_bot, message.private_to = author == self.chat.bot_id, private_to
        if not message.from_bot:
            message.versions.append(text)
        if not private_to:
            self.messages[message.id] = message
            insort(channel.order, int(message.id))
            channel.last_message_id, channel.archived_at = str(channel.order[-1]), None
        if wire.get("type", 0) in (0, 19):
            self.chat.messages.append(message)
        return message

    def remove_message(self, message):
        message.deleted, message.pinned = True, False
        if self.messages.pop(message.id, None) and message.channel_id in self.channels:
            self.channels[message.channel_id].order.remove(int(message.id))

    def write(self, message, body, files):
        """Give one of the bot's posts what a request holds. Keys that are absent stay."""
        if "content" in body:
            message.text = (body["content"] or "").strip()
        message.versions.append(message.text)
        if "components" in body:
            controls = [each for row in body["components"] for each in row["components"]]
            message.wire["components"] = body["components"]
            message.buttons = {c["label"]: c["custom_id"] for c in controls if c["type"] == 2}
            message.menus = {
                c["placeholder"]: {option["label"]: option["value"] for option in c["options"]}
                for c in controls
                if c["type"] == 3
            }
        if "attachments" in body or files:
            self.attach(message, files)
        message.wire["flags"] = body.get("flags", message.wire.get("flags", 0))

    def attach(self, message, files):
        message.files = dict(files)
        message.wire["attachments"] = [self.store(name, data) for name, data in files.items()]

    def store(self, name, data):
        id = self.snowflake()
        self.attachments[id] = data
        plain = re.sub(r"[^\w.-]", "", name.replace(" ", "_"), flags=re.ASCII)
        stem, dot, suffix = plain.rpartition(".")
        attachment = {"id": id, "filename": plain, "size": len(data)}
        if plain != name:
            attachment["title"] = name.rpartition(".")[0] or name
            attachment["filename"] = f"{stem or 'unknown'}{dot}{suffix}" if dot else plain or "file"
        if name != "message.txt" and (media_type := mimetypes.guess_type(name)[0]):
            charset = "; charset=utf-8" if media_type.startswith("text/") else ""
            attachment["content_type"] = media_type + charset
        return attachment

    def signed(self, attachment):
        path = f"attachments/{attachment['id']}/{attachment['filename']}"
        expiry = int(self.chat.now() + LINK_SECONDS)
        return {**attachment, "url": f"{self.chat.url}/{path}?ex={expiry:x}"}

    def user_json(self, id):
        user = self.users[id]
        names = {"username": user.name.lower().replace(" ", "."), "global_name": user.name}
        return {"id": id, **names, "discriminator": "0", **({"bot": True} if user.bot else {})}

    def member_json(self, id):
        return {"user": self.user_json(id), "nick": None, "roles": list(self.users[id].roles)}

    def emoji_json(self, emoji):
        name = emoji.strip(":")
        if not emoji.startswith(":"):
            return {"id": None, "name": emoji}
        return {"id": self.emoji.setdefault(name, self.snowflake()), "name": name}

    def role_json(self, id):
        return {
            "id": id,
            "name": self.roles.get(id, "@everyone"),
            "permissions": bits(self.grants.get(id, ())),
            "mentionable": id not in self.unmentionable,
        }

    def json(self):
        bot_role = {
            "id": self.bot_role,
            "name": "Roost",
            "permissions": bits(self.chat.permissions),
        }
        # The bot has its own role's permissions only, so that removing one takes effect.
        bot_role |= {"managed": True, "tags": {"bot_id": self.chat.bot_id}}
        return {
            "id": self.id,
            "name": "Allotment",
            "owner_id": self.owner,
            "roles": [self.role_json(self.id), bot_role, *map(self.role_json, self.roles)],
            "emojis": [{"id": id, "name": name} for name, id in self.emoji.items()],
        }

    def channels_json(self):
        channels = (each for each in self.channels.values() if each.type in (TEXT, FORUM))
        return [self.channel_json(channel) for channel in channels]

    def threads(self, *, archived):
        return [
            channel
            for channel in self.channels.values()
            if channel.parent and self.visible(channel) and bool(channel.archived_at) == archived
        ]

    def channel_json(self, channel):
        data = {"id": channel.id, "type": channel.type, "last_message_id": channel.last_message_id}
        if channel.type == DM:
            return data | {"recipients": [self.user_json(id) for id in channel.members]}
        data |= {"guild_id": self.id, "name": channel.name}
        if channel.parent:
            metadata = {
                "archived": bool(channel.archived_at),
                "archive_timestamp": iso(channel.archived_at or seconds_of(channel.id)),
                "locked": channel.locked,
            }
            data["applied_tags"] = list(channel.tags.values())
            return data | {"parent_id": channel.parent.id, "thread_metadata": metadata}
        if channel.type == FORUM:
            data["available_tags"] = [{"id": id, "name": name} for name, id in channel.tags.items()]
        if not self.visible(channel):
            data |= {"name": "___hidden___", "flags": 1 << 17}
        # A channel's parent is its category.
        return data | {"parent_id": "900000000000000005", **self._overwrites(channel)}

    def _overwrites(self, channel):
        view, bot = bits(["view_channel"]), self.chat.bot_id
        read = bits(["view_channel", "read_message_history"])
        public = channel.members is None
        entries = [(self.id, 0, read, "0") if public else (self.id, 0, "0", read)]
        for id in {*(channel.members or ()), *channel.shut_out, *channel.history_hidden} - {bot}:
            if id in channel.shut_out:
                entries.append((id, 1, "0", view))
            elif id in channel.history_hidden:
                entries.append((id, 1, view, bits(["read_message_history"])))
            else:
                entries.append((id, 1, read, "0"))
        entries = [each for each in entries if each[0] not in channel.overwrites]
        for id, (allow, deny) in channel.overwrites.items():
            if allow or deny:
                entries.append((id, int(id in self.users), bits(allow), bits(deny)))
        allowed = {"view_channel", "read_message_history"}
        allowed = {each for each in allowed if self.may(channel, each)}
        denied = channel.denied | ({"view_channel", "read_message_history"} - allowed)
        entries.append((bot, 1, bits(allowed), bits(denied)))
        keys = ("id", "type", "allow", "deny")
        return {"permission_overwrites": [dict(zip(keys, each, strict=True)) for each in entries]}

    def message_json(self, message, *, live=False):
        """`live` is the gateway's form, which alone has the server, the member and the nonce."""
        users = [id for id in re.findall(r"<@!?(\w+)>", message.text) if id in self.users]
        data = {
            "id": message.id,
            "channel_id": message.channel_id,
            "type": 0,
            "author": self.user_json(message.author),
            "content": message.text,
            "timestamp": iso(seconds_of(message.id)),
            "edited_timestamp": None,
            "mentions": [self.user_json(id) for id in dict.fromkeys(users)],
            "mention_roles": re.findall(r"<@&(\w+)>", message.text),
            "embeds": [],
            "pinned": message.pinned,
            **message.wire,
            "attachments": [self.signed(each) for each in message.wire.get("attachments", ())],
        }
        channel = self.channels.get(message.channel_id)
        in_guild = channel is None or channel.type != DM
        if data["type"] == 19:
            target = self.messages.get(data["message_reference"]["message_id"])
            data["referenced_message"] = target and {
                "id": target.id,
                "author": self.user_json(target.author),
                "content": target.text,
            }
        if live and in_guild:
            data |= {"guild_id": self.id, "member": {"roles": self.users[message.author].roles}}
        if not live:
            data.pop("nonce", None)
            if tallies := self._tallies(message):
                data["reactions"] = tallies
        return data

    def without_content(self, data):
        """A message as a bot without the message content intent gets it."""
        involved = [user["id"] for user in (data["author"], *data["mentions"])]
        if self.channels[data["channel_id"]].type == DM or self.chat.bot_id in involved:
            return data
        return data | {"content": "", "attachments": [], "embeds": []}

    def _tallies(self, message):
        tallies = []
        for emoji in sorted({emoji for emoji, _ in message.reactions | message.supers}):
            normal = sum(each == emoji for each, _ in message.reactions)
            burst = sum(each == emoji for each, _ in message.supers)
            tallies.append(
                {
                    "emoji": self.emoji_json(emoji),
                    "count": normal + burst,
                    "count_details": {"normal": normal, "burst": burst},
                    "me": (emoji, self.chat.bot_id) in message.reactions,
                }
            )
        return tallies
