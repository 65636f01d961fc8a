from datetime import datetime, time, timedelta
from zoneinfo import ZoneInfo

import pytest

from bot.features.notes.todos.todos import day
from tests.fakes.model import Call
from tests.features.notes.samples import note
from tests.features.notes.steps import history, in_time, markdown, pin, revision, write
from tests.harness.minds import have_it
from tests.harness.team import on_discord, on_slack

pytestmark = pytest.mark.usefixtures("paced")

BERLIN = ZoneInfo("Europe/Berlin")


def in_days(team, days):
    return team.clock.now().astimezone(BERLIN).date() + timedelta(days=days)


def pings(chat, person):
    return [post.text for post in chat.posts() if person in post.pinged]


async def test_a_task_is_assigned_discussed_due_across_a_restart_and_ticked(team, chat, model):
    await team.start()
    due = in_days(team, 3)
    added = await team.slash(f"/note todo {chat.mention(team.bob)} fix login by {due:%A}")
    await team.told(added, f"fix login (T1 · Bob · due {day(due)})")
    assert await markdown(team) == "- [ ] fix login"
    notice = await team.post("Ada assigned this to-do to Bob", team.garden, button="Discuss")
    await team.told(await team.slash("/note assign T1 @Bob"), "changes nothing")
    assert "fix login" in (await team.slash("/note mine", by=team.bob)).text
    assert "no open to-dos" in (await team.slash("/note mine")).text

    await team.click(notice, "Discuss", team.bob)
    thread = (await team.post("talk it over")).place
    assert "already" in (await team.click(notice, "Discuss")).text
    await team.ask("Where do I start?", thread, team.bob)
    assert f"T1 · Bob · due {day(due)} · open: fix login" in model.requests[-1].prompt
    await team.ask("What is t1 about?")
    assert "open: fix login" in model.requests[-1].prompt

    await team.stop()
    team.clock.advance_to(datetime.combine(due, time(9, 30), BERLIN))
    await team.start()
    reminder = await team.post("is due", thread, button="Done")
    await team.restart()
    await team.told(await team.click(reminder, "Done", team.bob), "Ticked T1")
    await team.ask("Anything left?", thread, team.bob)
    assert "done: fix login" in model.requests[-1].prompt
    assert await markdown(team) == "- [x] fix login"
    assert len(pings(chat, team.bob)) == 2


@on_slack
async def test_an_id_lasts_and_its_label_in_the_canvas_is_no_edit(team, chat):
    team.config["slack"]["note_canvas"] = "two-way"
    await team.start()
    await write(team, note("- [ ] dig\n- [ ] sow"))
    await team.told(await team.slash("/note assign 2 me"), "T2 · Ada")
    await team.slash("/note due T2 2040-01-05")
    await team.slash("/note remove 1")

    def canvas_with(text):
        return lambda: next((i for i, c in chat.canvases.items() if text in c.markdown), None)

    async def has_been_edited():
        return "thinly" in await markdown(team)

    id = await in_time(team, canvas_with("- [ ] sow (T2 · Ada · due Thu 5 Jan 2040)"))
    reads = chat.calls.count("document_read")
    await in_time(team, lambda: chat.calls.count("document_read") > reads + 1)
    await chat.edit_canvas(id, chat.canvases[id].markdown.replace("sow", "sow thinly"))
    await in_time(team, has_been_edited)
    assert await markdown(team) == "- [ ] sow thinly"
    assert "weed (T3)" in (await team.slash("/note todo weed")).text
    assert "sow thinly (T2 · Ada" in (await team.slash("/note mine")).text
    await team.slash("/note restore 1")
    assert "dig (T1)" in (await team.slash("/note show")).text
    assert pings(chat, team.ada) == []

    for line, cause in {
        "due T2 someday": "not a date",
        "done T9": "no to-do “T9”",
        "assign T1": "missing",
        "assign T1 Zed": "Nobody here is called Zed",
    }.items():
        await team.told(await team.slash(f"/note {line}"), cause)
    await team.told(await team.slash("/note todo @Zed stand by me"), "It has no owner")
    assert (await markdown(team)).endswith("- [ ] @Zed stand by me")


@on_slack
async def test_an_odd_name_in_a_label_does_not_leak_into_the_note(team, chat):
    team.config["slack"]["note_canvas"] = "two-way"
    cy = chat.add_person("Cy :) 🌱")
    await team.start()
    await team.told(await team.slash(f"/note todo {chat.mention(cy)} dig"), "T1")

    async def has_been_edited():
        return "deep" in await markdown(team)

    id = await in_time(
        team, lambda: next((i for i, c in chat.canvases.items() if "Cy" in c.markdown), None)
    )
    reads = chat.calls.count("document_read")
    await in_time(team, lambda: chat.calls.count("document_read") > reads + 1)
    await chat.edit_canvas(id, chat.canvases[id].markdown.replace("dig", "dig deep"))
    await in_time(team, has_been_edited)
    assert await markdown(team) == "- [ ] dig deep"


@on_discord
async def test_the_agent_adds_and_updates_in_one_call_each(team, chat, model):
    await team.start()
    await write(team, note("# Plan\n\n- peas\n\n# Later\n\nRest"))
    first, again, _, _, updated, missing = await have_it(
        team,
        Call("add_to_note", text="- [ ] order kale", under="plan"),
        Call("add_to_note", text="- [ ] order kale", under="Plan"),
        Call("add_to_note", text="- leeks", under="Plan"),
        Call("add_to_note", text="`mulch`", under="Ideas"),
        Call("update_todo", text="order kale", owner="Bob", due="tomorrow"),
        Call("update_todo", text="T7", done=True),
    )
    assert first["todos"] == again["todos"] == [{"id": "T1", "text": "order kale", "done": False}]
    assert (updated["owner"], updated["due"]) == ("Bob", in_days(team, 1).isoformat())
    assert "T1 order kale" in missing["message"]
    expected = (
        "# Plan\n\n- peas\n- [ ] order kale\n- leeks\n\n# Later\n\nRest\n\n## Ideas\n\n`mulch`"
    )
    assert await markdown(team) == expected
    assert len(pings(chat, team.bob)) == 1
    pinned = await in_time(team, lambda: pin(chat) and "Bob" in pin(chat).text and pin(chat))
    assert pinned.text.index("order kale (T1 · Bob") < pinned.text.index("Plan")

    await team.click(await team.post("Note, revision 3", button="Undo 3"), "Undo 3")
    assert "leeks" not in await markdown(team)

    dm = chat.dm(team.ada)
    model.on("Tick it", Call("update_todo", text="kale", done=True), "Left alone.")
    await team.say("Tick it", dm)
    await team.click(await team.post("T1 order kale: done", dm, button="Decline"), "Decline")
    await team.post("Left alone", dm)
    assert len(await history(team)) == 6


@on_slack
async def test_show_takes_a_to_do_s_id(team):
    await team.start()
    await write(team, note("\n".join(f"- [ ] bed {number}" for number in range(1, 41))))
    page = await team.slash("/note show T39")
    assert "bed 39 (T39)" in page.text
    assert "Page 2 of 2" in page.text
    await team.told(await team.slash("/note show T99"), "no to-do “T99”")


async def test_several_to_dos_are_ticked_in_one_revision_or_not_at_all(team):
    await team.start()
    await write(team, note("- [ ] dig\n- [ ] sow\n- [ ] weed\n\nThe beds"))
    for line, cause in {
        "done T1 T9": "no to-do “T9”",
        "done T1 4": "Block 4 is not a to-do",
        "done T1-T3": "not a to-do's ID",
        "done ,": "not the number of a block",
    }.items():
        await team.told(await team.slash(f"/note {line}"), cause)
    assert "[x]" not in await markdown(team)

    await team.told(await team.slash("/note done T1 T2"), "Ticked T1 and T2:")
    assert await revision(team) == 2
    await team.told(await team.slash("/note done T2 t1"), "changes nothing")
    await team.told(await team.slash("/note undone 1, T1, and 3"), "Unticked block 1 and block 3:")
    assert await revision(team) == 3
    assert await markdown(team) == "- [ ] dig\n- [x] sow\n- [ ] weed\n\nThe beds"


@on_slack
async def test_an_editor_is_shown_each_to_do_that_a_member_asks_to_tick(team):
    await team.start(editors=[team.id(team.ada)])
    await write(team, note("- [ ] dig\n- [ ] sow"))
    await team.slash("/note done T1 T2", by=team.bob)
    card = await team.post("tick “dig” and “sow”", button="Approve")
    assert "[x]" not in await markdown(team)
    await team.click(card, "Approve")
    assert await markdown(team) == "- [x] dig\n- [x] sow"


async def test_a_meetings_to_dos_take_one_call_and_one_post_and_late_ones_are_marked(team, chat):
    cy = chat.add_person("Cy")
    await team.start()
    text = (
        "- [ ] @Bob net the **red** cabbages by tomorrow\n- [ ] @Cy: order seed by 2099-03-01\n"
        "- [ ] Sweep\n- [ ] @Zed oil the gate\n\n```\n- [ ] @Bob an example\n```"
    )
    add = Call("add_to_note", text=text, under="Meeting")
    added, repeated = await have_it(team, add, add)
    assert [(each["text"], each.get("owner"), "due" in each) for each in added["todos"]] == [
        ("net the red cabbages", "Bob", True),
        ("order seed", "Cy", True),
        ("Sweep", None, False),
        ("@Zed oil the gate", None, False),
    ]
    assert "Nobody here is called Zed" in added["remarks"]
    assert repeated["summary"] == "no changes"
    [notice] = [post for post in chat.posts() if post.pinged]
    assert notice.pinged == {team.bob, cy} and "order seed" in notice.text

    [again] = (await team.use("add_to_note", text="- [ ] @Ada order seed", under="Meeting"))[
        "todos"
    ]
    assert again["id"] == "T5"
    assert "late" not in (await team.slash("/note show")).text
    team.clock.advance(days=2)
    assert (await team.slash("/note show")).text.count(" late") == 1
    assert " late" in (await team.slash("/note mine", by=team.bob)).text


async def test_a_to_do_for_someone_else_is_quoted_once(team, chat):
    await team.start()
    await team.say(f"!note todo {chat.mention(team.bob)} dig")
    assert "(T1 · Bob)" in (await team.post("assigned this to-do")).text
    assert (await team.post("Added")).text == "Added “dig” as block 1."
