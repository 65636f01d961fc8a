import pytest
from hypothesis import given

from bot.features.notes.document.blocks import Block, NoteError, Span, from_json, plain, to_json
from bot.features.notes.document.markdown import parse, parse_file
from bot.features.notes.document.matching import equivalent
from bot.features.notes.document.rendering import for_chat, render
from tests.features.notes.samples import (
    MEETING,
    any_note,
    full_note,
    meanings,
    note,
    seeded,
    texts_of,
)

URL = "https://example.org"


@pytest.mark.parametrize(
    "text",
    [
        MEETING,
        "**注意：**明天有霜。",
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
        ("- a\n    - b", "- a\n  - b"),
        ("```ls -l\n• a\n```", "```\nls -l\n• a\n```"),
        ("a|b\n-|-:\n<b>c</b>|d|e", "| a | b |  |\n| --- | ---: | --- |\n| **c** | d | e |"),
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
        ("> a\n> - b\n> - c", "> a\n>\n> &#8226; b  \n> &#8226; c", "Lists"),
        (f"![a bed]({URL})", f"[a bed]({URL})", "Images"),
        (f'<div><p>a</p><a href="{URL}">b</a></div>', f"a  \n[b]({URL})", "HTML"),
        ("<script>\nx()\n\ny()\n</script>\n\na <script>z()</script>b", "a b", "Scripts"),
        ("[a](javascript:alert(1))", "a", "Links"),
        ("3. Mai: sow", "1. Mai: sow", "Numbered"),
        ("##### a", "### a", "Headings"),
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


@seeded
@given(any_note)
def test_any_blocks_survive_the_round_trip(blocks):
    assert from_json(to_json(blocks)) == tuple(blocks)
    assert meanings(note(render(blocks))) == meanings(blocks)


@seeded
@given(texts_of(30))
def test_any_text_settles_after_one_reading(text):
    blocks = note(text)
    assert meanings(note(render(blocks))) == meanings(blocks)


def test_chat_is_shown_styles_without_tags_in_every_script():
    blocks = note("# a<br>b\n\n<b>Note:</b>un<i>der</i> \\<b> **c**\n\n&nbsp;\n\n**注意：**明天")
    assert for_chat(blocks) == "# a b\n\n**Note**:un*der* \\<b> **c**\n\n**注意**：明天"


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
        "|a" * 1000 + "\n" + "|-" * 1000 + "\n" + "a\n" * 500,
        "a" + "\u0301\u0316" * 8000,
    ],
    ids=["stars", "images", "unclosed", "wide table", "accents"],
)
def test_hostile_text_becomes_one_block_that_survives_a_round_trip(text):
    [block] = parse(text).blocks
    assert "a" in plain(block)
    assert equivalent([block], parse(render([block]), star_is_bold=False).blocks)


def test_in_a_file_indenting_makes_code_but_an_indented_list_stays_a_list():
    text = "Run:\n\n    def f(x):\n\n        return x*2*y\n\nThen:\n\n    - Dig\n    - Sow\n"
    blocks = parse_file(text).blocks
    assert [block.type for block in blocks] == [
        "paragraph",
        "code",
        "paragraph",
        "bullet",
        "bullet",
    ]
    assert blocks[1].content[0].text.rstrip("\n") == "def f(x):\n\n    return x*2*y"
