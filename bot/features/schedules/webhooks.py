"""`/hooks/ID`: checks a delivery, stores it, and only then acknowledges it."""

import hmac
from collections.abc import Mapping
from datetime import timedelta
from functools import partial
from hashlib import sha256
from http import HTTPStatus

from aiohttp import web

from bot.features.schedules.automations import HOOKS, may_run
from bot.features.schedules.triggers import accept, has_words
from bot.kernel.roost import Roost
from store.engine.database import StoreError, Transaction
from store.features import automations, triggers
from store.features.automations import Automation
from store.features.triggers import TriggerEvent

ID_HEADERS = ("X-GitHub-Delivery", "Idempotency-Key", "Webhook-Id", "X-Gitlab-Event-UUID")
SAME_BODY_WITHIN = timedelta(hours=1)
"""With no ID to go by, the same body within this time is the same event."""
MOST_WAITING = 1_000

Outcome = tuple[HTTPStatus, str]
UNKNOWN: Outcome = HTTPStatus.NOT_FOUND, "There is no such webhook."
NOT_SIGNED: Outcome = (
    HTTPStatus.UNAUTHORIZED,
    "Sign the body in X-Hub-Signature-256, or send the secret as a bearer token.",
)


def routes(roost: Roost) -> list[web.RouteDef]:
    return [web.post(f"{HOOKS}/{{id:[0-9a-f-]+}}", partial(_respond, roost))]


async def _respond(roost: Roost, request: web.Request) -> web.Response:
    try:
        status, text = await _receive(roost, request)
    except StoreError:
        status, text = HTTPStatus.SERVICE_UNAVAILABLE, "It could not be stored. Send it again."
    return web.Response(status=status, text=f"{text}\n")


async def _receive(roost: Roost, request: web.Request) -> Outcome:
    id = request.match_info["id"]
    if not (automation := await roost.db.read(_webhook, roost, id)):
        return UNKNOWN
    body = await request.read()  # The server answers 413 to one over its limit.
    if not _is_authentic(automation.secret, request.headers, body):
        return NOT_SIGNED
    if request.headers.get("X-GitHub-Event") == "ping":
        return HTTPStatus.OK, "The webhook works."

    delivery = next(filter(None, map(request.headers.get, ID_HEADERS)), None)
    key = sha256(delivery.encode(errors="replace") if delivery else body).hexdigest()
    text = roost.redact(body.decode(errors="replace")).replace(automation.secret, "[secret]")
    if not has_words(automation, text):
        return HTTPStatus.OK, "It lacks the words that this automation waits for."
    return await roost.db.write(_store, roost, id, key, text, has_id=bool(delivery))


def _webhook(tx: Transaction, roost: Roost, id: str) -> Automation | None:
    found = automations.find(tx, id)
    is_live = found and found.trigger == "webhook" and not found.deleted_at
    return found if found and is_live and found.agent_id in roost.agents else None


def _is_authentic(secret: str, headers: Mapping[str, str], body: bytes) -> bool:
    """Check GitHub's signature if there is one, and otherwise the bearer token."""
    if signature := headers.get("X-Hub-Signature-256"):
        given = signature
        expected = f"sha256={hmac.new(secret.encode(), body, sha256).hexdigest()}"
    else:
        scheme, _, token = headers.get("Authorization", "").partition(" ")
        given = token.strip() if scheme.lower() == "bearer" else ""
        expected = secret
    return bool(secret) and hmac.compare_digest(given.encode(errors="replace"), expected.encode())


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
