"""What sets one kind of run apart from another."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from datetime import timedelta
from typing import TYPE_CHECKING

from store import conversations
from store.engine.transaction import Transaction
from store.tables import Conversation, Message, Run

if TYPE_CHECKING:
    from bot.kernel.access.reach import Outputs
    from bot.kernel.roost import Roost


@dataclass(frozen=True)
class Brief:
    """What a run that is not a chat is asked to do."""

    text: str
    shows: tuple[int, ...] = ()
    """The messages that the text quotes."""
    draws_on: frozenset[str] = frozenset()
    """Other sources that it may repeat. The session ends when one is lost."""


def _origin(roost: Roost, tx: Transaction, run: Run) -> Conversation:
    return conversations.get(tx, run.conversation_id)


@dataclass(frozen=True)
class RunKind:
    """How one kind of run is ordered, prompted and shown.

    Its hooks run inside a transaction that may be undone and tried again, so they change nothing
    but rows. If `brief`, `on_start` or `on_end` keeps raising, the run ends with a notice.
    """

    rank: int = 0
    """Lower goes first. Chat is 0."""
    fresh: bool = False
    """Runs in a session of its own, named for the kind, instead of the conversation's."""
    streams: bool = True
    """False shows nothing until the end, and then only the last message."""
    own_tools: bool = True
    """False withholds the shell, files and MCP servers."""
    untrusted: bool = False
    """It acts on outside text. Its mode is `ask` at most, and it gets a tool that `writes` only
    if the tool names this kind."""
    needs_idle: bool = False
    time_limit: timedelta | None = None
    outputs: Callable[[Roost, Transaction, Run], Outputs] | None = None
    """Where its work will show, which decides what it may read. None is its origin."""
    result_place: Callable[[Roost, Transaction, Run], Conversation] = _origin
    """Where its answer goes, and so where a file that it makes belongs."""
    may_start: Callable[[Roost, Transaction, Run], bool] | None = None
    """Asked once its reach is known. Before it says no, it takes the run out of the queue."""
    brief: Callable[[Roost, Transaction, Run], Brief] | None = None
    """What to ask, in place of the run's `task`."""
    on_start: Callable[[Roost, Transaction, Run], None] | None = None
    on_wait: Callable[[Roost, Transaction, Run], None] | None = None
    """Called when the run has opened a card."""
    on_end: Callable[[Roost, Transaction, Run, Message | None], bool] | None = None
    """Called once, for any ending, with the reply, which it may change. False posts nothing."""
    on_undelivered: Callable[[Roost, Transaction, Run, str], None] | None = None
    """Called, with the reason, when posting the reply has been given up."""
