"""The agent's tools for reminders. Each acts for the person who asked."""

import re
from dataclasses import replace

from pydantic import Field

from bot.base.refusal import Refusal
from bot.features.reminders import reminders
from bot.features.reminders.reminders import NewReminder, Viewer
from bot.features.reminders.their_time import zone_meant
from bot.kernel import naming
from bot.kernel.access import editors
from bot.kernel.access.addressing import Addressing, Named, names_of
from bot.kernel.job import Job, add_postscript
from bot.kernel.tools import Arguments, Consent, Prepared, Result, tool
from store import conversations, runs
from store.engine.transaction import Transaction
from store.features.reminders import Reminder
from store.run_kinds import CHAT
from store.tables import Run


class Remind(Arguments):
    text: str
    when: str
    people: list[str] = Field(default_factory=list)


def _require_own_text(tx: Transaction, job: Job, asked: Remind) -> None:
    """Refuse a text that is the request itself, which would be posted as "Remind me at 3 to…"."""
    text, when = (" ".join(naming.words_of(each)) for each in (asked.text, asked.when))
    requests = (" ".join(naming.words_of(each.text)) for each in runs.messages(tx, job.run.id))
    # The request may open with a name or "can you", which the model has dropped.
    whole = re.compile(rf"((?!to )\w+ ){{0,4}}{re.escape(text)}")
    is_request = "remind " in text and any(map(whole.fullmatch, requests))
    if is_request or (text.startswith("remind ") and when in text):
        raise Refusal('`text` is only what to do, such as "mow", without who or when.')


async def _find(job: Job, asked: Remind) -> tuple[Named, NewReminder]:
    await job.roost.db.read(_require_own_text, job, asked)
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
    """Remind `people` (names; default "me", the asker) here. `text`: only what to do ("mow").
    `when`: English words ("Friday at 3 their time", "every Monday at 9"), a local ISO time or an
    RRULE. To see or drop one: list_reminders, cancel_reminder."""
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
        return {"reminders": [reminders.describe(tx, each) for each in _read(tx, run, job)]}

    return await job.write(read)


def _read(tx: Transaction, run: Run, job: Job) -> list[Reminder]:
    listed = reminders.visible(tx, _viewer(job, run))
    places = {conversations.get(tx, each.conversation_id).audience for each in listed}
    job.read_from(tx, places & job.reach.sources)
    return listed


class Cancel(Arguments):
    text: str = Field(max_length=2 * reminders.MAX_TEXT)


async def _number_meant(job: Job, cancel: Cancel) -> str:
    def read(tx: Transaction, run: Run) -> tuple[dict[str, str], dict[str, str], set[str]]:
        listed = _read(tx, run, job)
        texts = {str(each.id): each.text for each in listed}
        choices = {str(each.id): reminders.describe(tx, each) for each in listed}
        return texts, choices, naming.ids_asked(tx, run.id)

    # A refusal quotes them, so it must not roll back the record that they were read.
    texts, choices, asked = await job.write(read)
    return naming.pick(cancel.text, texts, noun="reminder", asked=asked, choices=choices)


@tool(Prepared(Cancel, _number_meant), kinds=(CHAT,), writes=True)
async def cancel_reminder(job: Job, number: str) -> Result:
    """Cancel a reminder. `text`: some of its words."""

    def write(tx: Transaction, run: Run) -> Result:
        outcome = reminders.cancel(tx, _viewer(job, run), number)
        add_postscript(run, outcome)
        return {"shownUnderYourReply": outcome}

    return await job.write(write)


def _viewer(job: Job, run: Run) -> Viewer:
    here = job.conversation
    return Viewer(
        run.requester, run.by_owner, here, job.reach, in_private=here.person == run.requester
    )
