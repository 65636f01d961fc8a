"""Create the full-text index of messages."""

from alembic import op

revision = "0002"
down_revision = "0001"

SQLITE = "CREATE VIRTUAL TABLE message_search USING fts5(agent, words, tokenize='porter unicode61')"

# Words are stemmed at the lengths at which SQLite stems them, and cut to fit an index entry.
POSTGRES = """
CREATE TEXT SEARCH DICTIONARY message_search_porter (TEMPLATE = snowball, LANGUAGE = porter);

CREATE FUNCTION message_search_stems(words text) RETURNS text[] IMMUTABLE RETURN ARRAY(
    SELECT CASE WHEN octet_length(word) BETWEEN 3 AND 64
        THEN (ts_lexize('message_search_porter', word))[1]
        ELSE left(word, 500) END
    FROM string_to_table(words, ' ') WITH ORDINALITY AS each_word (word, place)
    ORDER BY place
);

CREATE TABLE message_search (rowid bigint PRIMARY KEY, agent text NOT NULL, words text[] NOT NULL);
CREATE INDEX ix_message_search_words ON message_search USING gin (words);
"""


def upgrade() -> None:
    op.execute(POSTGRES if op.get_bind().dialect.name == "postgresql" else SQLITE)
