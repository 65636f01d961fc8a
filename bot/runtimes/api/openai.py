"""OpenAI's Responses API, and the chat completions that other servers have copied."""

import re
from typing import Any

from openai import AsyncOpenAI, OpenAIError
from openai.resources.chat import AsyncCompletions
from pydantic_ai.models import Model
from pydantic_ai.models import openai as models
from pydantic_ai.profiles.openai import OpenAIModelProfile
from pydantic_ai.providers.openai import OpenAIProvider
from pydantic_ai.settings import ModelSettings

from bot.runtimes.api.provider import NO_KEY, TIMEOUT, Provider
from bot.runtimes.protocol import Turn
from bot.runtimes.setup import Setup

URL = "https://api.openai.com/v1"
NOT_FOR_CHAT = re.compile(r"embed|moderation|tts|whisper|transcribe|realtime|dall-e|image|sora")
PLAIN_SERVER = OpenAIModelProfile(
    context_window=None,
    json_schema_transformer=None,
    openai_supports_strict_tool_definition=False,
)
"""A model's name says nothing of how another server runs it."""


class OpenAI(Provider):
    sdk_error = OpenAIError

    def __init__(self, setup: Setup) -> None:
        self._client = AsyncOpenAI(
            base_url=setup.base_url or URL,
            api_key=setup.api_key or NO_KEY,
            timeout=TIMEOUT,
            max_retries=0,
        )
        # The SDK has no option to ignore the environment, which may describe another account.
        self._client.organization = self._client.project = self._client.admin_api_key = None
        self._client._custom_headers = {}
        super().__init__(setup)

    def settings(self, turn: Turn) -> ModelSettings:
        return super().settings(turn) | models.OpenAIResponsesModelSettings(
            openai_store=False, openai_prompt_cache_key=turn.session_id
        )

    def _build(self, name: str) -> Model:
        _ = self._client.responses
        return models.OpenAIResponsesModel(
            name, provider=OpenAIProvider(openai_client=self._client)
        )

    async def _names(self) -> list[str]:
        names = [model.id async for model in self._client.models.list()]
        return sorted(name for name in names if not NOT_FOR_CHAT.search(name))

    async def close(self) -> None:
        await self._client.close()


class Compatible(OpenAI):
    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        self._client.chat.completions = _Completions(self._client)  # type: ignore[misc]

    def settings(self, turn: Turn) -> ModelSettings:
        return ModelSettings(extra_body={"reasoning_effort": turn.effort} if turn.effort else None)

    def _build(self, name: str) -> Model:
        provider = OpenAIProvider(openai_client=self._client)
        return models.OpenAIChatModel(name, provider=provider, profile=PLAIN_SERVER)

    def _efforts(self, name: str) -> tuple[str, ...]:
        return ("low", "medium", "high")


class _Completions(AsyncCompletions):
    async def create(self, *, messages: Any, extra_body: Any = None, **options: Any) -> Any:
        """Send history and tools as they are. The SDK's walk over them would double the cost."""
        body = {**(extra_body or {}), "messages": messages}
        if tools := options.pop("tools", None):
            body["tools"] = tools
        return await super().create(messages=(), extra_body=body, **options)
