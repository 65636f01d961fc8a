"""Setting, listing and cancelling reminders, whether a tool or a command asks."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from zoneinfo import ZoneInfo

from bot.base.numbers import typed_number
from bot.base.refusal import FORBIDDEN, NOT_FOUND, Refusal
from bot.base.times.phrases import parse_when
from bot.base.times.schedule import Schedule
from bot.base.times.timing import ScheduleError
from bot.base.wording import excerpt, literal
from bot.kernel.access.addressing import Addressing, Named, has_same_readers, label_of, names_of
from bot.kernel.agents import Agent
from bot.kernel.call import action
from bot.runs import fairness
from platforms.content import Button
from store import conversations
from store.engine.transaction import Transaction
from store.features import reminders
from store.features.reminders import Reminder
from store.reach import Reach
from store.tables import Conversation

CANCEL = "cancel_reminder"
MAX_TEXT = 2_000
MAX_FOR_PERSON = 50


@dataclass(frozen=True)
class NewReminder:
    """A reminder whose time and people have been read, and that is yet to be stored."""

    text: str
    schedule: Schedule
    people: Sequence[Named]
    place: str


@dataclass(frozen=True)
class Viewer:
    """Someone who lists or cancels reminders."""

    id: str
    is_owner: bool
    here: Conversation
    reach: Reach
    in_private: bool
    """Nobody else sees the answer, so it may show those that they wrote anywhere."""

    def may_see(self, tx: Transaction, reminder: Reminder) -> bool:
        is_theirs = reminder.author == self.id or reminder.notifies(self.id)
        if reminder.agent_id != self.here.agent_id or not (is_theirs or self.is_owner):
            return False
        if reminder.author == self.id and self.in_private:
            return True
        there = conversations.get(tx, reminder.conversation_id)
        return has_same_readers(there, self.here) or (is_theirs and self.reach.covers(there))


def read_time(when: str, zone: ZoneInfo, now: datetime) -> Schedule:
    try:
        return parse_when(when, zone, now)
    except ScheduleError as error:
        raise Refusal(literal(str(error))) from None


async def prepare(
    addressing: Addressing, text: str, schedule: Schedule, names: Sequence[str]
) -> NewReminder:
    """Check the text and find the people. With no names, it is for the asker."""
    if not 0 < len(text := text.strip()) <= MAX_TEXT:
        raise Refusal(f"Say what the reminder is for, in at most {MAX_TEXT:,} characters.")
    here = await addressing.address("here")
    people = await addressing.people(names, here)
    return NewReminder(text, schedule, people or [addressing.asker], here.label)


def needs_editor(here: Conversation, wanted: NewReminder) -> bool:
    """Whether it would post again and again before others, as an automation does."""
    return wanted.schedule.kind != "once" and not here.person


def create(
    tx: Transaction, agent: Agent, here: Conversation, author: Named, wanted: NewReminder, link: str
) -> Reminder:
    if reminders.count_by(tx, here.agent_id, author.id) >= MAX_FOR_PERSON:
        raise Refusal(
            f"{literal(author.name)} already has {MAX_FOR_PERSON} reminders. Cancel one first.",
            "LIMIT",
        )
    if not here.person and fairness.times_too_many(tx, agent, author.id, "reminder"):
        raise Refusal(
            f"A member can set {fairness.MOST_IN_A_DAY} reminders in channels in a day. "
            "Try again tomorrow.",
            "LIMIT",
        )
    reminder = Reminder(
        agent_id=here.agent_id,
        conversation_id=here.id,
        text=wanted.text,
        author=author.id,
        author_name=author.name,
        people=[list(person) for person in wanted.people],
        link=link,
        schedule=wanted.schedule.to_json(),
    )
    # A time that has passed since it was read fires at once.
    return reminders.add(tx, reminder, wanted.schedule.next_after(tx.now) or tx.now)


def visible(tx: Transaction, viewer: Viewer) -> list[Reminder]:
    return [each for each in reminders.coming(tx, viewer.here.agent_id) if viewer.may_see(tx, each)]


def cancel(tx: Transaction, viewer: Viewer, number: str) -> str:
    """Cancel a reminder, and say so. Someone who is only named in it is just left out."""
    id = typed_number(number)
    reminder = reminders.find(tx, id) if id else None
    if not reminder or reminder.agent_id != viewer.here.agent_id:
        raise Refusal("There is no such reminder. It may have fired or been cancelled.", NOT_FOUND)
    if not viewer.may_see(tx, reminder):
        raise Refusal("Only the people in a reminder, or an owner, can cancel it.", FORBIDDEN)
    about = f"the reminder “{excerpt(reminder.text)}”"
    if viewer.is_owner or reminder.author == viewer.id:
        reminders.remove(tx, reminder)
        return f"Cancelled {about}."
    reminders.leave_out(tx, reminder, viewer.id)
    return f"You are no longer in {about}."


def schedule_of(reminder: Reminder) -> Schedule:
    return Schedule.from_json(reminder.schedule)


def time_of(reminder: Reminder) -> str:
    """When it fires, in plain words."""
    schedule = schedule_of(reminder)
    due = f"{reminder.due_at.astimezone(schedule.zone):%A %F at %H:%M}"
    if schedule.kind == "once":
        return f"on {due} ({schedule.zone.key})"
    return f"{schedule.describe()}, next on {due}"


def describe(tx: Transaction, reminder: Reminder, place: str = "") -> str:
    """Its people, time, place and text, as Markdown.

    With a `place` it is a new one's confirmation, whose button makes its number needless.
    """
    number = "" if place else f" {reminder.id}"
    place = place or label_of(tx, conversations.get(tx, reminder.conversation_id))
    return (
        f"Reminder{number} for {literal(names_of(reminder.people))}, {time_of(reminder)}, "
        f"in {literal(place)}: {excerpt(reminder.text, 200)}"
    )


def cancel_button(id: int) -> Button:
    return Button("Cancel reminder", action(CANCEL, id))
