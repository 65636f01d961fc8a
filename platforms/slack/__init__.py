"""Slack, through Socket Mode or signed HTTP requests."""

from platforms.slack.platform import SlackPlatform

__all__ = ["SlackPlatform"]
