"""The agent's tools for automations. Each acts with the rights of the people who asked."""

from dataclasses import dataclass
from typing import Literal

from pydantic import Field

from bot.base.refusal import FORBIDDEN, Refusal
from bot.base.times.phrases import is_from_now
from bot.base.wording import literal
from bot.features.schedules import abilities, access, automations, recipients, views
from bot.features.schedules.automation_runs import outcome
from bot.features.schedules.automations import Requested
from bot.features.schedules.recipients import Recipients
from bot.features.schedules.wording import destination_of, start_of
from bot.kernel import links
from bot.kernel.access import editors
from bot.kernel.access.addressing import Addressing, Named, names_of
from bot.kernel.access.askers import behind
from bot.kernel.agents import Caller
from bot.kernel.job import Job, add_postscript
from bot.kernel.tools import Arguments, Consent, Outdated, Prepared, Result, tool
from platforms.parts import shorten
from store import conversations
from store.engine.transaction import Transaction
from store.features.automations import Automation, history, visible
from store.run_kinds import CHAT
from store.tables import Run

RUNS_LISTED = 3
PROMPT_LISTED = 300


class Listing(Arguments):
    id: str | None = Field(None, max_length=100)


@tool(Listing, kinds=(CHAT,))
async def list_automations(job: Job, listing: Listing) -> Result:
    """List the automations and follow-ups. With `id`, give that one with its whole prompt."""
    agent, audiences = job.agent, job.reach.sources

    def read(tx: Transaction, run: Run) -> Result:
        if listing.id:
            found = [automations.named(tx, agent, audiences, listing.id)]
        else:
            found = list(visible(tx, agent.id, audiences))
        job.read_from(tx, [conversations.get(tx, each.conversation_id).audience for each in found])
        if listing.id:
            return _described(tx, found[0]) | {"prompt": found[0].prompt}
        return {
            "automations": [
                _described(tx, each) | {"prompt": shorten(each.prompt, PROMPT_LISTED)}
                for each in found
            ]
        }

    return await job.write(read)


class Save(Arguments):
    id: str | None = Field(None, max_length=100)
    name: str | None = None
    prompt: str | None = None
    schedule: str | None = None
    timezone: str | None = None
    quiet: bool | None = None
    paused: bool | None = None
    run_now: bool | None = None
    to: str | None = None
    notify: list[str] | None = None
    trigger: Literal["message", "webhook", ""] | None = None
    match: str | None = None
    sender: str | None = Field(None, alias="from")
    hosts: list[str] | None = None
    note: bool | None = None


@dataclass(frozen=True)
class _Saving:
    """A save whose people and places have been found."""

    save: Save
    author: Caller
    addressing: Addressing
    requested: Requested
    draft: Automation
    """The automation as it would be. It is not stored."""


class _Undo(Exception):
    """Rolls back a trial save, and carries a copy of the result."""


async def _try_saving(job: Job, save: Save) -> _Saving:
    """Save it and undo that, so that nobody is asked about a change that would be refused."""
    askers = await job.write(_askers)
    author = next((asker for asker in askers if not asker.owner), askers[0])
    addressing = await Addressing.for_job(job, Named(author.id, author.label))
    requested = await _requested(job, addressing, save)

    def attempt(tx: Transaction, run: Run) -> Automation:
        try:
            with tx.savepoint():
                saved = _apply(tx, run, job, save.id, author, requested)
                raise _Undo(Automation(**saved.model_dump()))
        except _Undo as undone:
            draft: Automation = undone.args[0]
            return draft

    return _Saving(save, author, addressing, requested, await job.write(attempt))


def _apply(
    tx: Transaction, run: Run, job: Job, id: str | None, author: Caller, requested: Requested
) -> Automation:
    if not id:
        return automations.create(tx, job.agent, job.conversation, author, requested)
    automation = _automation_to_change(tx, run, job, id)
    automations.change(tx, job.roost, automation, author, requested)
    return automation


async def _consent_to_save(job: Job, saving: _Saving) -> Consent | None:
    """Ask an editor if the asker is none, or else the asker about an address that the model chose.

    An automation opens the addresses in its prompt unasked, so a person must have seen each one.
    """
    save = saving.save
    given = save.model_dump(by_alias=True, exclude_none=True)
    lines = [f"{name}: {value}" for name, value in given.items() if value != "" and name != "id"]
    if save.id:
        automation = await job.write(_automation_to_change, job, save.id)
        lines.insert(0, f"Changes to “{automation.name}”:")
    details = "\n".join(lines)
    if consent := await editors.consent_for(job, "save an automation", details):
        return consent
    if job.agent.config.web != "links" or not save.prompt:
        return None
    if not await job.roost.db.read(links.has_unvouched_address, job.run, save.prompt):
        return None
    title = "Save this automation? It would open an address that nobody wrote here."
    return Consent(title, details, of="requester")


async def _consent_to_reach_others(job: Job, saving: _Saving) -> Consent | None:
    """Its author confirms an automation that reaches other places, people or hosts."""
    if (draft := saving.draft).confirmed:
        return None
    reached = await job.roost.db.read(Recipients.of, draft)
    address = await recipients.verify(saving.addressing, reached)
    await access.require_note(job.roost, job.agent, draft)
    lines = [f"Runs: {start_of(draft)}", f"Posts in: {address.label}"]
    if not draft.trigger:
        lines.append("Its results may quote this conversation.")
    if reached.people:
        lines.append(f"Notifies, and may send DMs to: {names_of(reached.people)}")
    lines += abilities.in_words(draft)
    # "Tomorrow" may be another day once the card is decided, and is then asked about again.
    typed = saving.save.schedule or ""
    drifts = typed and (automations.schedule_of(draft).kind != "once" or is_from_now(typed))
    return Consent(
        f"Let “{draft.name}” post in {address.label} without asking each time?",
        "\n".join([*lines, "", draft.prompt]),
        of=(saving.author.id,),
        if_declined="Its author did not confirm it, so nothing was saved.",
        drifts=start_of(draft) if drifts else "",
    )


@tool(
    Prepared(Save, _try_saving),
    kinds=(CHAT,),
    asks=(_consent_to_save, _consent_to_reach_others),
    writes=True,
    listed=True,
)
async def save_automation(job: Job, saving: _Saving) -> Result:
    """Every day, each week, whenever…: set up work that a user asked for, or with `id` (its name)
    change it. `prompt` must stand alone. `schedule`: their words ("weekdays at 9") or an RRULE. Or
    `trigger`: each "message" in channel `to`, with the words in `match` and by `from`; or a
    "webhook". It posts here or in `to` ("#channel", a person), pings `notify`, and may open links
    at `hosts` and add to the `note`. `quiet` posts only when needed. To see or stop one:
    list_automations, delete_automation."""
    save, author = saving.save, saving.author

    def write(tx: Transaction, run: Run) -> Result:
        automation = _apply(tx, run, job, save.id, author, saving.requested)
        if not automation.confirmed:
            if saving.draft.confirmed or saving.draft.revision != automation.revision:
                raise Outdated
            automations.confirm(tx, job.roost, automation, author)
        if save.paused:
            automations.pause(tx, automation, f"{literal(_askers(tx, run)[0].name)} paused it.")
        elif save.paused is not None:
            automations.resume(tx, automation, author)
        if save.run_now:
            automations.run_now(tx, job.agent, automation)
        buttons = views.buttons_after_saving(automation)
        add_postscript(run, views.confirmation(tx, automation), *buttons)
        return _described(tx, automation)

    return await job.write(write)


async def _requested(job: Job, addressing: Addressing, save: Save) -> Requested:
    """Find the people and places that the arguments name."""
    if save.trigger == "webhook" and not job.roost.config.server:
        raise Refusal("A webhook needs `[server]` in the config. An owner can add it.")
    # Models send an empty string for an argument that they mean to leave out.
    to = await addressing.open(await addressing.address(save.to)) if save.to else None
    notify = sender = None
    if save.notify is not None:
        notify = await recipients.find_people(addressing, save.notify)
    if save.sender:
        sender = await recipients.find_sender(
            job.roost, addressing, to or job.conversation, save.sender
        )
    return Requested(
        name=save.name or None,
        prompt=save.prompt or None,
        schedule=save.schedule or None,
        timezone=save.timezone or None,
        quiet=save.quiet,
        to=to,
        notify=notify,
        trigger=save.trigger or None,
        words=save.match or None,
        sender=sender,
        hosts=save.hosts,
        adds_to_note=save.note,
        usual_zone=None if save.id or save.timezone else await addressing.zone(),
    )


class Delete(Arguments):
    id: str = Field(max_length=100)


async def _consent_to_delete(job: Job, delete: Delete) -> Consent | None:
    automation = await job.write(_automation_to_change, job, delete.id)
    if automation.is_follow_up:
        return None
    details = f"{automation.name}\n\n{automation.prompt}"
    return await editors.consent_for(job, "delete an automation", details)


@tool(Delete, kinds=(CHAT,), asks=_consent_to_delete, writes=True)
async def delete_automation(job: Job, delete: Delete) -> Result:
    """Delete an automation, or cancel a follow-up, when a user asks. `id` may be its name."""

    def write(tx: Transaction, run: Run) -> Result:
        automation = _automation_to_change(tx, run, job, delete.id)
        automations.delete(tx, job.roost, automation, run.requester_name)
        did = "Cancelled the follow-up" if automation.is_follow_up else "Deleted the automation"
        add_postscript(run, f"{did} **{literal(automation.name)}**.")
        return {"deleted": automation.id}

    return await job.write(write)


def _askers(tx: Transaction, run: Run) -> tuple[Caller, ...]:
    askers = behind(tx, run)
    # Check the kind of run, since a handoff shares the chat's session and so has these tools.
    if run.kind != CHAT or not askers.by_message:
        raise Refusal("Schedules change only in answer to a person's message.", FORBIDDEN)
    return askers.people


def _automation_to_change(tx: Transaction, run: Run, job: Job, id: str) -> Automation:
    """Find an automation of this audience, and refuse unless all who asked may change it."""
    here, askers = job.conversation, _askers(tx, run)
    automation = automations.named(tx, job.agent, job.reach.sources, id)
    if conversations.get(tx, automation.conversation_id).audience != here.audience:
        raise Refusal("That automation belongs to another channel. Change it there.", FORBIDDEN)
    automations.require_control(job.agent, automation, askers)
    return automation


def _described(tx: Transaction, automation: Automation) -> Result:
    return {
        "id": automation.id,
        "name": automation.name,
        "author": automation.author_name,
        "schedule": start_of(automation),
        "posts": destination_of(tx, automation),
        "quiet": automation.quiet,
        **({"also": also} if (also := " ".join(abilities.in_words(automation))) else {}),
        "paused": automation.paused or False,
        "next": [time.isoformat(timespec="minutes") for time in automations.upcoming(automation)],
        "lastRuns": [outcome(tx, run) for run in history(tx, automation.id, RUNS_LISTED)],
    }
