"""Brings one platform to the newest version of everything that is due on it."""

import asyncio
import logging
from collections.abc import Callable, Collection
from contextlib import aclosing, nullcontext, suppress
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from typing import TypeVar

from bot.kernel.posts import Mark, redacted
from bot.kernel.roost import Roost
from bot.outbox import fallback, ledger
from bot.outbox.budgets import Budgets, Method
from bot.outbox.digest import digest_of
from bot.outbox.ledger import Attempt
from bot.runs.endings import ANSWERED, REPLY
from platforms.content import Post
from platforms.errors import (
    Denied,
    Gone,
    Misconfigured,
    PlatformError,
    Rejected,
    ThreadsOnly,
    Uncertain,
    Unsent,
    traceback_without_message,
)
from platforms.events import Place
from platforms.ids import PersonId
from platforms.parts import parts_of
from platforms.protocol import Platform
from platforms.registry import spec_of
from store import conversations, outbox
from store.engine.database import StoreError
from store.engine.transaction import Transaction
from store.messages import PostKey
from store.tables import SETTLED, Conversation, Delivery, Part

log = logging.getLogger(__name__)

T = TypeVar("T")

LONGEST_WAIT_FOR_THREAD = 30
"""In seconds. Rather than wait longer, an answer goes to the channel."""
SPLIT_IN_THREAD = 1_000
"""Longer text would hold up the event loop while it is parsed."""
PACED_AT_ONCE = 4
"""How many paced lanes work at a time. More would put their writes in the way of an answer's."""


@dataclass
class PendingSend:
    """A due delivery, with what it should show and the posts that show it so far."""

    delivery: Delivery
    conversation: Conversation | None
    parts: list[Part]
    wanted: Post | Mark | None = None
    render_error: Exception | None = None
    has_simpler_form: bool = True
    has_earlier_attempt: bool = False
    """A send from an earlier try is on record, and its post is neither found nor made again."""
    is_finished: bool = False
    """The version was marked as done in the same commit as its last post or edit."""
    posts: list[Post] | None = None
    """The posts that `wanted` comes to, if it has been split already."""
    first_send: Attempt | None = None
    """The send of the first of those, if it was recorded in the commit that asked for it."""

    @property
    def method(self) -> Method | None:
        """The kind of call that will show it. None if it is only to be taken down."""
        if isinstance(self.wanted, Mark):
            return "react" if self.wanted.active else None
        if self.wanted is None:
            return None
        return "edit" if self.parts else "send"

    @property
    def is_removal(self) -> bool:
        """True for a reaction that is to be taken off."""
        return isinstance(self.wanted, Mark) and not self.wanted.active

    @property
    def may_be_dropped(self) -> bool:
        """True for such things as a preview, which a later version replaces anyway."""
        return not self.delivery.urgent and not self.delivery.pinned

    @property
    def is_in_conversation(self) -> bool:
        """False for reactions and pinned posts, which have lanes of their own."""
        there, lane = self.conversation, self.delivery.lane
        return not there or lane == outbox.lane_of(there) or outbox.is_paced(lane)


class Sender:
    def __init__(self, roost: Roost, platform: Platform) -> None:
        self._roost = roost
        self._db = roost.db
        self._platform = platform
        self._lanes = roost.lanes(f"posting to {spec_of(platform.name).title}", self._step)
        self._removals = f"{platform.name}:{ledger.REMOVALS}"
        self._budgets = Budgets(platform.limits, roost.clock.monotonic)
        self._paced_lanes = asyncio.Semaphore(PACED_AT_ONCE)
        self._retried: set[int] = set()
        """The deliveries that are being tried a second time after a fault in Roost itself."""
        self._begun: dict[str, PendingSend] = {}
        """By lane, the answers that `_begin_answer` has left for its next step."""

    async def run(self) -> None:
        db = self._db
        async with aclosing(self._lanes):
            with db.listen(outbox.OUTBOX, self._wake), db.join(ANSWERED, self._begin_answer):
                for lane in await self._db.read(outbox.due_lanes):
                    self._wake(lane)
                await asyncio.Future()

    def _wake(self, lane: str) -> None:
        if outbox.platform_of(lane) == self._platform.name:
            self._lanes.wake(lane)

    def _begin_answer(self, tx: Transaction, lane: str) -> Callable[[], None] | None:
        """Record the send of a short, new answer in the commit that ends its run.

        Its lane must have nothing else to do, so that the send follows at once.
        """
        is_own = outbox.platform_of(lane) == self._platform.name
        delivery = outbox.only_due(tx, lane) if is_own else None
        if not (delivery and delivery.subject == REPLY and delivery.conversation_id):
            return None
        if not outbox.is_untried(tx, delivery):
            return None
        there = conversations.get(tx, delivery.conversation_id)
        if there.thread is None or there.unopened or not self._platform.takes_posts(there.channel):
            return None
        pending = self._rendered(tx, delivery, there)
        post = pending.wanted
        if not isinstance(post, Post) or len(post.text) > SPLIT_IN_THREAD:
            return None
        pending.posts = parts_of(redacted(post, self._roost.redact), self._platform)
        if not pending.posts:
            return None
        place, first = Place(there.channel, there.thread or None), pending.posts[0]
        digest = digest_of(first)
        pending.first_send = ledger.begin_attempt(tx, delivery.id, place, 0, first, digest)
        return lambda: self._begun.update({lane: pending})

    async def _step(self, lane: str) -> datetime | None:
        async with self._paced_lanes if outbox.is_paced(lane) else nullcontext():
            return await self._send_next(lane)

    async def _send_next(self, lane: str) -> datetime | None:
        """Work on the lane's next delivery, and return when to look at the lane again."""
        begun, now = self._begun.pop(lane, None), self._roost.clock.now()
        # After a stall it may no longer be wanted, so it is then read again like any other.
        if begun and begun.first_send and now - begun.first_send.at < ledger.HISTORY_LAG:
            self._take_budget(begun)
            await self._try(begun)
            return self._roost.clock.now()
        short_of_budget: list[int] = []
        waits: list[timedelta] = []
        while pending := await self._db.read(self._next_send, lane, short_of_budget):
            if isinstance(pending, timedelta):
                waits.append(pending)
                break
            if pending.is_removal and lane != self._removals:
                await self._db.write(ledger.move_to_removals, pending.delivery.id)
                return self._roost.clock.now()
            if not (wait := self._take_budget(pending)):
                try:
                    if await self._may_go_ahead(pending):
                        await self._try(pending)
                finally:
                    self._forget_begun(pending.delivery)
                return self._roost.clock.now()
            if isinstance(pending.wanted, Mark):
                await self._db.write(ledger.drop_marks, pending.delivery)
                return self._roost.clock.now()
            waits.append(wait)
            if outbox.is_paced(lane):
                break
            # Versions that come and go meanwhile are never sent. What is behind it may still go.
            short_of_budget.append(pending.delivery.id)
        return self._roost.clock.now() + min(waits) if waits else None

    def _forget_begun(self, tried: Delivery) -> None:
        """Drop a begun answer that a slow step has found by itself, or it would be sent twice."""
        if (begun := self._begun.get(tried.lane)) and begun.delivery.id == tried.id:
            del self._begun[tried.lane]

    async def _may_go_ahead(self, pending: PendingSend) -> bool:
        """Record a reaction that shows a wait before it is put on. False if the wait is over."""
        read = pending.delivery
        if pending.method != "react" or read.urgent or read.version > 1 or read.failures:
            return True
        if begun := await self._db.write_for(read.agent_id, ledger.begin_mark, read):
            pending.delivery = begun
        return begun is not None

    def _take_budget(self, pending: PendingSend) -> timedelta:
        """Count the delivery's call, or else return how long it must wait for room."""
        delivery, method = pending.delivery, pending.method
        if not method:
            return timedelta()
        channel = pending.conversation.channel if pending.conversation else delivery.lane
        is_preview = delivery.subject == REPLY
        can_wait = not delivery.urgent or (method == "send" and outbox.is_paced(delivery.lane))
        if can_wait and (seconds := self._budgets.delay(method, channel, is_preview=is_preview)):
            return timedelta(seconds=seconds)
        self._budgets.spend(method, channel)
        return timedelta()

    def _next_send(
        self, tx: Transaction, lane: str, other_than: Collection[int]
    ) -> PendingSend | timedelta | None:
        """The lane's next delivery, or how long until it is ready. None if there is no work."""
        if not (delivery := outbox.next_due(tx, lane, other_than)):
            return None
        if wait := outbox.time_to_wait(tx, delivery):
            return wait
        conversation = None
        if delivery.conversation_id:
            conversation = conversations.get(tx, delivery.conversation_id)
            if conversation.thread is None:
                return None
        return self._rendered(tx, delivery, conversation)

    def _rendered(
        self, tx: Transaction, delivery: Delivery, conversation: Conversation | None
    ) -> PendingSend:
        pending = PendingSend(delivery, conversation, list(outbox.parts(tx, delivery.id)))
        pending.has_earlier_attempt = bool(delivery.attempt)
        try:
            render = self._roost.features.subjects[delivery.subject]
            pending.wanted = render(self._roost, tx, delivery)
        except Exception as error:
            pending.render_error = error
        return pending

    async def _try(self, pending: PendingSend) -> None:
        """Send a delivery and record the outcome."""
        delivery = pending.delivery
        try:
            if isinstance(pending.wanted, Mark):
                await self._react(pending.wanted)
            else:
                await self._show(pending)
        except StoreError:
            raise
        except PlatformError as error:
            await self._handle_platform_error(pending, error)
        except Exception as error:
            await self._handle_own_fault(pending, error)
        else:
            self._retried.discard(delivery.id)
            if not pending.is_finished:
                await self._finish_version(delivery)

    async def _handle_platform_error(self, pending: PendingSend, error: PlatformError) -> None:
        delivery = pending.delivery
        if isinstance(error, ThreadsOnly):
            question = await self._db.read(ledger.question_of, delivery)
            error = Unsent(str(error), 0) if question else error  # The next try goes under it.
        # A refused token is no fault of the post, which waits for a start with a good one.
        if isinstance(error, Unsent | Uncertain | Misconfigured):
            log.warning("Delivery %s of a %s must wait: %s", delivery.id, delivery.subject, error)
            may_have_posted = isinstance(error, Uncertain) or pending.has_earlier_attempt
            await self._db.write(
                ledger.postpone, delivery.id, error, may_have_posted=may_have_posted
            )
            return
        log.warning("Delivery %s of a %s failed: %s", delivery.id, delivery.subject, error)
        self._retried.discard(delivery.id)
        if pending.may_be_dropped:
            await self._finish_version(delivery)
        elif isinstance(error, Rejected) and pending.has_simpler_form:
            await self._db.write(ledger.simplify, delivery.id, str(error), may_have_posted=False)
        else:
            await self._db.write(ledger.give_up, self._roost, delivery.id, str(error))

    async def _handle_own_fault(self, pending: PendingSend, error: Exception) -> None:
        """Try once more, in case the fault passes, and then go on to a simpler form."""
        delivery = pending.delivery
        log.error(
            "Delivery %s of a %s: %s",
            delivery.id,
            delivery.subject,
            traceback_without_message(error),
        )
        cause = f"Roost failed on it ({type(error).__name__}), and its log says where."
        if delivery.id not in self._retried:
            await self._db.write(ledger.retry_after_fault, delivery.id, cause)
            self._retried.add(delivery.id)
            return
        self._retried.remove(delivery.id)
        if pending.may_be_dropped:
            await self._db.write(ledger.drop_version, delivery, self._pause_after(delivery))
        elif pending.is_in_conversation and pending.has_simpler_form:
            await self._db.write(
                ledger.simplify,
                delivery.id,
                cause,
                may_have_posted=True,
                was_rendered=not pending.render_error,
            )
        else:
            await self._db.write(ledger.give_up, self._roost, delivery.id, cause)

    async def _finish_version(self, delivery: Delivery) -> None:
        pause = self._pause_after(delivery)
        await self._db.write_for(delivery.agent_id, ledger.finish_version, delivery, pause)

    def _pause_after(self, delivery: Delivery) -> timedelta:
        limits = self._platform.limits
        return timedelta(seconds=limits.pin_seconds if delivery.pinned else limits.edit_seconds)

    async def _react(self, mark: Mark) -> None:
        with suppress(Denied, Rejected):
            await self._platform.react(mark.place, mark.message, mark.emoji, mark.active)

    async def _show(self, pending: PendingSend) -> None:
        """Edit the posts that can stay, delete the others, and send what is missing."""
        delivery, parts = pending.delivery, pending.parts
        wanted = pending.posts or await self._wanted_posts(pending)
        if pending.has_earlier_attempt and (found := await self._find_earlier_send(pending)):
            parts.append(found)
        place = await self._open_place(pending) if wanted else None

        last = None if delivery.pinned or len(parts) > len(wanted) else len(wanted) - 1
        kept = 0
        for part, post in zip(parts, wanted, strict=False):
            if part.deleted or _place_of(part) != place:
                break
            if not await self._edit(pending, part, post, is_last=kept == last):
                break
            kept += 1
        await self._remove(parts[kept:])
        if not place:
            return
        for position, post in enumerate(wanted[kept:], kept):
            digest = digest_of(post)
            attempt = await self._begin_attempt(pending, place, position, post, digest)
            if not attempt:
                return
            native_id = await self._platform.send(place, self._signed(delivery, post), attempt.key)
            is_last = position == last and attempt.digest == digest
            part = await self._record(pending, attempt, native_id, is_last=is_last)
            if not await self._edit(pending, part, post):
                await self._remove([part])
                raise Unsent("the post could not be brought up to date", 0)
            parts[position:] = [part]
        if delivery.pinned:
            await self._pin(parts)

    async def _begin_attempt(
        self, pending: PendingSend, place: Place, position: int, post: Post, digest: str
    ) -> Attempt | None:
        delivery, begun = pending.delivery, pending.first_send
        if begun and (begun.place, begun.position) == (place, position):
            return begun
        return await self._db.write_for(
            delivery.agent_id, ledger.begin_attempt, delivery.id, place, position, post, digest
        )

    async def _wanted_posts(self, pending: PendingSend) -> list[Post]:
        """The posts that should show the delivery, in the first form that has not failed."""
        if pending.delivery.refusals:
            return await self._fallback_posts(pending)
        if pending.render_error:
            raise pending.render_error
        if not isinstance(pending.wanted, Post):
            return []
        post = redacted(pending.wanted, self._roost.redact)
        if len(post.text) > SPLIT_IN_THREAD:
            return await asyncio.to_thread(parts_of, post, self._platform)
        return parts_of(post, self._platform)

    async def _fallback_posts(self, pending: PendingSend) -> list[Post]:
        delivery, post = pending.delivery, pending.wanted
        pending.has_simpler_form = delivery.refusals < fallback.MOST_FORMS
        if post is None and not pending.render_error:
            return []
        if not isinstance(post, Post):
            post = Post(await self._db.read(fallback.stored_text, delivery))
        post = redacted(post, self._roost.redact)
        forms = fallback.forms_of(post, delivery.error, self._platform.limits)
        pending.has_simpler_form = delivery.refusals < len(forms)
        return forms[min(delivery.refusals, len(forms)) - 1]

    def _signed(self, delivery: Delivery, post: Post) -> Post:
        """Add whose post it is. No digest covers that, so adding an agent edits no old post."""
        signature = self._roost.agents.signature(delivery.agent_id, self._platform.name)
        return replace(post, signature=signature)

    async def _pin(self, parts: list[Part]) -> None:
        try:
            await self._platform.pin(_place_of(parts[0]), parts[0].native_id)
        except Gone:
            await self._remove(parts)
            raise Unsent("the post was deleted before it was pinned", 0) from None

    async def _find_earlier_send(self, pending: PendingSend) -> Part | None:
        """Look for the post of an attempt whose outcome is unknown, and record it."""
        delivery = pending.delivery
        attempt = Attempt.model_validate(delivery.attempt)
        name = self._platform.name
        since, claimed = await self._db.read(ledger.search_bounds, name, delivery, attempt)
        try:
            native_id = await self._platform.find(
                attempt.place, self._signed(delivery, attempt.post), attempt.key, since, claimed
            )
        except PlatformError:
            raise
        except Exception:
            # A search that fails on a post's content must not hold back its simpler forms too.
            if not delivery.refusals:
                raise
            return None
        return await self._record(pending, attempt, native_id) if native_id else None

    async def _commit(
        self, pending: PendingSend, record: Callable[[Transaction], T], is_last: bool
    ) -> T:
        """Commit the record of a call. With that of the last call, finish the version too."""
        delivery = pending.delivery

        def work(tx: Transaction) -> T:
            recorded = record(tx)
            if is_last:
                ledger.finish_version(tx, delivery, self._pause_after(delivery))
            return recorded

        # As an event, so that a reply or a reaction to the post cannot overtake its record.
        recorded = await self._db.write_event_for(delivery.agent_id, work)
        pending.is_finished = is_last
        return recorded

    async def _record(
        self, pending: PendingSend, attempt: Attempt, native_id: str, *, is_last: bool = False
    ) -> Part:
        key = PostKey(self._platform.name, attempt.place.channel, native_id)
        try:
            link = self._platform.link(attempt.place, native_id)
        except Exception as error:
            log.error("Post %s has no link: %s", native_id, traceback_without_message(error))
            link = ""
        part = await self._commit(
            pending,
            lambda tx: ledger.record_post(tx, pending.delivery.id, attempt, key, link),
            is_last,
        )
        pending.has_earlier_attempt = False
        return part

    async def _edit(
        self, pending: PendingSend, part: Part, post: Post, *, is_last: bool = False
    ) -> bool:
        """Make a part show `post`. Returns False when only a fresh post can show it."""
        digest = digest_of(post)
        if part.digest == digest or (part.digest == SETTLED and post.file and not post.text):
            return True
        try:
            signed = self._signed(pending.delivery, post)
            await self._platform.edit(_place_of(part), part.native_id, signed)
        except Denied:
            return False
        except Rejected:
            if pending.may_be_dropped:
                raise
            return False
        except PlatformError:
            raise
        except Exception:
            # If editing is what Roost fails on, a simpler form can still be posted afresh.
            if not pending.delivery.refusals:
                raise
            return False
        await self._commit(pending, lambda tx: ledger.record_edit(tx, part, digest), is_last)
        return True

    async def _remove(self, parts: list[Part]) -> None:
        if not parts:
            return
        await self._db.write(ledger.mark_deleted, parts)
        for part in parts:
            try:
                await self._platform.delete(_place_of(part), part.native_id)
            except (Denied, Rejected):
                continue
            except PlatformError:
                raise
            except Exception as error:
                # A stale post is better than holding back the one that replaces it.
                log.error(
                    "Post %s was not deleted: %s", part.native_id, traceback_without_message(error)
                )
        await self._db.write(ledger.detach, parts)

    async def _open_place(self, pending: PendingSend) -> Place:
        """Where the delivery goes. Opens its DM or its thread on the platform if need be."""
        conversation = pending.conversation
        if conversation is None:
            return await self._platform.open_dm(PersonId(pending.delivery.person or "").native)
        place = Place(conversation.channel, conversation.thread or None)
        channel = Place(conversation.channel)
        # A channel may take only replies. What went under a question there stays, after a restart.
        is_under_question = any(part.thread for part in pending.parts)
        if place == channel and (
            is_under_question or not self._platform.takes_posts(place.channel)
        ):
            return Place(place.channel, await self._db.read(ledger.question_of, pending.delivery))
        # What went to the channel for want of its thread stays there.
        if conversation.parent_id and any(_place_of(part) == channel for part in pending.parts):
            return channel
        if conversation.unopened:
            try:
                await self._platform.open_thread(place, self._roost.redact(conversation.title))
            except PlatformError as error:
                if not _rules_out_a_thread(error):
                    raise
                log.warning("Posting in the channel, since no thread can be made: %s", error)
                return channel
            await self._db.write(conversations.mark_opened, conversation.id)
        return place


def _rules_out_a_thread(error: PlatformError) -> bool:
    """Whether a thread cannot be made soon, though the message that it is for is still there."""
    if isinstance(error, Unsent):
        return (error.retry_after or 0) > LONGEST_WAIT_FOR_THREAD
    return isinstance(error, Denied | Rejected) and not isinstance(error, Gone)


def _place_of(part: Part) -> Place:
    return Place(part.channel, part.thread or None)
