"""Follows an answer's text as it streams, and takes out reasoning that a server left in it.

Where a model's chat template writes the opening `<think>` itself, and the server does not separate
reasoning, the content is the reasoning, a closing `</think>`, and then the answer.
"""

import re
from uuid import uuid4

from bot.runtimes.protocol import Event, Reasoning, Text

END_TAG = "</think>"
QUOTING = re.compile(r"""(?:["'“‘«(\\]|[\w:,] )\Z""")
"""What comes just before a tag that is being talked about: a quotation mark, or more sentence."""


class AnswerText:
    def __init__(self, *, may_hold_reasoning: bool, expects_reasoning: bool) -> None:
        """With `expects_reasoning`, the text counts as reasoning until the tag, or its end."""
        self.text = ""
        self.had_reasoning = False
        self._item = uuid4().hex
        self._is_watching = may_hold_reasoning
        self._is_holding = may_hold_reasoning and expects_reasoning

    @property
    def shown(self) -> str:
        """What people may have seen of it."""
        return "" if self._is_holding else self.text

    def add(self, more: str) -> Event:
        searched = max(0, len(self.text) - len(END_TAG) + 1)
        self.text += more
        if self._is_watching and (end := _end_of_reasoning(self.text, searched)):
            self.text = self.text[end:].lstrip()
            self.had_reasoning = True
            return self.stop_watching()
        return Reasoning(text=more) if self._is_holding else Text(item=self._item, text=more)

    def stop_watching(self) -> Event:
        """Take all the text so far as the answer's."""
        self._is_watching = self._is_holding = False
        return Text(item=self._item, text=self.text, whole=True)

    def reasoning_came_apart(self) -> None:
        """Note that the server separates reasoning itself, so a tag can only be a quotation."""
        if not self._is_holding:
            self._is_watching = False

    @property
    def is_held_back(self) -> bool:
        return self._is_holding and bool(self.text)


def _end_of_reasoning(text: str, start: int) -> int | None:
    """Where the first unquoted closing tag from `start` on ends, if nothing opened it."""
    while (found := text.find(END_TAG, start)) >= 0:
        before = text[:found]
        in_code = before.count("```") % 2 or before.rpartition("\n")[2].count("`") % 2
        if not (in_code or "<think>" in before or QUOTING.search(before[-2:])):
            return found + len(END_TAG)
        start = found + 1
    return None
