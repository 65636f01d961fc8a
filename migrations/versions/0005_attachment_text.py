"""Keep the text that a feature reads from an attachment."""

revision = "0005"
down_revision = "0004"


def upgrade() -> None:
    pass
