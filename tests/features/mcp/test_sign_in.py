"""Signing in to a real OAuth-protected MCP server from chat."""

from aiohttp.test_utils import unused_port

from store.engine.snapshots import every
from store.tables import Delivery
from tests.fakes.mcp_oauth_server import CLIENT_ID, CLIENT_SECRET
from tests.fakes.model import Call
from tests.features.mcp.wiki import browse, end_tokens, finish, link_in, paste, serving
from tests.harness.team import on_slack

SIGNED_IN = "You are garden, by [redacted]"


async def whoami(team, tool="whoami"):
    team.model.on("Who", Call(f"mcp__wiki__{tool}"), "Told.")
    await team.ask("Who")
    return team.model.requests[-1].results[-1]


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
    await team.told(await paste(team, offer, address), "signed in to wiki, which has 3 tools")
    await team.told(await paste(team, offer, address), "has been used")

    assert await whoami(team) == SIGNED_IN
    await team.stop()
    await end_tokens(wiki, "expire")
    await team.start()
    assert await whoami(team) == SIGNED_IN
    await end_tokens(wiki, "expire")
    assert await whoami(team) == SIGNED_IN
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
    assert await whoami(team) == SIGNED_IN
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


@on_slack
async def test_a_server_that_registers_no_clients_takes_the_one_in_the_config(team):
    with serving("--registered") as url:
        await team.start(mcp_servers={"wiki": {"url": url}}, mode="agent")
        refused = await team.told(await team.slash("/roost connect"), "client_id")
        assert "http://127.0.0.1:53682/oauth/callback" in refused.text

        team.env["WIKI_SECRET"] = CLIENT_SECRET
        client = {"client_id": CLIENT_ID, "client_secret": "${WIKI_SECRET}", "scopes": ["write"]}
        await team.restart(mcp_servers={"wiki": {"url": url, **client}})
        await finish(team, await team.slash("/roost connect"))
        await end_tokens(url, "expire")
        assert await whoami(team, "publish") == "Published with write."


@on_slack
async def test_a_server_that_challenges_only_a_call_can_be_signed_in_to(team):
    with serving("--lazy") as url:
        await team.start(mcp_servers={"wiki": {"url": url}}, mode="agent")
        assert "wants a sign-in" in await whoami(team)
        await finish(team, await team.slash("/roost connect"))
        await end_tokens(url, "expire")
        assert await whoami(team) == SIGNED_IN


@on_slack
async def test_the_next_sign_in_adds_the_scope_that_a_call_lacked(team, chat, wiki):
    await team.start(mcp_servers={"wiki": {"url": wiki, "scopes": ["read"]}}, mode="agent")
    await finish(team, await team.slash("/roost connect"))
    assert "wants wider access" in await whoami(team, "publish")
    await team.post("wants wider access", chat.dm(team.ada))
    assert await whoami(team) == SIGNED_IN

    await team.restart()
    await finish(team, await team.slash("/roost connect"))
    assert await whoami(team, "publish") == "Published with read and write."


async def test_a_server_at_sse_works_and_its_questions_become_cards(team, model):
    with serving("--sse") as url:
        await team.start(mcp_servers={"wiki": {"url": url}}, mode="agent")
        await finish(team, await team.slash("/roost connect"))
        model.on("Sow", Call("mcp__wiki__sow"), "Sown.")
        await team.say("Sow")
        await team.post("How shall I sow the", button="Decline")
        await team.say("a few")
        await team.post("Give a whole number", button="Decline")
        await team.say("3")
        await team.click(await team.post("Covered", button="Yes"), "Yes")
        await team.post("Sown.")
        assert model.requests[-1].results[-1] == "Sown: rows=3 covered=True"

        model.on("Again", Call("mcp__wiki__sow"), "Left.")
        await team.say("Again")
        await team.click(await team.post("How shall I sow the", button="Decline"), "Decline")
        await team.post("Left.")
        assert model.requests[-1].results[-1] == "Not sown: decline"


@on_slack
async def test_doctor_names_each_shared_account(team, wiki):
    team.moss["mcp_servers"] = {"wiki": {"url": wiki}, "mail": {"url": wiki, "account": "personal"}}
    with serving("--lazy") as lazy:
        team.moss["mcp_servers"]["drive"] = {"url": lazy}
        said = " ".join((await team.cli("doctor")).out.split())
    assert "tools of drive acts as one shared account" in said
    assert "tools of wiki acts as one shared account" in said and "mail" not in said
