"""Help and menus that show what someone can use, and hints for near misses."""

import re

from tests.harness.postgres import free_port
from tests.harness.team import on_discord, on_slack

NOT_SET_UP = {"agent", "workdir", "worktree", "machine", "token", "tools", "connect", "unmute"}
OWNERS = {"runtime", "model", "reflect", "channels", "reload", "block", "unblock", "skills"}


async def left_out(team, place=None, by=None):
    """The commands that `help` does not name."""
    text = (await team.slash("/roost help", place, by)).text
    named = " ".join(re.findall(r"(?m)`/\w+ (?:more )?\w+|:\*+ .*$", text))
    return {each.spec.name for each in team.roost.features.commands} - set(
        re.findall(r"\w+", named)
    )


def declared(chat):
    [roost] = [each for each in chat.commands or () if each["name"] == "roost"] or [{}]
    return [each["name"] for each in roost.get("options", ())]


@on_discord
async def test_help_fits_one_post_and_explains_each_command(team, chat, model):
    await team.start()
    [overview] = (await team.slash("/roost help")).messages
    assert len(overview.text.splitlines()) <= 20
    assert overview.text.index("`/roost remind [REMINDER]` Set") < overview.text.index("status")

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


async def test_help_leaves_out_what_cannot_apply_and_each_says_why(team, chat):
    await team.start()
    assert await left_out(team) == NOT_SET_UP
    assert await left_out(team, by=team.bob) == NOT_SET_UP | OWNERS
    for name, why in {
        "worktree": "for a coding runtime",
        "workdir": "for a coding runtime",
        "machine": "`[server]`",
        "token": "`[server]`",
        "tools": "no MCP servers",
        "connect": "no MCP server that you can sign in to",
        "agent": "DM",
        "reload": "Only an owner",
    }.items():
        for line in (f"/roost {name}", f"/roost help {name}"):
            await team.told(await team.slash(line, by=team.bob), why)

    await team.slash("/roost runtime codex")
    await team.slash("/roost mute")
    assert await left_out(team) == NOT_SET_UP - {"workdir", "worktree", "unmute"} | {"mute"}


@on_slack
async def test_help_names_the_note_only_to_those_who_can_use_it(team, chat):
    cellar = chat.add_channel("cellar", private=True, members=[team.ada, team.bob])
    cy = chat.add_person("Cy")
    await team.start(
        home=[team.id(cellar), team.id(team.garden)],
        editors=[team.id(team.ada)],
        dm_users="everyone",
    )
    assert {"show", "add"} <= await left_out(team, by=cy)
    assert "cannot read" in (await team.slash("/roost help note", by=cy)).text
    assert {"show", "add"} & await left_out(team, chat.dm(team.bob), team.bob) == {"add"}
    assert not {"show", "add"} & await left_out(team, cellar, team.bob)


@on_discord
async def test_discords_menu_follows_the_config_and_more_the_person(team, chat):
    await team.start()
    names = await chat.until(lambda: declared(chat))
    assert names[:6] == ["help", "stop", "new", "search", "automations", "remind"]
    assert NOT_SET_UP & set(names) == {"unmute"}
    more = (await chat.suggest(team.bob, team.garden, "/roost")).suggestions
    assert sorted(more) == ["approve", "dashboard", "decline", "work"]
    assert "reload" in (await chat.suggest(team.ada, team.garden, "/roost")).suggestions

    team.add_agent("fern", chat.add_channel("shed"))
    team.write_config()
    reloaded = await team.told(await team.slash("/roost reload"), "Reloaded")
    assert "restart" not in reloaded.text
    await chat.until(lambda: "agent" in declared(chat))

    team.config["server"] = {"listen": f"127.0.0.1:{free_port()}"}
    await team.restart()
    await chat.until(lambda: {"workdir", "worktree", "machine"} <= set(declared(chat)))
