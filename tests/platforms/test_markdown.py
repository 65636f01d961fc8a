import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from platforms.markdown import split

FAMILY = "👨‍👩‍👧‍👦"
LINK = "[the seed list](https://example.org/seeds)"
seeded = settings(derandomize=True, deadline=None, max_examples=150, database=None)


def within(limit):
    return lambda text: len(text) <= limit


def fences(text):
    return [token for token in MarkdownIt().parse(text) if token.type == "fence"]


def test_text_that_fits_is_measured_once_and_left_alone():
    measured = []
    assert split("Hello  \n", lambda text: not measured.append(text)) == ["Hello  \n"]
    assert len(measured) == 1


def test_blank_text_has_no_parts():
    assert split(" \n", within(10)) == []


@pytest.mark.parametrize(
    ("text", "parts"),
    [
        ("One two three four.\n\nFive\nsix seven.", ["One two three four.", "Five\nsix seven."]),
        ("One two three four\nFive. Six seven.", ["One two three four", "Five. Six seven."]),
        ("One two three four. Five six seven.", ["One two three four.", "Five six seven."]),
        ("One two three four five six seven", ["One two three four five six", "seven"]),
        (
            "One two three four\n\n# Five\n\nsix seven",
            ["One two three four", "# Five\n\nsix seven"],
        ),
        ("One two three four\r\n\r\nFive six seven", ["One two three four", "Five six seven"]),
        ("x" * 40, ["x" * 30, "x" * 10]),
    ],
)
def test_the_largest_unit_is_kept_whole(text, parts):
    assert split(text, within(30)) == parts


def test_a_link_is_not_cut():
    assert split(f"Have a look at {LINK} today", within(50)) == ["Have a look at", f"{LINK} today"]


@pytest.mark.parametrize("character", [FAMILY, "🇩🇪", "e\u0301", "👍🏽"])
def test_a_character_is_not_cut(character):
    parts = split(character * 40, within(25))
    assert "".join(parts) == character * 40
    assert {part.replace(character, "") for part in parts} == {""}


@pytest.mark.parametrize(
    ("lead", "margin"), [("", ""), ("1. Run:\n", "   "), ("- a\n  - b\n", "    "), ("", "> ")]
)
@pytest.mark.parametrize("marker", ["```", "~~~", "````"])
def test_long_code_is_code_in_every_part(lead, margin, marker):
    code = [f"    step({number})" if number % 7 else "" for number in range(1, 500)]
    lines = [f"{marker}python", *code, marker]
    parts = split(lead + "".join(f"{margin}{line}\n" for line in lines), within(2000))
    found = [fence for part in parts for fence in fences(part)]
    assert [fence.info for fence in found] == ["python"] * len(parts)
    assert "".join(fence.content for fence in found).splitlines() == code
    assert all(part.endswith(marker) for part in parts)


@pytest.mark.parametrize("text", ["```py\nx = 1", "```py\nx = 1\n", "```py\nx = 1\n```\n"])
def test_a_fence_that_is_still_streaming_is_closed(text):
    assert split(text, within(100)) == ["```py\nx = 1\n```"]


def test_every_part_of_a_table_has_its_header():
    header = ["| Plant | Bed |", "|---|---|"]
    rows = [f"| plant {number} | {number} |" for number in range(50)]
    parts = [part.split("\n") for part in split("\n".join(header + rows), within(150))]
    assert all(part[:2] == header for part in parts)
    assert [row for part in parts for row in part[2:]] == rows


def test_nested_items_do_not_turn_into_code():
    parts = split("- top\n" + "    - nested item\n" * 20, within(100))
    assert all(part.startswith("- ") for part in parts)


def test_a_limit_that_nothing_fits_is_an_error():
    with pytest.raises(ValueError, match="one character"):
        split("text", within(0))


@pytest.mark.parametrize("unit", ["word ", "x", "[", "- item\n", "```\ncode\n```\n", FAMILY])
def test_the_work_grows_with_the_text_and_no_faster(unit):
    text, measured = unit * (200_000 // len(unit)), []
    split(text, lambda part: measured.append(len(part)) or len(part) <= 2000)
    assert sum(measured) < 30 * len(text)


PIECES = ["\n", "\n\n", " ", "    ", "- ", "> ", "# ", "```", "```py\n", "~~~\n", "**", "`", ". "]
PIECES += ["|a|b|\n|-|-|\n", "|c|d|\n", LINK, FAMILY, "word", "x" * 70, "\t", "\r\n", None, None]


@seeded
@given(st.lists(st.sampled_from(PIECES), min_size=20, max_size=80), st.integers(8, 120))
def test_every_part_fits_and_no_text_is_lost(pieces, limit):
    text = "".join(piece or chr(0x4E00 + at) for at, piece in enumerate(pieces))

    def fits(part):
        return len(part.replace(">", "&gt;").encode("utf-16-le")) <= 2 * limit

    parts = split(text, fits)
    assert all(part.strip() and fits(part) for part in parts)
    shown = iter("".join(parts))
    assert all(character in shown for character in re.sub(r"[\s>]", "", text))


BLOCKS = [
    "A sentence. " * 9,
    f"See {LINK} and **two words** and `some code` here.",
    "## Title",
    "- item\n" * 9,
    "```py\n" + "call()\n" * 20 + "```",
    "|a|b|\n|-|-|\n" + "|one|two|\n" * 12,
]


@seeded
@given(st.lists(st.sampled_from(BLOCKS), min_size=3, max_size=8), st.integers(60, 200), st.data())
def test_earlier_parts_stay_as_text_is_appended(blocks, limit, data):
    text = "\n\n".join(blocks)
    so_far = text[: data.draw(st.integers(1, len(text)))]
    earlier = split(so_far, within(limit))[:-1]
    assert split(text, within(limit))[: len(earlier)] == earlier
