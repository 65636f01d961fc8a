"""`roost`, which as it ends saves when each write, flush and commit began and ended."""

import atexit
import json
import os
import time
from pathlib import Path

from sqlalchemy.engine.default import DefaultDialect

from bot.__main__ import main
from store.database import Database, Transaction

timings = []


def timed_write(write):
    async def call(database, work, *args, **kwargs):
        began = time.monotonic()
        result = await write(database, work, *args, **kwargs)
        timings.append((work.__qualname__.partition(".")[0], began, time.monotonic()))
        return result

    return call


def timed(name, function):
    def call(*args):
        began = time.monotonic()
        function(*args)
        timings.append((name, began, time.monotonic()))

    return call


if __name__ == "__main__":
    Database.write = timed_write(Database.write)
    Database.write_event = timed_write(Database.write_event)
    Transaction.flush = timed("flush", Transaction.flush)
    DefaultDialect.do_commit = timed("commit", DefaultDialect.do_commit)
    saved = Path(os.environ["TIMINGS"])
    atexit.register(lambda: saved.write_text(json.dumps(timings)))
    main()
