"""The full-text indexes, of messages and of documents' passages.

An index only finds the rows that have a term, with FTS5 or with GIN. Words are made before they
reach it and scored after they leave it, so that both databases give the same results.
"""

from collections.abc import Collection, Mapping, Sequence
from typing import Any

from sqlalchemy import (
    ColumnElement,
    Integer,
    Select,
    SQLColumnExpression,
    and_,
    bindparam,
    column,
    delete,
    func,
    insert,
    literal,
    select,
    table,
    true,
    union_all,
)

from store.engine.transaction import Transaction
from store.search import inflections
from store.search.scores import OTHER_FORM, Entry, rarity
from store.tables import Message

COUNTED = 2_000
"""A term's matches are counted up to here, and estimated beyond."""
SAMPLED = 200
RANKED = 20_000
"""How many matches one search ranks. Its terms share them equally."""
VERY_COMMON = 0.05
"""In a large index, a term that this share of the rows have is too common to look up alone."""
_BEFORE_LABEL = " | "


class Index:
    """A table of entries, each under the ID of the row that it was made from."""

    def __init__(self, name: str) -> None:
        self.name = name
        self.table = table(
            name, column("rowid", Integer), column("agent"), column("words"), column(name)
        )
        self.id = self.table.c.rowid
        self._insert = insert(self.table)
        self._delete = delete(self.table).where(self.id == bindparam("id"))

    def add(self, tx: Transaction, agent_id: str, entries: Mapping[int, Entry]) -> None:
        rows = []
        for id, entry in entries.items():
            text = entry.words + _BEFORE_LABEL + entry.label
            if keys := inflections.keys_to_index(entry.words):
                text += _BEFORE_LABEL + keys
            words = text.split(" ") if tx.on_postgres else text
            rows.append({"rowid": id, "agent": _as_word(agent_id), "words": words})
        tx.connection().execute(self._insert, rows)

    def remove(self, tx: Transaction, id: int) -> None:
        tx.connection().execute(self._delete, {"id": id})

    def entries(self, tx: Transaction, ids: Collection[int]) -> dict[int, Entry]:
        stored = self.table.c.words
        text = func.array_to_string(stored, " ") if tx.on_postgres else stored
        found = {}
        for id, whole in tx.connection().execute(select(self.id, text).where(self.id.in_(ids))):
            words, _, rest = whole.partition(_BEFORE_LABEL)
            found[id] = Entry(words, rest.partition(_BEFORE_LABEL)[0])
        return found

    def having(
        self, tx: Transaction, agent_ids: Collection[str], terms: Sequence[str]
    ) -> Select[int]:
        """Select the IDs of these agents' entries that have every one of the terms.

        With no agents, select anyone's.
        """
        match = self._postgres_match if tx.on_postgres else self._sqlite_match
        return select(self.id).where(match([_as_word(id) for id in agent_ids], terms))

    def _sqlite_match(self, agents: list[str], terms: Sequence[str]) -> ColumnElement[bool]:
        """Quoting is safe, since a term holds only letters, digits, emoji and spaces."""
        any_agent = " OR ".join(f'"{agent}"' for agent in agents)
        required = [f'"{term}"' for term in terms]
        expression = " AND ".join([f"({any_agent})", *required] if agents else required)
        return self.table.c[self.name].bool_op("MATCH")(expression)

    def _postgres_match(self, agents: list[str], terms: Sequence[str]) -> ColumnElement[bool]:
        """Match words through the index, then check that each phrase's words stand together.

        A tsvector would not do: it forgets where words are in a long message.
        """
        words = self.table.c.words
        spaced = func.concat(" ", func.array_to_string(words, " "), " ")
        wanted = func.string_to_array(" ".join(terms), " ")
        return and_(
            self.table.c.agent.in_(agents) if agents else true(),
            words.bool_op("@>")(wanted) if terms else true(),
            *(func.strpos(spaced, f" {term} ") > 0 for term in terms if " " in term),
        )


MESSAGES = Index("message_search")
PASSAGES = Index("passage_search")
INDEXES = (MESSAGES, PASSAGES)


def index(tx: Transaction, message: Message) -> None:
    """Make a message findable by its words and its author's name."""
    entry = Entry.of(message.text, message.author_name)
    if entry.words:
        MESSAGES.add(tx, message.agent_id, {message.id: entry})


def unindex(tx: Transaction, message_id: int) -> None:
    MESSAGES.remove(tx, message_id)


class Lookup:
    """One query against one index: how common its terms are, and which rows to score.

    `readable` selects the rows within the reader's reach, and `id` is its key. Terms are counted
    among those alone, so that the order of results tells nothing of what is said elsewhere.
    Other forms are looked up for the terms in `inflected`.
    """

    def __init__(
        self,
        tx: Transaction,
        index: Index,
        agent_ids: Collection[str],
        terms: Sequence[str],
        readable: Select[*tuple[Any, ...]],
        id: SQLColumnExpression[int],
        inflected: Sequence[str] = (),
    ) -> None:
        self._tx = tx
        self._index = index
        self._agent_ids = agent_ids
        self._share = RANKED // len(terms)
        self._last_id = tx.scalar(select(index.id).order_by(index.id.desc()).limit(1)) or 0
        is_readable = readable.where(id == index.id).correlate(index.table).exists()
        self.total = self._count([])
        if self.total > max(COUNTED, self._last_id / 2):
            # Most entries are these agents', so it is quicker to let the scope drop the others.
            self._agent_ids = ()
        few = readable.with_only_columns(id, maintain_column_froms=False).limit(COUNTED).subquery()
        if (within := tx.scalar(select(func.count()).select_from(few)) or 0) < COUNTED:
            self.total = within
        keys = inflections.keys(inflected)
        everywhere = {term: self._count([term]) for term in (*terms, *keys)}
        self._overflows = any(count > self._share for count in everywhere.values())
        counts = {
            term: count and self._count_readable(term, count, is_readable)
            for term, count in everywhere.items()
        }
        self.matches = {term: counts[term] for term in terms}
        self._keys = {key: counts[key] for key in keys if counts[key]}

    @property
    def weights(self) -> dict[str, float]:
        return {term: rarity(count, self.total) for term, count in self.matches.items()}

    @property
    def is_partial(self) -> bool:
        """Whether some term is so common that not all of its matches are ranked."""
        too_many = any(count > self._share for count in self.matches.values())
        return too_many or len(self._telling_terms()) < len(self.matches)

    def candidates(
        self, scope: Select[*tuple[Any, ...]], id: SQLColumnExpression[int], limit: int
    ) -> set[int]:
        """Find the rows of `scope` that have the most and the rarest terms. `id` is its key."""
        tx, index = self._tx, self._index
        allowed = scope.where(id == index.id).correlate(index.table).exists()
        # Checking every match against the scope is slow, and usually the best ones are all in it.
        best = self._best(true(), 2 * limit)
        in_scope = set(tx.scalars(select(index.id).where(index.id.in_(best), allowed)))
        found = [each for each in best if each in in_scope][:limit]
        are_all = len(best) < 2 * limit and not (self._overflows or self.is_partial)
        if len(found) < limit and not are_all:
            found = self._best(allowed, limit)
        if self.is_partial:
            found += tx.scalars(self._latest(list(self.matches), allowed, limit // 2))
        return set(found)

    def _best(self, allowed: ColumnElement[bool], limit: int) -> list[int]:
        """Order the allowed entries by the sum of the weights of the terms that they have."""
        weights = self.weights
        weights |= {key: OTHER_FORM * rarity(n, self.total) for key, n in self._keys.items()}
        keys = [key for key, count in self._keys.items() if count <= self._share]
        each_term = (
            select(self._latest([term], allowed, self._share).subquery(), literal(weights[term]))
            for term in [*self._telling_terms(), *keys]
        )
        id, weight = union_all(*each_term).subquery().c
        best = select(id).group_by(id).order_by(func.sum(weight).desc(), id.desc())
        return list(self._tx.scalars(best.limit(limit)))

    def _latest(
        self, terms: Sequence[str], allowed: ColumnElement[bool], limit: int
    ) -> Select[int]:
        having = self._index.having(self._tx, self._agent_ids, terms)
        return having.where(allowed).order_by(self._index.id.desc()).limit(limit)

    def _telling_terms(self) -> list[str]:
        """The terms to look up one by one. The others still count when a row is scored."""
        most = max(COUNTED, self.total * VERY_COMMON)
        rarest_first = sorted(self.matches, key=self.matches.__getitem__)
        telling = [term for term in rarest_first if 0 < self.matches[term] <= most]
        if not telling:
            telling = [term for term in rarest_first if self.matches[term]][:3]
        return telling + [term for term in rarest_first if not self.matches[term]]

    def _count_readable(
        self, term: str, everywhere: float, is_readable: ColumnElement[bool]
    ) -> float:
        """Count a term's readable entries. For a common term, a sample gives their share."""
        size = COUNTED if everywhere < COUNTED else min(SAMPLED, COUNTED)
        rows = self._latest([term], true(), size).add_columns(is_readable.label("yes")).subquery()
        found = self._tx.scalar(select(func.count()).where(rows.c.yes)) or 0
        return found if everywhere < COUNTED else max(found, 1) * everywhere / size

    def _count(self, terms: Sequence[str]) -> float:
        """Count the entries that have these terms, or estimate it from the latest of them."""
        latest = self._latest(terms, true(), COUNTED).subquery()
        counting = select(func.count(), func.min(latest.c.rowid))
        count, first_id = self._tx.connection().execute(counting).one()
        if count < COUNTED:
            return count
        return float(count * self._last_id / (self._last_id - first_id + 1))


def _as_word(agent_id: str) -> str:
    """Write an agent's ID as one word, so that the index can match it."""
    return agent_id.replace("-", "")
