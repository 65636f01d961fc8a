"""Carrying out a model's call of one of Roost's tools."""

import json
import logging

from pydantic import ValidationError

from bot.base.refusal import FORBIDDEN, NOT_FOUND, Refusal
from bot.kernel.job import Job
from bot.kernel.tools import Result
from bot.runs import cards
from bot.runtimes.protocol import ToolCall
from store.database import StoreError
from store.runs import ClaimLost

log = logging.getLogger(__name__)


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
    if found.asks and (consent := await found.asks(job, arguments)):
        await cards.obtain(job, consent)
    return await found.handler(job, arguments)
