"""The part of `roost init` that connects a chat service and picks channels and owners."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TypeVar

import typer

from bot.admin.setup.interview import Interview
from bot.admin.setup.picking import Finder, listing
from bot.admin.setup.report import printable
from bot.app import wiring
from platforms.errors import Misconfigured, Unsent
from platforms.ids import ChannelId, PersonId, QualifiedId, on_platform
from platforms.registry import services, spec_of
from platforms.setup import Entry, Finding

Id = TypeVar("Id", bound=QualifiedId)


@dataclass(frozen=True)
class Picked:
    """The channels and owners that the person has picked so far."""

    own: dict[ChannelId, Entry]
    busy: dict[ChannelId, Entry]
    owners: dict[PersonId, Entry]


def set_up_chat(interview: Interview, platforms: Sequence[str]) -> dict[ChannelId, Entry]:
    """Connect each service, and pick channels and owners there. Returns the channels."""
    picked = Picked({}, {}, {})
    for platform in platforms:
        typer.secho(f"\n{spec_of(platform).title}", bold=True)
        finder = _connect(interview, platform)
        _pick_channels(interview, platform, finder, picked)
        _pick_owners(interview, platform, finder, picked)
    if platforms:
        _write(interview, platforms, picked)
    return picked.own | picked.busy


def _connect(interview: Interview, platform: str) -> Finder:
    """Ask for the service's secrets until it accepts them, then save them and check the app."""
    spec = services()[platform]
    _ask_about_new_app(interview, platform)
    config = interview.files.config()
    table = config.table_of(platform)
    variables = spec.needed_secrets(table)
    if not all(map(interview.has_secret, variables)):
        typer.echo(spec.setup_steps(table, wiring.chat_app(config, interview.agent.name)))
    for variable in variables:
        interview.ask_secret(variable, again=False)
    while True:
        finder = Finder(platform, interview.files.config())
        findings = finder.check()
        refused = [finding.secret for finding in findings if finding.secret]
        if findings[0].ok and not refused:
            break
        interview.show(finding for finding in findings if not finding.ok)
        if not interview.questions.confirm("Try again?", default=True):
            failure = Misconfigured if refused else Unsent
            raise failure(f"Set-up cannot go on without {spec_of(platform).title}.")
        for variable in refused:
            interview.ask_secret(variable, again=True)
    for variable in variables:
        interview.keep_secret(variable)
    if link := finder.look(lambda inspector: inspector.install_link()):
        typer.echo(f"This link adds the bot to a server:\n\n{link}\n")
    _check_until_fixed(interview, finder.check)
    return finder


def _ask_about_new_app(interview: Interview, platform: str) -> None:
    """Ask the service's own questions, which shape an app that has not been made yet."""
    spec = services()[platform]
    table = interview.files.config().table_of(platform)
    if any(map(interview.has_secret, spec.needed_secrets(table))):
        return
    for key, question in spec.questions.items():
        if key not in table.model_fields_set and interview.questions.confirm(
            question, default=False
        ):
            interview.files.set(platform, key, to=True)


def _check_until_fixed(interview: Interview, check: Callable[[], list[Finding]]) -> None:
    """Show the faults, and check again for as long as the person is mending them."""
    while True:
        interview.show(findings := check())
        if all(finding.ok for finding in findings):
            return
        if not interview.questions.confirm("Once that is done, check again?", default=True):
            return


def _pick_channels(interview: Interview, platform: str, finder: Finder, picked: Picked) -> None:
    config = interview.files.config()
    agent = interview.agent
    ask = interview.questions.ask
    taken = {
        id: other.name
        for key, other in config.agents.items()
        if key != interview.key
        for id in on_platform((*other.home, *other.listed_guest), platform)
    }

    def read(typed: str) -> list[Entry]:
        entries = finder.channels(typed)
        for entry in entries:
            if entry.id in taken:
                name = printable(entry.name)
                raise ValueError(f"#{name} is {taken[entry.id]}'s, and a channel has one agent.")
        return entries

    question = f"Which {spec_of(platform).title} channels, with commas between?"
    own = _meant_for(platform, interview.flags.channels)
    busy = _meant_for(platform, interview.flags.busy_channels)
    if own or busy:
        kinds = dict.fromkeys(ask(question, "--channel", read, given=own) if own else (), "own")
        for entry in ask(question, "--busy-channel", read, given=busy) if busy else ():
            kinds[entry] = "busy"
    else:
        listed = finder.all_channels()
        free = sorted((e for e in listed if e.id not in taken), key=lambda e: not e.joined)
        typer.echo(f"Channels: {listing(free, '#') or 'none yet'}")
        now = on_platform((*agent.home, *agent.listed_guest), platform)
        default = ", ".join(printable(entry.name) for entry in free if entry.id in now)
        entries = ask(question, "--channel", read, default=default or None)
        kinds = {entry: _kind_of(interview, platform, entry) for entry in entries}
    for entry, kind in kinds.items():
        channels = picked.own if kind == "own" else picked.busy
        channels[ChannelId.of(platform, entry.id)] = entry

    ids = [entry.id for entry in kinds]
    shown = finder.check()
    _check_until_fixed(interview, lambda: [each for each in finder.check(ids) if each not in shown])


def _kind_of(interview: Interview, platform: str, channel: Entry) -> str:
    agent = interview.agent
    quiet = (
        agent.respond_to == "mentions" or ChannelId.of(platform, channel.id) in agent.listed_guest
    )
    question = (
        f"Is #{printable(channel.name)} {agent.name}'s own, where it answers everything, or a "
        "busy one, where it answers only mentions, in threads?"
    )
    default = "busy" if quiet else "own"
    return interview.questions.choose(question, "--channel", ("own", "busy"), None, default)


def _pick_owners(interview: Interview, platform: str, finder: Finder, picked: Picked) -> None:
    given = _meant_for(platform, interview.flags.owners)
    if not given:
        typer.echo(f"People: {listing(finder.look(lambda inspector: inspector.people()), '')}")
    owners = interview.questions.ask(
        "Who owns it? Owners approve its actions and change its settings.",
        "--owner",
        finder.people,
        given=given,
        default=", ".join(on_platform(interview.agent.owners, platform)) or None,
    )
    typer.echo(f"Owners: {listing(owners, '')}")
    picked.owners.update({PersonId.of(platform, entry.id): entry for entry in owners})


def _meant_for(platform: str, flags: Sequence[str]) -> str | None:
    """Join the names in these flags, leaving out those that start with another platform."""
    others = tuple(QualifiedId.of(other, "") for other in services() if other != platform)
    names = (name.strip() for flag in flags for name in flag.split(","))
    return ", ".join(name for name in names if not name.lower().startswith(others)) or None


def _write(interview: Interview, platforms: Sequence[str], picked: Picked) -> None:
    """Put what was picked in the config. Channels and owners on other platforms stay."""
    agent = interview.agent

    def elsewhere(ids: Sequence[Id]) -> list[Id]:
        return [id for id in ids if id.platform not in platforms]

    def write(
        setting: str, kept: Sequence[Id], new: Mapping[Id, Entry], sign: str, about: str
    ) -> None:
        names = f" ({listing(list(new.values()), sign)})" if new else ""
        interview.set(setting, [*elsewhere(kept), *new], about + names)

    # An agent needs a home for its note. With only busy channels, they are its home.
    all_busy = not picked.own and not elsewhere(agent.home)
    home, guest = (picked.busy, {}) if all_busy else (picked.own, picked.busy)
    write("home", agent.home, home, "#", "the first keeps the note")
    if agent.guest != "all":
        write("guest", agent.guest, guest, "#", "it answers here only when mentioned")
    elif guest:
        interview.set("reads", list(dict.fromkeys((*agent.reads, *guest))), "read from the start")
    write("owners", agent.owners, picked.owners, "", "they approve and change settings")
    if not elsewhere(agent.home):
        interview.set("respond_to", "mentions" if all_busy else "all")
        interview.set("reply_in", "thread" if all_busy else "channel")
    if guest and interview.agent.reply_in == "channel":
        interview.set("reply_in", "thread-as-guest")
