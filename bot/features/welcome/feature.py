"""What this package adds to Roost."""

from bot.config import Config
from bot.features.welcome.welcome import welcome
from bot.kernel.feature import Feature


def build(config: Config) -> Feature:
    return Feature(services={"the welcome": welcome})
