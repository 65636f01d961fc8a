"""The Web API's methods, once a call is past its token, scope and rate limit."""

import re
import time
from bisect import bisect_left, bisect_right

from platforms.emoji import from_name, qualified, to_name
from platforms.events import Place
from tests.fakes.chat import ChatForm
from tests.fakes.slack import blocks as block_kit
from tests.fakes.slack.blocks import Refusal, require
from tests.fakes.slack.canvases import CanvasMethods
from tests.fakes.slack.state import (
    BOT,
    BOT_USER,
    ORGANISATION,
    TEAM,
    WORKSPACE_URL,
    micros,
    order,
)
from tests.fakes.slack.stored import stored


def is_set(args, name):
    return args.get(name) in (True, 1, "1", "true")


def content_of(args):
    text, blocks = args.get("text", ""), args.get("blocks") or []
    require("markdown_text" not in args, "markdown_text", "markdown_text_conflict")
    block_kit.check_message(text, blocks)
    return text[:40_000], blocks


class Methods(CanvasMethods):
    def __init__(self, fake):
        self.fake, self.state, self.echo = fake, fake.state, fake.delivery.echo

    def auth_test(self, args):
        team = {"url": WORKSPACE_URL, "team": "Roost Test", "team_id": TEAM}
        team["enterprise_id"] = ORGANISATION
        return team | {"user": "roost", "user_id": BOT_USER, "bot_id": BOT}

    def apps_connections_open(self, args):
        ticket = self.state.new_id("ticket-")
        self.fake.delivery.tickets.add(ticket)
        return {"url": f"{self.fake.url.replace('http', 'ws')}/link?ticket={ticket}"}

    def chat_postmessage(self, args):
        place = self._place(args["channel"], args.get("thread_ts"))
        if self.state.channel(place.channel).thread_only and not place.thread:
            raise Refusal("restricted_action_thread_only_channel")
        text, blocks = content_of(args)
        metadata = args.get("metadata")
        if metadata and "." in metadata["event_type"]:
            metadata = None
        author = {key: args[key] for key in ("username", "icon_url", "icon_emoji") if key in args}
        author = author if "chat:write.customize" in self.fake.scopes else {}
        message = self.state.add(BOT_USER, place, text, blocks, metadata=metadata, extra=author)
        message.pinged = block_kit.pinged(text, blocks, is_set(args, "link_names"))
        self.echo(self.state.event(message))
        return {"channel": place.channel, "ts": message.id, "message": self.state.wire(message)}

    def chat_update(self, args):
        message = self.state.message(args["channel"], args["ts"])
        if not message.from_bot:
            raise Refusal("cant_update_message")
        text, blocks = content_of(args)
        named = "".join(
            f":{to_name(each)}:" if each > "~" and qualified(each) else each for each in text
        )
        require(len(named.encode()) <= 4000, "an update's text over 4,000 bytes", "msg_too_long")
        was_all_rich = {block["type"] for block in stored(message.blocks)} == {"rich_text"}
        if was_all_rich and blocks and "rich_text" not in [each["type"] for each in stored(blocks)]:
            raise Refusal("block_mismatch")
        for key in ("username", "icon_url", "icon_emoji"):
            message.extra.pop(key, None)  # An edit puts the app's own name and picture back.
        self.echo(self.state.change(message, text, blocks if "blocks" in args else message.blocks))
        return {"channel": args["channel"], "ts": message.id}

    def chat_delete(self, args):
        message = self.state.message(args["channel"], args["ts"])
        if not message.from_bot:
            raise Refusal("cant_delete_message")
        self.echo(self.state.remove(message))
        return {}

    def chat_postephemeral(self, args):
        place = self._place(args["channel"], args.get("thread_ts"))
        if not self.state.channels[place.channel].has(self.state.users[args["user"]]):
            raise Refusal("user_not_in_channel")
        message = self.state.add(BOT_USER, place, *content_of(args), private_to=args["user"])
        if trigger := self.fake.latest_triggers.get((args["user"], place.channel)):
            trigger.answer.messages.append(message)
        return {"message_ts": message.id}

    def reactions_add(self, args, active=True):
        message = self.state.message(args["channel"], args["timestamp"])
        emoji = from_name(args["name"])
        if emoji.startswith(":") and not re.fullmatch(r"[a-z0-9_+'-]+", args["name"]):
            raise Refusal("invalid_name")
        if ((emoji, BOT_USER) in message.reactions) == active:
            raise Refusal("already_reacted" if active else "no_reaction")
        self.echo(self.state.set_reaction(BOT_USER, message, emoji, active))
        return {}

    def reactions_remove(self, args):
        return self.reactions_add(args, active=False)

    def pins_add(self, args):
        message = self.state.message(args["channel"], args["timestamp"])
        if message.pinned:
            raise Refusal("already_pinned")
        message.pinned = True
        return {}

    def views_open(self, args):
        trigger = self.fake.triggers.get(args["trigger_id"])
        if trigger is None:
            raise Refusal("invalid_trigger_id", "an unknown trigger_id")
        if trigger.answer.form:
            raise Refusal("exchanged_trigger_id", "a trigger_id used twice")
        if time.monotonic() - trigger.at > self.fake.ack_seconds:
            raise Refusal("expired_trigger_id", "a modal opened late")
        view = args["view"] | {"id": self.state.new_id("V")}
        block_kit.check_view(view)
        if any(block["element"]["type"] == "file_input" for block in view["blocks"]):
            self.fake.server.require_scope("files:read")
        shown = {
            block["block_id"]: block["element"].get("initial_value")
            or block["element"].get("initial_option", {}).get("value", "")
            for block in view["blocks"]
        }
        raw = {"view": view, "place": trigger.place}
        trigger.answer.form = ChatForm(view["title"]["text"], shown, raw)
        return {"view": view}

    def views_publish(self, args):
        view = args["view"]
        require(
            view["type"] == "home" and len(view["blocks"]) <= 100,
            "a Home view",
            "invalid_arguments",
        )
        lines = []
        for block in view["blocks"]:
            require(block["type"] in ("header", "divider", "rich_text"), f"{block['type']} at Home")
            if block["type"] == "header":
                block_kit.check_text(block["text"], 150, "a header")
                lines.append(f"# {block['text']['text']}")
            elif block["type"] == "rich_text":
                block_kit.check_message("", [block])
                lines.append(block_kit.visible("", [block]))
        self.fake.homes[self.state.wire_user(args["user_id"])["id"]] = "\n".join(lines)
        return {}

    def agents_sessions_setstatus(self, args):
        if not self.fake.is_agent:
            raise Refusal("feature_disabled")
        require(args.get("thread_ts"), "a status with no thread", "thread_ts_required")
        statuses = ("processing", "active", "suspended", "closed")
        require(args["status"] in statuses, f"the status {args['status']}", "invalid_status")
        require(0 < len(args.get("title", "-")) <= 200, "a title's length", "invalid_arguments")
        root = self.state.message(args["channel_id"], args["thread_ts"], "thread_not_found")
        self.fake.statuses.setdefault(root.id, []).append(args["status"])
        self.fake.titles.setdefault(root.id, args.get("title"))
        return {}

    def conversations_history(self, args):
        timeline = self.state.channel(args["channel"]).timeline
        start, end = self._window(timeline, args)
        if args.get("cursor"):
            end = bisect_left(timeline, int(args["cursor"]), key=order)
        page = timeline[max(start, end - self._limit(args)) : end][::-1]
        return self._messages(page, args, more=end - len(page) > start)

    def conversations_replies(self, args):
        root = self.state.message(args["channel"], args["ts"], "thread_not_found", tombstone=True)
        start, end = self._window(root.replies, args)
        if args.get("cursor"):
            start = bisect_right(root.replies, int(args["cursor"]), key=order)
        page = root.replies[start : min(end, start + self._limit(args))]
        return self._messages([root, *page], args, more=start + len(page) < end)

    def conversations_info(self, args):
        return {"channel": self._channel(self.state.channel(args["channel"], joined=False))}

    def conversations_members(self, args):
        channel = self.state.channel(args["channel"], joined=False)
        members = [id for id, user in self.state.users.items() if channel.has(user)]
        return self._listing("members", members, args)

    def conversations_list(self, args):
        return self._listing("channels", list(map(self._channel, self._listed(args))), args)

    def users_conversations(self, args):
        person = self.state.wire_user(args.get("user", BOT_USER))["id"]
        found = [
            self._channel(channel)
            for channel in self._listed(args)
            if (channel.joined if person == BOT_USER else channel.has(self.state.users[person]))
        ]
        for channel in found:
            channel.pop("is_member", None)
        return self._listing("channels", found, args)

    def _listed(self, args):
        found = []
        for kind in args.get("types", "public_channel").split(","):
            self.fake.server.require_scope(
                {"public_channel": "channels:read", "private_channel": "groups:read"}.get(
                    kind, f"{kind}:read"
                )
            )
            for channel in self.state.channels.values():
                privacy = "private_channel" if channel.private else "public_channel"
                hidden = channel.private and not channel.joined
                skipped = channel.archived and is_set(args, "exclude_archived")
                if kind == ("im" if channel.partner else privacy) and not hidden and not skipped:
                    found.append(channel)
        return found

    def conversations_open(self, args):
        return {"channel": {"id": self.state.dm(self.state.wire_user(args["users"])["id"]).channel}}

    def users_info(self, args):
        return {"user": self.state.wire_user(args["user"])}

    def users_list(self, args):
        users = [
            self.state.wire_user(id) for id, user in self.state.users.items() if user.team == TEAM
        ]
        return self._listing("members", users, args)

    def files_getuploadurlexternal(self, args):
        require(int(args["length"]) > 0, "an empty upload", "invalid_arguments")
        file = self.state.store_file(args["filename"], BOT_USER)
        return {"file_id": file.id, "upload_url": f"{self.fake.url}/upload/{file.id}"}

    def files_completeuploadexternal(self, args):
        place = self._place(args["channel_id"], args.get("thread_ts"))
        files = [self._file(each["id"]) for each in args["files"]]
        for file, each in zip(files, args["files"], strict=True):
            require(file.data and not file.message, "an upload completed twice", "file_not_found")
            file.title = each.get("title", file.name)
        message = self.state.add(BOT_USER, place, args.get("initial_comment", ""), files=files)
        self.echo(self.state.event(message))
        return {"files": [{"id": file.id, "title": file.title} for file in files]}

    def files_info(self, args):
        if canvas := self.fake.canvases.get(args["file"]):
            return {
                "file": {
                    "id": args["file"],
                    "title": canvas.title,
                    "user": canvas.owner,
                    "mimetype": "application/vnd.slack-docs",
                }
            }
        file, shares = self._file(args["file"]), {}
        wire = self.state.wire_file(file)
        file.transcribing = max(0, file.transcribing - 1)
        if self.fake.share_lag:
            self.fake.share_lag -= 1
        elif file.message:
            channel = self.state.channels[file.message.place.channel]
            privacy = "private" if channel.private else "public"
            share = {"ts": file.message.id, "thread_ts": file.message.place.thread}
            shares = {privacy: {channel.id: [{key: ts for key, ts in share.items() if ts}]}}
        return {"file": wire | {"shares": shares}}

    def files_delete(self, args):
        file = self.state.files.pop(self._file(args["file"]).id)
        if file.message and not file.message.deleted:
            self.echo(self.state.remove(file.message))
        return {}

    def _place(self, channel, thread):
        if self.state.channel(channel).archived:
            raise Refusal("is_archived")
        if not thread:
            return Place(channel)
        try:
            root = self.state.message(channel, thread, "thread_not_found", tombstone=True)
        except Refusal:
            return Place(channel)  # Slack answers `ok`, and posts at the top level.
        return Place(channel, root.place.thread or root.id)

    def _file(self, id):
        if id not in self.state.files:
            raise Refusal("file_not_found")
        return self.state.files[id]

    def _channel(self, channel):
        if channel.partner:
            return {"id": channel.id, "is_im": True, "user": channel.partner}
        return {
            "id": channel.id,
            "name": channel.name,
            "is_private": channel.private,
            "is_shared": channel.shared in ("external", "sibling"),
            "is_ext_shared": channel.shared == "external",
            "is_org_shared": channel.shared == "sibling",
            "is_pending_ext_shared": channel.shared == "pending",
            "is_member": channel.joined,
            "is_archived": channel.archived,
            "properties": {
                "tabs": [
                    {"type": "files"},
                    *({"type": "canvas", "data": {"file_id": id}} for id in channel.tabs),
                ]
            },
        }

    def _limit(self, args):
        limit = int(args.get("limit", 100))
        require(0 < limit <= 1000, f"a page of {limit}", "invalid_limit")
        return min(limit, self.fake.page_size)

    def _window(self, messages, args):
        oldest = args.get("oldest", "0")
        require(re.fullmatch(r"\d+(\.\d{1,6})?", oldest), f"oldest={oldest}", "invalid_ts_oldest")
        bisect = bisect_left if is_set(args, "inclusive") else bisect_right
        start = bisect(messages, micros(oldest), key=order)
        if not args.get("latest"):
            return start, len(messages)
        bisect = bisect_right if is_set(args, "inclusive") else bisect_left
        return start, bisect(messages, micros(args["latest"]), key=order)

    def _messages(self, page, args, *, more):
        metadata = is_set(args, "include_all_metadata")
        return {
            "messages": [self.state.wire(message, metadata=metadata) for message in page],
            "has_more": more,
            "response_metadata": {"next_cursor": str(order(page[-1])) if more else ""},
        }

    def _listing(self, name, entries, args):
        start = int(args.get("cursor") or 0)
        end = start + self._limit(args)
        cursor = str(end) if end < len(entries) else ""
        return {name: entries[start:end], "response_metadata": {"next_cursor": cursor}}
