"""Estimates what tokens cost, from the price list that is installed with genai-prices.

The list is large, so it loads at its first use. Nothing here fetches a newer one.
"""

from datetime import datetime
from typing import NamedTuple

from bot.config.models import AgentConfig
from bot.config.problems import Problems, masked
from bot.runtimes.protocol import Usage

VENDORS = {"claude": "anthropic", "codex": "openai"}
"""Whose models a coding runtime uses."""
ANY_SERVER = "openai-compatible"


class Model(NamedTuple):
    provider: str | None
    name: str | None
    base_url: str | None = None

    @property
    def has_price(self) -> bool:
        return self.cost(Usage(input_tokens=1, output_tokens=1)) is not None

    def cost(self, usage: Usage, at: datetime | None = None) -> float | None:
        """The dollars that one request cost, or None if the price is unknown."""
        if not self.provider or not self.name:
            return None
        import genai_prices

        cached = min(usage.cached_tokens, usage.input_tokens)
        tokens = genai_prices.Usage(
            input_tokens=usage.input_tokens,
            cache_read_tokens=cached,
            cache_write_tokens=min(usage.cache_write_tokens, usage.input_tokens - cached),
            output_tokens=usage.output_tokens,
        )
        try:
            if self.provider == ANY_SERVER:
                # Only its address says who charges for it. By name, it would pass for OpenAI.
                price = genai_prices.calc_price(
                    tokens,
                    self.name,
                    provider_api_url=self.base_url or "unknown",
                    genai_request_timestamp=at,
                )
            else:
                price = genai_prices.calc_price(
                    tokens, self.name, provider_id=self.provider, genai_request_timestamp=at
                )
        except (LookupError, ValueError):
            return None
        return float(price.total_price)


def model_of(agent: AgentConfig, runtime: str, name: str | None) -> Model:
    """The model that a runtime reaches under this name."""
    if runtime in VENDORS:
        return Model(VENDORS[runtime], name)
    if runtime == "demo":
        return Model(None, name)
    if runtime == "opencode" and name:
        name = name.removeprefix(f"{agent.provider}/")
    return Model(agent.provider, name, agent.base_url)


def spender_of(usage: Usage, agent: AgentConfig, usual: Model) -> Model:
    """The model that spent these tokens. Unless they name another, it is the `usual` one."""
    named = usual._replace(
        provider=usage.provider or usual.provider, name=usage.model or usual.name
    )
    fallback = _fallback_of(agent)
    return fallback if fallback and named != usual and named[:2] == fallback[:2] else named


def check_prices(agent: AgentConfig, at: str, problems: Problems) -> None:
    """Report each configured model whose spending `daily_dollars` could not count."""
    if not agent.daily_dollars or problems.concern(f"{at}.model", f"{at}.fallback"):
        return
    models = [model_of(agent, agent.runtime, name) for name in (agent.model, *agent.models)]
    for model in dict.fromkeys(filter(None, [*models, _fallback_of(agent)])):
        if not model.has_price:
            which = f'"{masked(model.name)}"' if model.name else "the runtime's default model"
            problems.add(
                f"{at}.daily_dollars",
                f"The price of {which} is unknown, so this limit could not hold. Use daily_tokens "
                "instead, name a model with a known price, or upgrade the genai-prices package.",
            )


def _fallback_of(agent: AgentConfig) -> Model | None:
    fallback = agent.fallback
    return Model(fallback.provider, fallback.model, fallback.base_url) if fallback else None
