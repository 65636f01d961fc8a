"""Turning typed lines into events and interactions."""

import logging
import re
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any

from platforms.content import Field, FieldErrors, Form, Later, Post, Private, Response, Suggestions
from platforms.emoji import qualified
from platforms.errors import PlatformError
from platforms.events import (
    Autocomplete,
    ChatMessage,
    Click,
    CommandCall,
    Connected,
    File,
    MessageDeleted,
    Place,
    Reacted,
    Reaction,
    ShortcutCall,
    Submission,
)
from platforms.protocol import Receiver
from platforms.terminal import files
from platforms.terminal.screen import Screen
from platforms.terminal.spec import YOU
from platforms.terminal.transcript import MESSAGE_ID, Mistake, Printout, Transcript, new_id

log = logging.getLogger(__name__)

HELP = {
    "/press N|LABEL": "Press a button, or pick from a menu",
    "/thread [N]": "Enter the thread under message N, or under the last answer",
    "/main": "Leave the thread",
    "/react EMOJI [N]": "Add your reaction, or take it back",
    "/attach PATH [TEXT]": "Send a file",
    "/edit N TEXT": "Change a message of yours",
    "/delete N": "Delete a message of yours",
    "/action LABEL [N]": "Use an action on a message",
    "/help": "Show this list",
    "/quit": "Leave",
}


def _first_word(text: str) -> tuple[str, str]:
    """Split text into its first word and the rest. Either may be empty."""
    parts = text.split(maxsplit=1)
    word = parts[0] if parts else ""
    rest = parts[1] if len(parts) > 1 else ""
    return word, rest


class Chat:
    """Reads each typed line, and sends it as a message or carries it out as a command."""

    def __init__(self, transcript: Transcript, screen: Screen, receiver: Receiver) -> None:
        self._transcript = transcript
        self._screen = screen
        self._receiver = receiver
        self._reactions: set[tuple[str, str]] = set()

    async def run(self) -> None:
        """Return when the person leaves."""
        commands = [f"/{group} {name}" for group, names in await self._usable() for name in names]
        async with self._screen.open([usage.split()[0] for usage in HELP] + commands):
            await self._receiver.receive(Connected())
            while True:
                try:
                    await self._handle_line(await self._screen.line())
                except EOFError:
                    return
                except Mistake as mistake:
                    await self._say(str(mistake))

    async def _handle_line(self, line: str) -> None:
        word, rest = _first_word(line.strip())
        try:
            if re.fullmatch(r"/[A-Za-z]+", word):
                await self._command(word[1:].lower(), rest)
            elif re.fullmatch(r"//[A-Za-z]+", word):
                await self._send(line.strip()[1:])
            elif word:
                await self._send(line.rstrip())
        except (EOFError, Mistake, BrokenPipeError):
            raise
        except PlatformError as error:
            raise Mistake(str(error)) from error
        except Exception as error:
            log.error("A line from the terminal was not taken: %s", type(error).__name__)
            raise Mistake(f"That did not go through ({type(error).__name__}). Try again.") from None

    async def _command(self, name: str, rest: str) -> None:
        match name:
            case "quit" | "exit":
                raise EOFError
            case "help":
                await self._help()
            case "main":
                self._transcript.here = Place(self._transcript.here.channel)
            case "thread":
                await self._enter_thread(rest)
            case "press" if rest:
                await self._press(rest)
            case "react" if rest:
                await self._react(*_first_word(rest))
            case "attach" if rest:
                file, text = files.attach(rest)
                await self._send(text, (file,))
            case "edit" if all(_first_word(rest)):
                await self._edit(*_first_word(rest))
            case "delete" if rest:
                message = self._users_message(rest)
                await self._receiver.receive(MessageDeleted(message.place.channel, message.id))
                self._transcript.remove(message.id)
            case "action":
                await self._shortcut(rest)
            case _ if any(command.group == name for command in self._receiver.commands):
                await self._call(name, *_first_word(rest))
            case _:
                usage = next((f"Type {u}." for u in HELP if u.split()[0] == f"/{name}"), "")
                raise Mistake(usage or f"There is no /{name}. See /help, or send it as //{name}.")

    async def _say(self, *lines: str) -> None:
        await self._screen.show(Printout(small_print=lines))

    async def _help(self) -> None:
        rows = HELP | {f"/{group} …": ", ".join(names) for group, names in await self._usable()}
        await self._say(*(f"{usage:<21}{meaning}" for usage, meaning in rows.items()))

    async def _usable(self) -> list[tuple[str, list[str]]]:
        """Each group, with the names of those of its commands that are of use here."""
        groups = []
        for group in dict.fromkeys(command.group for command in self._receiver.commands):
            here = self._transcript.here
            found = await self._interact(Autocomplete, here, group=group, name="", text="")
            if isinstance(found, Suggestions):
                groups.append((group, [option.value for option in found.options]))
        return groups

    async def _send(self, text: str, attached: tuple[File, ...] = ()) -> None:
        here = self._transcript.here
        now = datetime.now(UTC)
        message = ChatMessage(here, new_id(), YOU, text, now, to_me=True, files=attached)
        self._transcript.hear(message)
        await self._receiver.receive(message)

    def _users_message(self, number: str) -> ChatMessage:
        message = self._transcript.message(number)
        if message.own:
            raise Mistake(f"Message {number} is not yours. Use the number beside one of your own.")
        return message

    async def _edit(self, number: str, text: str) -> None:
        message = replace(self._users_message(number), text=text, edited_at=datetime.now(UTC))
        await self._receiver.receive(message)
        self._transcript.items[message.id].message = message

    async def _enter_thread(self, under: str) -> None:
        if not MESSAGE_ID.fullmatch(under):
            message = self._transcript.message(under)
            under = message.place.thread or message.id
        self._transcript.here = Place(self._transcript.here.channel, under)
        if self._screen.interactive:
            await self._say(f"/main leaves this thread, and /thread {under} returns at any time.")

    async def _react(self, typed: str, number: str) -> None:
        emoji = qualified(typed)
        if emoji is None:
            raise Mistake("Give one emoji, such as 👍 or :+1:.")
        message = self._transcript.message(number)
        active = (message.id, emoji) not in self._reactions
        await self._receiver.receive(
            Reacted(
                message.place.channel, message.id, Reaction(emoji, YOU), active, datetime.now(UTC)
            )
        )
        self._reactions ^= {(message.id, emoji)}
        if self._screen.interactive:
            await self._say(f"{'Added' if active else 'Removed'} {emoji}.")

    async def _press(self, choice: str) -> None:
        item, control = self._transcript.control(choice)
        place = item.message.place
        response = await self._interact(Click, place, action=control.action, value=control.value)
        if isinstance(response, Private) and response.replace and item.private:
            self._transcript.remove(item.message.id)
        await self._answer(response, place)

    async def _shortcut(self, typed: str) -> None:
        label, _, number = typed.rpartition(" ")
        if not number.isdecimal():
            label, number = typed, ""
        for shortcut in self._receiver.shortcuts:
            if shortcut.label.casefold() == label.strip().casefold():
                message = self._transcript.message(number)
                response = await self._interact(
                    ShortcutCall, message.place, action=shortcut.action, message=message
                )
                return await self._answer(response, message.place)
        labels = ", ".join(shortcut.label for shortcut in self._receiver.shortcuts)
        raise Mistake(f"Type /action LABEL [N], with one of: {labels}.")

    async def _call(self, group: str, name: str, text: str) -> None:
        attached: tuple[File, ...] = ()
        with_file = {(each.group, each.name) for each in self._receiver.commands if each.takes_file}
        if text and (group, name.lower()) in with_file:
            file, text = files.attach(text)
            attached = (file,)
        here = self._transcript.here
        response = await self._interact(
            CommandCall, here, group=group, name=name, text=text, files=attached
        )
        await self._answer(response, here)

    async def _interact(
        self,
        kind: type[Autocomplete | Click | CommandCall | ShortcutCall | Submission],
        place: Place,
        **details: Any,
    ) -> Response:
        call = kind(id=new_id(), place=place, person=YOU, **details)
        response = await self._receiver.interact(call)
        return await response.answer() if isinstance(response, Later) else response

    async def _answer(self, response: Response, place: Place) -> None:
        if isinstance(response, Form):
            response = await self._fill(response, place)
        if isinstance(response, Private) and response.post != Post():
            post = response.post
            saved = files.save(post.file) if post.file else None
            self._transcript.put(place, new_id(), post, saved, private=True)

    async def _fill(self, form: Form, place: Place) -> Response:
        """Ask for each field, then again for those that were refused."""
        await self._say(form.title)
        typed: dict[str, str] = {}
        asking = list(form.fields)
        while True:
            for field in asking:
                typed[field.name] = await self._ask(field, typed.get(field.name, field.value))
            response = await self._submit(form, place, typed)
            if not isinstance(response, FieldErrors):
                return response
            labels = {field.name: field.label for field in form.fields}
            await self._say(*(f"{labels.get(n, n)}: {why}" for n, why in response.errors.items()))
            asking = [field for field in form.fields if field.name in response.errors]
            # In a pipe, the next lines were not written as second tries.
            if not asking or not self._screen.interactive:
                raise Mistake("The form was not sent.")

    async def _ask(self, field: Field, value: str) -> str:
        options = "  ".join(f"[{n}] {option.label}" for n, option in enumerate(field.options, 1))
        if self._screen.interactive and (hints := list(filter(None, (field.hint, options)))):
            await self._say(*hints)
        typed = await self._screen.value(replace(field, value=value))
        if typed is None:
            raise Mistake("The form was not sent.")
        return typed

    async def _submit(self, form: Form, place: Place, typed: dict[str, str]) -> Response:
        values: dict[str, str] = {}
        attached: list[File] = []
        errors: dict[str, str] = {}
        for field in form.fields:
            text = typed[field.name]
            try:
                if field.required and not text.strip():
                    raise Mistake("This is required.")
                if field.kind == "file":
                    if text.strip():
                        attached.append(files.attach(text)[0])
                else:
                    values[field.name] = _chosen(field, text) if field.options and text else text
            except Mistake as mistake:
                errors[field.name] = str(mistake)
        if errors:
            return FieldErrors(errors)
        return await self._interact(
            Submission, place, action=form.action, values=values, files=tuple(attached)
        )


def _chosen(field: Field, typed: str) -> str:
    choices = {str(number): option for number, option in enumerate(field.options, 1)}
    choices |= {option.label.casefold(): option for option in field.options}
    choices |= {option.value.casefold(): option for option in field.options}
    if option := choices.get(typed.strip().casefold()):
        return option.value
    raise Mistake(f"Pick one of: {', '.join(option.label for option in field.options)}.")
