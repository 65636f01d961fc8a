"""Create the full-text index of messages."""

from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    op.execute(
        "CREATE VIRTUAL TABLE message_search USING fts5(agent, words, tokenize='porter unicode61')"
    )
