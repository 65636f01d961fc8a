"""Real `roost` processes that skip their seconds of imports, being forks of `launcher.py`."""

import asyncio
import json
import os
import signal
import socket
import subprocess
import sys
from asyncio.subprocess import DEVNULL, PIPE, STDOUT
from contextlib import ExitStack, contextmanager, suppress
from functools import cache, partial
from pathlib import Path

LAUNCHER = Path(__file__).with_name("launcher.py")


@contextmanager
def launcher(home):
    """Give a function that starts `roost`, with the keywords of `create_subprocess_exec`.

    The launcher itself starts at the first call, so that tests which make none pay nothing.
    """
    with ExitStack() as stack:
        orders = cache(lambda: stack.enter_context(_running_launcher(home)))
        yield lambda *arguments, **options: _fork(orders(), *arguments, **options)


@contextmanager
def _running_launcher(home):
    env = {"PATH": os.environ["PATH"], "HOME": str(home), "LANG": "C.UTF-8"}
    env["PYTHONPYCACHEPREFIX"] = sys.pycache_prefix or ""
    orders, theirs = socket.socketpair()
    with theirs:
        command = [sys.executable, "-P", LAUNCHER]
        process = subprocess.Popen(command, cwd=home, env=env, stdin=theirs, stdout=DEVNULL)
    with process, orders:
        yield orders


class Fork:
    """The part of `asyncio.subprocess.Process` that tests use."""

    def __init__(self, pid, exit_code, stdin, stdout, stderr):
        self.pid, self._stdin, self.stdout, self.stderr = pid, stdin, stdout, stderr
        self._exit = asyncio.create_task(exit_code)

    @property
    def returncode(self):
        return self._exit.result() if self._exit.done() else None

    async def wait(self):
        return await asyncio.shield(self._exit)

    async def communicate(self, typed):
        self._stdin.write(typed)
        self._stdin.close()
        out, err, _ = await asyncio.gather(self.stdout.read(), self.stderr.read(), self.wait())
        return out, err

    def send_signal(self, number):
        if self.returncode is None:
            with suppress(ProcessLookupError):
                os.kill(self.pid, number)

    def terminate(self):
        self.send_signal(signal.SIGTERM)

    def kill(self):
        self.send_signal(signal.SIGKILL)


async def _fork(orders, *arguments, cwd, env, stdin, stdout, stderr):
    ours, line = socket.socketpair()
    with line, ExitStack() as sent:
        typing, their_in = await _input(stdin, sent)
        out, their_out = await _output(stdout, sent)
        err, their_err = (None, their_out) if stderr == STDOUT else await _output(stderr, sent)
        socket.send_fds(orders, [b"."], [line.fileno(), their_in, their_out, their_err])

    reports, writer = await asyncio.open_unix_connection(sock=ours)
    order = {"arguments": arguments, "cwd": cwd, "env": env}
    writer.write(json.dumps(order, default=os.fspath).encode() + b"\n")

    async def exit_code():
        try:
            return int(await reports.readline())
        finally:
            writer.close()

    pid = await reports.readline()
    assert pid, "The launcher has died. Its traceback is with the first test that used it."
    return Fork(int(pid), exit_code(), typing, out, err)


async def _input(kind, sent):
    """Our end of a `PIPE` or of `DEVNULL`, and the command's, which `sent` closes."""
    if kind == DEVNULL:
        return None, sent.enter_context(Path(os.devnull).open("rb")).fileno()
    theirs, ours = os.pipe()
    sent.callback(os.close, theirs)
    loop = asyncio.get_running_loop()
    transport, _ = await loop.connect_write_pipe(asyncio.Protocol, os.fdopen(ours, "wb"))
    return transport, theirs


async def _output(kind, sent):
    """Our end of a `PIPE` or of an open file, and the command's."""
    if kind != PIPE:
        return None, kind.fileno()
    ours, theirs = os.pipe()
    sent.callback(os.close, theirs)
    reader, loop = asyncio.StreamReader(), asyncio.get_running_loop()
    await loop.connect_read_pipe(partial(asyncio.StreamReaderProtocol, reader), os.fdopen(ours))
    return reader, theirs
