"""The configured provider's client."""

from openai import AsyncOpenAI
from pydantic_ai.models import Model
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider

from bot.runtimes.protocol import ModelChoice
from bot.runtimes.setup import Setup


class Provider:
    def __init__(self, setup: Setup) -> None:
        self._client = AsyncOpenAI(
            base_url=setup.base_url or "https://api.openai.com/v1",
            api_key=setup.api_key or "none",
            max_retries=0,
        )

    def model(self, name: str) -> Model:
        return OpenAIChatModel(name, provider=OpenAIProvider(openai_client=self._client))

    async def catalogue(self) -> list[ModelChoice]:
        return [ModelChoice(id=model.id) async for model in self._client.models.list()]

    async def close(self) -> None:
        await self._client.close()
