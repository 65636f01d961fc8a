"""Narrows a search by channel, author and dates, as a person or a model writes them."""

import re
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import UTC, date, datetime, time, timedelta

from bot.base.refusal import NOT_FOUND, Refusal
from bot.kernel.agents import Agent
from platforms.ids import ChannelId, PersonId
from store.engine.transaction import Transaction
from store.features import history
from store.reach import Reach
from store.search import finding
from store.search.finding import Bounds
from store.search.words import fold

_TYPED = re.compile(
    r"""(?<!\S)(in|from|since|until):(?: (?=[@#]))?(?:["“]([^"”]+)["”]|(\S+))""", re.IGNORECASE
)
_FIELDS = {"in": "channel", "from": "author", "since": "since", "until": "until"}
_AGO = re.compile(r"([0-9]{1,4})([hdw])")
_UNITS = {"h": timedelta(hours=1), "d": timedelta(days=1), "w": timedelta(weeks=1)}
_DAYS_AGO = {"today": 0, "yesterday": 1}


@dataclass(frozen=True)
class Filters:
    channel: str | None = None
    author: str | None = None
    since: str | None = None
    until: str | None = None


def split_typed(text: str) -> tuple[str, Filters]:
    """Take `in:`, `from:`, `since:` and `until:` out of a query. A value with spaces is quoted."""
    typed = {_FIELDS[key.lower()]: quoted or bare for key, quoted, bare in _TYPED.findall(text)}
    return _TYPED.sub("", text).strip(), Filters(**typed)


def narrow(tx: Transaction, agent: Agent, bounds: Bounds, filters: Filters, asker: str) -> Bounds:
    """Apply filters to a search's bounds, or raise a `Refusal` that says which one is wrong."""
    if filters.channel:
        bounds = replace(bounds, channels=_channels(tx, bounds, filters.channel))
    if filters.author:
        is_asker = filters.author.strip().lower() == "me"
        authors = [asker] if is_asker else _authors(tx, agent, bounds.reach, filters.author)
        bounds = replace(bounds, authors=authors)
    if filters.since:
        bounds = replace(bounds, since=_moment(tx, agent, filters.since, time.min))
    if filters.until:
        bounds = replace(bounds, until=_moment(tx, agent, filters.until, time.max))
    return bounds


def _channels(tx: Transaction, bounds: Bounds, written: str) -> list[tuple[str, str]]:
    """Find a channel by name or ID. One out of reach is refused just as one that does not exist."""
    names, wanted = history.channel_names(tx), fold(written.strip().strip("<#>"))
    found, choices = [], set()
    for platform, channel in finding.channels(tx, bounds.reach):
        id = ChannelId.of(platform, channel)
        if wanted in (fold(names.get(id, id)), fold(id), fold(channel)):
            found.append((platform, channel))
        if id in names:
            choices.add(f"#{names[id]}")
    if not found:
        choose = f"Choose from: {', '.join(sorted(choices))}." if choices else "Leave it out."
        raise Refusal(f"There is no such channel to read from here. {choose}", NOT_FOUND)
    return found


def _authors(tx: Transaction, agent: Agent, reach: Reach, written: str) -> list[str]:
    """Find people by ID, by whole name or, failing those, by one word of their name.

    A namesake who has spoken only out of reach changes nothing, so nothing is learned of them.
    """
    wanted = fold(written.strip().strip("<@>"))
    names = finding.author_names(tx) | {finding.AGENTS: agent.name}
    exact = [
        id
        for id, name in names.items()
        if wanted in (fold(name), fold(id), fold(PersonId(id).native))
    ]
    if exact and finding.in_order(tx, Bounds(reach, authors=exact), 1, newest=True):
        return exact
    return [id for id, name in names.items() if wanted in fold(name).split()]


def _moment(tx: Transaction, agent: Agent, written: str, time_of_day: time) -> datetime:
    """Read a time in the agent's zone. A bare day stands for its `time_of_day`."""
    written = written.strip()
    if ago := _AGO.fullmatch(written.lower()):
        return tx.now - int(ago[1]) * _UNITS[ago[2]]
    if written.lower() in _DAYS_AGO:
        today = tx.now.astimezone(agent.zone).date()
        written = str(today - timedelta(days=_DAYS_AGO[written.lower()]))
    with suppress(ValueError):
        written = datetime.combine(date.fromisoformat(written), time_of_day).isoformat()
    with suppress(ValueError, OverflowError):
        moment = datetime.fromisoformat(written)
        return moment.replace(tzinfo=moment.tzinfo or agent.zone).astimezone(UTC)
    raise Refusal(
        "Write a date as 2026-01-31, a time as 2026-01-31T09:00, or one of today, yesterday, 12h, "
        "7d and 2w."
    )
