"""Add what taking back needs, and have the messages that were deleted before now taken back."""

import sqlalchemy as sa
from alembic import op

revision = "0016"
down_revision = "0015"


def upgrade() -> None:
    op.create_table(
        "leftover",
        sa.Column("kind", sa.String(), nullable=False),
        sa.Column("name", sa.String(), nullable=False),
        sa.PrimaryKeyConstraint("kind", "name", name=op.f("pk_leftover")),
    )
    op.add_column("message", sa.Column("corrected_at", sa.DateTime(timezone=True)))
    op.add_column("message", sa.Column("taken_back_at", sa.DateTime(timezone=True)))
    op.add_column("attachment", sa.Column("native_id", sa.String()))
    op.create_index(op.f("ix_attachment_native_id"), "attachment", ["native_id"])
    op.add_column(
        "session", sa.Column("lost", sa.Boolean(), nullable=False, server_default=sa.false())
    )
    for name in ("entry_id", "entry_start", "entry_end"):
        op.add_column("tool_use", sa.Column(name, sa.Integer()))

    op.execute(
        "INSERT INTO leftover (kind, name) SELECT 'message', CAST(id AS VARCHAR) FROM message "
        "WHERE deleted_at IS NOT NULL AND (author != '' OR id IN (SELECT message_id FROM sighting))"
    )
    op.execute(
        "INSERT INTO leftover (kind, name) SELECT DISTINCT 'session', session_id FROM sighting "
        "JOIN message ON message.id = message_id "
        "JOIN conversation ON conversation.id = message.conversation_id "
        "WHERE message.deleted_at IS NOT NULL OR conversation.deleted_at IS NOT NULL"
    )
    op.execute(
        "UPDATE session SET lost = true, archived_at = COALESCE(archived_at, "
        "(SELECT active_at FROM conversation WHERE conversation.id = conversation_id)) "
        "WHERE id IN (SELECT name FROM leftover WHERE kind = 'session')"
    )
    op.execute("UPDATE sighting SET withdrawn = false WHERE withdrawn")
    op.drop_index("ix_sighting_withdrawn", "sighting")
    op.execute("ALTER TABLE sighting RENAME COLUMN withdrawn TO outdated")
    op.create_index(
        "ix_sighting_outdated",
        "sighting",
        ["session_id"],
        sqlite_where=sa.text("outdated = 1"),
        postgresql_where=sa.text("outdated"),
    )
