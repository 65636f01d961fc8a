"""What a delivery can show, and the deliveries whose content never changes."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass, replace
from datetime import timedelta
from typing import TYPE_CHECKING, Any

from pydantic import BaseModel, ConfigDict

from bot.base.redaction import Redactor
from bot.kernel.agents import Agent
from platforms.content import Post, Upload
from platforms.events import Place
from platforms.ids import PersonId
from store import conversations, messages, outbox
from store.engine.columns import new_id
from store.engine.transaction import Transaction
from store.tables import Conversation, Delivery, Message

if TYPE_CHECKING:
    from bot.kernel.roost import Roost

FIXED = "fixed"
ANSWERS = "answers"
"""The key, in a payload, of the platform's ID for the text command that it answers."""


@dataclass(frozen=True)
class Mark:
    """One of the bot's own reactions, present or not."""

    place: Place
    message: str
    emoji: str
    active: bool


Renderer = Callable[["Roost", Transaction, Delivery], Post | Mark | None]
"""Gives a subject's newest version, without writing. None removes its posts."""


class _Payload(BaseModel):
    model_config = ConfigDict(ser_json_bytes="base64", val_json_bytes="base64")

    post: Post


def payload(post: Post) -> dict[str, Any]:
    """A post as JSON, to be stored with its delivery."""
    return _Payload(post=post).model_dump(mode="json", exclude_defaults=True)


def from_payload(stored: dict[str, Any]) -> Post:
    return _Payload.model_validate(stored).post


def render_fixed(roost: Roost, tx: Transaction, delivery: Delivery) -> Post:
    return from_payload(delivery.payload)


def mark_on(tx: Transaction, message_id: int, emoji: str, active: bool) -> Mark | None:
    """A reaction on a message's first post. None when it has no post."""
    if not (part := messages.first_part(tx, message_id)):
        return None
    return Mark(Place(part.channel, part.thread or None), part.native_id, emoji, active)


def show(tx: Transaction, conversation: Conversation, post: Post) -> Delivery:
    """Post something that is no part of the conversation, such as a command's answer."""
    return outbox.want(tx, conversation, FIXED, new_id(), payload=payload(post))


def show_later(
    tx: Transaction, conversation: Conversation, post: Post, wait: timedelta
) -> Delivery:
    """Post something after a wait, during which `show_instead` can replace it."""
    return outbox.want(
        tx,
        conversation,
        FIXED,
        new_id(),
        payload=payload(post),
        urgent=False,
        not_before=tx.now + wait,
    )


def show_instead(tx: Transaction, delivery_id: int, post: Post) -> None:
    """Post something at once, in place of what `show_later` holds, or after it if that is out."""
    held = outbox.get(tx, delivery_id)
    if not held.conversation_id:
        return
    conversation = conversations.get(tx, held.conversation_id)
    if held.state == "due":
        outbox.want(tx, conversation, FIXED, held.subject_id, payload=held.payload | payload(post))
    else:
        show(tx, conversation, post)


def record_notice(tx: Transaction, conversation: Conversation, text: str) -> Message:
    """Add one of Roost's own notices to a conversation's history, without posting it."""
    notice = Message(role="notice", author_name="Roost", text=text, sent_at=tx.now)
    return messages.add(tx, conversation, notice)


def announce(tx: Transaction, conversation: Conversation, post: Post) -> Delivery:
    """Post a notice, which the agent reads at its next turn there."""
    delivery = show(tx, conversation, post)
    delivery.message_id = record_notice(tx, conversation, post.text).id
    return delivery


def tell(tx: Transaction, agent: Agent, person: str, text: str) -> None:
    """Send a person a DM."""
    outbox.want_dm(tx, agent.id, person, FIXED, payload(Post(text)))


def tell_owners(tx: Transaction, agent: Agent, text: str) -> bool:
    """Send each owner a DM. Returns False if all owners are roles, which have no DM."""
    people = [owner for owner in agent.config.owners if not PersonId(owner).is_role]
    for person in people:
        tell(tx, agent, person, text)
    return bool(people)


def redacted(post: Post, redact: Redactor) -> Post:
    """The post without secrets in its text, labels or file."""
    file = post.file
    if file:
        # Latin-1 maps every byte to itself, so a binary file without a secret stays as it was.
        file = Upload(redact(file.name), redact(file.data.decode("latin-1")).encode("latin-1"))
    buttons = tuple(replace(button, label=redact(button.label)) for button in post.buttons)
    return replace(
        post, text=redact(post.text), footer=redact(post.footer), buttons=buttons, file=file
    )
