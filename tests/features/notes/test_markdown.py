import pytest
from hypothesis import given
from hypothesis import strategies as st

from bot.features.notes.blocks import Block, NoteError, Span, from_json, plain, to_json
from bot.features.notes.markdown import for_chat, parse, render
from bot.features.notes.matching import equivalent
from tests.features.notes.samples import full_note, meanings, note, seeded

URL = "https://example.org"


@pytest.mark.parametrize(
    "text",
    [
        "# Garden\n\nOne line  \nand more\n\n- beans\n- [ ] peas\n- [x] kale\n\n1. dig\n2. sow",
        f"**Bold**, _italic_, **_both_** and [a **link**]({URL}/a_b?c=1&d=2)!",
        f"2 * 3 < 7, snake_case, R&D, C:\\Users, #4, [sic], a | b, -5 °C, 1.5 kg, {URL}/a_b",
    ],
)
def test_everyday_text_is_written_back_without_escapes(text):
    assert (render(note(text)), parse(text).notes) == (text, ())


@pytest.mark.parametrize(
    ("typed", "tidy"),
    [
        ("[] a\n[ ] b\n- [X] c\n* [] d\n-[x] e", "- [ ] a\n- [ ] b\n- [x] c\n- [ ] d\n- [x] e"),
        ("List:\n• a\n•b\n* c\n+ d\n-\xa0e", "List:\n\n- a\n- b\n- c\n- d\n- e"),
        ("1) a\n1) b", "1. a\n2. b"),
        ("\ufeff# A\r\n\r\nb\r\nc\r\n", "# A\n\nb  \nc"),
        ("List:\n    - a\n    - b", "List:\n\n- a\n- b"),
        (f"*a* <{URL}|the site> <{URL}>", f"**a** [the site]({URL}) [{URL}]({URL})"),
        ("*a* **b**", "_a_ **b**"),
        (f"[a][1]\n\n[1]: {URL}", f"[a]({URL})"),
        ("[Ann]: away\n[Ann]: back\n\nAsk [Ann]", "[Ann\\]: away  \n[Ann\\]: back\n\nAsk [Ann]"),
        (f"[a]: {URL}\n[a]: {URL}/b", f"[a\\]: {URL}\n\n[a\\]: {URL}/b"),
        (f"[]({URL})", f"[{URL}]({URL})"),
        ("a<b and c>d, <link to the plan>", "a\\<b and c>d, \\<link to the plan>"),
        ("#\xa0A\n1.\xa0b\xa0_c_", "# A\n\n1. b\xa0_c_"),
        ("List<String> in a <script> tag", "List\\<String> in a \\<script> tag"),
    ],
)
def test_markdown_is_read_as_people_type_it(typed, tidy):
    assert (render(note(typed)), parse(typed).notes) == (tidy, ())


@pytest.mark.parametrize("line", ["+[x]", "[ ] a", "- a", "1) a", "• a", "# a", "> a", "===", " a"])
def test_a_line_that_looks_like_a_block_stays_text(line):
    blocks = [Block(type="paragraph", content=f"a\n{line}")]
    assert meanings(note(render(blocks))) == meanings(blocks)


def test_strict_markdown_keeps_a_lone_star_italic():
    assert render(parse("*a*", star_is_bold=False).blocks) == "_a_"


@pytest.mark.parametrize(
    ("typed", "left", "told"),
    [
        ("- a\n    - b", "- a\n- b", "Nested"),
        ("```\n• a\n```", "&#8226; a", "Code"),
        ("run `ls`", "run ls", "Code"),
        ("> a", "a", "Quotes"),
        ("| a | b |\n|-|-|\n| c | d | e |", "a | b  \nc | d | e", "Tables"),
        (f"![a bed]({URL})", f"[a bed]({URL})", "Images"),
        (f'<div><p>a</p><a href="{URL}">b</a></div>', f"a  \n[b]({URL})", "HTML"),
        ("<script>\nx()\n\ny()\n</script>\n\na <script>z()</script>b", "a b", "Scripts"),
        ("[a](javascript:alert(1))", "a", "Links"),
        ("3. Mai: sow", "1. Mai: sow", "Numbered"),
        ("##### a", "### a", "Headings"),
        ("a\n\n---", "a", "Dividing"),
    ],
)
def test_what_a_note_cannot_hold_is_reduced_and_told(typed, left, told):
    parsed = parse(typed)
    assert render(parsed.blocks) == left
    assert [sentence.split()[0] for sentence in parsed.notes] == [told]


@pytest.mark.parametrize(
    ("unit", "count", "limit"),
    [
        ("*", 5_000_000, "200,000"),
        ("word ", 60_000, "200,000"),
        ("- a\n", 100_000, "500 blocks"),
        ("- a\n", 501, "500 blocks"),
        ("a", 20_001, "20,000"),
        ("> ", 200, "levels"),
    ],
)
def test_too_much_is_refused_with_the_limit(unit, count, limit):
    with pytest.raises(NoteError, match=limit):
        parse(unit * count)


def test_a_full_note_survives_the_round_trip():
    blocks = full_note()
    assert meanings(note(render(blocks))) == meanings(blocks)


PIECES = [
    *"ab1 \n\t\xa0*_`[]()<>!\\#-+=|:~.&•注。👍\u0301\r",
    " ",
    "\n",
    "[ ]",
    "[x]",
    "1. ",
    "&amp;",
]
PIECES += ["<b>", "<br>", "~~~", "---", "](", URL, "<div>", "<!--", "&nbsp;", "\ufeff"]
texts = st.lists(st.sampled_from(PIECES), max_size=6).map("".join)
hrefs = st.sampled_from([None, None, None, URL, f"{URL}/é_(a)*\\&amp;<`]", "mailto:a@example.org"])
spans = st.builds(Span, text=texts, bold=st.booleans(), italic=st.booleans(), href=hrefs)
KINDS = [{"type": type} for type in ("paragraph", "bullet", "ordered", "todo", "heading")]
KINDS += [{"type": "todo", "checked": True}, {"type": "heading", "level": 3}]
any_block = st.builds(
    lambda kind, content: Block(**kind, content=content),
    st.sampled_from(KINDS),
    st.lists(spans | st.builds(Span, text=texts), max_size=4),
)


@seeded
@given(st.lists(any_block, max_size=4))
def test_any_blocks_survive_the_round_trip(blocks):
    assert from_json(to_json(blocks)) == tuple(blocks)
    assert meanings(note(render(blocks))) == meanings(blocks)


@seeded
@given(st.lists(st.sampled_from(PIECES), max_size=30).map("".join))
def test_any_text_settles_after_one_reading(text):
    blocks = note(text)
    assert meanings(note(render(blocks))) == meanings(blocks)


def test_chat_is_shown_no_tags_but_those_that_people_wrote():
    written = render(note("# a<br>b\n\n<b>Note:</b>un<i>der</i> \\<b> **c**\n\n&nbsp;"))
    assert for_chat(written) == "# a b\n\nNote:under \\<b> **c**\n\n"


def test_slacks_own_markup_stays_text():
    [block] = note("Ask <!channel> or <@U1><!-- aside -->")
    assert block.content == (Span(text="Ask <!channel> or <@U1>"),)


def test_a_terminals_colours_are_left_out():
    assert render(note("\x1b[1;32mpeas\x1b[0m")) == "peas"


@pytest.mark.parametrize(
    "text",
    [
        "*" * 600 + "a &amp; b" + "*" * 600,
        "![" * 300 + "a" + "](https://example.com)" * 300,
        "\n".join(["*a " * 1330] * 4),
        "|a" * 1500 + "\n" + "|-" * 1500 + "\n" + "a\n" * 1500,
        "a" + "\u0301\u0316" * 8000,
    ],
    ids=["stars", "images", "unclosed", "wide table", "accents"],
)
def test_hostile_text_becomes_one_block_that_survives_a_round_trip(text):
    [block] = parse(text).blocks
    assert "a" in plain(block)
    assert equivalent([block], parse(render([block]), star_is_bold=False).blocks)
