"""The forms for some of the note's blocks and for its instructions. Neither ever truncates."""

from bot.features.notes.document.revisions import Note
from bot.kernel.call import Call, action
from platforms.content import Field, Form
from platforms.parts import length

TEXT = "text"


def blocks_form(note: Note, block_range: range, text: str, draft_id: str = "") -> Form:
    """A form whose text will replace this range of this revision's blocks."""
    hint = "Markdown: # heading, - bullet, 1. step, [ ] to-do, **bold**"
    field = Field(TEXT, "Note", "text", text, required=False, hint=hint)
    key = action("note_save", note.revision, block_range.start, block_range.stop, draft_id)
    return Form("Edit the note", key, (field,))


def instructions_form(call: Call, note: Note, text: str, draft_id: str = "") -> Form:
    """A form for the instructions, over several fields if one cannot hold them."""
    limit = call.platform.limits.form_text
    pieces = in_pieces(text, limit)
    if length(pieces[-1]) > limit // 2 and len(pieces) < 5:
        pieces.append("")
    fields = tuple(
        Field(
            f"{TEXT}{at or ''}",
            "Continued" if at else "How the agent should keep the note",
            "text",
            piece,
            required=False,
        )
        for at, piece in enumerate(pieces)
    )
    return Form("Note instructions", action("note_instruct", note.revision, draft_id), fields)


def in_pieces(text: str, limit: int) -> list[str]:
    """Split text to fit a form's fields: between lines where possible, or else between words."""
    pieces = []
    while length(text) > limit:
        head = text.encode("utf-16-le")[: 2 * limit].decode("utf-16-le", "ignore")
        late = len(head) * 9 // 10
        cut = next((at for gap in "\n " if (at := head.rfind(gap, late)) > 0), None)
        pieces.append(head[:cut])
        text = text[len(head) if cut is None else cut + 1 :]
    return [*pieces, text]
