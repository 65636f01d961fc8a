"""What a conversation can choose from: runtimes' lists of models, and folders used before."""

from collections.abc import Collection
from datetime import datetime

from sqlalchemy import JSON
from sqlmodel import Field, col, select

from store.engine.rows import Stored
from store.engine.transaction import Transaction
from store.fates import declare, impersonal
from store.tables import Conversation, Session


class Catalogue(Stored, table=True):
    """A runtime's list as last seen, for answers that cannot wait for the runtime."""

    agent_id: str = Field(foreign_key="agent.id", primary_key=True)
    runtime: str = Field(primary_key=True)
    machine: str = Field(primary_key=True)
    """Empty for the bot's own."""
    models: dict[str, list[str]] = Field(default_factory=dict, sa_type=JSON)
    """Each model's efforts."""
    asked_at: datetime


declare(Catalogue, impersonal("runtime machine models", "It lists models."))


def catalogue(
    tx: Transaction, agent_id: str, runtime: str, machine: str | None
) -> Catalogue | None:
    return tx.get(Catalogue, (agent_id, runtime, machine or ""))


def save_catalogue(
    tx: Transaction,
    agent_id: str,
    runtime: str,
    machine: str | None,
    models: dict[str, list[str]] | None,
) -> None:
    """Store a runtime's list. None means that it did not answer, and its earlier list stands."""
    row = catalogue(tx, agent_id, runtime, machine) or tx.insert(
        Catalogue(agent_id=agent_id, runtime=runtime, machine=machine or "", asked_at=tx.now)
    )
    row.asked_at = tx.now
    if models is not None:
        row.models = models


def workdirs_used(
    tx: Transaction, agent_id: str, audiences: Collection[str], machine: str | None
) -> list[tuple[str, str]]:
    """Each directory and branch that these audiences have worked in. Either may be empty."""
    workdirs = tx.exec(
        select(Session.directory)
        .join(Conversation, col(Conversation.id) == Session.conversation_id)
        .where(
            Conversation.agent_id == agent_id,
            col(Conversation.audience).in_(audiences),
            Session.machine == machine,
            Session.turns > 0,
        )
        .distinct()
    )
    parts = (workdir.rpartition(":") for workdir in workdirs if workdir)
    return sorted((directory, branch) for directory, _, branch in parts)
