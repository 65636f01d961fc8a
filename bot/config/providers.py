"""Works out an agent's runtime, provider, model and key from the little that is written."""

import re
from collections.abc import Mapping
from ipaddress import ip_address
from typing import NamedTuple
from urllib.parse import urlsplit

from pydantic import TypeAdapter, ValidationError

from bot.config.models import AgentConfig, Provider
from bot.config.problems import Problems, masked
from bot.config.secrets import stray_characters
from bot.config.values import BaseUrl


class Vendor(NamedTuple):
    key_variable: str
    url_variable: str
    model: str


OPENAI = Vendor("OPENAI_API_KEY", "OPENAI_BASE_URL", "gpt-6.1-sol")
ANTHROPIC = Vendor("ANTHROPIC_API_KEY", "ANTHROPIC_BASE_URL", "claude-sonnet-5-6")
MODEL_KEYS = ("runtime", "provider", "model", "base_url", "api_key_env")


def choose_model(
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
    if variable not in env and not re.fullmatch(r"[A-Z0-9_]*", variable):
        problems.add(
            f"{at}.api_key_env", 'Write the name of the variable, such as "OPENAI_API_KEY".'
        )
    base_url = agent.base_url or _url_from(vendor.url_variable, env, problems)
    update = {"api_key_env": variable or None, "base_url": base_url}
    if agent.runtime in ("api", "opencode"):
        update["provider"] = agent.provider or _provider(vendor, base_url)
    if agent.runtime == "api":
        update["model"] = agent.model or vendor.model
        if agent.provider == "openai-compatible" and not base_url:
            problems.add(
                f"{at}.base_url", 'Name the server, such as base_url = "http://localhost:11434/v1".'
            )
        if update["provider"] == "openai-compatible" and agent.base_url and not agent.model:
            problems.add(f"{at}.model", 'Name one of the server\'s models, as in model = "qwen3".')
    return agent.model_copy(update=update)


def _vendor(agent: AgentConfig, env: Mapping[str, str]) -> Vendor:
    """Whose variables and default model apply. The most explicit sign decides."""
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
    variable = agent.api_key_env
    if not variable or problems.concern(*(f"{at}.{key}" for key in MODEL_KEYS)):
        return
    if variable in env:
        if fault := stray_characters(env[variable]):
            problems.add(variable, f"{fault} Copy the key again.")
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
