from hypothesis import given
from hypothesis import strategies as st

from bot.features.notes.document.blocks import Block
from bot.features.notes.document.markdown import parse_strict
from bot.features.notes.document.matching import equivalent
from bot.features.notes.document.merge import overrule
from bot.features.notes.document.rendering import render
from bot.features.notes.mirrors.canvas_form import as_shown, canvas_markdown
from bot.features.notes.mirrors.readback import interpret, without_title
from platforms.slack.canvases import _content
from tests.fakes.slack.canvases import Rewrites
from tests.features.notes.samples import MEETING, any_note, edited, note, seeded

TITLE = "Moss's note"
words = st.sampled_from(
    ["peas", "well-kept", "a_b.", "Look!", "<@U1>", "[x]", "1.", "#", "\n", " "]
)
spans = st.fixed_dictionaries(
    {"text": st.lists(words, max_size=4).map("".join)},
    optional={"bold": st.booleans(), "href": st.just("https://example.com/a_b")},
)
kinds = st.sampled_from(
    [{"type": type} for type in ("paragraph", "heading", "bullet", "ordered", "todo")]
    + [{"type": "todo", "checked": True}]
)
blocks = st.builds(
    lambda kind, content: Block(**kind, content=content), kinds, st.lists(spans, max_size=3)
)


def read(text):
    return parse_strict(text).blocks


@seeded
@given(st.lists(blocks, max_size=6).map(tuple), st.builds(Rewrites, *[st.booleans()] * 5))
def test_no_rewriting_is_taken_for_an_edit(written, rewrites):
    text = rewrites.on_read(
        TITLE, rewrites.on_write(_content(canvas_markdown(written))["markdown"])
    )
    body, titled = without_title(text, TITLE, False, [as_shown(written)])
    lost = [block.id for block in written if block.checked and rewrites.drop_ticks]
    assert (interpret(written, lost, read(body)).blocks, titled) == (written, rewrites.title)


@seeded
@given(any_note)
def test_any_note_reads_back_from_a_canvas_as_it_was(written):
    blocks = read(canvas_markdown(written))
    assert equivalent(blocks, as_shown(written))
    assert interpret(written, [], blocks).blocks == written


def test_a_canvas_gets_no_tags_and_no_mixed_lists():
    blocks = note("明<i>天</i>有<b>霜：</b>冷\n\n&nbsp;\n\n1. a\n   - b\n   - [ ] c\n2. d")
    assert canvas_markdown(blocks) == "明*天*有**霜**：冷\n\n1. a\n\n- b\n\n* [ ] c\n\n2. d"


def test_an_item_added_to_a_list_that_the_canvas_shows_flat_joins_its_neighbours():
    written = note(MEETING)
    text = canvas_markdown(written).replace("- not at noon", "- not at noon\n- nor at night")
    expected = MEETING.replace("- not at noon", "- not at noon\n   - nor at night")
    assert render(interpret(written, [], read(text)).blocks) == expected


def test_a_paragraph_whose_lines_were_parted_stays_whole_beside_an_edit():
    written = note("one\ntwo\n\n- [ ] sow")
    result = interpret(written, [], read("one\n\ntwo\n\n* [x] sow")).blocks
    assert result == (written[0], written[1].model_copy(update={"checked": True}))


def test_a_lost_tick_that_is_made_again_can_then_be_taken_away():
    written = note("- [x] sow")
    ticked = interpret(written, [written[0].id], read("- [x] sow"))
    assert (ticked.blocks, ticked.lost_ticks) == (written, [])
    assert not interpret(written, ticked.lost_ticks, read("- [ ] sow")).blocks[0].checked


def test_a_renamed_title_is_no_heading_but_a_new_heading_is():
    own = [note("peas")]
    assert without_title("# Ours\npeas", TITLE, True, own) == ("peas", True)
    assert without_title("# Ours\npeas", TITLE, False, own) == ("# Ours\npeas", False)


def test_a_reopened_draft_wins_its_overlaps_and_keeps_all_else():
    base = note("- peas\n- beans\n- kale")
    theirs = edited(base, "- sweet peas\n- beans\n- red kale\n- leek")
    mine = edited(base, "- beans\n- snow peas\n- kale")
    assert render(overrule(base, theirs, mine)) == "- beans\n- snow peas\n- red kale\n- leek"
