"""`[server]`: the one HTTP listener, for whatever routes the features bring."""

import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from aiohttp import web

from bot.config.models import ServerConfig
from bot.roost import Roost
from platforms.errors import Misconfigured

log = logging.getLogger(__name__)

MAX_BODY = 2**20


@asynccontextmanager
async def listening(roost: Roost, server: ServerConfig) -> AsyncIterator[None]:
    application = web.Application(client_max_size=MAX_BODY)
    for routes in roost.features.routes:
        application.add_routes(routes(roost))
    runner = web.AppRunner(application, access_log=None, shutdown_timeout=1)
    await runner.setup()
    try:
        try:
            await web.TCPSite(runner, server.host, server.port).start()
        except OSError as error:
            raise Misconfigured(
                f"Roost cannot listen on {server.listen}: {error.strerror}. Change server.listen."
            ) from None
        log.info("Listening on %s", server.listen)
        yield
    finally:
        await runner.cleanup()
