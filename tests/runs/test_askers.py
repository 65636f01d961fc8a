"""Who stands behind a run."""

from bot.kernel.access import editors
from bot.kernel.access.askers import behind
from store import runs
from tests.fakes.model import Hold
from tests.harness.team import on_slack


@on_slack
async def test_a_run_has_the_least_rights_of_all_whose_words_it_has_read(team, chat, model):
    eve, hold = chat.add_person("Eve"), Hold()
    await team.start(editors=[team.id(eve)], follow_ups="steer")
    [agent] = team.roost.agents
    model.on("Dig", [hold, "Dug."])
    await team.say("Dig")
    await team.soon(hold.reached)
    [run] = await team.read(runs.open_runs, agent.id)

    async def standing():
        askers = await team.read(lambda tx: behind(tx, runs.get(tx, run.id)))
        only = askers.only and askers.only.name
        return only, askers.are_owners(agent), editors.includes_all(agent, askers)

    async def steer(text, by):
        said = await team.say(text, by=by)
        await team.steered(text)
        return said

    assert await standing() == ("Ada", True, True)
    await steer("Deeper", eve)
    assert await standing() == (None, False, True)
    bobs = await steer("Then clear the note", team.bob)
    await steer("And wider", eve)
    assert await standing() == (None, False, False)

    await chat.delete(bobs)
    await team.stored(
        lambda tx: all("clear" not in each.text for each in runs.messages(tx, run.id))
    )
    assert await standing() == (None, False, False)
    hold.release()
