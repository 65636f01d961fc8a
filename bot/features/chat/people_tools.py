"""Tools that wait for a person."""

from typing import Annotated

from pydantic import Field

from bot.base.refusal import Refusal
from bot.kernel.job import Job
from bot.kernel.tools import Arguments, Result, tool
from bot.runs import cards
from store.run_kinds import AUTOMATION, CHAT, DELEGATION, TRIGGER

NOT_REFLECTING = (CHAT, AUTOMATION, DELEGATION, TRIGGER)


class Request(Arguments):
    title: str = Field(min_length=1, max_length=200)
    details: str = Field(max_length=100_000)


@tool(Request, kinds=NOT_REFLECTING)
async def request_approval(job: Job, request: Request) -> Result:
    """Ask an owner before an action with consequences, and wait. `details` is exactly what you
    would do. Act only if approved."""
    card = await cards.approve(job, request.title, request.details)
    return {"approved": card.state == "approved", "verdict": card.verdict}


class Question(Arguments):
    question: str = Field(min_length=1, max_length=2_000)
    options: list[Annotated[str, Field(min_length=1, max_length=200)]] = Field(
        default_factory=list, max_length=cards.MAX_OPTIONS
    )


@tool(Question, kinds=NOT_REFLECTING)
async def ask(job: Job, asked: Question) -> Result:
    """Ask the user something that you need in order to go on, and wait for the answer."""
    if (reply := await cards.ask(job, asked.question, asked.options, parks=True)) is None:
        raise Refusal("Nobody answered. Do not guess: say what you need.", "UNANSWERED")
    return {"answer": reply}
