"""Keeps each of a turn's requests within the session's limit, and never makes the turn wait.

Old tool results are cleared first. If that is not enough, the oldest messages are folded into a
digest of people's words. A long turn also has a summary written beside it, which it is given once
something has been cut. Between turns, Roost itself starts a new session before any folding is due.
"""

import asyncio
import logging
import re
from collections.abc import Callable, Coroutine, Sequence
from dataclasses import replace

from pydantic_ai import messages as ai

from bot.base.wording import quoted
from bot.runtimes import summarising
from bot.runtimes.api import attachments
from bot.runtimes.api.cuts import KEPT_OF_CLEARED, Cut, result_sizes, texts_in
from bot.runtimes.api.history import History
from bot.runtimes.protocol import Host, Notice
from bot.runtimes.summarising import BYTES_PER_TOKEN, fair_share, shared_out, size_of, start_of

log = logging.getLogger(__name__)

SUMMARISE_AT, CUT_AT, SHORTEN_AT = 0.6, 0.92, 0.97
LONG_TURN = 0.25
"""Shares of the limit. A turn is long once it has itself added this much."""
TO_SUMMARISE = 0.8
"""The share of the limit that the text of a request for a summary may take."""
FOR_PROMPTS = 0.75
"""The share of the limit that the preamble and new messages, with their files, may take."""
CUT_TO = 0.6
"""The share of the room for messages that a cut aims at, so that the next is far off."""
DENSEST, SPARSEST = 2, 4
"""Bounds on the bytes in a token, which are otherwise taken from what the provider counted."""
SMALLEST_ROOM = 3_000
"""In bytes. Under a limit that the instructions alone fill, a result must still say something."""
FRAMING = 90
"""The bytes that a provider wraps around each text."""
FILE_BYTES = 1_500 * BYTES_PER_TOKEN
STEP = 200
"""How much of a folded answer or call is kept, in bytes."""

TASK = "summarising a turn"
FOLDED = "The start of this session is shortened to save room. Do not repeat finished steps."
SUMMARY = "Your own summary of the work so far, some of which has been cleared to save room:"
LABELS = {"prompt": "", "answer": "You said: ", "call": "You called ", "result": "It gave: "}
DROPPED = "Not everything fitted in my context, so I worked from shortened parts of it."
_GIVEN_SUMMARY = re.compile(rf"^{re.escape(summarising.SUMMARY_HEADING)}(?:\n>.*)+", re.MULTILINE)

Summarise = Callable[[str, str], Coroutine[None, None, str]]
"""Asks the model, with instructions and a text."""


class Compactor:
    """Looks after one turn."""

    def __init__(self, history: History, host: Host, summarise: Summarise) -> None:
        self._history = history
        self._host = host
        self._summarise = summarise
        self._start = -1
        """The index of the turn's prompt, once it has come to its first request."""
        self._summary = ""
        self._summarised_until = 0
        self._writing: asyncio.Task[str] | None = None
        self._has_cut = False
        self._has_told = False

    async def fit(self, limit: int | None, preamble: int) -> None:
        """Ready the history for a request of `limit` tokens, whose preamble has so many bytes."""
        history = self._history
        if not limit or not history.messages:
            return
        if self._start < 0:
            self._start = len(history.messages) - 1
        tokens = self._tokens(preamble)
        is_needed = self._has_cut or tokens > limit * CUT_AT
        summary = self._finished_summary(limit) if is_needed else ""
        self._begin_summary(tokens, limit)
        if summary:
            history.add_to_request(ai.UserPromptPart(f"{SUMMARY}\n{quoted(summary)}"))
            tokens = self._tokens(preamble)
        if tokens <= limit * CUT_AT:
            return
        before = history.sent
        density = min(SPARSEST, max(DENSEST, (preamble + weight(before)) / tokens))
        room = max(SMALLEST_ROOM, int(limit * SHORTEN_AT * density) - preamble)
        cut = cut_to_fit(history.messages, history.cut, room, self._start)
        after = cut.applied_to(history.messages)
        if weight(after) >= weight(before):
            return  # Nothing that can be cut is at fault, so the cache may as well be kept.
        own = len(history.messages) - self._start
        loses_own = result_sizes(after[-own:]) != result_sizes(before[-own:])
        if (loses_own or cut.folded > history.cut.folded) and not self._has_told:
            self._has_told = True
            await self._host.emit(Notice(text=DROPPED, lasting=True))
        history.make(cut)
        self._has_cut = True

    async def close(self) -> None:
        if self._writing:
            self._writing.cancel()
            await asyncio.gather(self._writing, return_exceptions=True)

    def _tokens(self, preamble: int) -> int:
        """The next request's size: what the provider last counted, and an estimate of the rest."""
        messages = self._history.messages
        for index in reversed(range(self._history.cut.made_at, len(messages))):
            last = messages[index]
            if isinstance(last, ai.ModelResponse) and last.usage.input_tokens:
                at_least = self._history.characters // 5  # A server may count only what it read.
                news = weight(messages[index + 1 :]) // BYTES_PER_TOKEN
                return max(at_least, last.usage.input_tokens + last.usage.output_tokens + news)
        return (preamble + weight(self._history.sent)) // BYTES_PER_TOKEN

    def _begin_summary(self, tokens: int, limit: int) -> None:
        messages = self._history.messages
        steps = sum(isinstance(each, ai.ModelResponse) for each in messages[self._start :])
        # One large result is usually followed by the answer, which needs no summary.
        if self._writing or steps < 2 or tokens < limit * SUMMARISE_AT:
            return
        own = messages[max(self._start + 1, self._summarised_until) :]
        if weight(own) < limit * LONG_TURN * BYTES_PER_TOKEN:
            return
        earlier = self._history.sent[: -len(own)] if not self._summary else []
        lines = [
            LABELS[kind] + (quoted(text) if kind == "result" else text)
            for message in (*earlier, *own)
            for kind, text in texts_in(message)
            if kind in LABELS
        ]
        room = int(limit * TO_SUMMARISE) * BYTES_PER_TOKEN - size_of(self._summary)
        fitting = shared_out(lines, room)
        so_far = ["The summary so far:", quoted(self._summary), ""] if self._summary else []
        text = "\n".join([*so_far, "The work:", *fitting])
        self._summarised_until = len(messages)
        self._writing = asyncio.create_task(
            self._summarise(summarising.instructions(limit), text), name=TASK
        )

    def _finished_summary(self, limit: int) -> str:
        """The summary, once, if it is ready. A failure leaves the turn to go on without."""
        if not (self._writing and self._writing.done()):
            return ""
        writing, self._writing = self._writing, None
        if error := writing.exception():
            log.warning("A long turn's summary failed: %r", error)
            return ""
        self._summary = summarising.within_bounds(writing.result(), limit)
        return self._summary


def room_for_prompts(limit: int | None, preamble: int) -> int | None:
    """How many bytes new messages may have, so that a digest and some results still fit."""
    return int(limit * FOR_PROMPTS) * BYTES_PER_TOKEN - preamble if limit else None


def weight(messages: Sequence[ai.ModelMessage]) -> int:
    """About how many bytes these messages add to a request, with a file as so much text."""
    texts = sum(size_of(text) + FRAMING for each in messages for _, text in texts_in(each))
    return texts + FILE_BYTES * len(list(attachments.files_in(messages)))


def cut_to_fit(messages: Sequence[ai.ModelMessage], old: Cut, room: int, start: int) -> Cut:
    """The mildest cut that leaves some of `room` free, in the turn that begins at `start`."""
    aim = int(room * CUT_TO)
    answers = [i for i, each in enumerate(messages) if isinstance(each, ai.ModelResponse)]
    if not answers:
        return old
    newest = result_sizes(messages[answers[-1] :])
    longest = max(result_sizes(messages[old.cleared :]), default=0)
    cut = replace(old, made_at=len(messages), longest=longest)

    excess = weight(cut.applied_to(messages)) - aim
    cleared = cut.cleared
    while excess > 0 and cleared < answers[-1]:
        sizes = result_sizes([messages[cleared]]) if cleared >= cut.folded else []
        excess -= sum(max(0, size - KEPT_OF_CLEARED) for size in sizes)
        cleared += 1
    cut = replace(cut, cleared=cleared)
    if (excess := excess + aim - room) <= 0:
        return cut

    # The newest results can be read again, so they give way before what people said does.
    for_results = max(room // 8, sum(newest) - excess)
    cut = replace(cut, longest=max(KEPT_OF_CLEARED, fair_share(newest, for_results)))
    if weight(cut.applied_to(messages)) <= room:
        return cut

    if weight(messages[start : start + 1]) > room // 2:
        # A digest could not hold what the turn is about, which matters more than the budget.
        answers = [index for index in answers if index < start]
    if not answers or answers[-1] <= cut.folded:
        return cut
    kept = replace(cut, folded=0).applied_to(messages)
    folded = answers[-1]
    for index in reversed(answers):
        if index <= cut.folded or weight(kept[index:]) > room // 4:
            break
        folded = index
    left = max(room // 8, min(room // 2, room - weight(kept[folded:]) - FRAMING))
    return replace(cut, folded=folded, digest=_digest(messages[:folded], left))


def _digest(messages: Sequence[ai.ModelMessage], room: int) -> str:
    """What people said, as far as it fits, and in the room left the newest answers and calls."""
    texts = [(kind, text) for each in messages for kind, text in texts_in(each) if text.strip()]
    prompts = {n: text for n, (kind, text) in enumerate(texts) if kind == "prompt"}
    # Each summary replaces the one before it.
    outdated = [n for n, text in prompts.items() if text.startswith(SUMMARY)][:-1]
    prompts = {n: text for n, text in prompts.items() if n not in outdated}
    # The conversation's summary holds the oldest rules, so it is not cut as one prompt among many.
    given = [each for text in prompts.values() for each in _GIVEN_SUMMARY.findall(text)]
    opening = [FOLDED, *shared_out(given, room * 3 // 4)]
    prompts = {n: _GIVEN_SUMMARY.sub("", text) for n, text in prompts.items()}
    room -= sum(size_of(line) + 1 for line in opening)
    fitting = shared_out(list(prompts.values()), room * 4 // 5 - len(prompts))
    lines = dict(zip(prompts, fitting, strict=True))
    room -= sum(size_of(line) + 1 for line in fitting)
    for n, (kind, text) in reversed(list(enumerate(texts))):
        if kind in ("answer", "call"):
            line = LABELS[kind] + start_of(" ".join(text.split()), STEP, "…")
            if (room := room - size_of(line) - 1) < 0:
                break
            lines[n] = line
    return "\n".join([*opening, *(lines[n] for n in sorted(lines))])
