"""`Job`: a run that is being executed, as its tools see it."""

import asyncio
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Concatenate, ParamSpec, TypeVar

from bot.kernel import attachments
from bot.kernel.access.reach import Outputs
from bot.kernel.agents import Agent
from bot.kernel.choices import CODING_RUNTIMES, Choices
from bot.kernel.kinds import RunKind
from bot.kernel.roost import Roost
from bot.kernel.tools import AnyTool, Situation
from bot.runtimes import protocol
from bot.runtimes.protocol import Runtime, Turn
from platforms.content import Button
from store import messages, runs, sessions, taking_back, workspaces
from store.engine.transaction import Transaction
from store.reach import OUTSIDE, Reach, is_name_only
from store.tables import Attachment, Card, Conversation, Run

P = ParamSpec("P")
T = TypeVar("T")


@dataclass(frozen=True)
class PromptContents:
    """What went into a turn's prompt, to be recorded once the turn has started."""

    messages: set[int]
    files: Sequence[Attachment]
    corrected: Sequence[int]
    """The messages whose edits it tells the session of."""
    newest_message: int
    instructions: str
    """The instructions as they now stand, which the session has been told in full or as changes."""
    written: str = ""
    """The reply so far, of a run that goes on from a safe point."""


@dataclass(frozen=True)
class Showing:
    """A card that is yet to be shown."""

    card: Card
    digest: str
    """The same for every card that asks the same thing."""
    also: Sequence[str] = ()
    """Who may decide it, besides the usual people."""


@dataclass
class Job:
    """A run that has been claimed.

    Its rows are as they were at the claim. `write` gives the run as it now stands.
    """

    roost: Roost
    agent: Agent
    conversation: Conversation
    run: Run
    choices: Choices
    outputs: Outputs
    situation: Situation
    """Its reach is kept current, by `bot/runs/reach_check.py`."""
    tools: Sequence[AnyTool]
    """All that it may call, listed or not."""
    turn: Turn
    contents: PromptContents
    show_progress: Callable[[], None] = lambda: None
    """A slow tool calls this to keep the run from timing out. The execution sets it."""

    count_usage: Callable[[protocol.Usage], None] = lambda usage: None
    """A tool calls this with tokens that it spent, to count them as the run's. Set likewise."""

    is_lost: bool = False
    """Something that the run has read is deleted, or out of its reach."""

    has_had: set[str] = field(default_factory=set)
    """The sources that its reach has lost since the claim."""

    checking_reach: asyncio.Lock = field(default_factory=asyncio.Lock)
    """Held while its reach is worked out again, so that nothing goes on with the old one."""

    is_reach_outdated: bool = False
    """Someone's access has changed since its reach was worked out. The execution sets it."""

    cards: dict[str, str] = field(default_factory=dict)
    """The IDs of the cards that its current call has had decided, each under its digest."""

    park_on: Callable[[Showing], None] | None = None
    """Has the run parked until a card is decided. The execution sets it, if the run can be."""

    @property
    def reach(self) -> Reach:
        """What it may read now."""
        return self.situation.reach

    @property
    def kind(self) -> RunKind:
        return self.roost.features.kinds[self.run.kind]

    @property
    def runtime(self) -> Runtime:
        return self.roost.runtimes.get(self.agent.key, self.choices.runtime, self.choices.machine)

    async def write(
        self,
        work: Callable[Concatenate[Transaction, Run, P], T],
        *args: P.args,
        **kwargs: P.kwargs,
    ) -> T:
        """Commit `work(tx, run, ...)`, or raise `ClaimLost` if the run is no longer this job's."""
        return await self.roost.db.write(
            lambda tx: work(tx, runs.held(tx, self.run), *args, **kwargs)
        )

    async def save(
        self,
        work: Callable[Concatenate[Transaction, Run, P], T],
        *args: P.args,
        **kwargs: P.kwargs,
    ) -> T:
        """Like `write`, for the run's own progress. Workers save different agents' side by side."""
        return await self.roost.db.write_for(
            self.agent.id, lambda tx: work(tx, runs.held(tx, self.run), *args, **kwargs)
        )

    async def load(self, files: Sequence[Attachment]) -> tuple[protocol.Attachment, ...]:
        """What the runtime gets of these files. One that can open any file gets the originals."""
        if files:
            self.situation.has_read.add(OUTSIDE)
        originals = self.turn.own_tools and self.choices.runtime in CODING_RUNTIMES
        return await attachments.load(self.roost.config.data_dir, files, originals=originals)

    def saw(self, tx: Transaction, message_ids: Sequence[int] | set[int]) -> None:
        """Record that the run's session has read these messages."""
        since = self.run.claimed_at or tx.now
        if not taking_back.record_reading(tx, self.turn.session_id, message_ids, since):
            self.is_lost = True
        # A message from beyond its reach is text that was handed over, such as a delegated task.
        within = self.reach.sources | self.has_had | {OUTSIDE}
        self.read_from(tx, messages.sources_of(tx, message_ids) & within)

    def has_read_outside_text(self, tx: Transaction) -> bool:
        """Whether its session may hold words that no member wrote, which could steer the model."""
        has_own_tools = self.turn.own_tools and self.choices.runtime in CODING_RUNTIMES
        stored = sessions.get(tx, self.turn.session_id).has_read
        return has_own_tools or OUTSIDE in (*stored, *self.situation.has_read)

    def read_from(self, tx: Transaction, sources: Iterable[str]) -> None:
        """Record that the session has been given something of these sources. `saw` does so too."""
        session = sessions.get(tx, self.turn.session_id)
        if not (news := set(sources).difference(session.has_read)):
            return
        session.has_read = sorted(news.union(session.has_read))
        keeps_state = self.choices.runtime in CODING_RUNTIMES or self.agent.config.mcp_servers
        if self.turn.own_tools and keeps_state:
            # A channel's name is no reason to take a workspace's files away.
            kept = {each for each in news if not is_name_only(each)}
            workspaces.record_reading(tx, self.conversation, self.turn.workspace.audience, kept)


def add_postscript(run: Run, line: str, *buttons: Button) -> None:
    """Put a line of Markdown, with its buttons, under the run's reply."""
    entry = {"line": line, "buttons": [[button.label, button.action] for button in buttons]}
    run.postscripts = [*run.postscripts, entry]
