"""`roost`, which as it ends prints when each of its writes began and ended."""

import atexit
import json
import time

from bot.__main__ import main
from store.database import Database

write, writes = Database.write, []


async def timed_write(database, work, *args, **kwargs):
    began = time.monotonic()
    result = await write(database, work, *args, **kwargs)
    writes.append((work.__qualname__.partition(".")[0], began, time.monotonic()))
    return result


if __name__ == "__main__":
    Database.write = timed_write
    atexit.register(lambda: print(json.dumps(writes)))
    main()
