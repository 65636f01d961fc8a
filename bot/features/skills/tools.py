"""The tools that read a skill, and save one."""

import asyncio
from itertools import islice
from pathlib import Path

from pydantic import Field

from bot.base.folders import shared_file, shared_files
from bot.base.paging import page_of
from bot.base.refusal import NOT_FOUND, Refusal
from bot.features.skills import changes, library
from bot.features.skills.format import FILE_NAME, MAX_NAME, Skill, read_file, write
from bot.kernel.job import Job
from bot.kernel.tools import Arguments, Consent, Paged, Result, at_home, has_note, tool
from store import conversations
from store.engine.transaction import Transaction
from store.run_kinds import CHAT
from store.tables import Run

PAGE = 24_000
FILES_NAMED = 100


class Reading(Paged):
    name: str = Field(max_length=200)
    file: str | None = Field(None, max_length=500)


@tool(Reading, listed=lambda situation: bool(situation.agent.config.skills))
async def read_skill(job: Job, reading: Reading) -> Result:
    """Read a skill, or with `file` one of its other files."""
    found = await job.roost.db.read(library.within, job.agent, job.reach)
    if not (skill := found.skills.get(reading.name.strip().casefold())):
        names = ", ".join(found.skills) or "none"
        raise Refusal(f"There is no such skill. The skills are: {names}.", NOT_FOUND)
    text, files = await asyncio.to_thread(_read, skill, reading.file or FILE_NAME)
    result: Result = {**page_of(job.roost.redact(text), reading.offset, PAGE)}
    if files:
        result["files"] = files
        result["note"] = "Roost does not run a skill's scripts."
    return result


def _read(skill: Skill, name: str) -> tuple[str, list[str]]:
    """A file's text and, with the main file, the names of the others."""
    if _is_main(Path(name)):
        inside = islice(shared_files(skill.folder), FILES_NAMED) if skill.folder else ()
        return skill.text, [path.as_posix() for path, _ in inside if not _is_main(path)]
    if not skill.folder or not (path := shared_file(skill.folder, Path(name))):
        raise Refusal("This skill has no such file. Leave `file` out to list them.", NOT_FOUND)
    try:
        return read_file(path), []
    except Refusal as refusal:
        raise Refusal(f"That file cannot be used: {refusal.message}") from None


def _is_main(path: Path) -> bool:
    return path.as_posix().casefold() == FILE_NAME.casefold()


class Saving(Arguments):
    name: str = Field(max_length=MAX_NAME)
    description: str = Field(max_length=library.MAX_DESCRIPTION)
    steps: str = Field(min_length=1, max_length=40_000)


def _checked(tx: Transaction, job: Job, saving: Saving) -> Skill:
    name = "-".join(saving.name.casefold().replace("_", " ").split())
    text = job.roost.redact(write(name, saving.description, saving.steps))
    try:
        return changes.check(tx, job.agent, text)
    except Refusal as refusal:
        raise Refusal(f"That skill cannot be saved: {refusal.message}") from None


async def _consent_of_an_owner(job: Job, saving: Saving) -> Consent:
    skill = await job.roost.db.read(_checked, job, saving)
    return Consent(
        f"Save the skill {skill.name}?",
        skill.text,
        of=job.agent.owners,
        note="It can be read wherever the main channel can.",
    )


@tool(
    Saving,
    when=lambda situation: at_home(situation) and has_note(situation),
    kinds=(CHAT,),
    asks=_consent_of_an_owner,
    writes=True,
)
async def save_skill(job: Job, saving: Saving) -> Result:
    """Save a way of working as a skill, or replace one, when asked to. `description` says when to
    use it, and `steps` is Markdown. An owner approves the text."""

    def save(tx: Transaction, run: Run) -> str:
        skill = _checked(tx, job, saving)
        here = conversations.get(tx, run.conversation_id)
        changes.record(
            tx, job.agent, here, skill.name, skill.text, run.requester, run.requester_name
        )
        return skill.name

    return {"saved": await job.write(save)}
