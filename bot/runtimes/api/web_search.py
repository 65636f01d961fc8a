"""Searches the web with a provider's own tool, in a request apart from any session."""

from pydantic_ai import exceptions as errors
from pydantic_ai import messages as ai
from pydantic_ai.direct import model_request_stream
from pydantic_ai.models import ModelRequestParameters
from pydantic_ai.native_tools import WebSearchTool

from bot.runtimes.api import failures
from bot.runtimes.api.providers.base import Provider
from bot.runtimes.protocol import RuntimeFailure, Usage, WebResult
from bot.runtimes.surrogates import mend_surrogates

INSTRUCTIONS = "Search the web for the query. Say briefly what you find, citing your sources."


async def search_web(
    provider: Provider, query: str, name: str
) -> tuple[str, list[WebResult], Usage]:
    """The model's summary, the pages that it cited or found, and the tokens that it took."""
    model = provider.model(name)
    if WebSearchTool not in model.profile.get("supported_native_tools", ()):
        raise RuntimeFailure(
            "This model's provider has no web search of its own. Choose another `service` under "
            "`[search]`."
        )
    expected: tuple[type[Exception], ...] = (
        *(errors.AgentRunError, errors.UserError),
        *provider.sdk_errors,
    )
    try:
        async with model_request_stream(
            model,
            [ai.ModelRequest.user_text_prompt(query, instructions=INSTRUCTIONS)],
            model_settings=provider.settings(model, None, "web-search"),
            model_request_parameters=ModelRequestParameters(native_tools=[WebSearchTool()]),
            instrument=False,
        ) as stream:
            async for _ in stream:
                pass
    except expected as error:
        raise failures.explain(error, provider.setup, name) from None
    response = stream.get()
    usage = Usage(
        input_tokens=response.usage.input_tokens,
        cached_tokens=response.usage.cache_read_tokens,
        output_tokens=response.usage.output_tokens,
        provider=provider.setup.provider,
        model=name,
    )
    summary = "".join(part.content for part in response.parts if isinstance(part, ai.TextPart))
    return mend_surrogates(summary), _pages_in(response), usage


def _pages_in(response: ai.ModelResponse) -> list[WebResult]:
    """The cited pages, then any others that the search listed. Never an address from the text."""
    cited: list[WebResult] = []
    listed: list[WebResult] = []
    for part in response.parts:
        if isinstance(part, ai.TextPart):
            cited += [
                WebResult(url=page.url, title=page.title or "", summary=" ".join(page.excerpts))
                for citation in part.citations or ()
                for page in citation.sources
                if isinstance(page, ai.WebCitationSource)
            ]
        elif isinstance(part, ai.NativeToolReturnPart) and isinstance(part.content, list):
            listed += [
                WebResult(url=page["url"], title=page.get("title") or "")
                for page in part.content
                if isinstance(page, dict) and page.get("url")
            ]
    by_url: dict[str, WebResult] = {}
    for result in (*cited, *listed):
        by_url.setdefault(result.url, result)
    return list(by_url.values())
