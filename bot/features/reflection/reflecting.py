"""Starting a reflection, and deciding what is posted when it ends."""

from datetime import timedelta

from bot.base.refusal import Refusal
from bot.base.wording import literal
from bot.features.reflection import evidence, report
from bot.kernel import needs
from bot.kernel.agents import Agent, Caller
from bot.kernel.call import Call, answer, command
from bot.kernel.kinds import RunKind
from bot.kernel.roost import Roost
from bot.runs.silence import asks_for_silence
from platforms.content import Response
from store import runs
from store.engine.transaction import Transaction
from store.features import reflections
from store.run_kinds import REFLECTION
from store.tables import Message, Run

TIME_LIMIT = timedelta(minutes=2)


@command(
    "reflect", "Have the agent reflect now (owners)", needs=(needs.owner("start a reflection"),)
)
def reflect(call: Call) -> Response:
    if not enqueue(call.tx, call.agent, call.caller):
        raise Refusal("A reflection is already waiting or running.")
    return answer(
        f"{literal(call.agent.name)} will reflect as soon as it is idle. It posts in its main "
        "channel if it has learned something."
    )


def enqueue(tx: Transaction, agent: Agent, asked_by: Caller | None = None) -> Run | None:
    """Queue a reflection. Returns None if one is already queued or running."""
    if any(run.kind == REFLECTION for run in runs.open_runs(tx, agent.id)):
        return None
    run = Run(
        agent_id=agent.id,
        conversation_id=agent.main(tx).id,
        kind=REFLECTION,
        source=reflections.source(agent.id),
        queued_at=tx.now,
    )
    if asked_by:
        run.requester, run.requester_name = asked_by.id, asked_by.name
    return runs.enqueue(tx, run)


def on_end(roost: Roost, tx: Transaction, run: Run, reply: Message | None) -> bool:
    """Make the reflection's one post, and return whether there is anything to post.

    A failure like the last is not posted again, unless something was changed.
    """
    has_changes = report.add_changes(roost, tx, run)
    if run.state == "completed":
        said = reply.text.strip() if reply and not asks_for_silence(reply.text) else ""
        if reply:
            reply.text = f"**Reflection**\n\n{said}".strip()
        return bool(said) or has_changes
    if reply:
        # Drop an unfinished reflection's text, which is only the model thinking aloud.
        reply.text = ""
    runs.reword_cause(run, f"The reflection did not finish. {run.cause}")
    previous = reflections.last(tx, run.agent_id, other_than=run.id)
    repeats = previous and previous.cause == run.cause and not previous.retried
    return bool(has_changes or run.requester or run.stopped_by or not repeats)


KIND = RunKind(
    rank=2,
    fresh=True,
    streams=False,
    own_tools=False,
    needs_idle=True,
    time_limit=TIME_LIMIT,
    brief=evidence.brief,
    on_end=on_end,
)
