"""Column and index kinds that behave the same on SQLite and PostgreSQL."""

from uuid import uuid4

from sqlalchemy import Dialect, Index, String, TypeDecorator, column, text, true
from sqlmodel import SQLModel

SQLModel.metadata.naming_convention = {
    "ix": "ix_%(table_name)s_%(column_0_N_name)s",
    "uq": "uq_%(table_name)s_%(column_0_N_name)s",
    "fk": "fk_%(table_name)s_%(column_0_name)s",
    "pk": "pk_%(table_name)s",
}


class Prose(TypeDecorator[str]):
    """Text from a person or a model, stored without what a database would refuse.

    A NUL is dropped, and half a surrogate pair becomes a question mark.
    """

    impl = String
    cache_ok = True

    def process_bind_param(self, value: str | None, dialect: Dialect) -> str | None:
        return value and value.replace("\0", "").encode(errors="replace").decode()


def new_id() -> str:
    return str(uuid4())


def partial_index(name: str, *columns: str, where: str, unique: bool = False) -> Index:
    """Make an index of the rows that meet a condition, or have a flag set.

    Only SQLite is named here, as naming PostgreSQL would import its dialect. `schema.metadata`
    gives PostgreSQL the same condition.
    """
    # SQLite uses the index only if it spells a flag as the queries do, which is `flag = 1`.
    condition = column(where) == true() if where.isidentifier() else text(where)
    return Index(name, *columns, unique=unique, sqlite_where=condition)
