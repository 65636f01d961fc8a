"""On PostgreSQL, create what carries work and wake-ups between processes."""

from alembic import op

revision = "0003"
down_revision = "0002"

WAKEUPS = """
CREATE TABLE wakeup (
    number bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
    sender text NOT NULL,
    wakeups json NOT NULL,
    at timestamptz NOT NULL DEFAULT now()
);
CREATE INDEX ix_wakeup_at ON wakeup (at);
"""


def upgrade() -> None:
    connection = op.get_bind()
    if connection.dialect.name != "postgresql":
        return
    from procrastinate.schema import SchemaManager

    op.execute(WAKEUPS)
    connection.exec_driver_sql(
        SchemaManager.get_schema(), execution_options={"no_parameters": True}
    )
