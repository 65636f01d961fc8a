"""Commands, clicks and forms. Each is read from its own payload, so all outlive a restart."""

import asyncio
import logging
import re
from collections.abc import Iterator, Mapping
from typing import Any

from platforms.content import (
    Button,
    FieldErrors,
    Form,
    Later,
    Option,
    Post,
    Private,
    Response,
    Suggestions,
    Upload,
)
from platforms.discord import commands
from platforms.discord.answer import AUTOCOMPLETE, COMMAND, COMPONENT, Answer
from platforms.discord.api import Json
from platforms.discord.directory import Directory, Recent, display_name
from platforms.discord.incoming import file_of, mentioned_in, message_of, readable
from platforms.discord.outgoing import FILE_UPLOAD, SELECT, TEXT_INPUT, action_of, fits
from platforms.errors import PlatformError
from platforms.events import Autocomplete, Click, CommandCall, ShortcutCall, Submission
from platforms.parts import parts_of
from platforms.protocol import Platform, Receiver

log = logging.getLogger(__name__)

PATIENCE = 2.0
"""How much of Discord's three seconds the receiver gets before the answer is deferred."""
HELD_FORM = "discord-form:"
FAILED = Private(Post("That did not work. Please try again."))
EXPIRED = Private(Post("This has expired. Please start again."))


class Interactions:
    def __init__(self, platform: Platform, directory: Directory, receiver: Receiver) -> None:
        self._platform = platform
        self._directory = directory
        self._receiver = receiver
        self._held_forms: Recent[str, Form] = Recent(100)

    async def serve(self, data: Json) -> None:
        answer = Answer(self._directory.api, data)
        asking = asyncio.create_task(self._ask(data, answer))
        try:
            await asyncio.wait([asking], timeout=PATIENCE)
            if not asking.done():
                await answer.defer()
            await self._give(await asking, data, answer)
        except Exception as error:
            cause = error if isinstance(error, PlatformError) else type(error).__name__
            log.warning("Could not answer an interaction: %s", cause)
        finally:
            asking.cancel()

    async def _ask(self, data: Json, answer: Answer) -> Response:
        try:
            return await self._consult(data)
        except Exception as error:
            # Left unacknowledged, Discord itself tells the person that it failed.
            if not answer.acknowledged:
                raise
            log.error("An interaction was not stored: %s", type(error).__name__)
            return FAILED

    async def _give(self, response: Response, data: Json, answer: Answer) -> None:
        if data["type"] == AUTOCOMPLETE:
            await answer.suggest(response.options if isinstance(response, Suggestions) else ())
            return
        match response:
            case Form() if answer.can_open_form:
                await answer.open(response)
            case Form():
                # Only the first response may be a form, so a late one waits behind a button.
                action = HELD_FORM + data["id"]
                self._held_forms[action] = response
                offer = Post("The form is ready.", buttons=(Button("Open", action, "primary"),))
                await answer.show([offer])
            case FieldErrors(errors):
                await self._give(Private(_refusal(errors, _values(data["data"]))), data, answer)
            case Later():
                await answer.defer()
                await self._give(await _awaited(response), data, answer)
            case Private(post, replace):
                await answer.show(parts_of(post, self._platform), replace=replace)
            case _:
                await answer.finish()

    async def _consult(self, data: Json) -> Response:
        directory, details = self._directory, data["data"]
        guild, member = data.get("guild_id"), data.get("member")
        if "type" in data.get("channel", {}):
            directory.learn({**data["channel"], "guild_id": guild})
        channel = await directory.channel(data["channel_id"])
        person = await directory.person(member["user"] if member else data["user"], guild, member)
        origin: dict[str, Any] = {
            "id": data["id"],
            "place": channel.place,
            "person": person,
            "setting": channel.setting,
        }
        resolved = details.get("resolved", {})
        for id, user in resolved.get("users", {}).items():
            directory.people_names[id] = display_name(user, resolved.get("members", {}).get(id))
        files = tuple(map(file_of, resolved.get("attachments", {}).values()))
        interact = self._receiver.interact

        if data["type"] == COMPONENT:
            action = action_of(details["custom_id"])
            if action.startswith(HELD_FORM):
                return self._held_forms.get(action, EXPIRED)
            value = next(iter(details.get("values", ())), "")
            post = data.get("message", {}).get("id")
            return await interact(Click(**origin, action=action, value=value, post=post))
        if data["type"] not in (COMMAND, AUTOCOMPLETE):
            action, values = details["custom_id"], _values(details)
            return await interact(Submission(**origin, action=action, values=values, files=files))
        if details["type"] == commands.MESSAGE_MENU:
            for shortcut in self._receiver.shortcuts:
                if commands.shortcut_name(shortcut) == details["name"]:
                    target = resolved["messages"][details["target_id"]]
                    message = await message_of(target, channel, directory)
                    return await interact(
                        ShortcutCall(**origin, action=shortcut.action, message=message)
                    )
            return EXPIRED

        used = commands.invocation_of(details, self._receiver.commands)
        origin |= {"group": used.group, "name": used.name}
        if data["type"] == COMMAND:
            text = readable(used.text, directory)
            people = mentioned_in(used.text, directory)
            return await interact(CommandCall(**origin, text=text, files=files, mentioned=people))
        if not used.naming:
            return await interact(Autocomplete(**origin, text=used.text))
        return Suggestions(
            tuple(
                Option(f"{command.name}: {command.description}", command.name)
                for command in commands.overflow(self._receiver.commands, used.group)
                if used.name.lower() in command.name
            )
        )


async def _awaited(later: Later) -> Private:
    try:
        return await later.answer()
    except Exception as error:
        log.error("A late answer failed: %s", type(error).__name__)
        return FAILED


def _inputs(parent: Json) -> Iterator[Json]:
    for child in [parent["component"]] if "component" in parent else parent.get("components", ()):
        if child["type"] in (TEXT_INPUT, SELECT, FILE_UPLOAD):
            yield child
        yield from _inputs(child)


def _values(submission: Json) -> dict[str, str]:
    return {
        each["custom_id"]: each.get("value") or next(iter(each.get("values") or ()), "")
        for each in _inputs(submission)
        if each["type"] != FILE_UPLOAD
    }


def _refusal(errors: Mapping[str, str], values: Mapping[str, str]) -> Post:
    """Discord closes a form for good, so the errors come with what was typed into it."""
    # Errors are plain text, and may quote what was typed.
    causes = re.sub(r"[\\`*_\[\]<>~|&]", r"\\\g<0>", "\n".join(errors.values()))
    typed = [value for value in values.values() if value]
    if not typed:
        return Post(causes)
    text = f"{causes}\n\nYou wrote:\n" + "\n".join(f"```\n{value}\n```" for value in typed)
    if fits(text) and not any("```" in value for value in typed):
        return Post(text)
    file = Upload("what-you-wrote.txt", "\n\n".join(typed).encode())
    return Post(f"{causes}\n\nWhat you wrote is attached.", file=file)
