"""Hold runs and deliveries to their states, and record what each session began under."""

import json
from hashlib import blake2b

import sqlalchemy as sa
from alembic import op

revision = "0004"
down_revision = "0003"

RUN_STATES = (
    "'queued', 'running', 'waiting', 'completed', 'failed', 'cancelled', 'timed_out', 'interrupted'"
)
CHECKS = {
    "run": {
        "ck_run_state": f"state IN ({RUN_STATES})",
        "ck_run_slot": "(slot IS NOT NULL) = (state IN ('running', 'waiting'))",
    },
    "delivery": {"ck_delivery_state": "state IN ('due', 'done', 'failed', 'closed')"},
}

# Format 0003 hashed a session's audience, `own_tools` and tools' fingerprints into `toolset`.
# These are the fingerprints for each scope.
OLD_TOOLS = {
    "home": """
        ab66e1f57ab7e2a8 db0e168c3813ca99 0f2d0dd923806717 0af9fe0b82700589 2f7dabad0ea592f9
        fa2fa960efb2d4c3 20abd843e6c4c512 964a335fd79a8bc3 cfab4bb55083034f 8d7c705f1d321990
        f29346e4dc63122b ec81bc382590b4ac 390d6d037fc22fd2 e182750fc903a56c a9802da50b11561e
        99dfd3800ccde5f6 58a5434ef21a5321 66ad281b02f372a7""",
    "private": """
        ab66e1f57ab7e2a8 db0e168c3813ca99 0f2d0dd923806717 0af9fe0b82700589 2f7dabad0ea592f9
        fa2fa960efb2d4c3 20abd843e6c4c512 964a335fd79a8bc3 cfab4bb55083034f 8d7c705f1d321990
        f29346e4dc63122b 390d6d037fc22fd2 e182750fc903a56c a9802da50b11561e 99dfd3800ccde5f6
        58a5434ef21a5321 66ad281b02f372a7""",
    "guest": """
        ab66e1f57ab7e2a8 db0e168c3813ca99 0f2d0dd923806717 0af9fe0b82700589 2f7dabad0ea592f9
        f29346e4dc63122b 390d6d037fc22fd2 e182750fc903a56c""",
}


def upgrade() -> None:
    _mend_runs()
    if op.get_bind().dialect.name == "sqlite":
        # Without it, the rebuild would scan every task for each run.
        op.create_index("ix_task_during_rebuild", "task", ["run_id"])
        for table, checks in CHECKS.items():
            _rebuild_with_checks(table, checks)
        op.drop_index("ix_task_during_rebuild")
    else:
        for table, checks in CHECKS.items():
            for name, condition in checks.items():
                op.create_check_constraint(name, table, condition)

    op.create_table(
        "tool_list",
        sa.Column("digest", sa.String(), nullable=False),
        sa.Column("specs", sa.JSON(), nullable=False),
        sa.PrimaryKeyConstraint("digest", name=op.f("pk_tool_list")),
    )
    op.add_column("session", sa.Column("audience", sa.String(), nullable=True))
    op.add_column("session", sa.Column("own_tools", sa.Boolean(), nullable=True))
    _recognise_sessions()


def _mend_runs() -> None:
    """Make state and slot agree, so that a row edited by hand cannot stop the upgrade."""
    op.execute(
        "UPDATE run SET slot = NULL, claim = NULL "
        "WHERE slot IS NOT NULL AND state NOT IN ('running', 'waiting')"
    )
    op.execute(
        "UPDATE run SET state = 'interrupted', claim = NULL, "
        "ended_at = coalesce(ended_at, claimed_at, queued_at) "
        "WHERE slot IS NULL AND state IN ('running', 'waiting')"
    )


def _rebuild_with_checks(table: str, checks: dict[str, str]) -> None:
    """Create a SQLite table again with these checks, which SQLite cannot add to one that exists.

    Foreign keys cannot be turned off inside a transaction, and Alembic's way, which renames a copy,
    leaves them counted as broken. So they are deferred, and the rows go back under the same name.
    """
    connection = op.get_bind()
    execute = connection.exec_driver_sql
    definitions = "SELECT sql FROM sqlite_master WHERE tbl_name = ? AND type = ? AND sql NOT NULL"
    create_table = execute(definitions, (table, "table")).scalar_one()
    create_indexes = execute(definitions, (table, "index")).scalars().all()
    last_id = execute("SELECT seq FROM sqlite_sequence WHERE name = ?", (table,)).scalar()
    added = "".join(f",\n\tCONSTRAINT {name} CHECK ({rule})" for name, rule in checks.items())

    execute("PRAGMA defer_foreign_keys = ON")
    execute(f"CREATE TABLE set_aside AS SELECT * FROM {table}")
    execute(f"DROP TABLE {table}")
    execute(f"{create_table.rstrip().removesuffix(')').rstrip()}{added}\n)")
    if last_id is not None:
        execute("INSERT INTO sqlite_sequence (name, seq) VALUES (?, ?)", (table, last_id))
    execute(f"INSERT INTO {table} SELECT * FROM set_aside")
    execute("DROP TABLE set_aside")
    for create_index in create_indexes:
        execute(create_index)


def _recognise_sessions() -> None:
    """Fill in what each live session began under, by finding the values that give its old hash.

    A session that none fit began under another audience. It stays unknown, and so rolls over.
    """
    connection = op.get_bind()
    live = sa.text(
        "SELECT session.id, toolset, conversation.audience, scope FROM session "
        "JOIN conversation ON conversation.id = conversation_id WHERE archived_at IS NULL"
    )
    fill_in = sa.text(
        "UPDATE session SET audience = :audience, own_tools = :own_tools WHERE id = :id"
    )
    for id, old_hash, audience, scope in connection.execute(live).all():
        for own_tools in (True, False):
            hashed = json.dumps([audience, own_tools, OLD_TOOLS[scope].split()])
            if blake2b(hashed.encode(), digest_size=8).hexdigest() == old_hash:
                found = {"id": id, "audience": audience, "own_tools": own_tools}
                connection.execute(fill_in, found)
