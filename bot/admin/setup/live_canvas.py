"""`doctor --live`: writes a sample note to a document as Roost would, and compares what is read."""

import asyncio

from bot.features.notes.document.blocks import Blocks
from bot.features.notes.document.markdown import parse_strict
from bot.features.notes.document.matching import equivalent
from bot.features.notes.mirrors.canvas_form import as_shown, canvas_markdown
from bot.features.notes.mirrors.readback import without_title
from platforms.protocol import Documents

FIRST_HEADING = "# A first heading"
SAMPLE = {
    "a changed heading": "# A changed heading",
    "a tick": "- [x] Water the beans",
    "a date": "Harvest by 2027-06-01.",
    "a mention": "Ask @Ada Lovelace first.",
    "nesting": "- Beds\n  - North\n    - Leeks",
}
READS = 3
"""A read that closely follows a write may still give the earlier text."""
READ_PAUSE = 2


def first_version() -> str:
    """What the document is created with, so that the sample changes its opening heading."""
    return canvas_markdown(parse_strict(FIRST_HEADING).blocks)


async def round_trip(documents: Documents, document: str, title: str) -> list[str]:
    """Write the sample and read it back. Returns the names of the parts that came back changed."""
    sample = parse_strict("\n\n".join(SAMPLE.values())).blocks
    await documents.replace(document, canvas_markdown(sample))
    for attempt in range(READS):
        if attempt:
            await asyncio.sleep(READ_PAUSE)
        text = await documents.read(document)
        if "Harvest" in text:
            break
    body, _ = without_title(text, title, False, [as_shown(sample)])
    read = parse_strict(body).blocks
    changed = [name for name, part in SAMPLE.items() if not _holds(read, part)]
    if not changed and not equivalent(read, as_shown(sample)):
        return ["the whole, which has more than was written"]
    return changed


def _holds(read: Blocks, markdown: str) -> bool:
    part = as_shown(parse_strict(markdown).blocks)
    return any(equivalent(read[at : at + len(part)], part) for at in range(len(read)))
