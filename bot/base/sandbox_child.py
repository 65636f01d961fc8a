"""The child process of `sandbox.run`: a pickled call comes in, and its pickled outcome goes out."""

import gc
import math
import os
import pickle
import resource
import signal
import sys
from contextlib import suppress

from bot.base.refusal import Refusal


def main(seconds: float, deadline: float, megabytes: int) -> None:
    _limit(seconds, deadline, megabytes)
    gc.set_threshold(100_000)  # A parser makes millions of objects, and few of them are garbage.
    with os.fdopen(os.dup(sys.stdout.fileno()), "wb") as answer:
        # What a library prints must not mix with the answer.
        os.dup2(sys.stderr.fileno(), sys.stdout.fileno())
        pickle.dump(_outcome(megabytes), answer)


def _limit(seconds: float, deadline: float, megabytes: int) -> None:
    os.nice(5)
    # The parent keeps the deadline. This alarm ends a child whose parent has been killed.
    signal.alarm(math.ceil(deadline) + 1)
    resource.setrlimit(resource.RLIMIT_CPU, (math.ceil(seconds), math.ceil(seconds) + 1))
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    # macOS may refuse this limit, and then only the deadline holds.
    with suppress(ValueError):
        resource.setrlimit(resource.RLIMIT_DATA, (megabytes * 1_000_000,) * 2)


def _outcome(megabytes: int) -> tuple[str, object]:
    try:
        function, arguments = pickle.load(sys.stdin.buffer)
        return "returned", function(*arguments)
    except Refusal as refusal:
        return "refused", refusal
    except MemoryError:
        return "refused", Refusal(f"reading it needs more than {megabytes:,} MB of memory")
    except Exception as error:
        # Only the error's type goes back, since its message may quote the file.
        return "failed", type(error).__name__


if __name__ == "__main__":
    main(float(sys.argv[1]), float(sys.argv[2]), int(sys.argv[3]))
