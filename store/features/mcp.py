"""What is known of each agent's MCP servers: their tools, sign-ins and standing approvals."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any

from sqlalchemy import JSON
from sqlmodel import Field, select

from store.engine.columns import Prose
from store.engine.rows import Stored
from store.engine.transaction import Transaction
from store.fates import Delete, Fate, Keep, Omit, Records, declare, impersonal

CHECKS = "mcp_checks"
"""The topic for servers that should be checked now. The ID is `AGENT_ID SERVER`."""


class McpListing(Stored, table=True):
    """The outcome of a server's last check."""

    __tablename__ = "mcp_listing"

    agent_id: str = Field(foreign_key="agent.id", primary_key=True)
    server: str = Field(primary_key=True)
    settings: str
    """A digest of the settings that it was checked with."""
    tools: list[dict[str, Any]] = Field(default_factory=list, sa_type=JSON)
    """As it last listed them. They are kept while it has a problem."""
    problem: str | None = None
    last_words: str = Field(default="", sa_type=Prose)
    """What it printed before it exited, for owners."""


declare(
    McpListing,
    impersonal("server settings tools problem last_words", "It describes a server's tools."),
)


class McpSignIn(Stored, table=True):
    """An OAuth sign-in to a server: an owner's for everyone, or a person's own. It is a secret."""

    __tablename__ = "mcp_sign_in"

    agent_id: str = Field(foreign_key="agent.id", primary_key=True)
    server: str = Field(primary_key=True)
    address: str
    """A digest of the server's address. The tokens are never sent to another.

    It differs for shared and personal accounts, so that one is never taken for the other.
    """
    client: str
    tokens: str
    """With `client`, the JSON that the MCP SDK keeps."""
    person: str = Field(primary_key=True)
    person_name: str = Field(sa_type=Prose)
    agreed: list[str] = Field(default=[], sa_type=JSON)
    """The uses of their own account that the person has agreed to for good."""
    refused_tool: str | None = None
    challenge: str = ""
    """The last call that these tokens did not suffice for, and what the server wanted instead."""


declare(
    McpSignIn,
    Fate(
        people="person:person_name",
        plain="server address client tokens agreed refused_tool challenge",
        user=Delete("person"),
        before=Keep("It is in use."),
        export=Omit("It is a secret."),
    ),
)


class McpAllowance(Stored, table=True):
    """An owner's Always allow for one tool."""

    __tablename__ = "mcp_allowance"

    agent_id: str = Field(foreign_key="agent.id", primary_key=True)
    server: str = Field(primary_key=True)
    tool: str = Field(primary_key=True)
    address: str
    """A digest of the server's address or command. The allowance holds for no other."""
    person: str
    person_name: str = Field(sa_type=Prose)
    allowed_at: datetime


declare(
    McpAllowance,
    Fate(
        people="person:person_name",
        plain="server tool address",
        user=Delete("person"),
        before=Keep("It holds until it is taken back."),
        export=Records("allowed-tools", "server tool person person_name allowed_at"),
    ),
)


def listing(tx: Transaction, agent_id: str, server: str) -> McpListing | None:
    return tx.get(McpListing, (agent_id, server))


def save_listing(tx: Transaction, listed: McpListing) -> None:
    tx.merge(listed)


def ask_for_check(tx: Transaction, agent_id: str, server: str) -> None:
    tx.notify(CHECKS, f"{agent_id} {server}")


def sign_in(
    tx: Transaction, agent_id: str, server: str, address: str, person: str | None
) -> McpSignIn | None:
    """A person's own sign-in, or with None the shared one."""
    found = select(McpSignIn).filter_by(agent_id=agent_id, server=server, address=address)
    return tx.exec(found if person is None else found.filter_by(person=person)).first()


def save_sign_in(tx: Transaction, signed_in: McpSignIn) -> None:
    tx.merge(signed_in)


def renew_tokens(signed_in: McpSignIn | None, old: str, new: str) -> None:
    """Store refreshed tokens, unless someone has signed out or in again meanwhile."""
    if signed_in and signed_in.tokens == old:
        signed_in.tokens = new
        signed_in.refused_tool = None


def sign_out(tx: Transaction, signed_in: McpSignIn) -> None:
    tx.delete(signed_in)
    tx.save()


def sign_out_everywhere(tx: Transaction, agent_id: str, person: str) -> None:
    for each in tx.exec(select(McpSignIn).filter_by(agent_id=agent_id, person=person)).all():
        tx.delete(each)


def allowances(tx: Transaction, agent_id: str, server: str, address: str) -> Sequence[McpAllowance]:
    return tx.exec(
        select(McpAllowance)
        .filter_by(agent_id=agent_id, server=server, address=address)
        .order_by(McpAllowance.tool)
    ).all()


def allow(tx: Transaction, allowance: McpAllowance) -> None:
    tx.merge(allowance)


def take_back(tx: Transaction, allowance: McpAllowance) -> None:
    tx.delete(allowance)


def forget_other_addresses(tx: Transaction, agent_id: str, addresses: dict[str, str]) -> None:
    """Delete the sign-ins and allowances of servers that have left the config, or moved."""
    rows: list[McpSignIn | McpAllowance] = [
        *tx.exec(select(McpSignIn).filter_by(agent_id=agent_id)),
        *tx.exec(select(McpAllowance).filter_by(agent_id=agent_id)),
    ]
    for row in rows:
        if addresses.get(row.server) != row.address:
            tx.delete(row)
