"""Hands each of Slack's requests to the receiver, and acknowledges it only once that returns."""

import asyncio
import logging
import re
import time
from collections.abc import Coroutine
from typing import Any

from slack_bolt import BoltResponse
from slack_bolt.async_app import AsyncAck, AsyncApp
from slack_bolt.authorization import AuthorizeResult
from slack_bolt.request.async_request import AsyncBoltRequest

from platforms.content import FieldErrors, Form, Later, Post, Private
from platforms.errors import Uncertain, Unsent, traceback_without_message
from platforms.events import AccessChanged, CommandCall, Connected, Event, Place, Submission
from platforms.parts import shorten
from platforms.protocol import Platform, Receiver
from platforms.slack.api import Api, Json, sdk_log
from platforms.slack.directory import Directory, setting_of
from platforms.slack.incoming import events_of
from platforms.slack.interactions import Responder, interaction_of
from platforms.slack.visibility import SlackVisibility

log = logging.getLogger(__name__)

ANYTHING = re.compile("")
FAILED = "Something went wrong, and Roost could not finish that. Its log says where."
ANSWER_SECONDS = 1
"""How long, of Slack's three seconds, an acknowledgement waits for the answer to show."""


class Listeners:
    """The Bolt app, and the tasks that it has started."""

    def __init__(
        self,
        api: Api,
        directory: Directory,
        visibility: SlackVisibility,
        platform: Platform,
        receiver: Receiver,
    ) -> None:
        self._api = api
        self._directory = directory
        self._visibility = visibility
        self._platform = platform
        self._receiver = receiver
        self._tasks: set[asyncio.Task[None]] = set()
        self.app = AsyncApp(
            name="roost",
            logger=sdk_log,
            client=api.client,
            authorize=_authorize,
            request_verification_enabled=False,  # `handle_request` has done it.
            process_before_response=True,  # Otherwise Bolt acknowledges first.
            ignoring_self_events_enabled=False,  # Otherwise it hides deletions of our posts.
            attaching_conversation_kwargs_enabled=False,
        )
        self.app.error(self._on_error)
        self.app.event(ANYTHING)(self._on_event)
        for listen in (self.app.command, self.app.action, self.app.view, self.app.shortcut):
            listen(ANYTHING)(self._on_interaction)

    async def from_socket(self, body: Json) -> BoltResponse:
        """Handle a request that came by socket.

        An event skips Bolt, which would make a web client for it and double the cost of a flood.
        """
        match body:
            case {"type": "event_callback", "event": {"type": str()}}:
                try:
                    await self._on_event(body["event"], body)
                except Exception as error:
                    return await self._on_error(error)
                return BoltResponse(status=200)
        return await self.app.async_dispatch(AsyncBoltRequest(mode="socket_mode", body=body))

    async def announce(self, event: Event) -> None:
        """Tell the receiver of a change in the connection. A failure is only logged."""
        if isinstance(event, Connected):
            self._visibility.forget_all()
        try:
            await self._receiver.receive(event)
        except Exception as error:
            _report(f"{type(event).__name__} was not stored", error)

    def spawn(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        """Start a task that `close` will cancel."""
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return task

    async def close(self) -> None:
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)

    async def _on_event(self, event: Json, body: Json) -> None:
        if event["type"] == "agent_session_stopped":
            await self._on_stop(event, body["event_id"])
        if self._visibility.observe(event):
            await self._receiver.receive(AccessChanged())
        for each in await events_of(event, self._directory):
            await self._receiver.receive(each)

    async def _on_stop(self, event: Json, id: str) -> None:
        """Take Slack's own Stop as the command, so that the same people may use it."""
        stop = CommandCall(
            id=id,
            place=Place(event["channel"], event["thread_ts"]),
            person=await self._directory.person(event["user"]),
            setting=setting_of(event["channel"]),
            group="roost",
            name="stop",
        )
        if isinstance(response := await self._receiver.interact(stop), Private):
            self.spawn(Responder(self._api, self._platform, stop, {}).give(response))

    async def _on_interaction(self, body: Json, ack: AsyncAck) -> None:
        deadline = time.monotonic() + ANSWER_SECONDS
        interaction = await interaction_of(body, self._directory)
        response = await self._receiver.interact(interaction) if interaction else None
        if isinstance(response, FieldErrors):
            if isinstance(interaction, Submission):
                errors = {name: shorten(text, 2000) for name, text in response.errors.items()}
                await ack(response_action="errors", errors=errors)
                return
            response = Private(Post("\n".join(response.errors.values())))
        if interaction and isinstance(response, Private | Form | Later):
            responder = Responder(self._api, self._platform, interaction, body)
            if isinstance(response, Later):
                self.spawn(_give_later(responder, response))
            else:
                giving = self.spawn(responder.give(response))
                await asyncio.wait([giving], timeout=max(0, deadline - time.monotonic()))
        await ack()

    async def _on_error(self, error: Exception) -> BoltResponse:
        _report("A request from Slack was not acknowledged", error)
        return BoltResponse(status=500)


async def _give_later(responder: Responder, later: Later) -> None:
    try:
        response = await later.answer()
    except Exception as error:
        _report("A late answer failed", error)
        response = Private(Post(FAILED))
    await responder.give(response)


def _report(what: str, error: Exception) -> None:
    """Log a passing fault of Slack's as a warning with its cause, and any other as an error."""
    if isinstance(error, Unsent | Uncertain):
        log.warning("%s: %s", what, error)
    else:
        log.error("%s: %s", what, traceback_without_message(error))


async def _authorize(enterprise_id: str | None, team_id: str | None) -> AuthorizeResult:
    """Accept every request, since the connection has checked the token.

    Bolt's own check would make a slow call before the first event.
    """
    return AuthorizeResult(enterprise_id=enterprise_id, team_id=team_id)
