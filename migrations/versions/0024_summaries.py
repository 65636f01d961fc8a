"""Keep a running summary of each long conversation."""

import sqlalchemy as sa
from alembic import op

revision = "0024"
down_revision = "0023"


def upgrade() -> None:
    op.create_table(
        "summary",
        sa.Column("conversation_id", sa.String(), nullable=False),
        sa.Column("agent_id", sa.String(), nullable=False),
        sa.Column("session_id", sa.String()),
        sa.Column("text", sa.String(), nullable=False),
        sa.Column("covers_until", sa.Integer(), nullable=False),
        sa.Column("limit_tokens", sa.Integer(), nullable=False),
        sa.Column("state", sa.String(), nullable=False),
        *(
            sa.ForeignKeyConstraint(
                [f"{table}_id"], [f"{table}.id"], name=op.f(f"fk_summary_{table}_id_{table}")
            )
            for table in ("conversation", "agent", "session")
        ),
        sa.PrimaryKeyConstraint("conversation_id", name=op.f("pk_summary")),
    )
    op.create_index(op.f("ix_summary_session_id"), "summary", ["session_id"])
    op.add_column("session", sa.Column("summary_from", sa.String()))
    op.add_column("session", sa.Column("summarised_in", sa.String()))
    op.add_column("session", sa.Column("summary_due_after", sa.Integer()))
    op.add_column(
        "session", sa.Column("is_full", sa.Boolean(), nullable=False, server_default=sa.false())
    )
    op.create_index(op.f("ix_session_summary_from"), "session", ["summary_from"])
