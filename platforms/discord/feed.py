"""Hands the gateway's events to the receiver, each channel's in order."""

import asyncio
import logging
from collections import deque
from collections.abc import Awaitable, Callable, Sequence
from functools import partial

from platforms.discord.api import Json, with_retries
from platforms.discord.directory import DM, Directory
from platforms.discord.incoming import (
    attachments_of,
    emoji_of,
    file_of,
    is_chat_message,
    message_of,
)
from platforms.discord.outgoing import EPHEMERAL
from platforms.errors import Denied, Uncertain, Unsent
from platforms.events import (
    AccessChanged,
    ChannelDeleted,
    Connected,
    Disconnected,
    Event,
    FilesLeft,
    MessageDeleted,
    Place,
    Reacted,
    Reaction,
    ReactionsCleared,
    ThreadDeleted,
)
from platforms.protocol import Receiver

log = logging.getLogger(__name__)

BURST = "super"
Step = Callable[[], Awaitable[None]]


class Feed:
    """Translates events in lanes, one for each channel, so that a slow one holds up no other."""

    EVENTS = (
        *("MESSAGE_CREATE", "MESSAGE_UPDATE", "MESSAGE_DELETE", "MESSAGE_DELETE_BULK"),
        *("MESSAGE_REACTION_ADD", "MESSAGE_REACTION_REMOVE"),
        *("MESSAGE_REACTION_REMOVE_ALL", "MESSAGE_REACTION_REMOVE_EMOJI", "THREAD_DELETE"),
        "CHANNEL_DELETE",
    )

    def __init__(self, receiver: Receiver, directory: Directory, tasks: asyncio.TaskGroup) -> None:
        self._receiver = receiver
        self._directory = directory
        self._tasks = tasks
        self._lanes: dict[str, deque[Step]] = {}
        self._connected: bool | None = None

    def report_state(self, trouble: str | None) -> None:
        """Tell the receiver that the socket is up, or why it is down, once for each gap."""
        if trouble is None:
            self._queue("", partial(self._hand_over, Connected()))
        elif self._connected is not False:
            self._queue("", partial(self._hand_over, Disconnected(trouble)))
        self._connected = trouble is None

    def report_access_changed(self) -> None:
        self._queue("", partial(self._hand_over, AccessChanged()))

    def enqueue(self, name: str, data: Json) -> None:
        """Put one of the gateway's `EVENTS` in its channel's lane."""
        if data.get("flags", 0) & EPHEMERAL:
            # Skip the echo of a private answer. It names no server, so it would pass for a DM.
            return
        id = data["id" if name in ("THREAD_DELETE", "CHANNEL_DELETE") else "channel_id"]
        known = self._directory.channels.get(id)
        if known is None and "guild_id" not in data:
            known = self._directory.learn({"id": id, "type": DM})
        # A thread whose parent is not known yet has a lane of its own until that has run dry.
        lane = known.place.channel if known and id not in self._lanes else id
        self._queue(lane, partial(self._deliver, name, data))

    def _queue(self, lane: str, step: Step) -> None:
        if lane not in self._lanes:
            self._lanes[lane] = deque()
            self._tasks.create_task(self._drain(lane))
        self._lanes[lane].append(step)

    async def _drain(self, lane: str) -> None:
        while self._lanes[lane]:
            await self._lanes[lane].popleft()()
        del self._lanes[lane]

    async def _deliver(self, name: str, data: Json) -> None:
        try:
            events = await with_retries(partial(self._translate, name, data), (Unsent, Uncertain))
        except Denied as error:
            log.info("Dropped a %s event. %s", name, error)
        except Exception as error:
            log.warning("Could not read a %s event: %s", name, type(error).__name__)
            if self._connected:
                # Discord never sends it again. A new `Connected` makes the bot read history.
                self.report_state(None)
        else:
            for event in events:
                await self._hand_over(event)

    async def _hand_over(self, event: Event) -> None:
        try:
            await self._receiver.receive(event)
        except Exception as error:
            log.error("A %s was not stored: %s", type(event).__name__, type(error).__name__)

    async def _translate(self, name: str, data: Json) -> Sequence[Event]:
        """Turn one of Discord's events into the bot's, which may take calls."""
        if name == "THREAD_DELETE":
            return [ThreadDeleted(Place(data["parent_id"], data["id"]))]
        if name == "CHANNEL_DELETE":
            return [ChannelDeleted(data["id"])]
        directory = self._directory
        channel = await directory.channel(data["channel_id"])
        root = channel.place.channel
        match name:
            case "MESSAGE_CREATE" if is_chat_message(data):
                return [await message_of(data, channel, directory)]
            # Link previews and pins come as updates too, and the bot knows of its own edits.
            case "MESSAGE_UPDATE" if is_chat_message(data) and data.get("edited_timestamp"):
                if data["author"]["id"] != directory.me:
                    return [await message_of(data, channel, directory)]
            # Removing an attachment need not mark its message as edited.
            case "MESSAGE_UPDATE" if is_chat_message(data) and "attachments" in data:
                if data["author"]["id"] != directory.me:
                    files = (file_of(each, channel.id, data["id"]) for each in attachments_of(data))
                    return [FilesLeft(root, data["id"], tuple(files))]
            case "MESSAGE_DELETE":
                return [MessageDeleted(root, data["id"])]
            case "MESSAGE_DELETE_BULK":
                return [MessageDeleted(root, id) for id in data["ids"]]
            case "MESSAGE_REACTION_ADD" | "MESSAGE_REACTION_REMOVE":
                if data["user_id"] != directory.me:
                    member = data.get("member")
                    person = await directory.person({"id": data["user_id"]}, channel.guild, member)
                    variant = BURST if data.get("burst") else ""
                    reaction = Reaction(emoji_of(data["emoji"]), person, variant)
                    return [Reacted(root, data["message_id"], reaction, name.endswith("ADD"))]
            case "MESSAGE_REACTION_REMOVE_ALL":
                return [ReactionsCleared(root, data["message_id"])]
            case "MESSAGE_REACTION_REMOVE_EMOJI":
                return [ReactionsCleared(root, data["message_id"], emoji_of(data["emoji"]))]
        return []
