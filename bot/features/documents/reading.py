"""Turns an attached PDF, Office file, mail or HEIC photo into what any model can take."""

import asyncio

from bot.base import sandbox
from bot.base.documents import formats, gaps, office, pdf, photos
from bot.base.refusal import Refusal
from bot.kernel.agents import Agent
from bot.kernel.attachments import Reading, SavedFile
from bot.kernel.roost import Roost
from bot.runtimes.protocol import Attachment

NO_TEXT = "(This file has no text.)"
PAGES_TO_SEE = "(roost_read_file(name, pages) shows the pages that have something not shown.)"


async def read(roost: Roost, agent: Agent, file: SavedFile) -> Reading | None:
    """Read a file whose bytes show it to be one of these kinds."""
    data = await asyncio.to_thread(file.path.read_bytes)
    if photos.is_heic(data):
        photo = await sandbox.run(photos.from_heic, data)
        return Reading(files=(_jpeg(f"{file.name}.jpg", photo),))
    document = None
    if formats.is_document(data, file.name, file.media_type):
        document = await sandbox.run(formats.read, data, file.name, file.media_type)
    if document is None:
        if file.name.lower().endswith(office.SUFFIXES):
            raise Refusal("it is damaged, or is not what its name says. Save it again")
        return None
    scans = [_jpeg(f"{file.name}, page {number}.jpg", image) for number, image in document.images]
    text = document.text or NO_TEXT
    if pdf.is_pdf(data) and gaps.has_pages_to_see(text):
        text = f"{PAGES_TO_SEE}\n\n{text}"
    return Reading(text, files=tuple(scans))


def _jpeg(name: str, data: bytes) -> Attachment:
    return Attachment(name=name, media_type="image/jpeg", data=data)
