"""Turns an attached PDF, Office file or HEIC photo into what any model can take."""

import asyncio

from bot.base import sandbox
from bot.base.documents import Document, office, pdf, photos
from bot.base.refusal import Refusal
from bot.kernel.agents import Agent
from bot.kernel.attachments import Reading, SavedFile
from bot.kernel.roost import Roost
from bot.runtimes.protocol import Attachment

NO_TEXT = "(This file has no text.)"
SCAN_LEFT_OUT = "(This page is a scan or a picture. roost_read_file(name, pages) shows it.)"


async def read(roost: Roost, agent: Agent, file: SavedFile) -> Reading | None:
    """Read a file whose bytes show it to be one of these kinds."""
    data = await asyncio.to_thread(file.path.read_bytes)
    document: Document | None = None
    if photos.is_heic(data):
        photo = await sandbox.run(photos.from_heic, data)
        return Reading(files=(_jpeg(f"{file.name}.jpg", photo),))
    if pdf.is_pdf(data):
        document = await sandbox.run(pdf.read, data)
    elif office.may_be_office(data):
        document = await sandbox.run(office.read, data, file.name)
    if document is None:
        if file.name.lower().endswith(office.SUFFIXES):
            raise Refusal("it is damaged, or is not what its name says. Save it again")
        return None
    scans = [_jpeg(f"{file.name}, page {number}.jpg", image) for number, image in document.images]
    text = document.text.replace(pdf.LEFT_OUT, SCAN_LEFT_OUT)
    return Reading(text or NO_TEXT, files=tuple(scans))


def _jpeg(name: str, data: bytes) -> Attachment:
    return Attachment(name=name, media_type="image/jpeg", data=data)
