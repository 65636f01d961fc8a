import re

import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

from platforms.content import Post
from platforms.discord.markup import INVISIBLE, render
from platforms.discord.outgoing import message_body
from platforms.discord.platform import DiscordPlatform
from platforms.parts import length
from tests.fakes.discord import rules

split = DiscordPlatform("unused").split
seeded = settings(derandomize=True, deadline=None, max_examples=30, phases=[Phase.generate])


@pytest.mark.parametrize(
    ("markdown", "shown"),
    [
        ("__bold__ _it_ ~~no~~ `a_b`", "**bold** *it* ~~no~~ `a_b`"),
        ("Title\n===\n### Three\n#### Four **b**", "# Title\n\n### Three\n\n**Four b**"),
        ("- [ ] sow\n- [X] dig\n  * deep", "- ☐ sow\n- ☑ dig\n  - deep"),
        ("3) c\n4) d", "3. c\n4. d"),
        ("a\n\n***\n\nb", "a\n\n" + "─" * 20 + "\n\nb"),
        ("![bed](https://e.com/b.png)", "[bed](https://e.com/b.png)"),
        ("[a](https://e.com/x_(y))", "[a](https://e.com/x_%28y%29)"),
        ("[code](src/app.py) <a@e.com>", "code (src/app.py) a@e.com"),
        ("[https://a.com](https://b.com)", "https://a.com (https://b.com)"),
        ("[1]: https://e.com/_a~~b", "[1]: https://e.com/_a~~b"),
        ("> a\n>\n> > b", "> a\n> \n> b"),
        ("1. run\n   ```sh\n   make\n   ```", "1. run\n```sh\nmake\n```"),
        ("    indented", "```\nindented\n```"),
        ("~~~ two words\n```\n~~~", f"```\ntwo words\n`{INVISIBLE}``\n```"),
        ("``a`b``", "`` a`b ``"),
        ("snake_case 2 * 3 C:\\dir <b> &amp;", "snake_case 2 * 3 C:\\dir <b> &"),
        ("\\*a\\* a__b ||c||", "\\*a\\* a\\_\\_b \\|\\|c\\|\\|"),
        ("-# small\n\\# one", "\\-# small\n\\# one"),
        ("<@1> <@&2> <#3> <t:4> <:e:5> &lt;@6>", "\\<@1> \\<@&2> \\<#3> \\<t:4> \\<:e:5> \\<@6>"),
        ("@everyone", f"@{INVISIBLE}everyone"),
        ("#", "#"),
        (">" * 100 + " deep", "```\n" + ">" * 100 + " deep\n```"),
        ("|a|b|\n|-|-|\n|`x|y`|z|", "```\n|a|b|\n|-|-|\n|`x|y`|z|\n```"),
        ("| Crop | n |\n|-|-|\n| **豆** | 12 |", "```\nCrop  n\n────  ──\n豆    12\n```"),
        (
            "| Crop | See |\n|-|-|\n| Pea | [a](https://e.com) |",
            "- **Crop:** Pea\n  **See:** [a](https://e.com)",
        ),
        (f"| A | B |\n|-|-|\n| {'x' * 80} | y |", f"- **A:** {'x' * 80}\n  **B:** y"),
    ],
)
def test_markdown_is_shown_in_discords_terms(markdown, shown):
    assert render(markdown) == shown


PIECES = [
    *("\n", "\n\n", " ", "# ", "##### ", "- ", "- [ ] ", "> ", "  ", "---\n", "\n```\n", "`"),
    *("*", "**", "__", "~~", "||", "\\", "🌱", "é", "表", "|", "\n\n|a|b|\n|-|-|\n|", "[a](b)"),
    *("@everyone", "@here", "<@1>", "<@!2>", "<@&3>", "&lt;@4>", "https://e.com/"),
]
runs = st.tuples(st.sampled_from(PIECES), st.sampled_from([1, 1, 1, 2, 40, 700]))
documents = st.lists(runs, min_size=1, max_size=25).map(
    lambda runs: "".join(f"{piece * times}w{n}w " for n, (piece, times) in enumerate(runs))
)


@seeded
@given(documents, st.sampled_from(PIECES))
def test_every_part_is_accepted_and_pings_only_its_mentions(markdown, small_print):
    mentions = tuple(f"role:{2**64 - n}" for n in range(1, 6))
    for part in split(markdown):
        body = message_body(Post(part, footer=small_print * 300, mentions=mentions))
        rules.check_message(body, {})
        assert length(body["content"]) <= 2000
        assert rules.pinged(body["content"], body["allowed_mentions"]) == set(mentions)


@seeded
@given(documents)
def test_no_word_is_lost_between_parts(markdown):
    shown = "".join(render(part) for part in split(markdown))
    letters = re.sub(r"[^w\d]", "", shown)
    assert [word for word in re.findall(r"w\d+w", markdown) if word not in letters] == []
