"""Brings the index up to date with the `knowledge` folders, and with new attachments."""

import asyncio
import hashlib
import logging
from collections.abc import Awaitable, Callable, Iterable, Iterator, Sequence
from contextlib import aclosing, suppress
from datetime import datetime, timedelta
from functools import partial
from itertools import compress
from pathlib import Path
from typing import NamedTuple

from bot.base import derived, folders, sandbox
from bot.base.documents import gaps, office, stored
from bot.base.refusal import Refusal
from bot.base.wording import counted
from bot.features.knowledge import passages
from bot.features.knowledge.passages import Passages
from bot.kernel import attachments
from bot.kernel.roost import Roost
from store import messages
from store.engine.transaction import Transaction
from store.features import knowledge
from store.features.knowledge import Document
from store.tables import Attachment

log = logging.getLogger(__name__)

FOLDERS = "the index of knowledge folders"
ATTACHMENTS = "the index of attachments"
TEXT_SUFFIXES = (".md", ".markdown", ".mdx", ".txt", ".rst", ".csv", ".tsv")
SUFFIXES = (*TEXT_SUFFIXES, ".html", ".htm", ".pdf", ".eml", *office.SUFFIXES)
NOT_DOCUMENTS = ("image/", "audio/", "video/")
LOOK_EVERY = timedelta(seconds=30)
PARSING_SECONDS = 60
READERS = 2
"""Raise it when documents come to be read differently, and each is indexed again."""
BATCH_FILES = 250
BATCH_BYTES = 2_000_000
"""Small files share a child process, which takes longer to start than to read one."""
PASSAGES_AT_ONCE = 10

Step = Callable[[Transaction], object]
"""A brief piece of storing. The steps of many documents may share a write."""


class File(NamedTuple):
    name: str
    path: Path
    size: int
    stamp: str
    """Changes whenever the content may have, even for an older copy, but also with the mode."""
    digest: str = ""

    @property
    def version(self) -> str:
        return f"{self.stamp} {self.digest}"


async def keep_folders_indexed(roost: Roost) -> None:
    async def step(agent_id: str) -> datetime | None:
        wanted = roost.agents[agent_id].config.knowledge
        await _index_folders(roost, agent_id, wanted)
        return roost.clock.now() + LOOK_EVERY if wanted else None

    async with aclosing(roost.lanes(FOLDERS, step)) as lanes:
        for agent in roost.agents:
            lanes.wake(agent.id)
        await asyncio.Future()


async def _index_folders(roost: Roost, agent_id: str, wanted: Sequence[Path]) -> None:
    files = await asyncio.to_thread(_list_files, wanted)
    caches = roost.config.data_dir / attachments.FOLDER / agent_id
    await asyncio.to_thread(derived.keep_only, caches, wanted)
    indexed = await roost.db.read_long(knowledge.files_of, agent_id)
    known = {each.name: each for each in indexed if each.name in files}
    await _remove(roost, [each for each in indexed if known.get(each.name) is not each])
    stamps = {name: (each.version or "").partition(" ")[0] for name, each in known.items()}
    for batch in _batches(file for file in files.values() if stamps.get(file.name) != file.stamp):
        changed, steps = [], list[Step]()
        for file in await asyncio.to_thread(list, map(_with_digest, batch)):
            if (old := known.get(file.name)) and _holds_content_of(old, file):
                steps.append(partial(knowledge.finish, document=old, version=file.version))
            else:
                changed.append(file)
        parsed = await _parse(changed)
        await _remove(roost, [known[file.name] for file in changed if file.name in known])
        for file in changed:
            document = Document(agent_id=agent_id, name=file.name)
            document.problem = _scans_in(parsed[file.name])
            steps += _storing(document, file.version, parsed[file.name])
            if document.problem:
                log.warning("Search leaves out %s: %s.", file.path, document.problem)
        await _take(roost, steps)


def _scans_in(parsed: Passages | Refusal) -> str | None:
    """What search cannot find of a file that was read, for `status`."""
    sections = [] if isinstance(parsed, Refusal) else [section for section, _ in parsed]
    pages = {page for section in sections for page in gaps.scanned_pages(section.text)}
    return f"{counted(len(pages), 'scanned page')} with no text" if pages else None


def _list_files(wanted: Sequence[Path]) -> dict[str, File]:
    files = {}
    for name, path in folders.named_files(wanted).items():
        if name.lower().endswith(SUFFIXES):
            with suppress(FileNotFoundError):
                status = path.stat()
                stamp = f"{READERS}:{status.st_size}:{status.st_ctime_ns}"
                files[name] = File(name, path, status.st_size, stamp)
    return files


def _batches(files: Iterable[File]) -> Iterator[list[File]]:
    batch: list[File] = []
    size = 0
    for file in files:
        if batch and (len(batch) == BATCH_FILES or size + file.size > BATCH_BYTES):
            yield batch
            batch, size = [], 0
        batch.append(file)
        size += file.size
    if batch:
        yield batch


def _with_digest(file: File) -> File:
    """Add the digest of its content, unless that cannot be read. The parser then says why."""
    if file.size <= stored.MAX_BYTES:
        with suppress(OSError), file.path.open("rb") as content:
            digest = hashlib.file_digest(content, "sha256").hexdigest()
            return file._replace(digest=f"{READERS}:{digest}")
    return file


def _holds_content_of(document: Document, file: File) -> bool:
    digest = (document.version or "").partition(" ")[2]
    return bool(digest) and digest == file.digest and not document.problem


async def _parse(files: Sequence[File]) -> dict[str, Passages | Refusal]:
    """Read files in one child process. Those that it fails on are tried again in two halves."""
    if len(files) == 1:
        [(name, path, *_)] = files
        parsing = sandbox.run(passages.of_file, path, name, seconds=PARSING_SECONDS)
        return {name: await _or_refusal(parsing)}
    found: dict[str, Passages | Refusal] = {}
    if files:
        with suppress(Refusal):
            found = await sandbox.run(passages.of_files, {file.name: file.path for file in files})
        left = [file for file in files if file.name not in found]
        for half in (left[: len(left) // 2], left[len(left) // 2 :]):
            found |= await _parse(half)
    return found


async def _remove(roost: Roost, documents: Sequence[Document]) -> None:
    """Remove documents, a long one in several steps."""

    def remove_some(tx: Transaction, document: Document) -> bool:
        if not (has_more := knowledge.remove_passages(tx, document, PASSAGES_AT_ONCE)):
            knowledge.remove(tx, document)
        return has_more

    while documents:
        documents = list(compress(documents, await roost.db.write_each(remove_some, documents)))


async def keep_attachments_indexed(roost: Roost) -> None:
    async def step(_: None) -> datetime | None:
        if not (found := await roost.db.read(knowledge.next_unindexed)):
            return None
        attachment, agent_id = found
        document = Document(agent_id=agent_id, name=attachment.name, attachment_id=attachment.id)
        try:
            parsed = await _or_refusal(_passages_of(roost, attachment))
            await _take(roost, list(_storing(document, "", parsed)))
        except Exception:
            # Any step fails, and rightly, if the attachment is deleted meanwhile.
            if await roost.db.read(messages.find_attachment, attachment.id):
                raise
        return roost.clock.now()

    async with aclosing(roost.lanes(ATTACHMENTS, step)) as lanes:
        with roost.db.listen(messages.DOWNLOADED, lambda _: lanes.wake(None)):
            lanes.wake(None)
            await asyncio.Future()


async def _passages_of(roost: Roost, attachment: Attachment) -> Passages:
    """Speech has none, since it is searched as its message's text."""
    if attachment.problem or attachment.spoken or not attachment.path:
        return []
    if attachment.text:
        text, name = attachment.text, attachment.name
        return await sandbox.run(passages.of_text, text, name, seconds=PARSING_SECONDS)
    if attachment.text is not None or attachment.media_type.startswith(NOT_DOCUMENTS):
        return []
    path = roost.config.data_dir / attachment.path
    return await sandbox.run(passages.of_file, path, attachment.name, seconds=PARSING_SECONDS)


async def _or_refusal(parsing: Awaitable[Passages]) -> Passages | Refusal:
    try:
        return await parsing
    except Refusal as refusal:
        return refusal


def _storing(document: Document, version: str, parsed: Passages | Refusal) -> Iterator[Step]:
    """The steps that store a document's passages, or why it has none. Cut off, it begins again."""
    if isinstance(parsed, Refusal):
        document.problem, parsed = parsed.message, []
    yield partial(knowledge.begin, document=document)
    for start in range(0, len(parsed), PASSAGES_AT_ONCE):
        some = parsed[start : start + PASSAGES_AT_ONCE]
        yield partial(knowledge.add_passages, document=document, passages=some)
    yield partial(knowledge.finish, document=document, version=version)


async def _take(roost: Roost, steps: Sequence[Step]) -> None:
    await roost.db.write_each(lambda tx, step: step(tx), steps)
