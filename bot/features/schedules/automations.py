"""Making, changing and starting automations, whether a tool or a person asks."""

from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime
from zoneinfo import ZoneInfo

from bot.base.refusal import FORBIDDEN, NOT_FOUND, Refusal
from bot.base.times.phrases import parse_schedule
from bot.base.times.schedule import Schedule
from bot.base.times.timing import ScheduleError, parse_zone
from bot.base.wording import excerpt, literal, quoted
from bot.features.schedules import abilities
from bot.kernel import posts
from bot.kernel.access import editors, refusing
from bot.kernel.access.addressing import Named, has_same_readers, is_served
from bot.kernel.agents import Agent, Caller
from bot.kernel.roost import Roost
from bot.runs import endings, queue
from platforms.content import Post
from platforms.ids import PersonId
from store import conversations, runs
from store.engine.transaction import Transaction
from store.features import automations, triggers
from store.features.automations import Automation
from store.run_kinds import AUTOMATION
from store.tables import Conversation, Run

HOOKS = "/hooks"
UNCONFIRMED = "Its author has yet to confirm where it posts."
MAX_WORDS = 200
MAX_NAME = 70
MAX_PROMPT = 8_000
MAX_AUTOMATIONS = 50
TIMES_CONFIRMED = 3


class BadField(Refusal):
    """A refusal that names the form field at fault."""

    def __init__(self, field: str, message: str) -> None:
        super().__init__(message)
        self.field = field


@dataclass(frozen=True)
class Requested:
    """The fields to set. None keeps what is there, and an empty zone means the usual one."""

    name: str | None = None
    prompt: str | None = None
    schedule: str | None = None
    timezone: str | None = None
    quiet: bool | None = None
    to: Conversation | None = None
    notify: list[Named] | None = None
    trigger: str | None = None
    """Giving one also resets the words and the sender, unless they are given with it."""
    words: str | None = None
    sender: Named | None = None
    hosts: list[str] | None = None
    adds_to_note: bool | None = None
    usual_zone: ZoneInfo | None = None
    """The speaker's, in place of the agent's."""


def named(tx: Transaction, agent: Agent, audiences: Collection[str], text: str) -> Automation:
    """Find an automation by ID or name. If two share a name, the earlier audience wins."""
    wanted = _name_key(text)
    for audience in audiences:
        for automation in automations.visible(tx, agent.id, [audience]):
            if wanted in (automation.id, _name_key(automation.name)):
                return automation
    raise Refusal("There is no such automation here. List them to see their names.", NOT_FOUND)


def require_control(agent: Agent, automation: Automation, people: Collection[Caller]) -> None:
    """Refuse unless every one of these people is its author, an owner or a listed editor."""
    stewards = (automation.author, *editors.people(agent))
    if not all(person.owner or person.among(stewards) for person in people):
        author = literal(automation.author_name)
        others = "an editor" if editors.are_listed(agent) else "an owner"
        raise Refusal(f"Only {author}, its author, or {others} can change that.", FORBIDDEN)


def schedule_of(automation: Automation) -> Schedule:
    return Schedule.from_json(automation.schedule)


def place_of(tx: Transaction, automation: Automation) -> Conversation:
    """Where it posts."""
    return conversations.get(tx, automation.to_id or automation.conversation_id)


def upcoming(automation: Automation) -> list[datetime]:
    if (due := automation.next_due_at) is None:
        return []
    schedule = schedule_of(automation)
    times = [due, *schedule.upcoming(due, TIMES_CONFIRMED - 1)]
    return [time.astimezone(schedule.zone) for time in times]


def create(
    tx: Transaction, agent: Agent, here: Conversation, author: Caller, requested: Requested
) -> Automation:
    """Make an automation. At the limit, it replaces one that has finished for good."""
    existing = _standing(tx, agent, here.audience)
    replaced = None
    if len(existing) >= MAX_AUTOMATIONS:
        replaced = next((each for each in existing if _is_finished(tx, each)), None)
        if replaced is None:
            raise Refusal(
                f"There are already {MAX_AUTOMATIONS} automations here. Delete one first."
            )
    automation = Automation(
        agent_id=agent.id,
        conversation_id=_origin(here, requested),
        created_at=tx.now,
        resumed_at=tx.now,
    )
    _set_fields(tx, agent, automation, author, requested)
    if replaced:
        replaced.deleted_at = tx.now
    return automations.add(tx, automation)


def change(
    tx: Transaction, roost: Roost, automation: Automation, by: Caller, requested: Requested
) -> None:
    """Set the requested fields, or raise `BadField`.

    A change of what it does or whom it reaches may leave it to be confirmed again. What was read
    for its old readers never reaches new ones: its state is dropped, and a run under way stopped.
    """
    if automation.is_follow_up:
        raise Refusal("A follow-up cannot be changed. Cancel it, and set another.")
    readers = _readers(automation)
    _set_fields(tx, roost.agents[automation.agent_id], automation, by, requested)
    if _readers(automation) != readers:
        _start_afresh(tx, roost, automation)


def _start_afresh(tx: Transaction, roost: Roost, automation: Automation) -> None:
    automations.drop_state(tx, automation.id)
    for run in open_runs(tx, automation):
        if run.state != "queued" or run.started_at:
            endings.stop(tx, roost, run, "a change to who gets its results")


def _set_fields(
    tx: Transaction, agent: Agent, automation: Automation, by: Caller, requested: Requested
) -> None:
    before = _terms(automation)
    name = " ".join((automation.name if requested.name is None else requested.name).split())
    prompt = (automation.prompt if requested.prompt is None else requested.prompt).strip()
    for field, text, limit in (("name", name, MAX_NAME), ("prompt", prompt, MAX_PROMPT)):
        if not 0 < len(text) <= limit:
            raise BadField(field, f"Give it a {field} of 1 to {limit:,} characters.")
    audience = conversations.get(tx, automation.conversation_id).audience
    for other in _standing(tx, agent, audience):
        if other.id != automation.id and _name_key(other.name) == _name_key(name):
            raise BadField("name", "One with that name exists. Change it, or pick another name.")

    _set_start(tx, agent, automation, requested)
    _set_abilities(agent, automation, prompt, requested)
    automation.name = name
    automation.prompt = prompt
    automation.quiet = automation.quiet if requested.quiet is None else requested.quiet
    if requested.notify is not None:
        automation.notify = [list(person) for person in requested.notify]
    _set_place(tx, automation, requested.to)
    if _terms(automation) != before:
        # It acts in its author's name, so nobody else may choose its words or its readers.
        set_author(automation, by)
        automation.confirmed = not _reaches_others(tx, automation)
    _require_readable_by_author(tx, automation)
    automation.revision += 1


def confirm(
    tx: Transaction, roost: Roost, automation: Automation, by: Caller, *, announce: bool = False
) -> None:
    """Record that a person lets it reach its place and people. They are its author now.

    `announce` tells the place where it was asked, which has seen no card.
    """
    if by.id != automation.author:
        _start_afresh(tx, roost, automation)
    set_author(automation, by)
    _require_readable_by_author(tx, automation)
    automation.confirmed = True
    origin = conversations.get(tx, automation.conversation_id)
    goes_elsewhere = automation.to_id or automation.adds_to_note
    if announce and goes_elsewhere and not automation.trigger and not origin.person:
        told = (
            f"{literal(by.label)} has set **{literal(automation.name)}** to post elsewhere. "
            "Its results may quote this conversation."
        )
        posts.announce(tx, origin, Post(told))
    if automation.paused == UNCONFIRMED:
        resume(tx, automation, by)


def _set_start(tx: Transaction, agent: Agent, automation: Automation, requested: Requested) -> None:
    """Set the schedule or the trigger. It has exactly one of them."""
    old = schedule_of(automation) if automation.schedule else None
    with _as_bad_field("timezone"):
        if requested.timezone and requested.timezone.strip():
            zone = parse_zone(requested.timezone)
        elif old and requested.timezone is None:
            zone = old.zone
        else:
            zone = requested.usual_zone or agent.zone
    if requested.trigger and requested.schedule:
        raise BadField("schedule", "Give a schedule or a trigger, not both.")
    _set_trigger(tx, automation, requested)
    if automation.trigger:
        automation.schedule = {"zone": zone.key}
        automation.when = ""
        automations.set_due(tx, automation, None)
        return

    when = automation.when if requested.schedule is None else requested.schedule.strip()
    # Reading "every 2 hours" afresh would move its times.
    if old is None or (when, zone.key) != (automation.when, old.zone.key):
        with _as_bad_field("schedule"):
            schedule = parse_schedule(when, zone, tx.now)
        if schedule.kind == "once" and schedule.at:
            when = f"{schedule.at.astimezone(schedule.zone):%F %H:%M}"
        automation.schedule = schedule.to_json()
        automation.when = when
        if not automation.paused:
            automations.set_due(tx, automation, schedule.next_after(tx.now))


def _set_trigger(tx: Transaction, automation: Automation, requested: Requested) -> None:
    if requested.trigger or requested.schedule:
        trigger = requested.trigger or ""
        if trigger != automation.trigger:
            automation.secret = ""
            triggers.drop_waiting(tx, automation.id)
        automation.trigger = trigger
        automation.words = automation.sender = automation.sender_name = ""
    if requested.words is not None:
        if not automation.trigger or len(requested.words) > MAX_WORDS:
            raise Refusal(f"`match` needs a trigger, and has at most {MAX_WORDS} characters.")
        automation.words = " ".join(requested.words.split())
    if requested.sender:
        if automation.trigger != "message":
            raise Refusal('`from` needs the trigger "message".')
        automation.sender, automation.sender_name = requested.sender


def _set_abilities(agent: Agent, automation: Automation, prompt: str, requested: Requested) -> None:
    """Set what it may do besides posting. Unless told, it goes by what a new prompt asks for."""
    asked_before, asks_now = map(abilities.asks_for_note, (automation.prompt, prompt))
    if requested.adds_to_note is not None:
        automation.adds_to_note = requested.adds_to_note
    elif prompt != automation.prompt and (asks_now or asked_before):
        automation.adds_to_note = asks_now
    if automation.adds_to_note and automation.trigger:
        raise BadField(
            "prompt",
            "Only a scheduled automation can add to the note, since anyone's text can start a "
            "triggered one. Have it post what it finds instead.",
        )
    if requested.hosts is not None:
        automation.hosts = abilities.read_hosts(requested.hosts)
    if requested.hosts and automation.hosts and agent.config.web == "off":
        raise Refusal('It could open no address, since the agent has `web = "off"`.')


def _set_place(tx: Transaction, automation: Automation, to: Conversation | None) -> None:
    """Set where it posts. One that waits for messages watches that place's whole channel."""
    place = to or place_of(tx, automation)
    if automation.trigger != "message":
        automation.to_id = None if place.id == automation.conversation_id else place.id
    elif place.setting == "channel":
        automation.to_id = place.parent_id or place.id
    else:
        raise Refusal("Only a channel's messages can start an automation. Name one as `to`.")


def _require_readable_by_author(tx: Transaction, automation: Automation) -> None:
    """A triggered run reads the place where it posts, so that must not be someone else's DM."""
    place = place_of(tx, automation)
    if automation.trigger and place.person not in (None, automation.author):
        raise Refusal("A webhook posts in a channel, or in its author's own DM.", FORBIDDEN)


def _terms(automation: Automation) -> tuple[object, ...]:
    """What its author stands behind."""
    return (
        automation.prompt.split(),
        automation.to_id,
        sorted(id for id, _ in automation.notify),
        automation.trigger,
        automation.words,
        automation.sender or automation.sender_name,
        automation.hosts,
        automation.adds_to_note,
    )


def _readers(automation: Automation) -> tuple[object, ...]:
    """Everyone and everywhere that what a run has read can get to."""
    notified = sorted(id for id, _ in automation.notify)
    return automation.author, automation.to_id, notified, automation.hosts, automation.adds_to_note


def _reaches_others(tx: Transaction, automation: Automation) -> bool:
    """Whether anything of it can get to anyone but its author and its origin's readers."""
    if automation.hosts or automation.adds_to_note:
        return True
    if any(id != automation.author for id, _ in automation.notify):
        return True
    if not automation.to_id:
        return False
    place = conversations.get(tx, automation.to_id)
    origin = conversations.get(tx, automation.conversation_id)
    return place.person != automation.author and not has_same_readers(place, origin)


def set_author(automation: Automation, by: Caller) -> None:
    automation.author = by.id
    automation.author_name = by.label
    automation.author_keys = sorted(by.keys)


def pause(tx: Transaction, automation: Automation, why: str) -> None:
    """Stop starting it, and drop its queued runs and waiting events. A run under way goes on."""
    automation.paused = why
    triggers.drop_waiting(tx, automation.id)
    automations.set_due(tx, automation, None)
    for run in open_runs(tx, automation):
        if run.state == "queued":
            queue.dissolve(tx, run)


def resume(tx: Transaction, automation: Automation, by: Caller) -> None:
    """Schedule it again, skipping the times that passed while it was paused."""
    if not automation.confirmed:
        raise Refusal(f"{UNCONFIRMED} Open it in `/roost automations`.", FORBIDDEN)
    if by.id == automation.author:
        set_author(automation, by)  # They may have got back a role whose loss had paused it.
    if automation.paused:
        automation.paused = None
        automation.resumed_at = tx.now
        if not automation.trigger:
            automations.set_due(tx, automation, schedule_of(automation).next_after(tx.now))


def delete(tx: Transaction, roost: Roost, automation: Automation, by: str) -> None:
    pause(tx, automation, "Deleted.")
    automation.deleted_at = tx.now
    automations.drop_state(tx, automation.id)
    for run in open_runs(tx, automation):
        endings.stop(tx, roost, run, by)


def run_now(tx: Transaction, agent: Agent, automation: Automation) -> None:
    if automation.trigger:
        raise Refusal(
            f"{excerpt(automation.name)} runs only when a {automation.trigger} starts it."
        )
    if obstacle := obstacle_to(tx, agent, automation):
        raise Refusal(obstacle, FORBIDDEN)
    if not enqueue(tx, agent, automation):
        raise Refusal(f"{excerpt(automation.name)} is already queued.")


def enqueue(tx: Transaction, agent: Agent, automation: Automation) -> Run | None:
    """Queue a run. Returns None if one is queued already, which then stands for this one too."""
    if any(run.state == "queued" for run in open_runs(tx, automation)):
        return None
    return runs.enqueue(tx, new_run(tx, agent, automation))


def new_run(tx: Transaction, agent: Agent, automation: Automation) -> Run:
    return Run(
        agent_id=agent.id,
        conversation_id=automation.conversation_id,
        kind=AUTOMATION,
        source=automation.id,
        task=automation.prompt,
        requester=automation.author,
        requester_name=automation.author_name,
        by_owner=author_of(agent, automation).owner,
        queued_at=tx.now,
    )


def may_run(tx: Transaction, agent: Agent, automation: Automation) -> bool:
    """Whether nothing stands in its way. If something does, this pauses it and tells its author."""
    if obstacle := obstacle_to(tx, agent, automation):
        pause_and_tell(tx, agent, automation, obstacle)
    return not obstacle


def pause_and_tell(tx: Transaction, agent: Agent, automation: Automation, why: str) -> None:
    """Its author gets the prompt too, since they may no longer be able to open it."""
    pause(tx, automation, why)
    paused = f"Your automation **{literal(automation.name)}** is paused. {why} Its prompt is:"
    posts.tell(tx, agent, automation.author, f"{paused}\n\n{quoted(automation.prompt)}")


def obstacle_to(tx: Transaction, agent: Agent, automation: Automation) -> str | None:
    """Why the automation may not run now, or None if it may.

    It acts for its author, and only as long as they could ask there themselves.
    """
    there = conversations.get(tx, automation.conversation_id)
    author = author_of(agent, automation)
    place = place_of(tx, automation)
    if not automation.confirmed:
        return UNCONFIRMED
    if there.deleted_at or place.deleted_at:
        return "The thread that it posts in has been deleted."
    if not is_served(agent, there) or not is_served(agent, place):
        return "Its channel is no longer one of the agent's."
    admitted = agent.still_admits(author, in_dm=there.setting == "dm")
    admitted = admitted and not refusing.why_blocked(tx, agent, author.id)
    return None if admitted else f"{literal(author.name)}, its author, no longer has access there."


def open_runs(tx: Transaction, automation: Automation) -> list[Run]:
    return [run for run in runs.open_runs(tx, automation.agent_id) if run.source == automation.id]


def _standing(tx: Transaction, agent: Agent, audience: str) -> list[Automation]:
    """An audience's automations but for follow-ups, which take neither a name nor a place."""
    return [each for each in automations.visible(tx, agent.id, [audience]) if not each.is_follow_up]


def _is_finished(tx: Transaction, automation: Automation) -> bool:
    may_start = automation.next_due_at or automation.trigger or automation.paused
    return not may_start and not open_runs(tx, automation)


def author_of(agent: Agent, automation: Automation) -> Caller:
    keys = frozenset(map(PersonId, [automation.author, *automation.author_keys]))
    owner = not keys.isdisjoint(agent.owners)
    return Caller(PersonId(automation.author), automation.author_name, keys, owner)


def _origin(here: Conversation, requested: Requested) -> str:
    """The conversation that a new automation belongs to.

    It is the one here, but not a DM's thread, nor a public thread that it will not post in.
    """
    posts_elsewhere = requested.trigger == "message" or (
        requested.to and requested.to.id != here.id
    )
    if here.setting == "dm" or (here.setting == "channel" and posts_elsewhere):
        return here.parent_id or here.id
    return here.id


def _name_key(name: str) -> str:
    """A name without its case, quotes and extra spaces, for comparing."""
    return " ".join(name.strip("`*\"'“”‘’ ").casefold().split())


@contextmanager
def _as_bad_field(field: str) -> Iterator[None]:
    try:
        yield
    except ScheduleError as error:
        raise BadField(field, str(error)) from None
