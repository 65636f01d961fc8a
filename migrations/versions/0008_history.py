"""Record imports of history, purges, names, and what each DM may read."""

import sqlalchemy as sa
from alembic import op

revision = "0008"
down_revision = "0007"


def upgrade() -> None:
    op.add_column(
        "message", sa.Column("imported", sa.Boolean(), nullable=False, server_default=sa.false())
    )
    op.add_column(
        "message", sa.Column("author_zone", sa.String(), nullable=False, server_default="")
    )
    op.add_column("message", sa.Column("mentioned", sa.JSON(), nullable=False, server_default="[]"))
    op.add_column(
        "conversation", sa.Column("backlog", sa.String(), nullable=False, server_default="unread")
    )
    op.create_index(
        "ix_message_imported",
        "message",
        ["conversation_id", "imported", "sent_at"],
        sqlite_where=sa.text("imported = 1"),
        postgresql_where=sa.text("imported"),
    )
    op.create_table(
        "history_import",
        sa.Column("channel", sa.String(), nullable=False),
        sa.Column("since", sa.DateTime(timezone=True), nullable=False),
        sa.Column("began_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("threads", sa.JSON(), nullable=True),
        sa.Column("next_page", sa.String(), nullable=True),
        sa.Column("messages", sa.Integer(), nullable=False),
        sa.Column("problem", sa.String(), nullable=False),
        sa.PrimaryKeyConstraint("channel", name=op.f("pk_history_import")),
    )
    op.create_table(
        "known_name",
        sa.Column("id", sa.String(), nullable=False),
        sa.Column("is_channel", sa.Boolean(), nullable=False),
        sa.Column("name", sa.String(), nullable=False),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_known_name")),
    )
    op.create_table(
        "channel_access",
        sa.Column("conversation_id", sa.String(), nullable=False),
        sa.Column("channels", sa.JSON(), nullable=False),
        sa.Column("run_id", sa.String(), nullable=False),
        sa.Column("checked_at", sa.DateTime(timezone=True), nullable=False),
        sa.ForeignKeyConstraint(
            ["conversation_id"], ["conversation.id"], name=op.f("fk_channel_access_conversation_id")
        ),
        sa.PrimaryKeyConstraint("conversation_id", name=op.f("pk_channel_access")),
    )
    op.create_table(
        "purge",
        sa.Column("person", sa.String(), nullable=False),
        sa.Column("before", sa.DateTime(timezone=True), nullable=False),
        sa.PrimaryKeyConstraint("person", name=op.f("pk_purge")),
    )
