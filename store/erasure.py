"""Finding what a purge covers, and erasing it, as each table's fate declares.

An erased message, run or session keeps an empty row, so that nothing that names it breaks, and
so that a platform's copy of the message is never taken for a new one.
"""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import cache
from typing import Any, TypeVar

from sqlalchemy import (
    JSON,
    ColumnElement,
    String,
    Table,
    cast,
    false,
    inspect,
    or_,
    true,
    tuple_,
)
from sqlmodel import col, delete, func, select, update

from store import fates, messages, outbox, summaries
from store.engine import schema
from store.engine.rows import Stored
from store.engine.transaction import Transaction
from store.fates import Blank, Close, Cover, Delete, Edit, Fate, Keep, Occasion
from store.features import notes
from store.features.notes import NoteDraft, NoteRevision
from store.features.tasks import Task
from store.search import indexes
from store.tables import (
    Conversation,
    Delivery,
    Message,
    Part,
    Reaction,
    Run,
    Session,
    Sighting,
    post_key,
    runs_for,
)
from store.traces import Traces, strings

T = TypeVar("T")
BATCH = 500


@dataclass
class Selection:
    """What one purge will erase."""

    messages: set[int] = field(default_factory=set)
    revisions: set[tuple[str, int]] = field(default_factory=set)
    """Note revisions, each as its agent's ID and its number."""
    sessions: set[str] = field(default_factory=set)
    runs: set[str] = field(default_factory=set)
    person: str | None = None
    before: datetime | None = None


def batches(items: Collection[T], size: int = BATCH) -> list[list[T]]:
    """Split items into lists that are short enough to be a query's parameters."""
    listed = list(items)
    return [listed[start : start + size] for start in range(0, len(listed), size)]


def message_at(tx: Transaction, native_ids: Collection[str], link: str) -> set[int]:
    """Find the messages with this link, or with a post that has one of these IDs."""
    posted = select(Part.message_id).where(col(Part.native_id).in_(native_ids))
    found = select(Message.id).where(or_(col(Message.link) == link, col(Message.id).in_(posted)))
    return set(tx.exec(found))


def of_person(tx: Transaction, person: str) -> Selection:
    """Select what a person wrote, their DMs, what was run for them, and notices about them.

    A tool's result or an agent's instructions may have shown their reminders, facts or name to any
    run, and that leaves no record. So every session is selected too, if Roost knows them at all.
    """
    selection = _covered(tx, "user", person)
    selection.person = person
    if has_traces(tx, person):
        posted = select(Task.post_id).where(col(Task.run_id).in_(runs_for(person)))
        selection.messages.update(tx.exec(posted), _notices_about(tx, person))
        selection.sessions.update(tx.exec(select(Session.id)))
        selection.runs.update(tx.exec(select(Run.id).where(col(Run.claimed_at).is_not(None))))
    return selection


def has_traces(tx: Transaction, person: str) -> bool:
    """Whether any row names a person, other than those that a purge keeps as they are."""
    return any(
        tx.exec(select(column).where(_names(column, person)).limit(1)).first()
        for model, fate in declared()
        if not isinstance(fate.user, Keep)
        for column in (getattr(model, name) for name, _ in fate.named)
    )


def knows_name(tx: Transaction, person: str) -> bool:
    return bool(_traces_of(tx, person).names)


def _names(column: Any, person: str) -> ColumnElement[bool]:
    if not isinstance(column.type, JSON):
        return col(column) == person
    # A message lists the people whom it mentions by their native IDs.
    ids = (person, person.partition(":")[2])
    return or_(*(cast(column, String).contains(f'"{id}"', autoescape=True) for id in ids))


def _traces_of(tx: Transaction, person: str) -> Traces:
    """Collect a person's names, and the words in the rows that `purge --user` takes from them."""
    known: set[tuple[str, str]] = set()
    texts: list[str] = []
    for model, fate in declared():
        for id, name in fate.named:
            column = getattr(model, id)
            if name:
                known.update(tx.exec(select(column, getattr(model, name)).distinct()))
            elif isinstance(column.type, JSON):
                for listed in tx.exec(select(column).where(_names(column, person))):
                    pairs = listed.items() if isinstance(listed, dict) else listed
                    known.update((each[0], each[1]) for each in pairs if not isinstance(each, str))
        for rule in fate.rules("user"):
            if not isinstance(rule, Delete | Blank):
                continue
            for name in fate.words.split():
                if isinstance(rule, Delete) or name in rule.columns.split():
                    theirs = select(getattr(model, name)).where(_rows(model, rule, "user", person))
                    texts += strings(list(tx.exec(theirs)))
    names = [name for id, name in known if id == person]
    return Traces(names, texts, others=[name for id, name in known if id != person])


def _notices_about(tx: Transaction, person: str) -> set[int]:
    """Find Roost's own notices that name or quote a person, or whose post was made for them."""
    traces = _traces_of(tx, person)
    notices = (
        select(Message.id, Message.text, Delivery.payload)
        .outerjoin(Delivery, col(Delivery.message_id) == Message.id)
        .where(Message.role == "notice", ~_is_for_another(person))
    )
    return {
        id
        for id, text, payload in tx.exec(notices)
        if traces.are_in([text, payload]) or person in strings(payload)
    }


def _is_for_another(person: str) -> ColumnElement[bool]:
    """Whether a message holds someone else's words, such as their reminder, request or task."""
    tasks = select(Task.post_id).where(col(Task.run_id).not_in(runs_for(person)))
    return col(Message.author).not_in(["", person]) | col(Message.id).in_(tasks)


def older_than(tx: Transaction, moment: datetime) -> Selection:
    """Select all that is older than a moment, except each note's newest revision."""
    selection = _covered(tx, "before", moment)
    selection.before = moment
    saved = select(NoteRevision.agent_id, NoteRevision.number).where(NoteRevision.saved_at < moment)
    selection.revisions = {
        (agent_id, number)
        for agent_id, number in tx.exec(saved).all()
        if number != notes.newest_number(tx, agent_id)
    }
    return selection


def _covered(tx: Transaction, occasion: Occasion, value: object) -> Selection:
    def ids(model: type[Message | Run]) -> set[Any]:
        rules = (rule for rule in fates.DECLARED[model].rules(occasion) if isinstance(rule, Cover))
        covered = or_(false(), *(_rows(model, rule, occasion, value) for rule in rules))
        return set(tx.exec(select(model.id).where(covered)))

    return Selection(messages=ids(Message), runs=ids(Run))


def add_sessions_and_runs(tx: Transaction, selection: Selection) -> None:
    """Widen a selection to every session that may hold a copy, and to those sessions' runs."""
    for ids in batches(selection.messages):
        seen = select(Sighting.session_id).where(col(Sighting.message_id).in_(ids))
        posted = select(Task.id).where(col(Task.post_id).in_(ids))
        selection.sessions.update(tx.exec(seen), tx.exec(_sessions_told_of_reactions(ids)))
        selection.runs.update(tx.exec(select(Run.id).where(col(Run.source).in_(posted))))
    for agent_id in {agent_id for agent_id, _ in selection.revisions}:
        # Reading the note leaves no record, so any run since then may have read it.
        first = min(number for agent, number in selection.revisions if agent == agent_id)
        since = tx.get_one(NoteRevision, (agent_id, first)).saved_at
        later = select(Run.id).join(Conversation, col(Conversation.id) == Run.conversation_id)
        later = later.where(Run.agent_id == agent_id)
        ran = later.where(col(Run.claimed_at).is_not(None))
        selection.runs.update(tx.exec(ran.where(func.coalesce(Run.ended_at, tx.now) >= since)))
    for run_ids in batches(selection.runs):
        used = tx.exec(select(Run.session_id).where(col(Run.id).in_(run_ids)))
        selection.sessions.update(filter(None, used))
    selection.sessions = summaries.with_dependents(tx, selection.sessions)
    for session_ids in batches(selection.sessions):
        selection.runs.update(tx.exec(select(Run.id).where(col(Run.session_id).in_(session_ids))))


def _sessions_told_of_reactions(message_ids: Sequence[int]) -> Any:
    """Select the sessions that may have been told of a reaction, which quotes its message."""
    reacted = select(Part.message_id).where(
        col(Part.message_id).in_(message_ids),
        post_key(Part).in_(select(*post_key(Reaction).clauses)),
    )
    said_in = select(Message.conversation_id).where(col(Message.id).in_(reacted))
    under = select(Conversation.id).where(col(Conversation.parent_message_id).in_(reacted))
    conversation = col(Session.conversation_id)
    return select(Session.id).where(or_(conversation.in_(said_in), conversation.in_(under)))


def erase_messages(tx: Transaction, ids: Sequence[int]) -> None:
    """Blank messages, and remove their attachments, reactions and entries in the search index."""
    _apply_all(tx, "message", ids)
    for id in ids:
        indexes.unindex(tx, id)


def erase_sessions(tx: Transaction, ids: Sequence[str]) -> None:
    """Archive sessions, and remove their transcripts."""
    _apply_all(tx, "session", ids)


def erase_runs(tx: Transaction, ids: Sequence[str]) -> None:
    """Blank runs, and remove their cards and tool output. Without its task, none can be retried."""
    _apply_all(tx, "run", ids)


def erase_revision(tx: Transaction, agent_id: str, number: int) -> None:
    """Remove a note revision, and its copy in any draft that was based on it."""
    content = notes.content(tx, agent_id, number)
    assert content
    based = update(NoteDraft).where(col(NoteDraft.base) == content.blocks)
    # Its reason may quote the blocks that clashed.
    unbased = based.values(base=None, edited=None, reason="The note has changed since.")
    tx.exec(unbased)
    notes.remove_revision(tx, agent_id, number)


def erase_older(tx: Transaction, moment: datetime) -> None:
    """Remove what is old besides messages, runs and note revisions."""
    _apply_all(tx, "before", moment)


def erase_person(tx: Transaction, person: str) -> None:
    """Remove what a person left besides messages, and take their name out of what stays.

    It must come before their messages are erased, since those tell their names and their runs.
    """
    if not has_traces(tx, person):
        return
    traces = _traces_of(tx, person)
    answers = set(tx.exec(select(Run.reply_id).where(col(Run.id).in_(runs_for(person)))))
    _take_out_of_deliveries(tx, traces, person)
    _apply_all(tx, "user", person)
    for _, fate in declared():
        for rule in fate.rules("user"):
            if isinstance(rule, Edit):
                rule.change(tx, person)
    tx.save()
    _take_out_of_messages(tx, traces, person, answers)
    for model, fate in declared():
        if model is Delivery:
            continue
        # What goes with a session or a run is about to go anyway.
        words = [] if model is Message or fate.session or fate.run else fate.words.split()
        for name in fate.quotes.split():
            _rewrite(tx, model, name, traces.without_any)
        for name in words:
            _rewrite(tx, model, name, traces.without_mentions)


def _take_out_of_deliveries(tx: Transaction, traces: Traces, person: str) -> None:
    """Close the deliveries that name or quote a person. Others' own may share a word with them."""
    others = set(
        tx.exec(select(Message.id).where(_is_for_another(person), Message.role != "person"))
    )
    held = select(Delivery.id, Delivery.message_id, Delivery.payload, Delivery.attempt)
    for id, message_id, *texts in tx.exec(held).all():
        if traces.is_credited_in(texts) if message_id in others else traces.are_in(texts):
            outbox.close(tx, outbox.get(tx, id))
    for name in ("payload", "attempt"):
        _rewrite(tx, Delivery, name, traces.without_mentions)
    _rewrite(tx, Delivery, "error", traces.without_any)


def _take_out_of_messages(
    tx: Transaction, traces: Traces, person: str, answers: set[int | None]
) -> None:
    """Take a person's name out of others' mentions, and out of the answers that they got."""
    native = person.partition(":")[2]
    changed = {}
    stored = select(Message.id, Message.text, Message.mentioned)
    for id, text, mentioned in tx.connection().execute(stored.execution_options(yield_per=BATCH)):
        # A message that mentions only others may mention someone of the same name.
        if mentioned and native not in mentioned:
            continue
        cleaned = traces.without_name(text) if id in answers else traces.without_mentions(text)
        if cleaned != text:
            changed[id] = cleaned
    for id, text in changed.items():
        messages.rewrite(tx, tx.get_one(Message, id), text)


def _rewrite(tx: Transaction, model: type[Stored], name: str, change: Any) -> None:
    table = _table(model)
    stored = table.select().with_only_columns(table.c[name], *table.primary_key)
    tx.save()
    rows = tx.connection().execute(stored)
    for key, value in [(key, new) for old, *key in rows if (new := change(old)) != old]:
        row = tuple_(*table.primary_key).in_([tuple(key)])
        tx.exec(table.update().where(row).values({name: value}))


@dataclass(frozen=True)
class Change:
    """One table's rule, with the rows that it is for."""

    model: type[Stored]
    rule: Delete | Blank | Close
    rows: ColumnElement[bool]

    def keys(self, tx: Transaction) -> list[tuple[Any, ...]]:
        """List the rows that it has yet to change, so that it can be applied a few at a time."""
        table = _table(self.model)
        left = table.select().with_only_columns(*table.primary_key).where(self.rows)
        if isinstance(self.rule, Blank):
            columns = (table.c[name] for name in self.rule.columns.split())
            left = left.where(or_(*(cast(c, String).not_in(["", "[]", "{}"]) for c in columns)))
        return [tuple(key) for key in tx.connection().execute(left)]

    def apply(self, tx: Transaction, keys: Sequence[tuple[Any, ...]] | None = None) -> None:
        model, rule = self.model, self.rule
        among = true() if keys is None else tuple_(*_table(model).primary_key).in_(keys)
        if isinstance(rule, Close):
            for delivery in tx.exec(select(Delivery).where(self.rows, among)).all():
                outbox.close(tx, delivery)
        elif isinstance(rule, Delete):
            tx.exec(delete(model).where(self.rows, among))
        else:
            values = {name: _empty(model, name) for name in rule.columns.split()}
            blanking = update(model).where(self.rows, among).values(**values, **rule.also(tx))
            tx.exec(blanking)


def changes(occasion: Occasion, value: object) -> list[Change]:
    """List what the tables declare for an occasion, in the order in which to apply it.

    A rule may find its rows through another table, so those that leave the least come last.
    """
    return [
        Change(model, rule, _rows(model, rule, occasion, value))
        for kind in (Close, Delete, Blank)
        for model, fate in declared()
        for rule in fate.rules(occasion)
        if isinstance(rule, Close | Delete | Blank) and isinstance(rule, kind)
    ]


@cache
def declared() -> list[tuple[type[Stored], Fate]]:
    """Every table's fate, each before those of the tables that it refers to."""
    order = schema.metadata().sorted_tables
    return sorted(fates.DECLARED.items(), key=lambda each: -order.index(_table(each[0])))


def _apply_all(tx: Transaction, occasion: Occasion, value: object) -> None:
    for change in changes(occasion, value):
        change.apply(tx)


def _rows(
    model: type[Stored], rule: Delete | Blank | Close | Cover, occasion: Occasion, value: Any
) -> ColumnElement[bool]:
    if not isinstance(rule.rows, str):
        return rule.rows(value)
    column: ColumnElement[Any] = _table(model).c[rule.rows]
    if occasion not in ("user", "before"):
        return column.in_(value)
    matches: ColumnElement[bool] = column == value if occasion == "user" else column < value
    return matches


def _empty(model: type[Stored], name: str) -> Any:
    declaration = model.model_fields[name]
    return "" if declaration.is_required() else declaration.get_default(call_default_factory=True)


def _table(model: type[Stored]) -> Table:
    table: Table = inspect(model, raiseerr=True).local_table
    return table
