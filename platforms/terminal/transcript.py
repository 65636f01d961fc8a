"""What has been said since the start, and what of it the person has yet to see."""

import asyncio
import re
import secrets
from collections.abc import Iterator
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path

from platforms.content import Post
from platforms.events import ChatMessage, Person, Place

MESSAGE_ID = re.compile(r"t[0-9a-f]{12}")
STOP = "Stop"


class Mistake(Exception):
    """What was typed cannot be done. The message says what to type instead."""


def new_id() -> str:
    """Make a message ID. It is random, as the bot keeps IDs that a new start must not reuse."""
    return "t" + secrets.token_hex(6)


@dataclass(frozen=True)
class Control:
    """A button, or one option of a menu."""

    label: str
    action: str
    value: str = ""
    menu: str = ""


@dataclass(eq=False)
class Item:
    """A message in the transcript, and how it was last printed."""

    message: ChatMessage
    post: Post = field(default_factory=Post)
    private: bool = False
    file: Path | None = None
    number: int | None = None
    """Given when it is first shown. A private answer never has one."""
    shown: tuple[str, Path | None] | None = None

    @property
    def is_preview(self) -> bool:
        return not self.private and any(button.label == STOP for button in self.post.buttons)

    @property
    def controls(self) -> list[Control]:
        return [Control(button.label, button.action) for button in self.post.buttons] + [
            Control(option.label, menu.action, option.value, menu.label)
            for menu in self.post.menus
            for option in menu.options
        ]


@dataclass(frozen=True)
class Printout:
    """One thing to print."""

    heading: str = ""
    elsewhere: str = ""
    """Where it was said, if the person is not there."""
    text: str = ""
    small_print: tuple[str, ...] = ()
    controls: str = ""


class Transcript:
    def __init__(self, channel: str, bot_name: str) -> None:
        self.bot = Person("bot", bot_name, is_bot=True)
        self.here = Place(channel)
        self.items: dict[str, Item] = {}
        self.changed = asyncio.Event()
        self.count = 0
        self._unseen: dict[str, Item] = {}
        self._reaction_is_new: dict[tuple[str, str], bool] = {}
        # Numbers are never reused: a card that arrives while `/press 1` is typed must not take it.
        self._controls: dict[tuple[Item, Control], int] = {}

    def hear(self, message: ChatMessage) -> None:
        """Add a message that the person typed."""
        self.count += 1
        self.items[message.id] = Item(message, number=self.count)

    def put(
        self, place: Place, id: str, post: Post, file: Path | None, *, private: bool = False
    ) -> None:
        """Add or change one of the bot's posts."""
        now = datetime.now(UTC)
        item = self.items.get(id)
        sent_at = item.message.sent_at if item else now
        edited_at = now if item else None
        message = ChatMessage(place, id, self.bot, post.text, sent_at, edited_at, own=True)
        item = item or Item(message, private=private)
        item.message = message
        item.post = post
        item.file = file
        self.items[id] = self._unseen[id] = item
        self.changed.set()

    def remove(self, id: str) -> None:
        self.items.pop(id, None)
        self._unseen.pop(id, None)
        self.changed.set()

    def react(self, id: str, emoji: str, active: bool) -> None:
        if active:
            self._reaction_is_new.setdefault((id, emoji), True)
            self.changed.set()
        else:
            self._reaction_is_new.pop((id, emoji), None)

    def previews(self) -> list[Item]:
        return [item for item in self._unseen.values() if item.is_preview]

    def news(self) -> list[Printout]:
        """What there is to print. Each thing is returned once."""
        self.changed.clear()
        return [*self._reaction_printouts(), *self._post_printouts()]

    def _reaction_printouts(self) -> Iterator[Printout]:
        for id, emoji in [reaction for reaction, new in self._reaction_is_new.items() if new]:
            self._reaction_is_new[id, emoji] = False
            item = self.items.get(id)
            target = f"message {item.number}" if item and item.number else "an earlier message"
            yield Printout(small_print=(f"{self.bot.name} reacted with {emoji} to {target}.",))

    def _post_printouts(self) -> Iterator[Printout]:
        for item in [item for item in self._unseen.values() if not item.is_preview]:
            del self._unseen[item.message.id]
            fresh = any((item, control) not in self._controls for control in item.controls)
            if item.shown == (item.post.text, item.file):
                if fresh:
                    yield Printout(controls=self._number_controls(item))
                continue
            if not item.private and item.number is None:
                self.count += 1
                item.number = self.count
            heading = f"{item.number} {self.bot.name}{' (edited)' if item.shown else ''}"
            item.shown = (item.post.text, item.file)
            saved = f"Saved as {item.file}" if item.file else ""
            yield Printout(
                "" if item.private else heading,
                "" if item.message.place == self.here else self.name_of(item.message.place),
                item.post.text,
                tuple(filter(None, (saved, item.post.footer))),
                self._number_controls(item),
            )

    def _number_controls(self, item: Item) -> str:
        rows: dict[str, list[str]] = {}
        for control in item.controls:
            number = self._controls.setdefault((item, control), len(self._controls) + 1)
            row = rows.setdefault(control.menu, [f"{control.menu}:"] if control.menu else [])
            row.append(f"[{number}] {control.label}")
        return "\n".join("  ".join(row) for row in rows.values())

    def name_of(self, place: Place) -> str:
        if place.thread is None:
            return "main"
        parent = self.items.get(place.thread)
        return f"thread {parent.number if parent and parent.number else place.thread}"

    def message(self, number: str) -> ChatMessage:
        """The message with this number. Without a number, the last answer."""
        shown = {str(item.number): item for item in self.items.values() if item.number}
        if number:
            if number not in shown:
                raise Mistake(f"There is no message {number}. Use the number beside a message.")
            return shown[number].message
        answers = [item.message for item in shown.values() if item.message.own]
        if not answers:
            raise Mistake("There is no answer yet. Give the number beside a message.")
        return ([answer for answer in answers if answer.place == self.here] or answers)[-1]

    def control(self, choice: str) -> tuple[Item, Control]:
        """The control with this number, else the newest with this label, preferably here."""
        newest_first = reversed(self.items.values())
        items = sorted(newest_first, key=lambda item: item.message.place != self.here)
        offered = [
            (item, control)
            for item in items
            for control in item.controls
            if item.is_preview or (item, control) in self._controls
        ]
        numbered = choice.isdecimal()
        for pair in offered:
            name = str(self._controls.get(pair)) if numbered else pair[1].label
            if name.casefold() == choice.casefold():
                return pair
        raise Mistake(f"There is no button {choice} to press. It may have expired.")
