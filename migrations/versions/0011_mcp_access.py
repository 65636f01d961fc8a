"""Add MCP servers' listings, sign-ins and standing approvals."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0011"
down_revision = "0010"


def upgrade() -> None:
    _create(
        "mcp_listing",
        sa.Column("settings", sa.String(), nullable=False),
        sa.Column("tools", sa.JSON(), nullable=False),
        sa.Column("problem", sa.String(), nullable=True),
    )
    _create(
        "mcp_sign_in",
        *_text_columns("address", "client", "tokens", "person", "person_name"),
    )
    _create(
        "mcp_allowance",
        *_text_columns("tool", "address", "person", "person_name"),
        sa.Column("allowed_at", sa.DateTime(timezone=True), nullable=False),
        key=("agent_id", "server", "tool"),
    )


def _create(
    name: str, *columns: sa.Column[Any], key: tuple[str, ...] = ("agent_id", "server")
) -> None:
    op.create_table(
        name,
        *_text_columns("agent_id", "server"),
        *columns,
        sa.ForeignKeyConstraint(["agent_id"], ["agent.id"], name=op.f(f"fk_{name}_agent_id")),
        sa.PrimaryKeyConstraint(*key, name=op.f(f"pk_{name}")),
    )


def _text_columns(*names: str) -> list[sa.Column[Any]]:
    return [sa.Column(name, sa.String(), nullable=False) for name in names]
