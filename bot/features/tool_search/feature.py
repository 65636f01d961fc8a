"""Registers `roost_find_tools` and `roost_use_tool`."""

import json
import re
from typing import Any

from pydantic import Field, field_validator

from bot.base.refusal import Refusal
from bot.config import Config
from bot.kernel.feature import Feature
from bot.kernel.job import Job
from bot.kernel.tools import FIND_TOOLS, PREFIX, USE_TOOL, Arguments, Result, Situation, tool
from bot.runs.tool_calls import call_by_name
from bot.runtimes.protocol import ToolSpec
from bot.runtimes.schemas import without_references
from store.run_kinds import REFLECTION

MAX_FOUND = 5
STEM = 5
"""Words match on so many first letters, so that "reminders" finds "remind"."""


def build(config: Config) -> Feature:
    return Feature(tools=(find_tools, use_tool))


def _has_many_tools(situation: Situation) -> bool:
    """A reflection has so few that all are listed."""
    return situation.session_kind != REFLECTION


class Search(Arguments):
    query: str = Field("", max_length=500)


@tool(Search, when=_has_many_tools, listed=True)
async def find_tools(job: Job, search: Search) -> Result:
    """Only if no tool here fits: look up more by name or purpose, with their arguments."""
    specs = [each.spec for each in job.tools if each.name not in (FIND_TOOLS, USE_TOOL)]
    matches = [spec for spec in specs if _score(spec, search.query)]
    named = {PREFIX + word.removeprefix(PREFIX) for word in re.findall(r"\w+_\w+", search.query)}
    matches = [spec for spec in matches if spec.name in named] or matches
    matches.sort(key=lambda spec: _score(spec, search.query), reverse=True)
    result: Result = {"tools": [_described(spec) for spec in matches[:MAX_FOUND]]}
    if not matches:
        result["names"] = [spec.name for spec in specs]
    elif len(matches) > MAX_FOUND:
        result["alsoMatching"] = [spec.name for spec in matches[MAX_FOUND:]]
    return result


def _described(spec: ToolSpec) -> Result:
    """Gemini refuses a result that has a `$ref`, and small models do not follow one."""
    return spec.model_dump() | {"parameters": without_references(spec.parameters)}


def _score(spec: ToolSpec, query: str) -> int:
    """How well a tool fits: its whole name counts most, then words of it, then its description."""
    wanted = _stems(query) - {"roost", "mcp"}
    named = spec.name in re.findall(r"[\w-]+", query)
    in_name = wanted & _stems(spec.name)
    in_description = {stem for stem in wanted & _stems(spec.description) if len(stem) > 3}
    return 100 * named + 3 * len(in_name) + len(in_description)


def _stems(text: str) -> set[str]:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", text)
    return {word.removesuffix("s")[:STEM] for word in re.findall(r"[^\W_]+", spaced.casefold())}


class Use(Arguments):
    name: str = Field(max_length=200)
    arguments: dict[str, Any] = Field(default_factory=dict)

    @field_validator("arguments", mode="before")
    @classmethod
    def _parse_text(cls, given: Any) -> Any:
        """Take JSON text too, since some models write a nested object as a string."""
        return json.loads(given or "{}") if isinstance(given, str) else given


@tool(Use, when=_has_many_tools, listed=True)
async def use_tool(job: Job, use: Use) -> Result | str:
    """Call one of your other tools."""
    if USE_TOOL.endswith(use.name):
        raise Refusal("Name the tool that you want to call.", "INVALID_ARGUMENTS")
    return await call_by_name(job, use.name, use.arguments)
