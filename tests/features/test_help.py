"""Help that fits a screen, and hints for near misses."""

from tests.harness.team import on_discord


@on_discord
async def test_help_fits_one_post_and_explains_each_command(team, chat, model):
    await team.start()
    [overview] = (await team.slash("/roost help")).messages
    assert len(overview.text.splitlines()) < 15
    commands = [each.spec for each in team.roost.features.commands]
    assert [spec.name for spec in commands if spec.name not in overview.text] == []

    for typed in ("search", "/roost search", "!SEARCH"):
        explained = (await team.slash(f"/roost help {typed}")).text
        assert "`/roost search TEXT` Search" in explained and "`!search`" in explained
    assert "More:" not in overview.text
    assert "`/roost more reload`" in (await team.slash("/roost help reload")).text
    assert "`!note todo TEXT`" in (await team.ask("!help todo")).text
    assert "`/note undone N`" in (await team.slash("/roost help note")).text

    for slip in ("!stauts", "!help stauts"):
        hint = (await team.ask(slip)).text
        assert "Did you mean `status`?" in hint and len(hint) < 120
    assert model.requests == []
    assert (await team.ask("!state of the beds")).text == "Re: !state of the beds"
