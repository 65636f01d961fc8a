"""Reads commands, clicks, forms and shortcuts, and gives private answers to them."""

import json
import logging
from dataclasses import replace

from platforms.content import Form, Post, Private
from platforms.errors import PlatformError
from platforms.events import Click, CommandCall, Interaction, Place, ShortcutCall, Submission
from platforms.parts import parts_of
from platforms.protocol import Platform
from platforms.slack.api import Api, Json, http_failure, network_errors
from platforms.slack.blocks import IN_THREAD, message_body, modal
from platforms.slack.directory import Directory, setting_of
from platforms.slack.incoming import files_of, mentioned_in, message_of, place_of
from platforms.slack.mrkdwn import Reader

log = logging.getLogger(__name__)


async def interaction_of(body: Json, directory: Directory) -> Interaction | None:
    """Translate an interactive request. None for a kind that the bot has no use for."""
    if "trigger_id" not in body:
        return None
    user = body.get("user") or {"id": body["user_id"], "team_id": body.get("team_id")}
    person = await directory.person(user["id"], user.get("team_id"))

    def common_fields(place: Place) -> Json:
        return {
            "id": body["trigger_id"],
            "place": place,
            "person": person,
            "setting": setting_of(place.channel),
        }

    if "command" in body:
        words = body.get("text", "").split(maxsplit=1)
        name = words[0] if words else ""
        text = words[1] if len(words) > 1 else ""
        reader = Reader(directory.known_name)
        return CommandCall(
            **common_fields(Place(body["channel_id"])),
            group=body["command"].removeprefix("/"),
            name=reader.read(name),
            text=reader.read(text),
            mentioned=mentioned_in(text, directory),
        )
    if body["type"] == "view_submission":
        view = body["view"]
        inputs = {name: block[name] for name, block in view["state"]["values"].items()}
        return Submission(
            **common_fields(Place(*json.loads(view["private_metadata"]))),
            action=view["callback_id"],
            values={name: _value(each) for name, each in inputs.items() if "files" not in each},
            files=files_of([file for each in inputs.values() for file in each.get("files") or ()]),
        )
    channel = (body.get("channel") or {}).get("id") or body.get("container", {}).get("channel_id")
    if body["type"] == "block_actions" and channel:
        control = body["actions"][0]
        return Click(
            **common_fields(_clicked_in(channel, body)),
            action=control["action_id"],
            value=(control.get("selected_option") or {}).get("value", ""),
            post=body.get("container", {}).get("message_ts"),
        )
    if body["type"] == "message_action" and (
        message := await message_of(channel, body["message"], directory)
    ):
        return ShortcutCall(
            **common_fields(message.place), action=body["callback_id"], message=message
        )
    return None


def _clicked_in(channel: str, body: Json) -> Place:
    """The place of a click: the thread written into its control, else that of its post."""
    block = body["actions"][0].get("block_id", "")
    if block.startswith(IN_THREAD):
        return Place(channel, block.removeprefix(IN_THREAD))
    container = body.get("container", {})
    return place_of(
        channel, {**container, "ts": container.get("message_ts"), **body.get("message", {})}
    )


def _value(input: Json) -> str:
    return str((input.get("selected_option") or input).get("value") or "")


class Responder:
    """Answers one interaction, so that only the person behind it sees the answer."""

    def __init__(self, api: Api, platform: Platform, interaction: Interaction, body: Json) -> None:
        self._api = api
        self._platform = platform
        self._interaction = interaction
        self._url: str | None = body.get("response_url")
        self._on_private: bool = body.get("container", {}).get("is_ephemeral", False)

    async def give(self, response: Private | Form) -> None:
        """Show an answer or open a form. A failure is logged, since nobody could retry it."""
        try:
            if isinstance(response, Form):
                await self._open(response)
            else:
                await self._show_parts(response)
        except PlatformError as error:
            log.warning("A private answer was not delivered: %s", error)

    async def _open(self, form: Form) -> None:
        view = modal(form, self._interaction.place)
        try:
            await self._api.call("views.open", trigger_id=self._interaction.id, view=view)
        except PlatformError as error:
            await self._show(Post(f"The form did not open. {error} Please try again."))

    async def _show_parts(self, answer: Private) -> None:
        # On a public post, replacing would overwrite what everyone sees.
        replacing = answer.replace and self._on_private
        for part in parts_of(answer.post, self._platform):
            if part.file:
                part = replace(part, file=None, text=await self._send_file(part))
            await self._show(part, replacing=replacing)
            replacing = False

    async def _send_file(self, part: Post) -> str:
        """Send a file by DM, since none in a channel is private, and say how that went."""
        try:
            dm = await self._platform.open_dm(self._interaction.person.id)
            await self._platform.send(dm, Post(file=part.file), "private")
        except PlatformError as error:
            return f"The file could not be sent to you. {error}"
        return "The file is in your direct messages with me."

    async def _show(self, post: Post, *, replacing: bool = False) -> None:
        """Show one post through the response URL, or else as an ephemeral message."""
        place = self._interaction.place
        where: Json = {"thread_ts": place.thread} if place.thread else {}
        if self._url:
            body = message_body(post, thread=place.thread, for_webhook=True)
            try:
                await self._respond(self._url, body | where | {"replace_original": replacing})
                return
            except PlatformError:
                self._url = None  # It lasts for five uses and half an hour.
        await self._api.call(
            "chat.postEphemeral",
            channel=place.channel,
            user=self._interaction.person.id,
            **message_body(post, thread=place.thread) | where,
        )

    async def _respond(self, url: str, body: Json) -> None:
        """Post to a response URL, which works even in channels that the bot is not in."""
        with network_errors("a private answer"):
            async with self._api.session.post(
                url, json=body | {"response_type": "ephemeral"}
            ) as response:
                if response.status != 200:
                    raise http_failure("a private answer", response.status, response.headers)
