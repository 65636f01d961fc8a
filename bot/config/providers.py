"""Works out an agent's runtime, provider, model and key from the little that is written."""

import re
from collections.abc import Mapping
from ipaddress import ip_address
from typing import NamedTuple
from urllib.parse import urlsplit

from pydantic import TypeAdapter, ValidationError

from bot.config.models import KEY_VARIABLES, AgentConfig, FallbackConfig, Provider
from bot.config.problems import Problems, masked
from bot.config.secrets import stray_characters
from bot.config.values import BaseUrl


class Vendor(NamedTuple):
    """A provider's defaults. Those that it has none of are empty."""

    key_variable: str
    url_variable: str = ""
    model: str = ""
    example: str = ""
    """A model to suggest, where no default would suit everyone."""
    needs_key: bool = True


OPENAI = Vendor(KEY_VARIABLES["openai"], "OPENAI_BASE_URL", "gpt-6.1-sol")
ANTHROPIC = Vendor(KEY_VARIABLES["anthropic"], "ANTHROPIC_BASE_URL", "claude-sonnet-5-5")
NAMED_VENDORS = {
    "azure": Vendor(KEY_VARIABLES["azure"], "AZURE_OPENAI_ENDPOINT", example="my-deployment"),
    "bedrock": Vendor(
        KEY_VARIABLES["bedrock"], model="global.anthropic.claude-sonnet-5-5", needs_key=False
    ),
    "google": Vendor(KEY_VARIABLES["google"], model="gemini-3.8-flash"),
    "ollama": Vendor(KEY_VARIABLES["ollama"], "OLLAMA_BASE_URL", example="qwen3", needs_key=False),
    "openrouter": Vendor(KEY_VARIABLES["openrouter"], example="openai/gpt-6.1-sol"),
    **{
        name: Vendor(KEY_VARIABLES[name], example="NAME")
        for name in ("cerebras", "deepseek", "fireworks", "together")
    },
}
"""The providers that only the `api` runtime has. None is chosen unless `provider` names it."""
GEMINI_KEY_VARIABLE = "GEMINI_API_KEY"
MODEL_KEYS = ("runtime", "provider", "model", "base_url", "api_key_env")


def choose_model(
    agent: AgentConfig, at: str, env: Mapping[str, str], problems: Problems
) -> AgentConfig:
    """Fill in an agent's model settings, and those of its fallback."""
    chosen = _complete(agent, at, env, problems)
    if not (fallback := agent.fallback) or problems.concern(f"{at}.fallback"):
        return chosen
    if chosen.runtime != "api":
        problems.add(f"{at}.fallback", 'Only runtime = "api" can have a fallback. Remove one.')
    if not fallback.model_fields_set.intersection(MODEL_KEYS):
        problems.add(f"{at}.fallback", 'Name its model, as in provider = "anthropic".')
    written = fallback.model_dump(exclude_unset=True)
    if not written.keys() & {"provider", "base_url"} and _is_same_service(chosen, fallback):
        written = chosen.model_dump(include={"provider", "base_url", "api_key_env"}) | written
    alone = AgentConfig.model_validate({"name": agent.name, "runtime": "api", **written})
    completed = _complete(alone, f"{at}.fallback", env, problems)
    settings = completed.model_dump(include=set(FallbackConfig.model_fields))
    return chosen.model_copy(update={"fallback": fallback.model_copy(update=settings)})


def fallback_settings(agent: AgentConfig) -> AgentConfig | None:
    """The agent's settings with those of its fallback in place of its own model's."""
    if not agent.fallback:
        return None
    return agent.model_copy(update={**agent.fallback.model_dump(), "fallback": None})


def _is_same_service(agent: AgentConfig, fallback: FallbackConfig) -> bool:
    """Whether a fallback that names no provider means another model of the agent's own."""
    if agent.base_url or agent.provider in NAMED_VENDORS:
        return True
    other_vendors_prefix = "gpt" if agent.provider == "anthropic" else "claude"
    return not (fallback.model or "").startswith(other_vendors_prefix)


def _complete(
    agent: AgentConfig, at: str, env: Mapping[str, str], problems: Problems
) -> AgentConfig:
    if agent.runtime == "demo" or problems.concern(*(f"{at}.{key}" for key in MODEL_KEYS)):
        return agent
    written = agent.model_fields_set.intersection(MODEL_KEYS)
    has_key = OPENAI.key_variable in env or ANTHROPIC.key_variable in env
    if not (written or has_key or agent.platforms):
        return agent.model_copy(update={"runtime": "demo"})

    vendor = _vendor(agent, env)
    variable = vendor.key_variable if agent.api_key_env is None else agent.api_key_env
    if agent.provider == "google" and agent.api_key_env is None and variable not in env:
        variable = GEMINI_KEY_VARIABLE if GEMINI_KEY_VARIABLE in env else variable
    if variable not in env and not re.fullmatch(r"[A-Z0-9_]*", variable):
        problems.add(
            f"{at}.api_key_env", 'Write the name of the variable, such as "OPENAI_API_KEY".'
        )
    base_url = agent.base_url or _url_from(vendor.url_variable, env, problems)
    update = {"api_key_env": variable or None, "base_url": base_url}
    if agent.runtime in ("api", "opencode"):
        update["provider"] = agent.provider or _provider(vendor, base_url)
    if agent.runtime == "api":
        update["model"] = agent.model or vendor.model or None
        _check_server(agent, update["provider"], base_url, at, problems)
        if not update["model"]:
            problems.add(f"{at}.model", f'Name the model, as in model = "{vendor.example}".')
    elif agent.provider in NAMED_VENDORS:
        problems.add(f"{at}.provider", f'Only runtime = "api" can use {agent.provider}.')
    return agent.model_copy(update=update)


def _check_server(
    agent: AgentConfig, provider: str | None, base_url: str | None, at: str, problems: Problems
) -> None:
    if agent.provider == "openai-compatible" and not base_url:
        problems.add(
            f"{at}.base_url", 'Name the server, such as base_url = "http://localhost:11434/v1".'
        )
    if agent.provider == "azure" and not base_url:
        problems.add(
            f"{at}.base_url", 'Name the resource, as in base_url = "https://NAME.openai.azure.com".'
        )
    if provider == "openai-compatible" and agent.base_url and not agent.model:
        problems.add(f"{at}.model", 'Name one of the server\'s models, as in model = "qwen3".')


def _vendor(agent: AgentConfig, env: Mapping[str, str]) -> Vendor:
    """Whose variables and default model apply. The most explicit sign decides."""
    if agent.provider in NAMED_VENDORS:
        return NAMED_VENDORS[agent.provider]
    model = (agent.model or "").lower()
    signs = (
        (agent.runtime == "claude", ANTHROPIC),
        (agent.runtime == "codex", OPENAI),
        (agent.provider == "anthropic", ANTHROPIC),
        (agent.provider, OPENAI),
        (agent.api_key_env == ANTHROPIC.key_variable, ANTHROPIC),
        (agent.base_url or agent.api_key_env == OPENAI.key_variable, OPENAI),
        (model.startswith(("claude", "anthropic/")), ANTHROPIC),
        (model.startswith(("gpt", "openai/")), OPENAI),
        (env.get(agent.api_key_env or "", "").startswith("sk-ant-"), ANTHROPIC),
        (agent.api_key_env or OPENAI.key_variable in env, OPENAI),
        (ANTHROPIC.key_variable in env, ANTHROPIC),
    )
    return next((vendor for sign, vendor in signs if sign), OPENAI)


def _provider(vendor: Vendor, base_url: str | None) -> Provider:
    if vendor is ANTHROPIC:
        return "anthropic"
    if base_url and urlsplit(base_url).hostname != "api.openai.com":
        return "openai-compatible"
    return "openai"


def _url_from(variable: str, env: Mapping[str, str], problems: Problems) -> str | None:
    try:
        return TypeAdapter(BaseUrl).validate_python(env[variable]) if variable in env else None
    except ValidationError as error:
        problems.add(variable, str(error.errors()[0]["ctx"]["error"]))
        return None


def check_key(agent: AgentConfig, at: str, env: Mapping[str, str], problems: Problems) -> None:
    """Report a key that is missing or mangled, the agent's own or its fallback's."""
    if fallback := fallback_settings(agent):
        check_key(fallback, f"{at}.fallback", env, problems)
    variable = agent.api_key_env
    if not variable or problems.concern(*(f"{at}.{key}" for key in MODEL_KEYS)):
        return
    if variable in env:
        if fault := stray_characters(env[variable]):
            problems.add(variable, f"{fault} Copy the key again.")
    elif agent.provider in NAMED_VENDORS:
        vendor = NAMED_VENDORS[agent.provider]
        if vendor.needs_key or variable != vendor.key_variable:
            problems.add(
                f"{at}.api_key_env",
                f"The model's key is missing. Set {masked(variable)} in .env or the environment.",
            )
    elif agent.runtime == "api" and not _is_local(agent.base_url):
        other = (
            'If the server needs no key, write api_key_env = "".'
            if agent.base_url
            else f"Roost works with {OPENAI.key_variable}, {ANTHROPIC.key_variable} or a local "
            'server\'s base_url; runtime = "demo" needs no model.'
        )
        problems.add(
            f"{at}.api_key_env",
            f"The model's key is missing. Set {masked(variable)} in .env or the environment. "
            + other,
        )


def _is_local(base_url: str | None) -> bool:
    host = urlsplit(base_url or "").hostname
    if not host:
        return False
    try:
        return not ip_address(host).is_global
    except ValueError:
        return "." not in host or host.endswith((".localhost", ".local", ".lan", ".internal"))
