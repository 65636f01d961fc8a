"""Counts the 👍 and 👎 on an agent's answers: by week, and around each change to its soul.

A thumb counts for the time of its answer, since that is the soul that the answer was given under.
The figures hold no text and no names, which is why those of private conversations may reach home.
"""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime, time, timedelta

from bot.base.wording import counted, excerpt
from bot.kernel.agents import Agent
from store.engine.transaction import Transaction
from store.features import feedback, souls
from store.features.feedback import DOWN, UP

WEEK = timedelta(weeks=1)
WEEKS = 6
CHANGES = 5
AROUND_A_CHANGE = 4 * WEEK
"""How far the figures before and after a change reach, unless another change comes sooner."""
CAVEAT = "These counts do not show what caused a difference. With few votes, it may be chance."


@dataclass(frozen=True)
class Tally:
    answers: int
    up: int
    down: int

    def __str__(self) -> str:
        if not self.answers:
            return "no answers"
        return f"{UP} {self.up:,} {DOWN} {self.down:,} on {counted(self.answers, 'answer')}"


class _Counter:
    """An agent's answers and thumbs since some time, loaded once."""

    def __init__(
        self, tx: Transaction, agent: Agent, audiences: Collection[str] | None, since: datetime
    ) -> None:
        self._answers = feedback.answer_times(tx, agent.id, audiences, since)
        self._votes = feedback.votes(tx, agent.id, audiences, since)

    def between(self, start: datetime, end: datetime) -> Tally:
        ups = [vote.is_up for vote in self._votes if start <= vote.answered_at < end]
        answers = sum(start <= moment < end for moment in self._answers)
        return Tally(answers, ups.count(True), ups.count(False))


def by_week(
    tx: Transaction,
    agent: Agent,
    audiences: Collection[str] | None = None,
    weeks: int = WEEKS,
    *,
    only_with_votes: bool = False,
) -> list[str]:
    """A line for each recent week, newest first. With `audiences` None, every audience counts."""
    today = tx.now.astimezone(agent.zone).date()
    monday = datetime.combine(today - timedelta(days=today.weekday()), time(), agent.zone)
    starts = [monday - back * WEEK for back in range(weeks)]
    counter = _Counter(tx, agent, audiences, starts[-1])
    tallies = [counter.between(start, start + WEEK) for start in starts]
    while tallies and not tallies[-1].answers:
        tallies.pop()
    return [
        f"- {'This week' if start == monday else f'Week of {_day(agent, start)}'}: {tally}"
        for start, tally in zip(starts, tallies, strict=False)
        if tally.up or tally.down or not only_with_votes
    ]


def around_changes(tx: Transaction, agent: Agent) -> list[str]:
    """A line for each recent change to the soul, newest first. Only home may read these."""
    changes = souls.history(tx, agent.id, CHANGES + 1)
    if not changes:
        return []
    times = [change.made_at for change in changes]
    counter = _Counter(tx, agent, None, min(times[:CHANGES]) - AROUND_A_CHANGE)
    lines = []
    for at, change in enumerate(changes[:CHANGES]):
        start = max([change.made_at - AROUND_A_CHANGE, *times[at + 1 :]])
        end = min([change.made_at + AROUND_A_CHANGE, *times[:at]])
        what = f"Revision {change.revision}, {_day(agent, change.made_at)}"
        if change.reason:
            what += f", “{excerpt(change.reason, 60)}”"
        if change.undone_by:
            what += " (undone)"
        before, after = counter.between(start, change.made_at), counter.between(change.made_at, end)
        lines.append(f"- {what}. Before: {before}. After: {after}.")
    return lines


def _day(agent: Agent, moment: datetime) -> str:
    local = moment.astimezone(agent.zone)
    return f"{local.day} {local:%b}"
