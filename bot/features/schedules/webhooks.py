"""`/hooks/ID`: checks a delivery, stores it, and only then acknowledges it."""

from datetime import timedelta
from functools import partial
from http import HTTPStatus

from aiohttp import web

from bot.features.schedules.automations import HOOKS, may_run
from bot.features.schedules.triggers import accept
from bot.features.schedules.webhook_requests import WebhookRequest
from bot.kernel.roost import Roost
from store.engine.database import StoreError
from store.engine.transaction import Transaction
from store.features import automations, triggers
from store.features.automations import Automation
from store.features.triggers import TriggerEvent

SAME_BODY_WITHIN = timedelta(hours=1)
"""With no ID to go by, the same body within this time is the same event."""
MOST_WAITING = 1_000

Outcome = tuple[HTTPStatus, str]
UNKNOWN: Outcome = HTTPStatus.NOT_FOUND, "There is no such webhook."
NOT_SIGNED: Outcome = (
    HTTPStatus.UNAUTHORIZED,
    "Send the secret, or the body's HMAC-SHA256, in a header, or end the address in the secret.",
)


def routes(roost: Roost) -> list[web.RouteDef]:
    address = f"{HOOKS}/{{id:[0-9a-f-]+}}"
    return [
        web.post(path, partial(_respond, roost)) for path in (address, address + "/{secret:.*}")
    ]


async def _respond(roost: Roost, request: web.Request) -> web.Response:
    try:
        status, text = await _receive(roost, request)
    except StoreError:
        status, text = HTTPStatus.SERVICE_UNAVAILABLE, "It could not be stored. Send it again."
    if status == HTTPStatus.ACCEPTED and "Linear-Delivery" in request.headers:
        status = HTTPStatus.OK  # Linear counts any other status as a failure.
    return web.Response(status=status, text=f"{text}\n")


async def _receive(roost: Roost, request: web.Request) -> Outcome:
    id = request.match_info["id"]
    if not (automation := await roost.db.read(_webhook, roost, id)):
        return UNKNOWN
    body = await request.read()  # The server answers 413 to one over its limit.
    delivery = WebhookRequest(request.headers, body, request.match_info.get("secret", ""))
    if not delivery.proves(automation.secret):
        return NOT_SIGNED
    if request.headers.get("X-GitHub-Event") == "ping":
        return HTTPStatus.OK, "The webhook works."
    if not delivery.has_words(automation.words):
        return HTTPStatus.OK, "It lacks the words that this automation waits for."
    text = roost.redact(delivery.text(automation.secret))
    return await roost.db.write(_store, roost, id, delivery.key, text, has_id=bool(delivery.id))


def _webhook(tx: Transaction, roost: Roost, id: str) -> Automation | None:
    found = automations.find(tx, id)
    is_live = found and found.trigger == "webhook" and not found.deleted_at
    return found if found and is_live and found.agent_id in roost.agents else None


def _store(tx: Transaction, roost: Roost, id: str, key: str, body: str, *, has_id: bool) -> Outcome:
    if not (automation := _webhook(tx, roost, id)):
        return UNKNOWN
    earlier = triggers.last_received(tx, id, key)
    if earlier and (has_id or abs(tx.now - earlier) < SAME_BODY_WITHIN):
        return HTTPStatus.OK, "It has been received before, and does not run again."
    agent = roost.agents[automation.agent_id]
    if automation.paused or not may_run(tx, agent, automation):
        return HTTPStatus.CONFLICT, "This automation is paused."
    if len(triggers.ids_in(tx, id, None)) >= MOST_WAITING:
        return HTTPStatus.TOO_MANY_REQUESTS, f"{MOST_WAITING:,} events are waiting. Send it later."
    event = TriggerEvent(automation_id=id, key=key, body=body, received_at=tx.now)
    accept(tx, agent, automation, event)
    return HTTPStatus.ACCEPTED, "Accepted."
