"""What the model does with a request: steps, and the rules that choose them."""

import asyncio
import re
from collections.abc import Callable
from dataclasses import dataclass, field

from tests.fakes.model.request import Request

# How the runtimes tell a model that the turn before was cut short.
STOPPED = re.compile(r"<turn_aborted>|\[Request interrupted|was interrupted|execution aborted")


@dataclass
class Think:
    """Stream this text as reasoning."""

    text: str


class Call:
    """Call the offered tool whose name ends in `name`. A free-form tool takes `input=`."""

    def __init__(self, name, /, **arguments):
        self.name = name
        self.arguments = arguments


@dataclass
class Garbled:
    """Call a tool with this text, which need not be JSON, as its arguments."""

    name: str
    text: str


@dataclass
class Cite:
    """Cite a page for the text just sent, as after the provider's own search."""

    url: str
    title: str


class Cutoff:
    """End the answer as one that reached the limit on its length."""


class Hold:
    """Stall until released, or until the client hangs up, which sets `abandoned`."""

    def __init__(self):
        self.reached = asyncio.Event()
        self.abandoned = asyncio.Event()
        self._released = asyncio.Event()

    def release(self):
        self._released.set()

    async def wait(self):
        self.reached.set()
        try:
            await self._released.wait()
        except asyncio.CancelledError:
            self.abandoned.set()
            raise


@dataclass
class Fail:
    """An HTTP error, or an error event once the stream has begun."""

    status: int
    message: str = "The provider's own words."
    code: str | None = None
    retry_after: float | None = None


class EarlyEnd:
    """End the response properly as HTTP, but without any of the events that end an answer."""


class Drop:
    """Cut the connection."""


@dataclass
class Rule:
    """The replies for a turn that matches, used at most `times` times (None is always)."""

    match: str | Callable[[Request], bool]
    replies: tuple
    times: int | None

    def fits(self, request):
        return self.match(request) if callable(self.match) else self.match in request.prompt


@dataclass
class Script:
    rules: list[Rule] = field(default_factory=list)
    # The rest of a turn's replies, by the tool call or the failed request that they follow.
    _later: dict[str, tuple] = field(default_factory=dict)

    def replies(self, request):
        """The reply to this request, then those for the rest of its turn. Empty if unscripted."""
        if self._later and (rest := self._later.pop(request.text, None)):
            return rest
        answered = [entry.call_id for entry in request.news if entry.kind == "result"]
        # A call that was left pending is made again under a new ID, and its turn goes on.
        calls = {entry.call_id: entry.text for entry in request.entries if entry.kind == "call"}
        pending = [each.call_id for each in request.entries if '"status": "PENDING"' in each.text]
        answered += [id for id in pending if calls.get(id) in map(calls.get, answered)]
        rest = next((self._later.pop(id) for id in answered if id in self._later), ())
        if rest and not any(STOPPED.search(entry.text) for entry in request.news):
            return rest
        for rule in reversed(self.rules):
            if rule.times != 0 and rule.fits(request):
                if rule.times is not None:
                    rule.times -= 1
                return rule.replies
        return ()

    def follow(self, key, rest):
        """Keep a turn's remaining replies for the request that follows `key`."""
        if rest:
            self._later[key] = rest
