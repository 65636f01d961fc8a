"""Puts what commit 37e9c58 left in the chat back into today's fakes.

This is the only file here that knows how the fakes keep their state.
"""

import base64

from platforms.events import Place
from tests.fakes.discord import guild as discord
from tests.fakes.slack import state as slack
from tests.fakes.slack.canvases import Canvas

CHANNELS = ("garden", "shed")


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
        for name in CHANNELS:
            id = place_of(recorded["places"][name]).channel
            self.state.channels[id] = slack.Channel(id, name)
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

    def add_menu(self, person, place, action, value):
        menu = {
            "type": "static_select",
            "action_id": action,
            "placeholder": {"type": "plain_text", "text": "Menu"},
            "options": [{"text": {"type": "plain_text", "text": "Option"}, "value": value}],
        }
        blocks = [{"type": "actions", "block_id": "controls", "elements": [menu]}]
        return self.state.add(self.chat.bot_id, place, "", blocks, private_to=person)

    def set_action(self, form, action):
        form.raw["view"]["callback_id"] = action


class DiscordReplay:
    def __init__(self, chat):
        self.chat = chat
        self.guild = chat.guild

    def forget(self, channel, people):
        del self.guild.channels[channel.channel]
        for person in people:
            del self.guild.users[person]

    def add_places(self, recorded):
        guild, ada = self.guild, recorded["people"]["Ada"]
        for name, id in recorded["people"].items():
            guild.users[id] = discord.User(id, name)
        for name, (channel, thread) in recorded["places"].items():
            if name in CHANNELS:
                guild.add_channel(discord.TEXT, name, id=channel)
            elif thread:
                parent = guild.channels[channel]
                guild.add_channel(discord.PUBLIC_THREAD, name, id=thread, parent=parent)
            else:
                guild._dms[ada] = guild.add_channel(discord.DM, id=channel, members={ada})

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

    def add_menu(self, person, place, action, value):
        options = [{"label": "Option", "value": value}]
        menu = {"type": 3, "custom_id": action, "placeholder": "Menu", "options": options}
        message = self.guild.add_message(
            self.guild.at(place), self.chat.bot_id, "", private_to=person
        )
        body = {"components": [{"type": 1, "components": [menu]}], "flags": 64}
        self.guild.write(message, body, {})
        return message

    def set_action(self, form, action):
        form.raw["custom_id"] = action


REPLAYS = {"slack": SlackReplay, "discord": DiscordReplay}
