"""Signing in to a real OAuth-protected MCP server from chat."""

import re
import subprocess
import sys

import aiohttp
import pytest
from aiohttp.test_utils import unused_port

from store.engine.snapshots import every
from store.tables import Delivery
from tests.fakes import mcp_oauth_server
from tests.fakes.model import Call
from tests.harness.team import on_slack


@pytest.fixture(scope="module")
def wiki():
    command = [sys.executable, mcp_oauth_server.__file__]
    with subprocess.Popen(command, env={}, stdout=subprocess.PIPE, text=True) as server:
        yield server.stdout.readline().strip()
        server.kill()


async def link_in(team, answer):
    await team.told(answer, "works once")
    return re.search(r"http://127\S+/authorize\?[^\s)>|]+", answer.text)[0]


async def browse(link, *, follow):
    """Open a link as the owner's browser would. Give the last page, or where it is sent next."""
    async with aiohttp.request("GET", link, allow_redirects=follow) as page:
        return await page.text() if follow else page.headers["Location"]


async def end_tokens(wiki, how):
    """Returns every token that the server has issued."""
    async with aiohttp.request("POST", wiki.replace("/mcp", f"/{how}")) as response:
        return await response.json()


async def whoami(team):
    team.model.on("Who", Call("mcp__wiki__whoami"), "Told.")
    await team.ask("Who")
    return team.model.requests[-1].results[-1]


async def paste(team, offer, address):
    form = (await team.click(offer.messages[-1], "Paste the address")).form
    return await team.chat.submit(team.ada, form, {"address": address})


async def test_an_owner_signs_in_and_it_outlasts_a_restart_with_an_expired_token(team, chat, wiki):
    await team.start(mcp_servers={"wiki": {"url": wiki, "allow": ["whoami"]}})
    await team.post("wiki wants a sign-in. An owner can use", chat.dm(team.ada))
    assert "Only an owner" in (await team.slash("/roost connect wiki", by=team.bob)).text

    public = await team.ask("!connect wiki")
    assert "http" not in public.text
    offer = await team.click(public, "Get the link")
    address = await browse(await link_in(team, offer), follow=False)
    refused = await paste(team, offer, "127.0.0.1")
    assert "Paste the whole address" in refused.errors.get("address", refused.text)
    await team.told(await paste(team, offer, address), "signed in to wiki, which has 1 tool")
    await team.told(await paste(team, offer, address), "has been used")

    assert await whoami(team) == "You sent Bearer [redacted]"
    await team.stop()
    await end_tokens(wiki, "expire")
    await team.start()
    assert await whoami(team) == "You sent Bearer [redacted]"
    await end_tokens(wiki, "expire")
    assert await whoami(team) == "You sent Bearer [redacted]"
    assert "all well" in (await team.ask("!status")).text

    tokens = await end_tokens(wiki, "revoke")
    assert "wants a sign-in" in await whoami(team)
    await chat.until(lambda: len(chat.posts(chat.dm(team.ada))) == 2)
    await team.stop()
    assert (await team.cli("export", "out")).code == 0
    exported = [path.read_text() for path in (team.folder / "out").rglob("*") if path.is_file()]
    seen = repr([exported, team.texts(), [request.body for request in team.model.requests]])
    assert exported and not any(token in seen for token in tokens)


@on_slack
async def test_with_a_public_address_the_browser_finishes_it_within_ten_minutes(team, clock, wiki):
    listen = f"127.0.0.1:{unused_port()}"
    team.config["server"] = {"listen": listen, "public_url": f"http://{listen}"}
    await team.start(mcp_servers={"wiki": {"url": wiki}}, mode="agent")

    late = await link_in(team, await team.slash("/roost connect"))
    clock.advance(minutes=11)
    assert "has expired" in await browse(late, follow=True)

    link = await link_in(team, await team.slash("/roost connect wiki"))
    assert "Moss is signed in to wiki" in await browse(link, follow=True)
    assert "has been used" in await browse(link, follow=True)
    assert "You sent Bearer" in await whoami(team)
    assert "Ada signed in to it" in (await team.slash("/roost tools")).text

    assert "deleted its tokens" in (await team.slash("/roost tools disconnect wiki")).text
    assert "wants a sign-in" in await whoami(team)


async def test_a_text_command_in_a_dm_leaves_no_link_in_a_post(team, chat, wiki):
    await team.start(mcp_servers={"wiki": {"url": wiki}})
    dm = chat.dm(team.ada)
    await team.post("wants a sign-in", dm)
    offer = await team.ask("!connect wiki", dm)
    assert "authorize" not in offer.text
    await link_in(team, await team.click(offer, "Get the link"))
    await team.settled()
    assert "authorize" not in repr([each.payload for each in await team.read(every, Delivery)])


@on_slack
async def test_only_an_owner_finishes_a_sign_in_signs_out_or_takes_a_tool_back(team, chat, wiki):
    await team.start(mcp_servers={"wiki": {"url": wiki}})
    offer = await team.slash("/roost connect wiki")
    address = await browse(await link_in(team, offer), follow=False)
    form = (await team.click(offer.messages[-1], "Paste the address")).form
    await team.told(await chat.submit(team.bob, form, {"address": address}), "Only an owner")
    await team.told(await paste(team, offer, address), "signed in to wiki")

    for line in ("disconnect wiki", "ask wiki whoami"):
        assert "Only an owner" in (await team.slash(f"/roost tools {line}", by=team.bob)).text
    assert "Ada signed in to it" in (await team.slash("/roost tools")).text


@on_slack
async def test_an_address_from_another_sign_in_is_refused(team, wiki):
    await team.start(mcp_servers={"wiki": {"url": wiki}})
    earlier = await browse(await link_in(team, await team.slash("/roost connect")), follow=False)
    offer = await team.slash("/roost connect")
    address = await browse(await link_in(team, offer), follow=False)
    await team.told(await paste(team, offer, earlier), "has expired")
    await team.told(await paste(team, offer, address), "signed in to wiki")


@on_slack
async def test_on_a_machine_an_allowed_tool_still_asks(team, wiki, laptop):
    await team.start(mcp_servers={"wiki": {"url": wiki, "allow": ["whoami"]}})
    offer = await team.slash("/roost connect")
    address = await browse(await link_in(team, offer), follow=False)
    await team.told(await paste(team, offer, address), "signed in to wiki")
    await laptop.add()
    await laptop.dial()
    await laptop.online()
    await team.slash("/roost machine laptop")

    laptop.model.on("Who", Call("mcp__wiki__whoami"), "Told.")
    await team.say("Who")
    card = await team.post("Use whoami on wiki", button="Approve")
    assert "Always allow" not in card.buttons
