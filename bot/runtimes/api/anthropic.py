"""Anthropic's Messages API."""

from anthropic import AnthropicError, AsyncAnthropic
from pydantic_ai.models import Model
from pydantic_ai.models.anthropic import AnthropicModel
from pydantic_ai.providers.anthropic import AnthropicProvider
from pydantic_ai.settings import ModelSettings

from bot.runtimes.api.provider import NO_KEY, TIMEOUT, Provider
from bot.runtimes.protocol import Turn
from bot.runtimes.setup import Setup

URL = "https://api.anthropic.com"


class Anthropic(Provider):
    sdk_error = AnthropicError

    def __init__(self, setup: Setup) -> None:
        self._client = AsyncAnthropic(
            # The SDK adds /v1 itself.
            base_url=(setup.base_url or URL).rstrip("/").removesuffix("/v1"),
            api_key=setup.api_key or NO_KEY,
            timeout=TIMEOUT,
            max_retries=0,
        )
        # The SDK has no option to ignore ANTHROPIC_CUSTOM_HEADERS, which may hold another's key.
        self._client._custom_headers = {}
        _ = self._client.beta.messages
        super().__init__(setup)

    def settings(self, turn: Turn) -> ModelSettings:
        return super().settings(turn) | ModelSettings(cache=True)

    def _build(self, name: str) -> Model:
        return AnthropicModel(name, provider=AnthropicProvider(anthropic_client=self._client))

    async def _names(self) -> list[str]:
        return [model.id async for model in self._client.models.list()]

    async def close(self) -> None:
        await self._client.close()
