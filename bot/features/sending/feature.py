"""Registers the tool that sends, and on PostgreSQL the service that looks up names for workers."""

from bot.config import Config
from bot.features.sending import tool
from bot.kernel.access import directory
from bot.kernel.feature import Feature


def build(config: Config) -> Feature:
    return Feature(
        tools=(tool.send_message,),
        services={directory.NAME: directory.serve} if config.database_url else {},
    )
