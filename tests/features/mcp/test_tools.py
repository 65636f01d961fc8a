"""MCP tools on the bot's host: how they are offered, their faults, and standing approvals."""

import json
import sys

import pytest

from bot.runtimes.mcp import connection
from bot.runtimes.mcp.names import name_for
from store.engine.snapshots import every
from store.features.mcp import McpListing
from tests.fakes import mcp_server
from tests.fakes.model import Call
from tests.harness.team import on_slack
from tests.runtimes.binaries import BINARIES

GARDEN = {"command": sys.executable, "args": [mcp_server.__file__]}
MANY = {"command": sys.executable, "args": [mcp_server.__file__, "--many"]}


async def result_of(team, call, place=None, by=None):
    """Have the model make a call that must need no card."""
    team.model.on("Go", call, "Gone.")
    assert (await team.ask("Go", place, by)).text == "Gone."
    return team.model.requests[-1].results[-1]


@on_slack
async def test_forty_tools_stay_out_of_view_and_none_of_them_stops_the_agent(team, model):
    model.checks_schemas = True
    await team.start(mcp_servers={"garden": MANY}, mode="agent")

    found = json.loads(await result_of(team, Call("roost_find_tools", query="tag")))

    first = model.requests[0]
    assert first.size < 11_000
    assert "40 tools of garden" in first.system
    assert found["tools"][0]["name"] == "mcp__garden__tag"
    use = Call("roost_use_tool", name="mcp__garden__tag", arguments={"tags": ["kale"]})
    assert await result_of(team, use) == "Tagged kale."
    cut = await result_of(team, Call("mcp__garden__dump"))
    assert len(cut) < 41_000 and "first 40,000 of 1,100,000 characters" in cut


async def test_a_silent_server_is_told_once_shown_in_status_and_delays_no_turn(
    team, chat, monkeypatch
):
    monkeypatch.setattr(connection, "START_SECONDS", 0.2)
    await team.start(mcp_servers={"pond": {"command": "sleep", "args": ["600"]}})
    await team.post("The MCP server pond does not answer", chat.dm(team.ada))

    # A turn that waited for the server would now never be answered.
    monkeypatch.setattr(connection, "START_SECONDS", 600)
    assert (await team.ask("hello")).text == "Re: hello"
    assert "pond does not answer" in await result_of(team, Call("mcp__pond__unavailable"))
    status = (await team.ask("!status")).text
    assert "pond does not answer" in status and "all well" not in status

    monkeypatch.setattr(connection, "START_SECONDS", 0.2)
    await team.restart()
    await team.ask("hello")
    assert len(chat.posts(chat.dm(team.ada))) == 1


async def test_always_allow_holds_everywhere_until_it_is_taken_back_or_the_server_moves(
    team, chat, model
):
    add = Call("mcp__garden__add", a=4000, b=711)

    async def card_for_add():
        model.on("Sum", add, "Summed.")
        earlier = set(chat.posts(team.garden))
        await team.say("Sum", by=team.bob)
        return await team.post("Use add on garden", button="Always allow", other_than=earlier)

    await team.start(mcp_servers={"garden": GARDEN}, dm_users=[team.id(team.bob)])
    card = await card_for_add()
    assert "Only an owner" in (await team.click(card, "Always allow", by=team.bob)).text
    assert "runs unasked" in (await team.click(card, "Always allow")).text
    await team.post("Summed.")

    assert await result_of(team, add, chat.dm(team.bob), team.bob) == "4711"
    assert "DECLINED" in await declined_in_dm(team, Call("mcp__garden__refuse"))
    await team.ask("!mode plan")
    model.on("Plan", add, "1. Add.")
    await team.say("Plan")
    await team.click(await team.post("1. Add.", button="Decline"), "Decline")
    await team.settled()
    assert "Plan mode" in model.requests[-1].results[-1]
    await team.ask("!mode ask")

    shown = await team.slash("/roost tools")
    assert "works, and has 7 tools" in shown.text and "Always allowed by Ada: add" in shown.text
    taken = await chat.pick(team.ada, shown.messages[0], "Ask again before", "add on garden")
    assert "asks first again" in taken.text
    await team.click(await card_for_add(), "Always allow")
    await team.settled()

    await team.restart(mcp_servers={"garden": GARDEN | {"args": [*GARDEN["args"], "--other"]}})
    await card_for_add()


async def declined_in_dm(team, call):
    """No owner can see a card in Bob's DM, so a call that asks is declined there."""
    dm = team.chat.dm(team.bob)
    team.model.on("Try", call, "Tried.")
    await team.say("Try", dm, team.bob)
    await team.post("Tried.", dm)
    return team.model.requests[-1].results[-1]


@on_slack
async def test_the_config_chooses_tools_and_allows_some_but_not_for_guests(team, chat, model):
    lobby = chat.add_channel("lobby")
    garden = GARDEN | {"tools": ["add", "refuse", "typo"], "allow": "read-only"}
    await team.start(
        mcp_servers={"garden": garden}, dm_users=[team.id(team.bob)], guest=[team.id(lobby)]
    )

    assert await result_of(team, Call("mcp__garden__add", a=1, b=2)) == "3"
    assert [name for name in model.requests[-1].tools if "garden" in name] == [
        "mcp__garden__add",
        "mcp__garden__refuse",
    ]
    assert "NOT_FOUND" in await result_of(team, Call("mcp__garden__crash"))
    assert "DECLINED" in await declined_in_dm(team, Call("mcp__garden__refuse"))
    assert "In the config, but not offered: typo" in (await team.slash("/roost tools")).text

    model.on("Guest", Call("mcp__garden__add", a=1, b=2), "No.")
    await team.say(f"{chat.mention(chat.bot_id)} Guest", lobby)
    await model.until(lambda: "Guest" in model.requests[-1].text and model.requests[-1].results)
    assert "NOT_FOUND" in model.requests[-1].results[-1]


@on_slack
@pytest.mark.parametrize("name", BINARIES)
async def test_a_coding_runtime_reaches_a_server_through_roost(team, model, name, monkeypatch):
    binary = BINARIES[name]
    binary.require()
    environment = binary.environment(model, team.folder / "home")
    monkeypatch.setenv("PATH", environment["PATH"])
    team.env |= environment
    await team.start(**binary.agent_config(model), mcp_servers={"garden": GARDEN})
    model.on("Sum", Call("garden__add", a=4000, b=711), "Summed.")

    await team.say("Sum")
    await team.click(await team.post("Use add on garden", button="Always allow"), "Approve")

    await team.post("Summed.")
    assert "4711" in model.requests[-1].results[0]


@on_slack
async def test_the_model_gets_a_results_data_and_images(team, model):
    await team.start(mcp_servers={"garden": MANY}, mode="agent")
    surveyed = await result_of(team, Call("mcp__garden__survey"))
    assert surveyed == 'Found 1 bed.\n{"beds": ["Grünkohl"]}'

    await result_of(team, Call(name_for("garden", "beds.photo")))
    assert "data:image/png;base64," in json.dumps(model.requests[-1].body)


async def test_only_owners_hear_why_a_server_exited(team, chat):
    team.env["POND_KEY"] = "dummy-pond-key"
    script = "echo The key $KEY has lapsed >&2; exit 1"
    pond = {"command": "sh", "args": ["-c", script], "env": {"KEY": "${POND_KEY}"}}
    await team.start(mcp_servers={"pond": pond})
    told = await team.post("pond has exited", chat.dm(team.ada))
    assert "The key [redacted] has lapsed" in told.text
    assert "has lapsed" in (await team.slash("/roost tools")).text
    assert "has lapsed" not in (await team.slash("/roost tools", by=team.bob)).text
    assert "has lapsed" not in (await team.ask("!tools")).text
    assert "has lapsed" not in await result_of(team, Call("mcp__pond__unavailable"))


@on_slack
async def test_npx_has_time_to_install_and_downloads_once_for_all_audiences(
    team, chat, monkeypatch
):
    monkeypatch.setattr(connection, "START_SECONDS", 0.5)
    npx, log = team.folder / "npx", team.folder / "downloads.log"
    npx.write_text(f"""#!/bin/sh
        cache=$HOME/.npm/_cacache
        [ -e $cache/garden ] || {{ sleep 1; mkdir -p $cache/garden; echo garden >> {log}; }}
        exec {sys.executable} {mcp_server.__file__}""")
    npx.chmod(0o700)
    await team.start(mcp_servers={"garden": {"command": str(npx)}}, mode="agent")
    await team.stored(lambda tx: every(tx, McpListing))

    add = Call("mcp__garden__add", a=1, b=2)
    assert await result_of(team, add) == await result_of(team, add, chat.dm(team.ada)) == "3"
    assert log.read_text() == "garden\n"


@on_slack
async def test_always_allow_says_who_gains_it_and_never_holds_for_a_guest(team, chat, model):
    gus = chat.add_person("Gus", guest=True)
    await team.start(mcp_servers={"garden": GARDEN}, dm_users=[team.id(team.bob), team.id(gus)])
    add = Call("mcp__garden__add", a=1, b=2)
    model.on("Sum", add, "Summed.")
    await team.say("Sum", chat.dm(team.ada))
    card = await team.post("lets every member", chat.dm(team.ada), button="Always allow")
    await team.click(card, "Always allow")
    await team.settled()
    assert await result_of(team, add, chat.dm(team.bob), team.bob) == "3"

    model.on("Try", add, "Tried.")
    await team.say("Try", chat.dm(gus), gus)
    await team.post("Tried.", chat.dm(gus))
    assert "DECLINED" in model.requests[-1].results[-1]
