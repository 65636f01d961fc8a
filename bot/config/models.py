"""The shape of config.toml."""

from datetime import time, timedelta
from pathlib import Path
from typing import Literal

from pydantic import BaseModel, ConfigDict, Field

from bot.runtimes.protocol import McpServer, Mode

RuntimeName = Literal["api", "codex", "claude", "opencode", "demo"]


class Table(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


class SlackConfig(Table):
    api_url: str = "https://slack.com/api/"
    transport: Literal["socket", "http"] = "socket"
    note_canvas: Literal["two-way", "read-only", "off"] = "two-way"


class DiscordConfig(Table):
    api_url: str = "https://discord.com/api/v10"
    gateway_url: str = "wss://gateway.discord.gg/"


class ServerConfig(Table):
    listen: str = "127.0.0.1:8080"


class AgentConfig(Table):
    """Channels and people are `platform:ID`; a role is `discord:role:ID`."""

    name: str
    purpose: str = ""
    home: tuple[str, ...] = ()
    guest: tuple[str, ...] = ()
    owners: tuple[str, ...] = ()
    members: Literal["everyone"] | tuple[str, ...] = "everyone"
    dm_users: Literal["home"] | tuple[str, ...] = ()
    respond_to: Literal["all", "mentions"] = "all"
    reply_in: Literal["channel", "thread"] = "channel"
    follow_ups: Literal["queue", "steer"] = "queue"
    parallel_runs: int = 1
    reflection: time | timedelta | None = time(9)
    timezone: str = "UTC"
    runtime: RuntimeName = "api"
    provider: Literal["openai", "anthropic", "openai-compatible"] | None = None
    model: str | None = None
    base_url: str | None = None
    api_key_env: str | None = None
    mode: Mode = "ask"
    effort: str | None = None
    models: tuple[str, ...] = ()
    workdir: Path | None = None
    delegates: tuple[str, ...] = ()
    mcp_servers: tuple[McpServer, ...] = ()
    guest_tools: bool = False
    daily_tokens: int | None = None
    context_budget: int = 48_000


class Config(Table):
    command_prefix: str = "!"
    data_dir: Path
    database_url: str | None = None
    slack: SlackConfig = SlackConfig()
    discord: DiscordConfig = DiscordConfig()
    server: ServerConfig | None = None
    agents: dict[str, AgentConfig]

    path: Path | None = None
    """The file that this came from, if any."""
    env: dict[str, str] = Field(default_factory=dict, repr=False)
    """The environment over the `.env` beside the file."""
