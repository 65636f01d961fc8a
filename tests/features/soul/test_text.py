import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bot.base.refusal import Refusal
from bot.features.soul.changes import check
from bot.features.soul.text import (
    diff,
    edited,
    merged,
    starter,
    with_lesson,
    with_purpose,
    without_lessons,
)

texts = st.lists(st.sampled_from("abcde"), min_size=1, max_size=8).map("\n".join)


@settings(derandomize=True, max_examples=200, deadline=None)
@given(texts, texts)
def test_a_merge_with_one_side_unchanged_is_the_other_side(base, other):
    assert merged(base, other, base) == other
    assert merged(base, base, other) == other


@pytest.mark.parametrize(
    ("base", "changed", "current", "expected"),
    [
        ("a b", "a", "a b c", "a c"),
        ("a c", "a b c", "z a c d", "z a b c d"),
        ("a b c", "a B c", "a b C", "a B C"),
        ("a b", "a b c", "a B", "a B c"),
        ("a b c", "a B c", "a x c", None),
        ("a b c", "a", "a b x c", None),
    ],
)
def test_a_merge_keeps_later_changes_or_declines(base, changed, current, expected):
    result = merged(*(text.replace(" ", "\n") for text in (base, changed, current)))
    assert result == (expected and expected.replace(" ", "\n"))


def test_matches_that_overlap_are_more_than_one():
    with pytest.raises(Refusal, match="more than once"):
        edited("aaa", "aa", "b")


@pytest.mark.parametrize(
    "section",
    [
        "## **Style and lessons:**\nGarden.\n### Beds\nSix.",
        "Style and lessons\n----------\nNo spraying.",
        "## Style and Lessons\nNever run:\n```sh\n# as root\nspray\n```\nNor dig.",
    ],
)
def test_the_lessons_last_until_the_next_heading_of_their_rank(section):
    soul = f"# Moss\n{section}\n## Tone\nBrief."
    assert without_lessons(soul) == "# Moss\n## Tone\nBrief."
    assert with_lesson(soul, "- New.") == f"# Moss\n{section}\n- New.\n\n## Tone\nBrief."


def test_a_soul_without_lessons_is_given_their_heading():
    assert with_lesson("Be brief.", "- New.") == "Be brief.\n\n## Style and lessons\n\n- New."


@pytest.mark.parametrize(
    ("soul", "expected"),
    [
        (starter("Bees."), starter("Hens.")),
        ("# Purpose\nReworded.\n# Style\nBrief.", "# Purpose\n\nHens.\n\n# Style\nBrief."),
        ("Purpose\n===\nReworded.", "Purpose\n===\n\nHens."),
        ("Be brief.", "## Purpose\n\nHens.\n\nBe brief."),
    ],
)
def test_a_new_purpose_takes_the_place_of_the_old(soul, expected):
    assert with_purpose(soul, "Bees.", "Hens.") == expected


def test_a_diff_shows_each_change_with_a_line_around_it():
    assert diff("a\nb\nc\nd\ne\nf", "A\nb\nc\nd\ne\nf\ng") == "- a\n+ A\n  b\n…\n  f\n+ g"


def test_a_soul_of_too_many_lines_to_compare_is_refused():
    check("\n".join(["a"] * 1_000))
    with pytest.raises(Refusal, match="1,001 lines, and the limit is 1,000"):
        check("\n".join(["a"] * 1_001))
