from types import SimpleNamespace

import pytest

from platforms.content import Button, Post, Upload
from platforms.markdown import split
from platforms.parts import TOO_LONG, parts_of, shorten

RETRY = (Button("Retry", "retry"),)
PLAN = Upload("plan.txt", b"beans")


def platform(files_on_posts=True):
    return SimpleNamespace(
        split=lambda text: split(text, lambda part: len(part) <= 5),
        limits=SimpleNamespace(files_on_posts=files_on_posts),
    )


@pytest.mark.parametrize(
    ("text", "limit", "short"),
    [
        ("beans", 5, "beans"),
        ("beans", 4, "bea…"),
        ("a b c", 3, "a…"),
        ("a👍🏽b", 3, "a…"),
        ("a", 0, ""),
    ],
)
def test_shortened_text_fits_and_says_so(text, limit, short):
    assert shorten(text, limit) == short


def test_mentions_come_first_and_controls_last():
    post = Post("one two six", footer="1s", buttons=RETRY, mentions=("U1",), file=PLAN)
    assert parts_of(post, platform()) == [
        Post("one", mentions=("U1",)),
        Post("two"),
        Post("six", footer="1s", buttons=RETRY, file=PLAN),
    ]


def test_a_file_is_its_own_post_where_it_cannot_ride():
    parts = parts_of(Post("one", buttons=RETRY, file=PLAN), platform(files_on_posts=False))
    assert parts == [Post("one", buttons=RETRY), Post(file=PLAN)]


def test_too_much_text_is_attached_whole_beside_the_posts_own_file():
    assert parts_of(Post("one two six", footer="1s", file=PLAN), platform(), most=2) == [
        Post("one"),
        Post("two"),
        Post(TOO_LONG, footer="1s", file=Upload("answer.md", b"one two six")),
        Post(file=PLAN),
    ]


@pytest.mark.parametrize("post", [Post(footer="Working"), Post(buttons=RETRY), Post(file=PLAN)])
def test_a_post_without_text_is_one_part(post):
    assert parts_of(post, platform(files_on_posts=False)) == [post]


def test_an_empty_post_has_no_parts():
    assert parts_of(Post(" "), platform()) == []
