"""A client's side of `/mcp`."""

import json
import re
from contextlib import asynccontextmanager

import httpx2
from mcp import Client
from mcp.client.streamable_http import streamable_http_client


async def token_of(team, person):
    shown = await team.told(await team.slash("/roost token new", by=person), "Bearer")
    return re.search(r"Bearer (\S+)", shown.text)[1]


@asynccontextmanager
async def connected(url, token):
    async with (
        httpx2.AsyncClient(headers={"Authorization": f"Bearer {token}"}, trust_env=False) as http,
        Client(streamable_http_client(url, http_client=http)) as client,
    ):
        yield client


async def use(client, tool, **arguments):
    result = await client.call_tool(f"roost_{tool}", arguments)
    return result.content[0].text if result.is_error else json.loads(result.content[0].text)
