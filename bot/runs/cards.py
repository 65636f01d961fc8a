"""Approvals, questions and plan reviews: a run waits, and one person decides once.

A run that can be parked is, and the call that wanted the card is made again once it is decided.
That call then finds its card closed. Any other run waits where it is, and keeps its slot.
"""

import asyncio
import json
from collections.abc import Sequence
from contextlib import suppress
from datetime import datetime, timedelta
from hashlib import blake2b

from bot.base.refusal import FORBIDDEN, Refusal
from bot.base.wording import literal
from bot.kernel.agents import Caller
from bot.kernel.job import Job, Showing
from bot.kernel.tools import Consent
from bot.runs import queue
from bot.runs.endings import CARD, EXPIRED_BY_STOP, close_card
from bot.runs.retries import retry_write
from platforms.ids import PersonId, on_platform
from platforms.registry import spec_of
from store import conversations, messages, outbox, runs
from store.engine.database import StoreError
from store.engine.transaction import Transaction
from store.tables import Card, CardState, Run

BLOCKS_AT_MOST = timedelta(minutes=15)
HELD_UP_WORK = "Declined after it held up other work for 15 minutes."
MAX_OPTIONS = 10
MOST_NAMED = 3


async def approve(job: Job, title: str, details: str) -> Card:
    """Ask whoever may approve this run's actions."""
    return await wait_for(job, Card(kind="approval", title=title, details=details))


async def obtain(job: Job, consent: Consent) -> None:
    """Wait for the consent that a tool asks for, or raise a `Refusal`. Only the gate calls it."""
    card = Card(
        kind="approval",
        title=consent.title,
        details=consent.details,
        note=consent.note,
        always=consent.always,
        step=list(consent.step or ()),
    )
    if isinstance(consent.of, tuple):
        card.deciders = list(consent.of)
    elif consent.of == "requester":
        if not (requester := await job.write(lambda tx, run: run.requester)):
            raise Refusal(
                "That needs the consent of the person who asked, and nobody did.", FORBIDDEN
            )
        card.deciders = [requester]
    await require_none_declined(job, consent.if_declined)
    if (await wait_for(job, card, drifts=consent.drifts)).state != "approved":
        raise Refusal(consent.if_declined, "DECLINED")


async def require_none_declined(job: Job, message: str = Consent.if_declined) -> None:
    """Refuse a call that someone has said no to, even if it would now need no consent."""
    for id in job.cards.values():
        card = await job.roost.db.read(runs.card, id)
        if not card or card.state != "approved":
            raise Refusal(message, "DECLINED")


async def ask(
    job: Job, question: str, options: Sequence[str], *, of: Sequence[str] = (), parks: bool = False
) -> str | None:
    """Ask whoever asked, or an owner. With `of`, only those people can answer.

    Only a call that has done nothing yet `parks`, since it is then made again from the top.
    """
    card = Card(
        kind="question", title=question, options=list(options[:MAX_OPTIONS]), deciders=list(of)
    )
    decided = await wait_for(job, card, parks=parks)
    return decided.answer if decided.state == "answered" else None


async def wait_for(
    job: Job, card: Card, *, also: Sequence[str] = (), parks: bool = True, drifts: str = ""
) -> Card:
    """Show a card and return it closed. `also` may decide, besides the usual people."""
    if not (parks and job.park_on):
        return await _wait_in_place(job, card, also)
    details = card.details.replace(drifts, "", 1)
    asked = json.dumps([card.kind, card.title, details, card.note, card.options, card.step])
    showing = Showing(card, blake2b(asked.encode(), digest_size=16).hexdigest(), also)
    if showing.digest in job.cards and (decided := await job.write(_decided, job, showing)):
        return decided
    job.park_on(showing)
    return await asyncio.Future()


def _decided(tx: Transaction, run: Run, job: Job, showing: Showing) -> Card | None:
    """The same card from before the run was parked, unless a yes on it no longer counts."""
    card = runs.card(tx, job.cards[showing.digest])
    if card and card.state == "approved":
        may_now = _deciders(tx, run, job, showing.card, showing.also)
        return card if set(card.deciders) <= set(may_now) else None
    return card


async def _wait_in_place(job: Job, card: Card, also: Sequence[str]) -> Card:
    db, changed = job.roost.db, asyncio.Event()

    def listener(id: str) -> None:
        if id in (job.run.id, job.agent.id):
            changed.set()

    with db.listen(runs.CONTROL, listener), db.listen(runs.QUEUE, listener):
        try:
            await job.write(_open, job, card, also)
            while True:
                changed.clear()
                current, deadline = await retry_write(job, lambda: job.write(_review, job, card.id))
                if current.state != "open":
                    return current
                await job.roost.clock.wait(changed, deadline)
        except BaseException:
            with suppress(runs.ClaimLost, StoreError):
                await job.write(_withdraw, card.id)
            raise


def decide(tx: Transaction, card: Card, caller: Caller, state: CardState, answer: str = "") -> None:
    """Close a card with the caller's decision, or raise a `Refusal`."""
    if not caller.among(card.deciders):
        verb = "answer" if card.kind == "question" else "approve"
        here = [each for each in card.deciders if PersonId(each).platform == caller.id.platform]
        raise Refusal(f"Only {_by_name(tx, here)} can {verb} this.", FORBIDDEN)
    if card.state != "open":
        raise Refusal(f"That is already closed. {card.verdict}")
    if card.step and state == "approved":
        raise Refusal(f"Press **{card.step[0]}** on its card instead.")
    card.answer = answer
    close_card(tx, card, state, f"{state.title()} by {literal(caller.label)}.")


def _by_name(tx: Transaction, deciders: list[str]) -> str:
    """Such as "Ada or Bob". Roost has no name for a role, or for someone who has never spoken."""
    names = [messages.name_of(tx, each) for each in deciders[:MOST_NAMED]]
    known = [literal(name) for name in dict.fromkeys(names) if name]
    if not known:
        return "the people that it mentions"
    if not all(names) or len(deciders) > MOST_NAMED:
        known.append("someone else that it mentions")
    return " or ".join(known)


def is_shown(tx: Transaction, card: Card) -> bool:
    """Whether anyone can have read it yet."""
    delivery = outbox.find(tx, CARD, card.id)
    return bool(delivery and (delivery.attempt or outbox.parts(tx, delivery.id)))


def _deciders(tx: Transaction, run: Run, job: Job, card: Card, also: Sequence[str]) -> list[str]:
    if card.deciders:
        return card.deciders
    in_place = next(filter(None, (find(tx, run) for find in job.roost.features.approvers)), None)
    if card.kind == "question":
        return [*filter(None, [run.requester]), *(in_place or job.agent.owners)]
    return in_place or list(dict.fromkeys([*also, *job.agent.owners]))


def _open(tx: Transaction, run: Run, job: Job, card: Card, also: Sequence[str]) -> None:
    show(tx, run, job, card, also)
    if card.state == "open":
        runs.pause(tx, run)


def show(tx: Transaction, run: Run, job: Job, card: Card, also: Sequence[str]) -> None:
    """Post a card. It is declined at once if no decider could see it."""
    conversation = conversations.get(tx, run.conversation_id)
    card.deciders = _deciders(tx, run, job, card, also)
    runs.add_card(tx, run, card)
    outbox.want(tx, conversation, CARD, card.id)

    by_role = run.by_owner and set(job.agent.owners) <= set(card.deciders)
    if conversation.person and spec_of(conversation.platform).sole_user is None:
        seen = by_role or conversation.person in card.deciders
    elif conversation.setting == "private_thread":
        seen = by_role or not messages.authors(tx, conversation.id).isdisjoint(card.deciders)
    else:
        seen = bool(on_platform(card.deciders, conversation.platform))
    if run.stopped_by:
        close_card(tx, card, "expired", EXPIRED_BY_STOP)
    elif not seen:
        close_card(
            tx, card, "declined", "Declined, since nobody who may decide it can see it here."
        )
    elif job.kind.on_wait:
        job.kind.on_wait(job.roost, tx, run)


def _review(tx: Transaction, run: Run, job: Job, id: str) -> tuple[Card, datetime | None]:
    """Decline a card that has blocked other work too long. Gives it, and when that will be."""
    card = runs.get_card(tx, id)
    open_runs = runs.open_runs(tx, run.agent_id)
    full = sum(other.is_active for other in open_runs) >= job.agent.config.parallel_runs
    blocked = [
        max(other.queued_at, card.created_at)
        for other in open_runs
        if (other.state == "queued" or (other.state == "parked" and not other.not_before))
        and not other.held_by
        and not queue.kind_of(job.roost, other).needs_idle
        and (full or other.conversation_id == run.conversation_id)
    ]
    deadline = min(blocked) + BLOCKS_AT_MOST if blocked else None
    if card.state == "open" and deadline and deadline <= tx.now:
        close_card(tx, card, "declined", HELD_UP_WORK)
    _resume(tx, run)
    return card, deadline


def _withdraw(tx: Transaction, run: Run, id: str) -> None:
    if (card := runs.card(tx, id)) and card.state == "open":
        close_card(tx, card, "expired", "Expired. Nothing was done.")
    _resume(tx, run)


def _resume(tx: Transaction, run: Run) -> None:
    if run.state == "waiting" and not runs.open_cards(tx, run.id):
        runs.resume(tx, run)
