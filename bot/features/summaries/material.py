"""Chooses what a summary takes in next, and writes it out for the model.

It comes from the chat and from the records of tool calls, and not from a runtime's transcript. So
it is the same on every runtime, and a summary can be rebuilt from whatever still stands.
"""

from dataclasses import dataclass, field
from datetime import datetime

from bot.base.wording import quoted
from bot.kernel.agents import Agent
from bot.runs import prompt
from bot.runtimes.summarising import BYTES_PER_TOKEN, shared_out, size_of, start_of
from store import messages, runs, sessions, summaries
from store.engine.transaction import Transaction
from store.reach import Reach
from store.summaries import Summary
from store.tables import Conversation, Message, Run, Session

MOST_MESSAGES = 4_000
"""How far back a summary goes when it is made from nothing, which bounds what that costs.
The model and the people are told if that leaves any out."""
AT_ONCE = 300
CALLS_OF_A_RUN = 40
CALL_INPUT = 400
SMALLEST_PART = 2_000


@dataclass
class Material:
    """One request's worth of news for a summary."""

    said: list[str] = field(default_factory=list)
    message_ids: list[int] = field(default_factory=list)
    until: int = 0
    """The newest message that it deals with, which it may have left out."""
    starts_at: int = 0
    """What becomes the summary's `starts_at`."""
    sources: set[str] = field(default_factory=set)
    """The sessions whose tool calls it shows."""
    corrections: list[str] = field(default_factory=list)
    edited: dict[int, str] = field(default_factory=dict)
    """The text, as it shows it, of each message that was edited after the summary took it in."""
    has_more: bool = False

    def after(self, summary: str) -> str:
        """The text of the request that brings a summary up to date."""
        sections = {
            "The summary so far:": [quoted(summary)] if summary else [],
            "Edited since. Replace what the summary took from the earlier text:": self.corrections,
            "What has happened since:" if summary else "The conversation:": self.said,
        }
        return "\n\n".join("\n".join([head, *lines]) for head, lines in sections.items() if lines)


def gather(
    tx: Transaction,
    agent: Agent,
    conversation: Conversation,
    summary: Summary,
    reach: Reach,
    since: datetime | None,
) -> Material:
    """Take as much as fills half a request. `since` leaves out what `retention` is erasing."""
    whole = max(SMALLEST_PART, summary.limit_tokens // 2 * BYTES_PER_TOKEN)
    material, room = Material(until=summary.covers_until, starts_at=summary.starts_at), whole

    for sighting in sessions.outdated(tx, summary.session_id) if summary.session_id else ():
        message = messages.get(tx, sighting.message_id)
        if messages.find_within(tx, reach, message.id):
            text = quoted(start_of(prompt.written(agent, message), whole // 2))
            if size_of(text) > room and material.corrections:
                material.has_more = True
                return material
            room -= size_of(text)
            material.corrections.append(text)
            material.edited[message.id] = message.text

    after = max(summary.covers_until, conversation.context_after)
    news, has_skipped = summaries.uncovered(
        tx, conversation, after, since=since, among_newest=MOST_MESSAGES, limit=AT_ONCE
    )
    ids = [message.id for message in news]
    material.starts_at = ids[0] if has_skipped else summary.starts_at
    behind = summaries.runs_behind(tx, conversation.id, ids)
    # The answer to a deleted message is likely to repeat it.
    left_out = summaries.answering_deleted(tx, [run.id for run in behind.values()])
    files = messages.attachments(tx, ids)
    material.has_more = len(news) == AT_ONCE
    for message in news:
        run = behind.get(message.id)
        if not (run and run.id in left_out):
            source = _usable_session(tx, run, summary, reach)
            calls = _calls_of(tx, run, whole // 2) if run and source else []
            names = [f"(File: {file.name!r})" for file in files if file.message_id == message.id]
            text = _written(agent, message, [*names, *calls], whole // 2 if calls else whole)
            if size_of(text) > room and (material.said or material.corrections):
                material.has_more = True
                break
            if text:
                room -= size_of(text)
                material.said.append(text)
                material.message_ids.append(message.id)
            if source and calls:
                material.sources.add(source.id)
        material.until = message.id
    return material


def _usable_session(
    tx: Transaction, run: Run | None, summary: Summary, reach: Reach
) -> Session | None:
    """The session of a run with tool calls, unless it has read what the summary must not hold."""
    if not (run and run.tool_calls and run.session_id):
        return None
    session = sessions.get(tx, run.session_id)
    is_free = session.summarised_in in (None, summary.session_id)
    return session if is_free and not (session.lost or reach.lost(session.has_read)) else None


def _calls_of(tx: Transaction, run: Run, room: int) -> list[str]:
    uses = runs.tool_uses(tx, run.id, min(CALLS_OF_A_RUN, room // CALL_INPUT))
    calls = [f"{use.name} {start_of(use.input, CALL_INPUT)}" for use in uses]
    outputs = shared_out([quoted(use.output) for use in uses], room - sum(map(size_of, calls)))
    return [
        f"(For this you called {' '.join(call.split())}, which {'failed' if use.failed else 'gave'}"
        f":)\n{output}"
        for use, call, output in zip(uses, calls, outputs, strict=True)
    ]


def _written(agent: Agent, message: Message, notes: list[str], room: int) -> str:
    if not (message.text or notes):
        return ""
    return "\n".join([start_of(prompt.written(agent, message), room), *notes])
