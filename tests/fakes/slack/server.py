"""The HTTP side: tokens, scopes, rate tiers and injected faults, around each method."""

import asyncio
import json
import math
import time

from aiohttp import web

from platforms.events import Place
from tests.fakes.slack.blocks import Refusal, require
from tests.fakes.slack.methods import Methods, content_of
from tests.fakes.slack.state import APP_TOKEN, BOT_TOKEN, BOT_USER

# Method: its scope, where * is the kind of channel; calls a minute; its operation for faults.
METHODS = {
    "agents.sessions.setStatus": ("chat:write", 50, "status"),
    "apps.connections.open": (None, 100, "connect"),
    "auth.test": (None, 600, None),
    "canvases.access.set": ("canvases:write", 50, None),
    "canvases.create": ("canvases:write", 20, "document_create"),
    "canvases.delete": ("canvases:write", 50, None),
    "canvases.edit": ("canvases:write", 50, "document_write"),
    "canvases.getContent": ("canvases:read", 50, "document_read"),
    "chat.delete": ("chat:write", 50, "delete"),
    "chat.postEphemeral": ("chat:write", 100, None),
    "chat.postMessage": ("chat:write", 60, "send"),
    "chat.update": ("chat:write", 50, "edit"),
    "conversations.history": ("*:history", 50, "history"),
    "conversations.info": ("*:read", 50, None),
    "conversations.list": (None, 20, None),
    "conversations.members": ("*:read", 100, None),
    "conversations.open": ("im:write", 50, None),
    "conversations.replies": ("*:history", 50, "history"),
    "files.completeUploadExternal": ("files:write", 100, "upload"),
    "files.delete": ("files:write", 50, "delete"),
    "files.getUploadURLExternal": ("files:write", 100, None),
    "files.info": ("files:read", 100, None),
    "pins.add": ("pins:write", 20, "pin"),
    "reactions.add": ("reactions:write", 50, "react"),
    "reactions.remove": ("reactions:write", 20, "react"),
    "users.conversations": (None, 50, None),
    "users.info": ("users:read", 100, "user"),
    "users.list": ("users:read", 20, None),
    "views.open": (None, 100, None),
    "views.publish": (None, 100, None),
}
EVENT_SCOPES = {
    "agent_session_stopped": "chat:write",
    "app_home_opened": "chat:write",
    "member_joined_channel": "channels:read",
    "member_left_channel": "channels:read",
    "channel_deleted": "channels:read",
    "channel_left": "channels:read",
    "channel_shared": "channels:read",
    "channel_unshared": "channels:read",
    "group_left": "groups:read",
    "user_change": "users:read",
    "group_deleted": "groups:read",
    "file_change": "files:read",
    "file_deleted": "files:read",
    "message.channels": "channels:history",
    "message.groups": "groups:history",
    "message.im": "im:history",
    "reaction_added": "reactions:read",
    "reaction_removed": "reactions:read",
}
SCOPES = {
    *(scope for scope, _, _ in METHODS.values() if scope and "*" not in scope),
    *EVENT_SCOPES.values(),
    *("channels:read", "groups:read", "im:read", "commands", "chat:write.customize"),
}
JSON_ARGUMENTS = ("blocks", "changes", "document_content", "files", "metadata", "view")
SIGN_IN_PAGE = "<!DOCTYPE html><html><title>Slack</title>Sign in to your workspace</html>"


def refused(code, **details):
    return web.json_response({"ok": False, "error": code, **details})


def throttled(seconds):
    body = {"ok": False, "error": "ratelimited"}
    return web.json_response(body, status=429, headers={"Retry-After": f"{seconds:g}"})


def fault_code(method, kind):
    if method.startswith("canvases."):
        codes = {"denied": "restricted_action", "rejected": "canvas_editing_failed"}
        return codes.get(kind, "canvas_not_found")
    if method == "apps.connections.open":
        return "invalid_auth"
    if kind == "gone":
        about_message = method.startswith(("chat.update", "chat.delete", "reactions.", "pins."))
        return "message_not_found" if about_message else "channel_not_found"
    return "not_in_channel" if kind == "denied" else "invalid_blocks"


class Server:
    def __init__(self, fake):
        self.fake, self.state = fake, fake.state
        self.methods = Methods(fake)
        self.port = 0
        self._listener = None
        self._buckets = {}
        app = web.Application(client_max_size=64 * 1024**2)
        app.router.add_route("*", "/api/{method}", self._api)
        app.router.add_get("/link", fake.delivery.serve)
        app.router.add_post("/upload/{file}", self._upload)
        app.router.add_get("/files/{file}", self._download)
        app.router.add_post("/respond/{trigger}", self._respond)
        self._runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.1)

    async def listen(self):
        if self._runner.server is None:
            await self._runner.setup()
        if self._listener is None:
            self._listener = await asyncio.get_running_loop().create_server(
                self._runner.server, "127.0.0.1", self.port, backlog=1024
            )
            self.port = self._listener.sockets[0].getsockname()[1]

    async def refuse(self):
        if self._listener:
            self._listener.close()
            self._listener = None
        for connection in self._runner.server.connections:
            if connection.transport:
                connection.transport.abort()
        await self.fake.until(lambda: not self.fake.delivery.sockets)

    async def close(self):
        await self.refuse()
        await self._runner.cleanup()

    def require_scope(self, scope):
        if scope not in self.fake.scopes:
            raise Refusal("missing_scope", needed=scope, provided=",".join(self.fake.scopes))

    def kind_of(self, channel):
        channel = self.state.channels.get(channel)
        if channel and channel.private:
            return "im" if channel.partner else "groups"
        return "channels"

    async def _api(self, request):
        method = request.match_info["method"]
        if method not in METHODS:
            self.fake.violations.append(f"{method} is unknown")
            return refused("unknown_method")
        args = dict(request.query)
        is_json = request.content_type == "application/json"
        args |= await (request.json() if is_json else request.post())
        for name in JSON_ARGUMENTS:
            if isinstance(args.get(name), str):
                args[name] = json.loads(args[name])
        scope, rate, operation = METHODS[method]
        self.fake.calls.append(operation or method)
        self.fake.changed()
        if code := self._token_error(request, method):
            return refused(code)
        lane = args["channel"] if method == "chat.postMessage" else ""
        if self.fake.rate_limits and (seconds := self._overdraft((method, lane), rate)):
            self.fake.throttled.append(method)
            return throttled(seconds)
        fault = self.fake.take_fault(operation or method, self._place(method, args))
        if fault and fault.kind in ("denied", "gone", "rejected"):
            return refused(fault_code(method, fault.kind))
        return await self._through(fault, request, lambda: self._call(method, scope, args))

    def _call(self, method, scope, args):
        try:
            if scope:
                self.require_scope(scope.replace("*", self.kind_of(args.get("channel"))))
            result = getattr(self.methods, method.replace(".", "_").lower())(args)
        except Refusal as refusal:
            if refusal.violation:
                self.fake.violations.append(f"{method}: {refusal.violation}")
            return refused(refusal.code, **refusal.details)
        except KeyError as missing:
            self.fake.violations.append(f"{method}: no {missing}")
            return refused("invalid_arguments")
        self.fake.changed()
        headers = {"x-oauth-scopes": ",".join(sorted(self.fake.scopes))}
        return web.json_response({"ok": True, **result}, headers=headers)

    async def _through(self, fault, request, act):
        kind = fault.kind if fault else None
        if fault:
            self.fake.changed()
        if kind == "429":
            return throttled(fault.retry_after)
        if kind == "hold":
            await fault.release.wait()
        response = None if kind == "500" else act()
        if kind == "stored_hold":
            await fault.release.wait()
        if kind == "stored_drop" and request.transport:
            request.transport.abort()
        if kind in ("500", "stored_500"):
            return web.Response(status=500, text="<h1>Server Error</h1>", content_type="text/html")
        return response

    def _token_error(self, request, method):
        token = request.headers.get("Authorization", "").removeprefix("Bearer ")
        if token not in (BOT_TOKEN, APP_TOKEN):
            return "invalid_auth" if token else "not_authed"
        if token in self.fake.revoked:
            return "token_revoked"
        wanted = APP_TOKEN if method == "apps.connections.open" else BOT_TOKEN
        return None if token == wanted else "not_allowed_token_type"

    def _overdraft(self, key, per_minute):
        """Seconds to wait. Allowance returns with real time, or with the test's clock if faster."""
        real, told = time.monotonic(), self.fake.now()
        self.fake.metered.append((key[0], real))
        tokens, last_real, last_told = self._buckets.get(key, (per_minute, real, told))
        elapsed = max(real - last_real, told - last_told)
        tokens = min(per_minute, tokens + elapsed * per_minute / 60)
        self._buckets[key] = (tokens - 1 if tokens >= 1 else tokens, real, told)
        return 0 if tokens >= 1 else math.ceil((1 - tokens) * 60 / per_minute)

    def _place(self, method, args):
        channel = args.get("channel") or args.get("channel_id")
        if method == "conversations.replies":
            return Place(channel, args.get("ts"))
        if message := self.state.by_id.get(args.get("ts") or args.get("timestamp")):
            return message.place
        if canvas := self.fake.canvases.get(args.get("canvas_id")):
            return Place(canvas.channel)
        return Place(channel, args.get("thread_ts")) if channel else None

    async def _upload(self, request):
        self.fake.calls.append("/upload")
        self.state.files[request.match_info["file"]].data = await request.read()
        return web.Response(text="OK")

    async def _download(self, request):
        self.fake.calls.append("download")
        file = self.state.files.get(request.match_info["file"])
        fault = self.fake.take_fault("download", file and file.message and file.message.place)
        kind = fault and fault.kind
        allowed = "files:read" in self.fake.scopes and not self._token_error(request, "download")
        if kind == "denied" or not allowed:
            return web.Response(text=SIGN_IN_PAGE, content_type="text/html")
        if kind == "rejected":
            return web.Response(status=400)
        if kind == "gone" or file is None:
            return web.Response(status=404)
        if "vtt" in request.query:
            cues = (
                f"00:00:0{n}.000 --> 00:00:09.000\n- {line}\n" for n, line in enumerate(file.spoken)
            )
            return web.Response(text="\n".join(["WEBVTT\n", *cues]), content_type="text/vtt")
        media_type = self.state.wire_file(file)["mimetype"]
        return await self._through(
            fault, request, lambda: web.Response(body=file.data, content_type=media_type)
        )

    async def _respond(self, request):
        self.fake.calls.append("/respond")
        trigger, body = self.fake.triggers[request.match_info["trigger"]], await request.json()
        trigger.uses += 1
        if trigger.uses > 5 or self.fake.now() - trigger.told > 1800:
            return web.Response(status=404, text="used_url" if trigger.uses > 5 else "expired_url")
        try:
            require(body.get("response_type") != "in_channel", "a private answer made public")
            kinds = [block["type"] for block in body.get("blocks", ())]
            require("markdown" not in kinds, "a markdown block, which webhooks refuse")
            self._answer(trigger, body, *content_of(body))
        except Refusal as refusal:
            self.fake.violations.append(f"response_url: {refusal.violation}")
            return web.Response(status=400, text=refusal.code)
        return web.Response(text="ok")

    def _answer(self, trigger, body, text, blocks):
        # Unless told otherwise, Slack overwrites the clicked message, public or not.
        if trigger.clicked and body.get("replace_original", True):
            message = trigger.clicked
            message.show(text, blocks)
        else:
            place = Place(trigger.place.channel, body.get("thread_ts"))
            message = self.state.add(BOT_USER, place, text, blocks, private_to=trigger.person)
        trigger.answer.messages.append(message)
        self.fake.changed()
