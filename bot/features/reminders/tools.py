"""The agent's tools for reminders. Each acts for the person who asked."""

from pydantic import Field

from bot.features.reminders import reminders
from bot.features.reminders.reminders import Viewer
from bot.kernel.access import editors
from bot.kernel.access.addressing import Addressing, names_of
from bot.kernel.job import Job, add_postscript
from bot.kernel.tools import Arguments, Result, tool
from bot.runs import cards
from store import runs
from store.engine.database import Transaction
from store.run_kinds import CHAT
from store.tables import Run


class Remind(Arguments):
    text: str
    when: str
    people: list[str] = Field(default_factory=list)


@tool(Remind, kinds=(CHAT,), writes=True, listed=True)
async def remind(job: Job, asked: Remind) -> Result:
    """Set a reminder that posts `text` here and pings `people` (names; "me" is the asker, and the
    default). `when`: the asker's own words, such as "Friday at 3" or "every other Monday"."""
    addressing = await Addressing.for_job(job)
    schedule = reminders.read_time(asked.when, await addressing.zone(), job.roost.clock.now())
    text = job.roost.redact(asked.text)
    wanted = await reminders.prepare(addressing, text, schedule, asked.people)
    if reminders.needs_editor(job.conversation, wanted):
        details = f"For {names_of(wanted.people)}, {schedule.describe()}:\n\n{wanted.text}"
        to_do = "set a repeating reminder in a channel"
        if consent := await editors.consent_for(job, to_do, details):
            await cards.obtain(job, consent)

    def write(tx: Transaction, run: Run) -> Result:
        links = [each.link for each in runs.messages(tx, run.id) if each.author == run.requester]
        link = links[-1] if links else ""
        reminder = reminders.create(tx, job.agent, job.conversation, addressing.asker, wanted, link)
        confirmation = reminders.describe(tx, reminder, wanted.place)
        add_postscript(run, f"⏰ {confirmation}", reminders.cancel_button(reminder.id))
        return {"id": reminder.id, "shownUnderYourReply": confirmation}

    return await job.write(write)


@tool(Arguments, kinds=(CHAT,))
async def list_reminders(job: Job, _: Arguments) -> Result:
    """List the asker's coming reminders."""

    def read(tx: Transaction) -> Result:
        listed = reminders.visible(tx, _viewer(job, runs.get(tx, job.run.id)))
        return {"reminders": [reminders.describe(tx, each) for each in listed]}

    return await job.roost.db.read(read)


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
    return Viewer(run.requester, run.by_owner, here, in_private=here.person == run.requester)
