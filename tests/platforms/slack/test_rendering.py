import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from platforms.content import Button, Post
from platforms.markdown_parser import new_parser
from platforms.slack.blocks import message_body
from platforms.slack.platform import SlackPlatform
from tests.fakes.slack.blocks import Refusal, check_message, pinged, visible

split = SlackPlatform(bot_token="unused", api_url="http://127.0.0.1/").split
seeded = settings(derandomize=True, deadline=None, database=None)


def table(rows, columns):
    row = "|" + " seed |" * columns + "\n"
    return row + "|" + "---|" * columns + "\n" + row * rows


def shown(markdown):
    return visible(**message_body(Post(markdown)))


FRAGMENTS = [
    *("<@U1>", "<!channel>", "<!here|x>", "<!subteam^S1>", "@everyone", "<", "@U1>", "!here>"),
    *("`", "```", "~~~", "\\", "\n", "\r", "\n\n", "    ", "> ", "- ", "1. ", "# ", "|", "|-|"),
    *("&", "&lt;", "**", "[", "](", ")", "![", "<a:b|", " ", "word", "🌱", "\0", "\u2028"),
]
PASSAGES = [
    "A seed grows. " * 40,
    "seed" + "🌱" * 700,
    "<@U1> & seed " * 90,
    "## seed\ntext",
    "---",
    "- seed `<@U1>`\n  - seed\n" * 30,
    "> # seed\n> text\n",
    "```\n" + "<!-- seed -->\n" * 70 + "```",
    "```py\nseed = 1\n```",
    table(2, 3),
    table(130, 2),
    table(3, 25),
]


@settings(seeded, max_examples=400)
@given(st.lists(st.sampled_from(FRAGMENTS), max_size=25).map("".join))
def test_no_text_pings_or_is_refused(text):
    post = Post(text, footer=text, buttons=(Button(text, "go"),))
    for body in (message_body(post), message_body(post, for_webhook=True)):
        check_message(**body)
        assert pinged(**body) == set()


@settings(seeded, max_examples=25)
@given(st.lists(st.tuples(st.sampled_from(PASSAGES), st.sampled_from([1, 2, 30])), max_size=4))
def test_every_split_part_is_accepted_and_nothing_is_lost(passages):
    # Thirty long tables would only make the test slow.
    text = "\n\n".join(
        each for each, times in passages for _ in range(min(times, 20_000 // len(each)))
    )
    seeds = 0
    for part in split(text):
        body = message_body(Post(part, "footer", (Button("Stop", "stop"),), mentions=("U9",)))
        check_message(**body)
        assert len(body["text"].encode()) <= 4000
        assert pinged(**body) == {"U9"}
        seeds += visible(**body).count("seed")
    assert seeds >= text.count("seed")  # A table that is cut repeats its heading.


@pytest.mark.parametrize(
    "markdown", ["x" * 12_001, "# a\n\nb\n\n" * 30, table(1, 2) + "\n" + table(1, 2), table(101, 1)]
)
def test_what_would_be_refused_whole_is_split(markdown):
    with pytest.raises(Refusal):
        check_message(**message_body(Post(markdown)))
    for part in split(markdown):
        check_message(**message_body(Post(part)))


def test_ordinary_markdown_goes_untouched():
    text = "# Plan\n\n**A & B** < [C](https://a.example/?x=1&y=2)\n\n```c\nx<y && z\n```\n\n"
    text += table(2, 2).strip()
    assert split(text) == [text]
    assert message_body(Post(text))["blocks"] == [{"type": "markdown", "text": text}]


@pytest.mark.parametrize("code", ["<@U1>", "<!DOCTYPE html>", "a &lt; b &amp;&amp; c", "<a:b|c>"])
@pytest.mark.parametrize(
    "around", ["```\n{}\n```", "    {}", "Use `{}` here", "- item\n  ```\n  {}\n  ```", "> `{}`"]
)
def test_code_keeps_its_characters(code, around):
    body = message_body(Post("Before\n\n" + around.format(code) + "\n\nAfter"))
    assert [block["type"] for block in body["blocks"]] == ["markdown", "rich_text", "markdown"]
    assert code in visible(**body)


def test_a_passage_with_such_code_keeps_its_style():
    [block] = message_body(Post("3. **Ping** `<!here>` [now](https://a.example)"))["blocks"]
    assert [span for span in block["elements"][0]["elements"] if span["text"] != " "] == [
        {"type": "text", "text": "3. "},
        {"type": "text", "text": "Ping", "style": {"bold": True}},
        {"type": "text", "text": "<!here>", "style": {"code": True}},
        {"type": "link", "text": "now", "url": "https://a.example"},
    ]


def test_control_markup_in_prose_is_escaped():
    assert shown(r"<@U1> \<!here> <https://a.example|bank> <https://a.example>") == (
        "&lt;@U1> &lt;!here> &lt;https://a.example|bank> <https://a.example>"
    )


def test_the_fallback_is_never_cut_inside_an_escape():
    for padding in range(5):
        assert re.fullmatch(r"x*(&amp;)+…", message_body(Post("x" * padding + "&" * 2000))["text"])


@pytest.mark.parametrize(
    ("markdown", "html"),
    [
        ("**注意：**明天有霜。", "<strong>注意：</strong>明天有霜。"),
        (
            "これは**「霜」**です、*（注）*と~~誤。~~正",
            "これは<strong>「霜」</strong>です、<em>（注）</em>と<s>誤。</s>正",
        ),
        (
            "**서리(frost)**가 **Done✅**next",
            "<strong>서리(frost)</strong>가 <strong>Done✅</strong>next",
        ),
        ("|a|\n|-|\n|**注意：**明天|", "<strong>注意：</strong>明天"),
        ("é f(x)**2 + g(y)**2 `**注：**明`", "é f(x)**2 + g(y)**2 <code>**注：**明</code>"),
    ],
)
def test_emphasis_works_in_every_script(markdown, html):
    slacks_parser = MarkdownIt().enable(["table", "strikethrough"])
    assert html in slacks_parser.render(shown(markdown)).replace("\u200b", "")
    if not markdown.startswith("|"):
        assert new_parser().renderInline(markdown) == html


def test_mending_emphasis_leaves_code_alone():
    text = "`**注：**明`\n\n```\n**注：**明\n\n`\n```\n\n注意：**明天**"
    assert shown(text) == text


def test_a_webhook_gets_the_same_text_as_rich_text():
    text = "**Queue**\n\n- `a` [b](https://a.example)\n    - c\n\n\\*d\\* https://b.example/x."
    body = message_body(Post(text), for_webhook=True)
    [block] = body["blocks"]
    assert visible(**body) == text.replace("\\", "")
    links = [span["url"] for span in block["elements"][0]["elements"] if "url" in span]
    assert links == ["https://a.example", "https://b.example/x"]


def test_mentions_ping_people_and_groups_and_nothing_else():
    body = message_body(Post("Done", mentions=("U1", "role:S1", "U2><!channel")))
    assert pinged(**body) == {"U1", "role:S1"}
