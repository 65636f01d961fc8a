"""Looking at the processes that a test has started."""

import asyncio
import contextlib

import psutil


def descendants():
    return {child for child in psutil.Process().children(recursive=True) if alive(child)}


def started_since(before, name):
    [process] = [process for process in descendants() - before if name in process.name()]
    return process


def running(*command):
    found = []
    for process in descendants():
        with contextlib.suppress(psutil.Error):
            if process.cmdline() == list(command):
                found.append(process)
    return found


def alive(process):
    with contextlib.suppress(psutil.NoSuchProcess):
        return process.is_running() and process.status() != psutil.STATUS_ZOMBIE
    return False


async def eventually(condition):
    """For processes and files, which give no event to wait on."""
    async with asyncio.timeout(30):
        while not (value := condition()):
            await asyncio.sleep(0.02)
    return value
