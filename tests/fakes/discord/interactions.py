"""Commands, clicks and forms: what a client sends, and the rules for answering it."""

import asyncio
import time
import uuid
from dataclasses import dataclass, field

from tests.fakes.chat import Answer, ChatForm
from tests.fakes.discord import rules
from tests.fakes.discord.guild import DM, Channel, Message
from tests.fakes.discord.rules import EPHEMERAL, Refusal

COMMAND, COMPONENT, AUTOCOMPLETE, SUBMISSION = 2, 3, 4, 5
RESPONSES = {
    COMMAND: (4, 5, 9),
    COMPONENT: (4, 5, 6, 7, 9),
    AUTOCOMPLETE: (8,),
    SUBMISSION: (4, 5, 6, 7),
}
TOKEN_SECONDS = 15 * 60


@dataclass
class Pending:
    type: int
    person: str
    channel: Channel
    source: Message | None
    """The message whose control was used, directly or through a form."""
    created: float
    sent: float = field(default_factory=time.monotonic)
    answer: Answer = field(default_factory=Answer)
    acknowledged: asyncio.Event = field(default_factory=asyncio.Event)
    thinking: int | None = None
    """The flags of a deferred answer that has yet to come."""
    original: Message | None = None


class Interactions:
    def __init__(self, chat):
        self.chat = chat
        self.guild = chat.guild
        self._pending = {}

    def routes(self):
        original = "/webhooks/{application}/{token}/messages/@original"
        return [
            ("POST", "/interactions/{id}/{token}/callback", self.callback),
            ("POST", "/webhooks/{application}/{token}", self.follow_up),
            ("PATCH", original, self.edit_original),
            ("DELETE", original, self.delete_original),
        ]

    async def _start(self, type, person, place, data, source=None):
        guild, channel, token = self.guild, self.guild.at(place), uuid.uuid4().hex
        pending = self._pending[token] = Pending(type, person, channel, source, self.chat.now())
        event = {
            "id": guild.snowflake(),
            "application_id": self.chat.application_id,
            "type": type,
            "token": token,
            "data": data,
            "channel_id": channel.id,
            "channel": guild.channel_json(channel),
            "attachment_size_limit": rules.UPLOAD_BYTES,
        }
        if channel.type == DM:
            event["user"] = guild.user_json(person)
        else:
            event |= {"guild_id": guild.id, "member": guild.member_json(person)}
        if source:
            event["message"] = guild.message_json(source)
        await self.chat.gateway.emit("INTERACTION_CREATE", event, repeatable=False)
        try:
            await asyncio.wait_for(pending.acknowledged.wait(), self.chat.ack_seconds + 2)
        except TimeoutError:
            raise AssertionError("The application did not respond.") from None
        return pending

    async def _declared(self, type, name):
        await self.chat.until(lambda: self.chat.commands is not None)
        for command in self.chat.commands:
            if (command["type"], command["name"]) == (type, name):
                return command
        raise AssertionError(f"Discord offers no command {name!r}.")

    def _resolved(self, files):
        stored = [self.guild.signed(self.guild.store(*file)) for file in (files or {}).items()]
        return {attachment["id"]: attachment for attachment in stored}

    async def _command(self, line, files=None, typing=False):
        """A name that is not declared is sent as a client with an outdated list would send it."""
        group, name, text = [*line.removeprefix("/").split(None, 2), "", ""][:3]
        declared = {each["name"]: each for each in (await self._declared(1, group))["options"]}
        options = []
        if name not in declared and "more" in declared:
            options, name = [{"type": 3, "name": "name", "value": name}], "more"
        slots = declared.get(name, {}).get("options", [])[len(options) :]
        names = {slot["type"]: slot["name"] for slot in slots}
        if text or (typing and (not options or line.endswith(" "))):
            options.append({"type": 3, "name": names.get(3, "text"), "value": text})
        if typing:
            options[-1]["focused"] = True
        attachments = self._resolved(files)
        if attachments:
            assert 11 in names, f"/{group} {name} takes no file."
            options.append({"type": 11, "name": names[11], "value": next(iter(attachments))})
        chosen = [{"type": 1, "name": name, "options": options}] if name else []
        return {
            "type": 1,
            "name": group,
            "options": chosen,
            "resolved": {"attachments": attachments},
        }

    async def _answered(self, pending):
        await self.chat.until(lambda: pending.thinking is None)
        return pending.answer

    async def slash(self, person, place, line, files):
        data = await self._command(line, files)
        return await self._answered(await self._start(COMMAND, person, place, data))

    async def suggest(self, person, place, line):
        data = await self._command(line, typing=True)
        return (await self._start(AUTOCOMPLETE, person, place, data)).answer

    async def shortcut(self, person, message, label):
        await self._declared(3, label)
        resolved = {"messages": {message.id: self.guild.message_json(message)}}
        data = {"type": 3, "name": label, "target_id": message.id, "resolved": resolved}
        return await self._answered(await self._start(COMMAND, person, message.place, data))

    async def use(self, person, message, **data):
        assert message.private_to in (None, person), "Only its owner sees a private message."
        return (await self._start(COMPONENT, person, message.place, data, message)).answer

    async def submit(self, person, form, values, files):
        assert set(values) <= set(form.fields), f"The form has only {list(form.fields)}."
        values, attachments, inputs = form.fields | values, self._resolved(files), []
        for label in form.raw["components"]:
            shown = label["component"]
            value = values[shown["custom_id"]]
            if shown["type"] == 4:
                assert len(value) <= shown.get("max_length", 4000), "The client takes no more."
                given = {"value": value}
            elif shown["type"] == 3:
                by_label = {option["label"]: option["value"] for option in shown["options"]}
                value = value if value in by_label.values() else by_label.get(value, value)
                given = {"values": [value] if value else []}
            else:
                given = {"values": list(attachments)}
            component = {"type": shown["type"], "custom_id": shown["custom_id"], **given}
            inputs.append({"type": 18, "component": component})
        data = {"custom_id": form.raw["custom_id"], "components": inputs}
        data["resolved"] = {"attachments": attachments}
        opener = form.raw["opener"]
        pending = await self._start(SUBMISSION, person, opener.channel.place, data, opener.source)
        return await self._answered(pending)

    async def callback(self, call):
        pending = self._pending.get(call["token"])
        if pending is None or time.monotonic() - pending.sent > self.chat.ack_seconds:
            raise Refusal(404, 10062, "Unknown interaction: answered too late", violation=True)
        if pending.acknowledged.is_set():
            raise Refusal(400, 40060, "Interaction has already been acknowledged", violation=True)
        type, data = call.body["type"], call.body.get("data", {})
        rules.require(type in RESPONSES[pending.type], f"response {type} to {pending.type}")
        rules.require(pending.source or type not in (6, 7), "there is no message to update")
        if type == 4:
            pending.original = await self._post(pending, data, call.files)
        elif type == 5:
            pending.thinking = data.get("flags", 0)
        elif type in (6, 7):
            pending.original = pending.source
            if type == 7:
                self._rewrite(pending, data, call.files)
        elif type == 8:
            rules.check_choices(data["choices"])
            pending.answer.suggestions = [choice["value"] for choice in data["choices"]]
        else:
            rules.check_modal(data)
            fields = dict(map(_shown, data["components"]))
            pending.answer.form = ChatForm(data["title"], fields, data | {"opener": pending})
        pending.acknowledged.set()

    def _open(self, call):
        pending = self._pending.get(call["token"])
        if pending is None or not pending.acknowledged.is_set():
            raise Refusal(404, 10015, "Unknown Webhook", violation=True)
        if self.chat.now() - pending.created > TOKEN_SECONDS:
            raise Refusal(401, 50027, "Invalid Webhook Token")
        return pending

    async def _post(self, pending, body, files):
        rules.check_message(body, files)
        flags = body.get("flags", 0)
        if pending.thinking is not None:
            # Deferring has fixed who sees the answer.
            flags = flags & ~EPHEMERAL | pending.thinking
        owner = pending.person if flags & EPHEMERAL else None
        message = self.guild.add_message(pending.channel, self.chat.bot_id, "", private_to=owner)
        self.guild.write(message, body | {"flags": flags}, files)
        message.pinged = rules.pinged(message.text, body.get("allowed_mentions"))
        pending.answer.messages.append(message)
        if pending.thinking is not None:
            pending.original, pending.thinking = message, None
        await self.chat.publish("MESSAGE_CREATE", message)
        return message

    def _rewrite(self, pending, body, files):
        message = pending.original
        rules.check_message(body, files)
        flags = body.get("flags", 0) & ~EPHEMERAL | (EPHEMERAL if message.private_to else 0)
        self.guild.write(message, body | {"flags": flags}, files)
        message.pinged |= rules.pinged(message.text, body.get("allowed_mentions"))
        if message not in pending.answer.messages:
            pending.answer.messages.append(message)

    async def follow_up(self, call):
        return self.guild.message_json(await self._post(self._open(call), call.body, call.files))

    async def edit_original(self, call):
        pending = self._open(call)
        if pending.thinking is not None:
            await self._post(pending, call.body, call.files)
        elif pending.original:
            self._rewrite(pending, call.body, call.files)
        else:
            raise Refusal(404, 10008, "Unknown Message", violation=True)
        return self.guild.message_json(pending.original)

    async def delete_original(self, call):
        pending = self._open(call)
        pending.thinking = None
        if pending.original:
            self.guild.remove_message(pending.original)


def _shown(label):
    field = label["component"]
    chosen = (option["value"] for option in field.get("options", ()) if option.get("default"))
    return field["custom_id"], field.get("value") or next(chosen, "")
