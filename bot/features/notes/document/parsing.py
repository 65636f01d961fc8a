"""Parses text for a transaction, without keeping the database waiting for a long one."""

import asyncio
import re
from collections.abc import Callable
from functools import partial
from typing import TypeVar

from bot.base import sandbox
from bot.base.refusal import Refusal
from bot.features.notes.document import markdown
from bot.features.notes.document.blocks import NoteError
from bot.features.notes.document.markdown import Parsed
from store.engine.transaction import Transaction

T = TypeVar("T")

MOST_IN_PLACE = 300
MOST_ON_A_THREAD = 6_000
"""In `_effort`'s marks. A thread still slows all others, so more goes to a child process."""


def parse(tx: Transaction, text: str, *, star_is_bold: bool = True) -> Parsed:
    """Like `markdown.parse`."""
    markdown.check_size(text)
    return read(tx, text, partial(markdown.parse, text, star_is_bold=star_is_bold))


def read(tx: Transaction, text: str, reading: Callable[[], T]) -> T:
    """Return the result of `reading`, which parses this text and can be pickled.

    For a long text the transaction begins again, as `Transaction.outside` says.
    """
    if (effort := _effort(text)) <= MOST_IN_PLACE:
        return reading()

    async def compute() -> T | Refusal:
        if effort <= MOST_ON_A_THREAD:
            return await asyncio.to_thread(markdown.or_refusal, reading)
        try:
            return await sandbox.run(markdown.or_refusal, reading)
        except Refusal as refusal:
            return NoteError("NOTE_LIMIT", f"The note cannot take that text: {refusal.message}.")

    result = tx.outside(text, compute)
    if isinstance(result, Refusal):
        raise result
    return result


def _effort(text: str) -> int:
    """Estimate the parser's work, in punctuation marks. A line is ten, twenty letters one."""
    effort = len(text) // 20 + 10 * text.count("\n")
    return effort if effort > MOST_ON_A_THREAD else effort + len(re.findall(r"[^\w\s]|_", text))
