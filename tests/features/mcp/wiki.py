"""A hosted MCP server for a test, and what a person does at its sign-in page."""

import contextlib
import re
import subprocess
import sys
from urllib.parse import urljoin

import aiohttp

from tests.fakes import mcp_oauth_server


@contextlib.contextmanager
def serving(*flags):
    command = [sys.executable, mcp_oauth_server.__file__, *flags]
    with subprocess.Popen(command, env={}, stdout=subprocess.PIPE, text=True) as server:
        try:
            yield server.stdout.readline().strip()
        finally:
            server.kill()


async def link_in(team, answer):
    await team.told(answer, "works once")
    return re.search(r"http://127\S+/authorize\?[^\s)>|]+", answer.text)[0]


async def browse(link, *, follow):
    """Open a link as a browser would. Give the last page, or where it is sent next."""
    async with aiohttp.request("GET", link, allow_redirects=follow) as page:
        return await page.text() if follow else page.headers["Location"]


async def paste(team, offer, address, by=None):
    form = (await team.click(offer.messages[-1], "Paste the address", by)).form
    return await team.chat.submit(by or team.ada, form, {"address": address})


async def finish(team, offer, by=None, account="garden"):
    """Follow the link in a private answer, and sign in as this account."""
    address = await browse(f"{await link_in(team, offer)}&login_hint={account}", follow=False)
    return await team.told(await paste(team, offer, address, by), "signed in to wiki")


async def end_tokens(wiki, how):
    """Returns every token that the server has issued."""
    async with aiohttp.request("POST", urljoin(wiki, how)) as response:
        return await response.json()


async def calls_to(wiki):
    """The account and the note of each call of `whoami`, since this was last asked."""
    async with aiohttp.request("GET", urljoin(wiki, "calls")) as response:
        return sorted(map(tuple, await response.json()))
