"""`roost doctor`: everything that Roost needs, checked without disturbing a running bot."""

import os
import shutil
from collections.abc import AsyncIterator, Iterator, Mapping
from contextlib import aclosing
from pathlib import Path

from bot.admin.setup.live import LiveCheck
from bot.admin.setup.model import check_model
from bot.admin.setup.picking import with_id
from bot.app import wiring
from bot.app.storage import open_database
from bot.base.clock import Clock
from bot.base.wording import counted
from bot.config import AgentConfig, Config
from platforms.errors import PlatformError
from platforms.ids import ChannelId, on_platform
from platforms.registry import LOCAL, spec_of
from platforms.setup import Entry, Finding, Inspector
from store.database import NoData, StoreError

NO_SPACE = 2**20
LITTLE_SPACE = 200 * 2**20
OPEN_TO_OTHERS = 0o077


async def examine(config: Config, *, live: bool) -> AsyncIterator[Finding]:
    """Run every check, and yield each finding as soon as it is known."""
    for finding in (*_check_files(config), _check_folder(config.data_dir), _check_database(config)):
        yield finding
    channels: dict[ChannelId, Entry] = {}
    for name in config.platforms:
        async with aclosing(wiring.inspector(config, name)) as inspector:
            async for finding in _check_platform(config, name, inspector, channels, live):
                yield finding
    asked = set()
    for key, agent in config.agents.items():
        for finding in check_agent(key, agent, channels):
            yield finding
        model = (agent.runtime, agent.provider, agent.base_url, agent.model, agent.effort)
        # A login belongs to one agent. Agents that share a key need only one question.
        settings = (*model, config.api_key(agent) or key, repr(agent.mcp_servers))
        if settings not in asked:
            asked.add(settings)
            yield await check_model(config, key)


def check_agent(
    key: str, agent: AgentConfig, channels: Mapping[ChannelId, Entry]
) -> Iterator[Finding]:
    """Warn of settings that load but may surprise. `channels` are those that the bot sees."""
    table = f"[agents.{key}]"
    homes = {home: channels[home] for home in agent.home if home in channels}
    differences: dict[str, set[object]] = {
        "are on different platforms": {home.platform for home in agent.home},
        "are partly private and partly public": {entry.private for entry in homes.values()},
    }
    if how := " and ".join(how for how, kinds in differences.items() if len(kinds) > 1):
        yield Finding(
            f"{agent.name}'s homes",
            True,
            f"They {how}, and what is said in one can be repeated in any other.",
            f"To keep one apart, move it from home to guest under {table}, or to another agent.",
        )
    if agent.home and (first := homes.get(agent.home[0])) and first.threads_only:
        detail = f"#{first.name} is a forum, which cannot show the note or scheduled posts."
        yield Finding(f"{agent.name}'s homes", True, detail, "Put a text channel first in home.")
    for platform in agent.platforms:
        if not on_platform(agent.owners, platform):
            detail = (
                f"Nobody on {spec_of(platform).title} can approve anything or change a setting."
            )
            yield Finding(f"{agent.name}'s owners", True, detail, f"Add to owners under {table}.")
    if agent.workdir and not agent.workdir.is_dir():
        fix = f"Create it, or change workdir under {table}."
        yield Finding(f"{agent.name}'s workdir", False, f"There is no {agent.workdir}.", fix)


def _check_files(config: Config) -> Iterator[Finding]:
    if config.path:
        yield Finding("Config", True, f"{config.path}, {counted(len(config.agents), 'agent')}.")
    else:
        yield Finding("Config", True, f"None, so only the {LOCAL.name} works.", "Run `roost init`.")
    secrets = config.env_file
    if secrets and secrets.is_file() and secrets.stat().st_mode & OPEN_TO_OTHERS:
        yield Finding("Secrets", True, f"{secrets} is open to others.", "Run `chmod 600` on it.")


def _check_folder(folder: Path) -> Finding:
    subject = "Data folder"
    nearest = next(filter(os.path.exists, (folder, *folder.parents)))
    if not (nearest.is_dir() and os.access(nearest, os.W_OK | os.X_OK)):
        fix = "Change its permissions, or set data_dir."
        return Finding(subject, False, f"This user cannot write in {nearest}.", fix)
    free = shutil.disk_usage(nearest).free
    detail = f"{folder}, with {free / 2**30:,.1f} GB free."
    if free < LITTLE_SPACE:
        fix = "Free some space: on a full disk, Roost takes no messages."
        return Finding(subject, free >= NO_SPACE, detail, fix)
    # An empty one is made private at the first start.
    if nearest == folder and folder.stat().st_mode & OPEN_TO_OTHERS and any(folder.glob("*")):
        return Finding(subject, True, f"{folder} is open to others.", "Run `chmod 700` on it.")
    return Finding(subject, True, detail)


def _check_database(config: Config) -> Finding:
    subject = "Database"
    kind = "PostgreSQL" if config.database_url else "SQLite"
    try:
        with open_database(config, Clock(), read_only=True):
            return Finding(subject, True, f"{kind}, in the newest format.")
    except NoData:
        return Finding(subject, True, f"{kind}. `roost run` sets it up at its first start.")
    except StoreError as error:
        return Finding(subject, False, str(error))


async def _check_platform(
    config: Config, name: str, inspector: Inspector, channels: dict[ChannelId, Entry], live: bool
) -> AsyncIterator[Finding]:
    """Check one service's app, channels and owners, and add the channels it sees to `channels`."""
    agents = config.agents.values()
    homes = on_platform((home for agent in agents for home in agent.home), name)
    guests = on_platform((guest for agent in agents for guest in agent.guest), name)
    findings = await inspector.check([*homes, *guests])
    for finding in findings:
        yield finding
    if not findings[0].ok:
        return
    try:
        listed = {entry.id: entry for entry in await inspector.channels()}
        channels |= {ChannelId.of(name, id): entry for id, entry in listed.items()}
        owners = on_platform((owner for agent in agents for owner in agent.owners), name)
        for owner in dict.fromkeys(owners):
            if not await with_id(inspector, owner):
                subject = f"{spec_of(name).title} owner {owner}"
                yield Finding(subject, True, "The bot sees nobody with this ID.", "Check owners.")
        if live:
            async for finding in _try_out(
                name, inspector, [listed[h] for h in homes if h in listed]
            ):
                yield finding
    except PlatformError as error:
        if all(finding.ok for finding in findings):
            yield Finding(spec_of(name).title, False, str(error), "Try again.")


async def _try_out(name: str, inspector: Inspector, homes: list[Entry]) -> AsyncIterator[Finding]:
    usable = [home for home in homes if not home.threads_only]
    if not usable:
        fix = "To try it, give an agent a text channel there as its home."
        yield Finding(f"{spec_of(name).title}, live", True, "Nothing was posted.", fix)
    async with inspector.speaker() as platform:
        for home in usable:
            for finding in await LiveCheck(
                platform, home.id, f"{spec_of(name).title} #{home.name}"
            ).run():
                yield finding
