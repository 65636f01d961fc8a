"""Index the beginnings of the words of all that is not English, so that other forms are found."""

import sqlalchemy as sa
from alembic import op

from store.search.inflections import keys_to_index

revision = "0020"
down_revision = "0019"

BATCH = 5_000


def upgrade() -> None:
    connection = op.get_bind()
    on_postgres = connection.dialect.name == "postgresql"
    stored = "array_to_string(words, ' ')" if on_postgres else "words"
    given = "string_to_array(:words, ' ')" if on_postgres else ":words"
    for index in ("message_search", "passage_search"):
        following = sa.text(
            f"SELECT rowid, {stored} FROM {index} WHERE rowid > :after ORDER BY rowid LIMIT {BATCH}"
        )
        change = sa.text(f"UPDATE {index} SET words = {given} WHERE rowid = :id")
        after = 0
        while batch := connection.execute(following, {"after": after}).all():
            rows = [
                {"id": id, "words": f"{text} | {keys}"}
                for id, text in batch
                if (keys := keys_to_index(text.partition(" | ")[0]))
            ]
            if rows:
                connection.execute(change, rows)
            after = batch[-1][0]
