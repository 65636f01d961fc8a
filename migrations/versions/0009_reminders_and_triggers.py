"""Add reminders, and places and triggers for automations."""

revision = "0009"
down_revision = "0008"


def upgrade() -> None:
    pass
