"""What the manual's pages open with is what Roost really says."""

import re
import sys
from datetime import UTC, datetime
from pathlib import Path

import pytest

from store.engine import snapshots
from store.features.mcp import McpListing
from tests.fakes import mcp_server
from tests.fakes.model import Call
from tests.harness.team import on_slack

PROJECT = Path(__file__).parents[1]
EXCHANGES = {
    page.name: found[1]
    for page in sorted([PROJECT / "README.md", *PROJECT.glob("docs/*.md")])
    if (found := re.search(r"(?s)```text\n((?:Ada|Bob) .*?)```", page.read_text()))
}
SALES = b"region,amount\nEast,10\nEast,20\nWest,15\nWest,25\nAll,70\n"
GARDEN = {
    "command": sys.executable,
    "args": [mcp_server.__file__],
    "tools": ["add", "write"],
    "allow": ["add"],
}
SCRIPTS = {
    "Remind Bob": [
        Call("remind", text="call Hartley", when="Friday at 3", people=["Bob", "me"]),
        "Will do.",
    ],
    "the shed key": [Call("remember", text="The shed key is under the blue pot."), "I will."],
    "we order seeds": [Call("remember", text="We order seeds from Hartley."), "I will."],
    "We settled": ["Noted."],
    "about pricing": [
        Call("read_conversations", query="pricing"),
        "40 euros a month, said Bob [m1].",
    ],
    "what to water": [
        Call("save_automation", name="Watering", prompt="What to water?", schedule="Weekdays at 9"),
        "Done.",
    ],
    "sales by region": [
        Call("query_data", sql="SELECT region, sum(amount) FROM sales GROUP BY 1"),
        "East 30, West 40.",
    ],
}
"""What the model does with a message that has these words. All else in an answer is Roost's."""


def as_seen(markdown):
    """The words that a person sees, however the lines are broken."""
    text = re.sub(r"\[(.*?)\]\(.*?\)", r"\1", markdown)
    return " ".join(re.sub(r"(?m)\*\*|`|^> ", "", text).split())


async def answer_to(team, speaker, line):
    words, _, file = line.partition(" 📎 ")
    by, chat = getattr(team, speaker.lower()), team.chat
    if words.startswith("/"):
        return (await team.slash(words, by=by)).text
    for cue in filter(words.__contains__, SCRIPTS):
        team.model.on(words, *SCRIPTS[cue])
    earlier = set(chat.posts(team.garden))
    files = {file: SALES} if file else {}
    await team.ask(words, by=by, files=files)
    await team.settled()
    return "\n".join(post.text for post in chat.posts(team.garden) if post not in earlier)


@on_slack
@pytest.mark.parametrize("page", EXCHANGES)
async def test_an_exchange(team, chat, clock, page):
    if "📎" in EXCHANGES[page]:
        pytest.importorskip("duckdb")
    clock.advance_to(datetime(2026, 5, 4, 10, tzinfo=UTC))
    if page == "tools.md":
        await team.start(mcp_servers={"garden": GARDEN})
        await team.stored(lambda tx: snapshots.every(tx, McpListing))
    else:
        await team.start()
    turns = re.findall(r"(?m)^(Ada|Bob) +(.+)\n\w+((?: +.+\n)+)", EXCHANGES[page])
    assert len(turns) == len(re.findall(r"(?m)^\w", EXCHANGES[page])) / 2
    for speaker, line, written in turns:
        assert as_seen(await answer_to(team, speaker, line)) == as_seen(written)


async def test_the_doctors_lines(team, chat):
    pages = ["discord.md"] if chat.name == "discord" else ["slack.md", "operations.md", "models.md"]
    printed = (await team.cli("doctor")).out.splitlines()
    for page in pages:
        lines = re.findall(r"(?m)^ok    .+", (PROJECT / "docs" / page).read_text())
        assert lines and [line for line in lines if line not in printed] == [], printed
