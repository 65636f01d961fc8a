"""Registers the tools that read pages and search the web."""

from dataclasses import replace

from bot.config import Config
from bot.features.web import tools
from bot.kernel.feature import Feature


def build(config: Config) -> Feature:
    if not config.search:
        return Feature(tools=(tools.fetch_url,))
    search_web = tools.search_web
    if config.search.service == "provider":
        search_web = replace(search_web, when=tools.has_web_and_provider)
    return Feature(tools=(tools.fetch_url, search_web))
