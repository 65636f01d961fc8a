"""Keeps secrets out of config.toml, and checks that the environment has those that are needed."""

import re
from typing import Any

from bot.config.models import URL_PASSWORD, Config
from bot.config.problems import Problems, masked
from platforms.registry import service_secrets, services

WELL_KNOWN_KEY = re.compile(r"\b(sk-[\w-]{20}|gh[pousr]_\w{20}|github_pat_)")
SECRET_KEY = re.compile(r"(?i)(^|[_-])(token|secret|password|api[_-]?key|authorization)$")


def without_secrets(table: dict[str, Any], problems: Problems, at: str = "") -> dict[str, Any]:
    """Report and drop each key that holds a secret, so that no later message can quote it."""
    kept = {}
    for key, value in table.items():
        path = at + masked(key)
        if isinstance(value, dict):
            kept[key] = without_secrets(value, problems, f"{path}.")
        elif any(_is_secret(key, item) for item in (value if isinstance(value, list) else [value])):
            problems.add(path, f"Secrets do not belong in this file. {_where_instead(path)}")
        else:
            kept[key] = value
    return kept


def _is_secret(key: str, value: Any) -> bool:
    if not isinstance(value, str):
        return False
    patterns = [secret.pattern for secret in service_secrets().values() if secret.pattern]
    if WELL_KNOWN_KEY.search(value) or any(re.search(pattern, value) for pattern in patterns):
        return True
    return "${" not in value and bool(SECRET_KEY.search(key) or URL_PASSWORD.search(value))


def _where_instead(path: str) -> str:
    if path == "database_url":
        return "Put the whole URL in .env as ROOST_DATABASE_URL, and remove this line."
    if ".mcp_servers." in path:
        return 'Put it in .env as NAME=value, and write "${NAME}" here.'
    if path.startswith("agents."):
        return 'Put a model key in .env as NAME=value, and write api_key_env = "NAME".'
    return f"Put it in .env, as one of {', '.join(service_secrets())} or the model's key."


def check_tokens(config: Config, problems: Problems) -> None:
    """Report each secret that a service in use needs, and that is missing or malformed."""
    for name in config.platforms:
        for variable, reason in services()[name].needed_secrets(config.table_of(name)).items():
            secret = service_secrets()[variable]
            if secret.chosen_by and problems.concern(f"{name}.{secret.chosen_by}"):
                continue  # Until that key is mended, nobody knows whether this is needed.
            token = config.env.get(variable)
            fault = token_fault(variable, token) if token else f"It is not set, and {reason}."
            if fault:
                fix = f"Copy it from {secret.source}, into {config.env_file} or the environment."
                problems.add(variable, f"{fault} {fix}")


def token_fault(variable: str, token: str) -> str | None:
    """Say why this cannot be the variable's value, if its form alone shows that."""
    prefixes = {name: each.prefix for name, each in service_secrets().items() if each.prefix}
    for other, prefix in prefixes.items():
        if prefix != prefixes.get(variable) and token.startswith(prefix):
            return f"It starts with {prefix}, so it belongs in {other}. Are they swapped?"
    if not token.startswith(prefixes.get(variable, "")):
        return f"It must start with {prefixes[variable]}."
    return stray_characters(token)


def stray_characters(secret: str) -> str | None:
    if re.search(r"""[^!-~]|["']""", secret):
        return "It has a space, a quotation mark or a special character in it."
    return None
