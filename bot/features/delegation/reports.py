"""Tells the delegate what its task is, and the agent that asked how the task is going.

Each run on a task ends once, and that ending's transaction queues one handoff, whose `source` is
the run. So no restart can lose or double a result.
"""

from bot.base.refusal import FORBIDDEN, Refusal
from bot.base.wording import excerpt, linked, literal, quoted
from bot.kernel import posts
from bot.kernel.access.reach import Outputs, reach_of
from bot.kernel.agents import Agent
from bot.kernel.call import EXPIRED, Call, action, answer
from bot.kernel.job import add_postscript
from bot.kernel.kinds import Brief
from bot.kernel.roost import Roost
from bot.runs import endings
from platforms.content import Button, Post, Response
from platforms.parts import shorten
from store import conversations, messages, outbox, runs, sessions
from store.engine.transaction import Transaction
from store.features import tasks
from store.reach import NOTE, OUTSIDE, POOLED, Reach, is_name_only, relayed
from store.run_kinds import DELEGATION, HANDOFF
from store.tables import Conversation, Delivery, Message, Run

STARTED = "task_started"
STOP = "stop_task"

TASK_QUOTED = 1_000
RESULT_QUOTED = 24_000


def check_task_was_posted(
    tx: Transaction, agent: Agent, conversation: Conversation, person: str
) -> str | None:
    """Give the reason not to run a task whose post was refused: nobody would see its work."""
    if conversation.thread is None:
        return f"{literal(agent.name)} cannot post in its home, so it did not start the task."
    return None


def outputs(roost: Roost, tx: Transaction, run: Run) -> Outputs:
    """A task's result shows in its thread, and where it was asked."""
    places = (conversations.get(tx, run.conversation_id), _origin(tx, run))
    return Outputs(tuple(filter(None, places)))


def brief_delegate(roost: Roost, tx: Transaction, run: Run) -> Brief:
    """The prompt for the agent that does the task."""
    task = tasks.get(tx, run.source)
    lines = [
        f"The agent {_name(roost, task.agent_id)} hands you this task for {run.requester_name}. "
        "Your answer goes back to it, so make it complete."
    ]
    if task.branch:
        lines.append(
            f"You are in a git worktree of the branch {task.branch}. Stay in it, and end by "
            "saying what you changed, what you tested and whether you committed."
        )
    return Brief("\n".join([*lines, "", run.task]), shows=(task.post_id,))


def report_start(roost: Roost, tx: Transaction, run: Run) -> None:
    if origin := _origin(tx, run):
        text = f"{literal(_name(roost, run.agent_id))} has started on {_task_link(tx, run)}."
        notice = posts.record_notice(tx, origin, text)
        outbox.want(tx, origin, STARTED, run.id, message_id=notice.id)


def render_start(roost: Roost, tx: Transaction, delivery: Delivery) -> Post | None:
    run = runs.get(tx, delivery.subject_id)
    text = messages.get(tx, delivery.message_id).text if delivery.message_id else ""
    stop = Button("Stop task", action(STOP, run.id), "danger")
    return Post(text, buttons=() if run.ended_at else (stop,)) if text else None


def report_wait(roost: Roost, tx: Transaction, run: Run) -> None:
    if origin := _origin(tx, run):
        needed = "an answer" if runs.open_cards(tx, run.id)[-1].kind == "question" else "approval"
        name = literal(_name(roost, run.agent_id))
        posts.show(tx, origin, Post(f"{name} has asked for {needed} in {_task_link(tx, run)}."))


def queue_handoff(roost: Roost, tx: Transaction, run: Run, reply: Message | None) -> bool:
    """Queue the run in which the agent that asked reports how the task ended."""
    endings.refresh(tx, STARTED, run.id)
    if origin := _origin(tx, run):
        # It acts on another agent's words, so it never has an owner's rights.
        handoff = Run(
            agent_id=origin.agent_id,
            conversation_id=origin.id,
            kind=HANDOFF,
            source=run.id,
            requester=run.requester,
            requester_name=run.requester_name,
            queued_at=tx.now,
        )
        runs.enqueue(tx, handoff)
    return True


def brief_origin(roost: Roost, tx: Transaction, handoff: Run) -> Brief:
    """The prompt of a handoff: the task, and its result or why it has none."""
    run = runs.get(tx, handoff.source or "")
    if _is_out_of_reach(tx, roost, handoff, run):
        return Brief("A task has ended, but its result cannot be shown here now. Say only that.")
    task, name = tasks.get(tx, run.source), _name(roost, run.agent_id)
    thread = conversations.get(tx, run.conversation_id)
    reply = (
        messages.find_within(tx, Reach(thread.agent_id, frozenset([thread.audience])), run.reply_id)
        if run.reply_id
        else None
    )
    on_branch = f" on the branch {task.branch}" if task.branch else ""
    lines = [f"You handed {name} this task{on_branch}:", quoted(shorten(run.task, TASK_QUOTED))]
    if run.state != "completed":
        lines += ["It did not finish, and will not run again by itself:", quoted(run.cause)]
    if reply:
        heading = "Its result:" if run.state == "completed" else "Its partial result:"
        lines += [heading, quoted(_last_part(reply.text))]
    lines.append(f"Tell {run.requester_name} how the task ended.")
    shows = (task.post_id, reply.id) if reply else (task.post_id,)
    return Brief("\n".join(lines), shows, _drawn_on(tx, roost, handoff, run))


def _drawn_on(tx: Transaction, roost: Roost, handoff: Run, run: Run) -> frozenset[str]:
    """What the task read, as the asking agent's sources. No member wrote its result."""
    has_read = sessions.get(tx, run.session_id).has_read if run.session_id else ()
    sources = {each for each in has_read if not is_name_only(each)}
    if sources & {NOTE, POOLED}:
        sources.update(conversations.note_belongs_to(tx, run.agent_id))
    origin = conversations.get(tx, handoff.conversation_id)
    reach = reach_of(tx, roost.agents[handoff.agent_id], origin)
    # What the origin's readers cannot see was published to them, which the platform cannot undo.
    return (reach.sources | reach.withheld).intersection(map(relayed, sources)) | {OUTSIDE}


def _is_out_of_reach(tx: Transaction, roost: Roost, handoff: Run, run: Run) -> bool:
    """Whether the origin has lost, since the task began, something that the task read."""
    if not run.session_id or run.agent_id not in roost.agents:
        return False
    origin = conversations.get(tx, handoff.conversation_id)
    reach = reach_of(tx, roost.agents[run.agent_id], origin)
    return bool(reach.lost(sessions.get(tx, run.session_id).has_read))


def add_outcome_line(roost: Roost, tx: Transaction, handoff: Run, reply: Message | None) -> bool:
    """Say in Roost's own words how the task ended, whatever the model made of it."""
    if handoff.state == "completed":
        run = runs.get(tx, handoff.source or "")
        ended = "finished" if run.state == "completed" else "did not finish"
        name = literal(_name(roost, run.agent_id))
        add_postscript(handoff, f"{name} {ended} {_task_link(tx, run, titled=False)}.")
    return True


async def end_orphaned_tasks(roost: Roost) -> None:
    """Fail the queued tasks of agents that have left the config, which nothing would claim."""

    def end(tx: Transaction) -> None:
        for agent in roost.agents:
            for run in tasks.outstanding(tx, agent.id):
                if run.state == "queued" and run.agent_id not in roost.agents:
                    cause = "The agent that was to do this is no longer in the config."
                    endings.end(tx, roost, run, endings.Ending("failed", cause))

    await roost.db.write(end)


def stop_button(call: Call) -> Response:
    run = runs.find(call.tx, call.text)
    origin = _origin(call.tx, run) if run and run.kind == DELEGATION else None
    if not run or not origin or not call.can_see(origin.id) or run.ended_at:
        raise Refusal(EXPIRED)
    if not call.caller.owner and call.caller.id != run.requester:
        raise Refusal("Only the person who asked, or an owner, can do that.", FORBIDDEN)
    endings.stop(call.tx, call.roost, run, call.caller.label)
    return answer("Stopping. A report follows once it has stopped.")


def _origin(tx: Transaction, run: Run) -> Conversation | None:
    """Where a task's reports go. None if that is gone."""
    asking = runs.get(tx, tasks.get(tx, run.source).run_id)
    origin = conversations.get(tx, asking.conversation_id)
    return None if origin.deleted_at else origin


def _task_link(tx: Transaction, run: Run, *, titled: bool = True) -> str:
    post = messages.get(tx, tasks.get(tx, run.source).post_id)
    return linked(f"the task “{excerpt(run.task, 60)}”" if titled else "the task", post.link)


def _name(roost: Roost, agent_id: str) -> str:
    return roost.agents[agent_id].name if agent_id in roost.agents else "A former agent"


def _last_part(text: str) -> str:
    """Cut a long reply to its end, where its findings are."""
    return text if len(text) <= RESULT_QUOTED else f"…{text[-RESULT_QUOTED:]}"
