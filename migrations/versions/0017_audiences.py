"""Make each channel its own audience, and record what sessions and workspaces have read."""

import json
from collections import defaultdict

import sqlalchemy as sa
from alembic import op

revision = "0017"
down_revision = "0016"


def upgrade() -> None:
    op.drop_table("channel_access")
    op.create_table(
        "sight",
        sa.Column("viewer", sa.String(), nullable=False),
        sa.Column("platform", sa.String(), nullable=False),
        sa.Column("readers", sa.String(), nullable=False),
        sa.Column("sources", sa.JSON(), nullable=False),
        sa.Column("withheld", sa.JSON(), nullable=False),
        sa.Column("threads", sa.JSON(), nullable=False),
        sa.Column("holds_until", sa.DateTime(timezone=True), nullable=False),
        sa.Column("is_outdated", sa.Boolean(), nullable=False),
        sa.PrimaryKeyConstraint("viewer", name=op.f("pk_sight")),
    )
    op.create_table(
        "workspace",
        sa.Column("agent_id", sa.String(), nullable=False),
        sa.Column("name", sa.String(), nullable=False),
        sa.Column("audience", sa.String(), nullable=False),
        sa.Column("number", sa.Integer(), nullable=False),
        sa.Column("has_read", sa.JSON(), nullable=False),
        sa.ForeignKeyConstraint(["agent_id"], ["agent.id"], name=op.f("fk_workspace_agent_id")),
        sa.PrimaryKeyConstraint("agent_id", "name", name=op.f("pk_workspace")),
    )
    op.create_index(op.f("ix_workspace_audience"), "workspace", ["audience"])
    for table, column in (("agent", "note_belongs_to"), ("session", "has_read")):
        op.add_column(table, sa.Column(column, sa.JSON(), nullable=False, server_default="[]"))
    _keep_workspaces()
    _split_audiences()


def _keep_workspaces() -> None:
    """Their folders are named for the old audiences."""
    op.execute(
        "UPDATE session SET audience = (SELECT audience FROM conversation "
        "WHERE conversation.id = conversation_id) WHERE audience IS NULL"
    )
    op.execute(
        "INSERT INTO workspace (agent_id, name, audience, number, has_read) "
        """SELECT id, 'home', 'home', 0, '["home"]' FROM agent"""
    )
    op.execute(
        "INSERT INTO workspace (agent_id, name, audience, number, has_read) "
        "SELECT agent_id, audience, 'channel:' || platform || ':' || channel, 0, '[]' "
        "FROM conversation WHERE audience LIKE 'guest:%' AND thread = ''"
    )


def _split_audiences() -> None:
    connection = op.get_bind()
    op.execute(
        "UPDATE conversation SET audience = 'channel:' || platform || ':' || channel "
        "WHERE setting = 'channel'"
    )
    op.execute(
        "UPDATE memory SET audience = 'channel:' || substr(audience, 7) "
        "WHERE audience LIKE 'guest:%'"
    )
    homes = defaultdict(list)
    for agent_id, audience in connection.execute(
        sa.text(
            "SELECT agent_id, audience FROM conversation WHERE scope = 'home' AND thread = '' "
            "AND platform != 'terminal' ORDER BY audience"
        )
    ):
        homes[agent_id].append(audience)
    for agent_id, audiences in homes.items():
        connection.execute(
            sa.text("UPDATE agent SET note_belongs_to = :audiences WHERE id = :id"),
            {"id": agent_id, "audiences": json.dumps(audiences)},
        )
