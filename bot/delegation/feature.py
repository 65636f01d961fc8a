"""What this package adds to Roost."""

from bot.features import Feature

FEATURE = Feature()
