"""A change that was refused never looks as if it had been made."""

from tests.fakes.model import Call
from tests.harness.team import on_slack


async def reply_after(team, *calls):
    team.model.on("Do it", *calls, "Done.")
    return (await team.ask("Do it")).text


async def test_the_reply_names_each_change_that_was_refused(team):
    await team.start()
    text = await reply_after(
        team,
        Call("remind", text="call the vet", when="whenever"),
        Call("remember", text="Clay " * 200),
        Call("use_tool", name="save_automation", arguments={"name": "Digest"}),
        Call("read_conversations", since="soon"),
    )
    assert text.count("Not saved") == 3
    assert all(each in text for each in ("Done.", "call the vet", "Clay", "Digest"))


@on_slack
async def test_a_second_try_takes_the_remark_away_and_another_change_does_not(team):
    await team.start()
    wrong = Call("remind", text="call the vet", when="whenever")
    again = Call("remind", text="Call the vet.", when="in 2 hours")
    other = Call("remind", text="feed the hens", when="in 2 hours")
    assert "Not saved" not in await reply_after(team, wrong, wrong, again)
    assert "Not saved or done: remind “call the vet”" in await reply_after(team, wrong, other)
