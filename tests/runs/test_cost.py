"""What a plain turn asks of SQLite. Before you raise a figure, see docs/performance.md."""

import threading
from collections import Counter

import pytest
from sqlalchemy import Engine, event

from store import outbox, runs

MOST = {"new thread": (96, 6), "follow-up": (64, 5)}
"""Statements, and commits that changed something.

A new thread takes 93, or one or two more by what the platform has already told of it.
"""
TRIES = 3
"""The cheapest counts. On a busy machine, a turn may last long enough to get a preview."""
NEXT_DUE = "ORDER BY delivery.urgent"
"""The sender looks again after a post, which may be before or after the turn is seen to end."""


class Meter:
    def __init__(self):
        self.statements, self.commits = [], 0
        self._has_written = False
        self._own = threading.local()

    def note_statement(self, connection, cursor, sql, *_):
        is_counted = not getattr(self._own, "is_reading", False)
        if is_counted and not sql.startswith(("BEGIN", "SAVEPOINT", "RELEASE")):
            self.statements.append(" ".join(sql.split()))
            self._has_written |= not sql.startswith("SELECT")

    def note_commit(self, connection):
        self.commits += self._has_written
        self._has_written = False

    async def turn(self, team, place):
        def is_at_rest(tx):
            self._own.is_reading = True
            try:
                return not runs.all_active(tx) and not outbox.due_lanes(tx)
            finally:
                self._own.is_reading = False

        self.statements, self.commits = [], 0
        await team.ask(f"{team.chat.mention(team.chat.bot_id)} When do we sow?", place)
        await team.stored(is_at_rest)
        looks = {sql for sql in self.statements if NEXT_DUE in sql}
        counted = [*looks, *(sql for sql in self.statements if sql not in looks)]
        return len(counted), self.commits, counted


@pytest.fixture
def meter(database_url):
    if database_url:
        pytest.skip("PostgreSQL adds its locks, and keeps no answer from one write to the next.")
    meter = Meter()
    listeners = {"before_cursor_execute": meter.note_statement, "commit": meter.note_commit}
    for name, listener in listeners.items():
        event.listen(Engine, name, listener)
    yield meter
    for name, listener in listeners.items():
        event.remove(Engine, name, listener)


async def test_a_plain_turn_runs_no_more_statements_and_commits_than_it_did(meter, team):
    await team.start()
    await meter.turn(team, await team.new_thread())
    costs = {kind: [] for kind in MOST}
    for _ in range(TRIES):
        thread = await team.new_thread()
        for tries in costs.values():
            tries.append(await meter.turn(team, thread))

    for kind, (most_statements, most_commits) in MOST.items():
        count, _, statements = min(costs[kind])
        commits = min(commits for _, commits, _ in costs[kind])
        print(f"{kind}: {count} statements, {commits} commits")
        for sql, times in Counter(statements).items():
            print(f"{times} x {sql[:30]} … {sql[-110:]}")
        assert 0 < count <= most_statements, kind
        assert 0 < commits <= most_commits, kind
