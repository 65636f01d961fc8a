"""Starts automations from events: a message in a channel, or a webhook's delivery."""

from datetime import datetime, timedelta

from bot.base.wording import literal
from bot.features.schedules import follow_ups
from bot.features.schedules.automations import may_run, new_run, place_of, schedule_of
from bot.kernel import posts
from bot.kernel.agents import Agent
from bot.kernel.roost import Roost
from bot.runs import fairness
from platforms.content import Post
from platforms.parts import shorten
from store import conversations, messages, runs
from store.engine.columns import new_id
from store.engine.transaction import Transaction
from store.features import automations, triggers
from store.features.automations import Automation
from store.features.triggers import TriggerEvent
from store.messages import PostKey
from store.run_kinds import TRIGGER, WATCH
from store.tables import Conversation, Message, Run

RUNS_PER_HOUR = 20
HOUR = timedelta(hours=1)


def on_message(roost: Roost, tx: Transaction, conversation: Conversation, message: Message) -> bool:
    """Start the automations that a new message triggers.

    Returns True if one is sure to deal with it now, so that the chat need not answer it too.
    """
    if not (listening := triggers.listening(tx, conversation)):
        return False
    agent = roost.agents[conversation.agent_id]
    # The chat still answers a reply that wakes a follow-up, which lacks its writer's rights.
    for each in listening:
        if each.is_follow_up and each.next_due_at and follow_ups.is_woken_by(each, message):
            follow_ups.wake(tx, agent, each, WATCH)
    matching = [each for each in listening if not each.is_follow_up and _fits(each, message)]
    return _trigger(tx, agent, conversation, message, matching)


def _trigger(
    tx: Transaction,
    agent: Agent,
    conversation: Conversation,
    message: Message,
    matching: list[Automation],
) -> bool:
    """Returns True if one that picks messages by their words will answer this one."""
    if not matching or not _may_trigger(tx, conversation, message):
        return False
    will_answer = False
    if _is_past_share(tx, agent, conversation, message):
        return False
    for automation in matching:
        if may_run(tx, agent, automation):
            event = TriggerEvent(
                automation_id=automation.id, message_id=message.id, received_at=tx.now
            )
            has_started = accept(tx, agent, automation, event)
            will_answer |= has_started and bool(automation.words) and not automation.quiet
    return will_answer


def accept(tx: Transaction, agent: Agent, automation: Automation, event: TriggerEvent) -> bool:
    """Store an event and queue its run. Returns False if it must wait, to be gathered."""
    others_wait = bool(triggers.ids_in(tx, automation.id, None))
    triggers.add(tx, automation, event)
    if not (free_at := _next_free_time(tx, automation)):
        _start(tx, agent, automation)
    elif not others_wait:
        _say_it_is_held(tx, automation, free_at)
    return not free_at


def start_gathered(tx: Transaction, agent: Agent) -> datetime | None:
    """Start one run for each automation's waiting events, and return when more may start."""
    later = []
    for automation in triggers.with_waiting_events(tx, agent.id):
        if free_at := _next_free_time(tx, automation):
            later.append(free_at)
        elif may_run(tx, agent, automation):
            _start(tx, agent, automation)
    return min(later, default=None)


def batch_of(run: Run) -> str:
    """The batch of a triggered run's events. It ends its task, so that a Retry has it too."""
    return run.task.rpartition("\n")[2]


def _fits(automation: Automation, message: Message) -> bool:
    if automation.sender:
        is_sender = message.author == automation.sender
    elif automation.sender_name:
        # Only a bot is known by its name alone, since any person can take a name.
        has_name = message.author_name.casefold() == automation.sender_name.casefold()
        is_sender = has_name and message.role == "bot"
    else:
        is_sender = message.role in ("person", "bot")
    text = message.text.casefold()
    return is_sender and all(word in text for word in automation.words.casefold().split())


def _may_trigger(tx: Transaction, conversation: Conversation, message: Message) -> bool:
    """False in a private or muted place, for talk with the agent, and for a reply to a trigger."""
    if conversation.setting != "channel" or conversation.muted:
        return False
    if conversation.parent_id and conversation.engaged and message.role == "person":
        return False
    cited = (messages.behind(tx, PostKey(conversation.platform, *cite)) for cite in message.cites)
    answered = [each.id for each in cited if each]
    if conversation.parent_message_id:
        answered.append(conversation.parent_message_id)
    return not triggers.is_reply_to_triggered_run(tx, conversation, answered)


def _is_past_share(tx: Transaction, agent: Agent, here: Conversation, message: Message) -> bool:
    """Whether a member has triggered too much today, which would use up everyone's hourly runs."""
    if message.role != "person":
        return False
    too_many = fairness.times_too_many(tx, agent, message.author, "trigger")
    if too_many == 1:
        text = (
            f"{literal(message.author_name or 'Someone')} has set off automations "
            f"{fairness.MOST_IN_A_DAY} times within a day. Until that day is over, their messages "
            "start no more."
        )
        posts.show(tx, here, Post(text))
    return too_many > 0


def _next_free_time(tx: Transaction, automation: Automation) -> datetime | None:
    """When the automation may run again, if it has had its runs for this hour."""
    newest = automations.history(tx, automation.id, RUNS_PER_HOUR, until=tx.now)
    if len(newest) < RUNS_PER_HOUR or newest[-1].queued_at + HOUR <= tx.now:
        return None
    return newest[-1].queued_at + HOUR


def _say_it_is_held(tx: Transaction, automation: Automation, until: datetime) -> None:
    local = until.astimezone(schedule_of(automation).zone)
    text = (
        f"**{literal(automation.name)}** has run {RUNS_PER_HOUR} times within an hour. Further "
        f"events are gathered into one run at {local:%H:%M %Z}."
    )
    posts.show(tx, place_of(tx, automation), Post(text))


def _start(tx: Transaction, agent: Agent, automation: Automation) -> None:
    """Queue one run for the waiting events. A single message is answered in its thread."""
    first, *others = triggers.ids_in(tx, automation.id, None)
    place, event = place_of(tx, automation), triggers.find(tx, first)
    if event and event.message_id and not others:
        thread = _thread_of(tx, messages.get(tx, event.message_id))
        place = thread if thread and not thread.deleted_at else place
    batch = new_id()
    triggers.gather(tx, automation.id, batch)
    run = new_run(tx, agent, automation)
    run.kind = TRIGGER
    run.conversation_id = place.id
    run.task = f"{automation.prompt}\n\n{batch}"
    run.by_owner = False
    runs.enqueue(tx, run)


def _thread_of(tx: Transaction, message: Message) -> Conversation | None:
    """The thread that a message is in, or else the one under it, which opens at the first post."""
    here = conversations.get(tx, message.conversation_id)
    if here.parent_id:
        return here
    if not (part := messages.first_part(tx, message.id)):
        return None
    thread = conversations.find(tx, here.agent_id, here.platform, here.channel, part.native_id)
    if not thread:
        thread = conversations.open_thread(tx, here, part.native_id)
        thread.parent_message_id = message.id
        thread.unopened = True
        thread.title = shorten(" ".join(message.text.split()), 80)
        if message.pending:
            conversations.mark_pending(tx, thread)
    return thread
