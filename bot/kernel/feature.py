"""How a part of the product plugs in. `bot.app` builds each feature and adds them up."""

from __future__ import annotations

from collections import Counter
from collections.abc import Awaitable, Callable, Iterable, Sequence
from dataclasses import dataclass, field, fields
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from aiohttp.web import RouteDef

    from bot.kernel.agents import Agent
    from bot.kernel.attachments import FileReader
    from bot.kernel.call import Call, ChatCommand, Handler, PersonalHandler
    from bot.kernel.kinds import RunKind
    from bot.kernel.posts import Renderer
    from bot.kernel.roost import Roost
    from bot.kernel.tools import AnyTool, Situation
    from platforms.content import Button, Shortcut
    from platforms.events import Person
    from platforms.protocol import Platform
    from store.engine.transaction import Transaction
    from store.reach import Reach
    from store.tables import Conversation, Message, Reaction, Run


@dataclass(frozen=True)
class TurnFacts:
    """The turn whose text is being written."""

    agent: Agent
    conversation: Conversation
    reach: Reach
    is_first: bool
    """Its session has been told nothing yet."""
    batch: Sequence[Message]
    has_read: set[str]
    """The situation's, to which a hook adds the sources of what it tells."""


class NameClash(Exception):
    """Two features have registered one name, so one of them could never be reached."""


@dataclass(frozen=True)
class Feature:
    commands: tuple[ChatCommand, ...] = ()
    actions: dict[str, Handler] = field(default_factory=dict)
    """What buttons, menus, forms and shortcuts do, by the name in `action(name, ...)`."""
    shortcuts: tuple[Shortcut, ...] = ()
    tools: tuple[AnyTool, ...] = ()
    tool_sources: tuple[Callable[[Transaction, Situation], Iterable[AnyTool]], ...] = ()
    """Each gives the tools that are known only when a run is claimed, such as an MCP server's."""
    preparations: tuple[Callable[[Roost, Agent], Awaitable[None]], ...] = ()
    """Awaited before each try at claiming one of an agent's runs, so each must be quick."""
    subjects: dict[str, Renderer] = field(default_factory=dict)
    """How to render each kind of delivery."""
    kinds: dict[str, RunKind] = field(default_factory=dict)
    instructions: tuple[Callable[[Roost, Transaction, Situation], str], ...] = ()
    """Sections of the prompt's stable part. A session is told of each line that later changes."""
    turn_context: tuple[Callable[[Roost, Transaction, TurnFacts], str], ...] = ()
    """Sections at the top of a turn's text, for what may change. Empty when there is no news."""
    on_message: tuple[Callable[[Roost, Transaction, Conversation, Message], bool], ...] = ()
    """Each is told of a new message, other bots' too, but not of imports, edits or commands.

    It returns True if it will answer in the chat's place. A mention is answered all the same.
    """
    on_reaction: tuple[Callable[[Roost, Transaction, Message, Reaction], None], ...] = ()
    """Each is told when a person adds a reaction to a stored message, but not by catch-up."""
    personal_actions: dict[str, PersonalHandler] = field(default_factory=dict)
    """Like `actions`, but run even where no agent admits the person, as in a DM from Roost."""
    status_lines: tuple[Callable[[Call], Iterable[str]], ...] = ()
    """Lines of Markdown for `status`."""
    status_buttons: tuple[Callable[[Call], Iterable[Button]], ...] = ()
    dashboard_sections: tuple[Callable[[Call], str], ...] = ()
    """Each gives a section of the caller's private dashboard, or nothing. It must not write."""
    on_home_opened: tuple[Callable[[Roost, Platform, Person], Awaitable[None]], ...] = ()
    """Each is told when a person opens the app's own tab, where a platform has one."""
    checks: tuple[Callable[[Transaction, Agent, Conversation, str], str | None], ...] = ()
    """Each gives the reason, if any, why a person must not run anything in a conversation."""
    approvers: tuple[Callable[[Transaction, Run], list[str] | None], ...] = ()
    """Each may name the people who approve a run's actions in place of the owners."""
    searchable: tuple[Callable[[Transaction, Agent, Reach], dict[str, str]], ...] = ()
    """Each gives short Markdown documents, by name, that a search within a reach covers."""
    tasks_of: tuple[Callable[[Transaction, Agent, Reach, str], list[str]], ...] = ()
    """Each gives a line for each thing that a person has yet to do, for when they catch up."""
    file_readers: tuple[FileReader, ...] = ()
    """Each may turn a downloaded attachment into text or other files. The first that does wins."""
    problems: tuple[Callable[[Transaction, Agent], Iterable[str]], ...] = ()
    """Each gives sentences for the Health line of `status`. They do not fail `/healthz`."""
    unlisted_channel: tuple[
        Callable[[Roost, Platform, str, Person | None], Awaitable[None]], ...
    ] = ()
    """Each is told who invited the bot to, or mentioned it in, a channel that no agent has."""
    routes: tuple[Callable[[Roost], Iterable[RouteDef]], ...] = ()
    """HTTP routes, which are served where `[server]` is configured."""
    services: dict[str, Callable[[Roost], Awaitable[None]]] = field(default_factory=dict)
    """Background work in the process that holds the chat connections.

    A service that raises is started again, and its name, such as "the note's mirrors", is what
    health and `status` call it meanwhile. One that returns is finished.
    """

    def __add__(self, other: Feature) -> Feature:
        """Both features as one. Raises `NameClash` if they share a name."""
        counts = Counter([*self._names(), *other._names()])
        if clashes := [name for name, count in counts.items() if count > 1]:
            raise NameClash(f"Two features register the {' and the '.join(clashes)}. Rename one.")
        joined: dict[str, Any] = {}
        for part in fields(self):
            ours, theirs = getattr(self, part.name), getattr(other, part.name)
            joined[part.name] = ours | theirs if isinstance(ours, dict) else ours + theirs
        return Feature(**joined)

    def _names(self) -> list[str]:
        return [
            *(f"command /{each.spec.group} {each.spec.name}" for each in self.commands),
            *(f"action {name}" for name in (*self.actions, *self.personal_actions)),
            *(f"tool {each.name}" for each in self.tools),
            *(f"subject {name}" for name in self.subjects),
            *(f"kind of run {name}" for name in self.kinds),
            *(f"service {name}" for name in self.services),
        ]
