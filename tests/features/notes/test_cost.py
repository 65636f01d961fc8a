"""A long text or a long note keeps nobody else waiting, and a small change is stored as one."""

import threading

import pytest
from sqlmodel import select

from bot.features.notes.document import blocks, markdown, revisions
from bot.features.notes.document.blocks import NoteError
from store import erasure
from store.features.notes import NoteContent
from tests.features.notes import steps
from tests.harness.team import on_slack


@pytest.fixture
def parsers(monkeypatch):
    """The thread of each parse in this process."""
    parse, seen = markdown._parse_lines, []

    def noted(lines, context):
        seen.append(threading.current_thread().name)
        return parse(lines, context)

    monkeypatch.setattr(markdown, "_parse_lines", noted)
    return seen


@on_slack
async def test_a_long_text_is_refused_by_its_size_or_parsed_outside_the_write(team, parsers):
    await team.start()
    assert "at most 200,000" in str(await team.use("add_to_note", text="**[" * 190_000))
    assert "at most 500 spans" in (await team.ask("!note add " + "**[" * 7_000)).text
    assert parsers == []

    beds = "\n".join(f"Bed {number}" for number in range(40))
    assert "Added" in (await team.ask(f"!note todo {beds}")).text
    assert (await team.use("add_to_note", text="- peas\n" * 40))["revision"] == 2
    assert parsers and not [name for name in parsers if name.startswith("store-")]
    assert len((await steps.stored_note(team)).blocks) == 80


def test_a_text_of_marks_alone_is_refused_before_it_is_parsed(parsers):
    with pytest.raises(NoteError, match="200,000"):
        markdown.parse("**[" * 70_000)
    assert parsers == []


@on_slack
async def test_a_tick_reads_no_block_anew_and_keeps_no_copy(team, monkeypatch):
    await team.start()
    await steps.write(team, markdown.parse("- [ ] Weed bed\n" * 500).blocks)
    agent, read = steps.agent_id(team), []
    monkeypatch.setattr(
        revisions, "from_json", lambda text: read.append(1) or blocks.from_json(text)
    )
    for number in (1, 250, 500):
        assert "Ticked" in (await team.slash(f"/note done T{number}")).text
    assert read == []
    stored = select(NoteContent.blocks).order_by(NoteContent.number)
    *older, newest = await team.read(lambda tx: tx.exec(stored).all())
    assert max(map(len, older)) < 100 < len(newest)

    def ticks(tx, *numbers):
        return [sum(each.checked for each in revisions.at(tx, agent, n).blocks) for n in numbers]

    assert await team.read(ticks, 1, 2, 3, 4) == [0, 1, 2, 3]
    await team.roost.db.write(erasure.erase_revision, agent, 3)
    assert await team.read(ticks, 1, 2, 4) == [0, 1, 3]
