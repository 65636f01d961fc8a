"""Follows an answer's text as it streams, and keeps back what is not meant for people.

A server that does not separate reasoning leaves it at the start: between tags, or before a lone
`</think>` where the chat template wrote the opening one. A server that does not recognise a tool
call leaves that at the end.
"""

import re
from uuid import uuid4

from bot.runtimes.protocol import Event, Progress, Reasoning, Text

OPENING_TAGS = ("<think>", "<thinking>", "<thought>")
END_TAG = "</think>"
CALL_TAG = "<tool_call>"
QUOTING = re.compile(r"""(?:["'“‘«(\\]|[\w:,>] )\Z""")
"""What comes just before a tag that is being talked about: a quotation mark, or more sentence."""


class AnswerText:
    def __init__(self, *, may_be_raw: bool = False, expects_reasoning: bool = False) -> None:
        """`may_be_raw` is for a server that may pass on a lone closing tag or a written call.

        With `expects_reasoning`, the text counts as reasoning until that tag, or its end.
        """
        self.text = ""
        self.shown = ""
        """What people may have seen of it."""
        self.had_reasoning = False
        self.had_lone_tag = False
        self._item = uuid4().hex
        self._may_hold_call = self._is_watching = may_be_raw
        self._is_holding = may_be_raw and expects_reasoning

    def add(self, more: str) -> Event:
        searched = max(0, len(self.text) - len(END_TAG) + 1)
        self.text += more
        if closing := self._awaited_tag():
            if closing not in self.text:
                return Reasoning(text=more)
            self._drop_reasoning(self.text.index(closing) + len(closing))
        elif self._is_watching:
            at = _unquoted(END_TAG, self.text, searched)
            if at is not None and "<think>" not in self.text[:at]:
                self.had_lone_tag = True
                self._drop_reasoning(at + len(END_TAG))
        if self._is_holding:
            return Reasoning(text=more)
        if self.had_reasoning:
            self.text = self.text.lstrip()
        return self.show(self._sure_text()) or Progress(characters=len(more))

    def reasoning_came_apart(self) -> None:
        """Note that the server separates reasoning itself, so a tag can only be a quotation."""
        if not self._is_holding:
            self._is_watching = False

    def cut_off(self) -> None:
        """Note that the model reached its length limit, perhaps while it was still reasoning."""
        if self._awaited_tag():
            self._drop_reasoning(len(self.text))

    @property
    def call_at(self) -> int | None:
        """Where the part begins that may be a tool call written as text."""
        if not self._may_hold_call:
            return None
        return 0 if self.text.lstrip().startswith("{") else _unquoted(CALL_TAG, self.text)

    def show(self, text: str) -> Text | None:
        """The event, if one is needed, after which people see exactly this text."""
        before, self.shown = self.shown, text
        if not text.startswith(before):
            return Text(item=self._item, text=text, whole=True)
        return Text(item=self._item, text=text[len(before) :]) if text != before else None

    def _awaited_tag(self) -> str | None:
        """The tag that will end the reasoning with which the text opens."""
        start = "" if self.had_reasoning else self.text.lstrip()
        return next((f"</{tag[1:]}" for tag in OPENING_TAGS if start.startswith(tag)), None)

    def _drop_reasoning(self, end: int) -> None:
        self.text = self.text[end:]
        self.had_reasoning = True
        self._is_watching = self._is_holding = False

    def _sure_text(self) -> str:
        """The text up to anything that may yet turn out to be reasoning or a call."""
        if any(tag.startswith(self.text.lstrip()) for tag in OPENING_TAGS):
            return ""
        text = self.text[: self.call_at]
        before, bracket, rest = text.rpartition("<")
        return before if self._may_hold_call and bracket and CALL_TAG[1:].startswith(rest) else text


def _unquoted(tag: str, text: str, start: int = 0) -> int | None:
    """Where the tag first stands, from `start` on, outside code and quotations."""
    while (found := text.find(tag, start)) >= 0:
        before = text[:found]
        line = before.rpartition("\n")[2]
        is_fenced = before.count("```") % 2 or before.count("~~~") % 2
        in_code = is_fenced or line.count("`") % 2 or line.startswith(("    ", "\t"))
        if not (in_code or QUOTING.search(before[-2:])):
            return found
        start = found + 1
    return None
