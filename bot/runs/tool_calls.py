"""The one gate for a model's calls of Roost's tools: check, ask whoever must agree, then act."""

import json
import logging
from contextlib import suppress
from typing import Any

from pydantic import ValidationError

from bot.base.refusal import FORBIDDEN, NOT_FOUND, Refusal
from bot.kernel.job import Job
from bot.kernel.tools import FIND_TOOLS, PREFIX, USE_TOOL, AnyTool, Consent, Outdated, Paged, Result
from bot.runs import cards, reach_check, refused_changes
from bot.runtimes.protocol import ToolCall
from store.engine.database import StoreError
from store.reach import OUTSIDE
from store.runs import ClaimLost

log = logging.getLogger(__name__)

OWN_WORDS = (
    *(FIND_TOOLS, USE_TOOL),
    *("roost_read_soul", "roost_read_help", "roost_ask", "roost_react_to_message"),
)
"""Tools that give only Roost's or the team's words. Any other that reads may bring outside text."""
PAGING = {"offset", "after"}
"""Where a model puts a message's ID or the like, when it only wants to read."""
FIRST_PAGE = "This is the first page. Only `offset`, as a page's `more` gives it, reads on."


async def call_tool(job: Job, call: ToolCall) -> str:
    """Give the result as text. A refusal or a fault is a result too."""
    try:
        result = await call_by_name(job, call.name, call.arguments)
    except Refusal as refusal:
        result = {"error": refusal.code, "message": refusal.message}
    except (ClaimLost, StoreError):
        result = {"error": "UNAVAILABLE", "message": "Roost cannot do that now. Nothing changed."}
    except Exception:
        log.exception("Run %s: %s failed", job.run.id, call.name)
        result = {"error": "INTERNAL", "message": "The tool failed inside Roost. Tell the user."}
    if isinstance(result, str):
        return result
    return json.dumps(result, ensure_ascii=False, default=str)


async def call_by_name(job: Job, name: str, given: dict[str, Any]) -> Result | str:
    """Check and run any tool that the run may use, listed or not. Raises `Refusal`."""
    names = (name, PREFIX + name)
    own = next((each for each in job.roost.features.tools if each.name in names), None)
    if not own or not own.writes:
        return await _call(job, name, given)
    try:
        result = await _call(job, name, given)
    except Refusal as refusal:
        await refused_changes.note_refusal(job, own, given, refusal)
        raise
    await refused_changes.note_success(job, own, given)
    return result


async def _call(job: Job, name: str, given: dict[str, Any]) -> Result | str:
    names = (name, PREFIX + name)
    found = next((each for each in job.tools if each.name in names), None)
    if found is None:
        known = any(each.name in names for each in job.roost.features.tools)
        raise Refusal(f"{name} is not available here.", FORBIDDEN if known else NOT_FOUND)
    if found.writes and job.choices.mode == "plan":
        raise Refusal("Plan mode changes nothing. Put this step in the plan.", FORBIDDEN)
    try:
        arguments = found.arguments.model_validate(given)
    except ValidationError as error:
        wrong = {each["loc"][0] for each in error.errors() if each["loc"]}
        if issubclass(found.arguments, Paged) and wrong and wrong <= PAGING:
            page = await _call(job, name, {key: given[key] for key in given.keys() - PAGING})
            return {"remark": FIRST_PAGE, **page} if isinstance(page, dict) else page
        problems = [f"{'.'.join(map(str, e['loc']))}: {e['msg']}" for e in error.errors()[:10]]
        # The model may never have been shown an unlisted tool's arguments.
        takes = ", ".join(found.spec.parameters.get("properties", ())) or "no arguments"
        message = f"{'; '.join(problems)}. {found.name} takes {takes}."
        raise Refusal(message, "INVALID_ARGUMENTS") from None
    agreed: list[Consent] = []
    while True:
        await _require_reach(job, found)
        prepared = await found.prepare(job, arguments) if found.prepare else arguments
        for asks in found.asks:
            if (consent := await asks(job, prepared)) and consent not in agreed:
                await cards.obtain(job, consent)
                agreed.append(consent)
        if found.asks:
            await cards.require_none_declined(job)
        await _require_reach(job, found)
        if not found.name.startswith(PREFIX) or not (found.writes or found.name in OWN_WORDS):
            job.situation.has_read.add(OUTSIDE)
        with suppress(Outdated):
            return await found.handler(job, prepared)


async def _require_reach(job: Job, tool: AnyTool) -> None:
    """Check again that a tool is offered, since a run can wait on a card for days."""
    await reach_check.keep_current(job)
    if job.is_lost or not tool.is_offered(job.situation):
        raise Refusal(f"{tool.name} is not available here.", FORBIDDEN)
