"""Turns a message away when there is no room or no allowance for it, and tells its author."""

from dataclasses import dataclass
from datetime import timedelta

from bot.base.refusal import Refusal
from bot.base.wording import linked
from bot.kernel import posts
from bot.kernel.access import refusing
from bot.kernel.agents import Agent, Caller
from bot.kernel.roost import Roost
from bot.runs import allowance, queue
from platforms import events
from platforms.content import Post
from store.engine.transaction import Transaction
from store.tables import Conversation

FULL_TOLD_AGAIN_AFTER = timedelta(minutes=10)


@dataclass(frozen=True)
class RefuseAuthor:
    """Tell a message's author, as privately as the platform allows, why it was refused."""

    reason: str


def refuse_once(tx: Transaction, person: str, reason: str) -> RefuseAuthor | None:
    return RefuseAuthor(reason) if refusing.is_news(tx, person, reason) else None


def tell_not_accepted(
    tx: Transaction,
    roost: Roost,
    conversation: Conversation,
    incoming: events.ChatMessage,
    cause: str,
) -> None:
    link = roost.platforms[conversation.platform].link(incoming.place, incoming.id)
    text = f"{linked('Not accepted', link)}. {cause}"
    posts.show(tx, conversation, Post(text, mentions=(incoming.author.id,)))


def finds_room(
    tx: Transaction,
    roost: Roost,
    agent: Agent,
    conversation: Conversation,
    incoming: events.ChatMessage,
) -> bool:
    """Whether the queue can take a message. If not, its author is told: a member only once."""
    caller = agent.caller(conversation.platform, incoming.author)
    try:
        queue.check_room_for(tx, agent, caller)
        queue.check_room(tx, conversation, incoming.text)
    except Refusal as refusal:
        cause = refusal.message
        if caller.owner or refusal.code != queue.FULL:
            tell_not_accepted(tx, roost, conversation, incoming, cause)
        elif refusing.is_news(tx, caller.id, cause, FULL_TOLD_AGAIN_AFTER):
            cause += " Any more that do not fit are left out without this notice."
            tell_not_accepted(tx, roost, conversation, incoming, cause)
        return False
    return True


def is_spent(tx: Transaction, agent: Agent, caller: Caller) -> bool:
    return not caller.owner and allowance.has_been_refused(tx, agent, caller.id)
