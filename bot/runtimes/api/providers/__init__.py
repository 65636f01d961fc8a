"""The model providers, one module for each SDK, so that only the SDK in use is imported."""

import importlib
from typing import TYPE_CHECKING

from bot.runtimes.setup import Setup

if TYPE_CHECKING:
    from bot.runtimes.api.providers.base import Provider

CLASSES = {
    "anthropic": ("anthropic", "Anthropic"),
    "openai": ("openai", "OpenAI"),
    "openai-compatible": ("openai", "OpenAICompatible"),
}
"""The module and the class for each value of `provider`."""


def load_provider(setup: Setup) -> "Provider":
    """Import and build the agent's provider. This takes seconds, so call it on a thread."""
    module, name = CLASSES[setup.provider or "openai"]
    provider: Provider = getattr(importlib.import_module(f"{__name__}.{module}"), name)(setup)
    provider.warm()
    return provider
