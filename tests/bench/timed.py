"""`roost`, which as it ends saves when each write, statement and commit began and ended."""

import atexit
import json
import os
import time
from pathlib import Path

from sqlalchemy import Connection
from sqlalchemy.engine.default import DefaultDialect

from bot.__main__ import main
from store.engine.database import Database

timings = []


def timed_write(write):
    async def call(database, *args, **kwargs):
        began, work = time.monotonic(), next(filter(callable, args))
        result = await write(database, *args, **kwargs)
        timings.append((work.__qualname__.partition(".")[0], began, time.monotonic()))
        return result

    return call


def timed(name, function):
    def call(*args):
        began = time.monotonic()
        result = function(*args)
        timings.append((name, began, time.monotonic()))
        return result

    return call


if __name__ == "__main__":
    for name in ("write", "write_event", "write_for", "write_event_for"):
        setattr(Database, name, timed_write(getattr(Database, name)))
    Connection.execute = timed("execute", Connection.execute)
    DefaultDialect.do_commit = timed("commit", DefaultDialect.do_commit)
    saved = Path(os.environ["TIMINGS"])
    atexit.register(lambda: saved.write_text(json.dumps(timings)))
    main()
