"""How a tool is declared, offered and called. No tool takes the caller's identity."""

from __future__ import annotations

import inspect
import json
import logging
from collections.abc import Awaitable, Callable, Collection, Iterable
from dataclasses import dataclass
from functools import cached_property
from hashlib import blake2b
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError
from pydantic.alias_generators import to_camel
from pydantic.json_schema import GenerateJsonSchema

from bot.base.refusal import FORBIDDEN, NOT_FOUND, Refusal
from bot.runtimes.protocol import ToolCall, ToolSpec
from store.database import StoreError
from store.runs import ClaimLost
from store.tables import Scope

if TYPE_CHECKING:
    from bot.kernel.job import Job

log = logging.getLogger(__name__)

Result = dict[str, Any]


class Arguments(BaseModel):
    model_config = ConfigDict(
        alias_generator=to_camel, extra="forbid", coerce_numbers_to_str=True, defer_build=True
    )


A = TypeVar("A", bound=Arguments)


class _LeanSchema(GenerateJsonSchema):
    """Every request carries these schemas, so they leave out what tells a model nothing."""

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def model_schema(self, schema: Any) -> dict[str, Any]:
        return {key: value for key, value in super().model_schema(schema).items() if key != "title"}

    def default_schema(self, schema: Any) -> dict[str, Any]:
        if schema.get("default", True) is None and schema["schema"]["type"] == "nullable":
            return self.generate_inner(schema["schema"]["schema"])
        return super().default_schema(schema)


@dataclass(frozen=True)
class Tool(Generic[A]):
    name: str
    description: str
    arguments: type[A]
    handler: Callable[[Job, A], Awaitable[Result]]
    scopes: Collection[Scope]
    kinds: Collection[str] | None
    writes: bool

    @cached_property
    def spec(self) -> ToolSpec:
        schema = self.arguments.model_json_schema(schema_generator=_LeanSchema)
        return ToolSpec(name=self.name, description=self.description, parameters=schema)

    @cached_property
    def fingerprint(self) -> str:
        return blake2b(self.spec.model_dump_json().encode(), digest_size=8).hexdigest()


AnyTool = Tool[Any]


def tool(
    arguments: type[A],
    *,
    scopes: Collection[Scope] = ("home", "private", "guest"),
    kinds: Collection[str] | None = None,
    writes: bool = False,
) -> Callable[[Callable[[Job, A], Awaitable[Result]]], Tool[A]]:
    """Declare `roost_<function's name>`, described to the model by the docstring.

    `scopes` and `kinds` of session say where it is offered. Plan mode refuses one that `writes`.
    """

    def declare(handler: Callable[[Job, A], Awaitable[Result]]) -> Tool[A]:
        description = " ".join((inspect.getdoc(handler) or "").split())
        name = f"roost_{handler.__name__}"
        return Tool(name, description, arguments, handler, scopes, kinds, writes)

    return declare


def offered(tools: Iterable[AnyTool], scope: Scope, session_kind: str) -> list[AnyTool]:
    return [t for t in tools if scope in t.scopes and (t.kinds is None or session_kind in t.kinds)]


async def call_tool(job: Job, call: ToolCall) -> str:
    try:
        result = await _call(job, call)
    except Refusal as refusal:
        result = {"error": refusal.code, "message": refusal.message}
    except (ClaimLost, StoreError):
        result = {"error": "UNAVAILABLE", "message": "Roost cannot do that now. Nothing changed."}
    except Exception:
        log.exception("Run %s: %s failed", job.run.id, call.name)
        result = {"error": "INTERNAL", "message": "The tool failed inside Roost. Tell the user."}
    return json.dumps(result, ensure_ascii=False, default=str)


async def _call(job: Job, call: ToolCall) -> Result:
    found = next((each for each in job.tools if each.name == call.name), None)
    if found is None:
        known = any(each.name == call.name for each in job.roost.features.tools)
        raise Refusal(f"{call.name} is not available here.", FORBIDDEN if known else NOT_FOUND)
    if found.writes and job.choices.mode == "plan":
        raise Refusal("Plan mode changes nothing. Put this step in the plan.", FORBIDDEN)
    try:
        arguments = found.arguments.model_validate(call.arguments)
    except ValidationError as error:
        problems = (f"{'.'.join(map(str, e['loc']))}: {e['msg']}" for e in error.errors()[:10])
        raise Refusal("; ".join(problems), "INVALID_ARGUMENTS") from None
    return await found.handler(job, arguments)
