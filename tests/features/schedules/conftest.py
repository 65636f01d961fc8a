import socket

import aiohttp
import pytest


@pytest.fixture
async def http(team):
    """A client for the server that this gives Roost."""
    with socket.socket() as free:
        free.bind(("127.0.0.1", 0))
        team.config["server"] = {"listen": f"127.0.0.1:{free.getsockname()[1]}"}
    async with aiohttp.ClientSession(connector=aiohttp.TCPConnector(force_close=True)) as session:
        yield session
