"""The shape of config.toml, as `load` completes it."""

import re
from collections.abc import Iterable
from datetime import time, timedelta
from pathlib import Path
from typing import Annotated, Literal, get_args
from urllib.parse import unquote, urlsplit

from pydantic import Field

from bot.config.search import SearchConfig
from bot.config.values import (
    BaseUrl,
    Channels,
    Count,
    DatabaseUrl,
    Dollars,
    Folder,
    Folders,
    History,
    Hosts,
    Listen,
    Names,
    People,
    Picture,
    Prefix,
    PublicUrl,
    Reflection,
    Retention,
    Text,
    Texts,
    Zone,
    names_or,
)
from bot.runtimes.protocol import McpServer, Mode
from platforms.config import Table, Word
from platforms.ids import ChannelId, PersonId
from platforms.registry import service_secrets, services

RuntimeName = Literal["api", "codex", "claude", "opencode", "demo"]
Provider = Literal[
    "openai", "anthropic", "azure", "openrouter", "google", "bedrock", "ollama",
    "cerebras", "deepseek", "fireworks", "together", "openai-compatible",
]  # fmt: skip

MAX_PARALLEL_RUNS = 64
KEY_VARIABLES = {
    **{name: f"{name.upper()}_API_KEY" for name in get_args(Provider) if "-" not in name},
    "azure": "AZURE_OPENAI_API_KEY",
    "bedrock": "AWS_BEARER_TOKEN_BEDROCK",
}
"""Where each provider's key is, unless `api_key_env` says otherwise."""
SECRET_VARIABLES = (
    *KEY_VARIABLES.values(),
    *("GEMINI_API_KEY", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN", "PGPASSWORD"),
)
URL_PASSWORD = re.compile(r"://[^/:@\s]*:([^/\s]+)@|[?&]password=([^&\s]+)")


class ServerConfig(Table):
    listen: Listen = "127.0.0.1:8080"
    public_url: PublicUrl | None = None
    """Where others reach the server, with no slash at its end."""

    @property
    def url(self) -> str:
        return self.public_url or f"http://{self.listen}"

    @property
    def host(self) -> str:
        return self.listen.rpartition(":")[0].strip("[]")

    @property
    def port(self) -> int:
        return int(self.listen.rpartition(":")[2])


class SpeechConfig(Table):
    """`[speech]`: a transcription endpoint in OpenAI's form, which is OpenAI's own by default."""

    model: Text | None = None
    base_url: BaseUrl | None = None
    api_key_env: str | None = None

    @property
    def model_name(self) -> str:
        """Other servers answer to the name of OpenAI's first model, which OpenAI is retiring."""
        is_openai = not self.base_url or urlsplit(self.base_url).hostname == "api.openai.com"
        return self.model or ("gpt-transcribe" if is_openai else "whisper-1")

    @property
    def key_variable(self) -> str:
        """OpenAI's key goes to another server only if the config says so."""
        default = "" if self.base_url else "OPENAI_API_KEY"
        return default if self.api_key_env is None else self.api_key_env


class McpServerConfig(Table):
    """`[agents.KEY.mcp_servers.NAME]` as written, with its `${VARIABLE}`s still in place."""

    command: Text | None = None
    args: Texts = ()
    env: dict[str, str] = Field(default_factory=dict)
    url: Text | None = None
    headers: dict[str, str] = Field(default_factory=dict)
    tools: Names | None = None
    allow: Names = ()
    account: Annotated[Literal["shared", "personal"], Word] = "shared"
    client_id: Text | None = None
    client_secret: Text | None = None
    scopes: Names = ()


class FallbackConfig(Table):
    """`[agents.KEY.fallback]`: the model to use while the agent's first is down."""

    provider: Annotated[Provider, Word] | None = None
    model: Text | None = None
    base_url: BaseUrl | None = None
    api_key_env: str | None = None
    effort: Annotated[Text, Word] | None = None
    max_output_tokens: Annotated[Count, Field(ge=16)] | None = None


class AgentConfig(Table):
    """One `[agents.KEY]` table."""

    name: Annotated[Text, Field(max_length=80)]
    purpose: Annotated[str, Field(max_length=8_000)] = ""
    picture: Picture | None = None
    home: Channels = ()
    guest: Annotated[
        Literal["all"] | tuple[ChannelId, ...], names_or("all", example="platform:ID")
    ] = ()
    reads: Channels = ()
    publish: dict[str, Channels] = Field(default_factory=dict)
    """The channels that may read each source: a channel, a folder's full path, or `note`."""
    history: History = timedelta(days=30)
    owners: People = ()
    members: Annotated[Literal["everyone"] | tuple[PersonId, ...], names_or("everyone")] = (
        "everyone"
    )
    editors: Annotated[Literal["members"] | tuple[PersonId, ...], names_or("members")] = "members"
    dm_users: Annotated[
        Literal["home", "everyone"] | tuple[PersonId, ...], names_or("everyone", "home")
    ] = ()
    respond_to: Annotated[Literal["all", "mentions"], Word] = "all"
    reply_in: Annotated[Literal["channel", "thread", "thread-as-guest"], Word] = "channel"
    follow_ups: Annotated[Literal["queue", "steer"], Word] = "queue"
    parallel_runs: Annotated[Count, Field(ge=1, le=MAX_PARALLEL_RUNS)] = 1
    reflection: Reflection = time(9)
    timezone: Zone = "UTC"
    runtime: Annotated[RuntimeName, Word] = "api"
    provider: Annotated[Provider, Word] | None = None
    model: Text | None = None
    base_url: BaseUrl | None = None
    api_key_env: str | None = None
    fallback: FallbackConfig | None = None
    mode: Annotated[Mode, Word] = "ask"
    effort: Annotated[Text, Word] | None = None
    max_output_tokens: Annotated[Count, Field(ge=16)] | None = None
    models: Names = ()
    workdir: Folder | None = None
    knowledge: Folders = ()
    skills: Folders = ()
    delegates: Names = ()
    mcp_servers: tuple[McpServer, ...] = Field(default=(), repr=False)
    guest_tools: bool = False
    web: Annotated[Literal["links", "open", "off"], Word] = "links"
    web_hosts: Hosts = ()
    daily_tokens: Annotated[Count, Field(ge=1)] | None = None
    person_daily_tokens: Annotated[Count, Field(ge=1)] | None = None
    daily_dollars: Dollars | None = None
    context_budget: Annotated[Count, Field(ge=100)] = 48_000

    @property
    def listed_guest(self) -> tuple[ChannelId, ...]:
        """The guest channels that the file names, which are none with `guest = "all"`."""
        return () if self.guest == "all" else self.guest

    @property
    def listed_dm_users(self) -> tuple[PersonId, ...]:
        return () if isinstance(self.dm_users, str) else self.dm_users

    @property
    def named_channels(self) -> tuple[ChannelId, ...]:
        return (*self.home, *self.listed_guest, *self.reads)

    @property
    def platforms(self) -> tuple[str, ...]:
        """The platforms on which this agent reads, or can be reached."""
        named = (*self.named_channels, *self.owners, *self.listed_dm_users)
        return _distinct(entry.platform for entry in named)


class Config(Table):
    """The whole file, with what `load` found around it."""

    command_prefix: Prefix = "!"
    welcome: bool = True
    data_dir: Folder
    database_url: DatabaseUrl | None = Field(default=None, repr=False)
    retention: Retention = None
    server: ServerConfig | None = None
    search: SearchConfig | None = None
    speech: SpeechConfig | None = None
    agents: dict[str, AgentConfig]

    # Excluded fields are found by `load`, and are not keys of the file.
    service_tables: dict[str, Table] = Field(default_factory=dict, exclude=True)
    """The tables that the file has for chat services, by name. Read them with `table_of`."""
    path: Path | None = Field(default=None, exclude=True)
    """The file that this came from, if any."""
    env_file: Path | None = Field(default=None, exclude=True)
    """Where the `.env` is, or would be."""
    env: dict[str, str] = Field(default_factory=dict, repr=False, exclude=True)
    """The environment over the `.env` beside the file. Values are trimmed and never empty."""
    environ: dict[str, str] = Field(default_factory=dict, repr=False, exclude=True)
    """The environment alone, with which to load the files again."""
    mcp_variables: tuple[str, ...] = Field(default=(), exclude=True)
    """The variables that hold the MCP servers' secrets."""

    @property
    def platforms(self) -> tuple[str, ...]:
        """The platforms to start: those that some agent names."""
        return _distinct(name for agent in self.agents.values() for name in agent.platforms)

    @property
    def secrets(self) -> tuple[str, ...]:
        """Every value that must never reach a post or a log."""
        variables = (*service_secrets(), *SECRET_VARIABLES, *self.mcp_variables)
        agents = self.agents.values()
        models: list[AgentConfig | FallbackConfig] = [
            *agents,
            *(agent.fallback for agent in agents if agent.fallback),
        ]
        urls = (self.database_url, *(each.base_url for each in models))
        passwords = ["".join(found) for each in urls for found in URL_PASSWORD.findall(each or "")]
        return _distinct(
            [
                *(self.env.get(variable) for variable in variables),
                self.search_key,
                *(self.env.get(each.api_key_env or "") for each in models),
                self.env.get(self.speech.key_variable) if self.speech else None,
                *passwords,
                *map(unquote, passwords),
            ]
        )

    @property
    def protected(self) -> tuple[Path, ...]:
        """The files that no runtime may read unasked, whether or not they exist yet."""
        database = (self.data_dir / f"roost.db{suffix}" for suffix in ("", "-wal", "-shm"))
        files = (self.path, self.env_file, *database)
        return (*filter(None, files), *self.protected_folders)

    @property
    def protected_folders(self) -> tuple[Path, ...]:
        return self.data_dir / "files", self.data_dir / "backups"

    @property
    def search_key(self) -> str | None:
        variable = self.search and self.search.key_variable
        return self.env.get(variable) if variable else None

    def table_of(self, service: str) -> Table:
        """A chat service's settings, to pass to its spec. Defaults stand in for a missing table."""
        return self.service_tables.get(service) or services()[service].table()

    def api_key(self, agent: AgentConfig | str) -> str | None:
        """The model key of an agent, given as its settings or its key."""
        variable = (self.agents[agent] if isinstance(agent, str) else agent).api_key_env
        return self.env.get(variable) if variable else None


def _distinct(values: Iterable[str | None]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(filter(None, values)))
