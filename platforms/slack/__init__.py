"""Slack, through Socket Mode or signed HTTP requests."""

from typing import Any


def __getattr__(name: str) -> Any:
    if name != "SlackPlatform":
        raise AttributeError(name)
    from platforms.slack.platform import SlackPlatform

    return SlackPlatform
