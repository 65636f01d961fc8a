"""Getting requests to the bot, over Socket Mode or signed HTTP, and retrying events."""

import asyncio
import hashlib
import hmac
import json
import random
import time
from contextlib import suppress
from dataclasses import dataclass, field
from urllib.parse import urlencode

import aiohttp
from aiohttp import web

from tests.fakes.slack.state import BOT_USER, SIGNING_SECRET, TEAM

RETRIES = 3


def signature(body, timestamp=None, secret=SIGNING_SECRET):
    timestamp = str(int(timestamp or time.time()))
    digest = hmac.new(secret.encode(), f"v0:{timestamp}:".encode() + body, hashlib.sha256)
    return {"X-Slack-Request-Timestamp": timestamp, "X-Slack-Signature": f"v0={digest.hexdigest()}"}


@dataclass(eq=False)
class Socket:
    ws: web.WebSocketResponse
    transport: asyncio.Transport
    silent: bool = False
    waiting: dict[str, asyncio.Future] = field(default_factory=dict)


class Delivery:
    def __init__(self, fake):
        self.fake = fake
        self.sockets: list[Socket] = []
        self.tickets: set[str] = set()
        self.unacknowledged: dict[str, dict] = {}
        """Events that went out and may yet be retried, by event ID."""
        self.random = random.Random(0)
        self._tasks = set()

    @property
    def ready(self):
        return [socket for socket in self.sockets if not socket.silent]

    @property
    def reachable(self):
        return bool(self.ready or self.fake.request_url)

    def spawn(self, work):
        task = asyncio.ensure_future(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return task

    async def close(self):
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)

    async def serve(self, request):
        if request.query.get("ticket") not in self.tickets:
            return web.Response(status=401)
        self.tickets.remove(request.query["ticket"])
        ws = web.WebSocketResponse(autoping=False)
        await ws.prepare(request)
        socket = Socket(ws, request.transport)
        self.sockets.append(socket)
        try:
            with suppress(ConnectionError):
                count = len(self.sockets) + self.fake.other_connections
                await ws.send_json({"type": "hello", "num_connections": count})
                self.fake.changed()
                await self._listen(socket)
        finally:
            self.sockets.remove(socket)
            for ack in socket.waiting.values():
                if not ack.done():
                    ack.set_result(None)
            self.fake.changed()
        return ws

    async def _listen(self, socket):
        async for frame in socket.ws:
            if socket.silent:
                continue
            if frame.type is aiohttp.WSMsgType.PING:
                await socket.ws.pong(frame.data)
            elif frame.type is aiohttp.WSMsgType.TEXT:
                ack = frame.json()
                waiter = socket.waiting.pop(ack["envelope_id"], None)
                if waiter and not waiter.done():
                    waiter.set_result(ack.get("payload") or {})

    def echo(self, event):
        """Tell the bot of its own doing, without holding up the call that did it."""
        if self.reachable:
            self.spawn(self.event(event))

    async def event(self, event, *, message=None, attempt=0):
        """Return after the first attempt. Retries go on behind it."""
        if not (self.sockets or self.fake.request_url):
            return
        payload = {
            "type": "event_callback",
            "team_id": TEAM,
            "event_id": self.fake.state.new_id("Ev"),
            "event_time": int(self.fake.now()),
            "authorizations": [{"team_id": TEAM, "user_id": BOT_USER, "is_bot": True}],
            "event": event,
        }
        self.unacknowledged[payload["event_id"]] = payload
        if self.fake.reorder_events:
            await asyncio.sleep(self.random.uniform(0, self.fake.reorder_events))
        if self.random.random() < self.fake.repeat_events:
            self.spawn(self._attempt(payload, message, attempt + 1))
        if not await self._attempt(payload, message, attempt) and self.fake.retry_events:
            self.spawn(self._retry(payload, message))

    async def _retry(self, payload, message):
        for attempt in range(1, RETRIES + 1):
            await self.fake.until(lambda: self.reachable, timeout=None)
            if await self._attempt(payload, message, attempt):
                return
            await asyncio.sleep(min(3, self.fake.ack_seconds))

    async def _attempt(self, payload, message, attempt):
        if await self.send("events_api", payload, attempt) is None:
            return False
        self.unacknowledged.pop(payload["event_id"], None)
        if message:
            message.acknowledged = True
        self.fake.changed()
        return True

    async def send(self, kind, payload, attempt=0):
        """The acknowledgement's payload, or None if none came in time."""
        with suppress(TimeoutError, ConnectionError, aiohttp.ClientError):
            async with asyncio.timeout(self.fake.ack_seconds):
                if self.fake.request_url:
                    return await self._post(kind, payload, attempt)
                if self.ready:
                    return await self._push(self.random.choice(self.ready), kind, payload, attempt)
        return None

    async def _push(self, socket, kind, payload, attempt):
        id = self.fake.state.new_id("envelope-")
        ack = socket.waiting[id] = asyncio.get_running_loop().create_future()
        await socket.ws.send_json(
            {
                "envelope_id": id,
                "type": kind,
                "payload": payload,
                "accepts_response_payload": kind != "events_api",
                "retry_attempt": attempt,
                "retry_reason": "timeout" if attempt else "",
            }
        )
        return await ack

    async def _post(self, kind, payload, attempt):
        if kind == "events_api":
            body, content_type = json.dumps(payload), "application/json"
        else:
            form = payload if kind == "slash_commands" else {"payload": json.dumps(payload)}
            body, content_type = urlencode(form), "application/x-www-form-urlencoded"
        headers = {"Content-Type": content_type, **signature(body.encode())}
        if attempt:
            headers["X-Slack-Retry-Num"] = str(attempt)
        async with aiohttp.request(
            "POST", self.fake.request_url, data=body.encode(), headers=headers
        ) as response:
            return json.loads(await response.text() or "{}") if response.status == 200 else None
