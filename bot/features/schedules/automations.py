"""Making, changing and starting automations, whether a tool or a person asks."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime

from bot.base.refusal import FORBIDDEN, NOT_FOUND, Refusal
from bot.base.times.phrases import parse_schedule
from bot.base.times.schedule import Schedule
from bot.base.times.timing import ScheduleError, parse_zone
from bot.base.wording import excerpt, literal
from bot.kernel.agents import Agent, Caller
from bot.kernel.roost import Roost
from bot.runs import endings, queue
from platforms.ids import ChannelId, PersonId
from store import automations, conversations, runs
from store.automations import Automation
from store.database import Transaction
from store.tables import Conversation, Run

AUTOMATION = "automation"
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
    """The fields to set. None keeps what is there, and an empty zone means the agent's."""

    name: str | None = None
    prompt: str | None = None
    schedule: str | None = None
    timezone: str | None = None
    quiet: bool | None = None


def named(tx: Transaction, agent: Agent, audiences: Sequence[str], text: str) -> Automation:
    """Find an automation by ID or name. If two share a name, the earlier audience wins."""
    wanted = _name_key(text)
    for audience in audiences:
        for automation in automations.visible(tx, agent.id, [audience]):
            if wanted in (automation.id, _name_key(automation.name)):
                return automation
    raise Refusal("There is no such automation here. List them to see their names.", NOT_FOUND)


def require_control(automation: Automation, people: Collection[Caller]) -> None:
    """Refuse unless every one of these people is its author or an owner."""
    if not all(person.owner or person.id == automation.author for person in people):
        author = literal(automation.author_name)
        raise Refusal(f"Only {author}, its author, or an owner can change that.", FORBIDDEN)


def schedule_of(automation: Automation) -> Schedule:
    return Schedule.from_json(automation.schedule)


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
    existing = automations.visible(tx, agent.id, [here.audience])
    replaced = None
    if len(existing) >= MAX_AUTOMATIONS:
        replaced = next((each for each in existing if _is_finished(tx, each)), None)
        if replaced is None:
            raise Refusal(
                f"There are already {MAX_AUTOMATIONS} automations here. Delete one first."
            )
    automation = Automation(
        agent_id=agent.id,
        conversation_id=_destination(tx, here).id,
        created_at=tx.now,
        resumed_at=tx.now,
    )
    change(tx, agent, automation, author, requested)
    if replaced:
        replaced.deleted_at = tx.now
    return automations.add(tx, automation)


def change(
    tx: Transaction, agent: Agent, automation: Automation, by: Caller, requested: Requested
) -> None:
    """Set the requested fields. Raises `BadField`, having changed nothing, if one is invalid."""
    name = " ".join((automation.name if requested.name is None else requested.name).split())
    prompt = (automation.prompt if requested.prompt is None else requested.prompt).strip()
    for field, text, limit in (("name", name, MAX_NAME), ("prompt", prompt, MAX_PROMPT)):
        if not 0 < len(text) <= limit:
            raise BadField(field, f"Give it a {field} of 1 to {limit:,} characters.")
    audience = conversations.get(tx, automation.conversation_id).audience
    for other in automations.visible(tx, agent.id, [audience]):
        if other.id != automation.id and _name_key(other.name) == _name_key(name):
            raise BadField("name", "One with that name exists. Change it, or pick another name.")

    old = schedule_of(automation) if automation.schedule else None
    when = automation.when if requested.schedule is None else requested.schedule.strip()
    with _as_bad_field("timezone"):
        if requested.timezone and requested.timezone.strip():
            zone = parse_zone(requested.timezone)
        else:
            zone = old.zone if old and requested.timezone is None else agent.zone
    # Reading "every 2 hours" afresh would move its times.
    if old is None or (when, zone.key) != (automation.when, old.zone.key):
        with _as_bad_field("schedule"):
            schedule = parse_schedule(when, zone, tx.now)
        if schedule.kind == "once" and schedule.at:
            when = f"{schedule.at.astimezone(zone):%F %H:%M}"
        automation.schedule, automation.when = schedule.to_json(), when
        if not automation.paused:
            automations.set_due(tx, automation, schedule.next_after(tx.now))
    if prompt.split() != automation.prompt.split():
        # It acts in its author's name, so nobody else may choose its words.
        automation.author = by.id
        automation.author_name = by.label
        automation.author_keys = sorted(by.keys)
    automation.name = name
    automation.prompt = prompt
    automation.quiet = automation.quiet if requested.quiet is None else requested.quiet
    automation.revision += 1


def pause(tx: Transaction, automation: Automation, why: str) -> None:
    """Stop scheduling it, and drop its queued run. A run under way goes on."""
    automation.paused = why
    automations.set_due(tx, automation, None)
    for run in open_runs(tx, automation):
        if run.state == "queued":
            queue.dissolve(tx, run)


def resume(tx: Transaction, automation: Automation) -> None:
    """Schedule it again, skipping the times that passed while it was paused."""
    if automation.paused:
        automation.paused = None
        automation.resumed_at = tx.now
        automations.set_due(tx, automation, schedule_of(automation).next_after(tx.now))


def delete(tx: Transaction, roost: Roost, automation: Automation, by: str) -> None:
    pause(tx, automation, "Deleted.")
    automation.deleted_at = tx.now
    for run in open_runs(tx, automation):
        endings.stop(tx, roost, run, by)


def run_now(tx: Transaction, agent: Agent, automation: Automation) -> None:
    if obstacle := obstacle_to(tx, agent, automation):
        raise Refusal(obstacle, FORBIDDEN)
    if not enqueue(tx, agent, automation):
        raise Refusal(f"{excerpt(automation.name)} is already queued.")


def enqueue(tx: Transaction, agent: Agent, automation: Automation) -> Run | None:
    """Queue a run. Returns None if one is queued already, which then stands for this one too."""
    if any(run.state == "queued" for run in open_runs(tx, automation)):
        return None
    run = Run(
        agent_id=agent.id,
        conversation_id=automation.conversation_id,
        kind=AUTOMATION,
        source=automation.id,
        task=automation.prompt,
        requester=automation.author,
        requester_name=automation.author_name,
        by_owner=_author(agent, automation).owner,
        queued_at=tx.now,
    )
    return runs.enqueue(tx, run)


def obstacle_to(tx: Transaction, agent: Agent, automation: Automation) -> str | None:
    """Why the automation may not run now, or None if it may.

    It acts for its author, and only as long as they could ask there themselves.
    """
    there = conversations.get(tx, automation.conversation_id)
    channel = ChannelId.of(there.platform, there.channel)
    author = _author(agent, automation)
    if there.deleted_at:
        return "The thread that it posts in has been deleted."
    if there.setting == "dm":
        dm_users = agent.config.dm_users
        listed = agent.has_member(author) if dm_users == "home" else author.among(dm_users)
        admitted = author.owner or listed
    elif there.scope == "private" and channel not in agent.config.home:
        return "The channel that it posts in is no longer a home."
    else:
        admitted = there.scope != "guest" and agent.has_member(author)
    return None if admitted else f"{literal(author.name)}, its author, no longer has access there."


def open_runs(tx: Transaction, automation: Automation) -> list[Run]:
    return [run for run in runs.open_runs(tx, automation.agent_id) if run.source == automation.id]


def _is_finished(tx: Transaction, automation: Automation) -> bool:
    return not (automation.next_due_at or automation.paused or open_runs(tx, automation))


def _author(agent: Agent, automation: Automation) -> Caller:
    keys = frozenset(map(PersonId, [automation.author, *automation.author_keys]))
    owner = not keys.isdisjoint(agent.owners)
    return Caller(PersonId(automation.author), automation.author_name, keys, owner)


def _destination(tx: Transaction, here: Conversation) -> Conversation:
    """Where an automation made here posts: main, a DM's top level, or this private thread."""
    if here.scope == "home":
        return conversations.get(tx, here.agent_id)
    in_dm_thread = here.setting == "dm" and here.parent_id
    return conversations.get(tx, in_dm_thread) if in_dm_thread else here


def _name_key(name: str) -> str:
    """A name without its case, quotes and extra spaces, for comparing."""
    return " ".join(name.strip("`*\"'“”‘’ ").casefold().split())


@contextmanager
def _as_bad_field(field: str) -> Iterator[None]:
    try:
        yield
    except ScheduleError as error:
        raise BadField(field, str(error)) from None
