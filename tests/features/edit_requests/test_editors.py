"""Only editors change what everyone sees. Anyone else's change waits on a card."""

import pytest

from bot.app import wiring
from bot.kernel.access import editors
from bot.kernel.call import answer, command
from bot.kernel.feature import Feature
from bot.kernel.tools import Arguments, tool
from tests.fakes.model import Call
from tests.harness.team import on_slack


class Sign(Arguments):
    text: str


@pytest.fixture
def sign(team, monkeypatch):
    """A sign that a command and a tool can paint, with Eve as its editor."""
    painted = []

    @command("paint", "Paint the sign", "text", group="note", required=True)
    def paint(call):
        editors.require(call, "paint the sign")
        painted.append((call.caller.name, call.text))
        return answer("Painted.")

    @tool(Sign, asks=lambda job, sign: editors.consent_for(job, "paint the sign", sign.text))
    async def paint_sign(job, sign):
        """Paint the sign."""
        painted.append(("Moss", sign.text))
        return {}

    features = wiring.features
    added = Feature(commands=(paint,), tools=(paint_sign,))
    monkeypatch.setattr(wiring, "features", lambda config: features(config) + added)
    team.eve = team.chat.add_person("Eve")
    team.moss |= {"editors": [team.id(team.eve)], "dm_users": [team.id(team.bob)]}
    return painted


async def test_a_member_s_command_waits_for_an_editor_and_runs_once(team, chat, sign):
    await team.start()
    await team.ask("!note paint Open", by=team.eve)
    assert sign == [("Eve", "Open")]

    await team.say("!note paint Closed", by=team.bob)
    card = await team.post("Bob asks to paint the sign", button="Approve")
    assert "/note paint Closed" in card.text
    assert card.pinged == {team.eve, team.ada}
    approve = card.buttons["Approve"]
    await team.told(await team.click(card, "Approve", team.bob), "Only an editor")
    assert len(sign) == 1

    await team.restart()
    await team.told(await team.click(card, "Approve", team.eve), "Painted.")
    await team.post("Approved by Eve")
    await team.told(await team.click(card, "Approve", action=approve), "already approved")
    assert sign == [("Eve", "Open"), ("Bob", "Closed")]
    assert not card.buttons

    await team.say("!note paint Rude words", by=team.bob)
    await team.click(await team.post("Rude", button="Decline"), "Decline")
    assert "Rude" not in (await team.post("Declined by Ada")).text
    assert len(sign) == 2


@on_slack
async def test_requests_are_few_come_only_from_channels_and_go_with_a_purge(team, chat, sign):
    await team.start()
    in_dm = await team.slash("/note paint Secret", chat.dm(team.bob), team.bob)
    assert "Ask in a channel" in in_dm.text
    told = [(await team.slash(f"/note paint Spam {n}", by=team.bob)).text for n in range(4)]
    assert ["I have asked one" in text for text in told] == [True, True, True, False]
    assert "3 requests waiting" in told[-1]
    await team.settled()
    assert len(chat.posts()) == 3

    await team.stop()
    assert (await team.cli("purge", "--user", team.id(team.bob), "--yes")).code == 0
    await team.start()
    await team.told(await team.click(chat.posts()[0], "Approve"), "expired")
    assert sign == []


async def test_the_agent_changes_nothing_for_a_member_until_an_editor_approves(
    team, chat, model, sign
):
    await team.start()
    await team.use("paint_sign", by=team.eve, text="Open")
    refused = await team.use("paint_sign", chat.dm(team.bob), team.bob, text="Secret")
    assert refused["error"] == "FORBIDDEN"

    model.on("Close up", Call("paint_sign", text="Closed"), "Done.")
    await team.say("Close up", by=team.bob)
    card = await team.post("Bob asks to paint the sign", button="Approve")
    await team.told(await team.click(card, "Approve", team.bob), "Only")
    assert sign == [("Moss", "Open")]
    await team.click(card, "Approve", team.eve)
    await team.post("Done.")
    assert sign == [("Moss", "Open"), ("Moss", "Closed")]
