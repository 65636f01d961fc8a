"""Imports of channels' history, and the names of channels and owners."""

from collections.abc import Collection, Mapping, Sequence
from datetime import datetime, timedelta
from typing import Any

from sqlalchemy import JSON, bindparam
from sqlmodel import Field, col, select

from store.engine.columns import Prose
from store.engine.prepared import Prepared, PreparedColumns
from store.engine.rows import Stored
from store.engine.transaction import Transaction
from store.fates import Delete, Fate, Keep, Omit, declare, impersonal


class HistoryImport(Stored, table=True):
    """How far one channel has been read back: its top level first, and then its threads."""

    __tablename__ = "history_import"

    channel: str = Field(primary_key=True)
    """As `platform:ID`."""
    since: datetime
    """Nothing older is wanted."""
    began_at: datetime
    threads: list[str] | None = Field(default=None, sa_type=JSON)
    """The places that are left to read, with "" for the top level. None before the first page."""
    next_page: str | None = None
    """Where to go on in the first of `threads`."""
    messages: int = 0
    problem: str = Field(default="", sa_type=Prose)

    @property
    def is_done(self) -> bool:
        return self.threads == []


declare(
    HistoryImport,
    impersonal("channel threads next_page problem", "It says how far a channel has been read."),
)


class KnownName(Stored, table=True):
    """The name of a channel or an owner that the config lists, as `platform:ID`."""

    __tablename__ = "known_name"

    id: str = Field(primary_key=True)
    is_channel: bool
    name: str = Field(sa_type=Prose)


declare(
    KnownName,
    Fate(
        people="id:name",
        user=Delete("id"),
        before=Keep("It is a current name."),
        export=Omit("The platform has it."),
    ),
)


def find_import(tx: Transaction, channel: str) -> HistoryImport | None:
    return tx.get(HistoryImport, channel)


_IMPORTS = Prepared(
    select(HistoryImport).where(
        col(HistoryImport.channel).in_(bindparam("channels", expanding=True))
    )
)


def imports_of(tx: Transaction, channels: Collection[str]) -> Sequence[HistoryImport]:
    return _IMPORTS.all(tx, channels=list(channels))


def plan_imports(tx: Transaction, wanted: Mapping[Any, timedelta]) -> None:
    """Keep imports for just these channels. One starts anew if it must now reach further back."""
    planned = set()
    for earlier in tx.exec(select(HistoryImport)).all():
        span = wanted.get(earlier.channel)
        if span and span <= earlier.began_at - earlier.since:
            planned.add(earlier.channel)
        else:
            tx.delete(earlier)
    tx.save()
    for channel in wanted.keys() - planned:
        tx.add(HistoryImport(channel=channel, since=tx.now - wanted[channel], began_at=tx.now))


_CHANNEL_NAMES = PreparedColumns(select(KnownName.id, KnownName.name).where(KnownName.is_channel))


def channel_names(tx: Transaction) -> dict[str, str]:
    """Each listed channel's name, without a "#", by its `platform:ID`."""
    return dict(map(tuple, _CHANNEL_NAMES.all(tx)))


def known_name(tx: Transaction, id: str) -> str:
    known = tx.get(KnownName, id)
    return known.name if known else ""


def set_name(tx: Transaction, id: str, name: str, *, is_channel: bool) -> None:
    tx.merge(KnownName(id=id, is_channel=is_channel, name=name))
