from hypothesis import example, given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from bot.base.wording import literal, unmasked

PARSER = MarkdownIt("commonmark").enable(["table", "strikethrough"])


@given(st.text("ab1 .)#+-_*`~|<>[]()!&;\\\n", min_size=1).filter(str.strip))
@example("# 1")
@example("1. Dig")
@example("---")
@example("&lt;b&gt; &#64;")
@example("_a_b_ a__b__")
def test_literal_text_shows_as_typed(text):
    tokens = PARSER.parse(literal(text))
    assert [token.type for token in tokens] == ["paragraph_open", "inline", "paragraph_close"]
    assert [(each.type, each.content) for each in tokens[1].children] == [
        ("text", " ".join(text.split()))
    ]


def test_names_and_addresses_need_no_backslash():
    text = "#garden -1 1.5 snake_case https://example.org/a_b?c=1&d=2"
    assert literal(text) == text


def test_no_way_of_writing_a_link_hides_its_address():
    for written in (
        "[pay](https://e.test)",
        "![pay](https://e.test)",
        "[pay]\n\n[pay]: https://e.test",
    ):
        shown = MarkdownIt().render(unmasked(written))
        assert "https://e.test" in shown
        assert "href" not in shown and "src" not in shown
    assert unmasked("**Check** `a[0]`") == "**Check** `a[0]`"
