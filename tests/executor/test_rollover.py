"""Which changes a session survives, and the tools that it is then sent."""

from dataclasses import replace

import pytest

from bot.executor.rollover import choose_session, tools_to_send
from bot.kernel.choices import Choices
from bot.runtimes.protocol import ToolSpec, Workspace
from store import conversations
from tests.harness.team import on_slack


def spec(name, words="Old words.", argument="depth"):
    properties = {argument: {"type": "string", "description": words}}
    return ToolSpec(name=name, description=words, parameters={"properties": properties})


DIG, SOW, RAKE = spec("dig"), spec("sow"), spec("rake")


@on_slack
@pytest.mark.parametrize("runtime", ["api", "demo", "codex"])
async def test_what_rolls_a_session_over(team, runtime):
    await team.start()
    choices = Choices(runtime, None, None, "ask", None, Workspace(agent="a", audience="b"), True)

    def check(tx):
        home = conversations.get(tx, team.roost.agents.named("moss").id)
        seen = set()

        def turn(*tools, choices=choices):
            session = choose_session(tx, home, choices, tools, fresh=False)
            went_on = session.id in seen
            seen.add(session.id)
            return went_on, tools_to_send(tx, session, tools)

        assert turn(DIG, SOW) == (False, [DIG, SOW])
        assert turn(spec("sow", "New words."), spec("dig", "New words.")) == (True, [DIG, SOW])
        wider = spec("dig", argument="description")
        if runtime == "codex":
            assert turn(RAKE, DIG, SOW) == (False, [RAKE, DIG, SOW])
            assert turn(RAKE, wider, SOW) == (False, [RAKE, wider, SOW])
        else:
            assert turn(RAKE, DIG, SOW) == (True, [DIG, SOW, RAKE])
            assert turn(wider, SOW) == (True, [SOW, wider])
        assert turn(DIG, choices=replace(choices, own_tools=False)) == (False, [DIG])
        assert turn(DIG) == (False, [DIG])
        home.audience = "another"
        assert turn(DIG) == (False, [DIG])
        assert turn(DIG) == (True, [DIG])

    await team.roost.db.write(check)
