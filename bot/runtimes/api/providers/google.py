"""Google's Gemini API."""

import httpx2
from google.genai.errors import APIError
from google.genai.types import HttpRetryOptions
from pydantic_ai.models import Model
from pydantic_ai.models.google import GoogleModel
from pydantic_ai.providers.google import GoogleProvider

from bot.runtimes.api.providers.base import NO_KEY, TIMEOUT, Provider
from bot.runtimes.setup import Setup

URL = "https://generativelanguage.googleapis.com"


class Google(Provider):
    sdk_errors = (APIError, httpx2.HTTPError)

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        self._http = httpx2.AsyncClient(timeout=TIMEOUT)
        self._provider = GoogleProvider(
            # The SDK adds the API's version itself.
            base_url=(setup.base_url or URL).rstrip("/").removesuffix("/v1beta"),
            api_key=setup.api_key or NO_KEY,
            http_client=self._http,
            retry_options=HttpRetryOptions(attempts=1),
        )

    def _build_model(self, name: str) -> Model:
        return GoogleModel(name, provider=self._provider)

    async def _list_models(self) -> list[str]:
        return [
            model.name.removeprefix("models/")
            async for model in await self._provider.client.aio.models.list()
            if model.name and "generateContent" in (model.supported_actions or ())
        ]

    async def close(self) -> None:
        self._provider.client.close()
        await self._http.aclose()
