import re
from datetime import UTC, datetime

import pytest
from sqlalchemy import event, insert

from bot.features.notes.document.blocks import Block
from bot.features.notes.document.rendering import render
from platforms.slack.setup import manifest
from store.features import notes
from tests.features.notes.samples import full_note, note
from tests.features.notes.steps import (
    agent_id,
    drafts,
    file_from,
    history,
    in_time,
    markdown,
    pin,
    revision,
    stored_note,
    write,
)
from tests.harness.team import on_discord, on_slack


async def command(team, line, expecting, by=None, **details):
    """The answer to a text command, which a pinned note may precede."""
    earlier = set(team.chat.posts())
    await team.say(line, by=by, **details)
    return await team.post(expecting, other_than=earlier)


def install_shortcuts(team):
    if team.chat.name == "slack":
        features = team.roost.features
        team.chat.install(manifest([each.spec for each in features.commands], features.shortcuts))


async def import_file(team, name, data, expecting):
    await command(team, "!note import", expecting, files={name: data})


async def clicked(team, post, label, expecting, by=None):
    return await team.told(await team.click(post, label, by), expecting)


async def test_people_keep_a_list_by_the_numbers_they_saw(team, chat):
    await team.start()
    assert "is empty" in (await team.slash("/note")).text
    await team.slash("/note add # Spring")
    await command(team, "!note todo dig\nsow\n[x] plan", "blocks 2 to 4", team.bob)
    assert "dig" in (await team.slash("/note show")).text

    await team.slash("/note remove 2", by=team.bob)
    assert "sow" in (await team.slash("/note done 3")).text
    assert "is gone" in (await team.slash("/note done 2")).text
    assert "changes nothing" in (await team.slash("/note done #3")).text
    await team.slash("/note undone 4")
    await team.slash("/note set 3 sow peas")
    await team.slash("/note set 3 sow beans")
    assert "now reads" in (await team.slash("/note remove 3", by=team.bob)).text
    assert await markdown(team) == "# Spring\n\n- [x] sow beans\n- [ ] plan"

    for line, cause in {
        "done 1": "not a to-do",
        "done 0": "no block 0",
        "done soon": "not the number",
        f"diff {'9' * 30}": "not the number",
        "restore 99": "no revision 99",
        "set 3": "missing",
        "add <!-- -->": "no text",
    }.items():
        assert cause in (await team.slash(f"/note {line}")).text
    assert (await stored_note(team)).revision == 7
    await chat.until(lambda: all(post.pinned or "Added" in post.text for post in chat.posts()))


@on_slack
async def test_a_listing_that_everyone_sees_never_makes_a_number_mean_another_block(team, chat):
    cy = chat.add_person("Cy")
    await team.start()
    await team.slash("/note todo dig\nsow\nweed\nreap", by=team.bob)
    await team.slash("/note remove 2")
    await command(team, "!note show", "weed")
    assert "block 2 is no longer" in (await team.slash("/note remove 2", by=team.bob)).text
    assert "dig" in (await team.slash("/note remove 1", by=team.bob)).text
    await team.slash("/note done 2", by=cy)
    assert await markdown(team) == "- [x] weed\n- [ ] reap"


@on_slack
async def test_a_file_that_is_imported_again_adds_its_lines_once(team):
    await team.start()
    await write(team, note("- peas"))
    await team.slash("/note add - weed", by=team.bob)
    await import_file(team, "moss-note-r1.md", b"- peas\n- kale", "Saved:")
    assert await revision(team) == 3
    await import_file(team, "moss-note-r1.md", b"- peas\n- kale", "changes nothing")
    await import_file(team, "moss-note-r1.md", b"- peas\n- leek\n- kale\n- dill", "Saved:")
    assert await revision(team) == 4
    assert await markdown(team) == "- peas\n- weed\n- leek\n- kale\n- dill"


async def test_edits_to_different_blocks_merge_and_an_overlap_becomes_a_draft(team, chat):
    await team.start()
    await write(team, note("- peas\n- beans\n- kale"))
    ids = [block.id for block in (await stored_note(team)).blocks]
    adas = (await team.slash("/note edit")).form
    bobs, bobs_other = [(await team.slash("/note edit", by=team.bob)).form for _ in range(2)]
    assert adas.fields == {"text": "- peas\n- beans\n- kale"}

    await chat.submit(team.ada, adas, {"text": "- sweet peas\n- beans\n- kale"})
    await chat.submit(team.bob, bobs, {"text": "* peas\r\n* beans\r\n* red kale"})
    assert await markdown(team) == "- sweet peas\n- beans\n- red kale"
    assert [block.id for block in (await stored_note(team)).blocks] == ids

    late = await chat.submit(team.bob, bobs_other, {"text": "- snow peas\n- beans\n- kale"})
    await team.told(late, "kept as a draft")
    assert (await stored_note(team)).revision == 3
    assert "no drafts" in (await team.slash("/note drafts")).text
    assert "snow" not in (await command(team, "!note drafts", "private", team.bob)).text
    [draft] = (await team.slash("/note drafts", by=team.bob)).messages
    download = await team.click(draft, "Download", team.bob)
    assert (await file_from(team, download, team.bob))[1] == b"- snow peas\n- beans\n- kale\n"

    reopened = (await team.click(draft, "Reopen", team.bob)).form
    assert reopened.fields == {"text": "- snow peas"}
    await team.told(await chat.submit(team.bob, reopened), "Saved:")
    assert await revision(team) == 4
    assert await markdown(team) == "- snow peas\n- beans\n- red kale"
    assert await drafts(team, team.id(team.bob)) == []


@on_slack
async def test_a_draft_is_its_authors_to_discard(team):
    await team.start()
    await team.slash("/note add peas", by=team.bob)
    await team.slash("/note set 1 beans")
    kept = await team.ask("!note set 1 kale", by=team.bob)
    assert await markdown(team) == "beans"
    await clicked(team, kept, "Discard", "Only a draft's author")
    assert await drafts(team, team.id(team.bob)) == ["kale"]
    await clicked(team, kept, "Discard", "discarded", team.bob)
    assert await drafts(team, team.id(team.bob)) == []


async def test_history_pages_and_a_restore_keeps_the_instructions(team, chat):
    await team.start()
    for number in range(1, 13):
        await write(team, note(f"crop {number}"))
    form = (await team.slash("/note instructions")).form
    await chat.submit(team.ada, form, {"text": "Keep it short."})
    assert "Only an owner" in (await team.slash("/note instructions Be wordy", by=team.bob)).text
    await team.told(await chat.submit(team.bob, form, {"text": "Be wordy"}), "Only an owner")
    assert "Keep it short." in (await team.slash("/note instructions", by=team.bob)).text

    [page] = (await team.slash("/note history")).messages
    assert re.findall(r"Revision (\d+)", page.text) == [str(n) for n in range(13, 3, -1)]
    assert "Ada (form)" in page.text
    await team.click(page, "Older")
    page = await chat.until(lambda: next((m for m in chat.messages if "Newer" in m.buttons), None))
    picked = await chat.pick(
        team.ada, page, "Preview, diff or restore", "2: added 1 paragraph, removed 1 paragraph"
    )
    [changes] = (await team.told(picked, "- crop 1\n")).messages
    assert "crop 1" not in (await clicked(team, changes, "Preview", "crop 2")).text

    await team.slash("/note add rhubarb", by=team.bob)
    [warning] = (await clicked(team, changes, "Restore", "Not restored")).messages
    restoring = await team.click(warning, "Restore anyway")
    await team.post("Ada restored revision 2", team.garden)
    assert (restoring.text, await revision(team)) == ("", 15)
    restored = await stored_note(team)
    assert (render(restored.blocks), restored.instructions) == ("crop 2", "Keep it short.")
    await team.say("!note restore 1", by=team.bob)
    await team.post("Bob restored revision 1", team.garden)


async def test_long_instructions_span_fields_and_stop_at_their_limit(team, chat):
    await team.start()
    text = ("Water the 🌱 daily. " * 500)[:7_999] + "!"
    await command(team, f"!note instructions {text}", "Saved:")
    assert await revision(team) == 1
    form = (await team.slash("/note instructions")).form
    assert " ".join(form.fields.values()).strip() == text
    await team.told(await chat.submit(team.ada, form), "changes nothing")
    last = list(form.fields)[-1]
    await team.told(await chat.submit(team.ada, form, {last: form.fields[last] + "!!"}), "8,000")
    assert (await stored_note(team)).instructions == text

    await team.slash("/note instructions Be brief.")
    await team.told(await chat.submit(team.ada, form, {"text": "Or not."}), "kept as a draft")
    assert (await stored_note(team)).instructions == "Be brief."


async def test_a_to_do_is_ticked_and_discussed_from_show(team, chat, model):
    await team.start()
    await team.slash("/note todo buy seeds @everyone <!channel>")
    [shown] = (await team.slash("/note show")).messages
    [option] = shown.menus["Discuss"]
    await chat.pick(team.ada, shown, "Discuss", option)
    opening = await team.post("wants to discuss", team.garden)
    thread = (await team.post("Reply here")).place
    assert thread.thread == opening.id
    await team.ask("Which ones?", thread)
    assert "buy seeds" in model.requests[-1].text

    await chat.pick(team.ada, shown, "Tick or untick", option)
    assert await markdown(team) == "- [x] buy seeds @everyone \\<!channel>"
    assert not any(post.pinged for post in chat.posts())


async def test_a_message_is_added_with_a_link_back(team, chat):
    await team.start(respond_to="mentions")
    install_shortcuts(team)
    said = await team.say("Frost is due on Friday", by=team.bob)
    await team.told(await chat.shortcut(team.ada, said, "Add to note"), "Added block 1")
    assert re.fullmatch(
        rf"Frost is due on Friday \(\[source\]\(http\S+{said.id[-6:]}\)\)", await markdown(team)
    )
    assert await history(team) == [(team.id(team.ada), "message")]


@on_discord
async def test_the_note_stays_within_its_audience(team, chat):
    lobby, dm = chat.add_channel("lobby"), chat.dm(team.ada)
    await chat.set_private(team.garden, True)
    await chat.join(team.ada, team.garden)
    await team.start(guest=[team.id(lobby)])
    await team.slash(f"/note add the gate code, and {team.model.key}")
    assert await markdown(team) == "the gate code, and [redacted]"
    for spec in (each.spec for each in team.roost.features.commands if each.spec.group == "note"):
        line = f"/note {spec.name} 1" if spec.argument else f"/note {spec.name}"
        assert "that you cannot read" in (await team.slash(line, lobby, team.bob)).text
    assert "gate code" in (await team.slash("/note show", dm)).text
    assert "/note" in (await team.ask(f"{chat.mention(chat.bot_id)} !note show", lobby)).text
    assert "gate code" not in "".join(team.texts(lobby))
    assert (await stored_note(team)).revision == 1


async def test_an_exported_file_merges_back_and_any_other_replaces(team, chat):
    await team.start()
    await write(team, note("- peas\n- beans"))
    name, data = await file_from(team, await team.slash("/note export"), team.ada)
    assert data == b"- peas\n- beans\n"
    await team.slash("/note todo weed", by=team.bob)
    await import_file(team, name, data.replace(b"peas", b"sweet peas"), "Saved:")
    assert await revision(team) == 3
    assert await markdown(team) == "- sweet peas\n- beans\n- [ ] weed"

    form = (await team.slash("/note import")).form
    saved = "\ufeff# Plan\r\n\r\n• größe\r\n#### Deep\r\n".encode()
    await team.told(await chat.submit(team.ada, form, files={"plan.md": saved}), "Headings below")
    assert await markdown(team) == "# Plan\n\n- größe\n\n### Deep"

    await import_file(team, "a.md", "größe".encode("utf-16"), "Saved:")
    assert await revision(team) == 5
    assert await markdown(team) == "größe"
    await import_file(team, "a.md", "Café €30 – it’s due".encode("cp1252"), "was guessed")
    assert await markdown(team) == "Café €30 – it’s due"
    await import_file(team, "a.md", bytes(range(256)), "is not text")
    await import_file(team, "b.md", b"- x\n" * 501, "500 blocks")
    await import_file(team, "c.md", b" \n", "holds no text")
    assert (await stored_note(team)).revision == 6


async def test_a_note_at_its_limits_is_shown_edited_exported_and_mirrored(team, chat, paced):
    await team.start()
    blocks = full_note()
    await write(team, blocks)
    assert "500 blocks" in (await team.slash("/note add one more")).text
    [page] = (await team.slash("/note show 500")).messages
    assert blocks[-1].content[0].text in page.text
    assert "Next" not in page.buttons

    [sections] = (await team.slash("/note edit")).messages
    second = list(sections.menus["Section to edit"])[1]
    form = (await chat.pick(team.ada, sections, "Section to edit", second)).form
    old = form.fields["text"].split("\n")[0]
    too_long = form.fields["text"].replace(old, f"{old} and more")
    await team.told(await chat.submit(team.ada, form, {"text": too_long}), "200,000")
    shorter = form.fields["text"].replace(old, "- rhubarb")
    await team.told(await chat.submit(team.ada, form, {"text": shorter}), "changed 1")

    expected = render(blocks).replace(old, "- rhubarb")
    name, data = await file_from(team, await team.slash("/note export"), team.ada)
    assert data.decode() == f"{expected}\n"
    await import_file(team, name, data, "changes nothing")
    if chat.name == "slack":
        await in_time(
            team, lambda: [each.markdown for each in chat.canvases.values()] == [expected]
        )
    else:
        await in_time(team, lambda: pin(chat) and pin(chat).files == {name: data})


@on_slack
async def test_a_block_too_long_for_a_form_is_edited_by_file(team):
    await team.start()
    await write(team, (Block(type="paragraph", content="🌱" * 2_000),))
    answer = await team.slash("/note edit")
    assert answer.form is None
    assert list(answer.messages[0].buttons) == ["Export", "Import"]


@on_slack
async def test_a_page_of_a_long_history_reads_only_its_own_rows(team, database_url):
    if database_url:
        pytest.skip("It counts SQLite's own steps.")
    await team.start()
    keys = [{"agent_id": agent_id(team), "number": number} for number in range(1, 10_001)]
    saved = {"source": "form", "summary": "changed 1", "saved_at": datetime.now(UTC)}

    def fill(tx):
        tx.exec(insert(notes.NoteRevision), params=[key | saved for key in keys])
        content = {"blocks": "[]", "instructions": ""}
        tx.exec(insert(notes.NoteContent), params=[key | content for key in keys])

    await team.roost.db.write(fill)
    steps = []

    @event.listens_for(team.roost.db.writer, "before_cursor_execute")
    def count_steps(connection, *_):
        connection.connection.set_progress_handler(lambda: steps.append(1), 1)

    [page] = (await team.slash("/note history")).messages
    await team.click(page, "Older")
    await team.chat.until(lambda: any("Revision 9981" in m.text for m in team.chat.messages))
    assert 0 < len(steps) < 5_000


@on_slack
async def test_the_terminal_has_the_same_note(team):
    team.config = {"data_dir": "data", "agents": {"moss": {"runtime": "demo"}}}
    lines = ["/note todo buy seeds", "add milk to the note", "!note done 1", "/note show"]
    ended = await team.cli("chat", typed="\n".join(lines) + "\n")
    assert ended.code == 0, ended.err
    assert re.search(r"1\W+☑ buy seeds \(T1\)\s+\W?2\W+• milk", ended.out), ended.out


async def test_add_to_note_takes_all_of_an_answer_that_spans_several_posts(team, chat, model):
    await team.start()
    install_shortcuts(team)
    whole = "\n\n".join(f"Step {number}: " + "dig deep " * 60 + "now." for number in range(24))
    model.on("How", whole)
    first = await team.ask("How?")
    await team.settled()
    await chat.shortcut(team.bob, first, "Add to note")
    assert (await markdown(team)).startswith(whole)


async def test_a_mention_in_a_command_becomes_a_name(team, chat):
    cy = chat.add_person("Cy Young")
    await team.start()
    await team.told(await team.slash(f"/note add ask {chat.mention(cy)} today"), "Added")
    assert await markdown(team) == "ask @Cy Young today"
