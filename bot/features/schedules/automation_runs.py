"""What an automation's run is asked, and what follows from how it ends."""

from bot.base.wording import literal
from bot.features.schedules.automations import pause, schedule_of
from bot.kernel import posts
from bot.kernel.kinds import Brief, RunKind
from bot.kernel.roost import Roost
from bot.runs.endings import REPLY
from bot.runs.silence import NO_UPDATE, asks_for_silence
from store import automations, outbox, runs
from store.automations import Automation
from store.database import Transaction
from store.tables import Delivery, Message, Run

PAUSE_AFTER = 5
FAILED = ("failed", "timed_out", "interrupted")

BRIEF = """\
This is a run of the automation "{name}", which {author} set up to run {schedule}. It is now \
{now:%A %F %H:%M %Z}. Nobody is waiting to talk. Do the task; only your last message is posted. \
{quiet}

{task}"""
QUIET = f"If there is nothing that needs attention, answer only {NO_UPDATE}, which posts nothing."


def brief(roost: Roost, tx: Transaction, run: Run) -> Brief:
    automation = _automation_of(tx, run)
    schedule = schedule_of(automation)
    text = BRIEF.format(
        name=automation.name,
        author=automation.author_name,
        schedule=schedule.describe(),
        now=tx.now.astimezone(schedule.zone),
        quiet=QUIET if automation.quiet else "",
        task=automation.prompt,
    )
    return Brief(text)


def on_end(roost: Roost, tx: Transaction, run: Run, reply: Message | None) -> bool:
    """Title the reply or explain the failure, and return whether there is anything to post."""
    automation = _automation_of(tx, run)
    title = f"**{literal(automation.name)}**"
    answer = reply.text.strip() if reply else ""
    if run.state != "completed":
        cause = f"The automation {title} did not finish. {run.cause}"
        if _pause_if_failing(tx, automation):
            cause += f"\n\n{_paused(automation)}"
        runs.reword_cause(run, cause)
    elif asks_for_silence(answer) or (automation.quiet and not answer):
        return False
    else:
        answer = answer or "*Finished without a reply.*"
    if reply and answer:
        reply.text = f"{title}\n\n{answer}"
    return True


def on_undelivered(roost: Roost, tx: Transaction, run: Run, error: str) -> None:
    """Tell the author that a result could not be posted."""
    automation = _automation_of(tx, run)
    if run.agent_id not in roost.agents:
        return
    lines = [
        f"Your automation **{literal(automation.name)}** ran, but delivery failed: {error}",
        "Its result is kept in its history: use `/roost automations`.",
    ]
    if _pause_if_failing(tx, automation):
        lines.append(_paused(automation))
    posts.tell(tx, roost.agents[run.agent_id], automation.author, "\n\n".join(lines))


def undelivered(tx: Transaction, run: Run) -> Delivery | None:
    """The delivery of the run's reply, if it failed."""
    delivery = outbox.find(tx, REPLY, run.id)
    return delivery if delivery and delivery.state == "failed" else None


def outcome(tx: Transaction, run: Run) -> str:
    """How a run went, as Markdown."""
    if run.state != "completed":
        return run.state.replace("_", " ")
    if delivery := outbox.find(tx, REPLY, run.id):
        states = {"failed": f"delivery failed: {delivery.error}", "due": "waiting to be posted"}
        return states.get(delivery.state, "posted")
    return "nothing to report"


def _automation_of(tx: Transaction, run: Run) -> Automation:
    assert run.source
    return automations.get(tx, run.source)


def _pause_if_failing(tx: Transaction, automation: Automation) -> bool:
    """Pause an automation whose last runs all failed, and return whether it did so."""
    if automation.next_due_at is None:
        return False
    # One more than is needed, since the next may already be queued.
    newest = automations.history(tx, automation.id, PAUSE_AFTER + 1)
    ended = [run for run in newest if run.ended_at and run.ended_at >= automation.resumed_at]
    failures = [run.state in FAILED or bool(undelivered(tx, run)) for run in ended[:PAUSE_AFTER]]
    if sum(failures) < PAUSE_AFTER:
        return False
    pause(tx, automation, f"It failed {PAUSE_AFTER} times in a row.")
    return True


def _paused(automation: Automation) -> str:
    return f"{automation.paused} It is now paused: resume it from `/roost automations`."


KIND = RunKind(
    rank=1, fresh=True, streams=False, brief=brief, on_end=on_end, on_undelivered=on_undelivered
)
