"""Runs that are parked at a safe point: how long they may wait, and whether they may go on."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime, timedelta

from bot.executor import rollover
from bot.kernel.access import askers, refusing
from bot.kernel.access.addressing import is_served
from bot.kernel.agents import Agent
from bot.kernel.choices import choices_for
from bot.kernel.roost import Roost
from bot.runs import allowance, cards, endings, queue, reach_check
from bot.runs.endings import Ending
from store import runs, sessions, taking_back
from store.engine.transaction import Transaction
from store.reach import Reach
from store.run_kinds import CHAT
from store.tables import Conversation, Run

LONGEST_WAIT = timedelta(days=3)
UNDECIDED = "Expired after three days. Nothing was done."
WORTH_TELLING = timedelta(hours=1)
"""After a longer wait, the model is told what time it has become."""
LOST_ACCESS = "a change in who may ask here"
SET_UP_ANEW = "This could not go on, since its conversation now has another runtime or folder."


def tend(tx: Transaction, roost: Roost, open_runs: Sequence[Run]) -> list[datetime]:
    """End the parked runs that were stopped, and close the cards that have waited too long.

    Neither needs a slot. Returns when the cards that stay open will be due.
    """
    later = []
    for run in open_runs:
        if run.state != "parked":
            continue
        if run.stopped_by:
            endings.stop(tx, roost, run, run.stopped_by)
        elif run.not_before:
            behind = [other.queued_at for other in open_runs if holds_up(run, other)]
            opened = run.not_before - LONGEST_WAIT
            due = max(min(behind), opened) + cards.BLOCKS_AT_MOST if behind else run.not_before
            if tx.now < due:
                later.append(due)
                continue
            for card in runs.open_cards(tx, run.id):
                if behind:
                    endings.close_card(tx, card, "declined", cards.HELD_UP_WORK)
                else:
                    endings.close_card(tx, card, "expired", UNDECIDED)
            runs.wake(tx, run)
    return later


def holds_up(run: Run, other: Run) -> bool:
    """Whether a queued run waits for a parked one: an automation shows one card at a time."""
    is_next = other.state == "queued" and other.source is not None and other.source == run.source
    return run.state == "parked" and is_next


def why_not_go_on(
    tx: Transaction, roost: Roost, agent: Agent, conversation: Conversation, run: Run, reach: Reach
) -> Ending | None:
    """Check again all that let a run start, and give its ending if that no longer holds."""
    kind = queue.kind_of(roost, run)
    session = sessions.get(tx, run.session_id or "")
    if not run.safe_point or not rollover.is_whole(tx, run, session):
        return endings.stopped(taking_back.STOPPED_BY)
    if reach_check.has_lost(tx, reach, session):
        return endings.stopped(reach_check.STOPPED_BY)
    if not rollover.fits(session, choices_for(agent, conversation, on_host=not kind.own_tools)):
        return Ending("failed", SET_UP_ANEW)
    behind = askers.behind(tx, run)
    people = behind.ids
    if not all(refusing.is_owner(tx, agent, person) for person in people):
        run.by_owner = False
    if any(refusing.why_blocked(tx, agent, person) for person in people):
        return endings.stopped("a block on someone who had asked")
    if not is_served(agent, conversation) or not _are_admitted(tx, agent, conversation, behind):
        return endings.stopped(LOST_ACCESS)
    checks = roost.features.checks if kind.own_tools else ()
    barred = (check(tx, agent, conversation, person) for check in checks for person in people)
    cause = next(filter(None, barred), None)
    if not cause and allowance.is_limited(agent):
        cause = allowance.why_run_is_spent(tx, agent, run)
    return Ending("failed", cause) if cause else None


def _are_admitted(tx: Transaction, agent: Agent, here: Conversation, behind: askers.Askers) -> bool:
    """Whether those who wrote to a run could do so now. Other kinds of run check their author."""
    now = (replace(each, owner=refusing.is_owner(tx, agent, each.id)) for each in behind.people)
    in_dm = here.setting == "dm"
    return behind.run.kind != CHAT or all(agent.still_admits(each, in_dm=in_dm) for each in now)


def time_passed(tx: Transaction, agent: Agent, run: Run) -> str:
    """What the model is told of a long wait."""
    if tx.now - (run.started_at or tx.now) < WORTH_TELLING:
        return ""
    now = tx.now.astimezone(agent.zone)
    return f"[m0 · Roost · {now:%a %F %H:%M %Z}] This goes on after a wait."
