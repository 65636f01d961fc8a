"""Index messages by stems that Roost makes itself, and add documents and their index."""

import sqlalchemy as sa
from alembic import op

from store.search_words import stems

revision = "0007"
down_revision = "0006"

BATCH = 2_000

SQLITE = [
    "CREATE VIRTUAL TABLE message_search USING fts5(agent, words, tokenize='ascii')",
    "CREATE VIRTUAL TABLE passage_search USING fts5(agent, words, tokenize='ascii')",
    """CREATE TRIGGER passage_unindex AFTER DELETE ON passage
    BEGIN DELETE FROM passage_search WHERE rowid = old.id; END""",
]
POSTGRES = [
    "DROP FUNCTION message_search_stems",
    "DROP TEXT SEARCH DICTIONARY message_search_porter",
    """CREATE TABLE message_search (
        rowid bigint PRIMARY KEY, agent text NOT NULL, words text[] NOT NULL
    )""",
    """CREATE TABLE passage_search (
        rowid integer PRIMARY KEY REFERENCES passage ON DELETE CASCADE,
        agent text NOT NULL,
        words text[] NOT NULL
    )""",
    "CREATE INDEX ix_message_search_words ON message_search USING gin (words)",
    "CREATE INDEX ix_passage_search_words ON passage_search USING gin (words)",
]


def upgrade() -> None:
    _create_tables()
    op.create_index("ix_message_conversation_id_sent_at", "message", ["conversation_id", "sent_at"])
    op.create_index("ix_message_agent_id_sent_at", "message", ["agent_id", "sent_at"])
    op.drop_table("message_search")
    on_postgres = op.get_bind().dialect.name == "postgresql"
    for statement in POSTGRES if on_postgres else SQLITE:
        op.execute(statement)
    _index_messages(on_postgres)


def _create_tables() -> None:
    op.create_table(
        "document",
        sa.Column("id", sa.String(), primary_key=True),
        sa.Column("agent_id", sa.String(), sa.ForeignKey("agent.id"), nullable=False, index=True),
        sa.Column("name", sa.String(), nullable=False),
        sa.Column(
            "attachment_id",
            sa.String(),
            sa.ForeignKey("attachment.id", ondelete="CASCADE"),
            index=True,
        ),
        sa.Column("version", sa.String()),
        sa.Column("problem", sa.String()),
    )
    op.create_table(
        "passage",
        sa.Column("id", sa.Integer(), primary_key=True),
        sa.Column(
            "document_id",
            sa.String(),
            sa.ForeignKey("document.id", ondelete="CASCADE"),
            nullable=False,
            index=True,
        ),
        sa.Column("heading", sa.String(), nullable=False),
        sa.Column("start", sa.Integer(), nullable=False),
        sa.Column("text", sa.String(), nullable=False),
    )


def _index_messages(on_postgres: bool) -> None:
    connection = op.get_bind()
    following = sa.text(
        "SELECT id, agent_id, text, author_name FROM message WHERE id > :after AND text != ''"
        f" ORDER BY id LIMIT {BATCH}"
    )
    words = "string_to_array(:words, ' ')" if on_postgres else ":words"
    add = sa.text(f"INSERT INTO message_search (rowid, agent, words) VALUES (:id, :agent, {words})")
    after = 0
    while batch := connection.execute(following, {"after": after}).all():
        rows = [
            {
                "id": id,
                "agent": agent_id.replace("-", ""),
                "words": f"{' '.join(stems(text))} | {' '.join(stems(author_name))}",
            }
            for id, agent_id, text, author_name in batch
        ]
        connection.execute(add, rows)
        after = batch[-1].id
