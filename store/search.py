"""The full-text index of messages. A query is only ever words: it has no syntax."""

import re
import unicodedata

from sqlalchemy import (
    ColumnElement,
    Integer,
    and_,
    bindparam,
    column,
    delete,
    false,
    func,
    insert,
    table,
)
from sqlmodel import col
from sqlmodel.sql.expression import SelectOfScalar

from store.database import Transaction
from store.tables import Message

TABLE = "message_search"
MAX_TERMS = 32

_index = table(TABLE, column("rowid", Integer), column("agent"), column("words"), column(TABLE))
_INSERT = insert(_index)
_DELETE = delete(_index).where(_index.c.rowid == bindparam("id"))
_ACCENT = re.compile("[\u0300-\u036f]")
# These scripts put no spaces between words, so each character is indexed as one.
_UNSPACED = re.compile(
    "([\u0e00-\u0e7f\u3005\u3040-\u30ff\u3400-\u4dbf\u4e00-\u9fff\uac00-\ud7af\U00020000-\U0003134f])"
)
_WORD = re.compile(r"[^\W_]+")


def fold(text: str) -> str:
    """Text without case or accents."""
    bare = _ACCENT.sub("", unicodedata.normalize("NFKD", text).casefold())
    return unicodedata.normalize("NFC", bare)


def _words(text: str) -> str:
    return " ".join(_WORD.findall(_UNSPACED.sub(r" \1 ", fold(text))))


def terms(query: str) -> list[str]:
    """The phrases that a message must all contain."""
    return [phrase for term in query.split()[:MAX_TERMS] if (phrase := _words(term))]


def _token(agent_id: str) -> str:
    return agent_id.replace("-", "")


def index(tx: Transaction, message: Message) -> None:
    if words := _words(message.text):
        row = {"rowid": message.id, "agent": _token(message.agent_id), "words": words}
        if tx.on_postgres:
            tx.connection().execute(insert(_index).values(row | {"words": _stems(words)}))
        else:
            tx.connection().execute(_INSERT, row)


def unindex(tx: Transaction, message_id: int) -> None:
    tx.connection().execute(_DELETE, {"id": message_id})


def matching(
    tx: Transaction, statement: SelectOfScalar[Message], agent_id: str, query: str
) -> tuple[SelectOfScalar[Message], ColumnElement[int]]:
    """Narrow to the messages that match. Order by the returned ID, which the index keeps sorted."""
    statement = statement.join(_index, _index.c.rowid == col(Message.id))
    if not (phrases := terms(query)):
        return statement.where(false()), _index.c.rowid
    match = _postgres_match if tx.on_postgres else _sqlite_match
    return statement.where(match(_token(agent_id), phrases)), _index.c.rowid


def _sqlite_match(agent: str, phrases: list[str]) -> ColumnElement[bool]:
    expression = " AND ".join([f'agent:"{agent}"', *(f'words:"{phrase}"' for phrase in phrases)])
    return _index.c[TABLE].bool_op("MATCH")(expression)


def _postgres_match(agent: str, phrases: list[str]) -> ColumnElement[bool]:
    """The index finds the words, and the text tells whether they stand together.

    A tsvector would not do: it forgets where words are in a long message.
    """

    def spaced(stems: ColumnElement[list[str]]) -> ColumnElement[str]:
        return func.concat(" ", func.array_to_string(stems, " "), " ")

    words = _index.c.words
    together = (
        func.strpos(spaced(words), spaced(_stems(phrase))) > 0
        for phrase in phrases
        if " " in phrase
    )
    return and_(_index.c.agent == agent, words.bool_op("@>")(_stems(" ".join(phrases))), *together)


def _stems(words: str) -> ColumnElement[list[str]]:
    return func.message_search_stems(words)
