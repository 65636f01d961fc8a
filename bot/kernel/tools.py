"""How a tool is declared: its arguments, where it is offered and when it must ask first.

No tool takes the caller's identity as an argument. That comes from the `Job`.
"""

from __future__ import annotations

import inspect
from collections.abc import Awaitable, Callable, Collection, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any, Generic, Literal, TypeVar

from pydantic import BaseModel, ConfigDict, Field
from pydantic.alias_generators import to_camel
from pydantic.json_schema import GenerateJsonSchema

from bot.runtimes.protocol import ToolSpec
from store.reach import Reach
from store.tables import Conversation, Message

if TYPE_CHECKING:
    from bot.kernel.agents import Agent
    from bot.kernel.choices import Choices
    from bot.kernel.job import Job

Result = dict[str, Any]
"""What a tool returns, to be sent as JSON. It may return plain text instead."""

PREFIX = "roost_"
FIND_TOOLS = "roost_find_tools"
USE_TOOL = "roost_use_tool"


class Arguments(BaseModel):
    """The base of every tool's arguments. The model spells them in camelCase."""

    model_config = ConfigDict(
        alias_generator=to_camel, extra="forbid", coerce_numbers_to_str=True, defer_build=True
    )


class Paged(Arguments):
    """The arguments of a tool that gives something long one page at a time."""

    offset: int = Field(0, ge=0)
    """Where to read on, as the page before said. Anything else gives the first page."""


P = TypeVar("P")
"""What a tool's handler takes: its arguments, or what was prepared from them."""


@dataclass(frozen=True)
class Situation:
    """What is known of a run when its tools are chosen."""

    agent: Agent
    conversation: Conversation
    choices: Choices
    session_kind: str
    """The run's kind if it has a session of its own, and otherwise that of a chat."""
    reach: Reach
    has_read: set[str] = field(default_factory=set)
    """Whatever writes the prompt adds each source that it quotes, other than for messages."""
    batch: Sequence[Message] = ()
    """The messages that its turn answers."""
    asides: list[str] = field(default_factory=list)
    """Whatever writes the instructions adds here what is for this turn alone, and not cached."""


def has_note(situation: Situation) -> bool:
    return situation.reach.has_note


def at_home(situation: Situation) -> bool:
    return situation.conversation.scope == "home"


@dataclass(frozen=True)
class Consent:
    """What someone must agree to, on a card, before a tool runs."""

    title: str
    details: str
    """Exactly what would happen, as plain text."""
    of: Literal["approvers", "requester"] | tuple[str, ...] = "approvers"
    """Who decides: those who approve the run's actions, whoever asked, or these people or roles."""
    if_declined: str = "That was not approved, so nothing was done."
    """What the model is told when they do not agree."""
    always: str | None = None
    """The action of an **Always allow** button, if it has one. Its argument is the card's ID."""
    note: str = ""
    """Markdown to show under the details, such as what agreeing leads to."""
    step: tuple[str, str] | None = None
    """The label and action of a button in place of **Approve**. Its feature closes the card."""
    drifts: str = ""
    """Words in the details that depend on when they were looked up, such as what "in 20m" comes
    to. A call is looked up again after its wait, and is asked again if anything else differs."""


Asks = Callable[["Job", P], Awaitable[Consent | None]]
"""Names the consent that a call needs, if any, or raises a `Refusal`. It changes nothing."""


@dataclass(frozen=True)
class Prepared(Generic[P]):
    """Arguments that are looked up once, so that what a card shows is what the handler gets."""

    arguments: type[Arguments]
    by: Callable[[Job, Any], Awaitable[P]]
    """Finds what they name, or raises a `Refusal`. It changes nothing that anyone can see."""


class Outdated(Exception):
    """What a handler was given no longer holds, and it has done nothing. The call starts over."""


class _LeanSchema(GenerateJsonSchema):
    """Leaves out limits, titles and empty defaults, which cost every request.

    Some servers cannot build a grammar from a long `maxLength`. Limits are checked on arrival.
    """

    def update_with_validations(self, json_schema: Any, core_schema: Any, mapping: Any) -> None:
        pass

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def model_schema(self, schema: Any) -> dict[str, Any]:
        left_out = ("title", "description", "additionalProperties")
        whole = super().model_schema(schema)
        return {key: value for key, value in whole.items() if key not in left_out}

    def default_schema(self, schema: Any) -> dict[str, Any]:
        if schema.get("default", True) is None and schema["schema"]["type"] == "nullable":
            # `SkipJsonSchema` and the like are noted on the wrapper that is being taken off.
            notes = {"metadata": found} if (found := schema["schema"].get("metadata")) else {}
            return self.generate_inner(schema["schema"]["schema"] | notes)
        if not schema.get("default"):
            return self.generate_inner(schema["schema"])
        return super().default_schema(schema)


@dataclass(frozen=True)
class Tool(Generic[P]):
    """One of Roost's tools. `tool` declares one, and explains the fields."""

    name: str
    description: str
    arguments: type[Arguments]
    prepare: Callable[[Job, Any], Awaitable[P]] | None
    handler: Callable[[Job, P], Awaitable[Result | str]]
    kinds: Collection[str] | None
    when: Callable[[Situation], bool] | None
    asks: tuple[Asks[P], ...]
    writes: bool
    listed: bool | Callable[[Situation], bool]

    @cached_property
    def spec(self) -> ToolSpec:
        schema = self.arguments.model_json_schema(schema_generator=_LeanSchema)
        return ToolSpec(name=self.name, description=self.description, parameters=schema)

    def is_listed(self, situation: Situation) -> bool:
        return self.listed(situation) if callable(self.listed) else self.listed

    def is_offered(self, situation: Situation) -> bool:
        return (self.kinds is None or situation.session_kind in self.kinds) and (
            self.when is None or self.when(situation)
        )


AnyTool = Tool[Any]


def tool(
    takes: type[P] | Prepared[P],
    *,
    kinds: Collection[str] | None = None,
    when: Callable[[Situation], bool] | None = None,
    asks: Asks[P] | tuple[Asks[P], ...] = (),
    writes: bool = False,
    listed: bool | Callable[[Situation], bool] = False,
) -> Callable[[Callable[[Job, P], Awaitable[Result | str]]], Tool[P]]:
    """Declare `roost_<function's name>`, described to the model by the docstring.

    It is offered in these `kinds` of session, and there only `when` that holds.
    The handler runs only once each `Consent` that `asks` names has been given, in order. Plan mode
    refuses a tool that `writes`. Only everyday tools are `listed` in each request. The rest are
    named in one line, and the model looks them up.
    """

    arguments, prepare = (
        (takes.arguments, takes.by) if isinstance(takes, Prepared) else (takes, None)
    )
    assert issubclass(arguments, Arguments)
    steps = asks if isinstance(asks, tuple) else (asks,)

    def declare(handler: Callable[[Job, P], Awaitable[Result | str]]) -> Tool[P]:
        description = " ".join((inspect.getdoc(handler) or "").split())
        name = PREFIX + handler.__name__
        return Tool(
            name,
            description,
            arguments,
            prepare,
            handler,
            kinds,
            when,
            steps,
            writes,
            listed,
        )

    return declare
