"""Fills a stopped bot's database with a year of talk, shaped like the rows of a real turn."""

import itertools
import os
import random
import sqlite3
from contextlib import closing
from datetime import UTC, datetime, timedelta
from uuid import uuid4

VOCABULARY = [f"word{rank}" for rank in range(1, 20_001)]
WEIGHTS = list(itertools.accumulate(1 / rank for rank in range(1, len(VOCABULARY) + 1)))
RARE = "heirloom"
RARE_TIMES = 12
BUSIEST_SHARE = 0.2
"""Of all turns, those in the channel that is measured."""
BATCH = 50_000
NEWEST_ROWS = {
    "conversation": "SELECT * FROM conversation WHERE thread != ''",
    "session": "SELECT * FROM session",
    "run": "SELECT * FROM run WHERE state = 'completed'",
    "message": "SELECT * FROM message",
    "delivery": "SELECT * FROM delivery WHERE subject = 'reply'",
    "part": "SELECT * FROM part",
    "sighting": "SELECT * FROM sighting",
    "transcript_entry": "SELECT * FROM transcript_entry",
    "message_search": "SELECT rowid, * FROM message_search",
}


class Archive:
    """The bot must have answered once in a thread, which gives each table its pattern."""

    def __init__(self, bot):
        self._path = bot.folder / "data" / "roost.db"
        self._busiest = bot.garden.channel
        self._dice = random.Random(1)
        self._long_ago = datetime.now(UTC) - timedelta(days=365)
        self._unsaved = {table: [] for table in NEWEST_ROWS}
        self._sessions = {}
        with closing(sqlite3.connect(self._path)) as db:
            db.row_factory = sqlite3.Row
            self._patterns = {
                table: dict(db.execute(query).fetchone()) for table, query in NEWEST_ROWS.items()
            }
            channels = db.execute("SELECT * FROM conversation WHERE thread = ''")
            self._places = [dict(row) for row in channels]
        self._channels = {place["channel"]: place for place in self._places}

    def add_thread(self, place):
        channel = self._channels[place.channel]
        own = {"id": str(uuid4()), "thread": place.thread, "active_at": self._time(0)}
        related = {name: channel[name] for name in ("agent_id", "channel")}
        row = self._add("conversation", **own, **related, parent_id=channel["id"])
        row["parent_message_id"] = None
        self._places.append(row)

    def grow_to(self, messages):
        """Each turn is a question and its answer, with their run, posts and history."""
        with closing(sqlite3.connect(self._path)) as db:
            db.executescript("PRAGMA synchronous=OFF; PRAGMA cache_size=-2000000")
            stored, newest = db.execute("SELECT count(*), max(id) FROM message").fetchone()
            turns = (messages - stored + 1) // 2
            busiest = self._channels[self._busiest]
            rare = set(self._dice.sample(range(turns), RARE_TIMES))
            for turn in range(turns):
                here = turn in rare or self._dice.random() < BUSIEST_SHARE
                place = busiest if here else self._dice.choice(self._places)
                self._add_turn(place, newest + 1 + 2 * turn, [RARE] * (turn in rare))
                if turn % BATCH == 0:
                    self._save(db)
            self._save(db)
        # Otherwise the bot's first commits would wait for all of this to reach the disk.
        with self._path.open("rb") as file:
            os.fsync(file.fileno())

    def _add_turn(self, place, id, extra_words):
        at, run = self._time(id), str(uuid4())
        where = {"agent_id": place["agent_id"], "conversation_id": place["id"]}
        if place["id"] not in self._sessions:
            archived = {"conversation_id": place["id"], "archived_at": at}
            self._sessions[place["id"]] = self._add("session", id=str(uuid4()), **archived)["id"]
        session = self._sessions[place["id"]]
        times = dict.fromkeys(("queued_at", "claimed_at", "started_at", "ended_at"), at)
        self._add("run", id=run, session_id=session, reply_id=id + 1, **where, **times)
        self._add("transcript_entry", id=None, session_id=session)
        lane = f"{place['platform']}:{place['id']}"
        self._add("delivery", id=-id, subject_id=run, message_id=id + 1, lane=lane, **where)
        for message, role in ((id, "person"), (id + 1, "agent")):
            words = self._dice.choices(VOCABULARY, cum_weights=WEIGHTS, k=20)
            text, asks = " ".join(words + extra_words), role == "person"
            said = {"role": role, "text": text, "sent_at": at, "run_id": run if asks else None}
            self._add("message", id=message, **said, **where)
            agent = place["agent_id"].replace("-", "")
            self._add("message_search", rowid=message, agent=agent, words=text)
            self._add("sighting", message_id=message, session_id=session)
            post = {name: place[name] for name in ("channel", "thread")}
            post |= {"native_id": str(message), "delivery_id": None if asks else -id}
            self._add("part", **post, sent_at=at, message_id=message)

    def _add(self, table, **values):
        self._unsaved[table].append(row := self._patterns[table] | values)
        return row

    def _save(self, db):
        with db:
            for table, rows in self._unsaved.items():
                names = self._patterns[table]
                columns, marks = '", "'.join(names), ", :".join(names)
                db.executemany(f'INSERT INTO {table} ("{columns}") VALUES (:{marks})', rows)
                rows.clear()

    def _time(self, seconds):
        return f"{self._long_ago + timedelta(seconds=seconds):%F %T.%f}"
