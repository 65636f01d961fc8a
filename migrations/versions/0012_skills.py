"""Add skills that are saved in chat."""

import sqlalchemy as sa
from alembic import op

revision = "0012"
down_revision = "0011"


def upgrade() -> None:
    op.create_table(
        "skill_change",
        sa.Column("agent_id", sa.String(), nullable=False),
        sa.Column("number", sa.Integer(), nullable=False),
        sa.Column("name", sa.String(), nullable=False),
        sa.Column("text", sa.String(), nullable=False),
        sa.Column("author", sa.String(), nullable=False),
        sa.Column("author_name", sa.String(), nullable=False),
        sa.Column("made_at", sa.DateTime(timezone=True), nullable=False),
        sa.ForeignKeyConstraint(["agent_id"], ["agent.id"], name=op.f("fk_skill_change_agent_id")),
        sa.PrimaryKeyConstraint("agent_id", "number", name=op.f("pk_skill_change")),
    )
    op.create_table(
        "skill_upload",
        sa.Column("attachment_id", sa.String(), nullable=False),
        sa.Column("message_id", sa.Integer(), nullable=False),
        sa.ForeignKeyConstraint(
            ["message_id"], ["message.id"], name=op.f("fk_skill_upload_message_id")
        ),
        sa.PrimaryKeyConstraint("attachment_id", name=op.f("pk_skill_upload")),
    )
