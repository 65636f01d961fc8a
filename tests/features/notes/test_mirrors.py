import pytest

from tests.fakes.discord import FakeDiscord
from tests.fakes.slack.blocks import Refusal
from tests.fakes.slack.canvases import Rewrites
from tests.features.notes.samples import MEETING, note
from tests.features.notes.steps import (
    READ,
    append,
    drafts,
    file_from,
    history,
    in_time,
    markdown,
    pin,
    write,
)
from tests.harness.team import on_discord, on_slack

pytestmark = pytest.mark.usefixtures("paced")


@pytest.fixture(autouse=True)
def two_way(team):
    if "slack" in team.config:
        team.config["slack"]["note_canvas"] = "two-way"


RICH = """# Moss's note

Sow **early**, water _often_.\x20\x20
Look\\![here](https://example.com/a_b) - it's well-kept.

&nbsp;

- [x] dig
- [ ] sow
- peas

1. first
2. second"""

EVERY_REWRITE = Rewrites(True, True, True, True, drop_ticks=True, stale_reads=2, dates=True)


async def canvas_with(team, text):
    """The ID of the channel's canvas, once it holds this text."""
    canvases = team.chat.canvases
    return await in_time(
        team, lambda: next((i for i in canvases if text in canvases[i].markdown), None)
    )


async def polled(team, times=3):
    """Let the canvas be read this many more times."""
    goal = team.chat.calls.count("document_read") + times
    await in_time(team, lambda: team.chat.calls.count("document_read") >= goal)


async def mirrored(team, text):
    await write(team, note(text))
    id = await canvas_with(team, "")
    await polled(team, 1 + team.chat.canvas_rewrites.stale_reads)
    return id, team.chat.canvases[id]


async def type_in(team, id, old, new, **details):
    text = team.chat.canvases[id].markdown
    assert old in text
    await team.chat.edit_canvas(id, text.replace(old, new), **details)


async def note_has(team, text):
    async def has():
        return text in await markdown(team)

    await in_time(team, has)


@on_slack
async def test_a_command_a_patch_and_a_tick_show_on_both_platforms(team, chat, model, clock):
    async with FakeDiscord(now=clock.timestamp) as discord:
        team.config["discord"] = dict(discord.config)
        team.env |= discord.env
        team.moss["home"].append(f"discord:{discord.add_channel('garden').channel}")
        await team.start(publish={"note": team.moss["home"][1:]})
        await team.slash("/note todo buy seeds", by=team.bob)
        model.on("Add kale", READ, append("kale"), "Added.")
        await team.ask("Add kale")
        id = await canvas_with(team, "- [ ] buy seeds\n\n* kale")
        await polled(team, 1)
        await type_in(team, id, "[ ]", "[x]", deliver=False)
        await in_time(team, lambda: pin(discord) and "☑ buy seeds" in pin(discord).text)

        [pinned] = discord.posts()
        assert "☑ buy seeds\n- kale" in pinned.text
        assert list(pinned.buttons) == ["Edit", "To-dos", "History"]
        sources = [(team.id(team.bob), "command"), ("Moss", "agent"), ("", "canvas")]
        assert await history(team) == sources
        assert (pin(chat), len(chat.canvases)) == (None, 1)
        await team.stop()
    assert discord.violations == []


@on_slack
@pytest.mark.parametrize("rewrites", [Rewrites(), EVERY_REWRITE], ids=["faithful", "rewriting"])
async def test_what_slack_rewrites_is_neither_an_edit_nor_written_again(team, chat, rewrites):
    chat.canvas_rewrites = rewrites
    await team.start()
    id, canvas = await mirrored(team, RICH)
    held = chat.fail("document_read", "hold")
    await in_time(team, held.hit.is_set)
    for crop in ("kale", "leek", "chard"):
        await team.slash(f"/note todo {crop}")
    held.release.set()
    await canvas_with(team, "chard")
    await polled(team, 5)
    expected = f"{RICH}\n\n- [ ] kale\n- [ ] leek\n- [ ] chard"
    assert (await markdown(team), len(await history(team)), canvas.writes) == (expected, 4, 1)

    await type_in(team, id, "[ ] sow", "[x] sow thinly")
    await note_has(team, "thinly")
    await polled(team)
    assert await markdown(team) == expected.replace("[ ] sow", "[x] sow thinly")
    assert (len(await history(team)), canvas.writes, chat.posts()) == (5, 1, [])


@on_slack
async def test_a_write_waits_for_typing_and_merges_with_it(team, chat, clock):
    await team.start()
    id, canvas = await mirrored(team, "- peas\n- beans")
    await type_in(team, id, "peas", "peas 0", deliver=False)
    await team.slash("/note set 2 runner beans")
    for number in range(1, 5):
        held = chat.fail("document_read", "hold")
        await in_time(team, held.hit.is_set)
        await type_in(team, id, f"peas {number - 1}", f"peas {number}", deliver=False)
        held.release.set()
    assert canvas.writes == 0
    await canvas_with(team, "- peas 4\n- runner beans")
    assert [source for _, source in await history(team)] == ["import", "command", "canvas"]


@on_slack
async def test_what_cannot_be_merged_or_shown_is_kept_as_a_draft(team, chat):
    await team.start()
    id, _ = await mirrored(team, "- peas\n- beans")
    await type_in(team, id, "peas", "snow peas", deliver=False)
    await team.slash("/note set 1 sweet peas")
    await canvas_with(team, "sweet peas")
    notice = await team.post("also changed", button="Reopen")
    assert await drafts(team) == ["- snow peas\n- beans"]
    assert (await team.click(notice, "Reopen", team.bob)).form.fields == {"text": "- snow peas"}

    await polled(team, 1)
    await chat.edit_canvas(id, "- x\n" * 501)
    notice = await team.post("500 blocks", button="Download")
    await polled(team)
    assert chat.canvases[id].markdown == "- x\n" * 501
    await team.click(notice, "Discard", team.bob)
    await canvas_with(team, "sweet peas")
    assert await markdown(team) == "- sweet peas\n- beans"


@on_slack
async def test_a_canvas_is_not_written_while_it_holds_what_roost_cannot_read(team, chat):
    await team.start()
    id, canvas = await mirrored(team, "- peas")
    await type_in(team, id, "- peas", "- sweet peas\n\n![](slack_widget:1)")
    await team.post("cannot read all", button="Discard")
    await team.slash("/note add - kale")
    await type_in(team, id, "sweet", "snow")
    await note_has(team, "- snow peas\n- kale")
    pinned = await in_time(team, lambda: pin(chat))
    await polled(team)
    assert (canvas.writes, len(await drafts(team))) == (0, 1)

    await type_in(team, id, "\n\n![](slack_widget:1)", "")
    await canvas_with(team, "- snow peas\n- kale")
    await in_time(team, lambda: pinned.deleted)


@on_slack
async def test_dates_mentions_and_callouts_typed_in_the_canvas_reach_the_note(team, chat):
    await team.start()
    id, _ = await mirrored(team, "- harvest")
    typed = f"- harvest by ![](slack_date:2027-06-01), <@{team.bob}>\n\n:::\nMind the gate\n:::"
    await chat.edit_canvas(id, typed)
    await note_has(team, "gate")
    await team.slash("/note add Done")
    await canvas_with(team, "Done")
    await polled(team)
    assert await markdown(team) == "- harvest by 2027-06-01, @Bob\n\nMind the gate\n\nDone"
    assert ("2027-06-01" in chat.canvases[id].markdown, chat.posts()) == (True, [])


@on_slack
async def test_a_heading_that_the_canvas_took_for_its_title_does_not_come_back(team, chat):
    chat.canvas_rewrites = Rewrites(adopt_heading=True)
    await team.start()
    id, _ = await mirrored(team, "# Spring\n\n- peas")
    await team.slash("/note set 1 Summer")
    await canvas_with(team, "# Summer")
    await polled(team)
    await type_in(team, id, "peas", "beans")
    await note_has(team, "beans")
    assert (await markdown(team), len(await history(team))) == ("# Summer\n\n- beans", 3)


@on_slack
@pytest.mark.parametrize("rewrites", [Rewrites(), EVERY_REWRITE], ids=["faithful", "rewriting"])
async def test_meeting_notes_pass_through_import_the_canvas_and_export(team, chat, rewrites):
    chat.canvas_rewrites = rewrites
    await team.start()
    await team.say("!note import", files={"meeting.md": MEETING.encode()})
    id = await canvas_with(team, "Leek")
    await polled(team, 1 + rewrites.stale_reads)
    await type_in(team, id, "not at noon", "never at noon")
    await note_has(team, "never")
    await polled(team)
    _, exported = await file_from(team, await team.slash("/note export"), team.ada)
    assert exported.decode() == MEETING.replace("not at", "never at") + "\n"
    assert (chat.canvases[id].writes, await drafts(team)) == (0, [])


@on_slack
async def test_an_old_read_never_undoes_a_save_and_a_write_that_never_shows_is_given_up(team, chat):
    await team.start()
    _, canvas = await mirrored(team, "- peas")
    held = chat.fail("document_write", "stored_hold")
    await team.slash("/note add - kale")
    await in_time(team, held.hit.is_set)
    canvas.stale = ["- peas", "- peas", canvas.markdown]  # Served from the end.
    held.release.set()
    await polled(team, 5)
    assert (await markdown(team), canvas.writes) == ("- peas\n- kale", 1)
    assert len(await history(team)) == 2

    chat.canvas_rewrites.on_write = lambda text: text.replace("**", "")
    await team.slash("/note set 2 **kale**")
    await polled(team, 22)
    assert (await markdown(team), canvas.writes) == ("- peas\n- **kale**", 3)


@on_slack
@pytest.mark.parametrize("kind", ["500", "stored_500", "429"])
async def test_a_call_of_unknown_outcome_takes_effect_once(team, chat, kind):
    theirs = chat.add_canvas(team.ada, team.garden, "Moss's note", "Ada's own")
    chat.fail("document_create", kind)
    chat.fail("document_write", kind)
    await team.start()
    await write(team, note("- peas"))
    id = await canvas_with(team, "peas")
    await team.slash("/note add - kale")
    await canvas_with(team, "kale")
    await polled(team)
    assert {id: each.writes for id, each in chat.canvases.items()} == {theirs: 0, id: 1}
    assert len(await history(team)) == 2


@on_slack
async def test_a_canvas_catches_up_after_a_stop_in_mid_write_and_is_made_again(team, chat):
    await team.start()
    id, _ = await mirrored(team, "- peas")
    held = chat.fail("document_write", "stored_hold")
    await team.slash("/note add - kale")
    await in_time(team, held.hit.is_set)
    await team.slash("/note add - leek")
    await team.stop()
    held.release.set()
    await type_in(team, id, "peas", "sweet peas", deliver=False)
    await team.start()
    await canvas_with(team, "- sweet peas\n- kale\n- leek")

    del chat.canvases[id]
    await canvas_with(team, "- sweet peas\n- kale\n- leek")
    assert (len(await history(team)), await drafts(team)) == (4, [])


@on_slack
async def test_a_new_canvas_that_cannot_be_read_is_not_made_over_and_over(team, chat, clock):
    def missing(title, markdown):
        raise Refusal("canvas_not_found")

    chat.canvas_rewrites.on_read = missing
    await team.start()
    await write(team, note("- peas"))
    pinned = await in_time(team, lambda: pin(chat) or len(chat.canvases) > 1)
    assert len(chat.canvases) == 1

    del chat.canvas_rewrites.on_read
    await team.slash("/note add - kale")
    clock.advance(hours=1)
    await canvas_with(team, "- peas\n- kale")
    await in_time(team, lambda: pinned.deleted)
    assert len(chat.canvases) == 1


@on_slack
@pytest.mark.parametrize("free_plan", [False, True])
async def test_a_read_only_canvas_never_changes_the_note(team, chat, free_plan):
    chat.free_plan = free_plan
    if free_plan:
        team.config["slack"]["note_canvas"] = "read-only"
    else:
        team.moss["members"] = [team.id(team.bob)]
    await team.start()
    id, canvas = await mirrored(team, "- peas")
    assert canvas.writable == free_plan
    if free_plan:
        await chat.edit_canvas(id, "- weeds")
        await canvas_with(team, "peas")
        await team.post("read-only")
        assert (await drafts(team), await markdown(team)) == (["- weeds"], "- peas")


@on_slack
async def test_a_canvas_is_locked_by_default_and_keeps_what_was_typed_before(team, chat):
    await team.start()
    id, canvas = await mirrored(team, "- peas")
    await team.stop()
    await type_in(team, id, "peas", "sweet peas")
    del team.config["slack"]["note_canvas"]
    await team.start()
    await note_has(team, "sweet peas")
    await polled(team)
    assert not canvas.writable
    assert await drafts(team) == []


@on_slack
async def test_a_pinned_message_stands_in_while_canvases_are_off_or_refused(team, chat, clock):
    team.config["slack"]["note_canvas"] = "off"
    await team.start()
    await team.slash("/note add peas")
    pinned = await in_time(team, lambda: pin(chat))
    assert "document_create" not in chat.calls

    chat.canvas_refusal = "restricted_action"
    team.config["slack"]["note_canvas"] = "two-way"
    await team.restart()
    await team.slash("/note add kale")
    await in_time(team, lambda: "kale" in pinned.text)

    chat.canvas_refusal = None
    clock.advance(hours=1)
    await canvas_with(team, "kale")
    await in_time(team, lambda: pinned.deleted)


@on_discord
async def test_a_restart_between_the_post_and_its_pin_still_pins_it(team, chat):
    await team.start()
    refused = chat.fail("pin", "500", times=100)
    await team.slash("/note todo peas")
    await in_time(team, refused.hit.is_set)
    await team.stop()
    [post] = chat.posts()
    assert not post.pinned

    refused.times = 0
    await team.start()
    await in_time(team, lambda: post.pinned)
    assert chat.posts() == [post]


@on_discord
async def test_each_home_has_a_pin_that_catches_up_and_comes_back(team, chat):
    shed, lobby = chat.add_channel("shed"), chat.add_channel("lobby")
    await team.start(home=[team.id(team.garden), team.id(shed)], guest=[team.id(lobby)])
    await team.slash("/note todo peas")
    pinned = await in_time(team, lambda: pin(chat, shed) and pin(chat, team.garden))
    held = chat.fail("edit", "stored_hold", place=team.garden)
    await team.slash("/note add beans")
    await in_time(team, held.hit.is_set)
    for crop in ("kale", "leek", "chard"):
        await team.slash(f"/note add {crop}")
    held.release.set()
    await in_time(team, lambda: "chard" in pinned.text)
    assert len(pinned.versions) == 3
    todos = await team.told(await team.click(pinned, "To-dos", team.bob), "peas")
    assert "kale" not in todos.text
    assert (await team.click(pinned, "Edit", team.bob)).form.fields["text"].endswith("chard")

    await team.slash("/note add sorrel")
    await team.restart()
    await in_time(team, lambda: "sorrel" in pinned.text and "sorrel" in pin(chat, shed).text)
    held = chat.fail("edit", "stored_hold", place=team.garden)
    await team.slash("/note add dill")
    await in_time(team, held.hit.is_set)
    await chat.delete(pinned)
    held.release.set()
    assert "dill" in (await in_time(team, lambda: pin(chat, team.garden))).text
    assert (len(chat.posts()), chat.posts(lobby)) == (2, [])


@on_slack
async def test_the_canvas_is_kept_up_after_the_clock_ran_fast(team, chat, clock):
    await team.start()
    clock.run_fast(hours=3)
    id, _ = await mirrored(team, "- peas")
    await type_in(team, id, "peas", "beans", deliver=False)
    await note_has(team, "beans")
    await team.slash("/note todo dig")

    clock.run_fast()
    set_right = clock.monotonic()
    await canvas_with(team, "dig")
    await polled(team, 1)
    await type_in(team, id, "[ ]", "[x]", deliver=False)
    await note_has(team, "[x] dig")
    assert clock.monotonic() - set_right < 120
    assert await markdown(team) == "- beans\n- [x] dig"
    assert (len(await history(team)), len(chat.canvases), await drafts(team)) == (4, 1, [])


@on_slack
async def test_the_canvas_is_read_only_where_editors_are_listed(team):
    await team.start(editors=[team.id(team.ada)])
    _, canvas = await mirrored(team, "- peas")
    assert not canvas.writable
