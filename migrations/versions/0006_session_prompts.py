"""Keep what each session was sent, and more of what each run and card came to."""

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"


def upgrade() -> None:
    op.add_column("session", sa.Column("instructions", sa.String(), nullable=True))
    op.add_column("session", sa.Column("told_instructions", sa.String(), nullable=True))
    op.add_column("session", sa.Column("context_used", sa.Integer(), nullable=True))
    op.add_column("run", sa.Column("cached_tokens", sa.Integer(), nullable=True))
    op.add_column("run", sa.Column("detail", sa.String(), nullable=True))
    op.add_column("card", sa.Column("always", sa.String(), nullable=True))
    op.add_column(
        "message", sa.Column("optional", sa.Boolean(), nullable=False, server_default=sa.false())
    )
