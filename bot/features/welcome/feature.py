"""What this package adds to Roost."""

from bot.features.welcome.welcome import welcome
from bot.kernel.feature import Feature

FEATURE = Feature(services=(welcome,))
