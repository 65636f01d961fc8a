"""`roost_edit_note`: a small change to the note's words, in one call."""

from collections.abc import Iterator
from functools import partial

from pydantic import Field

from bot.base.refusal import NOT_FOUND, Refusal
from bot.base.wording import excerpt
from bot.features.notes.document import parsing, revisions
from bot.features.notes.document.blocks import MAX_SPAN_TEXT, Block, Blocks, Span, plain
from bot.features.notes.document.diff import diff
from bot.features.notes.document.revisions import Author, Note
from bot.features.notes.tools import patch
from bot.features.notes.tools.exact_tools import WRITERS, consents, mention_on_reply
from bot.kernel.job import Job
from bot.kernel.naming import UNCLEAR
from bot.kernel.tools import Arguments, Result, has_note, tool
from store.engine.transaction import Transaction
from store.tables import Run


class Rewording(Arguments):
    old: str = Field(min_length=1, max_length=MAX_SPAN_TEXT)
    new: str = Field(max_length=MAX_SPAN_TEXT)


def _preview(tx: Transaction, job: Job, asked: Rewording) -> str:
    note = revisions.current(tx, job.agent.id)
    return diff(note.blocks, _reworded(tx, note, asked)[0])


@tool(Rewording, when=has_note, kinds=WRITERS, asks=consents(_preview), writes=True)
async def edit_note(job: Job, asked: Rewording) -> Result:
    """Replace the plain text `old` in the note with `new`, only if a user asked or the note's
    instructions cover it. To remove a to-do or a paragraph, give all its text and an empty `new`.
    """

    def write(tx: Transaction, run: Run) -> Result:
        note = revisions.current(tx, job.agent.id)
        blocks, text = _reworded(tx, note, asked)
        author = Author("agent", job.agent.name)
        if not (saved := revisions.save(tx, job.roost.redact, note, author, blocks)):
            return {"summary": "no changes"}
        mention_on_reply(run, saved.number, saved.summary)
        return {"summary": saved.summary, "nowReads": text}

    return await job.write(write)


def _reworded(tx: Transaction, note: Note, asked: Rewording) -> tuple[Blocks, str]:
    """The note afterwards, and the new text of the block that changes."""
    holding = [block for block in note.blocks if asked.old in plain(block)]
    if not holding:
        cause = f"No block of the note has the exact text “{excerpt(asked.old, 60)}”."
        raise Refusal(f"{cause} Read the note, and copy it without Markdown.", NOT_FOUND)
    block, *others = holding
    if others or plain(block).count(asked.old) > 1:
        fix = "Give more of the words around it, or use roost_patch_note."
        raise Refusal(f"The note has that text more than once. {fix}", UNCLEAR)
    text = plain(block).replace(asked.old, asked.new)
    old = block.model_dump()
    new = old | {"content": list(_spans(block, asked))} if text.strip() else None
    edit = patch.Edit.model_validate({"old": old, "new": new})
    return parsing.read(tx, text, partial(patch.apply, note.blocks, [edit])), text


def _spans(block: Block, asked: Rewording) -> Iterator[Span]:
    """The block's content with the new words, which take the style of the first old one."""
    start = plain(block).index(asked.old)
    end = start + len(asked.old)
    for span in block.content:
        new = asked.new if 0 <= start < len(span.text) else ""
        text = span.text[: max(start, 0)] + new + span.text[max(end, 0) :]
        yield span.model_copy(update={"text": text})
        start, end = start - len(span.text), end - len(span.text)
