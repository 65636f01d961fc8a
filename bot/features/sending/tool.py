"""`roost_send_message`, and who must agree before text leaves a conversation."""

import asyncio
from contextlib import suppress
from dataclasses import dataclass
from hashlib import blake2b

from pydantic import Field

from bot.base.refusal import FORBIDDEN, Refusal
from bot.kernel import posts
from bot.kernel.access.addressing import (
    Address,
    Addressing,
    Named,
    has_same_readers,
    names_of,
    record_post,
)
from bot.kernel.access.reach import current_reach
from bot.kernel.job import Job
from bot.kernel.tools import Arguments, Consent, Prepared, Result, tool
from platforms.content import Post
from platforms.ids import PersonId, on_platform
from store import conversations, messages, outbox
from store.engine.transaction import Transaction
from store.features import automations
from store.reach import channel_audience
from store.run_kinds import AUTOMATION, CHAT, DELEGATION, FOLLOW_UP, TRIGGER, WATCH
from store.tables import Conversation, Delivery, Run

MAX_TEXT = 6_000
MESSAGES_SEARCHED = 200
POSTING_SECONDS = 3
"""How long to wait for the platform, so that the model hears of a post that it refuses."""


class Send(Arguments):
    text: str
    to: str | None = None
    notify: list[str] = Field(default_factory=list)


@dataclass(frozen=True)
class Outgoing:
    """A text whose place and people have been found."""

    text: str
    address: Address
    people: list[Named]
    addressing: Addressing

    @property
    def is_near(self) -> bool:
        return self.addressing.is_near(self.address)


async def _find(job: Job, send: Send) -> Outgoing:
    if not 0 < len(text := job.roost.redact(send.text).strip()) <= MAX_TEXT:
        raise Refusal(f"Give a `text` of 1 to {MAX_TEXT:,} characters.")
    addressing = await Addressing.for_job(job)
    address = await _find_address(job, addressing, send.to)
    return Outgoing(text, address, await addressing.people(send.notify, address), addressing)


async def _consent_to_send(job: Job, outgoing: Outgoing) -> Consent | None:
    if job.run.kind in (FOLLOW_UP, WATCH) and outgoing.address.person:
        await _require_still_a_reader(job)
    if job.run.kind in (AUTOMATION, TRIGGER, WATCH):
        await job.write(_require_confirmed, outgoing)
        return None
    if outgoing.is_near:
        return None
    notifies = f"Notifies: {names_of(outgoing.people)}\n" if outgoing.people else ""
    return Consent(
        f"Send this to {outgoing.address.label}, saying that you asked?",
        f"{notifies}\n{outgoing.text}".lstrip("\n"),
        of="requester",
        if_declined="The person who asked did not confirm it, so nothing was sent.",
    )


@tool(
    Prepared(Send, _find),
    kinds=(CHAT, AUTOMATION, TRIGGER, DELEGATION, WATCH),
    asks=_consent_to_send,
    writes=True,
    listed=True,
)
async def send_message(job: Job, outgoing: Outgoing) -> Result:
    """Tell or DM someone, besides your reply. `to`: "#channel", a thread's conversationId, a
    person, or "me" for the asker; default here. Only those in `notify` are pinged. To post a file:
    publish_artifact."""
    address, asker = outgoing.address, outgoing.addressing.asker
    there = await outgoing.addressing.open(address)
    footer = "" if outgoing.is_near else f"Sent at the request of {asker.name}"
    mentions = on_platform([person.id for person in outgoing.people], there.platform)
    post = Post(outgoing.text, footer, mentions=mentions)
    delivery = await job.write(_post_once, job, there.id, asker, post)
    result: Result = {"to": address.label, "notified": [person.name for person in outgoing.people]}
    return result | await _outcome(job, delivery)


async def _find_address(job: Job, addressing: Addressing, to: str | None) -> Address:
    """Among outsiders every other place is refused alike, so no channel's name is learned."""
    if job.reach.is_inside or addressing.here.person:
        return await addressing.address(to)
    with suppress(Refusal):
        address = await addressing.address(to)
        if address.conversation and has_same_readers(address.conversation, addressing.here):
            return address
    raise Refusal(
        "With guests or outsiders here, you post only in this channel. Leave out `to`.", FORBIDDEN
    )


def _require_confirmed(tx: Transaction, run: Run, outgoing: Outgoing) -> None:
    """Hold an automation to the places and people that its author confirmed with its prompt."""
    people = {run.requester}
    places = []
    if automation := automations.confirmed_for(tx, run):
        people.update(id for id, _ in automation.notify)
        if automation.to_id:
            places.append(conversations.get(tx, automation.to_id))
    there, person = outgoing.address.conversation, outgoing.address.person
    may_post = (
        outgoing.is_near
        or (person and person.id in people | {place.person for place in places})
        or (there and any(has_same_readers(there, place) for place in places))
    )
    if run.kind == WATCH:
        people |= _in_conversation(tx, outgoing.addressing.here)
    if not may_post or any(each.id not in people for each in outgoing.people):
        raise Refusal(
            "An automation sends only to the place and the people that its author confirmed. "
            "Say in your answer what you could not send.",
            FORBIDDEN,
        )


def _in_conversation(tx: Transaction, here: Conversation) -> set[str]:
    """Those who have written or been mentioned here, whom a follow-up may chase."""
    said = list(messages.newest(tx, here.id, MESSAGES_SEARCHED))
    if here.parent_message_id:
        said.append(messages.get(tx, here.parent_message_id))
    mentioned = {PersonId.of(here.platform, id) for each in said for id in each.mentioned}
    return {*mentioned, *(each.author for each in said)}


async def _require_still_a_reader(job: Job) -> None:
    """A follow-up reads whatever its conversation may, so its author must still be able to."""
    here = job.conversation
    if here.person:
        return
    theirs = await current_reach(job.roost, job.agent, PersonId(job.run.requester))
    if channel_audience(here.platform, here.channel) not in theirs.sources:
        raise Refusal("The person who asked cannot be shown this conversation now.", FORBIDDEN)


def _post_once(
    tx: Transaction, run: Run, job: Job, conversation_id: str, asker: Named, post: Post
) -> Delivery:
    """Ask for the post, unless this run has already asked for the very same."""
    there = conversations.get(tx, conversation_id)
    if there.deleted_at:
        raise Refusal("That thread has been deleted, so nothing was sent.")
    same = ascii((run.id, there.id, post.text, post.mentions))
    id = blake2b(same.encode(), digest_size=16).hexdigest()
    if earlier := outbox.find(tx, posts.FIXED, id):
        return earlier
    message = record_post(tx, there, asker, post.text)
    job.saw(tx, [message.id])
    return outbox.want(
        tx, there, posts.FIXED, id, payload=posts.payload(post), message_id=message.id
    )


async def _outcome(job: Job, delivery: Delivery) -> Result:
    def finished(tx: Transaction) -> Result:
        now = outbox.get(tx, delivery.id)
        if now.state == "failed":
            raise Refusal(f"It could not be posted: {now.error}", "UNDELIVERABLE")
        if now.state == "due" or not now.message_id:
            return {}
        return {"state": "posted", "link": messages.get(tx, now.message_id).link}

    with suppress(TimeoutError):
        async with asyncio.timeout(POSTING_SECONDS):
            return await job.roost.db.until(finished)
    return await job.roost.db.read(finished) or {"state": "on its way; do not send it again"}
