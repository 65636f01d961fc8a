"""What purge and export do with each table, which it declares just below its definition.

A declaration sorts the table's text and JSON columns by what they hold, and gives a rule for each
way in which rows are erased. `store/erasure.py` and the export carry the declarations out.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from sqlalchemy import ColumnElement

from store.engine.rows import Stored
from store.engine.transaction import Transaction

Occasion = Literal["user", "before", "message", "session", "run"]
Rows = str | Callable[[Any], ColumnElement[bool]]
"""Which rows a rule is for: a column, or a function that makes a condition.

The column must equal the person, lie before the moment, or be among the erased IDs. The function
is given that person, moment or list of IDs.
"""


@dataclass(frozen=True)
class Delete:
    rows: Rows


@dataclass(frozen=True)
class Blank:
    """Empty these columns, and set any others to the values in `also`."""

    rows: Rows
    columns: str
    also: Callable[[Transaction], Mapping[str, Any]] = lambda tx: {}


@dataclass(frozen=True)
class Close:
    """End these deliveries, which drops their payloads."""

    rows: Rows


@dataclass(frozen=True)
class Cover:
    """Count these messages or runs as erased, so that every table's rule for them applies."""

    rows: Rows


@dataclass(frozen=True)
class Edit:
    """Call a function with the transaction and the person, for what SQL cannot say on both."""

    change: Callable[[Transaction, str], None]


@dataclass(frozen=True)
class Keep:
    reason: str


@dataclass(frozen=True)
class Pages:
    """The table is exported by the writer of this name in `bot/admin/data/exporting.py`."""

    writer: str


@dataclass(frozen=True)
class Records:
    """These columns of each row are exported as `NAME.json`, in its agent's folder if any."""

    name: str
    columns: str


@dataclass(frozen=True)
class Omit:
    reason: str


Rule = Delete | Blank | Close | Cover | Edit | Keep
Rules = Rule | Sequence[Rule]


@dataclass(frozen=True, kw_only=True)
class Fate:
    """One table's declaration. Columns are listed with spaces between them."""

    people: str = ""
    """Columns with a person's ID, as `author:author_name` if another has the name. Or JSON with
    several people."""
    words: str = ""
    """What people wrote or had written. A purged person's @mention is taken out of these."""
    quotes: str = ""
    """Roost's own wording. A purged person's name and words are searched for and taken out."""
    shared: str = ""
    """The note and the soul, which are the team's."""
    plain: str = ""
    """IDs, states, digests and the like. `id` and foreign keys need not be listed."""

    user: Rules = ()
    """What `purge --user` does."""
    before: Rules = ()
    """What `purge --before` and `retention` do."""
    message: Rules = ()
    session: Rules = ()
    run: Rules = ()
    """What happens when a message, session or run is erased, by any purge. One of these three can
    stand in for `user` and `before`."""
    export: Pages | Records | Omit = field()

    def rules(self, occasion: Occasion) -> Sequence[Rule]:
        rules: Rules = getattr(self, occasion)
        return rules if isinstance(rules, Sequence) else [rules]

    @property
    def named(self) -> list[tuple[str, str]]:
        """Each column of `people`, with the column that has the name, or an empty string."""
        return [(each.partition(":")[0], each.partition(":")[2]) for each in self.people.split()]


DECLARED: dict[type[Stored], Fate] = {}


def declare(model: type[Stored], fate: Fate) -> None:
    DECLARED[model] = fate


def impersonal(plain: str, reason: str) -> Fate:
    """The fate of a table that neither names people nor holds their words."""
    return Fate(plain=plain, user=Keep(reason), before=Keep(reason), export=Omit(reason))
