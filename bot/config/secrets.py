"""Secrets belong in the environment, and must be there when they are needed."""

import re
from typing import Any

from bot.config.models import URL_PASSWORD, Config
from bot.config.problems import Problems, masked

TOKEN = re.compile(
    r"\b(xox[a-z]-\w|xapp-\w|sk-[\w-]{20}|gh[pousr]_\w{20}|github_pat_)"
    r"|\b[MNO][\w-]{23,}\.[\w-]{6}\.[\w-]{27}"
)
SECRET_KEY = re.compile(r"(?i)(^|[_-])(token|secret|password|api[_-]?key|authorization)$")

SOURCES = {
    "SLACK_BOT_TOKEN": "the Slack app's OAuth & Permissions page",
    "SLACK_APP_TOKEN": "the Slack app's Basic Information page, under App-Level Tokens",
    "SLACK_SIGNING_SECRET": "the Slack app's Basic Information page, under App Credentials",
    "DISCORD_TOKEN": "the Discord Developer Portal, under Bot, Reset Token",
}
PREFIXES = {"SLACK_BOT_TOKEN": "xoxb-", "SLACK_APP_TOKEN": "xapp-"}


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
    if TOKEN.search(value):
        return True
    return "${" not in value and bool(SECRET_KEY.search(key) or URL_PASSWORD.search(value))


def _where_instead(path: str) -> str:
    if path == "database_url":
        return "Put the whole URL in .env as ROOST_DATABASE_URL, and remove this line."
    if ".mcp_servers." in path:
        return 'Put it in .env as NAME=value, and write "${NAME}" here.'
    if path.startswith("agents."):
        return 'Put a model key in .env as NAME=value, and write api_key_env = "NAME".'
    return f"Put it in .env, as one of {', '.join(SOURCES)} or the model's key."


def check_tokens(config: Config, problems: Problems) -> None:
    needed = {}
    if "slack" in config.platforms:
        needed["SLACK_BOT_TOKEN"] = "an agent uses Slack"
        if config.slack.transport == "http":
            needed["SLACK_SIGNING_SECRET"] = 'slack.transport is "http"'
        elif not problems.concern("slack.transport"):
            needed["SLACK_APP_TOKEN"] = "Slack's Socket Mode needs it"
    if "discord" in config.platforms:
        needed["DISCORD_TOKEN"] = "an agent uses Discord"
    for variable, reason in needed.items():
        token = config.env.get(variable)
        fault = token_fault(variable, token) if token else f"It is not set, and {reason}."
        if fault:
            fix = f"Copy it from {SOURCES[variable]}, into {config.env_file} or the environment."
            problems.add(variable, f"{fault} {fix}")


def token_fault(variable: str, token: str) -> str | None:
    for other, prefix in PREFIXES.items():
        if other != variable and token.startswith(prefix):
            return f"It starts with {prefix}, so it belongs in {other}. Are they swapped?"
    if not token.startswith(PREFIXES.get(variable, "")):
        return f"It must start with {PREFIXES[variable]}."
    return stray_characters(token)


def stray_characters(secret: str) -> str | None:
    if re.search(r"""[^!-~]|["']""", secret):
        return "It has a space, a quotation mark or a special character in it."
    return None
