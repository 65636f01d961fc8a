"""Posts each reminder that is due, and acts on its Done and Snooze.

The post's delivery holds a copy of the reminder, so its buttons outlive the reminder's row.
"""

from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

from pydantic import BaseModel

from bot.base.refusal import FORBIDDEN, Refusal
from bot.base.times.schedule import Schedule
from bot.base.wording import linked, literal, unmasked
from bot.features.reminders.reminders import NewReminder, cancel_button, create, schedule_of
from bot.kernel import posts, timers
from bot.kernel.access import refusing
from bot.kernel.access.addressing import Named, is_served, record_post
from bot.kernel.agents import Agent
from bot.kernel.call import EXPIRED, Call, action
from bot.kernel.roost import Roost
from platforms.content import Button, Post, Response
from platforms.ids import PersonId
from store import conversations, messages, outbox
from store.engine import snapshots
from store.engine.columns import new_id
from store.engine.database import briefly
from store.engine.transaction import Transaction
from store.features import reminders
from store.features.reminders import REMINDERS, Reminder
from store.tables import Delivery

NAME = "the reminders"
SUBJECT = "reminder"
DONE = "reminder_done"
SNOOZE = "reminder_snooze"
SNOOZE_FOR = timedelta(hours=1)
LATE_AFTER = timedelta(minutes=10)
MOST_AT_ONCE = 10

Likeness = tuple[str | None, str, str, frozenset[str]]
"""What a reminder and its posts share: their conversation, text, author and people."""


class Fired(BaseModel):
    """One firing of a reminder, as its delivery stores it."""

    text: str
    author: Named
    people: list[Named]
    link: str
    zone: str
    repeating_id: int | None
    footer: str = ""
    is_closed: bool = False

    @property
    def markdown(self) -> str:
        asked = linked("Asked", self.link) if self.link.startswith("http") else "Asked"
        return f"{_headline(self.text)}\n\n{asked} by {literal(self.author.name)}."


def _headline(text: str) -> str:
    return f"⏰ **Reminder:** {unmasked(text)}"


async def serve(roost: Roost) -> None:
    await timers.serve(roost, NAME, tick, REMINDERS)


def tick(tx: Transaction, agent: Agent) -> datetime | None:
    """Post a few of the agent's due reminders, and return when to go on.

    The times that a repeating one has missed make one post.
    """
    found = reminders.needing_attention(tx, agent.id, MOST_AT_ONCE)
    for reminder in briefly(found):
        schedule, due = schedule_of(reminder), reminder.due_at
        timer_id = f"reminder-{reminder.id}"
        if due > tx.now:
            reminders.set_due(tx, reminder, timers.corrected(tx, timer_id, schedule, due))
            continue
        if not is_served(agent, conversations.get(tx, reminder.conversation_id)):
            _return_to_author(tx, agent, reminder)
            continue
        is_its_turn = schedule.kind == "once" or timers.take_turn(tx, timer_id, schedule, due)
        if is_its_turn and not refusing.why_blocked(tx, agent, reminder.author):
            _post(tx, reminder, schedule)
        _plan_next(tx, reminder, tx.now)
    return tx.now if len(found) > 1 else reminders.next_due(tx, agent.id)


def _post(tx: Transaction, reminder: Reminder, schedule: Schedule) -> None:
    fired = Fired(
        text=reminder.text,
        author=Named(reminder.author, reminder.author_name),
        people=[Named(*each) for each in reminder.people],
        link=reminder.link,
        zone=schedule.zone.key,
        repeating_id=None if schedule.kind == "once" else reminder.id,
    )
    if tx.now - reminder.due_at > LATE_AFTER:
        fired.footer = (
            f"Late: it was due {reminder.due_at.astimezone(schedule.zone):%a %F %H:%M %Z}"
        )
    there = conversations.get(tx, reminder.conversation_id)
    message = record_post(tx, there, fired.author, fired.markdown)
    payload = fired.model_dump(mode="json")
    delivery = outbox.want(tx, there, SUBJECT, new_id(), payload=payload, message_id=message.id)
    outbox.pace(tx, delivery, there)


def _return_to_author(tx: Transaction, agent: Agent, reminder: Reminder) -> None:
    cause = "The place where you set this reminder is gone, so it comes here and will not repeat."
    posts.tell(tx, agent, reminder.author, f"{_headline(reminder.text)}\n\n{cause}")
    reminders.remove(tx, reminder)


def last_posted(tx: Transaction) -> dict[Likeness, datetime]:
    """When each reminder was last posted, for `skip_posted` on a backup of this data."""
    found = {}
    for post in sorted(snapshots.every(tx, Delivery, subject=SUBJECT), key=lambda each: each.id):
        if post.payload and post.message_id and outbox.parts(tx, post.id):
            fired = Fired.model_validate(post.payload)
            people = frozenset(person.id for person in fired.people)
            likeness = post.conversation_id, fired.text, fired.author.id, people
            found[likeness] = messages.get(tx, post.message_id).sent_at
    return found


def skip_posted(tx: Transaction, posted: dict[Likeness, datetime]) -> None:
    """Move a backup's reminders past the times at which they have been posted since."""
    for reminder in snapshots.every(tx, Reminder):
        people = frozenset(id for id, _ in reminder.people)
        at = posted.get((reminder.conversation_id, reminder.text, reminder.author, people))
        if at and at >= reminder.due_at:
            _plan_next(tx, reminder, at)


def _plan_next(tx: Transaction, reminder: Reminder, after: datetime) -> None:
    if following := schedule_of(reminder).next_after(after):
        reminders.set_due(tx, reminder, following)
    else:
        reminders.remove(tx, reminder)


def render(roost: Roost, tx: Transaction, delivery: Delivery) -> Post:
    fired = Fired.model_validate(delivery.payload)
    buttons = []
    if not fired.is_closed:
        buttons.append(Button("Done", action(DONE, delivery.subject_id), "primary"))
        buttons.append(Button("Snooze", action(SNOOZE, delivery.subject_id)))
    if fired.repeating_id:
        buttons.append(cancel_button(fired.repeating_id))
    mentions = tuple(PersonId(person.id).native for person in fired.people)
    return Post(fired.markdown, fired.footer, tuple(buttons), mentions=mentions)


def done_button(call: Call) -> Response:
    delivery, fired = _clicked(call)
    _close(call, delivery, fired, f"Marked done by {call.caller.label}")
    return None


def snooze_button(call: Call) -> Response:
    """Have it come again in an hour, for the same people."""
    delivery, fired = _clicked(call)
    zone, until = ZoneInfo(fired.zone), call.tx.now + SNOOZE_FOR
    there = conversations.get(call.tx, delivery.conversation_id or "")
    wanted = NewReminder(fired.text, Schedule(zone, at=until), fired.people, place="")
    create(call.tx, call.agent, there, fired.author, wanted, fired.link)
    verdict = f"Snoozed by {call.caller.label} until {until.astimezone(zone):%H:%M %Z}"
    _close(call, delivery, fired, verdict)
    return None


def _clicked(call: Call) -> tuple[Delivery, Fired]:
    """The firing whose button was clicked, if it is still open and the caller has a part in it."""
    delivery = outbox.find(call.tx, SUBJECT, call.text)
    if not delivery or not delivery.payload or not call.can_see(delivery.conversation_id or ""):
        raise Refusal(EXPIRED)
    fired = Fired.model_validate(delivery.payload)
    involved = [person.id for person in (fired.author, *fired.people)]
    if not call.caller.owner and call.caller.id not in involved:
        raise Refusal("Only the people in this reminder, or an owner, can do that.", FORBIDDEN)
    if fired.is_closed:
        raise Refusal(f"That reminder has been dealt with. {literal(fired.footer)}.")
    return delivery, fired


def _close(call: Call, delivery: Delivery, fired: Fired, verdict: str) -> None:
    fired.is_closed = True
    fired.footer = verdict
    there = conversations.get(call.tx, delivery.conversation_id or "")
    outbox.want(call.tx, there, SUBJECT, delivery.subject_id, payload=fired.model_dump(mode="json"))
