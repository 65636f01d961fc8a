"""Add to-dos, feedback and personal tokens."""

import sqlalchemy as sa
from alembic import op

revision = "0010"
down_revision = "0009"

TIME = sa.DateTime(timezone=True)


def upgrade() -> None:
    op.create_table(
        "todo",
        sa.Column("agent_id", sa.String(), nullable=False),
        sa.Column("number", sa.Integer(), nullable=False),
        sa.Column("block_id", sa.String(), nullable=False),
        sa.Column("owner", sa.String(), nullable=False),
        sa.Column("owner_name", sa.String(), nullable=False),
        sa.Column("due", sa.Date(), nullable=True),
        sa.Column("notice_at", TIME, nullable=True),
        sa.Column("home_id", sa.String(), nullable=True),
        sa.Column("post_id", sa.Integer(), nullable=True),
        sa.ForeignKeyConstraint(["agent_id"], ["agent.id"], name="fk_todo_agent_id"),
        sa.PrimaryKeyConstraint("agent_id", "number", name="pk_todo"),
        sa.UniqueConstraint("agent_id", "block_id", name="uq_todo_agent_id_block_id"),
    )
    op.create_table(
        "feedback_comment",
        sa.Column("answer_id", sa.Integer(), nullable=False),
        sa.Column("person", sa.String(), nullable=False),
        sa.Column("person_name", sa.String(), nullable=False),
        sa.Column("agent_id", sa.String(), nullable=False),
        sa.Column("text", sa.String(), nullable=False),
        sa.Column("question_id", sa.Integer(), nullable=True),
        sa.Column("exchange", sa.String(), nullable=False),
        sa.Column("shared", sa.Boolean(), nullable=False),
        sa.Column("changed_at", TIME, nullable=False),
        sa.ForeignKeyConstraint(["agent_id"], ["agent.id"], name="fk_feedback_comment_agent_id"),
        sa.ForeignKeyConstraint(
            ["answer_id"], ["message.id"], name="fk_feedback_comment_answer_id"
        ),
        sa.PrimaryKeyConstraint("answer_id", "person", name="pk_feedback_comment"),
    )
    op.create_index("ix_feedback_comment_agent_id", "feedback_comment", ["agent_id"])
    op.create_table(
        "personal_token",
        sa.Column("agent_id", sa.String(), nullable=False),
        sa.Column("person", sa.String(), nullable=False),
        sa.Column("person_name", sa.String(), nullable=False),
        sa.Column("digest", sa.String(), nullable=False),
        sa.Column("made_at", TIME, nullable=False),
        sa.ForeignKeyConstraint(["agent_id"], ["agent.id"], name="fk_personal_token_agent_id"),
        sa.PrimaryKeyConstraint("agent_id", "person", name="pk_personal_token"),
        sa.UniqueConstraint("digest", name="uq_personal_token_digest"),
    )
