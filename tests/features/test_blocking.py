"""Who may lift a block."""

from tests.harness.team import on_slack


@on_slack
async def test_a_member_cannot_lift_a_block(team, chat):
    cat = chat.add_person("Cat")
    await team.start()
    await team.told(await team.slash(f"/roost block {chat.mention(team.bob)}"), "Bob is blocked")
    assert "Only an owner" in (await team.slash("/roost unblock bob", by=cat)).text
    assert "blocked you" in (await team.slash("/roost status", by=team.bob)).text
