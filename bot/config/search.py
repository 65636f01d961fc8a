"""The `[search]` table: which service answers `roost_search_web`."""

from collections.abc import Mapping
from typing import Annotated, Literal

from bot.config.problems import Problems, masked
from bot.config.values import Text
from platforms.config import Table, Word
from platforms.config import url as web_address

KEY_VARIABLES = {"brave": "BRAVE_API_KEY", "tavily": "TAVILY_API_KEY"}


class SearchConfig(Table):
    service: Annotated[Literal["provider", "searxng", "brave", "tavily"], Word] = "provider"
    url: Annotated[str, web_address("http://localhost:8888", "http", "https")] | None = None
    api_key_env: Text | None = None

    @property
    def key_variable(self) -> str | None:
        return self.api_key_env or KEY_VARIABLES.get(self.service)


def check_search(
    search: SearchConfig, env: Mapping[str, str], problems: Problems, *, need_key: bool
) -> None:
    if problems.concern("search"):
        return
    if search.service == "searxng" and not search.url:
        problems.add("search.url", 'Name your SearXNG, such as url = "http://localhost:8888".')
    if need_key and search.key_variable and search.key_variable not in env:
        problems.add(
            "search.api_key_env",
            f"The search key is missing. Set {masked(search.key_variable)} in .env or the "
            "environment.",
        )
