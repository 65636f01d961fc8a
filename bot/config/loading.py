"""Loads the config from a file and an environment, or reports all that is wrong with them."""

import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from platformdirs import user_data_path

from bot.base.folders import overlap
from bot.base.redaction import Redactor
from bot.config.files import find_config, find_env_file, read_environment, read_toml
from bot.config.ids import check_channels, read_ids, read_publish
from bot.config.mcp import McpReader
from bot.config.models import AgentConfig, Config, FallbackConfig
from bot.config.prices import check_prices
from bot.config.problems import ConfigError, Problem, Problems, did_you_mean, masked
from bot.config.providers import check_key, choose_model
from bot.config.search import check_search
from bot.config.secrets import check_tokens, without_secrets
from bot.config.tables import OPTIONAL_TABLES, T, as_table, named_tables, read_table
from bot.config.values import machine_zone
from platforms.registry import services


def load(path: Path | None, environ: Mapping[str, str], *, need_tokens: bool = True) -> Config:
    """Read, complete and check the config, or raise ConfigError.

    Without `need_tokens`, chat tokens and model keys may be missing. The user's folders and the
    machine's time zone come from the process, not from `environ`.
    """
    path = find_config(path, environ)
    return complete(read_toml(path) if path else {}, path, environ, need_tokens=need_tokens)


def complete(
    written: dict[str, Any], path: Path | None, environ: Mapping[str, str], *, need_tokens: bool
) -> Config:
    """The config that these settings give when they are saved at `path`."""
    problems = Problems()
    written = without_secrets(written, problems)
    env_file = find_env_file(path)
    env = read_environment(env_file, environ, problems)
    folder = path.parent if path else Path.cwd()

    mcp = McpReader(env, folder, problems)
    agents = {}
    tables = named_tables(written.pop("agents", {}), "agents", problems) or {"roost": {}}
    for key, table in tables.items():
        at = f"agents.{key}"
        servers = mcp.read(table.pop("mcp_servers", {}), f"{at}.mcp_servers")
        agent = _read_agent(key, table, folder, problems)
        agent = choose_model(read_ids(agent, at, problems), at, env, problems)
        check_prices(agent, at, problems)
        agents[key] = agent.model_copy(update={"mcp_servers": servers})

    config = _read_top(written, folder, env, problems).model_copy(
        update={
            "agents": agents,
            "path": path,
            "env_file": env_file,
            "env": env,
            "environ": dict(environ),
            "mcp_variables": tuple(mcp.secret_variables),
        }
    )
    check_channels(agents, problems)
    _check_delegates(agents, problems)
    for key, agent in agents.items():
        _check_shared(agent.knowledge, f"agents.{key}.knowledge", config, problems)
        _check_shared(agent.skills, f"agents.{key}.skills", config, problems)
    if need_tokens:
        check_tokens(config, problems)
        for key, agent in agents.items():
            check_key(agent, f"agents.{key}", env, problems)
    _check_server(config, problems)
    if config.search:
        check_search(config.search, env, problems, need_key=need_tokens)
    if problems:
        redact = Redactor(config.secrets)
        raise ConfigError(path, (Problem(*map(redact, problem)) for problem in problems))
    return config


def _read_top(
    written: dict[str, Any], folder: Path, env: Mapping[str, str], problems: Problems
) -> Config:
    """Read all that is not an agent: the top-level keys, and the other tables."""

    def section(key: str, model: type[T]) -> T:
        return read_table(model, as_table(written.pop(key), key, problems), key, problems)

    tables = {key: section(key, spec.table) for key, spec in services().items() if key in written}
    optional = {
        key: section(key, model) for key, model in OPTIONAL_TABLES.items() if key in written
    }
    defaults = {"data_dir": user_data_path("roost", appauthor=False), "agents": {}}
    config = read_table(Config, written, "", problems, **optional, **defaults)
    update: dict[str, Any] = {
        "data_dir": _folder(folder / config.data_dir, "data_dir", problems),
        "service_tables": tables,
    }
    if url := env.get("ROOST_DATABASE_URL"):
        faults = Problems()
        override = read_table(Config, {"database_url": url}, "", faults, **defaults)
        problems += (Problem("ROOST_DATABASE_URL", fault.message) for fault in faults)
        update["database_url"] = override.database_url
    return config.model_copy(update=update)


def _read_agent(key: str, table: dict[str, Any], folder: Path, problems: Problems) -> AgentConfig:
    at = f"agents.{key}"
    name = re.sub(r"[-_]+", " ", key).strip() or key
    defaults = {"name": name.title() if name.islower() else name}
    if "timezone" not in table:
        try:
            defaults["timezone"] = machine_zone()
        except ValueError as error:
            problems.add(f"{at}.timezone", str(error))
    if "fallback" in table:
        where = f"{at}.fallback"
        written = as_table(table["fallback"], where, problems)
        table["fallback"] = read_table(FallbackConfig, written, where, problems)
    agent = read_table(AgentConfig, table, at, problems, **defaults)
    workdir = agent.workdir and _folder(folder / agent.workdir, f"{at}.workdir", problems)
    knowledge = [_folder(folder / each, f"{at}.knowledge", problems) for each in agent.knowledge]
    skills = [_folder(folder / each, f"{at}.skills", problems) for each in agent.skills]
    found = {"workdir": workdir, "knowledge": tuple(knowledge), "skills": tuple(skills)}
    return read_publish(agent.model_copy(update=found), folder, f"{at}.publish", problems)


def _check_shared(folders: Iterable[Path], key: str, config: Config, problems: Problems) -> None:
    """Check folders that every audience may read: nothing that Roost stores may get into them."""
    written_to = {"data_dir": config.data_dir} | {
        f"agents.{name}.workdir": agent.workdir
        for name, agent in config.agents.items()
        if agent.workdir
    }
    for folder in folders:
        for other_key, other in written_to.items():
            if overlap(folder, other):
                problems.add(
                    key,
                    f"{folder} overlaps {other_key}, so what is saved from a DM could be read "
                    "anywhere. Name a separate folder.",
                )


def _folder(path: Path, key: str, problems: Problems) -> Path:
    try:
        path = path.resolve()
        if path.is_file():
            problems.add(key, "This is a file. Name a folder.")
    except (OSError, RuntimeError):
        problems.add(key, "This path cannot be reached. Name a folder that this user may use.")
    return path


def _check_server(config: Config, problems: Problems) -> None:
    """Report each service that is set to call Roost over HTTP, when nothing listens."""
    for name, spec in services().items():
        key = spec.key_needing_server(config.table_of(name))
        if key and not config.server:
            problems.add(
                f"{name}.{key}",
                f"With this setting, {spec.title} calls Roost. Add a [server] table with "
                'listen = "127.0.0.1:8080".',
            )


def _check_delegates(agents: Mapping[str, AgentConfig], problems: Problems) -> None:
    for key, agent in agents.items():
        at = f"agents.{key}.delegates"
        others = [other for other in agents if other != key]
        for delegate in agent.delegates:
            if delegate == key:
                problems.add(at, f'An agent cannot delegate to itself. Remove "{key}".')
            elif delegate not in agents:
                fix = did_you_mean(delegate, others) or "Use the KEY of another [agents.KEY]."
                problems.add(at, f'There is no agent "{masked(delegate)}". {fix}')
