"""The channels and people that an agent names."""

import re
from collections.abc import Mapping
from typing import NamedTuple

from bot.config.models import AgentConfig
from bot.config.problems import Problems, masked


class Kind(NamedTuple):
    noun: str
    slack: str
    discord: str
    fix: str


CHANNEL = Kind(
    "channel",
    r"[CG][A-Z0-9]{8,14}",
    r"[0-9]{15,19}",
    'Write "slack:C0123456789" (in Slack: channel details, at the bottom) or '
    '"discord:123456789012345678" (in Discord\'s Developer Mode: Copy Channel ID).',
)
PERSON = Kind(
    "user",
    r"[UW][A-Z0-9]{8,14}",
    r"(?:role:)?[0-9]{15,19}",
    'Write "slack:U0123456789" (in Slack: profile, Copy member ID), "discord:123456789012345678" '
    '(in Discord\'s Developer Mode: Copy User ID) or "discord:role:123456789012345678".',
)
KINDS = {"home": CHANNEL, "guest": CHANNEL, "owners": PERSON, "members": PERSON, "dm_users": PERSON}
BESIDES_LISTS = {
    "members": ' In place of a list, "everyone" admits all in its channels.',
    "dm_users": ' In place of a list, "home" admits all in its home channels.',
}


def read_ids(agent: AgentConfig, at: str, problems: Problems) -> AgentConfig:
    """The agent with each ID in its one proper spelling, and without those that are wrong."""
    update = {}
    for key, kind in KINDS.items():
        entries = getattr(agent, key)
        if isinstance(entries, str):
            continue
        ids = []
        for entry in entries:
            try:
                ids.append(read_id(entry, kind))
            except ValueError as error:
                problems.add(f"{at}.{key}", masked(f"{error}{BESIDES_LISTS.get(key, '')}"))
        update[key] = tuple(dict.fromkeys(ids))
    return agent.model_copy(update=update)


def read_id(entry: str, kind: Kind) -> str:
    platform, _, rest = re.sub(r"\s*:\s*", ":", entry).partition(":")
    platform = platform.lower()
    # Only a digit in second place tells a lower-case ID from a name such as "gardening".
    slack_id = rest.upper() if rest[1:2].isdigit() else rest
    if platform == "slack" and re.fullmatch(kind.slack, slack_id):
        return f"slack:{slack_id}"
    if platform == "discord" and re.fullmatch(kind.discord, rest.lower()):
        return f"discord:{rest.lower()}"
    for name, pattern in (("slack", kind.slack), ("discord", kind.discord)):
        if re.fullmatch(pattern, entry):
            raise ValueError(f'"{entry}" lacks its platform. Write "{name}:{entry}".')
        if found := re.search(rf"[:/#@]({pattern})[/>]?$", entry):
            raise ValueError(f'"{entry}" is not platform:ID. Did you mean "{name}:{found[1]}"?')
    raise ValueError(f'"{entry}" is not a {kind.noun} ID, and names do not work. {kind.fix}')


def check_channels(agents: Mapping[str, AgentConfig], problems: Problems) -> None:
    taken: dict[str, str] = {}
    for name, agent in agents.items():
        for role, channels in (("home", agent.home), ("guest", agent.guest)):
            key = f"agents.{name}.{role}"
            for channel in channels:
                if (first := taken.setdefault(channel, key)) != key:
                    problems.add(
                        key,
                        f"{channel} is also in {first}. A channel has one agent, as its home or "
                        "as a guest: remove it from one of the two.",
                    )
