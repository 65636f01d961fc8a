"""What only `store` may do, checked on the syntax trees of the source."""

import ast
import re
from pathlib import Path

import pytest

from store.engine.transaction import Transaction
from store.tables import Delivery, Run

ROOT = Path(__file__).parents[2]

FOR_BOT = {"notify", "outside", "savepoint"}
SESSION_NAMES = {name for name in dir(Transaction) if not name.startswith("_")} - FOR_BOT

STATE_FIELDS = {
    Run: {"state", "slot", "claim", "claimed_at", "started_at", "ended_at", "attempts"}
    | {"not_before", "held_by", "job_id", "stopped_by"},
    Delivery: {"state", "version", "urgent", "wanted_at", "not_before", "retry_at", "failures"}
    | {"refusals", "attempt"},
}
GUARDED = STATE_FIELDS[Run] | STATE_FIELDS[Delivery]
TRANSITIONS = {"store/runs.py", "store/outbox.py"}

OTHER_ROWS = re.compile(r"self|card|summary|request|state|tx\.get_one\(Document, .*")
"""Names of things that have such fields of their own. Anything else may be a run or a delivery."""


def last_name(node):
    """`tx`, for both `tx` and `call.tx`."""
    return getattr(node, "id", None) or getattr(node, "attr", "")


def session_uses(tree):
    transactions = {"tx", "_tx"}
    for node in ast.walk(tree):
        if isinstance(node, ast.arg) and last_name(node.annotation) == "Transaction":
            transactions.add(node.arg)
    for node in ast.walk(tree):
        match node:
            case ast.Attribute(value=owner, attr=name):
                if last_name(owner) in transactions | {"Transaction"} and name in SESSION_NAMES:
                    yield node


def state_changes(tree):
    for node in ast.walk(tree):
        match node:
            case ast.Attribute(value=owner, attr=name, ctx=ast.Store()) if name in GUARDED:
                if not OTHER_ROWS.fullmatch(last_name(owner) or ast.unparse(owner)):
                    yield node
            case ast.Call(func=ast.Name("setattr"), args=[_, ast.Constant(name), _]):
                if name in GUARDED:
                    yield node
            case ast.Call(func=function, keywords=keywords) if "update" in ast.unparse(function):
                names_table = re.search(r"\b(Run|Delivery)\b", ast.unparse(node))
                if names_table and GUARDED & {keyword.arg for keyword in keywords}:
                    yield node


def found(search, *packages, outside=()):
    paths = [path.relative_to(ROOT) for name in packages for path in (ROOT / name).rglob("*.py")]
    assert paths
    return [
        f"{path}:{node.lineno}: {ast.unparse(node)}"
        for path in sorted(paths)
        if path.as_posix() not in outside
        for node in search(ast.parse((ROOT / path).read_text(encoding="utf-8")))
    ]


def test_bot_reaches_rows_only_through_the_stores_verbs():
    uses = found(session_uses, "bot")
    assert not uses, "\n".join(["Call a named verb of `store` in place of:", *uses])


def test_only_the_transitions_change_the_state_of_a_run_or_a_delivery():
    changes = found(state_changes, "bot", "store", outside=TRANSITIONS)
    assert not changes, "\n".join([f"Move these into {sorted(TRANSITIONS)}:", *changes])


def test_the_guarded_fields_exist():
    for table, fields in STATE_FIELDS.items():
        assert fields <= set(table.model_fields)


@pytest.mark.parametrize(
    ("source", "is_found"),
    [
        ("tx.add(row)", True),
        ("call.tx.get(Run, id)", True),
        ("db.write(Transaction.insert, row)", True),
        ("def copy(source: Transaction): source.save()", True),
        ("tx.notify(topic, str(tx.now))", False),
        ("run.state = 'failed'", True),
        ("run.activity, job.run.slot = '', None", True),
        ("runs.get(tx, id).attempts += 1", True),
        ("setattr(delivery, 'urgent', True)", True),
        ("update(Delivery).where(old).values(state='closed')", True),
        ("card.state = run.state", False),
    ],
)
def test_the_checks_find_what_they_should(source, is_found):
    tree = ast.parse(source)
    assert bool([*session_uses(tree), *state_changes(tree)]) == is_found
