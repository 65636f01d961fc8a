"""What the providers have in common. Each lives in its own module, as each SDK is slow to load."""

import asyncio
import logging
from abc import ABC, abstractmethod
from typing import cast, get_args

import httpx2
from pydantic_ai.models import Model
from pydantic_ai.settings import ModelSettings, ThinkingEffort

from bot.runtimes.protocol import ModelChoice, RuntimeFailure, Turn
from bot.runtimes.setup import Setup

log = logging.getLogger(__name__)

NO_KEY = "none"
"""Given no key, an SDK would take one from the environment."""
TIMEOUT = httpx2.Timeout(None, connect=10)
"""A stalled answer is for the run to time out."""
CATALOGUE_SECONDS = 10
EFFORTS: tuple[str, ...] = get_args(ThinkingEffort)


class Provider(ABC):
    """Built on a thread, so that what its SDK loads on first use is loaded there."""

    sdk_error: type[Exception]

    def __init__(self, setup: Setup) -> None:
        self.setup = setup
        self.summarises = True
        """Asks for readable reasoning. OpenAI refuses that to an unverified organisation."""
        self._models: dict[str, Model] = {}
        _ = self._build("warm-up").profile

    def model(self, name: str) -> Model:
        if name not in self._models:
            self._models[name] = self._build(name)
        return self._models[name]

    def settings(self, turn: Turn) -> ModelSettings:
        settings = ModelSettings(thinking_summary=True) if self.summarises else ModelSettings()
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
        try:
            async with asyncio.timeout(CATALOGUE_SECONDS):
                names = await self._names()
        except (self.sdk_error, TimeoutError) as error:
            log.warning("The models could not be listed (%s)", type(error).__name__)
            return []
        return [ModelChoice(id=name, efforts=self._efforts(name)) for name in names]

    def _efforts(self, name: str) -> tuple[str, ...]:
        return EFFORTS if self.model(name).profile.get("supports_thinking") else ()

    @abstractmethod
    def _build(self, name: str) -> Model: ...

    @abstractmethod
    async def _names(self) -> list[str]: ...

    @abstractmethod
    async def close(self) -> None: ...
