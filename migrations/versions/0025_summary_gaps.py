"""Record which messages a summary has left out."""

import sqlalchemy as sa
from alembic import op

revision = "0025"
down_revision = "0024"


def upgrade() -> None:
    op.add_column(
        "summary", sa.Column("starts_at", sa.Integer(), nullable=False, server_default="0")
    )
