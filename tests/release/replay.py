"""Puts what a release left in the chat back into today's fakes.

This is the only file here that knows how the fakes keep their state.
"""

import base64

from platforms.events import Place
from tests.fakes.discord import guild as discord
from tests.fakes.slack import state as slack
from tests.fakes.slack.canvases import Canvas

CHANNELS = ("garden", "shed", "lobby", "cellar")
DMS = {"dm": "Ada", "bob_dm": "Bob"}


def load(chat, recorded):
    """Add a recorded chat's people, places and messages to a fake."""
    replay = REPLAYS[chat.name](chat)
    replay.add_places(recorded)
    for record in recorded["messages"]:
        message = replay.add_message(record)
        message.pinned = record["pinned"]
        message.reactions = set(map(tuple, record["reactions"]))


def members_of(name, recorded):
    """Only #cellar is private, and Ada is alone in it."""
    return {recorded["people"]["Ada"]} if name == "cellar" else None


def place_of(recorded):
    channel, thread = recorded
    return Place(channel, thread)


def files_of(record):
    return {name: base64.b64decode(data) for name, data in record["files"].items()}


class SlackReplay:
    def __init__(self, chat):
        self.chat = chat
        self.state = chat.state

    def forget(self, channel, people):
        del self.state.channels[channel.channel]
        for person in people:
            del self.state.users[person]

    def add_places(self, recorded):
        for name, id in recorded["people"].items():
            self.state.users[id] = slack.User(id, name)
            self.state.dm(id)
        for name, (id, _) in recorded["places"].items():
            if name in CHANNELS:
                members = members_of(name, recorded)
                self.state.channels[id] = slack.Channel(
                    id, name, bool(members), members and {*members, self.chat.bot_id}
                )
        for id, canvas in recorded["canvases"].items():
            self.chat.canvases[id] = Canvas(**canvas)
            self.state.channels[canvas["channel"]].tabs.append(id)
        self.chat.shortcuts["Add to note"] = "note_add"

    def add_message(self, record):
        state, author, wire = self.state, record["author"], record["wire"]
        files = [state.store_file(name, author, data) for name, data in files_of(record).items()]
        state.ts = lambda: record["id"]
        try:
            place = place_of(record["place"])
            return state.add(author, place, record["text"], files=files, **wire)
        finally:
            del state.ts


class DiscordReplay:
    def __init__(self, chat):
        self.chat = chat
        self.guild = chat.guild

    def forget(self, channel, people):
        del self.guild.channels[channel.channel]
        for person in people:
            del self.guild.users[person]

    def add_places(self, recorded):
        guild = self.guild
        for name, id in recorded["people"].items():
            guild.users[id] = discord.User(id, name)
        for name, (channel, thread) in recorded["places"].items():
            if name in CHANNELS:
                guild.add_channel(
                    discord.TEXT, name, id=channel, members=members_of(name, recorded)
                )
            elif thread:
                parent = guild.channels[channel]
                guild.add_channel(discord.PUBLIC_THREAD, name, id=thread, parent=parent)
            else:
                person = recorded["people"][DMS[name]]
                guild._dms[person] = guild.add_channel(discord.DM, id=channel, members={person})

    def add_message(self, record):
        guild, wire = self.guild, record["wire"]
        channel = guild.at(place_of(record["place"]))
        message = guild.add_message(
            channel, record["author"], record["text"], id=record["id"], **wire
        )
        if message.from_bot:
            guild.write(message, {"components": wire.get("components", [])}, {})
        message.files = files_of(record)
        for attachment in wire.get("attachments", ()):
            guild.attachments[attachment["id"]] = message.files[attachment["filename"]]
        return message


REPLAYS = {"slack": SlackReplay, "discord": DiscordReplay}
