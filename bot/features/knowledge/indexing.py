"""Brings the index up to date with the `knowledge` folders, and with new attachments."""

import asyncio
import logging
from collections.abc import Awaitable, Sequence
from contextlib import aclosing, suppress
from datetime import datetime, timedelta
from pathlib import Path
from typing import NamedTuple

from bot.base import derived, folders, sandbox
from bot.base.documents import office
from bot.base.refusal import Refusal
from bot.features.knowledge import passages
from bot.features.knowledge.passages import Passages
from bot.kernel import attachments
from bot.kernel.roost import Roost
from store import messages
from store.features import knowledge
from store.features.knowledge import Document
from store.tables import Attachment

log = logging.getLogger(__name__)

FOLDERS = "the index of knowledge folders"
ATTACHMENTS = "the index of attachments"
TEXT_SUFFIXES = (".md", ".markdown", ".mdx", ".txt", ".rst", ".csv", ".tsv")
SUFFIXES = (*TEXT_SUFFIXES, ".html", ".htm", ".pdf", *office.SUFFIXES)
NOT_DOCUMENTS = ("image/", "audio/", "video/")
LOOK_EVERY = timedelta(seconds=30)
PARSING_SECONDS = 60
BATCH = 50
"""How many passages one write stores, so that a long document holds up no other write."""


class File(NamedTuple):
    path: Path
    version: str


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
    known = {each.name: each for each in await roost.db.read(knowledge.files_of, agent_id)}
    for name in known.keys() - files.keys():
        await roost.db.write(knowledge.remove, known[name])
    for name, file in files.items():
        if name not in known or known[name].version != file.version:
            document = Document(agent_id=agent_id, name=name)
            parsing = sandbox.run(passages.of_file, file.path, name, seconds=PARSING_SECONDS)
            await _store(roost, document, file.version, parsing)
            if document.problem:
                log.warning("Search leaves out %s: %s.", file.path, document.problem)


def _list_files(wanted: Sequence[Path]) -> dict[str, File]:
    files = {}
    for name, path in folders.named_files(wanted).items():
        if name.lower().endswith(SUFFIXES):
            with suppress(FileNotFoundError):
                status = path.stat()
                # The time of change also moves when a file's mode does, or an older copy is put in.
                files[name] = File(path, f"{status.st_size}:{status.st_ctime_ns}")
    return files


async def keep_attachments_indexed(roost: Roost) -> None:
    async def step(_: None) -> datetime | None:
        if not (found := await roost.db.read(knowledge.next_unindexed)):
            return None
        attachment, agent_id = found
        document = Document(agent_id=agent_id, name=attachment.name, attachment_id=attachment.id)
        try:
            await _store(roost, document, "", _passages_of(roost, attachment))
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


async def _store(
    roost: Roost, document: Document, version: str, parsing: Awaitable[Passages]
) -> None:
    """Store a document's passages, or why it has none. If cut off, it is begun again."""
    try:
        found = await parsing
    except Refusal as refusal:
        found = []
        document.problem = refusal.message
    await roost.db.write(knowledge.begin, document)
    for start in range(0, len(found), BATCH):
        await roost.db.write(knowledge.add_passages, document, found[start : start + BATCH])
    await roost.db.write(knowledge.finish, document, version)
