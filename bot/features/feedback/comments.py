"""Asks whoever gives a 👎, in private, what was wrong.

A comment on an answer in a channel belongs to that channel. It goes further, or leaves a DM or a
private thread, only if its author shares it after seeing the exact text.
"""

from collections.abc import Mapping
from datetime import timedelta
from hashlib import blake2b

from bot.base.numbers import typed_number
from bot.base.refusal import FORBIDDEN, Refusal
from bot.base.wording import fenced, linked, literal, quoted
from bot.kernel import posts
from bot.kernel.access import refusing
from bot.kernel.access.reach import is_wider
from bot.kernel.call import EXPIRED, action, answer
from bot.kernel.feature import TurnFacts
from bot.kernel.roost import Roost
from bot.runs.prompt import message_id
from platforms.content import Button, Field, FieldErrors, Form, Post, Private, Response
from platforms.ids import PersonId
from platforms.parts import shorten
from store import conversations, messages, outbox
from store.engine.transaction import Transaction
from store.features import feedback
from store.features.feedback import DOWN, Comment
from store.tables import Message, Reaction

OPEN = "what_was_wrong"
SAVE = "save_comment"
SHARE = "share_exchange"
QUESTION = "What was wrong?"
TOLD_TO_NEW_SESSIONS = timedelta(days=7)
MAX_COMMENT = 1_000
QUESTION_SHARED = 600
ANSWER_SHARED = 1_200


def offer(roost: Roost, tx: Transaction, message: Message, reaction: Reaction) -> None:
    """Send the author of a 👎 a DM with a button, once for each answer."""
    if not reaction.emoji.startswith(DOWN) or message.agent_id not in roost.agents:
        return
    if feedback.comment(tx, message.id, reaction.actor) or not feedback.is_answer(tx, message):
        return
    if refusing.why_blocked(tx, roost.agents[message.agent_id], reaction.actor):
        return
    comment = Comment(
        answer_id=message.id,
        person=reaction.actor,
        person_name=reaction.actor_name,
        agent_id=message.agent_id,
        changed_at=tx.now,
    )
    feedback.add_comment(tx, comment)
    name = literal(roost.agents[message.agent_id].name)
    text = f"You gave {linked(f'an answer by {name}', message.link)} a 👎. If you like, say why."
    post = Post(text, buttons=(Button(QUESTION, action(OPEN, message.id)),))
    outbox.want_dm(tx, message.agent_id, reaction.actor, posts.FIXED, posts.payload(post))


def open_form(
    roost: Roost, tx: Transaction, person: PersonId, arguments: str, values: Mapping[str, str]
) -> Response:
    comment, message = _own(roost, tx, person, arguments)
    if _is_in_a_channel(tx, message):
        hint = "That channel's readers see this, with your name, and the agent learns from it."
    else:
        hint = "The team sees this only if you then choose to share it."
    field = Field("text", QUESTION, "text", comment.text, required=False, hint=hint)
    return Form(QUESTION, action(SAVE, message.id), (field,))


def save_form(
    roost: Roost, tx: Transaction, person: PersonId, arguments: str, values: Mapping[str, str]
) -> Response:
    comment, message = _own(roost, tx, person, arguments)
    text = roost.redact(values.get("text", "").strip())
    if len(text) > MAX_COMMENT:
        return FieldErrors({"text": f"Use at most {MAX_COMMENT:,} characters."})
    name = roost.agents[message.agent_id].name
    question = feedback.question_of(tx, message, person)
    comment.text = text
    comment.person_name = comment.person_name or feedback.reactor_name(tx, person)
    comment.question_id = question.id if question else None
    comment.exchange = _exchange(roost, name, question, message)
    comment.changed_at = tx.now
    comment.shared = False
    comment.in_place = bool(text) and _is_in_a_channel(tx, message)
    agent, there = roost.agents[message.agent_id], conversations.get(tx, message.conversation_id)
    if not is_wider(tx, agent, agent.main(tx), than=there):
        kept = (
            f"Thank you. {literal(name)} will read that at its next turn there, and reflect on it."
        )
        return answer(kept if text else "No comment is kept.")
    exactly = fenced(f"{comment.exchange}\n\nWhat was wrong: {text}" if text else comment.exchange)
    return answer(
        "Thank you. Only the count of 👎 reaches the team. To let the team and "
        f"{literal(name)}'s reflection read exactly this, with your name, share it:\n\n{exactly}",
        Button("Share with the team", action(SHARE, message.id, _digest(comment))),
    )


def share_button(
    roost: Roost, tx: Transaction, person: PersonId, arguments: str, values: Mapping[str, str]
) -> Response:
    comment, _ = _own(roost, tx, person, arguments)
    if arguments.partition(":")[2] != _digest(comment):
        raise Refusal("You have changed your comment since, so this one was not shared.")
    comment.shared = True
    comment.changed_at = tx.now
    return Private(Post("Shared with the team. Thank you."), replace=True)


def for_next_turn(roost: Roost, tx: Transaction, turn: TurnFacts) -> str:
    """What people here have said was wrong: since the last turn, or lately in a new session."""
    here = turn.conversation
    since = tx.now - TOLD_TO_NEW_SESSIONS if turn.is_first else here.heard_at
    comments = feedback.unheard_comments(tx, here, since) if turn.batch else ()
    return "\n".join(
        f"What was wrong with {message_id(comment.answer_id)}, as feedback:\n{quoted(comment.text)}"
        for comment in comments
    )


def _own(roost: Roost, tx: Transaction, person: str, arguments: str) -> tuple[Comment, Message]:
    """The comment that this person was asked for, and the answer that it is about."""
    id = typed_number(arguments.partition(":")[0])
    comment = feedback.comment(tx, id, person) if id else None
    if not comment or comment.agent_id not in roost.agents:
        raise Refusal(EXPIRED)
    if blocked := refusing.why_blocked(tx, roost.agents[comment.agent_id], person):
        raise Refusal(blocked, FORBIDDEN)
    message = messages.get(tx, comment.answer_id)
    if not message.text:
        raise Refusal("That answer has been deleted, so nothing was done.")
    return comment, message


def _is_in_a_channel(tx: Transaction, message: Message) -> bool:
    return conversations.get(tx, message.conversation_id).setting == "channel"


def _exchange(roost: Roost, agent_name: str, question: Message | None, reply: Message) -> str:
    lines = (
        [f"Question: {shorten(roost.redact(question.text), QUESTION_SHARED)}"] if question else []
    )
    return "\n\n".join(
        [*lines, f"{agent_name}: {shorten(roost.redact(reply.text), ANSWER_SHARED)}"]
    )


def _digest(comment: Comment) -> str:
    shown = ascii((comment.exchange, comment.text))
    return blake2b(shown.encode(), digest_size=8).hexdigest()
