"""Shows a request to the editors, and carries it out as it was made once one approves."""

from dataclasses import replace
from typing import Literal

from bot.base.refusal import FORBIDDEN, Refusal
from bot.base.wording import fenced, literal
from bot.kernel import dispatch
from bot.kernel.access import editors
from bot.kernel.access.editors import Request
from bot.kernel.agents import Caller
from bot.kernel.call import EXPIRED, Call, action
from bot.kernel.roost import Roost
from platforms.content import Button, Post, Response, Upload
from platforms.ids import PersonId, on_platform
from platforms.parts import shorten
from store import conversations, messages, outbox
from store.engine.transaction import Transaction
from store.tables import Delivery

APPROVE = "approve_request"
DECLINE = "decline_request"
MAX_SHOWN = 1_500


def render(roost: Roost, tx: Transaction, delivery: Delivery) -> Post:
    request = Request.model_validate(delivery.payload)
    heading = f"**{literal(request.asker_name)} asks to {request.to_do}**"
    if request.state == "declined":
        return Post(f"{heading}\n\nDeclined by {literal(request.decided_by)}.")
    # Once it has been shortened, a secret can no longer be recognised.
    details = roost.redact(_details(request))
    lines = [heading, fenced(shorten(details, MAX_SHOWN))]
    file = None
    if len(details) > MAX_SHOWN:
        lines.append("This is only the start. The rest is attached.")
        file = Upload("request.txt", details.encode(errors="replace"))
    if request.state == "approved":
        return Post("\n\n".join([*lines, f"Approved by {literal(request.decided_by)}."]), file=file)
    buttons = (
        Button("Approve", action(APPROVE, delivery.subject_id), "primary"),
        Button("Decline", action(DECLINE, delivery.subject_id), "danger"),
    )
    deciders = editors.people(roost.agents[delivery.agent_id])
    mentions = on_platform(deciders, outbox.platform_of(delivery.lane))
    footer = "Only an editor can approve this."
    return Post("\n\n".join(lines), footer, buttons, mentions=mentions, file=file)


def _details(request: Request) -> str:
    """All that the asker typed, picked or attached."""
    lines = []
    if request.command:
        lines.append(" ".join([f"/{request.command[0]}", request.command[1], request.text]).strip())
    else:
        lines.append(f"{request.action} {request.value}".strip())
    lines += [f"{name}: {value}" for name, value in request.values.items() if value]
    lines += [f"With the file {file.name}" for file in request.files]
    if request.message:
        lines.append(request.message.text)
    return "\n".join(lines)


def approve(call: Call) -> Response:
    """Run the request for its asker. If it is refused now, the card stays open."""
    delivery, request = _decide(call, "approved")
    keys = frozenset(map(PersonId, request.asker_keys))
    approved = replace(
        request.given_to(call),
        conversation=conversations.get(call.tx, delivery.conversation_id or ""),
        caller=Caller(PersonId(request.asker), request.asker_name, keys, owner=False),
        approved=request.to_do,
    )
    if request.command:
        return dispatch.run_command(approved, *request.command)
    return dispatch.run_action(approved, request.action)


def decline(call: Call) -> Response:
    _decide(call, "declined")
    return None


def _decide(call: Call, state: Literal["approved", "declined"]) -> tuple[Delivery, Request]:
    tx = call.tx
    delivery = outbox.find(tx, editors.REQUEST, call.text)
    if not delivery or delivery.state == "closed":
        raise Refusal(EXPIRED)
    if not delivery.conversation_id or not call.can_see(delivery.conversation_id):
        raise Refusal(EXPIRED)
    if not editors.includes(call.agent, call.caller):
        raise Refusal(f"Only an editor of {literal(call.agent.name)} can decide this.", FORBIDDEN)
    request = Request.model_validate(delivery.payload)
    if request.state != "open":
        raise Refusal(f"That was already {request.state} by {literal(request.decided_by)}.")
    asked_at = messages.get(tx, delivery.message_id).sent_at if delivery.message_id else tx.now
    if state == "approved" and tx.now - asked_at > editors.REQUEST_LASTS:
        raise Refusal(
            "That request is too old to approve. Decline it, and ask them to send it again."
        )
    request = request.model_copy(update={"state": state, "decided_by": call.caller.label})
    here = conversations.get(tx, delivery.conversation_id)
    outbox.want(tx, here, editors.REQUEST, call.text, payload=request.model_dump(mode="json"))
    return delivery, request
