"""Brings one platform to the newest version of everything that is due on it."""

import asyncio
import logging
from contextlib import aclosing, suppress
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from hashlib import blake2b

from bot.base.lanes import Lanes
from bot.kernel.posts import Mark, redacted
from bot.kernel.roost import Roost
from bot.outbox import ledger
from bot.outbox.ledger import Attempt
from platforms.content import Post, Upload
from platforms.errors import Denied, Gone, PlatformError, Rejected, Uncertain, Unsent
from platforms.events import Place
from platforms.pacing import Budget
from platforms.parts import parts_of
from platforms.protocol import Platform
from store import conversations, outbox
from store.database import Transaction
from store.messages import PostKey
from store.tables import Conversation, Delivery, Part

log = logging.getLogger(__name__)

SPLIT_IN_THREAD = 8_000
"""Longer text would hold up the event loop while it is parsed."""


@dataclass(frozen=True)
class Errand:
    delivery: Delivery
    conversation: Conversation | None
    wanted: Post | Mark | None
    parts: list[Part]


class Sender:
    def __init__(self, roost: Roost, platform: Platform) -> None:
        self._roost = roost
        self._db = roost.db
        self._platform = platform
        self._lanes = Lanes(roost.clock, self._step)
        per_minute = platform.limits.previews_per_minute
        self._budget = Budget(
            per_minute, max(1, per_minute // 4), lambda: roost.clock.now().timestamp()
        )

    async def run(self) -> None:
        async with aclosing(self._lanes):
            with self._db.listen(outbox.OUTBOX, self._wake):
                for lane in await self._db.read(outbox.due_lanes):
                    self._wake(lane)
                await asyncio.Future()

    def _wake(self, lane: str) -> None:
        if lane.startswith(f"{self._platform.name}:"):
            self._lanes.wake(lane)

    async def _step(self, lane: str) -> datetime | None:
        errand = await self._db.read(self._next_errand, lane)
        if not isinstance(errand, Errand):
            return errand
        delivery, now = errand.delivery, self._roost.clock.now()
        limits = self._platform.limits
        pause = timedelta(seconds=limits.pin_seconds if delivery.pinned else limits.edit_seconds)
        try:
            if delivery.urgent or self._budget.take():
                mark = errand.wanted
                await (self._react(mark) if isinstance(mark, Mark) else self._show(errand))
            elif isinstance(errand.wanted, Mark):
                await self._db.write(ledger.drop_marks, delivery)
                return now
            else:
                # Versions that come and go meanwhile are never sent.
                return now + timedelta(seconds=self._budget.delay())
        except (Unsent, Uncertain) as error:
            log.warning("Delivery %s of a %s must wait: %s", delivery.id, delivery.subject, error)
            await self._db.write(ledger.postpone, delivery, error)
        except PlatformError as error:
            log.warning("Delivery %s of a %s failed: %s", delivery.id, delivery.subject, error)
            if not delivery.urgent and not delivery.pinned:
                await self._db.write(ledger.settle, delivery, pause)
            elif isinstance(error, Rejected) and delivery.refusals < 2:
                await self._db.write(ledger.simplify, delivery.id, error)
            else:
                await self._db.write(ledger.give_up, self._roost, delivery.id, error)
        else:
            await self._db.write(ledger.settle, delivery, pause)
        return now

    def _next_errand(self, tx: Transaction, lane: str) -> Errand | datetime | None:
        if not (delivery := outbox.next_due(tx, lane)):
            return None
        held = None if delivery.urgent else delivery.not_before
        if (ready_at := max(held or tx.now, delivery.retry_at or tx.now)) > tx.now:
            return ready_at
        conversation = None
        if delivery.conversation_id:
            conversation = conversations.get(tx, delivery.conversation_id)
            if conversation.thread is None:
                return None
        wanted = self._roost.features.subjects[delivery.subject](self._roost, tx, delivery)
        return Errand(delivery, conversation, wanted, list(outbox.parts(tx, delivery.id)))

    async def _react(self, mark: Mark) -> None:
        with suppress(Denied, Rejected):
            await self._platform.react(mark.place, mark.message, mark.emoji, mark.active)

    async def _show(self, errand: Errand) -> None:
        delivery, parts = errand.delivery, errand.parts
        if delivery.attempt and (found := await self._adopt(delivery)):
            parts.append(found)
        wanted = await self._split(errand)
        place = await self._place(errand) if wanted else None

        kept = 0
        for part, post in zip(parts, wanted, strict=False):
            if part.deleted or _place_of(part) != place or not await self._edit(errand, part, post):
                break
            kept += 1
        await self._remove(parts[kept:])
        if not place:
            return
        for position, post in enumerate(wanted[kept:], kept):
            attempt = await self._db.write(
                ledger.begin_attempt, delivery.id, place, position, post, _digest(post)
            )
            if not attempt:
                return
            native_id = await self._platform.send(place, post, attempt.key)
            part = await self._record(delivery, attempt, native_id)
            # Only an attempt that began in an earlier step can have an unknown outcome.
            delivery.attempt = None
            if not await self._edit(errand, part, post):
                await self._remove([part])
                raise Unsent("the post could not be brought up to date", 0)
            parts[position:] = [part]
        if delivery.pinned:
            await self._pin(parts)

    async def _pin(self, parts: list[Part]) -> None:
        try:
            await self._platform.pin(_place_of(parts[0]), parts[0].native_id)
        except Gone:
            await self._remove(parts)
            raise Unsent("the post was deleted before it was pinned", 0) from None

    async def _adopt(self, delivery: Delivery) -> Part | None:
        """Look for the post of an attempt whose outcome is unknown."""
        attempt = Attempt.model_validate(delivery.attempt)
        claimed = await self._db.read(ledger.claimed_since, self._platform.name, attempt)
        native_id = await self._platform.find(
            attempt.place, attempt.post, attempt.key, attempt.at, claimed
        )
        if not native_id:
            return None
        delivery.attempt = None
        return await self._record(delivery, attempt, native_id)

    async def _record(self, delivery: Delivery, attempt: Attempt, native_id: str) -> Part:
        key = PostKey(self._platform.name, attempt.place.channel, native_id)
        link = self._platform.link(attempt.place, native_id)
        return await self._db.write(ledger.record_post, delivery.id, attempt, key, link)

    async def _edit(self, errand: Errand, part: Part, post: Post) -> bool:
        """False when only a fresh post can show it."""
        if part.digest == (digest := _digest(post)):
            return True
        try:
            await self._platform.edit(_place_of(part), part.native_id, post)
        except Denied:
            return False
        except Rejected:
            if errand.delivery.urgent or errand.delivery.pinned:
                return False
            raise
        await self._db.write(ledger.record_edit, part, digest)
        return True

    async def _remove(self, parts: list[Part]) -> None:
        if parts:
            await self._db.write(ledger.disown, parts, removed=False)
            for part in parts:
                with suppress(Denied, Rejected):
                    await self._platform.delete(_place_of(part), part.native_id)
            await self._db.write(ledger.disown, parts, removed=True)

    async def _split(self, errand: Errand) -> list[Post]:
        if not isinstance(errand.wanted, Post):
            return []
        post = _simplified(redacted(errand.wanted, self._roost.redact), errand.delivery)
        if len(post.text) > SPLIT_IN_THREAD:
            return await asyncio.to_thread(parts_of, post, self._platform)
        return parts_of(post, self._platform)

    async def _place(self, errand: Errand) -> Place:
        conversation = errand.conversation
        if conversation is None:
            return await self._platform.open_dm((errand.delivery.person or "").partition(":")[2])
        place = Place(conversation.channel, conversation.thread or None)
        if conversation.unopened:
            await self._platform.open_thread(place, self._roost.redact(conversation.title))
            await self._db.write(conversations.mark_opened, conversation.id)
        return place


def _place_of(part: Part) -> Place:
    return Place(part.channel, part.thread or None)


def _digest(post: Post) -> str:
    digest = blake2b(repr(replace(post, file=None)).encode(), digest_size=12)
    digest.update(post.file.data if post.file else b"")
    return digest.hexdigest()


def _simplified(post: Post, delivery: Delivery) -> Post:
    """What to show in place of content that the platform has refused once, or twice."""
    notice = f"This could not be shown here: {delivery.error}"
    if delivery.refusals == 1 and post.text:
        file = Upload("message.md", post.text.encode(errors="replace"))
        return replace(post, text=f"{notice}\n\nIts text is attached.", file=file)
    return Post(notice) if delivery.refusals else post
