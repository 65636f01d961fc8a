"""Commands, clicks, forms and shortcuts, and the private answers to them."""

import json
import logging
from dataclasses import replace

from platforms.content import Form, Post, Private
from platforms.errors import PlatformError
from platforms.events import Click, CommandCall, Interaction, Place, ShortcutCall, Submission
from platforms.parts import parts_of
from platforms.protocol import Platform
from platforms.slack.api import Api, Json, http_failure, reaching
from platforms.slack.blocks import IN_THREAD, message_body, modal
from platforms.slack.directory import Directory, setting_of
from platforms.slack.incoming import files_of, mentioned_in, message_of, place_of
from platforms.slack.mrkdwn import Reader

log = logging.getLogger(__name__)


def interaction_of(body: Json, directory: Directory) -> Interaction | None:
    user = body.get("user") or {"id": body["user_id"]}

    def at(place: Place) -> Json:
        return {
            "id": body["trigger_id"],
            "place": place,
            "person": directory.person(user["id"], user.get("team_id")),
            "setting": setting_of(place.channel),
        }

    if "command" in body:
        name, text = [*body.get("text", "").split(maxsplit=1), "", ""][:2]
        reader = Reader(directory.known_name)
        return CommandCall(
            **at(Place(body["channel_id"])),
            group=body["command"].removeprefix("/"),
            name=reader.read(name),
            text=reader.read(text),
            mentioned=mentioned_in(text, directory),
        )
    if body["type"] == "view_submission":
        view = body["view"]
        inputs = {name: block[name] for name, block in view["state"]["values"].items()}
        return Submission(
            **at(Place(*json.loads(view["private_metadata"]))),
            action=view["callback_id"],
            values={name: _value(each) for name, each in inputs.items() if "files" not in each},
            files=files_of([file for each in inputs.values() for file in each.get("files") or ()]),
        )
    channel = (body.get("channel") or {}).get("id") or body.get("container", {}).get("channel_id")
    if body["type"] == "block_actions" and channel:
        control = body["actions"][0]
        return Click(
            **at(_clicked_in(channel, body)),
            action=control["action_id"],
            value=(control.get("selected_option") or {}).get("value", ""),
            post=body.get("container", {}).get("message_ts"),
        )
    if body["type"] == "message_action" and (
        message := message_of(channel, body["message"], directory)
    ):
        return ShortcutCall(**at(message.place), action=body["callback_id"], message=message)
    return None


def _clicked_in(channel: str, body: Json) -> Place:
    block = body["actions"][0].get("block_id", "")
    if block.startswith(IN_THREAD):
        return Place(channel, block.removeprefix(IN_THREAD))
    container = body.get("container", {})
    return place_of(
        channel, {**container, "ts": container.get("message_ts"), **body.get("message", {})}
    )


def _value(input: Json) -> str:
    return str((input.get("selected_option") or input).get("value") or "")


class Answer:
    """The way back to the person behind one interaction."""

    def __init__(self, api: Api, platform: Platform, interaction: Interaction, body: Json) -> None:
        self._api = api
        self._platform = platform
        self._interaction = interaction
        self._url: str | None = body.get("response_url")
        self._on_private: bool = body.get("container", {}).get("is_ephemeral", False)

    async def give(self, response: Private | Form) -> None:
        try:
            if isinstance(response, Form):
                await self._open(response)
            else:
                await self._tell(response)
        except PlatformError as error:
            log.warning("A private answer was not delivered: %s", error)

    async def _open(self, form: Form) -> None:
        view = modal(form, self._interaction.place)
        try:
            await self._api.call("views.open", trigger_id=self._interaction.id, view=view)
        except PlatformError as error:
            await self._show(Post(f"The form did not open. {error} Please try again."))

    async def _tell(self, answer: Private) -> None:
        # On a public post, replacing would overwrite what everyone sees.
        replacing = answer.replace and self._on_private
        for part in parts_of(answer.post, self._platform):
            if part.file:
                part = replace(part, file=None, text=await self._send_file(part))
            await self._show(part, replacing=replacing)
            replacing = False

    async def _send_file(self, part: Post) -> str:
        """No file in a channel is private, so it goes to the person's DM. Say how that went."""
        try:
            dm = await self._platform.open_dm(self._interaction.person.id)
            await self._platform.send(dm, Post(file=part.file), "private")
        except PlatformError as error:
            return f"The file could not be sent to you. {error}"
        return "The file is in your direct messages with me."

    async def _show(self, post: Post, *, replacing: bool = False) -> None:
        place = self._interaction.place
        body = message_body(post, thread=place.thread)
        if place.thread:
            body["thread_ts"] = place.thread
        if self._url:
            try:
                await self._respond(self._url, body | {"replace_original": replacing})
                return
            except PlatformError:
                self._url = None  # It lasts for five uses and half an hour.
        await self._api.call(
            "chat.postEphemeral", channel=place.channel, user=self._interaction.person.id, **body
        )

    async def _respond(self, url: str, body: Json) -> None:
        """Unlike `chat.postEphemeral`, this also works in channels that the bot is not in."""
        with reaching("a private answer"):
            async with self._api.session.post(
                url, json=body | {"response_type": "ephemeral"}
            ) as response:
                if response.status != 200:
                    raise http_failure("a private answer", response.status, response.headers)
