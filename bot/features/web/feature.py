"""What this package adds to Roost."""

from bot.config import Config
from bot.features.web import tools
from bot.kernel.feature import Feature


def build(config: Config) -> Feature:
    return Feature(
        tools=(tools.fetch_url, tools.search_web) if config.search else (tools.fetch_url,)
    )
