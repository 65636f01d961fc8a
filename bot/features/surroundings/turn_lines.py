"""The lines at the top of a turn that say where the agent is, and what it can read from there."""

from collections.abc import Iterable

from bot.kernel.access.reach import readers_of
from bot.kernel.choices import CODING_RUNTIMES, choices_for
from bot.kernel.feature import TurnFacts
from bot.kernel.roost import Roost
from bot.kernel.tools import Situation
from platforms.ids import ChannelId
from platforms.parts import shorten
from platforms.registry import spec_of
from store import messages
from store.engine.transaction import Transaction
from store.features import history
from store.reach import channel_audience, name_only
from store.run_kinds import CHAT
from store.tables import Conversation

WITHHELD = "Some channels cannot be read in this turn, since the chat service is not answering."
NAMES_SHOWN = 12
RECENT_MESSAGES = 40
MAX_NAME = 80
ABILITIES = {"roost_read_note": "use the note", "roost_save_automation": "set up automations"}
"""What people often ask for, by the tool that does it."""
WEB_ABILITIES = {"roost_fetch_url": "open links", "roost_search_web": "search the web"}
"""Likewise, what a coding runtime may do with tools of its own."""


READERS = {
    "one": "One person can read this conversation. You can read what they can",
    "some": "Only this private place's members can read it. You can read it, and channels open to "
    "them all",
    "everyone": "The whole team can read this conversation. You can read channels open to them all",
    "outsiders": "Guests or outsiders can read this conversation. You can read only this channel, "
    "and what an owner has published here",
}
OUT_OF_REACH = (
    "Asked about any other channel, do not say whether it exists: say that you cannot read it "
    "here, and that its members can ask you there or by DM once you are in it."
)


def readers(roost: Roost, tx: Transaction, situation: Situation) -> str:
    """Who can read this place. It is an instruction, so that a session is told if that changes."""
    here = situation.conversation
    kind = readers_of(tx, here) or "outsiders"
    if here.setting == "private_thread" and kind == "everyone":
        kind = "some"
    return f"{READERS['one' if here.person else kind]}. {OUT_OF_REACH}"


def surroundings(roost: Roost, tx: Transaction, turn: TurnFacts) -> str:
    """Where the agent is, for a session's first turn. Later, only that channels are withheld."""
    if not turn.is_first:
        return WITHHELD if turn.reach.withheld else ""
    sentences = [
        f"You are in {_place(tx, turn.conversation)}.",
        _people(tx, turn),
        _what_is_readable(tx, turn),
        _what_is_missing(roost, turn),
        WITHHELD if turn.reach.withheld else "",
    ]
    return " ".join(filter(None, sentences))


def time_zones(roost: Roost, tx: Transaction, turn: TurnFacts) -> str:
    """The zone of each speaker who is not in the agent's, in which the headers give times."""
    zones = {each.author_name: each.author_zone for each in turn.batch if each.author_zone}
    return " ".join(
        f"{_one_line(name)}'s time zone is {zone}."
        for name, zone in zones.items()
        if zone != turn.agent.config.timezone
    )


def _place(tx: Transaction, here: Conversation) -> str:
    spec = spec_of(here.platform)
    if spec.is_local:
        where = "a terminal"
    elif here.setting == "dm":
        where = f"a direct message on {spec.title}"
    else:
        where = f"{_channel(tx, ChannelId.of(here.platform, here.channel))} on {spec.title}"
    if not here.parent_id:
        return where
    kind = "private thread" if here.setting == "private_thread" else "thread"
    title = f" titled {_one_line(here.title)!r}" if here.title else ""
    return f"a {kind}{title}, in {where}"


def _people(tx: Transaction, turn: TurnFacts) -> str:
    recent = [*turn.batch, *messages.newest(tx, turn.conversation.id, RECENT_MESSAGES)]
    speakers = [message.author_name for message in recent if message.role == "person"]
    owners = []
    for owner in turn.agent.config.owners:
        name = history.known_name(tx, owner) or messages.name_of(tx, owner)
        owners.append(f"the role {name}" if name and owner.is_role else name)
    lists = {"Speaking here lately": _listed(speakers), "Your owners": _listed(owners)}
    return " ".join(f"{label}: {names}." for label, names in lists.items() if names)


def _what_is_readable(tx: Transaction, turn: TurnFacts) -> str:
    channels = [ChannelId.of(*place) for place in turn.reach.channels]
    if not channels:
        return "From here you can read no channel."
    known = history.channel_names(tx)
    named = turn.reach.channels[:NAMES_SHOWN]
    names = _listed(f"#{known.get(each) or each.native}" for each in channels[:NAMES_SHOWN])
    if more := len(channels) - len(named):
        names += f" and {more} more"
    # A DM's one reader has seen these names. Anywhere else, someone may come who never could.
    if turn.batch and not turn.conversation.person:
        turn.has_read.update(name_only(channel_audience(*each)) for each in named)
    imports = history.imports_of(tx, channels)
    if len(imports) < len(channels):
        since = "since you joined"
    else:
        since = f"back to {max(each.since for each in imports).astimezone(turn.agent.zone):%F}"
    if not all(each.is_done for each in imports):
        since += " (still being read in, so say that some may be missing)"
    return f"From here you can read {names}, {since}."


def _what_is_missing(roost: Roost, turn: TurnFacts) -> str:
    """Name what the agent might promise, but has no tool for in this conversation."""
    if not turn.batch:
        return ""
    choices = choices_for(turn.agent, turn.conversation)
    situation = Situation(turn.agent, turn.conversation, choices, CHAT, turn.reach)
    offered = {tool.name for tool in roost.features.tools if tool.is_offered(situation)}
    abilities = ABILITIES if choices.runtime in CODING_RUNTIMES else ABILITIES | WEB_ABILITIES
    missing = [ability for name, ability in abilities.items() if name not in offered]
    return f"Here Roost cannot {', or '.join(missing)}." if missing else ""


def _channel(tx: Transaction, channel: ChannelId) -> str:
    return f"#{_one_line(history.known_name(tx, channel) or channel.native)}"


def _listed(names: Iterable[str]) -> str:
    distinct = [_one_line(name) for name in dict.fromkeys(names) if name]
    more = len(distinct) - NAMES_SHOWN
    shown = ", ".join(distinct[:NAMES_SHOWN])
    return f"{shown} and {more} more" if more > 0 else shown


def _one_line(name: str) -> str:
    """People choose names and titles, so none may start a line of the prompt or fill it."""
    return shorten(" ".join(name.split()), MAX_NAME)
