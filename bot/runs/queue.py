"""How messages join, leave and wait in an agent's queue."""

from collections.abc import Mapping, Sequence
from datetime import datetime, timedelta

from bot.base.refusal import Refusal
from bot.kernel.agents import Agent, Caller
from bot.kernel.kinds import RunKind
from bot.kernel.roost import Roost
from bot.runs import fairness, quiet
from bot.runs.fairness import Position
from store import conversations, messages, outbox, runs
from store.engine.transaction import Transaction
from store.run_kinds import CHAT
from store.tables import Conversation, Delivery, Message, Run

MAX_MESSAGE = 40_000
MAX_BATCH = 40_000
MAX_IN_CONVERSATION = 200
MAX_FOR_AGENT = 2_000
MAX_FOR_PERSON = 50
MAX_FOR_PERSON_WITH_SHARE = 5
RANKS_AS_CHAT_AFTER = timedelta(minutes=10)
HOURGLASS_AFTER = timedelta(seconds=0.5)
CARD_AFTER = timedelta(seconds=5)
POSITIONS_SHOWN = 20
MOST_HOURGLASSES = 20
"""With this many queued, a message gets a card but no hourglass. No platform would keep up."""

HOURGLASS = "hourglass"
QUEUE_CARD = "queue"
FULL = "QUEUE_FULL"


def check_room(tx: Transaction, conversation: Conversation, text: str) -> None:
    """Raise a `Refusal` if the message is too long, or the queue too full, to take it."""
    if len(text) > MAX_MESSAGE:
        raise Refusal(
            f"That message has {len(text):,} characters, and the limit is {MAX_MESSAGE:,}. "
            "Send it in parts, or as a file."
        )
    here, in_all = runs.count_queued(tx, conversation)
    for waiting, limit, where in (
        (here, MAX_IN_CONVERSATION, "in this conversation"),
        (in_all, MAX_FOR_AGENT, "for this agent"),
    ):
        if waiting >= limit:
            raise Refusal(
                f"{limit:,} messages are already waiting {where}. Send it again later.", FULL
            )


def check_room_for(tx: Transaction, agent: Agent, caller: Caller) -> None:
    """Raise a `Refusal` if a member already has as many messages waiting as one may."""
    if caller.owner:
        return
    limit = MAX_FOR_PERSON_WITH_SHARE if fairness.has_shares(agent) else MAX_FOR_PERSON
    if runs.count_queued_by(tx, agent.id, caller.id) >= limit:
        raise Refusal(
            f"You have {limit} messages waiting already. Send it again once they are answered.",
            FULL,
        )


def kind_of(roost: Roost, run: Run) -> RunKind:
    """The run's kind. One that no feature defines any more can still be ordered and ended."""
    return roost.features.kinds.get(run.kind) or RunKind()


def in_order(
    roost: Roost,
    now: datetime,
    open_runs: Sequence[Run],
    positions: Mapping[str, Position] | None = None,
) -> list[Run]:
    """The queued runs among these, by rank and then by their `fairness.positions` or their age."""

    def turn(run: Run) -> tuple[int, Position]:
        aged = now - run.queued_at >= RANKS_AS_CHAT_AFTER
        position = (positions or {}).get(run.id) or Position(False, run.queued_at)
        return 0 if aged else kind_of(roost, run).rank, position

    return sorted((run for run in open_runs if run.state == "queued"), key=turn)


def add(
    tx: Transaction,
    agent: Agent,
    conversation: Conversation,
    batch: Sequence[Message],
    *,
    since: datetime | None = None,
    runs_here: Sequence[Run] | None = None,
) -> Run:
    """Put messages in the conversation's next run, and show the wait if there will be one.

    `runs_here` are the conversation's open runs, if the caller has just read them.
    """
    here = runs.open_in(tx, conversation.id) if runs_here is None else runs_here
    run = next((r for r in here if r.state == "queued" and r.kind == CHAT), None)
    if not run:
        run = Run(agent_id=agent.id, conversation_id=conversation.id, queued_at=since or tx.now)
        runs.enqueue(tx, run, wakes=False)
    # A run whose thread is unread cannot be claimed. The resolver wakes the queue once it can.
    if not (conversation.pending and conversations.lacks_context(conversation)):
        tx.notify(runs.QUEUE, agent.id)
    shown = [message for message in batch if _shows_wait(tx, message, here)]
    if shown and not _will_wait(tx, agent, run, here):
        shown = [message for message in shown if fairness.waits_for_own_run(tx, agent, message)]
    has_room = bool(shown) and runs.count_queued(tx, conversation)[1] < MOST_HOURGLASSES
    for message in batch:
        message.run_id = run.id
        message.queued = True
        message.steers = None
        if has_room and message in shown:
            outbox.want(
                tx,
                conversation,
                HOURGLASS,
                str(message.id),
                lane=HOURGLASS,
                urgent=False,
                not_before=tx.now + HOURGLASS_AFTER,
            )
    if shown and not _is_yet_to_show(tx, outbox.find(tx, QUEUE_CARD, run.id)):
        later = tx.now + CARD_AFTER
        outbox.want(tx, conversation, QUEUE_CARD, run.id, urgent=False, not_before=later)
    return run


def _is_yet_to_show(tx: Transaction, card: Delivery | None) -> bool:
    """Whether a card is waiting for its first turn, in which it will be rendered anyway."""
    if not card or card.state != "due" or card.version > 1:
        return False
    return card.not_before is not None and card.not_before > tx.now


def _will_wait(tx: Transaction, agent: Agent, run: Run, runs_here: Sequence[Run]) -> bool:
    if run.held_by or any(other.is_active for other in runs_here):
        return True
    return runs.count_unheld(tx, agent.id) > agent.config.parallel_runs


def _shows_wait(tx: Transaction, message: Message, runs_here: Sequence[Run]) -> bool:
    """A message that may be passed over waits unseen, unless its author may want to steer."""
    if not message.optional:
        return True
    return any(
        run.is_active and run.requester == message.author and quiet.is_in_sight(tx, run)
        for run in runs_here
    )


def take(tx: Transaction, run: Run, batch: Sequence[Message]) -> None:
    """Make queued messages part of an active run, which gets the least of their rights."""
    for message in batch:
        message.run_id = run.id
        message.queued = False
        message.steers = None
        run.by_owner &= message.by_owner
        run.requester, run.requester_name = message.author, message.author_name
    _end_display(tx, HOURGLASS, [str(message.id) for message in batch])


def whose_turn(
    agent: Agent, waiting: Sequence[Message], position: Position | None
) -> Sequence[Message]:
    """The waiting messages to answer now: all if they can share a run, or else one person's."""
    fit = sum(len(message.text) for message in waiting) <= MAX_BATCH
    are_apart = fairness.has_shares(agent) or fairness.has_personal_accounts(agent)
    if not position or (fit and not are_apart):
        return waiting
    return [message for message in waiting if message.author == position.person]


def take_batch(
    tx: Transaction, agent: Agent, conversation: Conversation, run: Run, chosen: Sequence[Message]
) -> list[Message]:
    """Give a newly claimed run the chosen messages that fit. The rest wait for the next."""
    size = count = 0
    for message in chosen:
        size += len(message.text)
        if count and size > MAX_BATCH:
            break
        count += 1
    run.by_owner = True
    waiting = runs.messages(tx, run.id)
    take(tx, run, chosen[:count])
    if rest := [message for message in waiting if message.queued]:
        add(tx, agent, conversation, rest, since=run.queued_at)
    return list(chosen[:count])


def put_back(tx: Transaction, agent: Agent, run: Run) -> None:
    """Return a claimed run that never started to its place in the queue."""
    batch = list(runs.messages(tx, run.id))
    if run.kind == CHAT and (later := runs.batch_of(tx, run.conversation_id)):
        batch += runs.messages(tx, later.id)
        dissolve(tx, later)
    runs.requeue(tx, run)
    conversation = conversations.get(tx, run.conversation_id)
    if batch:
        add(tx, agent, conversation, batch)
    elif run.kind == CHAT:
        dissolve(tx, run)
    if run.held_by and run.state == "queued":
        outbox.want(tx, conversation, QUEUE_CARD, run.id)


def remove(tx: Transaction, message: Message) -> None:
    """Take a deleted message out of the queue, if it was in it."""
    was_queued = message.queued
    message.queued = False
    messages.withdraw(tx, message)
    if was_queued and message.run_id:
        _end_display(tx, HOURGLASS, [str(message.id)])
        tidy(tx, runs.get(tx, message.run_id))


def drop(tx: Transaction, run: Run, batch: Sequence[Message]) -> None:
    """Leave some of a queued run's messages unanswered. They stay in the conversation."""
    for message in batch:
        message.run_id = None
        message.queued = False
        message.steers = None
    if batch:
        _end_display(tx, HOURGLASS, [str(message.id) for message in batch])
        tidy(tx, run)


def tidy(tx: Transaction, run: Run) -> None:
    """Update a queued run's card after messages have left it, or dissolve it if none remain."""
    if not runs.messages(tx, run.id):
        dissolve(tx, run)
    elif card := outbox.find(tx, QUEUE_CARD, run.id):
        outbox.want_again(tx, card, urgent=False)


def dissolve(tx: Transaction, run: Run) -> None:
    """End a queued run that has nothing left to answer, without a word."""
    runs.finish(tx, run, "cancelled")
    end_wait(tx, run)


def ask_to_steer(tx: Transaction, active: Run, batch: Sequence[Message]) -> None:
    for message in batch:
        message.steers = active.id
    tx.notify(runs.CONTROL, active.id)


def retry(tx: Transaction, agent: Agent, run: Run, by_owner: bool) -> None:
    """Queue an unfinished run's messages, or its task, again. A run is retried only once."""
    if run.retried or run.state not in runs.UNFINISHED:
        raise Refusal("That has already been retried.")
    runs.mark_retried(run)
    if run.kind != CHAT:
        kept = {"agent_id", "conversation_id", "kind", "source", "task", "requester"}
        again = Run(**run.model_dump(include={*kept, "requester_name"}), queued_at=tx.now)
        again.by_owner = run.by_owner and by_owner
        runs.enqueue(tx, again)
    elif batch := runs.messages(tx, run.id):
        for message in batch:
            message.optional = False
        again = add(tx, agent, conversations.get(tx, run.conversation_id), batch)
    else:
        raise Refusal("Its messages have been deleted, so there is nothing to retry.")
    if run.saved_entries:
        again.session_id, again.saved_entries = run.session_id, run.saved_entries


def end_wait(tx: Transaction, run: Run) -> None:
    """Take down a run's queue card."""
    _end_display(tx, QUEUE_CARD, [run.id])


def show_positions(tx: Transaction, queued: Sequence[Run]) -> None:
    """Bring the positions on these runs' queue cards up to date."""
    ids = [run.id for run in queued[: POSITIONS_SHOWN + 1]]
    for card in outbox.find_all(tx, QUEUE_CARD, ids) if ids else ():
        if card.state == "done":
            outbox.want_again(tx, card, urgent=False)


def _end_display(tx: Transaction, subject: str, ids: list[str]) -> None:
    """Take down hourglasses or queue cards, and skip those that no sender has begun to show."""
    for delivery in outbox.find_all(tx, subject, ids):
        if outbox.is_untried(tx, delivery):
            outbox.skip(tx, delivery)
        else:
            # This is urgent: showing a wait may be dropped, but taking it down may not.
            outbox.want_again(tx, delivery)
