"""What Roost needs of a provider: pydantic-ai models, their settings, and a list of them."""

import asyncio
import json
import logging
import os
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping
from typing import Any, ClassVar, cast, get_args

import httpx2
from pydantic_ai.models import Model
from pydantic_ai.settings import ModelSettings, ThinkingEffort
from pydantic_ai.tools import ToolDefinition

from bot.runtimes.protocol import ModelChoice, RuntimeFailure
from bot.runtimes.setup import Setup

log = logging.getLogger(__name__)

NO_KEY = "none"
"""Stands in for a missing key. Given none, an SDK would take one from the environment."""
CONNECT_SECONDS = 10
TIMEOUT = httpx2.Timeout(None, connect=CONNECT_SECONDS)
"""Limits only the time to connect. The run itself times out an answer that stalls."""
FIRST_BYTE_SECONDS = 120
SLOW_FIRST_BYTE_SECONDS = 300
"""For a model that may have to load, read slowly or reason at length before it sends anything."""
LONG_EFFORTS = ("high", "xhigh", "max")
CATALOGUE_SECONDS = 10
EFFORTS: tuple[str, ...] = get_args(ThinkingEffort)


class Provider(ABC):
    """One agent's connection to a model service.

    It takes its key and address from `Setup` alone, never from the environment, which may describe
    another account. Its SDK must not retry: `ModelCaller` does, and tells the user.
    """

    sdk_errors: ClassVar[tuple[type[Exception], ...]]
    """What the SDK raises where pydantic-ai does not put its own error in its place."""
    may_be_local: ClassVar[bool] = False

    def __init__(self, setup: Setup) -> None:
        self.setup = setup
        self.asks_for_summaries = True
        """Whether to ask for readable reasoning, which OpenAI denies an unverified organisation."""
        self.reason_in_content: set[str] = set()
        """The models whose last answer began with reasoning that the server had not separated."""
        self.want_reasoning_back: set[str] = set()
        """The models that refuse their earlier messages without `reasoning_content`."""
        self._models: dict[str, Model] = {}
        self._refused_tools: set[str] = set()

    def warm(self) -> None:
        """Load what the libraries import on first use, so that no turn does it on the loop."""
        _ = self._build_model("warm-up").profile

    def model(self, name: str) -> Model:
        if name not in self._models:
            self._models[name] = self._build_model(name)
        return self._models[name]

    def settings(self, model: Model, effort: str | None, session_id: str) -> ModelSettings:
        """The settings for a request. Raises `RuntimeFailure` for an unknown effort."""
        return self._thinking(effort)

    def first_byte_seconds(self, effort: str | None) -> float | None:
        """How long an answer may take to begin. None leaves that to the run's own deadline."""
        if not (self.may_be_local or effort in LONG_EFFORTS):
            return FIRST_BYTE_SECONDS
        # With no other model to turn to, starting a slow one again would only lose its work.
        return SLOW_FIRST_BYTE_SECONDS if self.setup.fallback else None

    def is_chat_completions(self, model: Model) -> bool:
        """Whether a model is reached over the API of local servers, and may have their faults."""
        return False

    def other_model(self, model: Model, error: Exception) -> Model | None:
        """The same model over another API, if this error says that it is worth trying."""
        return None

    def remember(self, name: str, model: Model, refused: Iterable[ToolDefinition]) -> None:
        """Note that a request has worked through this model, once these tools were left out."""
        self._models[name] = model
        self._refused_tools.update(map(_fingerprint, refused))

    def has_refused(self, tool: ToolDefinition) -> bool:
        return bool(self._refused_tools) and _fingerprint(tool) in self._refused_tools

    async def catalogue(self) -> list[ModelChoice]:
        """The service's chat models, or none if it does not list them in time."""
        failures: tuple[type[Exception], ...] = (*self.sdk_errors, TimeoutError)
        try:
            async with asyncio.timeout(CATALOGUE_SECONDS):
                names = await self._list_models()
        except failures as error:
            log.warning("The models could not be listed (%s)", type(error).__name__)
            return []
        return [ModelChoice(id=name, efforts=self._efforts(name)) for name in names]

    def _thinking(self, effort: str | None) -> ModelSettings:
        settings = ModelSettings()
        if self.asks_for_summaries:
            settings["thinking_summary"] = True
        if effort in EFFORTS:
            settings["thinking"] = cast(ThinkingEffort, effort)
        elif effort == "none":
            settings["thinking"] = False
        elif effort:
            raise RuntimeFailure(
                f"This model has no such effort. Set `effort` to none, {', '.join(EFFORTS)}."
            )
        return settings

    def _efforts(self, name: str) -> tuple[str, ...]:
        return EFFORTS if self.model(name).profile.get("supports_thinking") else ()

    @abstractmethod
    def _build_model(self, name: str) -> Model: ...

    @abstractmethod
    async def _list_models(self) -> list[str]: ...

    @abstractmethod
    async def close(self) -> None: ...


def knows_thinking(model: Model) -> bool:
    """Whether pydantic-ai can tell from a model's name that it reasons. If not, it drops effort."""
    profile = model.profile
    return bool(profile.get("supports_thinking") or profile.get("thinking_always_enabled"))


def override_ambient_headers(variable: str, own: Mapping[str, str], omit: object) -> dict[str, Any]:
    """Default headers for an SDK that undo those it reads from an environment variable.

    The OpenAI and Anthropic SDKs send each `Name: value` line of theirs to any server, though it
    may hold another account's key. Each such header gets its value in `own`, whose names are in
    lower case, or else the SDK's `omit` marker.
    """
    lines = os.environ.get(variable, "").split("\n")
    names = [line.partition(":")[0].strip() for line in lines if ":" in line]
    return {name: own.get(name.lower(), omit) for name in names}


def _fingerprint(tool: ToolDefinition) -> str:
    return json.dumps([tool.name, tool.parameters_json_schema])
