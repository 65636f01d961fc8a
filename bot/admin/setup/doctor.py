"""`roost doctor`: everything that Roost needs, checked without disturbing a running bot."""

import os
import shutil
from collections.abc import AsyncIterator, Iterator, Mapping, Sequence
from contextlib import aclosing
from pathlib import Path
from platform import python_version

from bot.admin.setup.doctor_access import check_machines, check_reach, check_sharing
from bot.admin.setup.live import LiveCheck
from bot.admin.setup.model import check_model
from bot.admin.setup.picking import with_id
from bot.app import wiring
from bot.app.storage import open_database
from bot.base.clock import Clock
from bot.base.version import roost_version
from bot.base.wording import counted
from bot.config import AgentConfig, Config
from platforms.errors import Denied, PlatformError, Rejected
from platforms.events import Place
from platforms.ids import ChannelId, on_platform
from platforms.registry import LOCAL, spec_of
from platforms.setup import Entry, Finding, Inspector
from store.engine.database import NoData, StoreError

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
    for finding in check_machines(config):
        yield finding
    asked = set()
    for key, agent in config.agents.items():
        for finding in check_agent(key, agent, channels):
            yield finding
        model = (agent.runtime, agent.provider, agent.base_url, agent.model, agent.effort)
        # A login belongs to one agent. Agents that share a key need only one question.
        settings = (*model, config.api_key(agent) or key, agent.fallback, repr(agent.mcp_servers))
        if settings not in asked:
            asked.add(settings)
            yield await check_model(config, key, live=live)


def check_agent(
    key: str, agent: AgentConfig, channels: Mapping[ChannelId, Entry]
) -> Iterator[Finding]:
    """Warn of settings that load but may surprise. `channels` are those that the bot sees."""
    table = f"[agents.{key}]"
    homes = {home: channels[home] for home in agent.home if home in channels}
    if agent.home and (first := homes.get(agent.home[0])) and first.threads_only:
        detail = f"#{first.name} is a forum, which cannot show the note or scheduled posts."
        yield Finding(f"{agent.name}'s homes", True, detail, "Put a text channel first in home.")
    yield from check_sharing(key, agent)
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
    yield Finding("Version", True, f"{roost_version()}, on Python {python_version()}.")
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
    # Warn only of a folder that has files. Roost makes an empty one private when it starts.
    if nearest == folder and folder.stat().st_mode & OPEN_TO_OTHERS and any(folder.glob("*")):
        return Finding(subject, True, f"{folder} is open to others.", "Run `chmod 700` on it.")
    return Finding(subject, True, detail)


def _check_database(config: Config) -> Finding:
    subject = "Database"
    kind = "PostgreSQL" if config.database_url else "SQLite"
    try:
        with open_database(config, Clock(), read_only=True) as database:
            database.require_sound()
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
    guests = on_platform((guest for agent in agents for guest in agent.listed_guest), name)
    reads = on_platform((channel for agent in agents for channel in agent.reads), name)
    only_read = [id for id in dict.fromkeys(reads) if id not in (*homes, *guests)]
    findings = await inspector.check([*homes, *guests])
    for finding in findings:
        yield finding
    if not findings[0].ok:
        return
    try:
        listed = {entry.id: entry for entry in await inspector.channels()}
        channels |= {ChannelId.of(name, id): entry for id, entry in listed.items()}
        for finding in await _check_reading(name, inspector, only_read, listed):
            yield finding
        async with inspector.speaker() as platform:
            if platform.visibility:
                async for finding in check_reach(config, name, platform.visibility):
                    yield finding
        owners = on_platform((owner for agent in agents for owner in agent.owners), name)
        for owner in dict.fromkeys(owners):
            subject = f"{spec_of(name).title} owner {owner}"
            found = await with_id(inspector, owner)
            if not found:
                yield Finding(subject, True, "The bot sees nobody with this ID.", "Check owners.")
            elif found[0].ping_fix:
                detail = f"The role {found[0].name} cannot be mentioned, so approvals ping nobody."
                yield Finding(subject, True, detail, found[0].ping_fix)
        if live:
            known_homes = [listed[home] for home in homes if home in listed]
            async for finding in _try_out(config, name, inspector, known_homes):
                yield finding
    except PlatformError as error:
        if all(finding.ok for finding in findings):
            yield Finding(spec_of(name).title, False, str(error), "Try again.")


async def _check_reading(
    name: str, inspector: Inspector, ids: Sequence[str], listed: Mapping[str, Entry]
) -> list[Finding]:
    """Read a page of each channel that is only in `reads`, and so needs no right to post."""
    findings = []
    if ids:
        async with inspector.speaker() as platform:
            for id in ids:
                shown = f"#{listed[id].name}" if id in listed else id
                subject = f"{spec_of(name).title} channel {shown}"
                try:
                    if platform.history_reader is None:
                        raise Denied("This platform keeps no history.")
                    await platform.history_reader.page(Place(id))
                except (Denied, Rejected) as error:
                    fix = "Let the bot into it, or remove it from reads."
                    findings.append(Finding(subject, False, str(error), fix))
                else:
                    findings.append(Finding(subject, True, "The bot can read it."))
    return findings


async def _try_out(
    config: Config, name: str, inspector: Inspector, homes: list[Entry]
) -> AsyncIterator[Finding]:
    usable = [home for home in homes if not home.threads_only]
    if not usable:
        fix = "To try it, give an agent a text channel there as its home."
        yield Finding(f"{spec_of(name).title}, live", True, "Nothing was posted.", fix)
    async with (
        inspector.speaker() as platform,
        aclosing(wiring.inspector(config, name)) as second,
        second.speaker() as restarted,
    ):
        for home in usable:
            label = f"{spec_of(name).title} #{home.name}"
            for finding in await LiveCheck(platform, restarted, home.id, label).run():
                yield finding
