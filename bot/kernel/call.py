"""What a command or a button is given, and how one is declared."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime
from functools import partial
from typing import TYPE_CHECKING, Self, TypeVar

from pydantic import BaseModel

from bot.base.refusal import FORBIDDEN, Refusal
from bot.base.wording import literal
from bot.kernel.access.reach import reach_of
from bot.kernel.agents import Agent, Caller
from platforms import events
from platforms.content import Button, Command, Option, Post, Private, Response
from platforms.ids import PersonId
from platforms.protocol import Platform
from platforms.registry import spec_of
from store import conversations, runs
from store.engine.transaction import Transaction
from store.reach import Reach
from store.tables import Conversation, Run

if TYPE_CHECKING:
    from bot.config import Config
    from bot.kernel.needs import Need
    from bot.kernel.roost import Roost

T = TypeVar("T")

EXPIRED = "That has expired, so nothing was done."


@dataclass(frozen=True)
class Call:
    """One use of a command or control by someone whom the agent admits here.

    The handler runs inside `tx`, once. What it returns is shown after the commit.
    """

    roost: Roost
    tx: Transaction
    agent: Agent
    conversation: Conversation
    caller: Caller
    at: datetime
    """When it was asked. A late command must not act on a run or card that is newer than this."""
    text: str = ""
    """What follows a command's name, or the arguments that an action was made with."""
    public: bool = False
    """True for a text command, whose answer everyone in the conversation sees."""
    value: str = ""
    """The option picked from a menu."""
    values: Mapping[str, str] = field(default_factory=dict)
    """A submitted form."""
    files: tuple[events.File, ...] = ()
    mentioned: tuple[str, ...] = ()
    """The platform's IDs for the people whom a command's text mentions."""
    message: events.ChatMessage | None = None
    """The message that a shortcut was used on."""
    link: str = ""
    """The link of a text command's message."""
    reachable: tuple[Agent, ...] = ()
    """Every agent that admits the caller here. Only a DM has more than one."""
    approved: str = ""
    """What an editor has approved for this very call, which its caller could not make alone."""
    confirmed: bool = False
    """Its caller has seen the exact text, and agreed that it may go to a wider place."""
    reaches: tuple[Reach, ...] = ()
    """`place_reach` and `own_reach`, which are worked out if left out."""

    def __post_init__(self) -> None:
        if not self.reaches:
            here = self.conversation
            shared = own = reach_of(self.tx, self.agent, here)
            if here.setting != "dm":
                dms = conversations.dm_audiences(self.tx, self.agent.id, self.caller.id)
                own = reach_of(self.tx, self.agent, self.caller.id).including(*dms)
            if here.setting == "private_thread":
                own = own.including(here.audience)
            object.__setattr__(self, "reaches", (shared, own))

    @property
    def platform(self) -> Platform:
        return self.roost.platforms[self.conversation.platform]

    @property
    def reach(self) -> Reach:
        """What the answer may show. Anything that is posted for others needs their reach."""
        return self.place_reach if self.public else self.own_reach

    @property
    def place_reach(self) -> Reach:
        """What everyone in the conversation may read."""
        return self.reaches[0]

    @property
    def own_reach(self) -> Reach:
        """What the caller may read."""
        return self.reaches[1]

    def typed(self, command: str) -> str:
        """A text command as Markdown, with the configured prefix."""
        return f"`{self.roost.config.command_prefix}{command}`"

    def slash(self, name: str, argument: str = "", *, group: str = "roost") -> str:
        """A slash command as Markdown, as it must be typed on the caller's platform."""
        specs = [each.spec for each in self.roost.features.commands]
        spec = next(each for each in specs if (each.group, each.name) == (group, name))
        form = spec_of(self.conversation.platform).slash_form(spec, specs)
        return f"`{form} {argument}`" if argument else f"`{form}`"

    def require_owner(self, to_do: str) -> None:
        if not self.caller.owner:
            raise Refusal(f"Only an owner of {self.agent.name} can {to_do}.", FORBIDDEN)

    def owned_agent(self, agent_id: str, to_do: str) -> Agent:
        """The agent that an owner's control names, which in a DM need not be the one called."""
        if agent_id not in self.roost.agents:
            raise Refusal(EXPIRED)
        agent = self.roost.agents[agent_id]
        if not self.caller.among(agent.owners):
            raise Refusal(f"Only an owner of {literal(agent.name)} can {to_do}.", FORBIDDEN)
        return agent

    def require_alone(self, command: str) -> None:
        """Refuse any words after the command, where ignoring them would do the wrong thing."""
        if self.text:
            raise Refusal(f"`{command}` takes no other words, so nothing was done. Send it alone.")

    def can_see(self, conversation_id: str) -> bool:
        other = conversations.get(self.tx, conversation_id)
        is_here = other.audience == self.conversation.audience
        return other.agent_id == self.agent.id and (is_here or self.reach.covers(other))

    def run(self, id: str) -> Run:
        """The run that a button names. One that the caller may not see counts as expired."""
        run = runs.find(self.tx, id)
        if not run or not self.can_see(run.conversation_id):
            raise Refusal(EXPIRED)
        return run


class KeptInput(BaseModel):
    """What a call was given, stored so that it can be made again once someone has agreed."""

    text: str
    value: str
    values: dict[str, str]
    files: tuple[events.File, ...]
    mentioned: tuple[str, ...]
    message: events.ChatMessage | None

    @classmethod
    def of(cls, call: Call, **more: object) -> Self:
        given = {name: getattr(call, name) for name in KeptInput.model_fields}
        return cls.model_validate(given | more)

    def given_to(self, call: Call) -> Call:
        return replace(call, **{name: getattr(self, name) for name in KeptInput.model_fields})


Handler = Callable[[Call], Response]
PersonalHandler = Callable[["Roost", Transaction, PersonId, str, Mapping[str, str]], Response]
"""Gets the person, whom it must check itself, the action's arguments, and a form's values."""


@dataclass(frozen=True)
class ChatCommand:
    spec: Command
    handler: Handler
    suggest: Callable[[Call], Iterable[Option]] | None = None
    """Every choice for the argument. They are narrowed to what has been typed."""
    needs: tuple[Need, ...] = ()

    def why_not(self, call: Call) -> str | None:
        """Why it is of no use to this caller here. None if it is."""
        return next(filter(None, (need.why_not(call) for need in self.needs)), None)

    def under(self, config: Config) -> ChatCommand:
        """The command, marked with whether this config's menus offer it."""
        offered = all(need.is_set_up(config) for need in self.needs)
        return replace(self, spec=replace(self.spec, offered=offered))


def command(
    name: str,
    description: str,
    argument: str = "",
    *,
    group: str = "roost",
    required: bool = False,
    takes_file: bool = False,
    secondary: bool = False,
    everyday: bool = False,
    needs: tuple[Need, ...] = (),
    suggest: Callable[[Call], Iterable[Option]] | None = None,
) -> Callable[[Handler], ChatCommand]:
    """Declare `/group name ARGUMENT`, which also works as a text command."""
    spec = Command(
        group, name, description, argument, required, bool(suggest), takes_file, secondary, everyday
    )

    def guarded(function: Callable[[Call], T], call: Call) -> T:
        for need in needs:
            if need.refuses and (reason := need.why_not(call)):
                raise Refusal(reason, FORBIDDEN)
        return function(call)

    choices = partial(guarded, suggest) if suggest else None
    return lambda handler: ChatCommand(spec, partial(guarded, handler), choices, needs)


def action(name: str, *arguments: object) -> str:
    """The key for a control. Its handler gets the arguments, joined by colons, as `text`."""
    return ":".join([name, *map(str, arguments)])


def answer(text: str, *buttons: Button) -> Private:
    """Answer the caller: in private, or in place for a text command."""
    return Private(Post(text, buttons=buttons))
