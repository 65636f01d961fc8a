"""Text that is very long, very deep or never closed, through both adapters.

Nothing here is timed. Work is counted, or the text is so long that a parser which is not linear
would never finish.
"""

import cProfile
import pstats
from types import SimpleNamespace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from platforms.content import Post
from platforms.discord import incoming, outgoing
from platforms.discord.platform import DiscordPlatform
from platforms.markdown_parser import block_parser, table_rows
from platforms.parts import TOO_LONG, parts_of
from platforms.slack import blocks, canvases
from platforms.slack.mrkdwn import Reader
from platforms.slack.platform import SlackPlatform
from tests.fakes.discord import rules
from tests.fakes.slack.blocks import check_message, visible


def shown_on_slack(text):
    platform = SlackPlatform(bot_token="unused", api_url="http://127.0.0.1/")
    bodies = [blocks.message_body(part) for part in parts_of(Post(text), platform) if part.text]
    for body in bodies:
        check_message(**body)
    return "\n".join(visible(**body) for body in bodies)


def shown_on_discord(text):
    parts = parts_of(Post(text), DiscordPlatform("unused"))
    bodies = [outgoing.message_body(Post(part.text)) for part in parts if part.text]
    for body in bodies:
        rules.check_message(body, {})
    return "\n".join(body["content"] for body in bodies)


@pytest.fixture(params=[shown_on_slack, shown_on_discord], ids=["slack", "discord"])
def shown(request):
    return request.param


def calls_made(function, *arguments):
    profile = cProfile.Profile()
    profile.runcall(function, *arguments)
    return pstats.Stats(profile).total_calls


@pytest.mark.parametrize(
    "text",
    [
        "&amp; " + "*" * 600 + "beans" + "*" * 600,
        "`&amp;` " + "*" * 601 + "beans" + "*" * 601,
        "`&amp;` " + "*a ~~b " * 120 + "beans" + " b~~ a*" * 120,
        "`&amp;` " + "![*" * 18 + "beans" + "*](b)" * 18,
        "|a|\n|-|\n|`&amp;` " + "*" * 600 + "beans" + "*" * 600 + "|",
        "> `&amp;`\n" + ">" * 600 + " beans",
        "- `&amp;`\n  " + "- " * 600 + "beans",
    ],
    ids=["bold", "bold beside code", "mixed styles", "images", "a cell", "quotes", "lists"],
)
def test_deeply_nested_text_is_shown(shown, text):
    assert "beans" in shown(text)


def test_a_table_costs_about_what_a_list_does(shown):
    rows = [(f"plant {n}", f"bed {n}", str(n * 7), "sown in May") for n in range(220)]
    table = "|a|b|c|d|\n|-|-|-|-|\n" + "".join(f"| {' | '.join(row)} |\n" for row in rows)
    listing = "".join(f"- {' , '.join(row)} .\n" for row in rows)
    assert "plant 100" in shown(table)
    assert calls_made(shown, table) < 2 * calls_made(shown, listing)


def test_short_rows_cost_no_more_under_a_wide_header(shown):
    def table(columns):
        return "|a" * columns + "\n" + "|-" * columns + "\n" + "x\n" * 90

    assert calls_made(shown, table(100)) < 10 * calls_made(shown, table(2))


@pytest.mark.parametrize(
    "platform", [SlackPlatform(bot_token="unused"), DiscordPlatform("unused")], ids=lambda p: p.name
)
def test_of_a_huge_answer_only_what_is_shown_is_split(platform):
    text = "A seed grows into a plant, given some time. " * 240_000
    lengths = []
    counting = SimpleNamespace(
        limits=platform.limits, split=lambda head: lengths.append(len(head)) or platform.split(head)
    )
    parts = parts_of(Post(text), counting)
    assert sum(lengths) < 50_000
    assert [part.text for part in parts[:5]] == [*platform.split(text[:50_000])[:4], TOO_LONG]
    assert parts[-1].file.data == text.encode()


@pytest.mark.parametrize("unit", ["*a ", "~a *b ", "![", "<a|", ":qq", "<@a", "</a ", "https://a"])
def test_markup_that_never_closes_is_read_in_one_pass(unit):
    text = unit * 100_000 + "."
    assert Reader(lambda id: "").read(text) == text
    assert incoming.readable(text, None) == text
    assert canvases._content(text)["markdown"].replace("\\", "") == text


def test_emphasis_is_read_in_a_line_of_any_length():
    assert Reader(lambda id: "").read("*a " * 1330 + "*b* " * 1330).count("**b**") == 1330


def test_each_of_many_mentions_is_noted_once():
    ids = tuple(f"U{n}" for n in range(100_000))
    reader = Reader(lambda id: "")
    reader.read("".join(f"<@{id}>" for id in ids + ids[:9]))
    assert reader.unnamed == ids


LINES = ["|a|b|", "|-|-|", "|a|b|\n|-|-|", "c|d", "|e\\|f|g|", "||h|", "", "# i", "```", "j", "---"]
MARGINS = ["", "", "", "> ", "- ", "  ", "    "]


@settings(derandomize=True, deadline=None, max_examples=300, database=None)
@given(st.lists(st.tuples(st.sampled_from(MARGINS), st.sampled_from(LINES)), max_size=10))
def test_tables_are_read_as_markdown_it_reads_them(lines):
    text = "".join(f"{margin}{line}\n".replace("\n|-", f"\n{margin}|-") for margin, line in lines)
    theirs = MarkdownIt("commonmark").enable("table").parse(text)
    ours = [token for token in block_parser().parse(text) if token.type == "table"]
    assert [each.map for each in ours] == [each.map for each in theirs if each.type == "table_open"]
    cells = [
        theirs[at + 1].content
        for at, token in enumerate(theirs)
        if token.type in ("th_open", "td_open")
    ]
    tables = [table_rows(token.content) for token in ours]
    our_cells = [cell for rows in tables for row in rows for cell in row[: len(rows[0])]]
    assert list(filter(None, our_cells)) == list(filter(None, cells))
