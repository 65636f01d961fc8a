"""What people do in the loopback Slack."""

import re
import time
from contextlib import suppress
from dataclasses import dataclass, field

from platforms.events import Place
from platforms.slack.platform import SlackPlatform
from tests.fakes.chat import Answer, FakeChat
from tests.fakes.slack import blocks as block_kit
from tests.fakes.slack.canvases import Canvas, Rewrites
from tests.fakes.slack.delivery import Delivery
from tests.fakes.slack.server import EVENT_SCOPES, SCOPES, Server
from tests.fakes.slack.state import (
    APP_TOKEN,
    BOT_TOKEN,
    BOT_USER,
    OTHER_TEAM,
    SIGNING_SECRET,
    TEAM,
    WORKSPACE_URL,
    Channel,
    SlackMessage,
    State,
    User,
)

TYPED = re.compile(r"(<[@#][A-Z0-9]+>)|(https?://[^\s<>|`]*[^\s<>|`.,!?)*_])|[&<>]")
ENTITIES = str.maketrans({"&": "&amp;", "<": "&lt;", ">": "&gt;"})


def as_sent(typed):
    """What Slack's client makes of typed text."""

    def convert(found):
        escaped = found[0].translate(ENTITIES)
        return found[1] or (f"<{escaped}>" if found[2] else escaped)

    return TYPED.sub(convert, typed)


@dataclass
class Trigger:
    person: str
    place: Place
    told: float
    clicked: SlackMessage | None = None
    at: float = field(default_factory=time.monotonic)
    uses: int = 0
    answer: Answer = field(default_factory=Answer)


class InstalledPlatform(SlackPlatform):
    """The real adapter, whose app has been given its receiver's shortcuts as a manifest would."""

    fake: "FakeSlack"

    async def run(self, receiver):
        self.fake.shortcuts |= {each.label: each.action for each in receiver.shortcuts}
        await super().run(receiver)


class FakeSlack(FakeChat):
    name = "slack"
    bot_id = BOT_USER

    def __init__(self, now=time.time):
        super().__init__(now)
        self.scopes = set(SCOPES)
        self.subscriptions = set(EVENT_SCOPES)
        self.shortcuts: dict[str, str] = {}
        """Label to callback ID. `install` and `platform` fill it."""
        self.revoked: set[str] = set()
        self.request_url: str | None = None
        """Where to send signed requests, in place of Socket Mode."""
        self.throttled: list[str] = []
        """Each method that `rate_limits` answered with a 429."""
        self.metered: list[tuple[str, float]] = []
        """The method and time of each call while `rate_limits` is on."""
        self.retry_events = True
        self.repeat_events = 0.0
        """The share of events that are sent twice."""
        self.reorder_events = 0.0
        """The most seconds that an event is held back, so that concurrent ones overtake it."""
        self.other_connections = 0
        self.page_size = 1000
        self.share_lag = 0
        """How many more `files.info` calls do not show an upload's message yet."""
        self.canvases: dict[str, Canvas] = {}
        self.canvas_rewrites = Rewrites()
        self.canvas_refusal: str | None = None
        """The error for every new canvas, such as `restricted_action`."""
        self.free_plan = False
        """One canvas a channel, and no control of access."""
        self.homes: dict[str, str] = {}
        """What each person's Home tab shows."""
        self.is_agent = False
        self.statuses: dict[str, list[str]] = {}
        """Every status that an agent has set, by the thread's root."""
        self.titles: dict[str, str | None] = {}
        self.triggers: dict[str, Trigger] = {}
        self.latest_triggers: dict[tuple[str, str], Trigger] = {}
        self.state = State(self)
        self.delivery = Delivery(self)
        self.server = Server(self)

    async def __aenter__(self):
        await self.server.listen()
        return self

    async def __aexit__(self, *error):
        for fault in self.faults:
            fault.release.set()
        await self.server.close()
        await self.delivery.close()

    @property
    def url(self):
        return f"http://127.0.0.1:{self.server.port}"

    @property
    def env(self):
        return {
            "SLACK_BOT_TOKEN": BOT_TOKEN,
            "SLACK_APP_TOKEN": APP_TOKEN,
            "SLACK_SIGNING_SECRET": SIGNING_SECRET,
        }

    @property
    def config(self):
        return {"api_url": f"{self.url}/api/"}

    @property
    def connections(self):
        return len(self.delivery.ready)

    def platform(self, **changes):
        tokens = {"bot_token": BOT_TOKEN, "app_token": APP_TOKEN, "signing_secret": SIGNING_SECRET}
        timing = {"ping_seconds": 2, "retry_seconds": 0.02}
        platform = InstalledPlatform(**tokens | timing | self.config | changes)
        platform.fake = self
        return platform

    def install(self, manifest):
        """Allow and send only what a manifest asks for."""
        self.scopes = set(manifest["oauth_config"]["scopes"]["bot"])
        self.subscriptions = set(manifest["settings"]["event_subscriptions"]["bot_events"])
        self.is_agent = "agent_view" in manifest["features"]
        shortcuts = manifest["features"].get("shortcuts", ())
        self.shortcuts = {each["name"]: each["callback_id"] for each in shortcuts}

    def add_channel(self, name, *, private=False, members=None, joined=True):
        members = None if members is None else {*members, BOT_USER}
        channel = Channel(self.state.new_id("C"), name, private, members, joined=joined)
        self.state.channels[channel.id] = channel
        return Place(channel.id)

    def add_person(self, name, *, roles=(), external=False, bot=False, guest=False, zone=None):
        """Slack tells a bot nothing of roles."""
        user = User(self.state.new_id("U"), name, OTHER_TEAM if external else TEAM, bot, guest)
        user.zone = zone
        self.state.users[user.id] = user
        return user.id

    def remove_member(self, place, person):
        self.state.channels[place.channel].left.add(person)

    def remove_person(self, person):
        self.state.users[person].deleted = True

    async def join(self, person, place, *, deliver=True):
        channel = self.state.channels[place.channel]
        channel.added.add(person)
        channel.left.discard(person)
        channel.joined |= person == BOT_USER
        await self._tell_of_member("member_joined_channel", person, channel, deliver)

    async def leave(self, person, place, *, deliver=True):
        self.remove_member(place, person)
        channel = self.state.channels[place.channel]
        if person == BOT_USER:
            channel.joined = False
            left = "group_left" if channel.private else "channel_left"
            await self._deliver({"type": left, "channel": channel.id}, deliver)
        await self._tell_of_member("member_left_channel", person, channel, deliver)

    async def _tell_of_member(self, type, person, channel, deliver):
        event = {"type": type, "user": person, "channel": channel.id, "channel_type": "C"}
        event["team"] = self.state.users[person].team
        await self._deliver(event, deliver and channel.joined)

    async def set_private(self, place, private=True, *, deliver=True):
        """Slack tells of this only by a notice in the channel."""
        self.state.channels[place.channel].private = private
        now, ts = "private" if private else "public", self.state.ts()
        notice = {"type": "message", "subtype": f"channel_convert_to_{now}", "user": "USLACK"}
        notice |= {"text": f"made this channel *{now}*.", "ts": ts, "event_ts": ts}
        where = {"channel": place.channel, "channel_type": "group" if private else "channel"}
        await self._deliver(notice | where, deliver)

    async def share(self, place, how="external", *, deliver=True):
        """`how` is a `Channel.shared`. None ends the sharing, and other teams' people leave.

        Only sharing with another organisation has events, and only once it is accepted.
        """
        channel = self.state.channels[place.channel]
        before, channel.shared = channel.shared, how
        if how is None:
            channel.left |= {id for id, user in self.state.users.items() if user.team != TEAM}
        if how == "external":
            event = {"type": "channel_shared", "connected_team_id": OTHER_TEAM}
        else:
            event = {"type": "channel_unshared", "previously_connected_team_id": OTHER_TEAM}
        deliver = deliver and "external" in (before, how)
        await self._deliver(event | {"channel": channel.id}, deliver)

    async def set_guest(self, person, guest=True, *, deliver=True):
        """Make a person a guest or a full member. A new guest keeps their channels."""
        user = self.state.users[person]
        for channel in self.state.channels.values():
            if channel.has(user):
                channel.added.add(person)
        user.guest = guest
        await self.change_profile(person, deliver=deliver)

    async def deactivate(self, person, *, deliver=True):
        self.remove_person(person)
        await self.change_profile(person, deliver=deliver)

    async def change_profile(self, person, *, deliver=True):
        """Send the event that follows any change to a person, even of their status."""
        await self._deliver({"type": "user_change", "user": self.state.wire_user(person)}, deliver)

    def add_canvas(self, person, place, title, markdown):
        """A tab that a person made."""
        id = self.state.new_id("F")
        self.canvases[id] = Canvas(place.channel, title, markdown, owner=person)
        self.state.channels[place.channel].tabs.append(id)
        return id

    def dm(self, person):
        return self.state.dm(person)

    def mention(self, person):
        return f"<@{person}>"

    def link(self, message):
        channel, thread = message.place.channel, message.place.thread
        link = f"{WORKSPACE_URL}archives/{channel}/p{message.id.replace('.', '')}"
        return f"{link}?thread_ts={thread}&cid={channel}" if thread else link

    async def thread(self, message):
        return Place(message.place.channel, message.place.thread or message.id)

    async def say(self, person, place, text, *, files=None, deliver=True, **extra):
        """`extra` sets fields of the message on the wire, such as `subtype` or `attachments`.

        A guest or an outsider first joins a channel that lists no members.
        """
        channel, user = self.state.channels[place.channel], self.state.users[person]
        if channel.members is None and person not in channel.left and not channel.has(user):
            await self.join(person, place, deliver=deliver)
        stored = self._store(person, files)
        message = self.state.add(person, place, as_sent(text), files=stored, extra=extra)
        await self._deliver(self.state.event(message), deliver, message=message)
        return message

    async def speak(self, person, place, data, lines=()):
        """Record a voice clip. With no `lines`, Slack makes no transcript of it."""
        clip = self.state.store_file("audio_message.mp4", person, data)
        clip.spoken, clip.transcribing = list(lines), 1
        message = self.state.add(person, place, "", files=[clip])
        await self._deliver(self.state.event(message), message=message)
        return message

    async def invite(self, person, place):
        self.state.channels[place.channel].joined = True
        self.state.channels[place.channel].left.discard(BOT_USER)
        joined = {"user": BOT_USER, "channel": place.channel, "inviter": person}
        await self._deliver({"type": "member_joined_channel", **joined})

    async def open_home(self, person):
        """Open the Home tab, and return what it comes to show."""
        self.homes.pop(person, None)
        opened = {"user": person, "channel": self.dm(person).channel, "tab": "home"}
        await self._deliver({"type": "app_home_opened", **opened})
        return await self.until(lambda: self.homes.get(person))

    async def press_stop(self, person, root):
        """Press the Stop that Slack shows while an agent's status is `processing`."""
        assert self.statuses[root.id][-1] == "processing"
        where = {"channel": root.place.channel, "thread_ts": root.id, "streaming_message_ts": []}
        await self._deliver({"type": "agent_session_stopped", "user": person, **where})

    async def send_app_mention(self, message):
        """Send a message as an app gets it that subscribes to mentions alone."""
        event = self.state.event(message) | {"type": "app_mention"}
        await self.delivery.event(event, message=message)

    async def redeliver(self, message):
        await self._deliver(self.state.event(message), message=message, attempt=1)

    async def unfurl(self, message):
        previous = self.state.wire(message)
        message.extra["attachments"] = [{"from_url": "https://example.com/", "title": "Example"}]
        await self._deliver(self.state.changed_event(message, previous))

    async def edit(self, message, text, *, deliver=True):
        await self._deliver(self.state.change(message, as_sent(text)), deliver)

    async def delete(self, message, *, deliver=True):
        await self._deliver(self.state.remove(message), deliver)

    async def delete_file(self, message, name, *, deliver=True, events=("file", "message")):
        """The message keeps a tombstone of the file. `events` says which of the two are sent."""
        [file] = [each for each in message.stored_files if each.name == name]
        del self.state.files[file.id]
        gone = {"type": "file_deleted", "file_id": file.id, "event_ts": self.state.ts()}
        await self._deliver(gone, deliver and "file" in events)
        changed = self.state.changed_event(message, self.state.wire(message))
        await self._deliver(changed, deliver and "message" in events)

    async def delete_channel(self, place):
        """No event tells of its messages."""
        kind = "group" if self.server.kind_of(place.channel) == "groups" else "channel"
        del self.state.channels[place.channel]
        await self._deliver({"type": f"{kind}_deleted", "channel": place.channel})

    async def delete_thread(self, place, *, deliver=True):
        await self.delete(self.state.by_id[place.thread], deliver=deliver)

    async def react(self, person, message, emoji, *, active=True, deliver=True):
        await self._deliver(self.state.set_reaction(person, message, emoji, active), deliver)

    async def edit_canvas(self, id, markdown, *, deliver=True):
        """Slack promises no event for this: `deliver=False` is just as true to life."""
        canvas = self.canvases[id]
        assert canvas.writable, "People cannot edit a read-only canvas."
        canvas.markdown, canvas.stale = markdown, []
        self.changed()
        await self._deliver({"type": "file_change", "file_id": id, "file": {"id": id}}, deliver)

    async def slash(self, person, place, line, *, files=None):
        """Slack has no slash commands in threads, so this runs at the channel's top level."""
        assert not files, "Slack's slash commands take no files."
        assert "commands" in self.scopes, "Without the commands scope, the app has none."
        command, text = [*line.split(maxsplit=1), ""][:2]
        payload = {
            "command": command,
            "text": as_sent(text),
            "team_id": TEAM,
            "user_id": person,
            "channel_id": place.channel,
        }
        answer = await self._interact(person, Place(place.channel), payload, "slash_commands")
        await self.until(lambda: answer.messages or answer.form)
        return answer

    async def click(self, person, message, label, *, action=None):
        action = action or message.buttons[label]
        return await self._use(person, message, {"type": "button", "action_id": action})

    async def pick(self, person, message, menu, option):
        [control] = [
            control
            for control in block_kit.controls(message.blocks)
            if control.get("placeholder", {}).get("text") == menu
        ]
        picked = {"selected_option": {"value": message.menus[menu][option]}}
        return await self._use(person, message, control | picked)

    async def submit(self, person, form, values=None, *, files=None):
        view, typed, state = form.raw["view"], form.fields | (values or {}), {}
        assert typed.keys() == form.fields.keys(), f"The form has only {list(form.fields)}."
        for block in view["blocks"]:
            name, element = block["block_id"], block["element"]
            value = typed[name] or None
            if element["type"] == "file_input":
                value = [self.state.wire_file(file) for file in self._store(person, files)]
                entered = {"files": value}
            elif element["type"] == "static_select":
                entered = {"selected_option": value and {"value": value}}
            else:
                entered = {"value": value}
            # Slack's client refuses these two by itself.
            if not value and not block["optional"]:
                return Answer(errors={name: "Please complete this required field."})
            if len(value or "") > 3000:
                return Answer(errors={name: "Use at most 3000 characters."})
            state[name] = {element["action_id"]: {"type": element["type"], **entered}}
        payload = {"type": "view_submission", "view": view | {"state": {"values": state}}}
        return await self._interact(person, form.raw["place"], payload)

    async def shortcut(self, person, message, label):
        assert label in self.shortcuts, "Call `install(manifest)`, or add it to `shortcuts`."
        payload = {
            "type": "message_action",
            "callback_id": self.shortcuts[label],
            "channel": {"id": message.place.channel},
            "message": self.state.wire(message),
        }
        return await self._interact(person, message.place, payload)

    async def drop_sockets(self):
        dropped = list(self.delivery.sockets)
        for socket in dropped:
            socket.transport.abort()
        await self.until(lambda: not any(socket in self.delivery.sockets for socket in dropped))

    async def ask_to_disconnect(self, reason="refresh_requested"):
        """Slack goes on using a socket for some seconds after this."""
        for socket in self.delivery.ready:
            with suppress(ConnectionError):
                await socket.ws.send_json({"type": "disconnect", "reason": reason})

    def go_silent(self):
        for socket in self.delivery.sockets:
            socket.silent = True
        self.changed()

    async def outage(self, down):
        await (self.server.refuse() if down else self.server.listen())

    def _store(self, person, files):
        return [self.state.store_file(name, person, data) for name, data in (files or {}).items()]

    async def _deliver(self, event, deliver=True, **details):
        name = event["type"]
        if name == "message":
            name = f"message.{self.server.kind_of(event['channel'])}"
            deliver = deliver and self.state.channels[event["channel"]].joined
        if deliver and name in self.subscriptions and EVENT_SCOPES[name] in self.scopes:
            await self.delivery.event(event, **details)

    async def _use(self, person, message, control):
        assert message.private_to in (None, person), "Only one person sees a private answer."
        blocks = {
            each["action_id"]: each["block_id"] for each in block_kit.controls(message.blocks)
        }
        payload = {
            "type": "block_actions",
            "channel": {"id": message.place.channel},
            "container": {
                "type": "message",
                "channel_id": message.place.channel,
                "message_ts": message.id,
                "is_ephemeral": bool(message.private_to),
            },
            "actions": [control | {"block_id": blocks.get(control["action_id"], "stale")}],
        }
        if not message.private_to:
            payload["message"] = self.state.wire(message)
        return await self._interact(person, message.place, payload, clicked=message)

    async def _interact(self, person, place, payload, kind="interactive", clicked=None):
        """Slack never retries an interaction. One that is not acknowledged shows an error."""
        id = self.state.new_id("trigger-")
        trigger = Trigger(person, place, self.now(), clicked)
        self.triggers[id] = self.latest_triggers[person, place.channel] = trigger
        payload = payload | {"trigger_id": id}
        if kind == "interactive":
            user = {"id": person, "team_id": self.state.users[person].team}
            payload |= {"team": {"id": TEAM}, "user": user}
        if payload.get("type") != "view_submission":
            payload["response_url"] = f"{self.url}/respond/{id}"
        ack = await self.delivery.send(kind, payload)
        if ack is None and time.monotonic() - trigger.at >= self.ack_seconds:
            self.violations.append(f"{payload.get('type', kind)} was not acknowledged in time")
        if ack and ack.get("response_action") == "errors":
            trigger.answer.errors = ack["errors"]
            if unknown := ack["errors"].keys() - payload["view"]["state"]["values"].keys():
                self.violations.append(f"errors for fields that the form lacks: {unknown}")
        self.changed()
        return trigger.answer
