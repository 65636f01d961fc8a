"""Keep the text and the files that a feature makes from an attachment."""

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    op.add_column("attachment", sa.Column("text", sa.String(), nullable=True))
    op.add_column(
        "attachment", sa.Column("spoken", sa.Boolean(), nullable=False, server_default=sa.false())
    )
    op.add_column(
        "attachment", sa.Column("replacements", sa.JSON(), nullable=False, server_default="[]")
    )
