"""The server, and what people do in it."""

import time

from aiohttp import web

from tests.fakes.chat import FakeChat
from tests.fakes.discord import rules
from tests.fakes.discord.api import Api
from tests.fakes.discord.front import GLOBAL, Front
from tests.fakes.discord.gateway import GUILDS, MESSAGES, REACTIONS, Gateway
from tests.fakes.discord.guild import (
    BITS,
    DM,
    FORUM,
    PRIVATE_THREAD,
    PUBLIC_THREAD,
    TEXT,
    Guild,
    User,
    iso,
    seconds_of,
)
from tests.fakes.discord.interactions import Interactions

READING = ("view_channel", "read_message_history")


class FakeDiscord(FakeChat):
    """Discord acknowledges no event, so actions return once their frame is written."""

    name = "discord"
    bot_id = application_id = "900000000000000001"

    def __init__(self, now=time.time):
        super().__init__(now)
        self.token = "dummy-discord-token"
        self.permissions = set(BITS) - {"administrator", "manage_threads", "mention_everyone"}
        """The bot's, in every channel. `deny` takes one away in a single channel."""
        self.message_content = True
        """The portal's switch for the privileged intent."""
        self.installed = True
        self.interactions_url = None
        self.heartbeat_ms = 1000
        self.repeat_events = False
        """Send every event twice."""
        self.reorder_events = False
        """Swap message events that are sent at the same time."""
        self.identifies = 0
        self.throttled = 0
        """How many calls were answered with 429."""
        self.commands = None
        self.threads_per_window = 1000
        """How many threads the bot may make in a channel in five minutes."""
        self.guild = Guild(self)
        self.gateway = Gateway(self)
        self.front = Front(self)
        self._interactions = Interactions(self)
        self._port = 0
        self._site = None

    async def __aenter__(self):
        app, api, guarded = web.Application(client_max_size=25 << 20), Api(self), self.front.guarded
        for method, path, handler, operation in api.routes():
            app.router.add_route(method, "/api/v10" + path, guarded(handler, operation))
        for method, path, handler in self._interactions.routes():
            serve = guarded(handler, None, authorised=False)
            app.router.add_route(method, "/api/v10" + path, serve)
        for path, handler, operation in (
            ("/attachments/{id}/{name}", api.download, "download"),
            ("/gateway", lambda call: self.gateway.serve(call.request), "connect"),
        ):
            app.router.add_get(path, guarded(handler, operation, authorised=False))
        self._runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.1)
        await self._runner.setup()
        await self.outage(False)
        return self

    async def __aexit__(self, *error):
        await self.outage(True)
        await self._runner.cleanup()

    @property
    def url(self):
        return f"http://127.0.0.1:{self._port}"

    @property
    def env(self):
        return {"DISCORD_TOKEN": self.token}

    @property
    def config(self):
        gateway = f"ws://127.0.0.1:{self._port}/gateway"
        return {"api_url": f"{self.url}/api/v10", "gateway_url": gateway}

    @property
    def connections(self):
        return self.gateway.ready

    def platform(self):
        from platforms.discord.platform import DiscordPlatform

        return DiscordPlatform(token=self.token, **self.config)

    def add_channel(self, name, *, private=False, members=None, forum=False, tags=()):
        if private and members is None:
            # A live view, so that it also lets in people who are added later.
            members = self.guild.users.keys()
        else:
            members = set(members) if private else None
        channel = self.guild.add_channel(FORUM if forum else TEXT, name, members=members)
        channel.tags = {tag: self.guild.snowflake() for tag in tags}
        self.gateway.announce("CHANNEL_CREATE", self.guild.channel_json(channel))
        return channel.place

    def add_person(self, name, *, roles=(), external=False, bot=False, zone=None):
        """Discord has no other organisations or time zones, so those two change nothing."""
        user = User(self.guild.snowflake(), name, list(roles), bot)
        self.guild.users[user.id] = user
        for role in set(roles) - set(self.guild.roles):
            self.add_role(f"role-{role}", role)
        return user.id

    def remove_person(self, person):
        self.guild.users[person].in_guild = False

    def remove_member(self, place, person):
        self.guild.channels[place.channel].shut_out.add(person)

    async def join(self, person, place, *, deliver=True):
        await self._set_member(person, place, True, deliver)

    async def leave(self, person, place, *, deliver=True):
        await self._set_member(person, place, False, deliver)

    async def _set_member(self, person, place, inside, deliver):
        channel = self.guild.at(place)
        if channel.parent:
            (channel.members.add if inside else channel.members.discard)(person)
            # Without the privileged intent, a bot hears only of its own coming and going.
            if deliver and person == self.bot_id:
                data = {"id": channel.id, "guild_id": self.guild.id}
                await self.gateway.emit("THREAD_MEMBERS_UPDATE", data, None, GUILDS)
        elif person == self.bot_id:
            (channel.denied.discard if inside else channel.denied.add)("view_channel")
            await self._tell_of_channel(channel, deliver)
        elif inside:
            await self.overwrite(place, person, allow=READING, deliver=deliver)
        else:
            await self.overwrite(place, person, deny=["view_channel"], deliver=deliver)

    async def set_private(self, place, private=True, *, deliver=True):
        rule = {"deny" if private else "allow": READING}
        await self.overwrite(place, self.everyone, deliver=deliver, **rule)

    async def deactivate(self, person, *, deliver=True):
        self.remove_person(person)

    @property
    def everyone(self):
        """The ID of the @everyone role."""
        return self.guild.id

    async def overwrite(self, place, target, *, allow=(), deny=(), deliver=True):
        """Replace a role's or a person's overwrite with these names of `BITS`. None removes it."""
        channel = self.guild.channels[place.channel]
        channel.overwrites[target] = set(allow), set(deny)
        await self._tell_of_channel(channel, deliver)

    async def _tell_of_channel(self, channel, deliver):
        if deliver:
            data = self.guild.channel_json(channel)
            await self.gateway.emit("CHANNEL_UPDATE", data, None, GUILDS)

    async def grant(self, role, permissions, *, deliver=True):
        """Replace what a role may do across the server. At first no role may do anything."""
        self.guild.grants[role] = set(permissions)
        if deliver:
            data = {"guild_id": self.guild.id, "role": self.guild.role_json(role)}
            await self.gateway.emit("GUILD_ROLE_UPDATE", data, None, GUILDS)

    def set_roles(self, person, roles):
        """Only a privileged intent has an event for this. Their next message shows it."""
        self.guild.users[person].roles = list(roles)

    def add_role(self, name, id=None, *, mentionable=True):
        id = id or self.guild.snowflake()
        if not mentionable:
            self.guild.unmentionable.add(id)
        self.guild.roles[id] = name
        created = {"guild_id": self.guild.id, "role": self.guild.role_json(id)}
        self.gateway.announce("GUILD_ROLE_CREATE", created)
        return id

    def deny(self, place, permission):
        self.guild.channels[place.channel].denied.add(permission)

    def archive(self, place, *, locked=False):
        thread = self.guild.at(place)
        thread.archived_at, thread.locked = self.now(), locked
        self.gateway.announce("THREAD_UPDATE", self.guild.channel_json(thread))

    def dm(self, person):
        return self.guild.dm(person).place

    def mention(self, person):
        return f"<@&{person[5:]}>" if person.startswith("role:") else f"<@{person}>"

    def link(self, message):
        guild = "@me" if self.guild.channels[message.place.channel].type == DM else self.guild.id
        return f"https://discord.com/channels/{guild}/{message.channel_id}/{message.id}"

    async def publish(self, name, message):
        """Send a message's event, with the message as it stands now."""
        data = self.guild.message_json(message, live=True)
        await self.gateway.emit(name, data, self.guild.at(message.place), MESSAGES)

    async def _tell(self, name, message, intent, deliver, **data):
        channel = self.guild.at(message.place)
        data |= {"channel_id": channel.id}
        if channel.type != DM:
            data["guild_id"] = self.guild.id
        if deliver:
            await self.gateway.emit(name, data, channel, intent)
        self.changed()

    async def _add_thread(self, type, name, place, deliver, **details):
        parent = self.guild.at(place)
        assert parent.type in (TEXT, FORUM), "Discord has no threads in DMs or in threads."
        thread = self.guild.add_channel(type, name, parent=parent, **details)
        if deliver:
            await self.gateway.emit(
                "THREAD_CREATE", self.guild.channel_json(thread), thread, GUILDS
            )
        return thread

    async def thread(self, message, *, name="Thread", deliver=True):
        if message.place.thread:
            return message.place
        if message.id not in self.guild.channels:
            thread = await self._add_thread(
                PUBLIC_THREAD, name, message.place, deliver, id=message.id
            )
            pointer = {"message_id": message.id, "channel_id": message.channel_id}
            starter = self.guild.add_message(
                thread, message.author, "", type=21, message_reference=pointer
            )
            if deliver:
                await self.publish("MESSAGE_CREATE", starter)
        return self.guild.channels[message.id].place

    async def private_thread(self, place, members, *, deliver=True):
        """The bot is in it only if `members` has `bot_id`."""
        thread = await self._add_thread(
            PRIVATE_THREAD, "Aside", place, deliver, members=set(members)
        )
        return thread.place

    async def forum_post(self, person, forum, title, text, *, tags=(), deliver=True):
        """Returns the post's first message, whose place is the post."""
        applied = {tag: self.guild.at(forum).tags[tag] for tag in tags}
        thread = await self._add_thread(PUBLIC_THREAD, title, forum, deliver, tags=applied)
        return await self.say(person, thread.place, text, deliver=deliver, id=thread.id)

    async def say(self, person, place, text, *, files=None, deliver=True, **wire):
        """`wire` overrides keys of the message's JSON, such as `type` or `embeds`."""
        if place.thread in self.guild.messages and place.thread not in self.guild.channels:
            await self.thread(self.guild.messages[place.thread], deliver=deliver)
        message = self.guild.add_message(self.guild.at(place), person, text, **wire)
        message.pinged = rules.pinged(text)
        if files:
            self.guild.attach(message, files)
        if deliver:
            await self.publish("MESSAGE_CREATE", message)
        self.changed()
        return message

    async def reply(self, person, message, text, **options):
        target = {"type": 0, "message_id": message.id, "channel_id": message.channel_id}
        return await self.say(
            person, message.place, text, type=19, message_reference=target, **options
        )

    async def forward(self, person, message, place, **options):
        original = self.guild.message_json(message)
        keys = (
            "type",
            "content",
            "attachments",
            "embeds",
            "mentions",
            "mention_roles",
            "timestamp",
        )
        source = {"type": 1, "message_id": message.id, "channel_id": message.channel_id}
        snapshots = [{"message": {key: original[key] for key in keys}}]
        snapshots[0]["message"]["components"] = original.get("components", [])
        return await self.say(
            person, place, "", message_reference=source, message_snapshots=snapshots, **options
        )

    async def redeliver(self, message):
        await self.publish("MESSAGE_CREATE", message)

    async def unfurl(self, message):
        message.wire["embeds"] = [
            {"type": "link", "url": "https://example.com", "title": "Example"}
        ]
        await self.publish("MESSAGE_UPDATE", message)

    async def edit(self, message, text, *, deliver=True):
        message.text = text
        message.versions.append(text)
        # Later than the last version, also under a clock that stands still.
        moment = max(self.now(), seconds_of(message.id)) + len(message.versions) / 1e6
        message.wire["edited_timestamp"] = iso(moment)
        if deliver:
            await self.publish("MESSAGE_UPDATE", message)
        self.changed()

    async def delete(self, message, *, deliver=True):
        self.guild.remove_message(message)
        await self._tell("MESSAGE_DELETE", message, MESSAGES, deliver, id=message.id)

    async def purge(self, messages):
        for message in messages:
            self.guild.remove_message(message)
        ids = [message.id for message in messages]
        await self._tell("MESSAGE_DELETE_BULK", messages[0], MESSAGES, True, ids=ids)

    async def delete_file(self, message, name, *, deliver=True):
        """The update lists the attachments that are left, and need not have an edit's time."""
        del message.files[name]
        attached = message.wire["attachments"]
        message.wire["attachments"] = [each for each in attached if each["filename"] != name]
        if deliver:
            await self.publish("MESSAGE_UPDATE", message)

    async def delete_channel(self, place):
        """No event tells of its messages."""
        channel = self.guild.channels[place.channel]
        data = {"id": channel.id, "type": channel.type, "guild_id": self.guild.id}
        await self.gateway.emit("CHANNEL_DELETE", data, channel, GUILDS)
        del self.guild.channels[place.channel]

    async def delete_thread(self, place, *, deliver=True):
        thread = self.guild.channels.pop(place.thread)
        for id in thread.order:
            self.guild.remove_message(self.guild.messages[str(id)])
        if deliver:
            data = {"id": thread.id, "type": thread.type, "parent_id": place.channel}
            await self.gateway.emit(
                "THREAD_DELETE", data | {"guild_id": self.guild.id}, thread, GUILDS
            )
        self.changed()

    async def react(self, person, message, emoji, *, active=True, deliver=True, burst=False):
        reactions = message.supers if burst else message.reactions
        (reactions.add if active else reactions.discard)((emoji, person))
        data = {"user_id": person, "emoji": self.guild.emoji_json(emoji), "burst": burst}
        if active and self.guild.at(message.place).type != DM:
            data["member"] = self.guild.member_json(person)
        name = "MESSAGE_REACTION_ADD" if active else "MESSAGE_REACTION_REMOVE"
        await self._tell(name, message, REACTIONS, deliver, message_id=message.id, **data)

    async def clear_reactions(self, message, emoji=None):
        for reactions in (message.reactions, message.supers):
            reactions -= {each for each in reactions if emoji in (None, each[0])}
        name = "MESSAGE_REACTION_REMOVE_EMOJI" if emoji else "MESSAGE_REACTION_REMOVE_ALL"
        data = {"emoji": self.guild.emoji_json(emoji)} if emoji else {}
        await self._tell(name, message, REACTIONS, True, message_id=message.id, **data)

    async def slash(self, person, place, line, *, files=None):
        return await self._interactions.slash(person, place, line, files)

    async def suggest(self, person, place, line):
        """Type a line such as `/roost model q` without sending it."""
        return await self._interactions.suggest(person, place, line)

    async def click(self, person, message, label, *, action=None):
        custom_id = action or message.buttons[label]
        return await self._interactions.use(person, message, component_type=2, custom_id=custom_id)

    async def pick(self, person, message, menu, option):
        controls = (each for row in message.wire["components"] for each in row["components"])
        select = next(each for each in controls if each.get("placeholder") == menu)
        data = {"custom_id": select["custom_id"], "values": [message.menus[menu][option]]}
        return await self._interactions.use(person, message, component_type=3, **data)

    async def submit(self, person, form, values=None, *, files=None):
        return await self._interactions.submit(person, form, values or {}, files)

    async def shortcut(self, person, message, label):
        return await self._interactions.shortcut(person, message, label)

    async def drop_sockets(self, *, code=4009, resumable=False):
        await self.gateway.close(code, resumable=resumable)

    def exhaust(self, seconds):
        """Turn rate limits on, with the global one spent for this long."""
        self.rate_limits = True
        self.front.windows["global"] = [time.monotonic() + seconds, GLOBAL[0]]

    def go_silent(self):
        self.gateway.silent |= self.gateway.sockets
        self.changed()

    async def outage(self, down):
        if down and self._site:
            site, self._site = self._site, None
            await site.stop()
            self.gateway.sessions.clear()
            for connection in self._runner.server.connections:
                if connection.transport:
                    connection.transport.abort()
        elif not down and not self._site:
            self._site = web.TCPSite(self._runner, "127.0.0.1", self._port)
            await self._site.start()
            self._port = self._runner.addresses[0][1]
        self.changed()
