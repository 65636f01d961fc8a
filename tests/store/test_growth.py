"""What runs for each message, or at each start, must not read through history."""

from datetime import timedelta

import pytest

from store import conversations, messages, outbox, reactions, runs, sessions
from store.tables import Run, Session
from tests.store.rows import say

ROWS = 300
SECOND = timedelta(seconds=1)

QUERIES = {
    "queued": lambda tx, garden, _: runs.queued_counts(tx, garden.agent_id),
    "open here": lambda tx, garden, _: runs.open_in(tx, garden.id),
    "unheld": lambda tx, garden, _: runs.count_unheld(tx, garden.agent_id),
    "queued here": lambda tx, garden, _: runs.count_queued(tx, garden),
    "queued by": lambda tx, garden, _: runs.count_queued_by(tx, garden.agent_id, ""),
    "queued authors": lambda tx, garden, _: runs.queued_authors(tx, garden.agent_id),
    "last turns": lambda tx, garden, _: runs.last_turns(tx, garden.agent_id, tx.now + SECOND),
    "oldest queued": lambda tx, garden, _: runs.oldest_queued(tx, "slack", garden.channel),
    "pending messages": lambda tx, garden, _: messages.pending(tx, garden.id),
    "pending conversations": lambda tx, *_: conversations.pending(tx, "slack"),
    "outdated": lambda tx, _, session: sessions.outdated(tx, session),
    "newest": lambda tx, garden, _: messages.newest(tx, garden.id, 2),
    "feedback": lambda tx, garden, _: reactions.feedback(
        tx, garden.agent_id, [garden.audience], 12
    ),
    "due": lambda tx, garden, _: outbox.next_due(tx, outbox.lane_of(garden)),
}


@pytest.mark.parametrize("dialect", ["sqlite"])
async def test_a_query_takes_fewer_steps_than_history_has_rows(db, garden):
    def fill(tx):
        session = tx.insert(Session(conversation_id=garden.id, runtime="api", toolset=""))
        for number in range(ROWS):
            sessions.record_sightings(tx, session.id, [say(tx, garden, "Sow").id])
            conversations.open_thread(tx, garden, str(number))
            run = Run(agent_id=garden.agent_id, conversation_id=garden.id, queued_at=tx.now)
            runs.finish(tx, runs.enqueue(tx, run), "completed")
            outbox.want(tx, garden, "reply", str(number)).state = "done"
        return session.id

    def steps(tx, query):
        taken, sqlite = [], tx.connection().connection.driver_connection
        query(tx, garden, session)  # Newer versions of SQLite also count the steps of planning.
        sqlite.set_progress_handler(lambda: taken.append(1), 1)
        query(tx, garden, session)
        sqlite.set_progress_handler(None, 1)
        return len(taken)

    session = await db.write(fill)
    counts = {name: await db.write(steps, query) for name, query in QUERIES.items()}
    assert {name: count for name, count in counts.items() if count > ROWS} == {}
