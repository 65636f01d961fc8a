"""Showing and setting the instructions for keeping the note."""

from bot.base.wording import fenced
from bot.features.notes.commands import drafts, forms
from bot.features.notes.commands.access import (
    GROUP,
    UNCHANGED,
    numbers_in,
    open_note,
    reading_command,
    report,
    save,
)
from bot.features.notes.commands.sharing import once_confirmed
from bot.features.notes.document import revisions
from bot.features.notes.document.blocks import NoteError, clean
from bot.kernel.call import Call, action, answer
from bot.kernel.dispatch import COMMAND_ACTION
from platforms.content import Button, FieldErrors, Response


def _typed(call: Call) -> str:
    """The instructions that an owner gave, in a form's fields or after the command."""
    if not call.caller.owner:
        return ""
    fields = (clean(value) for _, value in sorted(call.values.items()))
    return "\n".join(fields).strip() if call.values else call.text


@reading_command("instructions", "Show or set how the agent keeps the note", "text")
@once_confirmed(_typed, command="instructions")
def show_or_set(call: Call) -> Response:
    note = open_note(call)
    if call.text:
        call.require_owner("change the note's instructions")
        return report(save(call, note, "command", note.blocks, call.text))
    if call.caller.owner and not call.public:
        return forms.instructions_form(call, note, note.instructions)
    shown = fenced(note.instructions) if note.instructions else "There are none yet."
    edit = Button("Edit", action(COMMAND_ACTION, GROUP, "instructions"))
    buttons = [edit] if call.caller.owner else []
    return answer(f"**The note's instructions**, which only owners change\n\n{shown}", *buttons)


@once_confirmed(_typed, control="note_instruct")
def save_form(call: Call) -> Response:
    note = open_note(call)
    call.require_owner("change the note's instructions")
    seen = revisions.at(call.tx, note.agent_id, *numbers_in(call, 1)).instructions
    text = "\n".join(clean(value) for _, value in sorted(call.values.items())).strip()
    # Joining the fields again must not count as an edit.
    if text == "\n".join(forms.in_pieces(seen, call.platform.limits.form_text)):
        return answer(UNCHANGED)
    try:
        revisions.check_instructions(text)
    except NoteError as error:
        return FieldErrors({forms.TEXT: error.message})
    drafts.discard_reopened(call, call.text.rpartition(":")[2])
    if note.instructions not in (seen, text):
        return drafts.keep(call, text, "Someone else changed the instructions meanwhile.")
    return report(save(call, note, "form", note.blocks, text))
