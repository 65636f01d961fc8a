"""Follow-ups: automations that wake the agent once, in the conversation where they were asked.

Its run may set it again, so one row and one Cancel button stand for the whole errand.
"""

from datetime import timedelta
from zoneinfo import ZoneInfo

from bot.base.refusal import FORBIDDEN, Refusal
from bot.base.times.phrases import parse_when
from bot.base.times.schedule import Schedule
from bot.base.times.timing import ScheduleError
from bot.base.wording import linked, literal
from bot.features.schedules.automations import new_run, obstacle_to, open_runs, set_author
from bot.kernel import posts
from bot.kernel.agents import Agent, Caller
from platforms.parts import shorten
from store import conversations, messages, runs
from store.engine.transaction import Transaction
from store.features import automations, triggers
from store.features.automations import REPLY, Automation
from store.run_kinds import FOLLOW_UP, WATCH
from store.tables import Conversation, Message

LASTS = timedelta(days=30)
MOST_WAKINGS = 20
MOST_FOR_PERSON = 20
MAX_NAME = 70


def create(tx: Transaction, agent: Agent, here: Conversation, author: Caller) -> Automation:
    """Make a follow-up, which `arm` must then fill in."""
    if automations.count_follow_ups(tx, agent.id, author.id) >= MOST_FOR_PERSON:
        raise Refusal(
            f"{literal(author.label)} has {MOST_FOR_PERSON} follow-ups waiting already. They can "
            "cancel one in `/roost automations`."
        )
    follow_up = Automation(
        agent_id=agent.id,
        conversation_id=here.id,
        is_follow_up=True,
        quiet=True,
        created_at=tx.now,
        resumed_at=tx.now,
    )
    set_author(follow_up, author)
    return automations.add(tx, follow_up)


def arm(
    tx: Transaction, follow_up: Automation, prompt: str, when: str, zone: ZoneInfo, *, watch: bool
) -> None:
    """Have it wait for a time, for replies, or for both. With no time, it is due when it lapses."""
    here = conversations.get(tx, follow_up.conversation_id)
    if watch and here.person:
        raise Refusal("Nobody else can reply in a DM. Give `when`, or ask in the thread to watch.")
    if not when and not watch:
        raise Refusal("Give `when`, `watch`, or both.")
    lapses = follow_up.created_at + LASTS
    try:
        schedule = parse_when(when, zone, tx.now) if when else Schedule(zone, at=lapses)
    except ScheduleError as error:
        raise Refusal(literal(str(error))) from None
    if schedule.kind != "once" or not schedule.at:
        raise Refusal("A follow-up comes once. For work that repeats, use roost_save_automation.")
    if schedule.at > lapses:
        raise Refusal(
            f"A follow-up lasts {LASTS.days} days, so this one until "
            f"{lapses.astimezone(zone):%F %H:%M}. Later needs an automation or a reminder."
        )
    follow_up.name = shorten(" ".join(prompt.split()), MAX_NAME)
    follow_up.prompt = prompt
    follow_up.schedule = schedule.to_json()
    follow_up.when = f"{schedule.at.astimezone(schedule.zone):%F %H:%M}" if when else ""
    follow_up.trigger = REPLY if watch else ""
    follow_up.deleted_at = None
    automations.set_due(tx, follow_up, schedule.at)


def require_unfinished(follow_up: Automation, requester: str) -> None:
    """Refuse to set one again that was cancelled, or whose author has been purged."""
    if follow_up.paused or follow_up.author != requester:
        raise Refusal("This follow-up has been cancelled.", FORBIDDEN)


def wakings_left(tx: Transaction, follow_up: Automation) -> int:
    return MOST_WAKINGS - len(automations.history(tx, follow_up.id, MOST_WAKINGS))


def is_woken_by(follow_up: Automation, message: Message) -> bool:
    """Its author's own messages are answered by the chat, and are no reply to them."""
    is_here = message.conversation_id == follow_up.conversation_id
    return is_here and message.role in ("person", "bot") and message.author != follow_up.author


def catch_up(tx: Transaction, agent: Agent, follow_up: Automation, seen_until: int) -> None:
    """Wake one that watches, if replies came while the run that set it was at work."""
    if follow_up.trigger and triggers.has_replies(tx, follow_up, after=seen_until):
        wake(tx, agent, follow_up, WATCH)


def on_due(tx: Transaction, agent: Agent, follow_up: Automation) -> None:
    if not follow_up.when:
        give_up(tx, agent, follow_up, f"It has watched for {LASTS.days} days.")
        return
    # Once replies have had a hand in its prompt, it never regains its author's rights.
    earlier = automations.history(tx, follow_up.id, MOST_WAKINGS)
    wake(tx, agent, follow_up, WATCH if any(run.kind == WATCH for run in earlier) else FOLLOW_UP)


def wake(tx: Transaction, agent: Agent, follow_up: Automation, kind: str) -> None:
    """Queue its run and stop it waiting, or end it if it can no longer run."""
    if obstacle := obstacle_to(tx, agent, follow_up):
        give_up(tx, agent, follow_up, obstacle)
        return
    run = new_run(tx, agent, follow_up)
    run.kind = kind
    run.by_owner &= kind == FOLLOW_UP
    runs.enqueue(tx, run)
    automations.set_due(tx, follow_up, None)


def give_up(tx: Transaction, agent: Agent, follow_up: Automation, why: str) -> None:
    """End it and tell its author, who would otherwise go on waiting to hear.

    They are not shown its prompt, which may repeat what they can no longer read.
    """
    follow_up.deleted_at = tx.now
    automations.set_due(tx, follow_up, None)
    here = conversations.get(tx, follow_up.conversation_id)
    asked = f"A follow-up that you asked for on {follow_up.created_at.astimezone(agent.zone):%F}"
    root = messages.get(tx, here.parent_message_id) if here.parent_message_id else None
    posts.tell(
        tx, agent, follow_up.author, f"{linked(asked, root.link if root else '')} has ended. {why}"
    )


def end_if_done(tx: Transaction, follow_up: Automation) -> None:
    if not follow_up.next_due_at and not open_runs(tx, follow_up):
        follow_up.deleted_at = follow_up.deleted_at or tx.now
