"""Let an automation be a follow-up, keep state, open hosts and add to the note."""

import sqlalchemy as sa
from alembic import op

revision = "0023"
down_revision = "0022"


def upgrade() -> None:
    for name in ("is_follow_up", "adds_to_note"):
        op.add_column(
            "automation", sa.Column(name, sa.Boolean(), nullable=False, server_default=sa.false())
        )
    op.add_column("automation", sa.Column("hosts", sa.JSON(), nullable=False, server_default="[]"))
    op.create_table(
        "automation_state",
        sa.Column("run_id", sa.String(), nullable=False),
        sa.Column("automation_id", sa.String(), nullable=False),
        sa.Column("session_id", sa.String(), nullable=False),
        sa.Column("text", sa.String(), nullable=False),
        sa.PrimaryKeyConstraint("run_id", name=op.f("pk_automation_state")),
    )
    op.create_index(
        op.f("ix_automation_state_automation_id"), "automation_state", ["automation_id"]
    )
