"""`roost_publish_artifact`: the agent hands over a file, from its workspace or made from text."""

from collections.abc import Callable
from functools import partial
from pathlib import PureWindowsPath

from pydantic import Field

from bot.base import sandbox
from bot.base.documents import kinds
from bot.base.documents.writing import slides, word
from bot.base.refusal import FORBIDDEN, Refusal
from bot.base.wording import excerpt, listed
from bot.features.documents.tables import tools as tables
from bot.features.documents.tables import writing as sheets
from bot.kernel import posts
from bot.kernel.job import Job
from bot.kernel.tools import Arguments, Result, tool
from bot.runs import remarks
from bot.runtimes.protocol import RuntimeFailure
from platforms.content import Post, Upload
from platforms.registry import spec_of
from store.engine.transaction import Transaction
from store.features import knowledge
from store.run_kinds import AUTOMATION, CHAT, DELEGATION, TRIGGER
from store.tables import Run

MAX_BYTES = 20_000_000
MAX_NAME = 200
WRITING_SECONDS = 60
WRITERS: dict[str, Callable[[str], bytes]] = {
    ".docx": word.write,
    ".pptx": slides.write,
    **{suffix: partial(sheets.from_text, suffix=suffix) for suffix in sheets.SUFFIXES},
}
"""What makes each format from Markdown, in a child process."""
LAID_OUT = (".docx", ".doc", ".odt", ".rtf", ".pdf", ".pptx", ".ppt", ".odp")
"""Originals whose layout a person might expect a revision to keep."""
NEW_FILE = "is a new file, made from text. It has none of the original's layout or pictures."


class Artifact(Arguments):
    path: str = Field(min_length=1, max_length=1_000)
    name: str | None = Field(None, max_length=MAX_NAME)
    content: str | None = None
    sql: str | None = Field(None, max_length=20_000)


@tool(Artifact, kinds=(CHAT, AUTOMATION, DELEGATION, TRIGGER))
async def publish_artifact(job: Job, artifact: Artifact) -> Result:
    """Post a file from your workspace in this conversation. With `content`, make the file `path`
    instead: a text file, or from Markdown a .docx, a .pptx (a slide for each heading, and
    speaker's notes after "Notes:"), or an .xlsx or .csv (its tables; no formulas). With `sql`,
    make an .xlsx or .csv of a roost_query_data query."""
    limit = min(MAX_BYTES, spec_of(job.conversation.platform).limits.upload_bytes)
    name = _file_name(artifact)
    about: Result = {}
    if artifact.sql:
        if artifact.content or _suffix(name) not in sheets.SUFFIXES:
            raise Refusal("`sql` makes an .xlsx or a .csv file, and takes no `content`.")
        title = job.roost.redact(PureWindowsPath(name).stem)
        data, about = await tables.file_of(job, artifact.sql, title, _suffix(name))
    elif artifact.content:
        data = await _make(job, name, artifact.content)
    else:
        data = await _from_workspace(job, artifact.path, name, limit)
    if len(data) > limit:
        raise Refusal(f"That is too large: a file here may have at most {limit:,} bytes.")
    is_made = bool(artifact.content) and _suffix(name) in LAID_OUT
    is_revision = is_made and await job.roost.db.read(_has_original, job, name)

    def post(tx: Transaction, run: Run) -> None:
        posts.show(tx, job.kind.result_place(job.roost, tx, run), Post(file=Upload(name, data)))
        if is_revision:
            remarks.add(run, f"{excerpt(name)} {NEW_FILE}")

    await job.write(post)
    result: Result = {"published": name, "bytes": len(data), **about}
    if is_made and "![" in (artifact.content or ""):
        result["leftOut"] = "Pictures cannot be put in. Each is named in brackets."
    return result | {"toldTheUser": f"It {NEW_FILE}"} if is_revision else result


async def _make(job: Job, name: str, content: str) -> bytes:
    suffix = _suffix(name)
    if suffix not in WRITERS:
        if kinds.is_binary_format(suffix):
            raise Refusal(
                f"Roost cannot make a {suffix} file, and posted nothing. It makes "
                f"{listed([*WRITERS])} files, and text such as .md or .html. Offer one of those."
            )
        return content.encode(errors="replace")
    if not content.strip():
        raise Refusal("`content` is blank. Give the document as Markdown.")
    try:
        # Redact first, since no secret can be found in the packed file.
        markdown = job.roost.redact(content)
        return await sandbox.run(WRITERS[suffix], markdown, seconds=WRITING_SECONDS)
    except Refusal as refusal:
        # A writer's own refusal is a whole sentence. The sandbox's speak of reading a file.
        fix = refusal.message if refusal.message.endswith(".") else "Try a shorter or simpler one."
        raise Refusal(f"{name} could not be made. {fix}") from None


async def _from_workspace(job: Job, path: str, name: str, limit: int) -> bytes:
    if not job.turn.own_tools:
        raise Refusal("You have no files here. Give the text as `content`.", FORBIDDEN)
    try:
        data = await job.runtime.read_file(job.turn.workspace, path, limit)
    except RuntimeFailure as error:
        raise Refusal(str(error)) from None
    if not data:
        raise Refusal("That file is empty, and a file here must have at least one byte.")
    if kinds.is_faked(_suffix(name), data):
        raise Refusal(
            f"That is not a real {_suffix(name)} file, so it would not open. Name it for what it "
            f"is, or give Markdown as `content` to make one of {', '.join(WRITERS)}."
        )
    return data


def _has_original(tx: Transaction, job: Job, name: str) -> bool:
    """Whether a document was sent in this conversation, or one like it by name is within reach."""
    stem = PureWindowsPath(name).stem.casefold()

    def is_like(other: str) -> bool:
        return _suffix(other) in LAID_OUT and PureWindowsPath(other).stem.casefold() in stem

    sent = knowledge.attachments_ending(tx, job.reach, LAID_OUT)
    return any(
        message.conversation_id == job.conversation.id or is_like(file.name)
        for file, message in sent
    ) or any(is_like(each.name) for each in knowledge.files_of(tx, job.agent.id))


def _suffix(name: str) -> str:
    return PureWindowsPath(name).suffix.lower()


def _file_name(artifact: Artifact) -> str:
    """A path's last part, on one line. A long name keeps its end, for the extension."""
    path = artifact.name or artifact.path
    wanted = _suffix(artifact.path)
    if wanted in WRITERS and not _suffix(path)[1:].isalpha():
        path += wanted
    name = "".join(filter(str.isprintable, " ".join(PureWindowsPath(path).name.split())))
    return name[-MAX_NAME:] if name.strip(". ") else "file"
