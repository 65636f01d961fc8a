"""The REST routes that a bot's token opens."""

from bisect import bisect_left, bisect_right
from datetime import datetime

from aiohttp import web

from platforms.emoji import qualified
from tests.fakes.discord import rules
from tests.fakes.discord.front import OLD_EDITS
from tests.fakes.discord.guild import DM, FORUM, PRIVATE_THREAD, TEXT, iso, seconds_of
from tests.fakes.discord.rules import Refusal

NONCE_SECONDS = 180
MESSAGES = "/channels/{channel}/messages"
MESSAGE = MESSAGES + "/{message}"


def limit_of(call, default=50, most=100):
    limit = int(call.query.get("limit", default))
    rules.require(1 <= limit <= most, "limit")
    return limit


class Api:
    def __init__(self, chat):
        self.chat = chat
        self.guild = chat.guild
        self._nonces = {}

    def routes(self):
        """Method, path, handler, and the operation that faults know it by."""
        archive = "/threads/archived"
        return [
            ("GET", "/users/@me", self.me, None),
            ("GET", "/users/@me/guilds", self.my_guilds, None),
            ("POST", "/users/@me/channels", self.open_dm, None),
            ("GET", "/users/{user}", self.user, "user"),
            ("GET", "/gateway/bot", self.gateway, None),
            ("GET", "/applications/@me", self.application, None),
            ("GET", "/applications/{application}/commands", self.commands, None),
            ("PUT", "/applications/{application}/commands", self.set_commands, "sync_commands"),
            ("GET", "/guilds/{guild}", self.server, None),
            ("GET", "/guilds/{guild}/channels", self.channels, None),
            ("GET", "/guilds/{guild}/members/search", self.search_members, None),
            ("GET", "/guilds/{guild}/members/{user}", self.member, "user"),
            ("GET", "/guilds/{guild}/threads/active", self.active_threads, None),
            ("GET", "/channels/{channel}", self.channel, None),
            ("GET", "/channels/{channel}/thread-members/{user}", self.thread_member, None),
            ("PATCH", "/channels/{channel}", self.unarchive, None),
            ("GET", "/channels/{channel}" + archive + "/public", self.public_archive, None),
            ("GET", "/channels/{channel}/users/@me" + archive + "/private", self.my_archive, None),
            ("GET", MESSAGES, self.history, "history"),
            ("POST", MESSAGES, self.send, "send"),
            ("PUT", MESSAGES + "/pins/{message}", self.pin, "pin"),
            ("GET", MESSAGE, self.message, "history"),
            ("PATCH", MESSAGE, self.edit, "edit"),
            ("DELETE", MESSAGE, self.delete, "delete"),
            ("POST", MESSAGE + "/threads", self.open_thread, "open_thread"),
            ("GET", MESSAGE + "/reactions/{emoji}", self.reactors, None),
            ("PUT", MESSAGE + "/reactions/{emoji}/@me", self.react, "react"),
            ("DELETE", MESSAGE + "/reactions/{emoji}/@me", self.react, "react"),
        ]

    async def me(self, call):
        return self.guild.user_json(self.chat.bot_id)

    async def my_guilds(self, call):
        return [{"id": self.guild.id, "name": "Allotment"}] if self.chat.installed else []

    async def gateway(self, call):
        allowance = {"total": 1000, "remaining": 1000 - self.chat.identifies}
        allowance |= {"reset_after": 86_400_000, "max_concurrency": 1}
        return {"url": self.chat.config["gateway_url"], "session_start_limit": allowance}

    async def application(self, call):
        return {
            "id": self.chat.application_id,
            "name": "Roost",
            "flags": 1 << 19 if self.chat.message_content else 0,
            "owner": self.guild.user_json(self.guild.owner),
            "interactions_endpoint_url": self.chat.interactions_url,
        }

    async def commands(self, call):
        return self.chat.commands or []

    async def set_commands(self, call):
        rules.check_commands(call.body)

        def stored(entry):
            kept = {key: value for key, value in entry.items() if value not in (False, [])}
            return (
                kept | {"options": [stored(o) for o in kept["options"]]}
                if "options" in kept
                else kept
            )

        added = {"description": "", "version": self.guild.snowflake(), "nsfw": False}
        self.chat.commands = [
            added | stored(command) | {"id": self.guild.snowflake()} for command in call.body[::-1]
        ]
        return self.chat.commands

    def _user(self, id):
        rules.require(id.isdecimal(), "user_id is not a snowflake")
        if id not in self.guild.users:
            raise Refusal(404, 10013, "Unknown User")
        return self.guild.users[id]

    async def user(self, call):
        return self.guild.user_json(self._user(call["user"]).id)

    async def member(self, call):
        if not self._user(call["user"]).in_guild:
            raise Refusal(404, 10007, "Unknown Member")
        return self.guild.member_json(call["user"])

    async def search_members(self, call):
        rules.sized(call.query.get("query"), 1, 100, "query")
        start = call.query["query"].lower()
        found = [u for u in self.guild.users.values() if u.name.lower().startswith(start)]
        return [self.guild.member_json(user.id) for user in found[: limit_of(call, 1, 1000)]]

    async def open_dm(self, call):
        user = self._user(call.body["recipient_id"])
        if user.bot:
            raise Refusal(400, 50007, "Cannot send messages to this user")
        return self.guild.channel_json(self.guild.dm(user.id))

    async def server(self, call):
        return self.guild.json()

    async def channels(self, call):
        return self.guild.channels_json()

    async def channel(self, call):
        return self.guild.channel_json(self.guild.open(call["channel"]))

    async def thread_member(self, call):
        thread = self.guild.open(call["channel"])
        if call["user"] not in (thread.members or ()):
            raise Refusal(404, 10007, "Unknown Member")
        return {"id": thread.id, "user_id": call["user"], "flags": 0}

    async def unarchive(self, call):
        thread = self.guild.open(call["channel"], "send_messages_in_threads")
        rules.require(
            thread.parent and call.body == {"archived": False}, "only unarchiving is served"
        )
        self._check_unlocked(thread)
        thread.archived_at = None
        await self.chat.gateway.emit("THREAD_UPDATE", self.guild.channel_json(thread), thread)
        return self.guild.channel_json(thread)

    def _check_unlocked(self, channel):
        if channel.locked and not self.guild.may(channel, "manage_threads"):
            raise Refusal(403, 160005, "Thread is locked")

    async def active_threads(self, call):
        return {"threads": [self.guild.channel_json(t) for t in self.guild.threads(archived=False)]}

    async def public_archive(self, call):
        before = datetime.fromisoformat(call.query.get("before", "9999-01-01T00:00Z")).timestamp()
        return self._archive(call, False, lambda thread: round(thread.archived_at, 6), before)

    async def my_archive(self, call):
        if self.guild.open(call["channel"]).type != TEXT:
            raise Refusal(400, 50024, "Cannot execute action on this channel type")
        before = int(call.query.get("before", 1 << 64))
        return self._archive(call, True, lambda thread: int(thread.id), before)

    def _archive(self, call, private, order, before):
        channel = self.guild.open(call["channel"], "read_message_history")
        threads = [
            thread
            for thread in self.guild.threads(archived=True)
            if thread.parent is channel
            and (thread.type == PRIVATE_THREAD) == private
            and order(thread) < before
        ]
        page = sorted(threads, key=order, reverse=True)[: limit_of(call)]
        listed = [self.guild.channel_json(thread) for thread in page]
        return {"threads": listed, "has_more": len(page) < len(threads)}

    def _json(self, message):
        data = self.guild.message_json(message)
        return data if self.chat.message_content else self.guild.without_content(data)

    async def history(self, call):
        channel, limit = self.guild.open(call["channel"]), limit_of(call)
        if channel.type == FORUM or not self.guild.may(channel, "read_message_history"):
            return []
        ids = channel.order[-limit:]
        if "before" in call.query:
            rules.require(call.query["before"].isdecimal(), "before is not a snowflake")
            ids = channel.order[: bisect_left(channel.order, int(call.query["before"]))][-limit:]
        if "after" in call.query:
            rules.require(call.query["after"].isdecimal(), "after is not a snowflake")
            start = bisect_right(channel.order, int(call.query["after"]))
            ids = channel.order[start : start + limit]
        return [self._json(self.guild.messages[str(id)]) for id in reversed(ids)]

    def _message(self, call, *permissions):
        channel = self.guild.open(call["channel"], *permissions)
        return self.guild.message_in(channel, call["message"])

    def _changeable(self, call, *permissions):
        message = self._message(call, *permissions)
        if self.guild.at(message.place).archived_at:
            raise Refusal(400, 50083, "Thread is archived")
        return message

    async def message(self, call):
        return self._json(self._message(call, "read_message_history"))

    async def send(self, call):
        chat, guild, body = self.chat, self.guild, call.body
        channel = guild.open(call["channel"], *(["attach_files"] if call.files else []))
        guild.open(channel.id, "send_messages_in_threads" if channel.parent else "send_messages")
        self._check_unlocked(channel)
        if channel.type == FORUM:
            raise Refusal(400, 50008, "Cannot send messages in a non-text channel")
        if channel.type == DM and not all(guild.users[id].takes_dms for id in channel.members):
            raise Refusal(403, 50007, "Cannot send messages to this user")
        rules.check_message(body, call.files)
        pinged = rules.pinged(body.get("content", ""), body.get("allowed_mentions"))
        if not guild.may(channel, "mention_everyone"):
            pinged -= {f"role:{id}" for id in guild.unmentionable}

        nonce = body.get("nonce")
        first = self._nonces.get(nonce) if body.get("enforce_nonce") else None
        if first and chat.now() - seconds_of(first.id) < NONCE_SECONDS:
            return self._json(guild.message_in(guild.at(first.place), first.id)) | {"nonce": nonce}
        message = guild.add_message(channel, chat.bot_id, "", **({"nonce": nonce} if nonce else {}))
        guild.write(message, body, call.files)
        message.pinged = pinged
        if nonce:
            self._nonces[nonce] = message
        await chat.publish("MESSAGE_CREATE", message)
        return self._json(message) | {"nonce": nonce}

    async def edit(self, call):
        message = self._changeable(call, *(["attach_files"] if call.files else []))
        if not message.from_bot:
            raise Refusal(403, 50005, "Cannot edit a message authored by another user")
        if self.chat.rate_limits and self.chat.now() - seconds_of(message.id) > 3600:
            self.chat.front.spend(("old", message.channel_id), OLD_EDITS, code=30046)
        rules.check_message({"content": message.text} | call.body, call.files)
        self.guild.write(message, call.body, call.files)
        # An edit notifies nobody, but it still marks the message as a mention.
        message.pinged |= rules.pinged(message.text, call.body.get("allowed_mentions"))
        message.wire["edited_timestamp"] = iso(self.chat.now())
        await self.chat.publish("MESSAGE_UPDATE", message)
        return self._json(message)

    async def delete(self, call):
        message = self._message(call)
        if not message.from_bot:
            raise Refusal(403, 50013, "Missing Permissions")
        await self.chat.delete(message)

    async def pin(self, call):
        message = self._changeable(call, "pin_messages")
        channel = self.guild.at(message.place)
        if message.pinned:
            return
        if sum(self.guild.messages[str(id)].pinned for id in channel.order) >= 250:
            raise Refusal(400, 30003, "Maximum number of pins reached")
        message.pinned = True
        await self.chat.publish("MESSAGE_UPDATE", message)
        notice = self.guild.add_message(channel, self.chat.bot_id, "", type=6)
        await self.chat.publish("MESSAGE_CREATE", notice)

    def _emoji(self, call):
        name, _, id = call["emoji"].partition(":")
        if id and self.guild.emoji.get(name) == id:
            return f":{name}:"
        if id or qualified(name) is None:
            raise Refusal(400, 10014, "Unknown Emoji")
        return name

    async def react(self, call):
        active = call.request.method == "PUT"
        message = self._changeable(call, *(["read_message_history"] if active else []))
        emoji = self._emoji(call)
        shown = {each for each, _ in message.reactions}
        if active and emoji not in shown:
            self.guild.open(call["channel"], "add_reactions")
            if len(shown) >= 20:
                raise Refusal(400, 30010, "Maximum number of reactions reached")
        if active != ((emoji, self.chat.bot_id) in message.reactions):
            await self.chat.react(self.chat.bot_id, message, emoji, active=active)

    async def reactors(self, call):
        message, emoji = self._message(call, "read_message_history"), self._emoji(call)
        reactions = message.supers if call.query.get("type") == "1" else message.reactions
        after = int(call.query.get("after", 0))
        ids = sorted((id for each, id in reactions if each == emoji and int(id) > after), key=int)
        return [self.guild.user_json(id) for id in ids[: limit_of(call, 25)]]

    async def open_thread(self, call):
        channel = self.guild.open(call["channel"], "create_public_threads")
        if channel.type != TEXT:
            raise Refusal(400, 50024, "Cannot execute action on this channel type")
        message = self._message(call)
        rules.sized(call.body["name"].strip(), 1, 100, "name")
        duration = call.body.get("auto_archive_duration", 60)
        rules.require(duration in (60, 1440, 4320, 10080), "auto_archive_duration")
        if message.id in self.guild.channels:
            raise Refusal(400, 160004, "A thread has already been created for this message")
        place = await self.chat.thread(message, name=call.body["name"])
        return self.guild.channel_json(self.guild.at(place))

    async def download(self, call):
        if "Authorization" in call.request.headers:
            self.chat.violations.append("download: the token was sent to the file host")
        data = self.guild.attachments.get(call["id"])
        if data is None or int(call.query.get("ex", "0"), 16) < self.chat.now():
            return web.Response(status=404, text="This content is no longer available.")
        return web.Response(body=data)
