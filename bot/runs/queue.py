"""How messages join, leave and wait in an agent's queue."""

from collections.abc import Sequence
from datetime import datetime, timedelta

from bot.base.refusal import Refusal
from bot.kernel.agents import Agent
from bot.kernel.kinds import CHAT
from bot.kernel.roost import Roost
from store import conversations, messages, outbox, runs
from store.database import Transaction
from store.tables import Conversation, Message, Run

MAX_MESSAGE = 40_000
MAX_BATCH = 40_000
MAX_IN_CONVERSATION = 200
MAX_FOR_AGENT = 2_000
RANKS_AS_CHAT_AFTER = timedelta(minutes=10)
HOURGLASS_AFTER = timedelta(seconds=0.5)
CARD_AFTER = timedelta(seconds=5)
POSITIONS_SHOWN = 20

HOURGLASS = "hourglass"
QUEUE_CARD = "queue"


def check_room(tx: Transaction, conversation: Conversation, text: str) -> None:
    if len(text) > MAX_MESSAGE:
        raise Refusal(
            f"That message has {len(text):,} characters, and the limit is {MAX_MESSAGE:,}. "
            "Send it in parts, or as a file."
        )
    counts = runs.queued_counts(tx, conversation.agent_id)
    for waiting, limit, where in (
        (counts.get(conversation.id, 0), MAX_IN_CONVERSATION, "in this conversation"),
        (sum(counts.values()), MAX_FOR_AGENT, "for this agent"),
    ):
        if waiting >= limit:
            raise Refusal(f"{limit:,} messages are already waiting {where}. Send it again later.")


def in_order(roost: Roost, now: datetime, open_runs: Sequence[Run]) -> list[Run]:
    """The queued ones, in the order of their turns."""

    def turn(run: Run) -> tuple[int, datetime]:
        aged = now - run.queued_at >= RANKS_AS_CHAT_AFTER
        return 0 if aged else roost.features.kinds[run.kind].rank, run.queued_at

    return sorted((run for run in open_runs if run.state == "queued"), key=turn)


def add(
    tx: Transaction,
    agent: Agent,
    conversation: Conversation,
    batch: Sequence[Message],
    *,
    since: datetime | None = None,
) -> Run:
    """Put messages in the conversation's next run, and show the wait if there will be one."""
    open_runs = runs.open_runs(tx, agent.id)
    here = [run for run in open_runs if run.conversation_id == conversation.id]
    run = next((r for r in here if r.state == "queued" and r.kind == CHAT), None)
    run = run or runs.enqueue(
        tx, Run(agent_id=agent.id, conversation_id=conversation.id, queued_at=since or tx.now)
    )
    tx.notify(runs.QUEUE, agent.id)
    ahead = [other for other in open_runs if other is not run and not other.held_by]
    waits = (
        run.held_by
        or len(ahead) >= agent.config.parallel_runs
        or any(other.slot is not None for other in here)
    )
    for message in batch:
        message.run_id, message.queued, message.steers = run.id, True, None
        if waits:
            outbox.want(
                tx,
                conversation,
                HOURGLASS,
                str(message.id),
                lane=HOURGLASS,
                urgent=False,
                not_before=tx.now + HOURGLASS_AFTER,
            )
    if waits:
        later = tx.now + CARD_AFTER
        outbox.want(tx, conversation, QUEUE_CARD, run.id, urgent=False, not_before=later)
    return run


def take(tx: Transaction, run: Run, batch: Sequence[Message]) -> None:
    """Make queued messages part of an active run, which gets the least of their rights."""
    for message in batch:
        message.run_id, message.queued, message.steers = run.id, False, None
        run.by_owner &= message.by_owner
        run.requester, run.requester_name = message.author, message.author_name
    _end_display(tx, HOURGLASS, [str(message.id) for message in batch])


def take_batch(
    tx: Transaction, agent: Agent, conversation: Conversation, run: Run, waiting: Sequence[Message]
) -> list[Message]:
    """The messages that a newly claimed run answers. What does not fit waits for the next."""
    size = count = 0
    for message in waiting:
        size += len(message.text)
        if count and size > MAX_BATCH:
            break
        count += 1
    run.by_owner = True
    take(tx, run, waiting[:count])
    if rest := waiting[count:]:
        add(tx, agent, conversation, rest)
    return list(waiting[:count])


def put_back(tx: Transaction, agent: Agent, run: Run) -> None:
    """Return a claimed run that never started to its place in the queue."""
    batch = list(runs.messages(tx, run.id))
    if run.kind == CHAT and (later := runs.batch_of(tx, run.conversation_id)):
        batch += runs.messages(tx, later.id)
        dissolve(tx, later)
    runs.release(tx, run, "queued")
    conversation = conversations.get(tx, run.conversation_id)
    if batch:
        add(tx, agent, conversation, batch)
    elif run.kind == CHAT:
        dissolve(tx, run)
    if run.held_by and run.state == "queued":
        outbox.want(tx, conversation, QUEUE_CARD, run.id)


def remove(tx: Transaction, message: Message) -> None:
    """Take a deleted message out of the queue, if it was in it."""
    was_queued, message.queued = message.queued, False
    messages.withdraw(tx, message)
    if was_queued and message.run_id:
        _end_display(tx, HOURGLASS, [str(message.id)])
        tidy(tx, runs.get(tx, message.run_id))


def tidy(tx: Transaction, run: Run) -> None:
    """Messages have left a queued run."""
    if not runs.messages(tx, run.id):
        dissolve(tx, run)
    elif card := outbox.find(tx, QUEUE_CARD, run.id):
        outbox.want_again(tx, card, urgent=False)


def dissolve(tx: Transaction, run: Run) -> None:
    """End a queued run that has nothing left to answer, without a word."""
    runs.release(tx, run, "cancelled")
    end_wait(tx, run)
    tx.flush()


def ask_to_steer(tx: Transaction, active: Run, batch: Sequence[Message]) -> None:
    for message in batch:
        message.steers = active.id
    tx.notify(runs.CONTROL, active.id)


def retry(tx: Transaction, agent: Agent, run: Run, by_owner: bool) -> None:
    if run.retried or run.state not in runs.UNFINISHED:
        raise Refusal("That has already been retried.")
    run.retried = True
    if run.kind != CHAT:
        kept = {"agent_id", "conversation_id", "kind", "source", "task", "requester"}
        again = Run(**run.model_dump(include={*kept, "requester_name"}), queued_at=tx.now)
        again.by_owner = run.by_owner and by_owner
        runs.enqueue(tx, again)
    elif batch := runs.messages(tx, run.id):
        add(tx, agent, conversations.get(tx, run.conversation_id), batch)
    else:
        raise Refusal("Its messages have been deleted, so there is nothing to retry.")


def end_wait(tx: Transaction, run: Run) -> None:
    _end_display(tx, QUEUE_CARD, [run.id])


def show_positions(tx: Transaction, queued: Sequence[Run]) -> None:
    ids = [run.id for run in queued[: POSITIONS_SHOWN + 1]]
    for card in outbox.find_all(tx, QUEUE_CARD, ids) if ids else ():
        if card.state == "done":
            outbox.want_again(tx, card, urgent=False)


def _end_display(tx: Transaction, subject: str, ids: list[str]) -> None:
    for delivery in outbox.find_all(tx, subject, ids):
        if (
            delivery.version == 1
            and delivery.state == "due"
            and _too_early(tx, delivery.not_before)
        ):
            delivery.state = "done"
        else:
            # Showing a wait may be dropped, but taking it down may not.
            outbox.want_again(tx, delivery)


def _too_early(tx: Transaction, not_before: datetime | None) -> bool:
    """True only when no sender can have picked the delivery up, or will before this commits."""
    return not_before is not None and not_before - tx.now > timedelta(seconds=0.25)
