from datetime import UTC, date, datetime
from zoneinfo import ZoneInfo

import pytest

from bot.features.notes.todos.todo_lines import deadline_of
from tests.features.notes.steps import markdown
from tests.harness.team import on_slack

TUESDAY = datetime(2027, 1, 5, 10, tzinfo=UTC)


@pytest.mark.parametrize(
    ("typed", "text", "day", "remark"),
    [
        ("ship, due: Friday.", "ship", 8, ""),
        ("ship (by Friday)", "ship", 8, ""),
        ("ship by Fri 5pm", None, 8, ""),
        ("ship by EOD", None, 5, ""),
        ("ship by EOD tomorrow", None, 6, ""),
        ("ship by tomorrow morning", None, 6, ""),
        ("ship by 1/2", None, None, "ambiguous"),
        ("ship by Feb 30", None, None, "not in the calendar"),
        ("ship by Friday please", None, None, "not a date"),
        ("scale by 1.25", None, None, ""),
        ("raise by 5", None, None, ""),
        ("water by night", None, None, ""),
        ("stand by me", None, None, ""),
        ("stand by ...", None, None, ""),
    ],
)
def test_a_deadline_is_read_or_remarked_on(typed, text, day, remark):
    read = deadline_of(typed, ZoneInfo("Europe/Berlin"), TUESDAY)
    assert (read.text, read.due) == (text or typed, day and date(2027, 1, day))
    assert remark in read.remark
    assert bool(read.remark) == bool(remark)


async def test_each_line_goes_to_the_person_whom_it_names(team, chat):
    mary = chat.add_person("Mary Jane")
    await team.start()
    lines = [
        f"- {chat.mention(team.bob)} dig",
        "- 2027. plan",
        f"{chat.mention(mary)}:",
        "1. # of beds",
        "2. [x] sow",
        "@Zed weed",
    ]
    added = await team.told(await team.slash("/note todo " + "\n".join(lines)), "called Zed")
    labels = ["(T1 · Bob)", "(T2 · Bob)", "(T3 · Mary Jane)", "(T4 · Mary Jane)", "weed (T5)"]
    assert [label for label in labels if label not in added.text] == []
    await team.told(await team.slash("/note todo @mary jane rake"), "☐ rake (T6 · Mary Jane)")
    await team.told(await team.slash(f"/note todo ask {chat.mention(mary)}"), "name them first")
    await team.told(await team.slash("/note todo @Bob"), "Something is missing")
    texts = (await markdown(team)).replace("\\", "").split("\n")[1:4]
    assert texts == ["- [ ] 2027. plan", "- [ ] # of beds", "- [x] sow"]
    await team.settled()
    assert [sum(who in post.pinged for post in chat.posts()) for who in (team.bob, mary)] == [2, 2]


@on_slack
async def test_an_id_stands_for_a_blocks_number(team):
    await team.start()
    await team.slash("/note add Beds")
    await team.slash("/note todo dig\nsow")
    await team.told(await team.slash("/note assign T2 to me"), "T2 · Ada")
    await team.told(await team.slash("/note set T1 dig deep", by=team.bob), "Rewrote block 2")
    await team.told(await team.slash("/note remove T1"), "Nothing was done")
    await team.told(await team.slash("/note remove t1", by=team.bob), "Removed block 2")
    assert await markdown(team) == "Beds\n\n- [ ] sow"
