"""Handles commands, clicks and forms.

Each is read from its own payload alone, so controls keep working after a restart.
"""

import asyncio
import logging
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from typing import Any

from platforms.content import (
    MAX_MENTIONS,
    Button,
    FieldErrors,
    Form,
    Later,
    Post,
    Private,
    Response,
    Suggestions,
    Upload,
)
from platforms.discord import commands
from platforms.discord.api import Json
from platforms.discord.directory import BoundedDict, Directory, display_name
from platforms.discord.incoming import file_of, mentioned_in, message_of, readable, unnamed_in
from platforms.discord.outgoing import FILE_UPLOAD, SELECT, TEXT_INPUT, action_of, fits
from platforms.discord.responder import AUTOCOMPLETE, COMMAND, COMPONENT, Responder
from platforms.errors import PlatformError
from platforms.events import Autocomplete, Click, CommandCall, ShortcutCall, Submission
from platforms.parts import parts_of
from platforms.protocol import Platform, Receiver

log = logging.getLogger(__name__)

DEFER_SECONDS = 2.0
"""How much of Discord's three seconds the receiver gets before the answer is deferred."""
NAMING_SECONDS = 5.0
HELD_FORM = "discord-form:"
FAILED = Private(Post("That did not work. Please try again."))
EXPIRED = Private(Post("This has expired. Please start again."))


class Interactions:
    """Passes interactions to the receiver, and shows what it answers."""

    def __init__(self, platform: Platform, directory: Directory, receiver: Receiver) -> None:
        self._platform = platform
        self._directory = directory
        self._receiver = receiver
        self._held_forms: BoundedDict[str, Form] = BoundedDict(100)

    async def serve(self, data: Json) -> None:
        """Handle one interaction, and defer its answer if the receiver is slow."""
        responder = Responder(self._directory.api, data)
        asking = asyncio.create_task(self._ask(data, responder))
        try:
            await asyncio.wait([asking], timeout=DEFER_SECONDS)
            if not asking.done():
                await responder.defer()
            await self._give(await asking, data, responder)
        except Exception as error:
            cause = error if isinstance(error, PlatformError) else type(error).__name__
            log.warning("Could not answer an interaction: %s", cause)
        finally:
            asking.cancel()

    async def _ask(self, data: Json, responder: Responder) -> Response:
        """Get the receiver's response. If that fails after a deferral, respond with `FAILED`."""
        try:
            return await self._pass_to_receiver(data)
        except Exception as error:
            # Left unacknowledged, Discord itself tells the person that it failed.
            if not responder.acknowledged:
                raise
            log.error("An interaction was not stored: %s", type(error).__name__)
            return FAILED

    async def _give(self, response: Response, data: Json, responder: Responder) -> None:
        """Show a response in the way that the interaction still allows."""
        if data["type"] == AUTOCOMPLETE:
            await responder.suggest(response.options if isinstance(response, Suggestions) else ())
            return
        match response:
            case Form() if responder.can_open_form:
                await responder.open(response)
            case Form():
                # Only the first response may be a form, so a late one waits behind a button.
                action = HELD_FORM + data["id"]
                self._held_forms[action] = response
                offer = Post("The form is ready.", buttons=(Button("Open", action, "primary"),))
                await responder.show([offer])
            case FieldErrors(errors):
                await self._give(Private(_refusal(errors, _values(data["data"]))), data, responder)
            case Later():
                await responder.defer()
                await self._give(await _late_answer(response), data, responder)
            case Private(post, replace):
                await responder.show(parts_of(post, self._platform), replace=replace)
            case _:
                await responder.finish()

    async def _pass_to_receiver(self, data: Json) -> Response:
        """Translate an interaction's payload, and return the receiver's response to it."""
        directory = self._directory
        details = data["data"]
        guild = data.get("guild_id")
        member = data.get("member")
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
            action = details["custom_id"]
            values = _values(details)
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
            await self._learn_names(unnamed_in(used.text, directory), guild)
            text = readable(used.text, directory)
            people = mentioned_in(used.text, directory)
            return await interact(CommandCall(**origin, text=text, files=files, mentioned=people))
        if not used.is_typing_name:
            return await interact(Autocomplete(**origin, text=used.text))
        origin["name"] = ""
        names = await interact(Autocomplete(**origin, text=used.name))
        if used.name or not isinstance(names, Suggestions):
            return names
        rest = {each.name for each in commands.overflow(self._receiver.commands, used.group)}
        return Suggestions(tuple(option for option in names.options if option.value in rest))

    async def _learn_names(self, ids: Sequence[str], guild: str | None) -> None:
        """Look up those whom a command's text mentions, since Discord may send only their IDs.

        An ID whose name does not come in time stays as it is.
        """

        async def learn(id: str) -> None:
            with suppress(PlatformError):
                if not (await self._directory.person({"id": id}, guild)).name:
                    await self._directory.name_of(id)

        with suppress(TimeoutError):
            async with asyncio.timeout(NAMING_SECONDS):
                await asyncio.gather(*map(learn, ids[:MAX_MENTIONS]))


async def _late_answer(later: Later) -> Private:
    try:
        return await later.answer()
    except Exception as error:
        log.error("A late answer failed: %s", type(error).__name__)
        return FAILED


def _inputs(parent: Json) -> Iterator[Json]:
    """Yield the fields of a submitted form, which Discord wraps in rows and labels."""
    children = [parent["component"]] if "component" in parent else parent.get("components", ())
    for child in children:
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
    """Show a form's errors with what was typed, since Discord has closed the form."""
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
