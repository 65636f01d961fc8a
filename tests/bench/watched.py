"""`roost`, which notes in the file that WRITES names each write that held the writer for long."""

import os
import time
from pathlib import Path

from bot.__main__ import main
from store.engine.database import Database

WORTH_NOTING = 0.002


def timed(run, notes):
    def call(*arguments):
        began, used = time.monotonic(), time.thread_time()
        try:
            run(*arguments)
        finally:
            if (seconds := time.monotonic() - began) > WORTH_NOTING:
                print(began, seconds, time.thread_time() - used, file=notes)

    return call


if __name__ == "__main__":
    with Path(os.environ["WRITES"]).open("a", buffering=1) as notes:
        Database._run = timed(Database._run, notes)
        main()
