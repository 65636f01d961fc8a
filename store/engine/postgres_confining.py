"""Keeps a write that holds only one agent's lock from changing what that lock does not cover."""

from store.engine.database import OutsideAgent
from store.engine.rows import Stored
from store.engine.transaction import Transaction
from store.tables import Attachment, Card, Part, Session, Sighting, ToolUse

DEPENDENT_ROWS = (Attachment, Card, Part, Session, Sighting, ToolUse)
"""Rows that name no agent, and that a write reaches only through its agent's runs and messages."""


def confine(tx: Transaction, agent_id: str) -> None:
    """Have a transaction raise `OutsideAgent` before it saves a row that is not this agent's."""

    def check_change(row: Stored | None) -> None:
        if not isinstance(row, DEPENDENT_ROWS) and getattr(row, "agent_id", None) != agent_id:
            raise OutsideAgent

    tx.check_change = check_change
