"""The full-text index of messages. A query is only ever words: it has no syntax."""

import re
import unicodedata

from sqlalchemy import (
    ColumnElement,
    Integer,
    and_,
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
_ACCENT = re.compile("[\u0300-\u036f]")
# These scripts put no spaces between words, so each character is indexed as one.
_UNSPACED = re.compile(
    "([\u0e00-\u0e7f\u3005\u3040-\u30ff\u3400-\u4dbf\u4e00-\u9fff\uac00-\ud7af\U00020000-\U0003134f])"
)
_WORD = re.compile(r"[^\W_]+")


def fold(text: str) -> str:
    """Return the text without case or accents."""
    bare = _ACCENT.sub("", unicodedata.normalize("NFKD", text).casefold())
    return unicodedata.normalize("NFC", bare)


def _words(text: str) -> str:
    """Return the text as the index holds it: folded words with single spaces between them."""
    return " ".join(_WORD.findall(_UNSPACED.sub(r" \1 ", fold(text))))


def terms(query: str) -> list[str]:
    """Split a query into the phrases that a message must all contain."""
    return [phrase for term in query.split()[:MAX_TERMS] if (phrase := _words(term))]


def _agent_token(agent_id: str) -> str:
    """Write an agent's ID as one word, so that the index can match it."""
    return agent_id.replace("-", "")


def index(tx: Transaction, message: Message) -> None:
    if words := _words(message.text):
        row = insert(_index).values(
            rowid=message.id,
            agent=_agent_token(message.agent_id),
            words=_stems(words) if tx.on_postgres else words,
        )
        tx.connection().execute(row)


def unindex(tx: Transaction, message_id: int) -> None:
    tx.connection().execute(delete(_index).where(_index.c.rowid == message_id))


def matching(
    tx: Transaction, statement: SelectOfScalar[Message], agent_id: str, query: str
) -> tuple[SelectOfScalar[Message], ColumnElement[int]]:
    """Narrow a statement to the messages that match.

    Also return the index's copy of the message ID, which is the quickest column to order by.
    """
    statement = statement.join(_index, _index.c.rowid == col(Message.id))
    if not (phrases := terms(query)):
        return statement.where(false()), _index.c.rowid
    match = _postgres_match if tx.on_postgres else _sqlite_match
    return statement.where(match(_agent_token(agent_id), phrases)), _index.c.rowid


def _sqlite_match(agent: str, phrases: list[str]) -> ColumnElement[bool]:
    expression = " AND ".join([f'agent:"{agent}"', *(f'words:"{phrase}"' for phrase in phrases)])
    return _index.c[TABLE].bool_op("MATCH")(expression)


def _postgres_match(agent: str, phrases: list[str]) -> ColumnElement[bool]:
    """Match words through the index, then check that each phrase's words stand together.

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
    """Reduce words to their English stems, with a function that a migration defines."""
    return func.message_search_stems(words)
