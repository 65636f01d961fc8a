"""The model providers, one module for each SDK, so that only the SDK in use is imported."""

import gc
import importlib
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from bot.runtimes.protocol import RuntimeFailure
from bot.runtimes.setup import Setup

if TYPE_CHECKING:
    from bot.runtimes.api.providers.base import Provider

CLASSES = {
    "anthropic": ("anthropic", "Anthropic"),
    "azure": ("openai", "Azure"),
    "bedrock": ("bedrock", "Bedrock"),
    "cerebras": ("openai", "HostedChat"),
    "deepseek": ("openai", "HostedChat"),
    "fireworks": ("openai", "HostedChat"),
    "google": ("google", "Google"),
    "ollama": ("openai", "Ollama"),
    "openai": ("openai", "OpenAI"),
    "openai-compatible": ("openai", "OpenAICompatible"),
    "openrouter": ("openrouter", "OpenRouter"),
    "together": ("openai", "HostedChat"),
}
"""The module and the class for each value of `provider`."""
EXTRAS = ("bedrock", "google")
"""The providers whose SDK comes with the extra of the same name."""

_import_lock = threading.Lock()


@contextmanager
def importing() -> Iterator[None]:
    """Hold this while importing a large library on a thread.

    Two threads that enter a library's import cycle at once can fail. And modules last as long as
    the process, so collecting garbage among them would only add a fifth to the time.
    """
    with _import_lock:
        known, was_collecting = len(sys.modules), gc.isenabled()
        gc.disable()
        try:
            yield
        finally:
            if len(sys.modules) > known:
                gc.freeze()
            if was_collecting:
                gc.enable()


def load_provider(setup: Setup) -> "Provider":
    """Import and build a provider. This takes seconds, so call it on a thread."""
    name = setup.provider or "openai"
    if name == "openai-compatible" and urlsplit(setup.base_url or "").hostname == "openrouter.ai":
        name = "openrouter"
    module_name, class_name = CLASSES[name]
    with importing():
        try:
            module = importlib.import_module(f"{__name__}.{module_name}")
        except ImportError:
            if name not in EXTRAS:
                raise
            raise RuntimeFailure(
                f"{class_name} support is not installed. In Roost's checkout, run "
                f"`uv tool install --reinstall '.[{name}]'`, then restart Roost."
            ) from None
        provider: Provider = getattr(module, class_name)(setup)
        provider.warm()
    return provider
