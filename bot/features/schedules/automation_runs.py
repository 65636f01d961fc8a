"""What an automation's run is asked, and what follows from how it ends."""

from itertools import filterfalse

from bot.base.wording import literal
from bot.features.schedules import abilities, access, state
from bot.features.schedules.automations import open_runs, pause, schedule_of
from bot.features.schedules.wording import destination_of, start_of
from bot.kernel import posts
from bot.kernel.access.addressing import is_served
from bot.kernel.kinds import Brief, RunKind
from bot.kernel.roost import Roost
from bot.runs import remarks
from bot.runs.endings import REPLY
from bot.runs.silence import NO_UPDATE, asks_for_silence
from platforms.content import Button, Post
from platforms.ids import on_platform
from store import conversations, outbox, runs
from store.engine.transaction import Transaction
from store.features import automations
from store.features.automations import Automation
from store.run_kinds import AUTOMATION
from store.tables import Conversation, Delivery, Message, Run

PAUSE_AFTER = 5
FAILED = ("failed", "timed_out", "interrupted")

BRIEF = """\
This is a run of the automation "{name}", which {author} set up to run {schedule}. It is now \
{now:%A %F %H:%M %Z}. Nobody is waiting to talk. Do the task; only your last message is posted, \
{destination}. {more}

{earlier}

The task:
{task}"""
QUIET = f"If there is nothing that needs attention, answer only {NO_UPDATE}, which posts nothing."
ADDING = "For that, call roost_add_to_note with `text` (Markdown), and perhaps `under` (a heading)."


def brief(roost: Roost, tx: Transaction, run: Run) -> Brief:
    automation = _automation_of(tx, run)
    schedule = schedule_of(automation)
    more = [QUIET] * automation.quiet + abilities.in_words(automation)
    more += [ADDING] * automation.adds_to_note
    text = BRIEF.format(
        name=automation.name,
        author=automation.author_name,
        schedule=start_of(automation),
        destination=destination_of(tx, automation),
        now=tx.now.astimezone(schedule.zone),
        more=" ".join(more),
        earlier=state.told(roost, tx, automation, run),
        task=automation.prompt,
    )
    return Brief(text)


def on_end(roost: Roost, tx: Transaction, run: Run, reply: Message | None) -> bool:
    """Title the reply or explain the failure, and return whether there is anything to post."""
    automation = _automation_of(tx, run)
    automations.settle_state(tx, run)
    title = f"**{literal(automation.name)}**"
    answer = reply.text.strip() if reply else ""
    if run.state != "completed":
        cause = f"The automation {title} did not finish. {run.cause}"
        if _pause_if_failing(tx, automation):
            cause += f"\n\n{_paused(automation)}"
        runs.reword_cause(run, cause)
    elif asks_for_silence(answer) or (automation.quiet and not answer):
        remarks.withdraw(run)
        _post_postscripts_apart(tx, run)
        return False
    else:
        answer = answer or "*Finished without a reply.*"
    if reply and answer:
        reply.text = f"{title}\n\n{answer}"
    if reply and run.state == "completed" and automations.confirmed_for(tx, run):
        _address_result(roost, tx, automation, run, reply)
    return True


def result_place(roost: Roost, tx: Transaction, run: Run) -> Conversation:
    """The place that its author confirmed, while the agent may post there, or else its origin."""
    automation = automations.confirmed_for(tx, run)
    if run.kind == AUTOMATION and automation and automation.to_id:
        place = conversations.get(tx, automation.to_id)
        if run.agent_id in roost.agents and is_served(roost.agents[run.agent_id], place):
            return place
    return conversations.get(tx, run.conversation_id)


def _address_result(
    roost: Roost, tx: Transaction, automation: Automation, run: Run, reply: Message
) -> None:
    """Ask for the reply's delivery before the run's ending does, with its place and its people.

    A scheduled run works where it was asked, and only its result moves to the place for it.
    """
    place, origin = result_place(roost, tx, run), conversations.get(tx, run.conversation_id)
    if run.kind == AUTOMATION and automation.to_id not in (None, place.id):
        return
    if place.audience != origin.audience:
        _post_postscripts_apart(tx, run)
    reply.conversation_id = place.id
    mentions = on_platform([id for id, _ in automation.notify], place.platform)
    outbox.want(tx, place, REPLY, run.id, message_id=reply.id, payload={"mentions": list(mentions)})


def _post_postscripts_apart(tx: Transaction, run: Run) -> None:
    """Tell of a run's changes, such as to the memory, where it ran, as no reply there will."""
    origin = conversations.get(tx, run.conversation_id)
    for postscript in filterfalse(remarks.needs_answer, run.postscripts):
        buttons = tuple(Button(*button) for button in postscript["buttons"])
        posts.show(tx, origin, Post(postscript["line"], buttons=buttons))
    run.postscripts = list(filter(remarks.needs_answer, run.postscripts))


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
    if automation.paused or not (automation.next_due_at or automation.trigger):
        return False
    still_open = len(open_runs(tx, automation))
    newest = automations.history(tx, automation.id, PAUSE_AFTER + still_open)
    ended = [run for run in newest if run.ended_at and run.ended_at >= automation.resumed_at]
    failures = [run.state in FAILED or bool(undelivered(tx, run)) for run in ended[:PAUSE_AFTER]]
    if sum(failures) < PAUSE_AFTER:
        return False
    pause(tx, automation, f"It failed {PAUSE_AFTER} times in a row.")
    return True


def _paused(automation: Automation) -> str:
    return f"{automation.paused} It is now paused: resume it from `/roost automations`."


KIND = RunKind(
    rank=1,
    outputs=access.outputs,
    may_start=access.may_start,
    result_place=result_place,
    on_start=state.on_start,
    fresh=True,
    streams=False,
    brief=brief,
    on_end=on_end,
    on_undelivered=on_undelivered,
)
