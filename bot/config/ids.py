"""Checks the IDs of the channels and people that an agent names, against each platform's syntax."""

import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, TypeVar

from bot.config.models import AgentConfig
from bot.config.problems import Problems, masked
from platforms.ids import ROLE_PREFIX, ChannelId, PersonId, QualifiedId
from platforms.registry import services
from platforms.spec import IdSyntax, ServiceSpec

Id = TypeVar("Id", bound=QualifiedId)

ID_LISTS: dict[str, type[QualifiedId]] = {
    "home": ChannelId,
    "guest": ChannelId,
    "reads": ChannelId,
    "owners": PersonId,
    "members": PersonId,
    "editors": PersonId,
    "dm_users": PersonId,
}
KEYWORD_HINTS = {
    "guest": ' In place of a list, "all" takes every channel that the bot is invited to.',
    "members": ' In place of a list, "everyone" admits all in its channels.',
    "editors": ' In place of a list, "members" lets every member edit.',
    "dm_users": ' In place of a list, "everyone" admits all full members, and "home" all in its '
    "home channels.",
}


def read_ids(agent: AgentConfig, at: str, problems: Problems) -> AgentConfig:
    """The agent with each ID in its one proper spelling, and without those that are wrong."""
    update = {}
    for key, kind in ID_LISTS.items():
        entries = getattr(agent, key)
        if isinstance(entries, str):
            continue
        ids = []
        for entry in entries:
            try:
                ids.append(read_id(entry, kind))
            except ValueError as error:
                problems.add(f"{at}.{key}", masked(f"{error}{KEYWORD_HINTS.get(key, '')}"))
        update[key] = tuple(dict.fromkeys(ids))
    return agent.model_copy(update=update)


def read_publish(agent: AgentConfig, folder: Path, at: str, problems: Problems) -> AgentConfig:
    """The agent with `publish` in its proper spelling. Paths in it start from `folder`."""
    published: dict[str, tuple[ChannelId, ...]] = {}
    for written, channels in agent.publish.items():
        try:
            source = _read_source(written.strip(), agent, folder)
            readers = (read_id(each, ChannelId) for each in channels)
            published[source] = tuple(dict.fromkeys((*published.get(source, ()), *readers)))
        except ValueError as error:
            problems.add(at, masked(str(error)))
    return agent.model_copy(update={"publish": published})


def _read_source(written: str, agent: AgentConfig, folder: Path) -> str:
    if written.casefold() == "note":
        return "note"
    if written.partition(":")[0].strip().lower() in services():
        return read_id(written, ChannelId)
    path = (folder / Path(written).expanduser()).resolve()
    if path not in (*agent.knowledge, *agent.skills):
        raise ValueError(
            f'"{written}" cannot be published. Name a channel as platform:ID, one of this '
            "agent's `knowledge` or `skills` folders, or note."
        )
    return str(path)


def read_id(entry: str, kind: type[Id]) -> Id:
    """Read `platform:ID` as a person typed it, or raise `ValueError` with the fix."""
    typed = kind(re.sub(r"\s*:\s*", ":", entry))
    if spec := services().get(typed.platform.lower()):
        native = spec.respell_id(typed.native)
        if any(re.fullmatch(syntax.pattern, native) for syntax in _syntaxes(spec, kind)):
            return kind.of(spec.name, native)
    raise ValueError(_fix_for(entry, kind))


def _syntaxes(spec: ServiceSpec[Any], kind: type[QualifiedId]) -> Iterator[IdSyntax]:
    """Every form that a native ID of this kind can take on the service."""
    if kind is ChannelId:
        yield spec.channel_ids
        return
    yield spec.person_ids
    if roles := spec.role_ids:
        yield IdSyntax(ROLE_PREFIX + roles.pattern, ROLE_PREFIX + roles.example, roles.source)


def _fix_for(entry: str, kind: type[QualifiedId]) -> str:
    """Suggest the ID that was probably meant, or else show how each service writes one."""
    examples = []
    for name, spec in services().items():
        syntaxes = list(_syntaxes(spec, kind))
        pattern = "|".join(syntax.pattern for syntax in syntaxes)
        if re.fullmatch(pattern, entry):
            return f'"{entry}" lacks its platform. Write "{kind.of(name, entry)}".'
        if found := re.search(rf"[:/#@]({pattern})[/>]?$", entry):
            return f'"{entry}" is not platform:ID. Did you mean "{kind.of(name, found[1])}"?'
        examples += [f'"{kind.of(name, each.example)}" ({each.source})' for each in syntaxes]
    noun = "channel" if kind is ChannelId else "user"
    return f'"{entry}" is not a {noun} ID, and names do not work. Write {" or ".join(examples)}.'


def _check_guests_of_all(agents: Mapping[str, AgentConfig], problems: Problems) -> None:
    claimed: dict[str, str] = {}
    for name, agent in agents.items():
        if agent.guest != "all":
            continue
        key = f"agents.{name}.guest"
        if not agent.platforms:
            problems.add(key, '"all" needs to know the platform. Give this agent a home or owners.')
        for platform in agent.platforms:
            if (first := claimed.setdefault(platform, key)) != key:
                problems.add(
                    key,
                    f'{first} is "all" too, and a {services()[platform].title} channel has one '
                    'agent. Keep "all" for one of the two, and list the other\'s channels.',
                )


def check_channels(agents: Mapping[str, AgentConfig], problems: Problems) -> None:
    """Report each channel that is listed twice, and a bot whose channels two agents claim."""
    _check_guests_of_all(agents, problems)
    taken: dict[str, str] = {}
    for name, agent in agents.items():
        for role, channels in (("home", agent.home), ("guest", agent.listed_guest)):
            key = f"agents.{name}.{role}"
            for channel in channels:
                if (first := taken.setdefault(channel, key)) != key:
                    problems.add(
                        key,
                        f"{channel} is also in {first}. A channel has one agent, as its home or "
                        "as a guest: remove it from one of the two.",
                    )
