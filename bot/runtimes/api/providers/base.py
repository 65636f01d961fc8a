"""What Roost needs of a provider: pydantic-ai models, their settings, and a list of them."""

import asyncio
import logging
import os
from abc import ABC, abstractmethod
from collections.abc import Mapping
from typing import Any, ClassVar, cast, get_args

import httpx2
from pydantic_ai.models import Model
from pydantic_ai.settings import ModelSettings, ThinkingEffort

from bot.runtimes.protocol import ModelChoice, RuntimeFailure, Turn
from bot.runtimes.setup import Setup

log = logging.getLogger(__name__)

NO_KEY = "none"
"""Stands in for a missing key. Given none, an SDK would take one from the environment."""
TIMEOUT = httpx2.Timeout(None, connect=10)
"""Limits only the time to connect. The run itself times out an answer that stalls."""
CATALOGUE_SECONDS = 10
EFFORTS: tuple[str, ...] = get_args(ThinkingEffort)


class Provider(ABC):
    """One agent's connection to a model service.

    It takes its key and address from `Setup` alone, never from the environment, which may describe
    another account. Its SDK must not retry: `ModelCaller` does, and tells the user.
    """

    sdk_error: ClassVar[type[Exception]]
    """What the SDK raises when the models cannot be listed."""

    def __init__(self, setup: Setup) -> None:
        self.setup = setup
        self.asks_for_summaries = True
        """Whether to ask for readable reasoning, which OpenAI denies an unverified organisation."""
        self._models: dict[str, Model] = {}

    def warm(self) -> None:
        """Load what the libraries import on first use, so that no turn does it on the loop."""
        _ = self._build_model("warm-up").profile

    def model(self, name: str) -> Model:
        if name not in self._models:
            self._models[name] = self._build_model(name)
        return self._models[name]

    def settings(self, turn: Turn) -> ModelSettings:
        """The settings for a turn's requests. Raises `RuntimeFailure` for an unknown effort."""
        settings = ModelSettings()
        if self.asks_for_summaries:
            settings["thinking_summary"] = True
        if turn.effort in EFFORTS:
            settings["thinking"] = cast(ThinkingEffort, turn.effort)
        elif turn.effort == "none":
            settings["thinking"] = False
        elif turn.effort:
            raise RuntimeFailure(
                f"This model has no such effort. Set `effort` to none, {', '.join(EFFORTS)}."
            )
        return settings

    async def catalogue(self) -> list[ModelChoice]:
        """The service's chat models, or none if it does not list them in time."""
        try:
            async with asyncio.timeout(CATALOGUE_SECONDS):
                names = await self._list_models()
        except (self.sdk_error, TimeoutError) as error:
            log.warning("The models could not be listed (%s)", type(error).__name__)
            return []
        return [ModelChoice(id=name, efforts=self._efforts(name)) for name in names]

    def _efforts(self, name: str) -> tuple[str, ...]:
        return EFFORTS if self.model(name).profile.get("supports_thinking") else ()

    @abstractmethod
    def _build_model(self, name: str) -> Model: ...

    @abstractmethod
    async def _list_models(self) -> list[str]: ...

    @abstractmethod
    async def close(self) -> None: ...


def override_ambient_headers(variable: str, own: Mapping[str, str], omit: object) -> dict[str, Any]:
    """Default headers for an SDK that undo those it reads from an environment variable.

    The OpenAI and Anthropic SDKs send each `Name: value` line of theirs to any server, though it
    may hold another account's key. Each such header gets its value in `own`, whose names are in
    lower case, or else the SDK's `omit` marker.
    """
    lines = os.environ.get(variable, "").split("\n")
    names = [line.partition(":")[0].strip() for line in lines if ":" in line]
    return {name: own.get(name.lower(), omit) for name in names}
