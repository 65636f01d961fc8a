"""Let each person have a sign-in of their own, and a card lead to one."""

import sqlalchemy as sa
from alembic import op

revision = "0018"
down_revision = "0017"


def upgrade() -> None:
    with op.batch_alter_table("mcp_sign_in") as table:
        table.drop_constraint(op.f("pk_mcp_sign_in"), type_="primary")
        table.create_primary_key(op.f("pk_mcp_sign_in"), ["agent_id", "server", "person"])
        table.add_column(sa.Column("agreed", sa.JSON(), nullable=False, server_default="[]"))
        table.add_column(sa.Column("refused_tool", sa.String()))
        table.add_column(sa.Column("challenge", sa.String(), nullable=False, server_default=""))
    op.add_column(
        "mcp_listing", sa.Column("last_words", sa.String(), nullable=False, server_default="")
    )
    op.add_column("card", sa.Column("note", sa.String(), nullable=False, server_default=""))
    op.add_column("card", sa.Column("step", sa.JSON(), nullable=False, server_default="[]"))
