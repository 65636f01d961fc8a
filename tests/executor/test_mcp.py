"""A team's own tools, from the config through a card to a real MCP server."""

import sys

import psutil

from tests.fakes import mcp_server
from tests.fakes.model import Call
from tests.harness.processes import alive, eventually

GARDEN = {"garden": {"command": sys.executable, "args": [mcp_server.__file__]}}


async def test_an_approved_tool_runs_and_stop_ends_a_long_one(team, chat, model, tmp_path):
    made = tmp_path / "made"
    await team.start(mcp_servers=GARDEN)
    model.on("Label", Call("write", path=str(made), text="Peas"), "Labelled.")
    await team.say("Label it", by=team.bob)
    card = await team.post("Use write on garden", button="Approve")
    assert not made.exists()
    await team.click(card, "Approve")
    await team.post("Labelled.")
    assert (made.read_text(), model.requests[-1].results) == ("Peas", ["Written."])
    assert "Approved by Ada" in card.text

    await team.ask("!mode agent")
    server = psutil.Process((await team.use("surroundings"))["pid"])
    model.on("Wait", Call("stall"))
    await team.say("Wait for rain")
    await eventually(lambda: [each for each in server.children() if each.name() == "sleep"])
    working = [server, *server.children()]
    await team.say("!stop")
    await team.post("Stopped by Ada")
    assert not any(map(alive, working))
    assert (await team.ask("hello")).text == "Re: hello"
