"""Chooses an agent's next run and prepares its turn, in one transaction."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from datetime import datetime, timedelta

from bot.executor import parked, slots
from bot.executor.preamble import preamble_for
from bot.executor.rollover import choose_session
from bot.executor.turning_away import turn_away
from bot.kernel import attachments
from bot.kernel.access import reach
from bot.kernel.access.reach import Outputs
from bot.kernel.agents import Agent
from bot.kernel.choices import choices_for
from bot.kernel.job import Job, PromptContents
from bot.kernel.kinds import Brief
from bot.kernel.roost import Roost
from bot.kernel.runtime_pool import settings_for
from bot.kernel.tools import AnyTool, Situation
from bot.runs import endings, fairness, prompt, queue, reach_check, remarks
from bot.runtimes.protocol import Prompt, Turn
from platforms.registry import spec_of
from store import conversations, messages, overflow, runs, sessions
from store.engine.transaction import Transaction
from store.run_kinds import CHAT, TRIGGER
from store.tables import Conversation, Message, Run

RETRYING = (
    "[m0 · Roost] This is a retry. Go on from your last step above, and repeat no call that took "
    "effect. If one may have, check or say so first."
)
WAIT_FOR_FLOOD = timedelta(seconds=2)

Claimed = Job | datetime | None
"""A job, or when to look again, or None to wait for the queue to change."""


class Claim:
    """One try at claiming an agent's next run, among those whose origin is on `platforms`."""

    def __init__(self, roost: Roost, agent: Agent, platforms: Collection[str]) -> None:
        self._roost = roost
        self._platforms = platforms
        self.agent = agent
        self.run_id: str | None = None
        """The run that it has chosen. If the transaction then fails, that run is charged."""
        self.look_again: datetime | None = None
        """Once it has claimed a run: when to look at those behind it, if there is any need."""

    def take_next(
        self, tx: Transaction, leave: Callable[[Conversation], bool] = lambda _: False
    ) -> Claimed:
        """Claim the first run that can go now.

        `leave` says that it is another process's, in which case nothing behind it is taken either.
        """
        roost, agent = self._roost, self.agent
        open_runs = runs.open_runs(tx, agent.id)
        active = [run for run in open_runs if run.is_active]
        later = parked.tend(tx, roost, open_runs)
        if len(active) >= agent.config.parallel_runs:
            return _soonest(slots.watch_waits(tx, agent, open_runs), *later)
        busy = {run.conversation_id for run in active}
        early = _ahead_of_flood(tx, agent, open_runs)
        later += early.values()
        if all(run.is_active or run.id in early for run in open_runs):
            return min(later, default=None)
        places = fairness.positions(tx, open_runs)
        queued = queue.in_order(roost, tx.now, open_runs, places)
        set_aside = [run for run in open_runs if run.state == "parked"]
        in_line = [*(run for run in set_aside if not run.not_before), *queued]
        for run in in_line:
            if run.conversation_id in busy or (active and queue.kind_of(roost, run).needs_idle):
                continue
            if run.id in early or any(parked.holds_up(other, run) for other in set_aside):
                continue
            if fairness.must_wait(tx, agent, places.get(run.id)):
                continue
            # A longer hold was set by a clock that was fast, and has since been put right.
            if run.not_before and tx.now < run.not_before <= tx.now + endings.LONGEST_HOLD:
                later.append(run.not_before)
                continue
            conversation = conversations.get(tx, run.conversation_id)
            unposted = conversation.thread is None and not conversation.deleted_at
            is_held = conversation.pending and run.state == "queued"
            passing = _ahead_of_clips(tx, conversation, run) if is_held else None
            if unposted or (is_held and not passing):
                continue
            if self._platforms and conversation.platform not in self._platforms:
                continue
            self.run_id = run.id
            find_outputs = queue.kind_of(roost, run).outputs
            outputs = find_outputs(roost, tx, run) if find_outputs else Outputs((conversation,))
            self.run_id = None
            if unanswered := reach.unanswered(tx, outputs.viewers):
                reach.ask(tx, unanswered)
                later.append(tx.now + reach.PATIENCE)
                busy.add(conversation.id)
                continue
            if leave(conversation):
                break
            self.run_id = run.id
            may_start = queue.kind_of(roost, run).may_start
            if may_start and not may_start(roost, tx, run):
                endings.stop(tx, roost, run, reach_check.STOPPED_BY)
                return tx.now
            waiting = runs.messages(tx, run.id)
            if run.state == "parked":
                within = outputs.reach(tx, agent)
                if ending := parked.why_not_go_on(tx, roost, agent, conversation, run, within):
                    endings.end(tx, roost, run, ending)
                    return tx.now
            elif turn_away(tx, roost, agent, conversation, run, waiting):
                return tx.now
            if run.reply_id is None:
                reply = Message(role="agent", sent_at=tx.now)
                run.reply_id = messages.add(tx, conversation, reply).id
            taken = {other.slot for other in active}
            runs.claim(tx, run, min(set(range(len(active) + 1)) - taken))
            queue.end_wait(tx, run)
            queue.show_positions(tx, [other for other in queued if other is not run])
            if len(active) + 1 == agent.config.parallel_runs:
                self.look_again = slots.watch_waits(tx, agent, open_runs)
            elif len(in_line) > 1:
                self.look_again = tx.now
            self.look_again = _soonest(self.look_again, *later)
            chosen = passing or queue.whose_turn(agent, waiting, places.get(run.id))
            return _prepare(tx, roost, agent, conversation, run, chosen, outputs, set_aside)
        return min(later, default=None)

    def charge_failure(self, tx: Transaction, error: Exception) -> None:
        """Count a failed claim against its run, and end a run whose claims keep failing.

        It would otherwise stay first in the queue for good, and hold up all that is behind it.
        """
        run = runs.find(tx, self.run_id) if self.run_id else None
        if run and run.state in ("queued", "parked"):
            runs.count_attempt(run)
            if run.attempts > endings.MAX_ATTEMPTS:
                endings.end_as_last_resort(tx, self._roost, run, endings.failed_inside(error))


def _soonest(*moments: datetime | None) -> datetime | None:
    return min(filter(None, moments), default=None)


def _ahead_of_flood(tx: Transaction, agent: Agent, open_runs: Sequence[Run]) -> dict[str, datetime]:
    """The chat runs that messages still in the overflow may join, each with how long it waits.

    Starting one now would spend a turn on an answer that the next few messages outdate.
    """
    beside = overflow.runs_beside_flood(tx, agent.id)
    return {
        run.id: until
        for run in open_runs
        if run.id in beside
        and run.kind == CHAT
        and run.queued_at <= tx.now < (until := run.queued_at + WAIT_FOR_FLOOD)
    }


def _ahead_of_clips(tx: Transaction, conversation: Conversation, run: Run) -> list[Message]:
    """If a conversation waits only for voice clips, the next other person's queued messages."""
    if run.kind != CHAT or conversations.lacks_context(conversation):
        return []
    pending = {each.id: each.author for each in messages.pending(tx, conversation.id)}
    files = messages.attachments(tx, list(pending)) if pending else ()
    with_clips = {file.message_id for file in files if attachments.is_clip(file)}
    if not pending or with_clips != pending.keys():
        return []
    parent_id = conversation.parent_message_id
    if parent_id and messages.get(tx, parent_id).pending:
        return []
    others = [each for each in runs.messages(tx, run.id) if each.author not in pending.values()]
    return [each for each in others if each.author == others[0].author]


def _prepare(
    tx: Transaction,
    roost: Roost,
    agent: Agent,
    conversation: Conversation,
    run: Run,
    waiting: Sequence[Message],
    outputs: Outputs,
    set_aside: Sequence[Run],
) -> Job:
    """Choose a claimed run's session and tools, and write its prompt.

    A run that was parked keeps its session, and is told only what has changed.
    """
    goes_on = bool(run.safe_point)
    kind = roost.features.kinds[run.kind]
    batch: list[Message] = []
    brief = None
    if goes_on:
        endings.refresh(tx, endings.REPLY, run.id)
    elif run.kind == CHAT:
        batch = queue.take_batch(tx, agent, conversation, run, waiting)
    else:
        brief = kind.brief(roost, tx, run) if kind.brief else Brief(run.task)

    choices = choices_for(agent, conversation, on_host=not kind.own_tools)
    if kind.untrusted and choices.mode == "agent":
        choices = replace(choices, mode="ask")
    own_tools = choices.own_tools and kind.own_tools
    within = outputs.reach(tx, agent)
    if within.withheld and run.kind == CHAT and not goes_on:
        title = spec_of(conversation.platform).title
        remarks.add_aside(run, reach.WITHHELD.format(platform=title))
    if goes_on:
        session = sessions.get(tx, run.session_id or "")
    else:
        session = choose_session(tx, run, conversation, choices, within, fresh=kind.fresh)
    if run.session_id != session.id:
        run.saved_entries = 0
    workspace = choices.workspace.model_copy(update={"audience": session.audience})
    choices = replace(choices, workspace=workspace)
    session_kind = run.kind if kind.fresh else CHAT
    situation = Situation(agent, conversation, choices, session_kind, within, batch=batch)
    situation.has_read.update(within.given_to_all, brief.draws_on if brief else ())
    tools = _usable_tools(tx, roost, run, situation)
    instructions = prompt.instructions(roost, tx, situation)
    preamble = preamble_for(tx, session, situation, instructions, tools)
    run.session_id = session.id
    run.machine = choices.machine
    run.steerable = run.kind == CHAT
    ongoing = None if kind.fresh else session
    if goes_on:
        # A message that answered a question has joined the run since.
        built = prompt.PromptBuilder(tx, agent, {message.id for message in waiting})
        news = parked.time_passed(tx, agent, run)
    else:
        built = prompt.for_turn(tx, situation, ongoing, batch, brief, roost=roost)
        if built.remark:
            remarks.add(run, built.remark)
        news = RETRYING if run.saved_entries else ""
    history = tuple(sessions.transcript(tx, session.id)) if session.turns else ()
    here = (other for other in set_aside if other.session_id == session.id)

    usual = settings_for(roost.config, agent.key, choices.runtime)
    turn = Turn(
        run_id=run.id,
        session_id=session.id,
        native_id=session.native_id,
        history=history,
        resume_from=run.saved_entries if goes_on else None,
        calls_made=run.tool_calls,
        has_pending_call=any(other.saved_entries == len(history) for other in here),
        instructions=preamble.instructions,
        prompt=Prompt(text="\n\n".join(filter(None, [preamble.change, news, built.text]))),
        tools=preamble.tools,
        workspace=choices.workspace,
        model=choices.model or (None if choices.machine else usual.model),
        effort=choices.effort,
        mode=choices.mode,
        context_budget=agent.config.context_budget,
        own_tools=own_tools,
    )
    newest = max([run.reply_id or 0, *(message.id for message in batch)])
    written = messages.get(tx, run.reply_id).text if goes_on and run.reply_id else ""
    contents = PromptContents(
        built.read, built.files, built.corrected, newest, preamble.current_instructions, written
    )
    job = Job(roost, agent, conversation, run, choices, outputs, situation, tools, turn, contents)
    job.cards.update(run.safe_point.get("cards", {}))
    return job


def _usable_tools(tx: Transaction, roost: Roost, run: Run, situation: Situation) -> list[AnyTool]:
    features = roost.features
    kind = features.kinds[run.kind]
    sources = features.tool_sources if situation.choices.own_tools and kind.own_tools else ()
    found = [tool for source in sources for tool in source(tx, situation)]
    tools = [tool for tool in (*features.tools, *found) if tool.is_offered(situation)]
    return [tool for tool in tools if not kind.untrusted or _is_for_untrusted(tool, run)]


def _is_for_untrusted(tool: AnyTool, run: Run) -> bool:
    """Even in a chat's session, it gets only tools that name its kind, and a trigger's readers."""
    is_for_triggers = tool.kinds is None or TRIGGER in tool.kinds
    return run.kind in (tool.kinds or ()) or (is_for_triggers and not tool.writes)
