"""Lists and calls a server's tools with Roost's client, and plays the person in the chat."""

import asyncio
import json
import os
import sys
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.parse import parse_qsl, urlsplit

import httpx2

from bot.features.mcp.sign_in import NOWHERE, ROUTE
from bot.runtimes.mcp import elicitation, oauth
from bot.runtimes.mcp.listing import REFUSALS, Unavailable
from bot.runtimes.mcp.servers import Servers
from bot.runtimes.protocol import McpServer, RuntimeFailure, Workspace
from bot.runtimes.setup import Setup
from bot.runtimes.workspace import Folders

SIGN_INS = 2
"""How often the person connects when asked. Roost never signs in again by itself."""
CLIENT_DOCUMENT = "https://conformance-test.local/client-metadata.json"
"""The ID that one scenario expects. It is only compared, and never fetched."""


def on_loopback(url):
    assert urlsplit(url).hostname in ("localhost", "127.0.0.1"), url
    return url


def configured(url):
    """The server, as an owner who had read its instructions would put it in the config."""
    given = json.loads(os.environ.get("MCP_CONFORMANCE_CONTEXT", "{}"))
    if os.environ["MCP_CONFORMANCE_SCENARIO"] == "auth/basic-cimd":
        given["client_id"] = CLIENT_DOCUMENT
    client = {key: given.get(key) for key in ("client_id", "client_secret")}
    return McpServer(name="suite", url=on_loopback(url), **client)


async def visit(link):
    async with httpx2.AsyncClient() as browser:
        page = await browser.get(on_loopback(link))
    return dict(parse_qsl(urlsplit(page.headers.get("Location", "")).query))


async def skip(question, options):
    return elicitation.SKIP


async def use_tools(pool, server, auth):
    workspace = Workspace(agent="moss", audience="suite")
    async with pool.connect(server, workspace, auth, keep=False) as connection:
        for tool in connection.tools:
            arguments = dict.fromkeys(tool.parameters.get("required", ()), 2)
            print(await connection.call(tool.name, arguments, lambda: None, skip))


async def main(server, folder):
    pool = Servers(Folders(Setup(folder, "moss")))
    auth, earlier = None, ""
    for sign_ins in range(SIGN_INS + 1):
        try:
            await use_tools(pool, server, auth)
            return
        except Unavailable as error:
            print(error.problem)
            if error.problem not in REFUSALS or sign_ins == SIGN_INS:
                return
            # As in Roost, a challenge is kept only beside a sign-in.
            challenge = error.challenge if auth else ""
        credentials = await oauth.sign_in(
            server, NOWHERE + ROUTE, visit, earlier=earlier, challenge=challenge
        )
        auth, earlier = oauth.SignedIn(credentials), credentials.tokens


with TemporaryDirectory() as scratch:
    try:
        asyncio.run(main(configured(sys.argv[-1]), Path(scratch)))
    except RuntimeFailure as failure:
        sys.exit(str(failure))
