"""Brings summaries up to date, one model request at a time, while the chat goes on.

It is no queued run, since that would take a slot from someone. Each step is saved whole or not at
all, and a summary stays wanted until it is done, so a restart only repeats one request.
"""

import asyncio
import logging
from collections.abc import Sequence
from contextlib import aclosing
from dataclasses import dataclass
from datetime import datetime, timedelta
from functools import partial

from bot.config import prices
from bot.features.summaries.material import SMALLEST_PART, Material, gather
from bot.kernel.access import reach
from bot.kernel.agents import Agent
from bot.kernel.choices import CODING_RUNTIMES, Choices, choices_for
from bot.kernel.plain_request import PlainRequests
from bot.kernel.roost import Roost
from bot.kernel.runtime_pool import settings_for
from bot.runs import allowance, prompt
from bot.runtimes import summarising
from bot.runtimes.protocol import ContextFull, RuntimeFailure, Usage
from store import conversations, messages, runs, sessions, summaries, taking_back, workspaces
from store.engine.transaction import Transaction
from store.reach import Reach
from store.run_kinds import SUMMARY
from store.summaries import Summary
from store.tables import Conversation, Run, Session

log = logging.getLogger(__name__)

PART = "writing summaries"
AT_ONCE = 4
PATIENCE_SECONDS = 300
IN_USE = timedelta(days=7)
"""An erased summary is rebuilt at once if its conversation was this recent, or else when needed."""


@dataclass(frozen=True)
class Step:
    """One request for a summary, whose session has been recorded as having read it."""

    agent: Agent
    conversation_id: str
    session: Session
    choices: Choices
    model: str | None
    material: Material
    text: str
    limit_tokens: int


async def keep_summarising(roost: Roost) -> None:
    turns = asyncio.Semaphore(AT_ONCE)

    async def step(key: str) -> datetime | None:
        if key != summaries.ANY:
            if await roost.db.read(_uses_a_home, roost, key):
                # After a deletion, the home that the request would use is about to be removed.
                await roost.db.until(lambda tx: not taking_back.leftovers(tx, "session"))
            async with turns:
                return await _advance(roost, key)
        for id in await roost.db.read(summaries.due, roost.clock.now() - IN_USE):
            lanes.wake(id)
        return None

    async with aclosing(roost.lanes(PART, step)) as lanes:
        with roost.db.listen(summaries.WANTED, lanes.wake):
            lanes.wake(summaries.ANY)
            await asyncio.Future()


def _uses_a_home(tx: Transaction, roost: Roost, conversation_id: str) -> bool:
    conversation = conversations.get(tx, conversation_id)
    if conversation.agent_id not in roost.agents:
        return False
    return choices_for(roost.agents[conversation.agent_id], conversation).runtime in CODING_RUNTIMES


async def _advance(roost: Roost, conversation_id: str) -> datetime | None:
    """Take one step. Returns when to take the next, if there may be one."""
    conversation = await roost.db.read(conversations.get, conversation_id)
    if conversation.agent_id not in roost.agents:
        return None
    agent = roost.agents[conversation.agent_id]
    await reach.refresh(roost, conversation)
    if not (step := await roost.db.write_in_background(_begin, roost, agent, conversation_id)):
        return None
    choices = step.choices
    spent: list[Usage] = []
    requests = PlainRequests(
        roost.runtimes.get(agent.key, choices.runtime, choices.machine),
        choices.workspace.model_copy(update={"audience": step.session.audience}),
        step.model,
        spent.append,
    )
    outcome: str | Exception
    try:
        async with asyncio.timeout(PATIENCE_SECONDS):
            answer = await requests.answer(summarising.instructions(step.limit_tokens), step.text)
        outcome = summarising.within_bounds(roost.redact(answer), step.limit_tokens)
    except Exception as error:
        is_expected = isinstance(error, RuntimeFailure | TimeoutError)
        log.warning("A summary for %s failed: %r", agent.key, error, exc_info=not is_expected)
        outcome = error
    await roost.db.write(partial(_finish, step=step, outcome=outcome, spent=spent))
    return roost.clock.now()


def _begin(tx: Transaction, roost: Roost, agent: Agent, conversation_id: str) -> Step | None:
    """Prepare the next request. If there is none to make, the summary is ready or has failed."""
    summary = summaries.find(tx, conversation_id)
    if not summary or summary.state not in ("wanted", "erased"):
        return None
    conversation = conversations.get(tx, conversation_id)
    choices = choices_for(agent, conversation)
    within = reach.reach_of(tx, agent, conversation)
    if summary.session_id and within.lost(sessions.get(tx, summary.session_id).has_read):
        summaries.discard(summary)
    age = roost.config.retention
    material = gather(tx, agent, conversation, summary, within, tx.now - age if age else None)
    if conversation.deleted_at or not _is_worth_a_request(material, agent, choices):
        summary.state = "ready"
        return None
    last = runs.last_chat(tx, conversation_id)
    is_spent = last and allowance.why_run_is_spent(tx, agent, last)
    if is_spent or allowance.why_unpriced(agent, choices) or choices.runtime == "demo":
        summary.state = "failed"
        return None

    summary.state = "wanted"
    session = _session_of(tx, summary, conversation, choices, within)
    sessions.record_sightings(tx, session.id, material.message_ids)
    session.has_read = sorted({*session.has_read, *messages.sources_of(tx, material.message_ids)})
    for id in material.sources:
        summaries.draw_on(tx, session, sessions.get(tx, id))
    usual = None if choices.machine else settings_for(roost.config, agent.key, choices.runtime)
    return Step(
        agent=agent,
        conversation_id=conversation_id,
        session=session,
        choices=choices,
        model=choices.model or (usual.model if usual else None),
        material=material,
        text=material.after(summary.text),
        limit_tokens=summary.limit_tokens,
    )


def _is_worth_a_request(material: Material, agent: Agent, choices: Choices) -> bool:
    """False if a new session would be given all of it word for word anyway."""
    has_findings = bool(material.sources) and choices.runtime not in CODING_RUNTIMES
    is_long = sum(map(len, material.said)) > prompt.carried_room(agent) // 2
    has_any = bool(material.said or material.corrections)
    return has_any and (material.has_more or bool(material.corrections) or has_findings or is_long)


def _session_of(
    tx: Transaction, summary: Summary, conversation: Conversation, choices: Choices, within: Reach
) -> Session:
    """The summary's own session, which names the home where a runtime keeps these requests."""
    if summary.session_id:
        session = sessions.get(tx, summary.session_id)
    else:
        new = Session(conversation_id=conversation.id, runtime="", toolset="", archived_at=tx.now)
        session = sessions.add(tx, new)
        summary.session_id = session.id
    if not session.native_id or choices.runtime in CODING_RUNTIMES:
        session.runtime, session.machine = choices.runtime, choices.machine
        session.audience = workspaces.name_for(tx, conversation, within)
        session.native_id = session.id if choices.runtime in CODING_RUNTIMES else None
    return session


def _finish(tx: Transaction, step: Step, outcome: str | Exception, spent: Sequence[Usage]) -> None:
    """Count the tokens, and keep the text unless what it was made from has been taken back."""
    _count(tx, step, spent)
    session = sessions.get(tx, step.session.id)
    summary = summaries.find(tx, step.conversation_id)
    lost_its_home = bool(step.session.native_id) and not session.native_id
    if lost_its_home:
        # The runtime may have written there since, so a deletion must clear the home again.
        session.native_id = step.session.native_id
        if session.lost:
            taking_back.leave(tx, "session", session.id)
    if not summary or summary.session_id != session.id:
        return
    if isinstance(outcome, str):
        summary.text, summary.covers_until = outcome, step.material.until
        summary.starts_at = step.material.starts_at
        edited = step.material.edited
        told = [id for id, text in edited.items() if messages.get(tx, id).text == text]
        sessions.record_corrected(tx, session.id, told)
    elif isinstance(outcome, ContextFull) and summary.limit_tokens > SMALLEST_PART:
        summary.limit_tokens //= 2
    elif not lost_its_home:
        summary.state = "failed"


def _count(tx: Transaction, step: Step, spent: Sequence[Usage]) -> None:
    """Record the tokens as a finished run, in the name of whoever last asked there."""
    if not spent:
        return
    config, last = step.agent.config, runs.last_chat(tx, step.conversation_id)
    run = Run(
        agent_id=step.agent.id,
        conversation_id=step.conversation_id,
        kind=SUMMARY,
        requester=last.requester if last else "",
        requester_name=last.requester_name if last else "",
        queued_at=tx.now,
        input_tokens=sum(each.input_tokens for each in spent),
        cached_tokens=sum(each.cached_tokens for each in spent),
        output_tokens=sum(each.output_tokens for each in spent),
    )
    usual = prices.model_of(config, step.choices.runtime, step.model)
    for each in spent:
        if (cost := prices.spender_of(each, config, usual).cost(each, tx.now)) is not None:
            run.dollars += cost
            run.priced_tokens += each.input_tokens + each.output_tokens
    runs.record_completed(tx, run)
    allowance.warn(tx, step.agent)
