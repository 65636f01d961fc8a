"""Text that could not go into the note, kept until someone reopens or discards it."""

from bot.base.refusal import FORBIDDEN, Refusal
from bot.base.wording import excerpt, fenced, literal
from bot.features.notes.commands import forms
from bot.features.notes.commands.access import GROUP, open_note, reading_command
from bot.features.notes.document.blocks import Blocks, from_json, to_json
from bot.features.notes.document.diff import diff
from bot.features.notes.document.merge import overrule
from bot.features.notes.document.rendering import render
from bot.features.notes.document.revisions import Note
from bot.kernel.call import Call, action, answer
from bot.kernel.dispatch import COMMAND_ACTION
from platforms.content import MAX_OPTIONS, Button, Menu, Option, Post, Private, Response, Upload
from platforms.parts import length, shorten
from store.features import notes
from store.features.notes import NoteDraft

PREVIEW = 1_200


def keep(
    call: Call, text: str, reason: str, base: Blocks | None = None, edited: Blocks | None = None
) -> Private:
    """Keep the caller's text as a draft, and tell them why it was not saved.

    Without `edited` blocks, it is a draft of the note's instructions.
    """
    redact = call.roost.redact
    draft = NoteDraft(
        agent_id=call.agent.id,
        author=call.caller.id,
        text=redact(text),
        reason=reason,
        base=None if base is None else to_json(base),
        edited=None if edited is None else redact(to_json(edited)),
        of_instructions=edited is None,
        kept_at=call.tx.now,
    )
    notes.add_draft(call.tx, draft)
    return answer(f"Not saved. {literal(reason)} Your text is kept as a draft.", *buttons(draft))


def buttons(draft: NoteDraft) -> tuple[Button, ...]:
    reopen = Button("Reopen", action("note_reopen", draft.id), "primary")
    download = Button("Download", action("note_download", draft.id))
    discard = Button("Discard", action("note_discard", draft.id), "danger")
    if draft.request:
        return Button("Confirm", action("note_confirm", draft.id), "primary"), download, discard
    can_reopen = draft.edited or draft.of_instructions
    return (reopen, download, discard) if can_reopen else (download, discard)


@reading_command("drafts", "List your edits that could not be saved")
def show(call: Call) -> Response:
    open_note(call, to_show=False)
    if call.public:
        privately = Button("Show my drafts", action(COMMAND_ACTION, GROUP, "drafts"))
        return answer("Drafts are private. Use `/note drafts`, or this button.", privately)
    kept = notes.drafts(call.tx, call.agent.id, call.caller.id, MAX_OPTIONS)
    if len(kept) <= 1:
        return _view(call, kept[0]) if kept else answer("You have no drafts.")
    lines = [
        f"{n}. {_when(call, each)}: {excerpt(each.text, 40)}" for n, each in enumerate(kept, 1)
    ]
    options = (Option(f"{n}. {_when(call, each)}", each.id) for n, each in enumerate(kept, 1))
    menu = Menu("Open a draft", action("note_draft"), tuple(options))
    return Private(Post("\n".join(["Your newest drafts:", "", *lines]), menus=(menu,)))


def open_menu(call: Call) -> Response:
    return _view(call, own_draft(call, call.value))


def reopen_button(call: Call) -> Response:
    """Open a form with just the blocks that the draft would change in today's note."""
    draft, note = own_draft(call, call.text), open_note(call)
    if draft.of_instructions:
        call.require_owner("change the note's instructions")
        return forms.instructions_form(call, note, draft.text, draft.id)
    if (proposed := _proposed(draft, note)) == note.blocks:
        return answer("The note already says all that this draft would change.", buttons(draft)[-1])
    start = _common_start(note.blocks, proposed)
    # Text that began inside a list item would lose its nesting.
    while start < len(proposed) and proposed[start].indent:
        start -= 1
    end = _common_start(note.blocks[start:][::-1], proposed[start:][::-1])
    text = render(proposed[start : len(proposed) - end])
    if length(text) > call.platform.limits.form_text:
        return answer("That draft is too long for a form. Download it.", *buttons(draft)[1:])
    return forms.blocks_form(note, range(start, len(note.blocks) - end), text, draft.id)


def download_button(call: Call) -> Response:
    text = f"{own_draft(call, call.text).text}\n"
    return Private(Post(file=Upload("draft.md", text.encode())))


def discard_button(call: Call) -> Response:
    notes.delete_draft(call.tx, own_draft(call, call.text))
    return Private(Post("The draft is discarded."), replace=True)


def discard_reopened(call: Call, id: str) -> None:
    """Delete the draft, if any, that a submitted form was opened from."""
    draft = notes.draft(call.tx, id)
    if draft and draft.agent_id == call.agent.id and draft.author in ("", call.caller.id):
        notes.delete_draft(call.tx, draft)


def own_draft(call: Call, id: str) -> NoteDraft:
    """Find a draft that the caller may act on, or refuse."""
    open_note(call)
    draft = notes.draft(call.tx, id)
    if not draft or draft.agent_id != call.agent.id:
        raise Refusal("That draft has already been saved or discarded.")
    if draft.author not in ("", call.caller.id):
        raise Refusal("Only a draft's author can do that.", FORBIDDEN)
    return draft


def _view(call: Call, draft: NoteDraft) -> Private:
    note = open_note(call)
    lines = [f"**Draft, {_when(call, draft)}**", literal(draft.reason)]
    if changes := diff(note.blocks, _proposed(draft, note)):
        lines += ["It would change today's note like this:"]
    lines.append(fenced(shorten(changes or draft.text, PREVIEW), "diff" if changes else ""))
    return answer("\n\n".join(lines), *buttons(draft))


def _proposed(draft: NoteDraft, note: Note) -> Blocks:
    """The note as it would be with the draft applied, the draft winning every overlap."""
    if draft.base is None or draft.edited is None:
        return note.blocks
    return overrule(from_json(draft.base), note.blocks, from_json(draft.edited))


def _common_start(a: Blocks, b: Blocks) -> int:
    """How many blocks the two have in common at their start."""
    pairs = enumerate(zip(a, b, strict=False))
    return next((at for at, (x, y) in pairs if x != y), min(len(a), len(b)))


def _when(call: Call, draft: NoteDraft) -> str:
    when = f"{draft.kept_at.astimezone(call.agent.zone):%d %b %H:%M}"
    return when if draft.author else f"{when}, from the canvas"
