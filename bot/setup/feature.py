"""What this package adds to Roost."""

from bot.features import Feature
from bot.setup.welcome import welcome

FEATURE = Feature(services=(welcome,))
