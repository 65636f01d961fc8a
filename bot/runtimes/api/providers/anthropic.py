"""Anthropic's Messages API."""

from anthropic import AnthropicError, AsyncAnthropic, omit
from pydantic_ai.models import Model
from pydantic_ai.models.anthropic import AnthropicModel
from pydantic_ai.providers.anthropic import AnthropicProvider
from pydantic_ai.settings import ModelSettings

from bot.runtimes.api.providers.base import NO_KEY, TIMEOUT, Provider, override_ambient_headers
from bot.runtimes.setup import Setup

URL = "https://api.anthropic.com"
API_VERSION = "2023-06-01"


class Anthropic(Provider):
    """Anthropic itself, or a gateway that speaks its Messages API."""

    sdk_errors = (AnthropicError,)

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        key = setup.api_key or NO_KEY
        own = {"x-api-key": key, "anthropic-version": API_VERSION}
        self._client = AsyncAnthropic(
            # The SDK adds /v1 itself.
            base_url=(setup.base_url or URL).rstrip("/").removesuffix("/v1"),
            api_key=key,
            timeout=TIMEOUT,
            max_retries=0,
            default_headers=override_ambient_headers("ANTHROPIC_CUSTOM_HEADERS", own, omit),
        )

    def warm(self) -> None:
        super().warm()
        _ = self._client.beta.messages, self._client.models

    def settings(self, model: Model, effort: str | None, session_id: str) -> ModelSettings:
        return self._thinking(effort) | ModelSettings(cache=True)

    def _build_model(self, name: str) -> Model:
        return AnthropicModel(name, provider=AnthropicProvider(anthropic_client=self._client))

    async def _list_models(self) -> list[str]:
        return [model.id async for model in self._client.models.list()]

    async def close(self) -> None:
        await self._client.close()
