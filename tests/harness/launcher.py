"""Imports Roost once, and forks a `roost` command for each order. `forks.py` is the other end.

Its standard input is a socket. An order is four file descriptors: a line about this one command,
and the command's standard streams. The line brings the arguments, folder and environment as JSON,
and takes back the process ID and then the exit code.
"""

import gc
import json
import os
import signal
import socket
import sys
from importlib import import_module
from importlib.util import find_spec

from sqlalchemy.orm import configure_mappers

from bot.__main__ import main as roost

PRELOADED = (
    "bot.admin.setup.doctor",
    "bot.app.server",
    "bot.cli",
    "bot.features.machines.endpoint",
    "bot.runtimes.api.exchange",
    "bot.runtimes.api.providers.openai",
    "emoji_data_python",
    "genai_prices.data",
    "openai.resources.chat",
    "openai.resources.responses",
    "platforms.discord.platform",
    "platforms.slack.platform",
)
FOR_POSTGRES = ("bot.executor.workers", "store.engine.postgres")


def preload():
    gc.disable()
    for module in PRELOADED + (FOR_POSTGRES if find_spec("procrastinate") else ()):
        import_module(module)
    configure_mappers()
    gc.freeze()


def fork_for_each_order():
    """Return an order's descriptors in the fork made for it. Exit when the orders end."""
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)  # Leaves no zombies.
    with socket.socket(fileno=os.dup(0)) as orders:
        while descriptors := socket.recv_fds(orders, 1, 4)[1]:
            if not os.fork():
                signal.signal(signal.SIGCHLD, signal.SIG_DFL)
                return descriptors
            for descriptor in descriptors:
                os.close(descriptor)
    os._exit(0)


def report_on(child, line):
    """Stand in for the test as the command's parent, since only a parent learns how it ended."""
    try:
        os.write(line, b"%d\n" % child)
        os.write(line, b"%d\n" % os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
    finally:
        os._exit(0)


def main():
    preload()
    line, *streams = fork_for_each_order()
    if child := os.fork():
        for stream in streams:
            os.close(stream)
        report_on(child, line)

    for number, stream in enumerate(streams):
        os.dup2(stream, number)
        os.close(stream)
    with os.fdopen(line) as file:
        order = json.loads(file.readline())
    os.chdir(order["cwd"])
    os.environ.clear()
    os.environ.update(order["env"])
    sys.argv = ["roost", *order["arguments"]]
    roost()


if __name__ == "__main__":
    main()
