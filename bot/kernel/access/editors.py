"""Who may change the note, channels' memory and automations, and how others ask for a change.

A command or a control calls `require`, and a tool's `asks` gives `consent_for`. For someone who is
not an editor, either one becomes a card that an editor decides.
"""

from __future__ import annotations

from dataclasses import replace
from datetime import timedelta
from typing import TYPE_CHECKING, Literal

from bot.base.refusal import FORBIDDEN, Refusal
from bot.base.wording import literal
from bot.kernel import dispatch
from bot.kernel.access.askers import Askers, behind
from bot.kernel.agents import Agent, Caller
from bot.kernel.call import Call, KeptInput, answer
from bot.kernel.tools import Consent
from platforms.content import Response
from platforms.ids import PersonId
from store import messages, outbox
from store.engine.columns import new_id
from store.features import history
from store.tables import Message

if TYPE_CHECKING:
    from bot.kernel.job import Job

REQUEST = "edit-request"
"""The subject of a request's card."""
REQUEST_LASTS = timedelta(days=3)
MOST_OPEN = 3
"""For each person, so that nobody can fill a channel with cards."""


class NeedsEditor(Refusal):
    """The caller may not make this change. `run_or_ask` turns it into a request."""

    def __init__(self, agent: Agent, to_do: str) -> None:
        super().__init__(f"Only an editor of {literal(agent.name)} can {to_do}.", FORBIDDEN)
        self.to_do = to_do


class Request(KeptInput):
    """A command or a use of a control, kept as it was made until an editor decides."""

    to_do: str
    asker: str
    asker_name: str
    asker_keys: list[str]
    command: tuple[str, str] | None
    """Its group and name. None for a control, which has an `action`."""
    action: str
    state: Literal["open", "approved", "declined"] = "open"
    decided_by: str = ""


def are_listed(agent: Agent) -> bool:
    """False when every member is an editor."""
    return agent.config.editors != "members"


def people(agent: Agent) -> tuple[PersonId, ...]:
    """The listed editors, and the owners, who always are."""
    listed = () if agent.config.editors == "members" else agent.config.editors
    return tuple(dict.fromkeys((*listed, *agent.owners)))


def includes(agent: Agent, caller: Caller) -> bool:
    return not are_listed(agent) or caller.among(people(agent))


def includes_all(agent: Agent, askers: Askers) -> bool:
    """Whether only editors stand behind a run. One that nobody asked for has their rights."""
    is_owners_automation = askers.run.by_owner and not askers.by_message
    return is_owners_automation or all(includes(agent, each) for each in askers.people)


def require(call: Call, to_do: str) -> None:
    """Stop a handler, unless its caller is an editor or an editor has approved this call.

    `to_do` completes "Bob asks to", as in "change the note".
    """
    if not call.approved and not includes(call.agent, call.caller):
        raise NeedsEditor(call.agent, to_do)


def require_unless_own(call: Call, to_do: str) -> None:
    """Like `require`, for a conversation's settings. A DM, or a thread they began, is their own."""
    here = call.conversation
    root = messages.get(call.tx, here.parent_message_id) if here.parent_message_id else None
    if here.setting != "dm" and not (root and root.author == call.caller.id):
        require(call, to_do)


def run_or_ask(call: Call, *, command: tuple[str, str] | None = None, action: str = "") -> Response:
    """Run a command, given as its group and name, or an action. If it needs an editor, ask one."""
    # A notice may name the caller, and a purge must know that name to find it.
    if call.caller.name and history.known_name(call.tx, call.caller.id) != call.caller.name:
        history.set_name(call.tx, call.caller.id, call.caller.name, is_channel=False)
    try:
        with call.tx.savepoint():
            return _run(call, command, action)
    except NeedsEditor as needed:
        return _ask(call, needed, command, action)


def _run(call: Call, command: tuple[str, str] | None, action: str) -> Response:
    return dispatch.run_command(call, *command) if command else dispatch.run_action(call, action)


def _need_in_public(call: Call, command: tuple[str, str] | None, action: str) -> str | None:
    """What the call would need an editor for if it could read no more than its channel may."""
    shared = call.place_reach
    try:
        with call.tx.savepoint():
            _run(replace(call, reaches=(shared, shared)), command, action)
            raise Refusal("This was only a trial, so undo it.")
    except Refusal as refusal:
        return refusal.to_do if isinstance(refusal, NeedsEditor) else None


def _ask(call: Call, needed: NeedsEditor, command: tuple[str, str] | None, action: str) -> Response:
    """Post a card for a call that `require` has stopped, and return what to tell its caller."""
    tx, caller = call.tx, call.caller
    if call.conversation.setting != "channel":
        return answer(f"{needed.message} Ask in a channel, where an editor can approve it.")
    if _need_in_public(call, command, action) != needed.to_do:
        return answer(
            f"{needed.message} A request would show it to everyone here, so ask in the channel "
            "that it belongs to."
        )
    earlier = outbox.on_behalf_of(tx, call.agent.id, REQUEST, caller.id, tx.now - REQUEST_LASTS)
    if sum(each.payload.get("state") == "open" for each in earlier) >= MOST_OPEN:
        raise Refusal(
            f"{needed.message} You have {MOST_OPEN} requests waiting for one already.", FORBIDDEN
        )
    request = Request.of(
        call,
        to_do=needed.to_do,
        asker=caller.id,
        asker_name=caller.label,
        asker_keys=sorted(caller.keys),
        command=command,
        action=action,
    )
    # With the asker as its author, a purge of that person erases the request too.
    notice = Message(
        role="notice",
        author=caller.id,
        author_name=caller.label,
        author_keys=request.asker_keys,
        text=f"Asked an editor to approve a request to {needed.to_do}.",
        sent_at=tx.now,
    )
    messages.add(tx, call.conversation, notice)
    payload = request.model_dump(mode="json")
    outbox.want(tx, call.conversation, REQUEST, new_id(), payload=payload, message_id=notice.id)
    return None if call.public else answer(f"{needed.message} I have asked one, here.")


async def consent_for(job: Job, to_do: str, details: str) -> Consent | None:
    """The consent that a run needs for a change. None if it is acting only for editors."""
    agent = job.agent
    if not are_listed(agent) or includes_all(agent, await job.write(behind)):
        return None
    only = f"Only an editor can {to_do}"
    if job.conversation.setting != "channel":
        raise Refusal(f"{only}. In a channel, one can approve it.", FORBIDDEN)
    return Consent(
        title=f"{job.run.requester_name or 'Someone'} asks to {to_do}",
        details=details,
        of=people(agent),
        if_declined=f"{only}, and none approved it, so nothing was done.",
    )
