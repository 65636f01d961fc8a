"""Applies a changed config to a running Roost, without touching its connections or its runs."""

import asyncio
import logging
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import aclosing, asynccontextmanager
from functools import partial

from bot.app.supervisor import Supervisor
from bot.config import AgentConfig, Config, ConfigError, load
from bot.config.problems import Problem, Problems
from bot.config.providers import check_key
from bot.kernel.agents import Roster, register_agents, roster_of
from bot.kernel.feature import Feature
from bot.kernel.roost import RELOADED, Roost
from platforms.registry import service_secrets, services, spec_of
from store import cursors, joined, runs, sights
from store.engine.transaction import Transaction

log = logging.getLogger(__name__)

FIXED_AT_START = ("data_dir", "database_url", "server")


class Reloader:
    """Reads the config again, one reload at a time. `Roost.reload` has the contract."""

    def __init__(self, build_features: Callable[[Config], Feature]) -> None:
        self._build_features = build_features
        self._lock = asyncio.Lock()
        self._secrets: set[str] = set()
        """Every secret so far. A run that began before a reload still holds the old ones."""

    async def reload(self, roost: Roost) -> list[str]:
        async with self._lock:
            written = await asyncio.to_thread(_read_again, roost)
            config = _without_restart_changes(roost.config, written)
            features = self._build_features(config)
            needs_restart = list(_needs_restart(roost, written, features))
            # A worker's file may lag behind, so only the leader brings conversations in line.
            is_leader = bool(roost.platforms)
            agents = await roost.db.write(_register if is_leader else _identify, roost, config)

            self._secrets.update(roost.config.secrets, written.secrets)
            roost.redact.keep_hidden(None, self._secrets)
            roost.runtimes.reconfigure(config)
            roost.config = config
            roost.agents = agents
            roost.features = features
            if is_leader:
                await roost.db.write(_announce, agents)
            log.info("Reloaded the config")
            if needs_restart:
                log.warning("These changes need a restart: %s", "; ".join(needs_restart))
            return needs_restart


def _read_again(roost: Roost) -> Config:
    """Load the config, with the checks that this kind of process made when it started."""
    running = roost.config
    serves_chat = any(not spec_of(name).is_local for name in roost.platforms)
    config = load(running.path, running.environ, need_tokens=serves_chat)
    if running.platforms and not config.platforms:
        # An empty file is a valid config, but here it is one that has been cut short.
        problem = Problem("agents", "No agent has a channel or an owner. Is the file complete?")
        raise ConfigError(config.path, [problem])
    if not roost.platforms:
        require_model_keys(config)
    return config


def require_model_keys(config: Config) -> None:
    """Raise `ConfigError` if a model's key is missing: a worker would take runs only to fail."""
    problems = Problems()
    for key, agent in config.agents.items():
        check_key(agent, f"agents.{key}", config.env, problems)
    if problems:
        raise ConfigError(config.path, problems)


def _without_restart_changes(running: Config, written: Config) -> Config:
    """The written config, with the running one's value for all that only a restart can change."""
    tokens = {name: running.env[name] for name in service_secrets() if name in running.env}
    removed = {
        key: _without_channels_of(written, agent)
        for key, agent in running.agents.items()
        if key not in written.agents
    }
    kept = {key: getattr(running, key) for key in (*FIXED_AT_START, "service_tables")}
    return written.model_copy(
        update={**kept, "env": written.env | tokens, "agents": written.agents | removed}
    )


def _without_channels_of(config: Config, removed: AgentConfig) -> AgentConfig:
    """An agent that stays until the restart gives up the channels that now have another."""
    agents = config.agents.values()
    taken = {id for agent in agents for id in (*agent.home, *agent.listed_guest)}
    home = tuple(id for id in removed.home if id not in taken)
    guest = tuple(id for id in removed.listed_guest if id not in taken)
    return removed.model_copy(update={"home": home, "guest": guest})


def _needs_restart(roost: Roost, written: Config, features: Feature) -> Iterator[str]:
    running = roost.config
    yield from (key for key in FIXED_AT_START if getattr(running, key) != getattr(written, key))
    for name, spec in services().items():
        if name in written.platforms and name not in (roost.platforms or running.platforms):
            yield f"connecting to {spec.title}"
            continue
        if running.table_of(name) != written.table_of(name):
            yield f"[{name}]"
        for secret in spec.secrets:
            if running.env.get(secret.variable) != written.env.get(secret.variable):
                yield secret.variable
    yield from (f"removing the agent {key}" for key in running.agents if key not in written.agents)
    if running.server and len(features.routes) != len(roost.features.routes):
        yield "the addresses that the server answers"
    if running.database_url and _runs_at_once(written) > _runs_at_once(running):
        yield "how many runs a worker takes at once, if you have workers"


def _runs_at_once(config: Config) -> int:
    return sum(agent.parallel_runs for agent in config.agents.values())


def _register(tx: Transaction, roost: Roost, config: Config) -> Roster:
    agents = register_agents(tx, config)
    watch_channels(tx, roost, agents)
    return agents


def _identify(tx: Transaction, roost: Roost, config: Config) -> Roster:
    return roster_of(tx, config)


def watch_channels(tx: Transaction, roost: Roost, agents: Roster) -> None:
    """Keep track of how far each of these agents' channels has been read."""
    for name in roost.platforms:
        sights.expire(tx, name)
        if not agents.guest_of_all(name):
            joined.clear(tx, name)
        if spec_of(name).has_history:
            cursors.watch(tx, name, agents.channels(name))


def _announce(tx: Transaction, agents: Roster) -> None:
    for name in services():
        sights.expire(tx, name)
    tx.notify(RELOADED, "")
    for agent in agents:
        # A limit that held its queue may have been raised.
        tx.notify(runs.QUEUE, agent.id)


async def run_services(roost: Roost) -> None:
    """Run the features' services, and start them afresh after each reload."""
    reloaded = asyncio.Event()
    with roost.db.listen(RELOADED, lambda _: reloaded.set()):
        while True:
            async with aclosing(Supervisor(roost.clock, roost.health)) as supervisor:
                for name, service in roost.features.services.items():
                    supervisor.start(name, partial(service, roost))
                await reloaded.wait()
                reloaded.clear()


@asynccontextmanager
async def reloading_when(asked: asyncio.Event, roost: Roost) -> AsyncIterator[None]:
    """Reload each time that the event is set. A config that is refused is explained in the log."""

    async def follow() -> None:
        while await asked.wait():
            asked.clear()
            try:
                await roost.reload()
            except ConfigError as error:
                log.error("The config was not reloaded, and nothing has changed. %s", error)

    async with aclosing(Supervisor(roost.clock, roost.health)) as supervisor:
        supervisor.start("reloading the config", follow)
        yield
