"""The agent's tools for automations. Each acts with the rights of the people who asked."""

from pydantic import Field

from bot.base.refusal import FORBIDDEN, Refusal
from bot.base.wording import literal
from bot.features.schedules import automations, views
from bot.features.schedules.automation_runs import outcome
from bot.features.schedules.automations import Requested
from bot.kernel.agents import Caller
from bot.kernel.job import Job, add_postscript
from bot.kernel.kinds import CHAT
from bot.kernel.tools import Arguments, Result, tool
from platforms.ids import PersonId
from platforms.parts import shorten
from store import conversations, runs
from store.automations import Automation, history, visible
from store.database import Transaction
from store.tables import Run, Scope

SCOPES: tuple[Scope, ...] = ("home", "private")
RUNS_LISTED = 3
PROMPT_LISTED = 300


class Listing(Arguments):
    id: str | None = Field(None, max_length=100)


@tool(Listing, scopes=SCOPES, kinds=(CHAT,))
async def list_automations(job: Job, listing: Listing) -> Result:
    """List the automations. With `id`, give that one with its whole prompt."""
    agent, audiences = job.agent, job.conversation.readable

    def read(tx: Transaction) -> Result:
        if listing.id:
            one = automations.named(tx, agent, audiences, listing.id)
            return _described(tx, one) | {"prompt": one.prompt}
        return {
            "automations": [
                _described(tx, each) | {"prompt": shorten(each.prompt, PROMPT_LISTED)}
                for each in visible(tx, agent.id, audiences)
            ]
        }

    return await job.roost.db.read(read)


class Save(Arguments):
    id: str | None = Field(None, max_length=100)
    name: str | None = None
    prompt: str | None = None
    schedule: str | None = None
    timezone: str | None = None
    quiet: bool | None = None
    paused: bool | None = None
    run_now: bool | None = None


@tool(Save, scopes=SCOPES, kinds=(CHAT,), writes=True)
async def save_automation(job: Job, save: Save) -> Result:
    """Schedule work that a user asked for, or with `id` change it. `prompt` must stand alone.
    `schedule`: "2027-01-05 09:00", "in 20m", "every 2h" or five-field cron. `timezone`: IANA,
    default yours. `quiet` posts only when needed."""
    agent = job.agent
    # Models send an empty string for an argument that they mean to leave out.
    requested = Requested(
        name=save.name or None,
        prompt=save.prompt or None,
        schedule=save.schedule or None,
        timezone=save.timezone or None,
        quiet=save.quiet,
    )

    def write(tx: Transaction, run: Run) -> Result:
        askers = _askers(tx, run)
        author = next((asker for asker in askers if not asker.owner), askers[0])
        if save.id:
            automation = _automation_to_change(tx, job, askers, save.id)
            automations.change(tx, agent, automation, author, requested)
        else:
            automation = automations.create(tx, agent, job.conversation, author, requested)
        if save.paused:
            automations.pause(tx, automation, f"{literal(askers[0].name)} paused it.")
        elif save.paused is not None:
            automations.resume(tx, automation)
        if save.run_now:
            automations.run_now(tx, agent, automation)
        manage = views.button("show", automation, "Manage")
        add_postscript(run, views.confirmation(automation), manage)
        return _described(tx, automation)

    return await job.write(write)


class Delete(Arguments):
    id: str = Field(max_length=100)


@tool(Delete, scopes=SCOPES, kinds=(CHAT,), writes=True)
async def delete_automation(job: Job, delete: Delete) -> Result:
    """Delete an automation when a user asks."""

    def write(tx: Transaction, run: Run) -> Result:
        automation = _automation_to_change(tx, job, _askers(tx, run), delete.id)
        automations.delete(tx, job.roost, automation, run.requester_name)
        add_postscript(run, f"Deleted the automation **{literal(automation.name)}**.")
        return {"deleted": automation.id}

    return await job.write(write)


def _askers(tx: Transaction, run: Run) -> list[Caller]:
    """Everyone whose message the run answers, the latest first."""
    # A handoff shares the chat's session, and so its tools.
    asked = runs.messages(tx, run.id) if run.kind == CHAT else []
    if not asked:
        raise Refusal("Schedules change only in answer to a person's message.", FORBIDDEN)
    return [
        Caller(
            PersonId(each.author),
            each.author_name,
            frozenset(map(PersonId, each.author_keys)),
            each.by_owner,
        )
        for each in reversed(asked)
    ]


def _automation_to_change(tx: Transaction, job: Job, askers: list[Caller], id: str) -> Automation:
    """Find an automation of this audience, and refuse unless all who asked may change it."""
    here = job.conversation
    automation = automations.named(tx, job.agent, here.readable, id)
    if conversations.get(tx, automation.conversation_id).audience != here.audience:
        raise Refusal("That automation is the team's. It can be changed only at home.", FORBIDDEN)
    automations.require_control(automation, askers)
    return automation


def _described(tx: Transaction, automation: Automation) -> Result:
    return {
        "id": automation.id,
        "name": automation.name,
        "author": automation.author_name,
        "schedule": automations.schedule_of(automation).describe(),
        "quiet": automation.quiet,
        "paused": automation.paused or False,
        "next": [time.isoformat(timespec="minutes") for time in automations.upcoming(automation)],
        "lastRuns": [outcome(tx, run) for run in history(tx, automation.id, RUNS_LISTED)],
    }
