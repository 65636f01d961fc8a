"""Where the chat is read and typed: the contract, and its plain form for pipes."""

import asyncio
import io
import re
import threading
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from concurrent.futures import Future
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from typing import IO, Any, Protocol, TextIO

from platforms.content import Field
from platforms.terminal.transcript import MESSAGE_ID, Mistake, Printout, Transcript

_CONTROL_CODES = re.compile("[\0-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_THREAD_LINK = re.compile(rf"\[([^\[\]\n]*)\]\(<?/thread(?: |%20)({MESSAGE_ID.pattern})>?\)")


def printable(text: str) -> str:
    """Text that cannot move the cursor, recolour or reorder anything."""
    text = _THREAD_LINK.sub(r"\1 (/thread \2)", text.replace("\r\n", "\n"))
    return _CONTROL_CODES.sub("\ufffd", text)


class Screen(Protocol):
    interactive: bool

    def open(self, commands: Sequence[str]) -> AbstractAsyncContextManager[None]: ...

    async def line(self) -> str:
        """Raise `EOFError` at the end of input."""

    async def value(self, field: Field) -> str | None:
        """What the person enters in a form's field. None if they give up."""

    async def show(self, printout: Printout) -> None: ...


class Pipe:
    """Takes turns: a line is read only when the one before it has been answered."""

    interactive = False

    def __init__(
        self,
        transcript: Transcript,
        until_idle: Callable[[], Awaitable[None]],
        stdin: IO[Any],
        stdout: TextIO,
    ) -> None:
        self._transcript = transcript
        self._until_idle = until_idle
        self._stdout = stdout
        try:
            # Python aborts at exit if a thread is still waiting on the reader of `sys.stdin`.
            self._stdin: IO[Any] = open(stdin.fileno(), "rb", closefd=False)  # noqa: SIM115
        except io.UnsupportedOperation:
            self._stdin = getattr(stdin, "buffer", stdin)

    @asynccontextmanager
    async def open(self, commands: Sequence[str]) -> AsyncIterator[None]:
        try:
            yield
            await self._until_idle()
        finally:
            await self._show_news()

    async def line(self) -> str:
        await self._until_idle()
        await self._show_news()
        return await self._read()

    async def value(self, field: Field) -> str | None:
        try:
            return await self._read() or field.value
        except EOFError:
            return None

    async def show(self, printout: Printout) -> None:
        place = f"(in {printout.elsewhere})" if printout.elsewhere else ""
        for text in filter(None, (place, printout.text, *printout.small_print, printout.controls)):
            print(printable(text).rstrip("\n"), file=self._stdout, flush=True)

    async def _show_news(self) -> None:
        for printout in self._transcript.news():
            await self.show(printout)

    async def _read(self) -> str:
        future: Future[str | bytes] = Future()

        def read() -> None:
            if future.set_running_or_notify_cancel():
                try:
                    future.set_result(self._stdin.readline())
                except Exception as error:
                    future.set_exception(error)

        # Not the loop's executor, which would keep the process alive until a line came.
        threading.Thread(target=read, daemon=True).start()
        line = await asyncio.wrap_future(future)
        if not line:
            raise EOFError
        try:
            text = line.decode() if isinstance(line, bytes) else line
        except UnicodeDecodeError:
            raise Mistake("A line was not sent: it is not UTF-8. Convert the input.") from None
        return text.removeprefix("\ufeff").rstrip("\r\n")
