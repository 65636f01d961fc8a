"""What the team did and was promised. Every item carries a token, such as `seed12`, in its text."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import count

from platforms.events import Place
from tests.fakes.chat import ChatMessage


def tokens(kind, text):
    return re.findall(rf"\b(?:{kind})\d+\b", text)


@dataclass
class Effect:
    """A post that is due because of a tool call or a command: a letter, a reminder or a to-do."""

    place: Place
    pings: set[str]
    needs_approval: bool = False
    is_promised: bool = False
    """The model was told that its call worked. Until then, the post may or may not come."""


@dataclass
class Record:
    now: Callable[[], float]
    """The driver's clock, in seconds. It jumps with the time of day."""
    said: dict[str, ChatMessage] = field(default_factory=dict)
    """Messages for the model to answer."""
    commands: dict[str, ChatMessage] = field(default_factory=dict)
    alerts: dict[str, ChatMessage] = field(default_factory=dict)
    hooks: set[str] = field(default_factory=set)
    """The webhook deliveries that were acknowledged."""
    effects: dict[str, Effect] = field(default_factory=dict)
    approved: set[str] = field(default_factory=set)
    added_before_due: set[str] = field(default_factory=set)
    """The to-dos that were confirmed before their time came."""
    places: dict[str, Place] = field(default_factory=dict)
    """Where each message, code word, turn and summary belongs."""
    said_at: dict[str, float] = field(default_factory=dict)
    """When each message was sent, on the driver's clock."""
    archives: dict[str, list[str]] = field(default_factory=dict)
    """The old messages in each channel that Fern has been given to read."""
    notices: dict[str, set[ChatMessage]] = field(default_factory=lambda: defaultdict(set))
    """The posts that were seen with each Retry action."""
    retries: list[tuple[Place, float]] = field(default_factory=list)
    shown_in_small_talk: list[str] = field(default_factory=list)
    earlier_ticks: set[str] = field(default_factory=set)
    """The scheduled posts from before the last restart."""
    outlasted: set[ChatMessage] = field(default_factory=set)
    """The cards that were waiting when a life ended."""
    errors_of_fakes: list[str] = field(default_factory=list)
    kills: int = 0
    counts: Counter = field(default_factory=Counter)
    """How often each thing happened, by its name in the report."""
    _numbers: count = field(default_factory=count)

    def token(self, kind):
        return f"{kind}{next(self._numbers)}"

    @property
    def messages(self):
        return len(self.said) + len(self.commands) + len(self.alerts)
