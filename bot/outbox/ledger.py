"""The transactions that record what a sender is about to do, and what came of it."""

import logging
from dataclasses import replace
from datetime import datetime, timedelta
from secrets import token_hex

from pydantic import BaseModel

from bot.base.lanes import back_off
from bot.kernel import posts
from bot.kernel.roost import Roost
from bot.runs.endings import CARD, REPLY, close_card
from platforms.content import Post, Upload
from platforms.errors import PlatformError, Uncertain, traceback_without_message
from platforms.events import Place
from platforms.ids import ChannelId
from store import conversations, messages, outbox, receipts, runs
from store.engine.transaction import Transaction
from store.messages import PostKey
from store.tables import Delivery, Part

log = logging.getLogger(__name__)

HISTORY_LAG = timedelta(seconds=3)
"""How long a post whose response was lost gets to show up in history."""
LONGEST_SEARCH = timedelta(hours=24)
"""How far before a send to look for its post, if the clock may have been fast."""
REMOVALS = "removals"
"""The lane in which the bot's reactions are taken off."""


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
    """Record a send before it is made. Returns None if the delivery is no longer due."""
    delivery = outbox.get(tx, id)
    if delivery.state != "due":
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
    outbox.begin_attempt(tx, delivery, attempt.model_dump(mode="json"), HISTORY_LAG)
    return attempt


def begin_mark(tx: Transaction, read: Delivery) -> Delivery | None:
    """Record that an untried reaction is about to be put on, so that it will be taken off too.

    Returns the delivery in its new version, or None if it has changed since it was read.
    """
    delivery = outbox.get(tx, read.id)
    if not outbox.is_untried(tx, delivery):
        return None
    outbox.want_again(tx, delivery, urgent=False)
    return delivery


def search_bounds(
    tx: Transaction, platform: str, delivery: Delivery, attempt: Attempt
) -> tuple[datetime, set[str]]:
    """From when to look for an attempt's post, and the posts since then that are something else.

    Roost's clock may be hours ahead of the platform's. So the search starts at a person's message
    that is known to have come before the delivery, which carries the platform's own time.
    """
    latest = min(attempt.at, tx.now)
    since = latest - LONGEST_SEARCH
    if heard := outbox.last_heard_before(tx, delivery):
        since = max(since, min(heard, latest))
    place = attempt.place
    recent = messages.parts_since(
        tx, platform, place.channel, place.thread or "", since - timedelta(minutes=10)
    )
    return since, {part.native_id for part in recent if part.delivery_id or part.deleted}


def question_of(tx: Transaction, delivery: Delivery) -> str | None:
    """The platform's ID for the message that a reply, a card or a command's answer is for."""
    card = runs.card(tx, delivery.subject_id) if delivery.subject == CARD else None
    if not (card or delivery.subject == REPLY):
        return delivery.payload.get(posts.ANSWERS)
    asked = runs.messages(tx, card.run_id if card else delivery.subject_id)
    part = messages.first_part(tx, asked[0].id) if asked else None
    return part.native_id if part else None


def record_post(tx: Transaction, id: int, attempt: Attempt, key: PostKey, link: str) -> Part:
    """Record the post that an attempt made, and release any thread that waited to hang from it."""
    delivery = outbox.get(tx, id)
    outbox.end_attempt(tx, delivery)
    part = messages.part(tx, key) or messages.add_part(tx, key, attempt.place.thread or "", tx.now)
    if part.message_id and delivery.message_id and part.message_id != delivery.message_id:
        # Someone replied under the post before it was recorded, so it was fetched as a parent.
        for thread in conversations.under(tx, part.message_id):
            thread.parent_message_id = delivery.message_id
        messages.rewrite(tx, messages.get(tx, part.message_id), "")
    for thread in conversations.at_place(tx, key.platform, key.channel, key.native_id):
        thread.engaged = True  # Its first reply came before this record.
    part.delivery_id = id
    part.message_id = delivery.message_id or part.message_id
    part.position = attempt.position
    part.digest = attempt.digest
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
    messages.reload_part(tx, part).digest = digest


def mark_deleted(tx: Transaction, parts: list[Part]) -> None:
    """Mark posts that Roost is about to delete, so that the platform's echo withdraws nothing."""
    for part in parts:
        messages.reload_part(tx, part).deleted = True


def detach(tx: Transaction, parts: list[Part]) -> None:
    """Take posts that have been deleted out of their delivery and their message."""
    for part in parts:
        stored = messages.reload_part(tx, part)
        stored.delivery_id = None
        stored.message_id = None


def finish_version(tx: Transaction, tried: Delivery, pause: timedelta) -> None:
    """Finish with a version that now shows, or that is known not to and may be dropped."""
    delivery = outbox.get(tx, tried.id)
    outbox.end_attempt(tx, delivery)
    outbox.mark_done(tx, delivery, tried.version, pause)
    if delivery.state == "done" and delivery.subject == posts.FIXED:
        outbox.close(tx, delivery)


def drop_version(tx: Transaction, tried: Delivery, pause: timedelta) -> None:
    """Drop a version that Roost failed on. The next version looks for any post that it made."""
    outbox.mark_done(tx, outbox.get(tx, tried.id), tried.version, pause)


def drop_marks(tx: Transaction, unsent: Delivery) -> None:
    """Drop the lane's marks, for want of budget. One never tried will need no taking down."""
    outbox.close_untried(tx, unsent.lane, unsent.subject)
    if unsent.version > 1 or unsent.failures:
        finish_version(tx, unsent, timedelta())


def move_to_removals(tx: Transaction, id: int) -> None:
    """Hand the taking off of a reaction to its own lane, where a rate limit delays no new one."""
    delivery = outbox.get(tx, id)
    outbox.change_lane(tx, delivery, REMOVALS)
    tx.notify(outbox.OUTBOX, delivery.lane)


def postpone(tx: Transaction, id: int, error: PlatformError, *, may_have_posted: bool) -> None:
    """Try again later. An attempt stays on record for as long as it may have made a post."""
    delivery = outbox.get(tx, id)
    if not may_have_posted:
        outbox.end_attempt(tx, delivery)
    wait = back_off(delivery.failures)
    if isinstance(error, Uncertain):
        wait = max(wait, HISTORY_LAG)
    elif error.retry_after is not None:
        wait = timedelta(seconds=error.retry_after)
    outbox.postpone(tx, delivery, str(error), wait)


def retry_after_fault(tx: Transaction, id: int, cause: str) -> None:
    """Try the same form again soon, after a fault that may have come in the middle of a send."""
    delivery = outbox.get(tx, id)
    outbox.postpone(tx, delivery, cause, HISTORY_LAG if delivery.attempt else back_off(0))


def simplify(
    tx: Transaction, id: int, cause: str, *, may_have_posted: bool, was_rendered: bool = True
) -> None:
    """Go on to the delivery's next simpler form."""
    delivery = outbox.get(tx, id)
    if not may_have_posted:
        outbox.end_attempt(tx, delivery)
    # Only a card's first simpler form keeps its buttons, and only if the card could be rendered.
    if delivery.refusals or not was_rendered:
        expire_card(tx, delivery)
    outbox.mark_refused(tx, delivery, cause)


def give_up(tx: Transaction, roost: Roost, id: int, cause: str) -> None:
    """Fail a delivery, close the threads that would have hung from it, and tell the owners."""
    delivery = outbox.get(tx, id)
    outbox.mark_failed(tx, delivery, cause)
    if delivery.state == "closed":
        return
    if delivery.subject == REPLY:
        _tell_its_feature(tx, roost, delivery)
    expire_card(tx, delivery)
    threads = conversations.under(tx, delivery.message_id) if delivery.message_id else ()
    for thread in threads:
        if thread.thread is None:
            thread.deleted_at = tx.now
            outbox.close_all(tx, thread.id)
            tx.notify(runs.QUEUE, thread.agent_id)
    if not delivery.conversation_id or delivery.agent_id not in roost.agents:
        return
    agent = roost.agents[delivery.agent_id]
    conversation = conversations.get(tx, delivery.conversation_id)
    where = ChannelId.of(conversation.platform, conversation.channel)
    if receipts.first_time(tx, f"undeliverable:{where}:{cause}:{tx.now:%F %H}"):
        posts.tell_owners(tx, agent, f"{agent.name} could not post in `{where}`: {cause}")


def expire_card(tx: Transaction, delivery: Delivery) -> None:
    """Close a card that will show no buttons, so that its run does not wait for ever."""
    card = runs.card(tx, delivery.subject_id) if delivery.subject == CARD else None
    if card and card.state == "open":
        close_card(tx, card, "expired", "Expired, since it could not be shown. Nothing was done.")


def _tell_its_feature(tx: Transaction, roost: Roost, reply: Delivery) -> None:
    """Call the hook for an undelivered reply. A hook that raises must not hold up the lane."""
    try:
        with tx.savepoint():
            run = runs.get(tx, reply.subject_id)
            if hook := roost.features.kinds[run.kind].on_undelivered:
                hook(roost, tx, run, reply.error)
    except Exception as error:
        log.error(
            "A feature failed on undelivered reply %s: %s",
            reply.id,
            traceback_without_message(error),
        )
