"""A to-do's owner and date go out with `/note export`, and come back with an import."""

from datetime import date

from bot.features.notes.document import revisions
from bot.features.notes.todos import todos
from tests.features.notes.samples import note
from tests.features.notes.steps import file_from, revision, stored_note, write
from tests.features.notes.test_commands import import_file
from tests.harness.team import on_slack


async def details(team):
    def read(tx):
        listed = todos.items(tx, revisions.current(tx, team.roost.agents.named("moss").id))
        return {item.text: (item.todo.owner, item.todo.due) for item in listed}

    return await team.read(read)


async def test_owners_and_dates_go_out_and_come_back(team):
    await team.start()
    await team.told(await team.slash(f"/note todo {team.chat.mention(team.bob)} weed"), "T1")
    await team.slash("/note due T1 2031-05-06")
    await write(team, (*(await stored_note(team)).blocks, *note("- [ ] pay (due: whenever)")))
    wanted = {"weed": (team.id(team.bob), date(2031, 5, 6)), "pay (due: whenever)": ("", None)}
    name, data = await file_from(team, await team.slash("/note export"), team.ada)
    assert data == b"- [ ] weed (owner: Bob, due: 2031-05-06)\n- [ ] pay (due: whenever)\n"
    await import_file(team, name, data, "changes nothing")

    await write(team, note("Nothing to do"))
    await import_file(team, "saved.md", data, "Saved:")
    assert await details(team) == wanted


@on_slack
async def test_a_file_sets_what_it_can_and_undoes_no_later_change(team):
    await team.start()
    typed = "- [\xa0] weed ( Due:\xa06 May 2031; Owner: me )\n- [ ] dig (owner: Zed)".encode()
    assert "Zed" in (await import_and_read(team, "a.md", typed, "Saved:"))
    assert await revision(team) == 1
    assert await details(team) == {
        "weed": (team.id(team.ada), date(2031, 5, 6)),
        "dig (owner: Zed)": ("", None),
    }
    name, data = await file_from(team, await team.slash("/note export"), team.ada)
    await import_file(team, name, data.replace(b"05-06", b"06-07"), "Saved:")
    assert await revision(team) == 2
    await import_file(team, name, data, "Export it again")
    assert (await details(team))["weed"] == (team.id(team.ada), date(2031, 6, 7))


async def import_and_read(team, name, data, expecting):
    await import_file(team, name, data, expecting)
    return (await team.post(expecting)).text


@on_slack
async def test_an_import_that_conflicts_says_how_to_set_its_owners(team):
    await team.start()
    await team.slash("/note add Water daily")
    name, _ = await file_from(team, await team.slash("/note export"), team.ada)
    await team.slash("/note set 1 Water weekly")
    typed = b"Water hourly\n\n- [ ] weed (owner: me)"
    assert "a new export" in await import_and_read(team, name, typed, "Not saved")
