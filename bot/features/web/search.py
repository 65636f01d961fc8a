"""Asks the search service that `[search]` names."""

from collections.abc import Callable
from dataclasses import dataclass, field
from json import loads
from typing import Any, Protocol, runtime_checkable

import aiohttp

from bot.base.refusal import Refusal
from bot.config.search import SearchConfig
from bot.features.web.download import MAX_SECONDS, UNREACHABLE, read_body
from bot.kernel.job import Job
from bot.runtimes.protocol import RuntimeFailure, Usage, WebResult

MAX_RESULTS = 8


@dataclass(frozen=True)
class _Request:
    method: str
    path: str
    params: dict[str, str] | None = None
    json: dict[str, Any] | None = None
    headers: dict[str, str] = field(default_factory=dict)


@dataclass(frozen=True)
class _Service:
    url: str
    request: Callable[[str, str], _Request]
    """Builds the request from the query and the key."""
    results: Callable[[Any], list[dict[str, str]]]
    """Finds the results in the answer. Each has a `title` and a `url`."""
    summary_key: str
    if_refused: str = "An owner should check the key that `search.api_key_env` names."


SERVICES = {
    "searxng": _Service(
        "",
        lambda query, key: _Request("GET", "/search", params={"q": query, "format": "json"}),
        lambda answer: answer["results"],
        "content",
        "Its admin must add json to `search.formats` in SearXNG's settings.",
    ),
    "brave": _Service(
        "https://api.search.brave.com",
        lambda query, key: _Request(
            "GET",
            "/res/v1/web/search",
            params={"q": query, "count": str(MAX_RESULTS), "text_decorations": "false"},
            headers={"X-Subscription-Token": key, "Accept": "application/json"},
        ),
        # With no results, Brave leaves out the whole section.
        lambda answer: answer.get("web", {}).get("results", []),
        "description",
    ),
    "tavily": _Service(
        "https://api.tavily.com",
        lambda query, key: _Request(
            "POST",
            "/search",
            json={"query": query, "max_results": MAX_RESULTS},
            headers={"Authorization": f"Bearer {key}"},
        ),
        lambda answer: answer["results"],
        "content",
    ),
}


@runtime_checkable
class _SearchingRuntime(Protocol):
    async def search_web(self, query: str, model: str) -> tuple[str, list[WebResult], Usage]: ...


async def search(job: Job, query: str) -> tuple[str, list[WebResult]]:
    """A summary, which only a model's provider gives, and the best results."""
    config = job.roost.config
    if config.search and config.search.service != "provider":
        return "", await _ask_service(config.search, config.search_key or "", query)
    runtime = job.runtime
    if not isinstance(runtime, _SearchingRuntime) or not job.turn.model:
        raise Refusal(
            "This runtime cannot use the provider's search. An owner can change [search]."
        )
    try:
        summary, results, usage = await runtime.search_web(query, job.turn.model)
    except RuntimeFailure as failure:
        raise Refusal(str(failure), UNREACHABLE) from None
    job.count_usage(usage)
    return summary, results[:MAX_RESULTS]


async def _ask_service(settings: SearchConfig, key: str, query: str) -> list[WebResult]:
    """The best results, or a `Refusal`. An owner chose the service, so it may be a private host."""
    service = SERVICES[settings.service]
    request = service.request(query, key)
    url = (settings.url or service.url).rstrip("/").removesuffix(request.path) + request.path
    timeout = aiohttp.ClientTimeout(MAX_SECONDS)
    try:
        async with (
            aiohttp.ClientSession(headers=request.headers, timeout=timeout, trust_env=True) as http,
            http.request(
                request.method, url, params=request.params, json=request.json, allow_redirects=False
            ) as response,
        ):
            if response.status != 200:
                fix = service.if_refused if response.status in (401, 403, 422) else "Try later."
                raise Refusal(
                    f"The search service answered HTTP {response.status}. {fix}", UNREACHABLE
                )
            found = service.results(loads(await read_body(response)))
        return [
            WebResult(
                url=each["url"], title=each["title"], summary=each.get(service.summary_key) or ""
            )
            for each in found[:MAX_RESULTS]
        ]
    except (aiohttp.ClientError, TimeoutError):
        raise Refusal("The search service could not be reached. Try later.", UNREACHABLE) from None
    except (AttributeError, KeyError, TypeError, ValueError):
        raise Refusal(
            f"That did not answer as {settings.service} does. An owner should check `search.url`.",
            UNREACHABLE,
        ) from None
