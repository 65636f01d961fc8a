"""The manual names everything that Roost offers, and nothing that it does not."""

import re
import tomllib
from dataclasses import replace
from pathlib import Path

import pytest

from bot import cli
from bot.app.wiring import features
from bot.config.loading import complete
from platforms.discord.commands import overflow

PROJECT = Path(__file__).parents[1]
PAGES = [*PROJECT.glob("*.md"), *PROJECT.glob("docs/*.md")]
MANUAL = "\n".join(page.read_text() for page in PAGES)

EXAMPLE = (PROJECT / "config.example.toml").read_text()
# The example's local models have no price, which `daily_dollars` needs.
EVERY_KEY = re.sub(r"(?m)^# (?!daily_dollars)(?=\[|\w+ = )", "", EXAMPLE)
ENVIRON = dict.fromkeys(re.findall(r"\$\{(\w+)\}", EVERY_KEY), "dummy")
FEATURES = features(
    complete(tomllib.loads(EVERY_KEY), PROJECT / "tests/config.toml", ENVIRON, need_tokens=False)
)


def page(name):
    return (PROJECT / "docs" / name).read_text()


def test_the_command_table_lists_exactly_the_roost_commands():
    table = page("using.md").partition("| Command |")[2].partition("\n\n")[0]
    listed = {
        name for row in table.splitlines()[2:] for name in re.findall(r"`(\w+)", row.split("|")[1])
    }
    assert listed == {c.spec.name for c in FEATURES.commands if c.spec.group == "roost"}


def test_every_note_command_is_described():
    names = [each.spec.name for each in FEATURES.commands if each.spec.group == "note"]
    assert [name for name in names if not re.search(f"`(/note )?{name}", page("note.md"))] == []


def test_the_tool_table_lists_exactly_the_tools():
    assert set(re.findall(r"roost_\w+", page("tools.md"))) == {t.name for t in FEATURES.tools}


def test_the_manual_names_exactly_the_programs_commands():
    named = set(re.findall(r"(?:`|^)roost ([a-z]+)", MANUAL, re.MULTILINE))
    assert named == {command.__name__ for command in cli.COMMANDS}


@pytest.mark.parametrize("source", PAGES, ids=lambda path: path.name)
def test_links_and_paths_lead_somewhere(source):
    text = source.read_text()
    links = [source.parent / to for to in re.findall(r"\]\((?!https?:)([^)#]+)", text)]
    paths = [PROJECT / to for to in re.findall(r"`((?:bot|store|platforms|tests)/[\w/.]*)`", text)]
    assert [target for target in (*links, *paths) if not target.exists()] == []


@pytest.mark.parametrize("source", PAGES, ids=lambda path: path.name)
def test_links_to_a_heading_find_it(source):
    def anchors(path):
        headings = re.findall(r"(?m)^#+ (.+)", path.read_text())
        return {re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings}

    for to, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#([^)]+)", source.read_text()):
        assert anchor in anchors(source.parent / to if to else source), f"{to}#{anchor}"


def test_the_readme_links_every_page():
    readme = (PROJECT / "README.md").read_text()
    assert [each.name for each in PROJECT.glob("docs/*.md") if each.name not in readme] == []


def test_only_the_commands_that_the_manual_says_are_under_more_on_discord():
    hidden = overflow([replace(each.spec, offered=True) for each in FEATURES.commands], "roost")
    row = next(line for line in page("discord.md").splitlines() if line.startswith("| Commands"))
    assert {each.name for each in hidden} == set(
        re.findall(r"`(\w+)`", row.partition(" under `")[0])
    )
