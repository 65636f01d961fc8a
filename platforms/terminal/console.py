"""The screen for a person at a keyboard, who can type while a reply streams."""

import asyncio
import textwrap
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from typing import TextIO

import rich.console
from markdown_it import MarkdownIt
from prompt_toolkit import PromptSession
from prompt_toolkit.application import create_app_session, get_app_or_none, in_terminal
from prompt_toolkit.completion import WordCompleter
from prompt_toolkit.formatted_text import StyleAndTextTuples
from prompt_toolkit.history import InMemoryHistory
from prompt_toolkit.input import create_input
from prompt_toolkit.output import create_output
from rich.markdown import Markdown
from rich.text import Text

from platforms.content import Field
from platforms.terminal.screen import printable
from platforms.terminal.transcript import STOP, Mistake, Printout, Transcript

PREVIEW_LINES = 8
FAINT = "ansibrightblack"
YOURS = "bold ansigreen"


class Console:
    interactive = True

    def __init__(self, transcript: Transcript, stdin: TextIO, stdout: TextIO) -> None:
        self._transcript = transcript
        self._stdin = stdin
        self._stdout = stdout
        self._rich = rich.console.Console(file=stdout)
        self._parser = MarkdownIt("js-default").disable("image")
        self._history = InMemoryHistory()
        self._commands: Sequence[str] = ()

    @asynccontextmanager
    async def open(self, commands: Sequence[str]) -> AsyncIterator[None]:
        self._commands = commands
        with create_app_session(create_input(self._stdin), create_output(self._stdout)):
            welcome = f"Talk to {self._transcript.bot.name}. /help lists commands, /quit leaves."
            await self.show(Printout(small_print=(welcome,)))
            painter = asyncio.create_task(self._paint())
            try:
                yield
            finally:
                painter.cancel()
                await asyncio.wait([painter])
                await self._show_news()

    async def line(self) -> str:
        await self._show_news()
        session = PromptSession[str](
            self._prompt,
            history=self._history,
            completer=WordCompleter(list(self._commands), sentence=True),
            complete_while_typing=False,
            erase_when_done=True,
        )
        try:
            line = await session.prompt_async(handle_sigint=False)
        except KeyboardInterrupt:
            if self._transcript.previews():
                return f"/press {STOP}"
            raise Mistake("/quit or Ctrl-D leaves.") from None
        if line.startswith("/"):
            self._rich.print(Text(f"› {printable(line)}\n", "dim"))
        elif line.strip():
            echo = Text.assemble((self._label(), "bold green"), printable(line), "\n")
            self._rich.print(echo)
        return line

    async def value(self, field: Field) -> str | None:
        await self._show_news()
        multiline = field.kind == "text"
        keys = "Esc then Enter saves" if multiline else "Enter saves"
        label = printable(field.label) + (":\n" if multiline else ": ")
        session = PromptSession[str](
            [(YOURS, label)], multiline=multiline, bottom_toolbar=f"{keys}, Ctrl-C cancels"
        )
        try:
            return await session.prompt_async(default=field.value, handle_sigint=False)
        except (KeyboardInterrupt, EOFError):
            return None

    async def show(self, *printouts: Printout) -> None:
        async with in_terminal():
            for printout in printouts:
                self._print(printout)

    async def _paint(self) -> None:
        while await self._transcript.changed.wait():
            await self._show_news()

    async def _show_news(self) -> None:
        if printouts := self._transcript.news():
            await asyncio.shield(self.show(*printouts))
        if app := get_app_or_none():
            app.invalidate()

    def _print(self, printout: Printout) -> None:
        place = f" in {printout.elsewhere}" if printout.elsewhere else ""
        if printout.heading:
            self._rich.print(
                Text.assemble((printable(printout.heading), "bold cyan"), (place, "dim"))
            )
        if printout.text:
            self._rich.print(self._markdown(printout.text))
        for line in printout.small_print:
            self._rich.print(Text(printable(line), "dim"), soft_wrap=True)
        if printout.controls:
            self._rich.print(Text(printable(printout.controls), "yellow"))
        self._rich.print()

    def _markdown(self, text: str) -> Markdown:
        """Parse Markdown as a chat shows it. rich's own parser would hide HTML and join lines."""
        markdown = Markdown("", hyperlinks=False)
        markdown.parsed = self._parser.parse(printable(text))
        for block in markdown.parsed:
            for token in block.children or ():
                token.content = printable(token.content)
                if token.type == "softbreak":
                    token.type = "hardbreak"
        return markdown

    def _label(self) -> str:
        here = self._transcript.here
        place = f" in {self._transcript.name_of(here)}" if here.thread else ""
        return f"{self._transcript.count + 1} you{place} › "

    def _prompt(self) -> StyleAndTextTuples:
        """The end of each reply that is still streaming, above the line being typed."""
        prompt: StyleAndTextTuples = []
        width = max(self._rich.width - 1, 1)
        for item in self._transcript.previews():
            tail = printable(item.post.text[-PREVIEW_LINES * width :]).expandtabs(4)
            rows = [row for line in tail.splitlines() for row in textwrap.wrap(line, width) or [""]]
            place = item.message.place
            status = (
                self._transcript.bot.name,
                "" if place == self._transcript.here else self._transcript.name_of(place),
                item.post.footer,
                "Ctrl-C stops",
            )
            prompt.append((FAINT, printable(" · ".join(filter(None, status))) + "\n"))
            prompt.append(("", "".join(f"{row}\n" for row in rows[-PREVIEW_LINES:]) + "\n"))
        return [*prompt, (YOURS, self._label())]
