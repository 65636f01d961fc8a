"""`/machines`: where a machine shows its token and becomes available to runs."""

import asyncio
import logging
from contextlib import suppress
from typing import Any

from aiohttp import WSCloseCode, web
from pydantic import ValidationError

from bot.features.machines import access
from bot.kernel.roost import Roost
from bot.runtimes.protocol import RuntimeFailure
from bot.runtimes.remote import wire
from bot.runtimes.remote.link import PIECE
from bot.runtimes.remote.remote_runtime import MachineLink
from store import runs
from store.engine.database import StoreError
from store.engine.transaction import Transaction
from store.features import machines

log = logging.getLogger(__name__)


class _DatabaseAwareLink(MachineLink):
    """Tells a machine plainly when its request failed in the database, which is no bug to log."""

    async def handle_request(self, order: wire.Order) -> Any:
        try:
            return await super().handle_request(order)
        except (runs.ClaimLost, StoreError):
            raise RuntimeFailure("Roost could not record this run in its database.") from None


async def admit(roost: Roost, request: web.Request) -> web.StreamResponse:
    """Check a machine's token and version, take its offer, and serve it until it leaves."""
    token = request.headers.get("Authorization", "").removeprefix("Bearer ")
    try:
        machine = await roost.db.read(machines.with_token, token)
    except StoreError:
        raise web.HTTPServiceUnavailable from None
    if machine is None:
        raise web.HTTPUnauthorized(headers={"WWW-Authenticate": "Bearer"})
    if request.headers.get(wire.VERSION_HEADER) != wire.VERSION:
        raise web.HTTPUpgradeRequired(headers={wire.VERSION_HEADER: wire.VERSION})

    socket = web.WebSocketResponse(
        heartbeat=wire.HEARTBEAT_SECONDS, max_msg_size=4 * PIECE, compress=False
    )
    await socket.prepare(request)
    try:
        greeting = await socket.receive_str(timeout=wire.GREETING_SECONDS)
        offer = wire.Offer.model_validate_json(greeting)
        await socket.send_str(wire.Welcome(name=machine.name).model_dump_json())
    except (TimeoutError, TypeError, ValidationError, ConnectionError):
        await socket.close(code=WSCloseCode.PROTOCOL_ERROR)
        return socket
    await _serve(roost, _DatabaseAwareLink(socket, machine.name, offer), token)
    return socket


async def _serve(roost: Roost, link: MachineLink, token: str) -> None:
    """Keep a link available to runs until it closes or its token is revoked."""

    def on_new_token(name: str) -> None:
        if name == link.name:
            link.close(wire.REVOKED)

    with roost.db.listen(machines.TOKENS, on_new_token):
        arrival = asyncio.create_task(_go_online(roost, link, token))
        try:
            await link.serve()
        finally:
            arrival.cancel()
            if roost.runtimes.links.get(link.name) is link:
                del roost.runtimes.links[link.name]
                log.info("The machine %s is offline", link.name)
    with suppress(StoreError):
        await roost.db.write(_record_offer, link, token)


async def _go_online(roost: Roost, link: MachineLink, token: str) -> None:
    """Register a link, and release the runs that were waiting for its machine."""
    db = roost.db
    links = roost.runtimes.links
    try:
        # The token is checked again, since a revocation during the greeting had no listener.
        if not await db.write(_record_offer, link, token) or link.closed:
            link.close(wire.REVOKED)
            return
        # The newer connection wins: the older may be dead without a heartbeat having shown it.
        if older := links.get(link.name):
            older.close(wire.REPLACED)
        links[link.name] = link
        log.info("The machine %s is online", link.name)

        # A run that has just found the machine offline may not have been put on hold yet.
        if starting := await db.write(_release, link.name):
            await db.until(lambda tx: _have_started_or_let_go(tx, starting))
            await db.write(_release, link.name)
    except StoreError:
        link.close(WSCloseCode.TRY_AGAIN_LATER)


def _record_offer(tx: Transaction, link: MachineLink, token: str) -> bool:
    """Store what a machine offers, and that it was seen. False if its token no longer works."""
    if machine := machines.with_token(tx, token):
        machine.runtimes = list(link.offer.runtimes)
        machine.directories = list(link.offer.directories)
        machine.seen_at = tx.now
    return machine is not None


def _release(tx: Transaction, name: str) -> dict[str, str]:
    """Release a machine's held runs. Return the claims, by run, of those that are starting."""
    waiting = machines.open_runs(tx, name)
    access.release(tx, waiting)
    return {run.id: run.claim for run in waiting if run.claim and not run.started_at}


def _have_started_or_let_go(tx: Transaction, claims: dict[str, str]) -> bool:
    current = [runs.get(tx, id) for id in claims]
    return all(run.started_at or run.claim != claims[run.id] for run in current)
