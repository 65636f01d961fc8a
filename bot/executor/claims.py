"""Choosing an agent's next run, and preparing its turn, in one transaction."""

import json
from collections.abc import Callable, Collection, Sequence
from datetime import datetime
from hashlib import blake2b
from typing import Any

from bot.kernel.agents import Agent
from bot.kernel.choices import Choices, choices_for
from bot.kernel.job import Job, PromptContents
from bot.kernel.kinds import CHAT, Brief
from bot.kernel.roost import Roost
from bot.kernel.runtime_pool import settings_for
from bot.kernel.tools import AnyTool, Situation
from bot.runs import allowance, endings, prompt, queue
from bot.runtimes.protocol import Prompt, Turn
from store import conversations, messages, runs, sessions
from store.database import Transaction
from store.tables import Conversation, Message, Run, Session


def claim_next(
    tx: Transaction,
    roost: Roost,
    agent: Agent,
    platforms: Collection[str] | None,
    leave: Callable[[Conversation], bool] = lambda _: False,
) -> Job | datetime | None:
    """A job, or when to look again if only time stands in the way.

    `platforms` limits the choice to runs whose origin is on one of them. `leave` says that the
    next run is another process's, in which case nothing behind it is taken either.
    """
    open_runs = runs.open_runs(tx, agent.id)
    active = [run for run in open_runs if run.slot is not None]
    if len(active) >= agent.config.parallel_runs:
        return None
    busy = {run.conversation_id for run in active}
    queued = queue.in_order(roost, tx.now, open_runs)
    later: list[datetime] = []
    for run in queued:
        if run.conversation_id in busy or (active and roost.features.kinds[run.kind].needs_idle):
            continue
        if run.not_before and run.not_before > tx.now:
            later.append(run.not_before)
            continue
        conversation = conversations.get(tx, run.conversation_id)
        unposted = conversation.thread is None and not conversation.deleted_at
        if unposted or conversation.pending:
            continue
        if platforms and conversation.platform not in platforms:
            continue
        if leave(conversation):
            break
        if cause := allowance.spent(tx, agent):
            endings.end(tx, roost, run, endings.Ending("failed", cause))
            return tx.now
        waiting = runs.messages(tx, run.id)
        if _turn_away(tx, roost, agent, conversation, run, waiting):
            return tx.now
        if run.reply_id is None:
            run.reply_id = messages.add(tx, conversation, Message(role="agent", sent_at=tx.now)).id
        slots = {other.slot for other in active}
        runs.claim(tx, run, next(n for n in range(len(active) + 1) if n not in slots))
        queue.end_wait(tx, run)
        queue.show_positions(tx, [other for other in queued if other is not run])
        return _prepare(tx, roost, agent, conversation, run, waiting)
    return min(later, default=None)


def _turn_away(
    tx: Transaction,
    roost: Roost,
    agent: Agent,
    conversation: Conversation,
    run: Run,
    batch: Sequence[Message],
) -> bool:
    """Fail a run that has a barred author. The other authors' messages keep their place."""
    if not roost.features.kinds[run.kind].own_tools:
        return False
    barred = {
        person: cause
        for person in {message.author for message in batch} or {run.requester}
        for check in roost.features.checks
        if (cause := check(tx, agent, conversation, person))
    }
    if not barred:
        return False
    others = [message for message in batch if message.author not in barred]
    for message in others:
        message.run_id = None
    endings.end(tx, roost, run, endings.Ending("failed", next(iter(barred.values()))))
    if others:
        queue.add(tx, agent, conversation, others, since=run.queued_at)
    return True


def _prepare(
    tx: Transaction,
    roost: Roost,
    agent: Agent,
    conversation: Conversation,
    run: Run,
    waiting: Sequence[Message],
) -> Job:
    kind = roost.features.kinds[run.kind]
    batch: list[Message] = []
    brief = None
    if run.kind == CHAT:
        batch = queue.take_batch(tx, agent, conversation, run, waiting)
    else:
        brief = kind.brief(roost, tx, run) if kind.brief else Brief(run.task)

    choices = choices_for(agent, conversation, on_host=not kind.own_tools)
    own_tools = choices.own_tools and kind.own_tools
    situation = Situation(agent, conversation, choices, run.kind if kind.fresh else CHAT)
    tools = [tool for tool in roost.features.tools if tool.is_offered(situation)]
    session = _session(tx, conversation, choices, tools, fresh=kind.fresh)
    run.session_id, run.machine, run.steerable = session.id, choices.machine, run.kind == CHAT
    draft = prompt.for_turn(tx, agent, conversation, None if kind.fresh else session, batch, brief)

    usual = settings_for(roost.config, agent.key, choices.runtime)
    turn = Turn(
        run_id=run.id,
        session_id=session.id,
        native_id=session.native_id,
        history=tuple(sessions.transcript(tx, session.id)) if session.turns else (),
        instructions=prompt.instructions(roost, tx, agent, conversation),
        prompt=Prompt(text=draft.text),
        tools=tuple(tool.spec for tool in tools),
        workspace=choices.workspace,
        model=choices.model or (None if choices.machine else usual.model),
        effort=choices.effort,
        mode=choices.mode,
        own_tools=own_tools,
        mcp_servers=agent.config.mcp_servers if own_tools else (),
    )
    newest = max([run.reply_id or 0, *(message.id for message in batch)])
    contents = PromptContents(draft.shown, draft.files, draft.withdrawn, newest)
    return Job(roost, agent, conversation, run, choices, tools, turn, contents)


def _session(
    tx: Transaction,
    conversation: Conversation,
    choices: Choices,
    tools: Sequence[AnyTool],
    *,
    fresh: bool,
) -> Session:
    """The conversation's live session if it still fits, or else the one that it rolls over to."""
    shape = [conversation.audience, choices.own_tools, [tool.fingerprint for tool in tools]]
    workspace = choices.workspace
    wanted: dict[str, Any] = {
        "runtime": choices.runtime,
        "machine": choices.machine,
        "directory": f"{workspace.directory or ''}:{workspace.branch or ''}",
        "toolset": blake2b(json.dumps(shape).encode(), digest_size=8).hexdigest(),
    }
    if not fresh and (live := sessions.live(tx, conversation.id)):
        if all(getattr(live, name) == value for name, value in wanted.items()):
            live.model = choices.model
            return live
        sessions.archive(tx, live)
    session = Session(conversation_id=conversation.id, model=choices.model, **wanted)
    session.archived_at = tx.now if fresh else None
    return tx.insert(session)
