"""The providers that the OpenAI SDK reaches, over the Responses API or chat completions."""

import re
from abc import abstractmethod
from collections.abc import Callable
from typing import ClassVar, cast

from openai import AsyncAzureOpenAI, AsyncOpenAI, OpenAIError, omit
from openai.types import ReasoningEffort
from pydantic_ai import providers
from pydantic_ai.models import Model
from pydantic_ai.models.ollama import OllamaModel
from pydantic_ai.models.openai import (
    OpenAIChatModel,
    OpenAIResponsesModel,
    OpenAIResponsesModelSettings,
)
from pydantic_ai.profiles.openai import OpenAIModelProfile
from pydantic_ai.providers.azure import AzureProvider
from pydantic_ai.providers.ollama import OllamaProvider
from pydantic_ai.providers.openai import OpenAIProvider
from pydantic_ai.settings import ModelSettings

from bot.runtimes.api.failures import mentions
from bot.runtimes.api.providers.base import (
    NO_KEY,
    TIMEOUT,
    Provider,
    knows_thinking,
    override_ambient_headers,
)
from bot.runtimes.api.providers.chat_streams import StreamMendingClient
from bot.runtimes.setup import Setup

NOT_FOR_CHAT = re.compile(r"embed|moderation|tts|whisper|transcribe|realtime|dall-e|image|sora")
PLAIN_SERVER = OpenAIModelProfile(
    context_window=None,
    json_schema_transformer=None,
    openai_supports_strict_tool_definition=False,
    openai_chat_function_tools_require_reasoning_off=False,
)
"""Turns off what pydantic-ai infers from a model's name, which need not hold on another server."""
HOSTED_URLS = {
    "cerebras": "https://api.cerebras.ai/v1",
    "deepseek": "https://api.deepseek.com",
    "fireworks": "https://api.fireworks.ai/inference/v1",
    "together": "https://api.together.xyz/v1",
}


class OpenAISdkProvider(Provider):
    """The base of every provider that is reached through the OpenAI SDK."""

    sdk_errors = (OpenAIError,)
    default_url: ClassVar[str] = "https://api.openai.com/v1"

    def __init__(self, setup: Setup) -> None:
        super().__init__(setup)
        key = setup.api_key or NO_KEY
        own = {"authorization": f"Bearer {key}"}
        self._client = AsyncOpenAI(
            base_url=self._url(),
            api_key=key,
            timeout=TIMEOUT,
            max_retries=0,
            default_headers=override_ambient_headers("OPENAI_CUSTOM_HEADERS", own, omit),
            http_client=StreamMendingClient(follow_redirects=True),
        )
        # The SDK fills these in from the environment.
        self._client.organization = None
        self._client.project = None
        self._client.admin_api_key = None

    def warm(self) -> None:
        super().warm()
        _ = self._client.models, self._client.chat.completions
        # This part of the SDK is large, and most chat completions servers never need it.
        if not self.is_chat_completions(self._build_model("warm-up")):
            _ = self._client.responses

    def is_chat_completions(self, model: Model) -> bool:
        return isinstance(model, OpenAIChatModel)

    def _url(self) -> str:
        return self.setup.base_url or self.default_url

    def _responses_settings(
        self, model: Model, effort: str | None, session_id: str
    ) -> ModelSettings:
        settings = self._thinking(effort)
        own = OpenAIResponsesModelSettings(openai_store=False, openai_prompt_cache_key=session_id)
        if effort and not knows_thinking(model):
            # A deployment or a gateway's alias can have any name, so let the server decide.
            del settings["thinking"]
            own["openai_reasoning_effort"] = cast(ReasoningEffort, effort)
        return settings | own

    async def _list_models(self) -> list[str]:
        names = [model.id async for model in self._client.models.list()]
        return sorted(name for name in names if not NOT_FOR_CHAT.search(name))

    async def close(self) -> None:
        await self._client.close()


class OpenAI(OpenAISdkProvider):
    """OpenAI itself, or a gateway that speaks its Responses API."""

    def settings(self, model: Model, effort: str | None, session_id: str) -> ModelSettings:
        return self._responses_settings(model, effort, session_id)

    def _build_model(self, name: str) -> Model:
        return OpenAIResponsesModel(name, provider=OpenAIProvider(openai_client=self._client))


class _EitherApi(OpenAISdkProvider):
    """A server on which some models are reached through Responses, and others are not."""

    def settings(self, model: Model, effort: str | None, session_id: str) -> ModelSettings:
        if not self.is_chat_completions(model):
            return self._responses_settings(model, effort, session_id)
        if _takes_tools_only_through_responses(model.model_name):
            effort = "none"  # On chat completions, these take tools only without reasoning.
        return _effort_as_typed(effort)

    def other_model(self, model: Model, error: Exception) -> Model | None:
        """Try chat completions when the server turns out to have no Responses for the model."""
        status = getattr(error, "status_code", None)
        lacks_route = status in (404, 405, 501) or mentions(error, "operation is unsupported")
        if isinstance(model, OpenAIResponsesModel) and lacks_route:
            return self._chat_model(model.model_name)
        return None

    @abstractmethod
    def _chat_model(self, name: str) -> Model: ...


class OpenAICompatible(_EitherApi):
    """Any server that speaks chat completions, such as a gateway, llama.cpp or vLLM."""

    may_be_local = True

    def _build_model(self, name: str) -> Model:
        if _takes_tools_only_through_responses(name):
            return OpenAIResponsesModel(name, provider=OpenAIProvider(openai_client=self._client))
        return self._chat_model(name)

    def _chat_model(self, name: str) -> Model:
        provider = OpenAIProvider(openai_client=self._client)
        # OpenAI's reasoning models refuse `max_tokens`, and some servers know nothing else.
        is_openai = bool((OpenAIProvider.model_profile(name) or {}).get("supports_thinking"))
        limit = OpenAIModelProfile(openai_chat_supports_max_completion_tokens=is_openai)
        return OpenAIChatModel(name, provider=provider, profile=PLAIN_SERVER | limit)

    def _efforts(self, name: str) -> tuple[str, ...]:
        return ("low", "medium", "high")


class Azure(_EitherApi):
    """An Azure OpenAI or AI Foundry resource, through its v1 API. A model is a deployment."""

    def _url(self) -> str:
        endpoint = (self.setup.base_url or "").partition("/openai")[0].rstrip("/")
        return f"{endpoint}/openai/v1"

    def _build_model(self, name: str) -> Model:
        return OpenAIResponsesModel(name, provider=self._provider())

    def _chat_model(self, name: str) -> Model:
        return OpenAIChatModel(name, provider=self._provider())

    def _provider(self) -> AzureProvider:
        # The v1 API takes the plain client, as pydantic-ai's own Azure provider gives it.
        return AzureProvider(openai_client=cast(AsyncAzureOpenAI, self._client))


class Ollama(OpenAISdkProvider):
    """Ollama, on this machine unless `base_url` says otherwise."""

    default_url = "http://localhost:11434/v1"
    may_be_local = True

    def _url(self) -> str:
        return super()._url().rstrip("/").removesuffix("/v1") + "/v1"

    def settings(self, model: Model, effort: str | None, session_id: str) -> ModelSettings:
        return _effort_as_typed(effort)

    def _build_model(self, name: str) -> Model:
        provider = OllamaProvider(openai_client=self._client)
        return OllamaModel(name, provider=provider, profile=OpenAIModelProfile(context_window=None))

    def _efforts(self, name: str) -> tuple[str, ...]:
        return ("low", "medium", "high")


class HostedChat(OpenAISdkProvider):
    """A service for which pydantic-ai has a provider of the same name, over chat completions."""

    def _url(self) -> str:
        return self.setup.base_url or HOSTED_URLS[str(self.setup.provider)]

    def _build_model(self, name: str) -> Model:
        build = cast(
            Callable[..., providers.Provider[AsyncOpenAI]],
            providers.infer_provider_class(str(self.setup.provider)),
        )
        return OpenAIChatModel(name, provider=build(openai_client=self._client))


def _takes_tools_only_through_responses(name: str) -> bool:
    profile = OpenAIProvider.model_profile(name) or {}
    return bool(profile.get("openai_chat_function_tools_require_reasoning_off"))


def _effort_as_typed(effort: str | None) -> ModelSettings:
    """Pass the effort on unchecked, since each server has its own words for it."""
    return ModelSettings(extra_body={"reasoning_effort": effort}) if effort else ModelSettings()
