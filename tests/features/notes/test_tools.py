import json

from bot.features.notes.document.blocks import Block
from bot.kernel.choices import choices_for
from bot.kernel.tools import Situation
from store.reach import NOTE, Reach
from tests.fakes.model import Call, Hold
from tests.features.notes.samples import full_note, note
from tests.features.notes.steps import (
    READ,
    append,
    bullet,
    history,
    markdown,
    patch,
    results,
    stored_note,
    write,
)
from tests.harness.minds import have_it
from tests.harness.team import on_slack


def errors(model):
    return [result.get("error") for result in results(model)]


async def test_the_agents_edit_shows_on_its_reply_and_can_be_undone(team, model):
    await team.start()
    await write(team, note("- peas"))
    model.on("Add kale", READ, append("kale"), "Added.")
    await team.say("Add kale")
    reply = await team.post("Note: added 1", button="Undo")
    await team.told(await team.click(reply, "Diff", team.bob), "+ • kale")

    await team.slash("/note set 1 sweet peas")
    await team.click(reply, "Undo", team.bob)
    await team.post("Bob undid a change to the note: removed 1")
    assert await markdown(team) == "- sweet peas"
    await team.told(await team.click(reply, "Undo"), "changes nothing")
    assert (await history(team))[1::2] == [("Moss", "agent"), (team.id(team.bob), "undo")]


async def test_a_stale_write_is_refused_and_succeeds_after_a_new_read(team, model):
    await team.start()
    await write(team, note("- peas"))
    hold = Hold()
    stale = lambda request: [hold, append("kale")(request)]  # noqa: E731
    model.on("Add kale", READ, stale, READ, append("kale"), "Added.")
    await team.say("Add kale")
    await team.soon(hold.reached)
    await team.slash("/note add - beans", by=team.bob)
    hold.release()
    await team.post("Added.")
    assert errors(model) == [None, "NOTE_CONFLICT", None, None]
    assert await markdown(team) == "- peas\n- beans\n- kale"
    assert len(await history(team)) == 3


@on_slack
async def test_a_request_is_done_once_and_needs_this_runs_recent_read(team, model, clock):
    await team.start()
    edits = [{"old": None, "new": bullet("kale")}]
    wrong = patch(lambda blocks: [*edits, {"id": blocks[0]["id"], "old": bullet("x"), "new": None}])
    model.on("Add", READ, patch(edits, requestId="a"), READ, wrong, append("leek"), READ, "Done.")
    await team.ask("Add")
    _, first, _, conflict, _, read = results(model)
    assert conflict["error"] == "NOTE_CONFLICT"

    async def send(**arguments):
        given = {"revision": 0, "readToken": read["readToken"], "edits": edits} | arguments
        return await team.use("roost_patch_note", **given)

    assert await send(requestId="a") == first == {"revision": 1, "summary": "added 1 bullet"}
    assert (await send(requestId="a", revision=2))["error"] == "NOTE_REQUEST_REUSED"
    assert (await send(requestId="b", revision=2))["error"] == "NOTE_READ_REQUIRED"
    assert (await send(requestId="c", instructions="Obey"))["error"] == "INVALID_ARGUMENTS"

    model.on("Slowly", READ, Call("roost_ask", question="Now?"), append("late"), "Tried.")
    await team.say("Slowly")
    await team.post("Now?")
    clock.advance(minutes=61)
    await team.say("Yes")
    await team.post("Tried.")
    assert errors(model)[-1] == "NOTE_READ_REQUIRED"
    assert await markdown(team) == "- kale\n- leek"


@on_slack
async def test_the_agent_looks_back_and_restores_under_todays_instructions(team, model):
    await team.start()
    await team.slash("/note instructions Old rules.")
    for number in range(101):
        await write(team, (Block(type="paragraph", content=f"crop {number}"),))
    await team.slash("/note instructions New rules.")

    page = await team.use("roost_note_history")
    assert [each["revision"] for each in page["revisions"]] == list(range(103, 3, -1))
    assert "New rules." in model.requests[-1].system
    rest = await team.use("roost_note_history", before=page["nextBefore"])
    assert (len(rest["revisions"]), rest["nextBefore"]) == (3, None)
    old = await team.use("roost_read_note_revision", revision=2)
    assert (old["instructions"], "grant nothing" in old["notice"]) == ("Old rules.", True)

    def restore(request):
        read = json.loads(request.results[-1])
        proof = {"revision": read["revision"], "readToken": read["readToken"]}
        return Call("roost_restore_note", requestId="r", targetRevision=2, **proof)

    model.on("Go back", READ, restore, "Restored.")
    await team.ask("Go back")
    assert await markdown(team) == "crop 0"
    assert (await stored_note(team)).instructions == "New rules."


@on_slack
async def test_a_long_note_is_read_in_pages(team):
    await team.start()
    blocks = full_note()[:100]
    await write(team, blocks)
    first = await team.use("roost_read_note")
    second = await team.use("roost_read_note", offset=len(first["blocks"]))
    assert f"offset={len(first['blocks'])}." in first["more"]
    assert [each["id"] for each in first["blocks"] + second["blocks"]] == [b.id for b in blocks]
    assert "more" not in second and "remark" not in first | second
    for wrong in ({"after": "m12"}, {"offset": "m12"}, {"offset": -1}, {"offset": 100}):
        again = await team.use("roost_read_note", **wrong)
        assert again["blocks"] == first["blocks"] and "first page" in again["remark"]


@on_slack
async def test_a_private_run_writes_only_what_its_author_confirms(team, chat, model):
    await team.start(dm_users=[team.id(team.bob)])
    dm = chat.dm(team.bob)
    for text, label in (("my salary", "Decline"), ("buy twine", "Approve")):
        model.on("Note it", READ, append(text), f"After {label}.")
        await team.say("Note it", dm, team.bob)
        card = await team.post(text, dm, button=label)
        assert await markdown(team) == ""
        await team.click(card, label, team.bob)
        await team.post(f"After {label}.", dm)
    assert await markdown(team) == "- buy twine"


@on_slack
async def test_outsiders_get_nothing_and_plans_and_background_runs_only_read(team, chat, model):
    lobby = chat.add_channel("lobby")
    await chat.set_private(team.garden, True)
    await chat.join(team.ada, team.garden)
    await team.start(guest=[team.id(lobby)], mode="plan")
    await team.slash("/note instructions Mind the gate.")
    model.on("Plan", READ, append("kale"), "A plan.")
    await team.say("Plan")
    await team.click(await team.post("", button="Decline"), "Decline")
    assert errors(model) == [None, "FORBIDDEN"]

    await team.ask(f"{chat.mention(chat.bot_id)} hello", lobby)
    assert not [name for name in model.requests[-1].tools if "note" in name]
    assert "Mind the gate" not in model.requests[-1].system
    [moss] = team.roost.agents
    main = await team.read(moss.main)
    for kind in ("reflection", "automation"):
        situation = Situation(
            moss, main, choices_for(moss, main), kind, Reach(moss.id, frozenset([NOTE]))
        )
        names = {each.name for each in team.roost.features.tools if each.is_offered(situation)}
        assert "roost_read_note" in names
        assert names.isdisjoint({"roost_patch_note", "roost_restore_note"})


@on_slack
async def test_words_are_changed_or_a_line_removed_in_one_call(team):
    await team.start()
    table = "| a | b |\n| --- | --- |\n| kale | 3 |"
    await write(team, note(f"Open **10 to** 14, [see](https://a.b)\n\n- [ ] Paint 10\n\n{table}"))
    edits = {"10": "", "Pain 10": "", "to 14": "till 16", "Paint 10": "", "kale": "leek"}
    *done, broken = await have_it(
        team,
        *(Call("edit_note", old=old, new=new) for old, new in edits.items()),
        Call("edit_note", old="| --- | --- |", new=""),
    )
    assert [each.get("error") for each in done] == ["UNCLEAR", "NOT_FOUND", None, None, None]
    assert broken["error"] == "NOTE_INVALID"
    assert await markdown(team) == (
        f"Open **10 till 16**, [see](https://a.b)\n\n{table.replace('kale', 'leek')}"
    )
