"""Runs a parser in a child process, so that a file which hangs or crashes it harms nothing else.

The child has a deadline, a cap on memory, a low priority and none of Roost's environment. It runs
as Roost's user, so it contains accidents and is not a barrier against code that is run on purpose.
"""

import asyncio
import logging
import os
import pickle
import signal
import sys
from collections.abc import Callable
from functools import lru_cache
from typing import TypeVar, TypeVarTuple, cast

from bot.base.refusal import Refusal

log = logging.getLogger(__name__)

SECONDS = 20
PATIENCE = 5
"""A child may take this many times its seconds by the clock, since a busy machine slows it."""
MEGABYTES = 1_000
AT_ONCE = 3
"""The most children at a time. Further calls queue, so that a burst cannot use up the memory."""
PASSED_ON = ("LANG", "LC_ALL", "LD_LIBRARY_PATH", "PYTHONPYCACHEPREFIX", "TMPDIR")
"""The only variables of the environment that the child gets."""

T = TypeVar("T")
Arguments = TypeVarTuple("Arguments")


async def run(
    function: Callable[[*Arguments], T],
    *arguments: *Arguments,
    seconds: float = SECONDS,
    megabytes: int = MEGABYTES,
) -> T:
    """Return `function(*arguments)`, computed in a new process.

    The function is found by its module and name, and its arguments and result are pickled. A
    `Refusal` that it raises is raised here. Any other failure becomes a `Refusal` whose message
    completes "I cannot use NAME: ". `seconds` are of the processor, so waiting uses up none.
    """
    async with _places(asyncio.get_running_loop()):
        return await _in_child(function, arguments, seconds, megabytes)


@lru_cache(maxsize=1)
def _places(loop: asyncio.AbstractEventLoop) -> asyncio.Semaphore:
    """The queue for a child. A semaphore belongs to one event loop."""
    return asyncio.Semaphore(AT_ONCE)


async def _in_child(
    function: Callable[..., T], arguments: tuple[object, ...], seconds: float, megabytes: int
) -> T:
    environment = {name: os.environ[name] for name in PASSED_ON if name in os.environ}
    limits = seconds, seconds * PATIENCE, megabytes
    too_slow = Refusal(f"reading it took more than {seconds:g} seconds")
    process = await asyncio.create_subprocess_exec(
        *(sys.executable, "-P", "-m", "bot.base.sandbox_child", *map(str, limits)),
        env=environment | {"PYTHONPATH": os.pathsep.join(filter(None, sys.path))},
        stdin=asyncio.subprocess.PIPE,
        stdout=asyncio.subprocess.PIPE,
        stderr=asyncio.subprocess.DEVNULL,
    )
    try:
        async with asyncio.timeout(seconds * PATIENCE):
            output, _ = await process.communicate(pickle.dumps((function, arguments)))
    except TimeoutError:
        raise too_slow from None
    finally:
        if process.returncode is None:
            process.kill()
            await process.communicate()
    if process.returncode == -signal.SIGXCPU:
        raise too_slow
    if process.returncode:
        raise Refusal("it crashed the program that reads it, so it is damaged or too complex")
    match pickle.loads(output):
        case "returned", result:
            return cast(T, result)
        case "refused", Refusal() as refusal:
            raise refusal
        case _, error:
            log.info(
                "%s failed on a file with %s",
                getattr(function, "func", function).__qualname__,
                error,
            )
    raise Refusal("it is damaged, or is not the kind of file that it seems to be")
