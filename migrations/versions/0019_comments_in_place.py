"""Have a comment on an answer at home belong to its channel, and no longer to every home."""

import sqlalchemy as sa
from alembic import op

revision = "0019"
down_revision = "0018"


def upgrade() -> None:
    op.add_column(
        "feedback_comment",
        sa.Column("in_place", sa.Boolean(), nullable=False, server_default=sa.false()),
    )
    op.execute(
        "UPDATE feedback_comment SET in_place = shared, shared = false WHERE answer_id IN "
        "(SELECT message.id FROM message JOIN conversation ON conversation.id = conversation_id "
        "WHERE scope = 'home')"
    )
