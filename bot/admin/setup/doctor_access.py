"""The part of `roost doctor` that asks who can see each channel, and names what is shared."""

from collections.abc import AsyncIterator, Iterator, Sequence
from pathlib import Path

from bot.app.storage import open_database
from bot.base.clock import Clock
from bot.base.wording import counted
from bot.config import AgentConfig, Config
from bot.features.channels.explaining import ask_about
from platforms.ids import ChannelId
from platforms.registry import LOCAL, spec_of
from platforms.setup import Finding
from platforms.visibility import Visibility
from store import conversations
from store.engine.database import StoreError
from store.reach import NOTE, channel_audience, channel_of

SHARED = "shared by every place that has tools: what a DM puts there, a channel can read"


async def check_reach(config: Config, name: str, visibility: Visibility) -> AsyncIterator[Finding]:
    """Say what each channel that the config names may read, as the platform has it now."""
    now, title = Clock().now(), spec_of(name).title
    listed = {ChannelId.of(name, id): info for id, info in (await visibility.channels(now)).items()}
    agents = config.agents.values()
    trusted = {listed[id].space for agent in agents for id in agent.named_channels if id in listed}
    taken = {id for agent in agents for id in (*agent.home, *agent.listed_guest)}
    held = _held_notes(config)
    for key, agent in config.agents.items():
        if key in held and agent.home[0].platform == name:
            detail = (
                "It is held, with its lessons and skills, until an owner says where it may show."
            )
            fix = "Answer Roost's DM, or click Say where in `/roost status`."
            yield Finding(f"{agent.name}'s note", True, detail, fix)
        invited = []
        if agent.guest == "all" and name in agent.platforms:
            free = [id for id, info in listed.items() if info.space in trusted and id not in taken]
            subject = f"{agent.name}'s guest channels on {title}"
            if not trusted:
                detail = "None can join, since the config names no channel that the bot is in."
                yield Finding(
                    subject, True, detail, f"Add one to home or reads under [agents.{key}]."
                )
            else:
                when = "" if spec_of(name).invites_bots else ", each from its first mention"
                detail = f"{counted(len(free), 'channel')}{when}. `channels` in chat explains each."
                yield Finding(subject, True, detail)
            invited = free if spec_of(name).invites_bots else []
        among = list(dict.fromkeys((*agent.named_channels, *invited)))
        for id in (*agent.home, *agent.listed_guest):
            if id not in listed:
                continue
            reading = await ask_about(visibility, agent, id, among, now, held.get(key, ()))
            names = [f"#{listed[each].name}" for each in reading.others if each in listed]
            fix = ""
            if id in agent.home and not reading.has_note and key not in held:
                fix = f'To show it there, add publish.note = ["{id}"] under [agents.{key}].'
            subject = f"{agent.name} in #{listed[id].name}"
            yield Finding(subject, True, reading.explained(agent, names), fix)


def _held_notes(config: Config) -> dict[str, Sequence[str]]:
    """The audiences that each held note belongs to, by its agent's key."""
    try:
        with open_database(config, Clock(), read_only=True) as database, database.reading() as tx:
            stored = conversations.notes_belong_to(tx)
    except StoreError:
        return {}  # The check of the database says what is wrong.
    held: dict[str, Sequence[str]] = {}
    for key, agent in config.agents.items():
        main = [channel_audience(id.platform, id.native) for id in agent.home[:1]]
        # A note from the terminal goes to the first real home at the next start.
        shared = [each for each in stored.get(key, ()) if not _is_local(each)]
        if main and shared and shared != main:
            held[key] = shared
    return held


def _is_local(audience: str) -> bool:
    platform, _ = channel_of(audience) or ("", "")
    return platform == LOCAL.name


def check_sharing(key: str, agent: AgentConfig) -> Iterator[Finding]:
    """Name what the owner has chosen to share, and the entries of `publish` that do nothing."""
    if agent.workdir:
        yield Finding(f"{agent.name}'s shared folder", True, f"{agent.workdir} is {SHARED}.")
    for server in agent.mcp_servers:
        if not server.is_personal:
            detail = "Every place that has tools uses one account there."
            yield Finding(f"{agent.name}'s MCP server {server.name}", True, detail)
    for source, readers in agent.publish.items():
        if why := _without_effect(agent, source, readers):
            fix = f"Correct or remove it in publish under [agents.{key}]."
            yield Finding(f"{agent.name}'s publish of {source}", True, why, fix)


def _without_effect(agent: AgentConfig, source: str, readers: tuple[ChannelId, ...]) -> str:
    def may_join(id: ChannelId) -> bool:
        return agent.guest == "all" and id.platform in agent.platforms

    if source != NOTE and not Path(source).is_absolute():
        channel = ChannelId(source)
        if channel not in agent.named_channels and not may_join(channel):
            return "It has no effect, since the agent does not read that channel."
    if not set(readers) - {source}:
        return "It has no effect, since it names no other channel."
    if idle := [id for id in readers if id not in agent.named_channels and not may_join(id)]:
        return f"It has no effect in {', '.join(idle)}, where the agent does not work."
    return ""


def check_machines(config: Config) -> Iterator[Finding]:
    if config.server:
        yield Finding("Machines", True, f"The folders of any that connects are {SHARED}.")
