"""How often a whole question finds its answer, on a small model-labelled set."""

import re
import tempfile
from pathlib import Path

import migrations
from bot.base.clock import Clock
from store import messages
from store.engine.sqlite import open_sqlite
from store.reach import Reach
from store.search import finding
from store.search.finding import Bounds
from store.tables import Message
from tests.bench.report import Row
from tests.store.rows import channel

LINES = Path(__file__).with_name("recall_set.txt").read_text(encoding="utf-8").splitlines()
SAID = re.compile(r"(\w+): (.*?)(?: \{(\w+)\})?")
BEST, TARGET = 10, 65


async def answers():
    with tempfile.TemporaryDirectory() as folder, open_sqlite(Path(folder), Clock().now) as db:
        migrations.upgrade(db)
        found, stored = await db.write(_ask_all)
    share = 100 * sum(found) / len(found)
    yield Row(
        f"Search: answers among the best {BEST}",
        f"{len(found)} questions on {stored} messages, model-labelled",
        f"{share:.0f}%",
        f"{TARGET}%",
        share >= TARGET,
    )


def _ask_all(tx):
    """Store the talk, and return whether each question found its answer, and how much was said."""
    answer_ids, audiences, stored = {}, set(), 0
    for line in LINES:
        if line.startswith("## "):
            place = channel(tx, line.removeprefix("## "))
            audiences.add(place.audience)
        elif said := SAID.fullmatch(line):
            message = Message(role="person", author_name=said[1], text=said[2], sent_at=tx.now)
            answer_ids[said[3]] = messages.add(tx, place, message).id
            stored += 1
    scope, found = Bounds(Reach(place.agent_id, frozenset(audiences))), []
    for _, label, question in (line.split(" ", 2) for line in LINES if line.startswith("? ")):
        hits = finding.best(tx, scope, question, BEST).hits
        found.append(answer_ids[label] in [hit.message.id for hit in hits])
    return found, stored
