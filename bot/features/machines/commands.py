"""The `machine` command: see and choose machines, add and revoke them, and say who may use one."""

import re
import secrets
from collections.abc import Callable
from dataclasses import replace

from bot.base.refusal import FORBIDDEN, NOT_FOUND, Refusal
from bot.base.wording import excerpt, fenced, literal
from bot.features.machines import access
from bot.kernel import needs
from bot.kernel.access.askers import behind
from bot.kernel.call import EXPIRED, Call, Handler, action, answer, command
from bot.kernel.choices import choices_for, choose
from bot.kernel.dispatch import COMMAND_ACTION, first_word
from bot.runs import endings
from platforms.content import MAX_OPTIONS, Menu, Option, Post, Private, Response
from platforms.ids import PersonId
from store import runs
from store.features import machines
from store.features.machines import Machine

HOST = "host"
NAME = re.compile(r"[^\W_][\w.-]{0,31}")
STAND_IN = "stand_in"
"""The key of a runtime that was chosen only because the machine lacks the conversation's."""
MAX_EACH = 10
"""How many machines one person may lend."""


def _suggestions(call: Call) -> list[Option]:
    listed = machines.listed(call.tx)
    own = [each.name for each in listed if each.lender == call.caller.id]
    lines = [HOST, *(each.name for each in listed), "add"]
    lines += (f"{verb} {name}" for name in own for verb in ("allow", "deny", "revoke"))
    return [Option(line, line) for line in lines]


@command(
    "machine",
    "Show, choose or add connected machines",
    "name",
    suggest=_suggestions,
    needs=(needs.own_tools("machines"), needs.SERVER),
)
def machine(call: Call) -> Response:
    word, rest = first_word(call.text)
    if word in VERBS:
        return VERBS[word](replace(call, text=rest))
    return _use(call) if word else _show(call)


def _show(call: Call) -> Response:
    listed = machines.listed(call.tx)
    chosen = choices_for(call.agent, call.conversation).machine
    here = f"This conversation runs on {_where(chosen)}."
    lines = "\n".join(_describe(call, each) for each in listed)
    lend = needs.SERVER.why_not(call) or "Lend yours with `/roost machine add NAME`."
    text = "\n\n".join(filter(None, [here, lines, lend]))
    if not listed and not chosen:
        return answer(text)
    options = [Option("The bot's host", HOST), *(Option(each.name, each.name) for each in listed)]
    key = action(COMMAND_ACTION, "roost", "machine")
    return Private(Post(text, menus=(Menu("Run on", key, tuple(options[:MAX_OPTIONS])),)))


def _describe(call: Call, machine: Machine) -> str:
    if machine.name in call.roost.runtimes.links:
        state = "online"
    elif machine.seen_at:
        state = f"offline, last seen {machine.seen_at.astimezone(call.agent.zone):%F %H:%M}"
    else:
        state = "never connected"
    parts = [f"- **{literal(machine.name)}** is {state}. Lent by {literal(machine.lender_name)}"]
    if machine.named:
        parts.append(f", also to {literal(', '.join(machine.named.values()))}")
    if machine.runtimes:
        parts.append(f". It offers {literal(', '.join(machine.runtimes))}")
        parts.append(f" in {literal(', '.join(machine.directories))}")
    return "".join(parts) + "."


def _use(call: Call) -> Response:
    """Move the conversation to a machine or the bot's host, with a runtime that it has."""
    call.require_owner("choose where a conversation runs")
    chosen = None if _plain_name(call.text) in (HOST, "default") else _find_machine(call, call.text)
    name = chosen.name if chosen else None
    conversation = call.conversation
    if conversation.choices.get("machine") != name:
        if conversation.choices.get(STAND_IN, "") == conversation.choices.get("runtime"):
            choose(conversation, runtime=None, model=None, effort=None)
        choose(conversation, machine=name, workdir=None, branch=None, base=None, **{STAND_IN: None})
        access.release(call.tx, runs.queued_in(call.tx, conversation.id))
    runtime = choices_for(call.agent, conversation).runtime
    if chosen and chosen.runtimes and runtime not in chosen.runtimes:
        runtime = chosen.runtimes[0]
        choose(conversation, runtime=runtime, model=None, effort=None, **{STAND_IN: runtime})
    lines = [f"This conversation now runs on {_where(name)}, with {literal(runtime)}."]
    if chosen:
        if chosen.name not in call.roost.runtimes.links:
            lines.append("It is offline, so messages wait until it connects.")
        users = literal(", ".join([chosen.lender_name, *chosen.named.values()]))
        lines.append(f"Only {users} may use it, and it sees all that the agent sees here.")
    return answer(" ".join(lines))


def _add(call: Call) -> Response:
    """Register a machine, or give the caller's own a new token."""
    if call.public:
        raise Refusal(
            "A machine's token is secret. Use `/roost machine add NAME`, which is private."
        )
    if not call.roost.config.server:
        raise Refusal(
            "Machines have nowhere to connect to. Add a `[server]` table to Roost's config, "
            "and restart it."
        )
    name = _plain_name(call.text)
    tx = call.tx
    caller = call.caller
    if not NAME.fullmatch(name) or name in (*VERBS, HOST, "default"):
        raise Refusal(
            "Name the machine with one word of up to 32 letters, digits, dots and dashes that is "
            "not a word of this command, as in `/roost machine add laptop`."
        )
    known = machines.find(tx, name)
    if known and known.lender != caller.id:
        raise Refusal(f"{literal(known.lender_name)} has the name {literal(name)}. Choose another.")
    others = [m for m in machines.listed(tx) if m.lender == caller.id and m is not known]
    if len(others) >= MAX_EACH:
        raise Refusal(f"You already lend {MAX_EACH} machines. Revoke one first.")
    earlier = " Its earlier token no longer works." if known and known.token_hash else ""
    added = known or machines.add(tx, name, call.agent.id, caller.id, caller.label)
    token = f"roost-{secrets.token_hex(24)}"
    machines.set_token(tx, added, token)
    paragraphs = [
        f"This is the token for **{literal(name)}**. It is shown only now.{earlier}",
        fenced(token),
        "On that machine, run this with the address of Roost's server, and paste the token when "
        "it asks:",
        fenced("roost connect URL --workdir PATH"),
        f"An owner can then choose it with `machine {name}`. Only you may use it, until you name "
        f"others with `machine allow {name}`.",
    ]
    return answer("\n\n".join(paragraphs))


def _revoke(call: Call) -> Response:
    found = _find_machine(call, call.text)
    is_agent_owner = call.caller.owner and found.agent_id == call.agent.id
    if found.lender != call.caller.id and not is_agent_owner:
        raise Refusal(
            f"Only {literal(found.lender_name)}, or an owner of the agent that it was added to, "
            "can revoke that machine.",
            FORBIDDEN,
        )
    machines.set_token(call.tx, found, None)
    found.named = {}
    access.release(call.tx, machines.open_runs(call.tx, found.name))
    return answer(f"**{literal(found.name)}** is revoked, and its token no longer works.")


def _people_command(
    verb: str,
    candidates: Callable[[Call, Machine], dict[str, str]],
    change: Callable[[Call, Machine, dict[str, str]], str],
) -> Handler:
    """Build the handler of `allow` or `deny`, which acts on those who are mentioned or picked.

    A typed name is not accepted, since anyone can take any name.
    """

    def handle(call: Call) -> Response:
        name, typed = first_word(call.text)
        found = _find_machine(call, name)
        if found.lender != call.caller.id:
            lender = literal(found.lender_name)
            raise Refusal(f"Only {lender} can say who may use their machine.", FORBIDDEN)
        known = candidates(call, found)
        if call.value in known:
            return answer(change(call, found, {call.value: known[call.value]}))
        platform = call.conversation.platform
        if ids := [PersonId.of(platform, id) for id in call.mentioned]:
            label = typed.removeprefix("@") if len(ids) == 1 else ""
            return answer(change(call, found, {id: known.get(id) or label or id for id in ids}))
        if PersonId(call.value).platform == platform and PersonId(call.value).native:
            raise Refusal(EXPIRED)
        hint = f"Mention the person, as in `machine {verb} {found.name} @Sam`"
        if not known:
            raise Refusal(f"{hint}.")
        options = [Option(f"{label} ({PersonId(id).native})", id) for id, label in known.items()]
        menu = Menu("Person", action(f"machine_{verb}", found.name), tuple(options[:MAX_OPTIONS]))
        return Private(Post(f"{hint}, or pick them here.", menus=(menu,)))

    return handle


def _people_to_allow(call: Call, machine: Machine) -> dict[str, str]:
    people = machines.speakers(call.tx, call.conversation, MAX_OPTIONS + len(machine.users))
    return {id: name or id for id, name in people.items() if id not in machine.users}


def _allow(call: Call, machine: Machine, people: dict[str, str]) -> str:
    newcomers = {id: name for id, name in people.items() if id not in machine.users}
    machine.named = {**machine.named, **newcomers}
    names = literal(", ".join(people.values()))
    return f"{names} may now run commands on **{literal(machine.name)}**, and approve them."


def _deny(call: Call, machine: Machine, people: dict[str, str]) -> str:
    """Take people off a machine, stop their runs there, and remove them from its open cards."""
    tx = call.tx
    if machine.lender in people:
        raise Refusal(
            f"It is your own machine. To withdraw it, use `machine revoke {machine.name}`."
        )
    machine.named = {id: name for id, name in machine.named.items() if id not in people}
    for run in machines.open_runs(tx, machine.name):
        if not run.is_active:
            continue
        for card in runs.open_cards(tx, run.id):
            card.deciders = [id for id in card.deciders if id not in people]
        if people.keys() & behind(tx, run).ids:
            endings.stop(tx, call.roost, run, machine.lender_name)
    return f"{literal(', '.join(people.values()))} may no longer use **{literal(machine.name)}**."


def _where(name: str | None) -> str:
    return f"**{literal(name)}**" if name else "the bot's host"


def _plain_name(text: str) -> str:
    return text.strip(" `*\"'“”‘’").casefold()


def _find_machine(call: Call, text: str) -> Machine:
    """The machine that the text names. Refuses with the choices if there is none."""
    name = _plain_name(text)
    found = machines.find(call.tx, name) if NAME.fullmatch(name) else None
    if found and found.token_hash:
        return found
    problem = f"There is no machine “{excerpt(text)}”." if name else "Name the machine."
    names = literal(", ".join(each.name for each in machines.listed(call.tx)))
    fix = f"Choose from: {names}." if names else "Add one with `/roost machine add NAME`."
    raise Refusal(f"{problem} {fix}", NOT_FOUND)


VERBS: dict[str, Handler] = {
    "list": _show,
    "use": _use,
    "add": _add,
    "revoke": _revoke,
    "allow": _people_command("allow", _people_to_allow, _allow),
    "deny": _people_command("deny", lambda call, machine: machine.named, _deny),
}
ACTIONS = {f"machine_{verb}": VERBS[verb] for verb in ("allow", "deny")}
