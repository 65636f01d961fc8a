"""config.toml and the environment, read into checked and complete settings."""

from bot.config.loading import load
from bot.config.models import AgentConfig, Config
from bot.config.problems import ConfigError

__all__ = ["AgentConfig", "Config", "ConfigError", "load"]
