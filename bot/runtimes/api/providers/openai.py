"""OpenAI's Responses API, and the chat completions API that other servers have copied."""

import re

from openai import AsyncOpenAI, OpenAIError, omit
from pydantic_ai.models import Model
from pydantic_ai.models.openai import (
    OpenAIChatModel,
    OpenAIResponsesModel,
    OpenAIResponsesModelSettings,
)
from pydantic_ai.profiles.openai import OpenAIModelProfile
from pydantic_ai.providers.openai import OpenAIProvider
from pydantic_ai.settings import ModelSettings

from bot.runtimes.api.providers.base import NO_KEY, TIMEOUT, Provider, override_ambient_headers
from bot.runtimes.protocol import Turn
from bot.runtimes.setup import Setup

URL = "https://api.openai.com/v1"
NOT_FOR_CHAT = re.compile(r"embed|moderation|tts|whisper|transcribe|realtime|dall-e|image|sora")
PLAIN_SERVER = OpenAIModelProfile(
    context_window=None,
    json_schema_transformer=None,
    openai_supports_strict_tool_definition=False,
)
"""Turns off what pydantic-ai infers from a model's name, which need not hold on another server."""


class OpenAISdkProvider(Provider):
    """The base of every provider that is reached through the OpenAI SDK."""

    sdk_error = OpenAIError

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        key = setup.api_key or NO_KEY
        own = {"authorization": f"Bearer {key}"}
        self._client = AsyncOpenAI(
            base_url=setup.base_url or URL,
            api_key=key,
            timeout=TIMEOUT,
            max_retries=0,
            default_headers=override_ambient_headers("OPENAI_CUSTOM_HEADERS", own, omit),
        )
        # The SDK fills these in from the environment.
        self._client.organization = None
        self._client.project = None
        self._client.admin_api_key = None

    def warm(self) -> None:
        super().warm()
        _ = self._client.models

    async def _list_models(self) -> list[str]:
        names = [model.id async for model in self._client.models.list()]
        return sorted(name for name in names if not NOT_FOR_CHAT.search(name))

    async def close(self) -> None:
        await self._client.close()


class OpenAI(OpenAISdkProvider):
    """OpenAI itself, or a gateway that speaks its Responses API."""

    def warm(self) -> None:
        super().warm()
        _ = self._client.responses

    def settings(self, turn: Turn) -> ModelSettings:
        return super().settings(turn) | OpenAIResponsesModelSettings(
            openai_store=False, openai_prompt_cache_key=turn.session_id
        )

    def _build_model(self, name: str) -> Model:
        return OpenAIResponsesModel(name, provider=OpenAIProvider(openai_client=self._client))


class OpenAICompatible(OpenAISdkProvider):
    """Any server that speaks chat completions."""

    def warm(self) -> None:
        super().warm()
        _ = self._client.chat.completions

    def settings(self, turn: Turn) -> ModelSettings:
        """Pass the effort on as typed, since each server has its own words for it."""
        return ModelSettings(extra_body={"reasoning_effort": turn.effort} if turn.effort else None)

    def _build_model(self, name: str) -> Model:
        provider = OpenAIProvider(openai_client=self._client)
        return OpenAIChatModel(name, provider=provider, profile=PLAIN_SERVER)

    def _efforts(self, name: str) -> tuple[str, ...]:
        return ("low", "medium", "high")
