"""`[server]`: the one HTTP listener, for health, metrics, events and the features' routes."""

import asyncio
import logging
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from functools import partial
from typing import Protocol, runtime_checkable

from aiohttp import web
from aiohttp.http import HttpProcessingError

from bot.app import metrics
from bot.app.waiting_room import Connection, WaitingRoom
from bot.config.models import ServerConfig
from bot.kernel.roost import Roost
from platforms.errors import Misconfigured
from store.engine.database import StoreError

log = logging.getLogger(__name__)

MAX_BODY = 2**20
CALLERS_FAULTS = (HttpProcessingError, web.RequestPayloadError, ConnectionError)


@runtime_checkable
class TakesRequests(Protocol):
    """A platform whose service can send events over HTTP. It checks their size and signature."""

    async def handle_request(self, request: web.Request) -> web.Response: ...


@asynccontextmanager
async def listening(roost: Roost, server: ServerConfig) -> AsyncIterator[None]:
    room = WaitingRoom(roost.clock)
    application = web.Application(client_max_size=MAX_BODY, middlewares=[room.middleware])
    for routes in (_own_routes, *roost.features.routes):
        application.add_routes(routes(roost))
    log.addFilter(_is_our_fault)
    async with AsyncExitStack() as stack:
        runner = web.AppRunner(application, shutdown_timeout=1)
        await runner.setup()
        stack.push_async_callback(runner.cleanup)
        assert runner.server
        try:
            listener = await asyncio.get_running_loop().create_server(
                partial(Connection, room, runner.server, log), server.host, server.port
            )
        except OSError as error:
            raise Misconfigured(
                f"Roost cannot listen on {server.listen}: {error.strerror}. Change server.listen."
            ) from None
        stack.callback(listener.close)
        stack.callback(asyncio.create_task(room.close_overdue()).cancel)
        log.info("Listening on %s", server.listen)
        yield


def _is_our_fault(record: logging.LogRecord) -> bool:
    """Keep broken requests out of the log. Anyone could fill it with aiohttp's tracebacks."""
    return not (record.exc_info and isinstance(record.exc_info[1], CALLERS_FAULTS))


def _own_routes(roost: Roost) -> list[web.RouteDef]:
    async def health(request: web.Request) -> web.Response:
        try:
            problems = await roost.db.read(roost.health.problems)
        except StoreError as error:
            problems = [str(error)]
        report = {"healthy": not problems, "problems": list(map(roost.redact, problems))}
        return web.json_response(report, status=503 if problems else 200)

    async def scrape(request: web.Request) -> web.Response:
        try:
            body = await roost.db.read(metrics.render, roost)
        except StoreError as error:
            return web.Response(status=503, text=roost.redact(str(error)))
        return web.Response(body=body, headers={"Content-Type": metrics.CONTENT_TYPE})

    return [
        web.get("/healthz", health),
        web.get("/metrics", scrape),
        *(
            web.post(f"/{name}/events", platform.handle_request)
            for name, platform in roost.platforms.items()
            if isinstance(platform, TakesRequests)
        ),
    ]
