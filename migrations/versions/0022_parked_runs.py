"""Let a run be parked at a safe point."""

import sqlalchemy as sa
from alembic import op

revision = "0022"
down_revision = "0021"

OLD_STATES = (
    "'queued', 'running', 'waiting', 'completed', 'failed', 'cancelled', 'timed_out', 'interrupted'"
)
STATES = OLD_STATES.replace("'waiting'", "'waiting', 'parked'")


def upgrade() -> None:
    if op.get_bind().dialect.name == "sqlite":
        # Without it, the rebuild would scan every task for each run.
        op.create_index("ix_task_during_rebuild", "task", ["run_id"])
        _rebuild_runs()
        op.drop_index("ix_task_during_rebuild")
    else:
        op.drop_constraint(op.f("ck_run_state"), "run")
        op.create_check_constraint(op.f("ck_run_state"), "run", f"state IN ({STATES})")
    op.add_column(
        "run", sa.Column("saved_entries", sa.Integer(), nullable=False, server_default="0")
    )
    op.add_column("run", sa.Column("safe_point", sa.JSON(), nullable=False, server_default="{}"))
    op.add_column(
        "run", sa.Column("restarted", sa.Boolean(), nullable=False, server_default=sa.false())
    )


def _rebuild_runs() -> None:
    """Create the table again, since SQLite cannot change a check. Revision 0004 explains how."""
    execute = op.get_bind().exec_driver_sql
    definitions = (
        "SELECT sql FROM sqlite_master WHERE tbl_name = 'run' AND type = ? AND sql NOT NULL"
    )
    create_table = execute(definitions, ("table",)).scalar_one()
    create_indexes = execute(definitions, ("index",)).scalars().all()

    execute("PRAGMA defer_foreign_keys = ON")
    execute("CREATE TABLE set_aside AS SELECT * FROM run")
    execute("DROP TABLE run")
    execute(create_table.replace(OLD_STATES, STATES))
    execute("INSERT INTO run SELECT * FROM set_aside")
    execute("DROP TABLE set_aside")
    for create_index in create_indexes:
        execute(create_index)
