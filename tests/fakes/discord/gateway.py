"""The gateway: sessions that can be resumed, and the events that each has asked for."""

import asyncio
import json
import uuid
from collections import deque
from contextlib import suppress
from dataclasses import dataclass, field

from aiohttp import WSMsgType, web

from tests.fakes.discord.guild import DM

GUILDS, MEMBERS, PRESENCES, MESSAGE_CONTENT = 1 << 0, 1 << 1, 1 << 8, 1 << 15
MESSAGES, REACTIONS = 1 << 9, 1 << 10
DM_SHIFT = 3
"""From a server's message or reaction intent to the same one for DMs."""


@dataclass(eq=False)
class Session:
    intents: int
    socket: web.WebSocketResponse | None
    id: str = field(default_factory=lambda: uuid.uuid4().hex)
    sequence: int = 0
    backlog: deque = field(default_factory=lambda: deque(maxlen=1000))


class Gateway:
    def __init__(self, chat):
        self.chat = chat
        self.sessions = {}
        self.sockets = set()
        self.silent = set()
        self._held = None
        self._announcements = deque()
        self._flushing = None

    @property
    def ready(self):
        sockets = (session.socket for session in self.sessions.values())
        return sum(
            each is not None and not each.closed and each not in self.silent for each in sockets
        )

    async def serve(self, request):
        socket = web.WebSocketResponse(compress=False, autoping=False, autoclose=False, timeout=0.5)
        await socket.prepare(request)
        self.sockets.add(socket)
        try:
            await self._send(
                socket, {"op": 10, "d": {"heartbeat_interval": self.chat.heartbeat_ms}}
            )
            async for frame in socket:
                if frame.type is WSMsgType.TEXT and socket not in self.silent:
                    await self._answer(socket, json.loads(frame.data))
            while socket in self.silent and request.transport:
                # Returning would answer the client's close frame.
                await asyncio.sleep(0.05)
        finally:
            self.sockets.discard(socket)
            self.silent.discard(socket)
            for session in [each for each in self.sessions.values() if each.socket is socket]:
                session.socket = None
                if socket.close_code in (1000, 1001):
                    del self.sessions[session.id]
            self.chat.changed()
        return socket

    async def _answer(self, socket, frame):
        if frame["op"] == 1:
            await self._send(socket, {"op": 11})
        elif frame["d"]["token"] != self.chat.token:
            await socket.close(code=4004)
        elif frame["op"] == 2:
            await self._identify(socket, frame["d"]["intents"])
        elif frame["op"] == 6:
            await self._resume(
                socket, self.sessions.get(frame["d"]["session_id"]), frame["d"]["seq"]
            )
        self.chat.changed()

    async def _identify(self, socket, intents):
        chat, guild = self.chat, self.chat.guild
        chat.identifies += 1
        if intents & (MEMBERS | PRESENCES | (0 if chat.message_content else MESSAGE_CONTENT)):
            await socket.close(code=4014)
            return
        self.sessions = {id: each for id, each in self.sessions.items() if each.socket is not None}
        session = Session(intents, socket)
        ready = {
            "user": guild.user_json(chat.bot_id),
            "guilds": [{"id": guild.id, "unavailable": True}],
            "session_id": session.id,
            "resume_gateway_url": chat.config["gateway_url"],
            "application": {"id": chat.application_id, "flags": 0},
        }
        await self._dispatch(session, "READY", ready)
        self.sessions[session.id] = session
        threads = [guild.channel_json(thread) for thread in guild.threads(archived=False)]
        contents = {"channels": guild.channels_json(), "threads": threads}
        if intents & GUILDS:
            await self._dispatch(session, "GUILD_CREATE", guild.json() | contents)

    async def _resume(self, socket, session, seen):
        if session is None or session.sequence - seen > len(session.backlog):
            await self._send(socket, {"op": 9, "d": False})
            return
        session.socket = socket
        for frame in [frame for frame in session.backlog if frame["s"] > seen]:
            await self._send(socket, frame)
        await self._dispatch(session, "RESUMED", {})

    def announce(self, name, data):
        """Tell of a change to the server, from code that cannot wait."""
        if self.sessions:
            self._announcements.append((name, data))
            self._flushing = asyncio.create_task(self._flush())

    async def _flush(self):
        while self._announcements:
            name, data = self._announcements.popleft()
            for session in list(self.sessions.values()):
                if session.intents & GUILDS:
                    await self._dispatch(session, name, data)

    async def emit(self, name, data, channel=None, intent=0, repeatable=True):
        self.chat.changed()
        await self._flush()
        if channel and not self.chat.guild.visible(channel):
            return
        if channel and channel.type == DM:
            intent <<= DM_SHIFT
        events = [(name, data, intent)] * (2 if self.chat.repeat_events and repeatable else 1)
        if self.chat.reorder_events and name.startswith("MESSAGE"):
            events = await self._swapped(events)
        for name, data, intent in events:
            for session in list(self.sessions.values()):
                if session.intents & intent == intent:
                    blind = "content" in data and not session.intents & MESSAGE_CONTENT
                    shown = self.chat.guild.without_content(data) if blind else data
                    await self._dispatch(session, name, shown)

    async def _swapped(self, events):
        """Hold every other event until the next has gone, or for a moment if none comes."""
        if self._held:
            (held, overtaken), self._held = self._held, None
            overtaken.set()
            return events + held
        overtaken = asyncio.Event()
        self._held = events, overtaken
        with suppress(TimeoutError):
            await asyncio.wait_for(overtaken.wait(), 0.05)
        if overtaken.is_set():
            return []
        self._held = None
        return events

    async def _dispatch(self, session, name, data):
        session.sequence += 1
        frame = {"op": 0, "t": name, "s": session.sequence, "d": data}
        session.backlog.append(frame)
        if session.socket is not None:
            await self._send(session.socket, frame)

    async def _send(self, socket, frame):
        if socket not in self.silent:
            with suppress(ConnectionError):
                await socket.send_str(json.dumps(frame))

    async def close(self, code, *, resumable):
        for session in self.sessions.values():
            session.socket = None
        if not resumable:
            self.sessions.clear()
        sockets, self.silent = list(self.sockets), set()
        await asyncio.gather(*(socket.close(code=code) for socket in sockets))
        self.chat.changed()
