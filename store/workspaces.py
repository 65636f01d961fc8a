"""Which of an audience's workspaces a session gets, by what has been read in each.

A workspace's name also keys the runtime's home and the MCP connections. Whatever a run has read may
be in any of them, so a run that could not read all of that is given another.
"""

from collections.abc import Collection

from sqlalchemy import JSON, bindparam
from sqlmodel import Field, col, select

from store.engine.prepared import Prepared
from store.engine.rows import Stored
from store.engine.transaction import Transaction
from store.fates import declare, impersonal
from store.reach import POOLED, Reach
from store.tables import Conversation

HOLDS_MORE = "workspace-holds-more"
"""The topic for workspaces in which something of a new source has been read, by name."""


class StoredWorkspace(Stored, table=True):
    __tablename__ = "workspace"

    agent_id: str = Field(foreign_key="agent.id", primary_key=True)
    name: str = Field(primary_key=True)
    audience: str = Field(index=True)
    number: int = 0
    """An audience's workspaces are tried in this order."""
    has_read: list[str] = Field(default=[], sa_type=JSON)
    """The sources that any session in it has read."""


declare(StoredWorkspace, impersonal("name audience has_read", "It only names folders."))


def find(tx: Transaction, agent_id: str, name: str) -> StoredWorkspace | None:
    return tx.get(StoredWorkspace, (agent_id, name))


_OF_AUDIENCES = Prepared(
    select(StoredWorkspace)
    .where(
        StoredWorkspace.agent_id == bindparam("agent"),
        col(StoredWorkspace.audience).in_(bindparam("audiences", expanding=True)),
    )
    .order_by(col(StoredWorkspace.number))
)


def name_for(tx: Transaction, conversation: Conversation, reach: Reach) -> str:
    """The first workspace that holds nothing from beyond a reach, or else a new one's name."""
    audiences = [conversation.audience, *([POOLED] if conversation.scope == "home" else [])]
    known = _OF_AUDIENCES.all(tx, agent=conversation.agent_id, audiences=audiences)
    if fitting := next((each for each in known if not reach.lacks(each.has_read)), None):
        return fitting.name
    own = sum(each.audience == conversation.audience for each in known)
    return f"{conversation.audience}#{own + 1}" if own else conversation.audience


def record_reading(
    tx: Transaction, conversation: Conversation, name: str, sources: Collection[str]
) -> None:
    if not (workspace := find(tx, conversation.agent_id, name)):
        workspace = StoredWorkspace(
            agent_id=conversation.agent_id,
            name=name,
            audience=conversation.audience,
            number=int(name.partition("#")[2] or 1),
        )
        tx.add(workspace)
    if not set(sources) <= set(workspace.has_read):
        workspace.has_read = sorted({*workspace.has_read, *sources})
        tx.notify(HOLDS_MORE, name)
