"""The runs table, which is the queue, and the transitions that alone change a run's state.

    enqueue -> queued -claim-> running <-pause/resume-> waiting

`requeue` takes an active run that never started back to queued. `park` sets one aside at a safe
point, with no slot, until it is claimed again. `finish` ends a run from any of these states.
"""

import json
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from datetime import datetime

from sqlalchemy import bindparam
from sqlmodel import col, func, or_, select

from store.engine.columns import new_id
from store.engine.prepared import Prepared, PreparedColumns
from store.engine.transaction import Transaction
from store.run_kinds import CHAT
from store.tables import Card, Conversation, Message, Run, RunState, ToolUse, TranscriptEntry

QUEUE = "queue"
"""The topic for agents that may have a run to claim."""
CONTROL = "control"
"""The topic for active runs that have a stop, a steer or a decision to read."""

UNFINISHED: tuple[RunState, ...] = ("failed", "cancelled", "timed_out", "interrupted")
"""The endings that offer Retry."""
_ACTIVE_STATES: tuple[RunState, ...] = ("running", "waiting")
OPEN: tuple[RunState, ...] = ("queued", *_ACTIVE_STATES, "parked")
OUTPUT_START = 1_000
"""How much of a tool's output is kept with the call even if the transcript has it too."""


class WrongState(Exception):
    """A transition was asked of a run whose state does not allow it."""


class ClaimLost(Exception):
    """The run is no longer this executor's, which may write nothing more."""


def get(tx: Transaction, id: str) -> Run:
    return tx.get_one(Run, id)


def find(tx: Transaction, id: str) -> Run | None:
    return tx.get(Run, id)


def enqueue(tx: Transaction, run: Run, *, wakes: bool = True) -> Run:
    if wakes:
        tx.notify(QUEUE, run.agent_id)
    return tx.insert(run)


_IS_OPEN = or_(*(Run.state == state for state in OPEN))
_AWAITS_CLAIM = or_(Run.state == "queued", Run.state == "parked")
_OPEN = Prepared(
    select(Run).where(Run.agent_id == bindparam("agent"), _IS_OPEN).order_by(col(Run.queued_at))
)


def open_runs(tx: Transaction, agent_id: str) -> Sequence[Run]:
    """An agent's queued, active and parked runs, oldest first."""
    return _OPEN.all(tx, agent=agent_id)


_OPEN_IN = Prepared(select(Run).where(Run.conversation_id == bindparam("id"), _IS_OPEN))


def open_in(tx: Transaction, conversation_id: str) -> Sequence[Run]:
    """A conversation's queued, active and parked runs."""
    return _OPEN_IN.all(tx, id=conversation_id)


_UNHELD = Prepared(
    select(func.count()).where(
        Run.agent_id == bindparam("agent"),
        _IS_OPEN,
        col(Run.held_by).is_(None),
        or_(Run.state != "parked", col(Run.not_before).is_(None)),
    )
)


def count_unheld(tx: Transaction, agent_id: str) -> int:
    """How many of an agent's runs have a slot, or would take one."""
    return _UNHELD.first(tx, agent=agent_id) or 0


_ACTIVE = Prepared(
    select(Run).where(Run.conversation_id == bindparam("id"), col(Run.slot).is_not(None))
)


def active(tx: Transaction, conversation_id: str) -> Run | None:
    return _ACTIVE.first(tx, id=conversation_id)


def all_active(tx: Transaction) -> Sequence[Run]:
    return tx.exec(select(Run).where(col(Run.slot).is_not(None))).all()


def all_under_way(tx: Transaction) -> Sequence[Run]:
    return [*tx.exec(select(Run).where(Run.state == "parked")), *all_active(tx)]


def parked_in(tx: Transaction, conversation_id: str) -> list[Run]:
    """A conversation's parked runs, the newest first."""
    parked = (run for run in open_in(tx, conversation_id) if run.state == "parked")
    return sorted(parked, key=lambda run: run.queued_at, reverse=True)


def queued_for_others(tx: Transaction, agent_ids: Collection[str]) -> Sequence[str]:
    """The IDs of the runs that are queued or parked for any agent but these."""
    others = select(Run.id).where(_IS_OPEN, col(Run.agent_id).not_in(agent_ids))
    return tx.exec(others.where(_AWAITS_CLAIM).order_by(col(Run.queued_at))).all()


def ended_since(tx: Transaction, agent_id: str, since: datetime) -> Sequence[Run]:
    """An agent's runs that have ended without completing since a moment."""
    unfinished = select(Run).where(Run.agent_id == agent_id, col(Run.state).in_(UNFINISHED))
    return tx.exec(unfinished.where(col(Run.ended_at) >= since)).all()


def working_on(tx: Transaction, platform: str, channel: str) -> bool:
    """Whether a run from this channel will get further without a person."""
    open_here = tx.exec(
        select(Run)
        .join(Conversation, col(Conversation.id) == Run.conversation_id)
        .where(
            Conversation.platform == platform,
            Conversation.channel == channel,
            _IS_OPEN,
        )
    ).all()
    if any(run.is_active and open_cards(tx, run.id) for run in open_here):
        return False
    return any(not run.held_by for run in open_here)


def queued_in(tx: Transaction, conversation_id: str) -> Sequence[Run]:
    return tx.exec(
        select(Run).where(Run.conversation_id == conversation_id, Run.state == "queued")
    ).all()


def batch_of(tx: Transaction, conversation_id: str) -> Run | None:
    """The queued run that the conversation's next message joins."""
    return next((run for run in queued_in(tx, conversation_id) if run.kind == CHAT), None)


def last_chat(tx: Transaction, conversation_id: str) -> Run | None:
    """The newest chat run that the conversation has completed."""
    answered = select(Run).join(Message, col(Message.run_id) == Run.id)
    here = answered.where(Message.conversation_id == conversation_id, Run.state == "completed")
    return tx.exec(here.order_by(col(Message.id).desc()).limit(1)).first()


def last_retryable(tx: Transaction, conversation_id: str, before: datetime) -> Run | None:
    return tx.exec(
        select(Run)
        .where(
            Run.conversation_id == conversation_id,
            col(Run.state).in_(UNFINISHED),
            Run.cause != "",
            col(Run.retried).is_(False),
            col(Run.ended_at) <= before,
        )
        .order_by(col(Run.ended_at).desc())
        .limit(1)
    ).first()


_MESSAGES = Prepared(
    select(Message)
    .where(Message.run_id == bindparam("run"), col(Message.deleted_at).is_(None))
    .order_by(col(Message.sent_at), col(Message.id))
)


def messages(tx: Transaction, run_id: str) -> Sequence[Message]:
    return _MESSAGES.all(tx, run=run_id)


def messages_held(tx: Transaction, run: Run) -> Sequence[Message]:
    """Its messages, with those that were deleted too late to keep them from it."""
    every = select(Message).where(Message.run_id == run.id)
    return [
        each
        for each in tx.exec(every.order_by(col(Message.sent_at), col(Message.id)))
        if not each.deleted_at or (run.claimed_at and each.deleted_at >= run.claimed_at)
    ]


_WAITING = (col(Message.queued), col(Message.agent_id) == bindparam("agent"))
_QUEUED = (
    select(Message.conversation_id, func.count())
    .where(*_WAITING)
    .group_by(col(Message.conversation_id))
)


def queued_counts(tx: Transaction, agent_id: str) -> Counter[str]:
    """Queued messages by conversation."""
    return Counter(dict(tx.exec(_QUEUED, params={"agent": agent_id}).all()))


_QUEUED_IN = PreparedColumns(
    select(
        func.count().filter(col(Message.conversation_id) == bindparam("conversation")), func.count()
    ).where(*_WAITING)
)


def count_queued(tx: Transaction, conversation: Conversation) -> tuple[int, int]:
    """How many messages are queued in a conversation, and for its agent in all."""
    [[here, in_all]] = _QUEUED_IN.all(tx, agent=conversation.agent_id, conversation=conversation.id)
    return here, in_all


_QUEUED_BY = Prepared(select(func.count()).where(*_WAITING, Message.author == bindparam("author")))


def count_queued_by(tx: Transaction, agent_id: str, author: str) -> int:
    return _QUEUED_BY.first(tx, agent=agent_id, author=author) or 0


_QUEUED_AUTHORS = PreparedColumns(
    select(Message.sent_at, Message.id, Message.run_id, Message.author).where(*_WAITING)
)


def queued_authors(tx: Transaction, agent_id: str) -> list[tuple[str, str, datetime]]:
    """The run, author and time of each queued message, oldest first."""
    rows = sorted(map(tuple, _QUEUED_AUTHORS.all(tx, agent=agent_id)))
    return [(run_id or "", author, sent_at) for sent_at, _, run_id, author in rows]


_LAST_TURNS = PreparedColumns(
    select(Run.requester, func.max(Run.ended_at))
    .where(Run.agent_id == bindparam("agent"), col(Run.ended_at) >= bindparam("since"))
    .group_by(col(Run.requester))
)


def last_turns(tx: Transaction, agent_id: str, since: datetime) -> dict[str, datetime]:
    """When each person's last run ended, for those who have had one since a moment."""
    rows = _LAST_TURNS.all(tx, agent=agent_id, since=since)
    return {person: ended_at for person, ended_at in rows if person and ended_at}


def oldest_queued(tx: Transaction, platform: str, channel: str) -> datetime | None:
    there = select(Conversation).where(
        Conversation.id == Message.conversation_id,
        Conversation.platform == platform,
        Conversation.channel == channel,
    )
    oldest = select(func.min(Message.sent_at))
    return tx.exec(oldest.where(col(Message.queued), there.exists())).one()


def held(tx: Transaction, claimed: Run) -> Run:
    """The run as it now stands, or `ClaimLost`. Every write by an executor starts here."""
    run = get(tx, claimed.id)
    if run.claim is None or run.claim != claimed.claim:
        raise ClaimLost(claimed.id)
    return run


def claim(tx: Transaction, run: Run, slot: int) -> None:
    """Give a queued or parked run a slot, and the token that its executor's writes must show."""
    _require(run, "queued", "parked")
    # What it spends after a decision counts against that day's allowance.
    if run.state == "queued" or run.safe_point["cards"]:
        run.claimed_at = tx.now
    run.state = "running"
    run.slot = slot
    run.claim = new_id()
    run.held_by = None
    run.not_before = None


def record_job(run: Run, job_id: int | None) -> None:
    """Note the worker's job under which a run was claimed. None is the leading process."""
    _require(run, "running")
    run.job_id = job_id


def start(tx: Transaction, run: Run, *, steerable: bool) -> None:
    """Record that the prompt may reach the model. From here on, the run is never requeued."""
    _require(run, *_ACTIVE_STATES)
    if not run.started_at:
        run.started_at = tx.now
        run.saved_entries = 0
    run.safe_point = {}
    run.steerable = steerable


def park(tx: Transaction, run: Run, cards: Mapping[str, str], until: datetime | None) -> None:
    """Free an active run's slot at a safe point. With no `until`, it is ready to go on."""
    _require(run, *_ACTIVE_STATES)
    activity = run.activity
    _release(tx, run, "parked")
    run.activity = activity
    run.safe_point = {"cards": dict(cards)}
    run.not_before = until
    tx.save()
    tx.notify(QUEUE, run.agent_id)


def wake(tx: Transaction, run: Run) -> None:
    """Have a run look at a stop or a decision. A parked one is then ready to be claimed."""
    tx.notify(CONTROL, run.id)
    if run.state == "parked":
        lift_hold(tx, run)


def pause(tx: Transaction, run: Run) -> None:
    """Have an active run wait on a card. It keeps its slot."""
    _require(run, *_ACTIVE_STATES)
    run.state = "waiting"
    tx.notify(CONTROL, run.id)


def resume(tx: Transaction, run: Run) -> None:
    _require(run, "waiting")
    run.state = "running"
    tx.notify(CONTROL, run.id)


def request_stop(tx: Transaction, run: Run, by: str) -> None:
    """Ask the executor to stop a run that is under way. The first to ask is the one named."""
    _require(run, *_ACTIVE_STATES, "parked")
    run.stopped_by = run.stopped_by or by
    wake(tx, run)


def count_attempt(run: Run) -> None:
    """Record that a run failed to start."""
    run.attempts += 1


def requeue(tx: Transaction, run: Run) -> None:
    """Return an active run that never started to the queue."""
    _require(run, *_ACTIVE_STATES)
    if run.started_at:
        raise WrongState(f"Run {run.id} has started, so it cannot be queued again.")
    _release(tx, run, "queued")
    tx.notify(QUEUE, run.agent_id)


def hold(run: Run, why: str, until: datetime) -> None:
    """Keep a run from being claimed before a moment. `why` is shown in the chat."""
    run.held_by = why
    run.not_before = until


def lift_hold(tx: Transaction, run: Run) -> None:
    """Let a held run be claimed at once, since what it waited for has come."""
    run.held_by = None
    run.not_before = None
    tx.notify(QUEUE, run.agent_id)


_ANY_QUEUED = Prepared(
    select(Run.id).where(Run.agent_id == bindparam("agent"), _AWAITS_CLAIM).limit(1)
)


def has_queued(tx: Transaction, agent_id: str) -> bool:
    return bool(_ANY_QUEUED.first(tx, agent=agent_id))


def finish(tx: Transaction, run: Run, state: RunState, cause: str = "") -> None:
    """End a run for good. `cause` is the text of its notice."""
    _require(run, *OPEN)
    _release(tx, run, state)
    if run.safe_point:
        run.safe_point = {}
    run.ended_at = tx.now
    run.cause = cause
    # Free its place in the unique indexes before another run in this transaction takes it.
    tx.save(["run"])
    if has_queued(tx, run.agent_id):
        tx.notify(QUEUE, run.agent_id)


def record_completed(tx: Transaction, run: Run) -> None:
    """Store work that was done outside the queue, so that its tokens are counted."""
    run.state = "completed"
    run.claimed_at = run.ended_at = tx.now
    tx.insert(run)


def reword_cause(run: Run, cause: str) -> None:
    """Change the text of an ended run's notice."""
    run.cause = cause


def mark_retried(run: Run) -> None:
    _require(run, *UNFINISHED)
    run.retried = True


def _release(tx: Transaction, run: Run, state: RunState) -> None:
    run.state = state
    run.slot = None
    run.claim = None
    run.activity = ""
    tx.notify(CONTROL, run.id)


def _require(run: Run, *states: RunState) -> None:
    if run.state not in states:
        raise WrongState(f"Run {run.id} is {run.state}, and not {' or '.join(states)}.")


def record_tool_uses(tx: Transaction, run: Run, uses: Sequence[ToolUse]) -> None:
    """Store copies, so that the same objects can be offered again after a failed write."""
    tx.add_all(ToolUse(**use.model_dump(exclude={"id"})) for use in uses)
    run.tool_calls += len(uses)


def tool_uses(tx: Transaction, run_id: str, newest: int | None = None) -> Sequence[ToolUse]:
    """A run's tool calls in their order: all, or only so many of the newest."""
    uses = select(ToolUse).where(ToolUse.run_id == run_id).order_by(col(ToolUse.id).desc())
    return [_with_whole_output(tx, use) for use in tx.exec(uses.limit(newest)).all()[::-1]]


def share_outputs(tx: Transaction, run: Run, newest: int) -> None:
    """Drop the copy of each long output that one of the transcript's newest entries holds too."""
    uses = select(ToolUse).filter_by(run_id=run.id, entry_id=None)
    if not (long := tx.exec(uses.where(func.length(ToolUse.output) > 2 * OUTPUT_START)).all()):
        return
    written = select(TranscriptEntry).filter_by(session_id=run.session_id)
    entries = tx.exec(written.order_by(col(TranscriptEntry.id).desc()).limit(newest)).all()
    for use in long:
        # The last character stays too, since it is an ellipsis where the output was cut. An output
        # that was redacted differs from the transcript's, and so is kept whole.
        middle = json.dumps(use.output[OUTPUT_START:-1], ensure_ascii=False)[1:-1]
        if entry := next((each for each in entries if middle in each.entry), None):
            start = entry.entry.index(middle)
            use.entry_id, use.entry_start, use.entry_end = entry.id, start, start + len(middle)
            use.output = use.output[:OUTPUT_START] + use.output[-1]


def _with_whole_output(tx: Transaction, use: ToolUse) -> ToolUse:
    if use.entry_id is None:
        return use
    entry = tx.get(TranscriptEntry, use.entry_id)
    middle = "…"
    # SQLite may have given an erased entry's ID to another session's.
    if entry and entry.session_id == get(tx, use.run_id).session_id:
        middle = json.loads(f'"{entry.entry[use.entry_start : use.entry_end]}"')
    output = use.output[:-1] + middle + use.output[-1]
    return ToolUse(**use.model_dump(exclude={"output"}), output=output)


def card(tx: Transaction, id: str) -> Card | None:
    return tx.get(Card, id)


def get_card(tx: Transaction, id: str) -> Card:
    return tx.get_one(Card, id)


def add_card(tx: Transaction, run: Run, card: Card) -> None:
    card.run_id = run.id
    card.created_at = tx.now
    tx.insert(card)


_OPEN_CARDS = Prepared(
    select(Card)
    .where(Card.run_id == bindparam("run"), Card.state == "open")
    .order_by(col(Card.created_at))
)


def open_cards(tx: Transaction, run_id: str) -> Sequence[Card]:
    return _OPEN_CARDS.all(tx, run=run_id)
