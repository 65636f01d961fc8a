"""Finds the spreadsheets that a run may read, and gives each the name of a table."""

import asyncio
import re
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from bot.base import derived, folders
from bot.base.refusal import Refusal
from bot.features.documents.tables.database import Spreadsheet, identifier
from bot.kernel import attachments
from bot.kernel.job import Job
from store.engine.transaction import Transaction
from store.features import knowledge
from store.tables import Attachment

SUFFIXES = (".csv", ".tsv", ".xlsx", ".xlsm", ".xls", ".ods")


@dataclass(frozen=True)
class Source:
    table: str
    name: str
    origin: Attachment | Path
    """An attachment, or a file in a `knowledge` folder."""


def table_name(file_name: str) -> str:
    return identifier(PurePosixPath(file_name).stem)


def named_in(sql: str, sources: list[Source]) -> list[Source]:
    """The sources that a query names, by table or by file. A file's name means the first such."""
    words = {word.partition("__")[0] for word in re.findall(r"\w+", sql.casefold())}
    by_file = {source.name: source for source in reversed(sources) if source.name in sql}
    return [each for each in sources if each.table in words or by_file.get(each.name) is each]


async def readable(job: Job) -> list[Source]:
    """List them: this conversation's first, the newest first, and `knowledge` last.

    Of two with one name, the first is called by it and the next gets `_2`.
    """
    shared = await asyncio.to_thread(
        folders.named_files, job.agent.config.knowledge, job.agent.knowledge_within(job.reach)
    )
    found: list[tuple[str, Attachment | Path]] = [
        *((each.name, each) for each in await job.roost.db.read(_attached, job)),
        *((name, path) for name, path in shared.items() if name.lower().endswith(SUFFIXES)),
    ]
    sources: dict[str, Source] = {}
    repeats: dict[str, int] = {}
    for name, origin in found:
        table = plain = table_name(name)
        while table in sources:
            repeats[plain] = repeats.get(plain, 1) + 1
            table = f"{plain}_{repeats[plain]}"
        sources[table] = Source(table, name, origin)
    return list(sources.values())


def _attached(tx: Transaction, job: Job) -> list[Attachment]:
    found = knowledge.attachments_ending(tx, job.reach, SUFFIXES)
    found.sort(key=lambda pair: pair[1].conversation_id != job.conversation.id)
    return [attachment for attachment, _ in found]


async def opened(job: Job, source: Source) -> Spreadsheet:
    """Find a source on disk, first downloading one that came with imported history."""
    if isinstance(source.origin, Path):
        cache = derived.of_shared(
            job.roost.config.data_dir / attachments.FOLDER / job.agent.id, source.origin
        )
        return Spreadsheet(source.table, source.name, source.origin, cache)
    file = source.origin
    if not file.path:
        file = await attachments.fetch(job.roost, file.id)
    if file.problem or not file.path:
        raise Refusal(f"{file.name} cannot be used: {file.problem or 'it was not downloaded'}.")
    await job.write(lambda tx, run: job.saw(tx, [file.message_id]))
    path = job.roost.config.data_dir / file.path
    return Spreadsheet(source.table, source.name, path, derived.beside(path))
