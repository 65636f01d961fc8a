"""The named providers and a fallback, as the config reads them."""

from typing import get_args

import pytest
from pydantic_ai.models import known_model_names

from bot.config import ConfigError, load
from bot.config.models import Provider
from bot.config.providers import ANTHROPIC, NAMED_VENDORS, OPENAI
from bot.runtimes.api.providers import CLASSES

KEYS = {"OPENAI_API_KEY": "sk-first-key", "ANTHROPIC_API_KEY": "sk-ant-second-key"}


@pytest.fixture
def agent_with(tmp_path):
    def read(text, env=KEYS):
        (tmp_path / "config.toml").write_text(f'data_dir = "data"\n[agents.moss]\n{text}')
        read.config = load(tmp_path / "config.toml", env)
        return read.config.agents["moss"]

    return read


def test_every_provider_has_a_class_and_every_default_model_is_one_that_the_library_knows():
    assert set(get_args(Provider)) == set(CLASSES)
    vendors = {"openai": OPENAI, "anthropic": ANTHROPIC, **NAMED_VENDORS}
    defaults = {f"{name}:{vendor.model}" for name, vendor in vendors.items() if vendor.model}
    assert len(defaults) == 4
    assert defaults <= set(known_model_names())


def test_a_named_provider_gets_no_key_or_address_of_openais(agent_with):
    env = KEYS | {"OPENAI_BASE_URL": "https://gateway.example.com/v1", "GEMINI_API_KEY": "gem-1234"}

    ollama = agent_with('provider = "ollama"\nmodel = "qwen3"', env)
    assert (agent_with.config.api_key(ollama), ollama.base_url) == (None, None)
    google = agent_with('provider = "google"', env)
    assert (agent_with.config.api_key(google), google.base_url) == ("gem-1234", None)


@pytest.mark.parametrize(
    ("first", "fallback", "expected"),
    [
        ("", 'provider = "anthropic"', ("anthropic", ANTHROPIC.model, "ANTHROPIC_API_KEY")),
        ("", 'model = "claude-opus-5-5"', ("anthropic", "claude-opus-5-5", "ANTHROPIC_API_KEY")),
        ('provider = "ollama"\nmodel = "a"', 'model = "b"', ("ollama", "b", "OLLAMA_API_KEY")),
    ],
)
def test_a_fallback_is_completed_as_an_agents_model_is(agent_with, first, fallback, expected):
    found = agent_with(f"{first}\n[agents.moss.fallback]\n{fallback}").fallback
    assert (found.provider, found.model, found.api_key_env) == expected


def test_a_fallbacks_key_is_a_secret(agent_with):
    agent_with('fallback = {provider = "google", api_key_env = "K"}', KEYS | {"K": "spare-key"})
    assert "spare-key" in agent_with.config.secrets


@pytest.mark.parametrize(
    ("text", "key", "fix"),
    [
        ('provider = "azure"\nmodel = "a"', "base_url", "openai.azure.com"),
        ('provider = "openrouter"', "model", "Name the model"),
        ('provider = "google"', "api_key_env", "GOOGLE_API_KEY"),
        ('provider = "google"\nruntime = "opencode"', "provider", 'runtime = "api"'),
        ('fallback = "gpt"', "fallback", "table"),
        ('fallback = {provider = "google"}', "fallback.api_key_env", "GOOGLE_API_KEY"),
        ('fallback = {modle = "a"}', "fallback.modle", "model"),
        ('runtime = "codex"\nfallback = {model = "a"}', "fallback", 'runtime = "api"'),
    ],
)
def test_a_fault_names_its_key_and_fix(agent_with, text, key, fix):
    with pytest.raises(ConfigError) as error:
        agent_with(text)
    [problem] = error.value.problems
    assert problem.key == f"agents.moss.{key}"
    assert fix in problem.message
