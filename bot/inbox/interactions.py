"""Slash commands, clicks and forms: checked when they arrive, and acted on once."""

from dataclasses import replace

from bot.base.refusal import Refusal
from bot.inbox.routing import NO_DMS, Destination
from bot.kernel import dispatch
from bot.kernel.access import editors, refusing
from bot.kernel.call import Call, answer
from bot.kernel.roost import Roost
from platforms import events
from platforms.content import FieldErrors, Response, Suggestions
from platforms.ids import PersonId
from store import receipts
from store.engine.transaction import Transaction

NO_AGENT = "No agent works in this channel. An owner can add it by mentioning the bot here."


def handle(
    tx: Transaction, roost: Roost, destination: Destination, interaction: events.Interaction
) -> Response:
    """Act on an interaction and return its answer. One that comes again does nothing."""
    if isinstance(interaction, events.Autocomplete):
        try:
            call = replace(_call(tx, roost, destination), text=interaction.text)
            return dispatch.suggest(call, interaction.group, interaction.name)
        except Refusal:
            return Suggestions(())
    receipt = f"interaction:{destination.platform}:{interaction.id}"
    if receipts.exists(tx, receipt):
        return None
    try:
        with tx.savepoint():
            response = _act(tx, roost, destination, interaction)
    except Refusal as refusal:
        return dispatch.refused(refusal)
    # A corrected form may come back under the same ID.
    if not isinstance(response, FieldErrors):
        receipts.first_time(tx, receipt)
    return response


def _act(
    tx: Transaction, roost: Roost, destination: Destination, interaction: events.Interaction
) -> Response:
    if isinstance(interaction, events.Click | events.Submission):
        name, _, arguments = interaction.action.partition(":")
        if handler := roost.features.personal_actions.get(name):
            person = PersonId.of(destination.platform, destination.person.id)
            values = interaction.values if isinstance(interaction, events.Submission) else {}
            return handler(roost, tx, person, arguments, values)
    return _dispatch(_call(tx, roost, destination), interaction)


def _call(tx: Transaction, roost: Roost, destination: Destination) -> Call:
    if not destination.agents:
        raise Refusal(NO_DMS if destination.setting == "dm" else NO_AGENT)
    agent = destination.agent(tx)
    caller = agent.caller(destination.platform, destination.person)
    if refusal := destination.refusal(agent, caller) or refusing.why_blocked(tx, agent, caller.id):
        raise Refusal(refusal)
    conversation = destination.open_conversation(tx, agent)
    return Call(
        roost,
        tx,
        agent,
        conversation,
        caller,
        tx.now,
        reachable=tuple(destination.agents),
    )


def _dispatch(call: Call, interaction: events.Interaction) -> Response:
    match interaction:
        case events.CommandCall(group=group, name=name, text=text, files=files):
            call = replace(call, text=text.strip(), files=files, mentioned=interaction.mentioned)
            return editors.run_or_ask(call, command=(group, name))
        case events.Click(action=action, value=value):
            return editors.run_or_ask(replace(call, value=value), action=action)
        case events.Submission(action=action, values=values, files=files):
            return editors.run_or_ask(replace(call, values=values, files=files), action=action)
        case events.ShortcutCall(action=action, message=message):
            return editors.run_or_ask(replace(call, message=message), action=action)
    return answer("Roost cannot do that here.")
