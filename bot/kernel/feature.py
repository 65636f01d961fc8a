"""How a part of the product plugs in. `bot.app` lists the features and adds them up."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Iterable
from dataclasses import dataclass, field, fields
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from aiohttp.web import RouteDef

    from bot.kernel.agents import Agent
    from bot.kernel.call import ChatCommand, Handler
    from bot.kernel.kinds import RunKind
    from bot.kernel.posts import Renderer
    from bot.kernel.roost import Roost
    from bot.kernel.tools import AnyTool
    from platforms.content import Shortcut
    from store.database import Transaction
    from store.tables import Conversation, Run


@dataclass(frozen=True)
class Feature:
    commands: tuple[ChatCommand, ...] = ()
    actions: dict[str, Handler] = field(default_factory=dict)
    """What buttons, menus, forms and shortcuts do, by the name in `action(name, ...)`."""
    shortcuts: tuple[Shortcut, ...] = ()
    tools: tuple[AnyTool, ...] = ()
    subjects: dict[str, Renderer] = field(default_factory=dict)
    """How to render each kind of delivery."""
    kinds: dict[str, RunKind] = field(default_factory=dict)
    instructions: tuple[Callable[[Transaction, Agent, Conversation], str], ...] = ()
    """Sections of the prompt's stable part. Each must not change unless its subject does."""
    checks: tuple[Callable[[Transaction, Agent, Conversation, str], str | None], ...] = ()
    """Each gives the reason, if any, why a person must not run anything in a conversation."""
    approvers: tuple[Callable[[Transaction, Run], list[str] | None], ...] = ()
    """Each may name the people who approve a run's actions in place of the owners."""
    routes: tuple[Callable[[Roost], Iterable[RouteDef]], ...] = ()
    """Served where `[server]` is configured."""
    services: tuple[Callable[[Roost], Awaitable[None]], ...] = ()
    """Run until cancelled, in the process that holds the chat connections."""

    def __add__(self, other: Feature) -> Feature:
        pairs = {f.name: (getattr(self, f.name), getattr(other, f.name)) for f in fields(self)}
        return Feature(
            **{k: a | b if isinstance(a, dict) else a + b for k, (a, b) in pairs.items()}
        )
