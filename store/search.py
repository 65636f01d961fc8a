"""The full-text index of messages. A query is only ever words: it has no syntax."""

import re
import unicodedata

from sqlalchemy import ColumnElement, Integer, column, delete, false, insert, table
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
        tx.connection().execute(insert(_index), row)


def unindex(tx: Transaction, message_id: int) -> None:
    tx.connection().execute(delete(_index).where(_index.c.rowid == message_id))


def matching(
    tx: Transaction, statement: SelectOfScalar[Message], agent_id: str, query: str
) -> tuple[SelectOfScalar[Message], ColumnElement[int]]:
    """Narrow to the messages that match. Order by the returned ID, which the index keeps sorted."""
    statement = statement.join(_index, _index.c.rowid == col(Message.id))
    if not (phrases := terms(query)):
        return statement.where(false()), _index.c.rowid
    expression = " AND ".join([f'agent:"{_token(agent_id)}"', *(f'words:"{p}"' for p in phrases)])
    return statement.where(_index.c[TABLE].op("MATCH")(expression)), _index.c.rowid
