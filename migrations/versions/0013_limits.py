"""Add the cost of runs, blocked people, and counts of what each person has lately done."""

import sqlalchemy as sa
from alembic import op

revision = "0013"
down_revision = "0012"


def upgrade() -> None:
    op.add_column("run", sa.Column("dollars", sa.Float(), nullable=False, server_default="0"))
    op.add_column(
        "run", sa.Column("priced_tokens", sa.Integer(), nullable=False, server_default="0")
    )
    op.create_index(op.f("ix_run_agent_id_ended_at"), "run", ["agent_id", "ended_at"])
    op.drop_index("ix_message_queued", "message")
    op.create_index(
        "ix_message_queued",
        "message",
        ["agent_id", "queued", "author", "conversation_id"],
        sqlite_where=sa.text("queued = 1"),
        postgresql_where=sa.text("queued"),
    )
    op.create_table(
        "block",
        sa.Column("agent_id", sa.String(), nullable=False),
        sa.Column("person", sa.String(), nullable=False),
        sa.Column("name", sa.String(), nullable=False),
        sa.Column("blocked_at", sa.DateTime(timezone=True), nullable=False),
        sa.ForeignKeyConstraint(["agent_id"], ["agent.id"], name=op.f("fk_block_agent_id")),
        sa.PrimaryKeyConstraint("agent_id", "person", name=op.f("pk_block")),
    )
    op.create_table(
        "tally",
        sa.Column("person", sa.String(), nullable=False),
        sa.Column("subject", sa.String(), nullable=False),
        sa.Column("times", sa.Integer(), nullable=False),
        sa.Column("ends_at", sa.DateTime(timezone=True), nullable=False),
        sa.PrimaryKeyConstraint("person", "subject", name=op.f("pk_tally")),
    )
