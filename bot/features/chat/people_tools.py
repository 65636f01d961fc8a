"""Tools that wait for a person, or hand them a file."""

from pathlib import PureWindowsPath
from typing import Annotated

from pydantic import Field

from bot.base.refusal import FORBIDDEN, Refusal
from bot.kernel import posts
from bot.kernel.job import Job
from bot.kernel.tools import Arguments, Result, tool
from bot.runs import cards
from bot.runtimes.protocol import RuntimeFailure
from platforms.content import Post, Upload
from platforms.registry import spec_of
from store import conversations
from store.engine.database import Transaction
from store.run_kinds import AUTOMATION, CHAT, DELEGATION, TRIGGER
from store.tables import Run

MAX_ARTIFACT = 20_000_000
MAX_NAME = 200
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
    if (reply := await cards.ask(job, asked.question, asked.options)) is None:
        raise Refusal("Nobody answered. Do not guess: say what you need.", "UNANSWERED")
    return {"answer": reply}


class Artifact(Arguments):
    path: str = Field(min_length=1, max_length=1_000)
    name: str | None = Field(None, max_length=MAX_NAME)
    content: str | None = None


@tool(Artifact, kinds=NOT_REFLECTING)
async def publish_artifact(job: Job, artifact: Artifact) -> Result:
    """Post a file from your workspace in this conversation. With `content`, post that text as a
    file named `path` instead."""
    limit = min(MAX_ARTIFACT, spec_of(job.conversation.platform).limits.upload_bytes)
    if artifact.content:
        data = artifact.content.encode(errors="replace")
    elif not job.turn.own_tools:
        raise Refusal("You have no files here. Give the text as `content`.", FORBIDDEN)
    else:
        try:
            data = await job.runtime.read_file(job.turn.workspace, artifact.path, limit)
        except RuntimeFailure as error:
            raise Refusal(str(error)) from None
    if not data:
        raise Refusal("That file is empty, and a file here must have at least one byte.")
    if len(data) > limit:
        raise Refusal(f"That is too large: a file here may have at most {limit:,} bytes.")
    name = _file_name(artifact.name or artifact.path)

    def post(tx: Transaction, run: Run) -> None:
        origin = conversations.get(tx, run.conversation_id)
        posts.show(tx, origin, Post(file=Upload(name, data)))

    await job.write(post)
    return {"published": name, "bytes": len(data)}


def _file_name(path: str) -> str:
    """A path's last part, on one line. A long name keeps its end, for the extension."""
    name = "".join(filter(str.isprintable, " ".join(PureWindowsPath(path).name.split())))
    return name[-MAX_NAME:] if name.strip(". ") else "file"
