"""The agent's tools for reminders. Each acts for the person who asked."""

from dataclasses import replace

from pydantic import Field

from bot.features.reminders import reminders
from bot.features.reminders.reminders import NewReminder, Viewer
from bot.features.reminders.their_time import zone_meant
from bot.kernel.access import editors
from bot.kernel.access.addressing import Addressing, Named, names_of
from bot.kernel.job import Job, add_postscript
from bot.kernel.tools import Arguments, Consent, Prepared, Result, tool
from store import conversations, runs
from store.engine.database import Transaction
from store.run_kinds import CHAT
from store.tables import Run


class Remind(Arguments):
    text: str
    when: str
    people: list[str] = Field(default_factory=list)


async def _find(job: Job, asked: Remind) -> tuple[Named, NewReminder]:
    addressing = await Addressing.for_job(job)
    when, zone = await zone_meant(addressing, asked.when, asked.people)
    schedule = reminders.read_time(when, zone, job.roost.clock.now())
    text = job.roost.redact(asked.text)
    return addressing.asker, await reminders.prepare(addressing, text, schedule, asked.people)


async def _consent_to_repeat(job: Job, found: tuple[Named, NewReminder]) -> Consent | None:
    _, wanted = found
    if not reminders.needs_editor(job.conversation, wanted):
        return None
    when = wanted.schedule.describe()
    details = f"For {names_of(wanted.people)}, {when}:\n\n{wanted.text}"
    consent = await editors.consent_for(job, "set a repeating reminder in a channel", details)
    return consent and replace(consent, drifts=when)


@tool(Prepared(Remind, _find), kinds=(CHAT,), asks=_consent_to_repeat, writes=True, listed=True)
async def remind(job: Job, found: tuple[Named, NewReminder]) -> Result:
    """Set a reminder that posts `text` here and pings `people` (names; "me" is the asker, and the
    default). `when`: English words such as "Friday at 3 their time", a local ISO time or an
    RRULE."""
    asker, wanted = found

    def write(tx: Transaction, run: Run) -> Result:
        links = [each.link for each in runs.messages(tx, run.id) if each.author == run.requester]
        link = links[-1] if links else ""
        reminder = reminders.create(tx, job.agent, job.conversation, asker, wanted, link)
        confirmation = reminders.describe(tx, reminder, wanted.place)
        add_postscript(run, f"⏰ {confirmation}", reminders.cancel_button(reminder.id))
        return {"id": reminder.id, "shownUnderYourReply": confirmation}

    return await job.write(write)


@tool(Arguments, kinds=(CHAT,))
async def list_reminders(job: Job, _: Arguments) -> Result:
    """List the asker's coming reminders."""

    def read(tx: Transaction, run: Run) -> Result:
        listed = reminders.visible(tx, _viewer(job, run))
        places = {conversations.get(tx, each.conversation_id).audience for each in listed}
        job.read_from(tx, places & job.reach.sources)
        return {"reminders": [reminders.describe(tx, each) for each in listed]}

    return await job.write(read)


class Cancel(Arguments):
    id: str


@tool(Cancel, kinds=(CHAT,), writes=True)
async def cancel_reminder(job: Job, cancel: Cancel) -> Result:
    """Cancel a reminder by its number."""

    def write(tx: Transaction, run: Run) -> Result:
        outcome = reminders.cancel(tx, _viewer(job, run), cancel.id)
        add_postscript(run, outcome)
        return {"shownUnderYourReply": outcome}

    return await job.write(write)


def _viewer(job: Job, run: Run) -> Viewer:
    here = job.conversation
    return Viewer(
        run.requester, run.by_owner, here, job.reach, in_private=here.person == run.requester
    )
