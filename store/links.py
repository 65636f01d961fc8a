"""Finding where the addresses in a conversation came from."""

from collections.abc import Sequence

from sqlmodel import col, or_, select

from store.engine.transaction import Transaction
from store.features.automations import Automation
from store.tables import Conversation, Message, Run

NEWEST = 500


def written_by_people(tx: Transaction, run: Run) -> Sequence[str]:
    """The newest texts with an address that people wrote for this run.

    Those are the messages of its conversation, its thread's root and its automation's prompt.
    A follow-up's prompt is not among them, since no person has agreed to its words.
    """
    root = select(Conversation.parent_message_id).where(Conversation.id == run.conversation_id)
    here = or_(Message.conversation_id == run.conversation_id, Message.id == root.scalar_subquery())
    said = (
        select(Message.text)
        .where(here, Message.role == "person", col(Message.text).contains("://"))
        .order_by(col(Message.sent_at).desc())
        .limit(NEWEST)
    )
    automation = automation_of(tx, run)
    is_agreed = automation and not automation.is_follow_up
    return [*tx.exec(said), automation.prompt if automation and is_agreed else ""]


def automation_of(tx: Transaction, run: Run) -> Automation | None:
    """None for a run that no automation started."""
    return tx.get(Automation, run.source) if run.source else None
