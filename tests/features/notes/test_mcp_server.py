"""`/mcp`, through the MCP SDK's own client."""

import json
import socket

import aiohttp
import pytest

from store.features import tokens
from tests.fakes.discord import FakeDiscord
from tests.features.notes.mcp_client import connected, token_of, use
from tests.features.notes.steps import agent_id, history, in_time, pin
from tests.harness.team import on_slack


@pytest.fixture
def url(team):
    with socket.create_server(("127.0.0.1", 0)) as free:
        address = f"127.0.0.1:{free.getsockname()[1]}"
    team.config["server"] = {"listen": address}
    return f"http://{address}/mcp"


async def status(url, token):
    request = {"jsonrpc": "2.0", "id": 1, "method": "tools/call"}
    request["params"] = {"name": "roost_read_note", "arguments": {}}
    headers = {"Authorization": f"Bearer {token}", "Accept": "application/json, text/event-stream"}
    async with (
        aiohttp.ClientSession() as http,
        http.post(url, json=request, headers=headers) as got,
    ):
        assert ("gate code" in await got.text()) == (got.status == 200)
        return got.status


@on_slack
async def test_a_client_adds_and_ticks_a_task_in_both_mirrors(team, chat, clock, url, paced):
    async with FakeDiscord(now=clock.timestamp) as discord:
        team.config["discord"] = dict(discord.config)
        team.env |= discord.env
        team.moss["home"].append(f"discord:{discord.add_channel('garden').channel}")
        team.moss["publish"] = {"note": team.moss["home"][1:]}
        await team.start(dm_users=[team.id(team.bob)])
        await team.ask("The kale goes in the north bed")
        await team.ask("My kale secret", chat.dm(team.bob), team.bob)
        async with connected(url, await token_of(team, team.bob)) as client:
            assert len((await client.list_tools()).tools) == 5
            [todo] = (await use(client, "add_to_note", text="- [ ] fix login"))["todos"]
            await use(client, "update_todo", id=todo["id"], owner="me")
            assert (await use(client, "list_todos", mine=True))["todos"][0]["owner"] == "Bob"
            assert (await use(client, "update_todo", id=todo["id"], done=True))["done"]
            assert (await use(client, "read_note"))["markdown"] == "- [x] fix login"
            assert "no to-do" in await use(client, "update_todo", id="T9", done=True)
            assert "text" in await use(client, "add_to_note")
            [passage] = (await use(client, "search", query="login"))["documents"]
            assert (passage["name"], passage["text"]) == ("The note", "- [x] fix login")
            found = json.dumps(await use(client, "search", query="kale"))
        assert ("north bed" in found, "secret" in found) == (True, False)
        assert await history(team) == [(team.id(team.bob), "mcp")] * 3
        await in_time(team, lambda: pin(discord) and "☑ fix login" in pin(discord).text)
        await in_time(team, lambda: any("[x] fix" in c.markdown for c in chat.canvases.values()))
        await team.stop()


async def test_a_token_works_only_while_it_stands_and_its_holder_belongs(team, chat, url):
    cy = chat.add_person("Cy")
    await team.start()
    await team.slash("/note add the gate code")
    assert "private" in (await team.ask("!token", by=team.bob)).text
    replaced, bobs, cys, adas = [
        await token_of(team, p) for p in (team.bob, team.bob, cy, team.ada)
    ]
    assert "cannot be shown again" in (await team.slash("/roost token", by=team.bob)).text
    assert bobs not in repr(await team.read(tokens.of_agent, agent_id(team)))
    assert [await status(url, each) for each in (bobs, cys, replaced, "")] == [200, 200, 401, 401]

    await team.restart(editors=[team.id(cy)])
    await team.slash("/note todo weed")
    async with connected(url, bobs) as client:
        assert "Only an editor" in await use(client, "add_to_note", text="nettles")
        assert "Only an editor" in await use(client, "update_todo", id="T1", done=True)
        assert (await use(client, "read_note"))["revision"] == 2

    await team.told(await team.slash(f"/roost block {chat.mention(team.bob)}"), "Bob")
    assert await status(url, bobs) == 403
    await team.told(await team.slash(f"/roost unblock {chat.mention(team.bob)}"), "Bob")
    assert await status(url, bobs) == 200

    chat.remove_person(cy)
    assert await status(url, cys) == 403
    refused = await team.slash(f"/roost token revoke {team.id(team.ada)}", by=team.bob)
    assert "Only an owner" in refused.text
    await team.restart(members=[team.id(team.ada)], editors="members")
    assert (await status(url, bobs), await status(url, adas)) == (403, 200)
    await team.slash("/roost token revoke")
    assert await status(url, adas) == 401


async def test_a_token_reads_what_its_person_can_and_an_older_one_no_more_than_main(
    team, chat, url
):
    cellar = chat.add_channel("cellar", private=True, members=[team.ada])
    team.moss["home"].append(team.id(cellar))
    await team.start()
    await team.ask("The kale is in the north bed")
    await team.ask("The kale costs a fortune", cellar)

    async def found(token):
        async with connected(url, token) as client:
            hits = json.dumps(await use(client, "search", query="kale"))
        return [word for word in ("north", "fortune") if word in hits]

    adas = await token_of(team, team.ada)
    assert await found(adas) == ["north", "fortune"]
    assert await found(await token_of(team, team.bob)) == ["north"]

    def age(tx):
        tokens.matching(tx, adas).reads_beyond_main = False

    await team.roost.db.write(age)
    assert await found(adas) == ["north"]
    assert "until you replace it" in (await team.slash("/roost token")).text
    assert await found(await token_of(team, team.ada)) == ["north", "fortune"]
