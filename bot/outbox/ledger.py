"""The transactions that record what a sender is about to do, and what came of it."""

from dataclasses import replace
from datetime import datetime, timedelta
from secrets import token_hex

from pydantic import BaseModel

from bot.base.lanes import back_off
from bot.kernel import posts
from bot.kernel.roost import Roost
from bot.runs.endings import REPLY
from platforms.content import Post, Upload
from platforms.errors import PlatformError, Uncertain, Unsent
from platforms.events import Place
from store import conversations, messages, outbox, receipts, runs
from store.database import Transaction
from store.messages import PostKey
from store.tables import Delivery, Part

SETTLE = timedelta(seconds=3)
"""How long a post whose response was lost gets to show up in history."""


class Attempt(BaseModel):
    """A send, written down before it is made. It keeps its key and time through every resend."""

    key: str
    at: datetime
    place: Place
    position: int
    digest: str
    post: Post


def begin_attempt(
    tx: Transaction, id: int, place: Place, position: int, post: Post, digest: str
) -> Attempt | None:
    """None when the delivery has been fenced meanwhile."""
    delivery = outbox.get(tx, id)
    if delivery.state == "closed":
        return None
    earlier = Attempt.model_validate(delivery.attempt) if delivery.attempt else None
    attempt = Attempt(
        key=earlier.key if earlier else token_hex(12),
        at=earlier.at if earlier else tx.now,
        place=place,
        position=position,
        # A platform may answer a repeated key with the earlier post, which then needs an edit.
        digest=digest if not earlier or earlier.digest == digest else "",
        post=replace(post, file=post.file and Upload(post.file.name, b"")),
    )
    delivery.attempt, delivery.retry_at = attempt.model_dump(mode="json"), tx.now + SETTLE
    return attempt


def claimed_since(tx: Transaction, platform: str, attempt: Attempt) -> set[str]:
    place, since = attempt.place, attempt.at - timedelta(minutes=10)
    recent = messages.parts_since(tx, platform, place.channel, place.thread or "", since)
    return {part.native_id for part in recent if part.delivery_id or part.deleted}


def record_post(tx: Transaction, id: int, attempt: Attempt, key: PostKey, link: str) -> Part:
    delivery = outbox.get(tx, id)
    delivery.attempt = delivery.retry_at = None
    thread_id = attempt.place.thread or ""
    part = messages.part(tx, key) or Part(**key._asdict(), thread=thread_id, sent_at=tx.now)
    tx.add(part)
    if part.message_id and delivery.message_id and part.message_id != delivery.message_id:
        # Someone replied under the post before it was recorded, so it was fetched as a parent.
        for thread in conversations.under(tx, part.message_id):
            thread.parent_message_id = delivery.message_id
        messages.rewrite(tx, messages.get(tx, part.message_id), "")
    part.delivery_id, part.message_id = id, delivery.message_id or part.message_id
    part.position, part.digest = attempt.position, attempt.digest
    part.is_file = attempt.post.file is not None and not attempt.post.text
    if attempt.position == 0 and delivery.message_id:
        messages.get(tx, delivery.message_id).link = link
        for thread in conversations.under(tx, delivery.message_id):
            if thread.thread is None and not thread.deleted_at:
                thread.thread = key.native_id
                tx.notify(outbox.OUTBOX, outbox.lane_of(thread))
                tx.notify(runs.QUEUE, thread.agent_id)
    return part


def record_edit(tx: Transaction, part: Part, digest: str) -> None:
    _stored(tx, part).digest = digest


def disown(tx: Transaction, parts: list[Part], *, removed: bool) -> None:
    """Call before deleting posts, so that the echo withdraws no message, and again after."""
    for part in parts:
        stored = _stored(tx, part)
        stored.deleted = True
        if removed:
            stored.delivery_id = stored.message_id = None


def settle(tx: Transaction, shown: Delivery, pause: timedelta) -> None:
    delivery = outbox.get(tx, shown.id)
    delivery.attempt = delivery.retry_at = None
    delivery.failures, delivery.not_before = 0, tx.now + pause
    if delivery.state == "due" and delivery.version == shown.version:
        delivery.state = "done"
        if delivery.subject == posts.FIXED:
            # It may quote what is later deleted, and it is never rendered again.
            delivery.state, delivery.payload = "closed", {}


def drop_marks(tx: Transaction, unsent: Delivery) -> None:
    """The budget is spent. A mark that has never been tried will need no taking down."""
    outbox.close_untried(tx, unsent.lane, unsent.subject)
    if unsent.version > 1 or unsent.failures:
        settle(tx, unsent, timedelta())


def postpone(tx: Transaction, shown: Delivery, error: Unsent | Uncertain) -> None:
    delivery = outbox.get(tx, shown.id)
    wait = back_off(delivery.failures)
    if isinstance(error, Uncertain):
        wait = max(wait, SETTLE)
    else:
        wait = wait if error.retry_after is None else timedelta(seconds=error.retry_after)
        if not shown.attempt:
            delivery.attempt = None
    delivery.failures += 1
    delivery.retry_at, delivery.error = tx.now + wait, str(error)


def simplify(tx: Transaction, id: int, error: PlatformError) -> None:
    delivery = outbox.get(tx, id)
    delivery.attempt = delivery.retry_at = None
    delivery.refusals, delivery.error = delivery.refusals + 1, str(error)


def give_up(tx: Transaction, roost: Roost, id: int, error: PlatformError) -> None:
    delivery = outbox.get(tx, id)
    delivery.retry_at = None
    if delivery.state == "closed":
        return
    delivery.state, delivery.error = "failed", str(error)
    if delivery.subject == REPLY:
        run = runs.get(tx, delivery.subject_id)
        if hook := roost.features.kinds[run.kind].on_undelivered:
            hook(roost, tx, run, str(error))
    for thread in conversations.under(tx, delivery.message_id) if delivery.message_id else ():
        if thread.thread is None:
            thread.deleted_at = tx.now
            outbox.close_all(tx, thread.id)
            tx.notify(runs.QUEUE, thread.agent_id)
    agents = roost.agents
    if not delivery.conversation_id or delivery.agent_id not in agents:
        return
    conversation, agent = conversations.get(tx, delivery.conversation_id), agents[delivery.agent_id]
    where = f"{conversation.platform}:{conversation.channel}"
    if receipts.first_time(tx, f"undeliverable:{where}:{error}:{tx.now:%F %H}"):
        posts.tell_owners(tx, agent, f"{agent.name} could not post in `{where}`: {error}")


def _stored(tx: Transaction, part: Part) -> Part:
    return tx.get_one(Part, (part.platform, part.channel, part.native_id))
