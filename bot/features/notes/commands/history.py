"""Looking back through the note's revisions, and going back to one."""

from dataclasses import replace
from typing import Literal

from bot.base.refusal import Refusal
from bot.base.wording import fenced, literal
from bot.features.notes.commands.access import (
    UNCHANGED,
    changing_command,
    number_in,
    numbers_in,
    open_note,
    reading_command,
    report,
    save,
)
from bot.features.notes.document import revisions
from bot.features.notes.document.blocks import Blocks, Conflict
from bot.features.notes.document.diff import diff
from bot.features.notes.document.merge import merge
from bot.features.notes.document.rendering import for_chat, render
from bot.features.notes.document.revisions import Note
from bot.features.notes.todos import todo_posts
from bot.kernel import posts
from bot.kernel.call import Call, action, answer
from platforms.content import Button, Menu, Option, Post, Private, Response, Upload
from platforms.ids import PersonId
from platforms.parts import shorten
from store import messages
from store.features import notes
from store.features.notes import NoteRevision

PAGE = 10
SHOWN = 1_500


@reading_command("history", "List the note's revisions")
def show(call: Call) -> Response:
    return _page(call, open_note(call), None)


@reading_command("diff", "Show what a revision changed", "rev", required=True)
def show_diff(call: Call) -> Response:
    return _changes(call, open_note(call), number_in(call.text, "revision"))


@changing_command("restore", "Bring back a revision's blocks", "rev", required=True)
def restore(call: Call) -> Response:
    note = open_note(call)
    response = _restore(call, note, _old(call, note, number_in(call.text, "revision")))
    return response or (None if call.public else answer("Restored."))


def page_button(call: Call) -> Response:
    if not call.text:
        return _page(call, open_note(call), None)
    return replace(_page(call, open_note(call), *numbers_in(call, 1)), replace=True)


def diff_button(call: Call) -> Response:
    """Show a revision's changes, for a Diff button or a history page's menu."""
    return _changes(
        call, open_note(call), *numbers_in(replace(call, text=call.text or call.value), 1)
    )


def preview_button(call: Call) -> Response:
    note = open_note(call)
    old = _old(call, note, *numbers_in(call, 1))
    text = render(old.blocks)
    shown = shorten(for_chat(old.blocks), SHOWN) or "The note was empty."
    return _revision(call, note, old.revision, shown, text, f"revision-{old.revision}.md")


def restore_button(call: Call) -> Response:
    """Restore a revision, unless the note has changed since the button was shown."""
    note = open_note(call)
    revision, seen = numbers_in(call, 2)
    old = _old(call, note, revision)
    if note.blocks not in (old.blocks, revisions.at(call.tx, note.agent_id, seen).blocks):
        warning = "Not restored, since the note has changed meanwhile."
        anyway = Button("Restore anyway", action("note_restore", revision, note.revision), "danger")
        return answer(warning, Button("History", action("note_history")), anyway)
    return _restore(call, note, old)


def undo_button(call: Call) -> Response:
    """Take back one revision's changes, and keep those made since."""
    note = open_note(call)
    after = _old(call, note, *numbers_in(call, 1))
    before = revisions.at(call.tx, note.agent_id, after.revision - 1)
    try:
        blocks = merge(after.blocks, note.blocks, before.blocks)
    except Conflict as conflict:
        raise Refusal(f"Not undone. {literal(conflict.message)} Edit the note instead.") from None
    return _save_and_announce(call, note, "undo", blocks, after.revision)


def _old(call: Call, note: Note, revision: int) -> Note:
    if revision == 0:
        raise Refusal("Revisions start at 1.")
    return revisions.at(call.tx, note.agent_id, revision)


def _restore(call: Call, note: Note, old: Note) -> Response:
    return _save_and_announce(call, note, "restore", old.blocks, old.revision)


def _save_and_announce(
    call: Call, note: Note, way: Literal["undo", "restore"], blocks: Blocks, revision: int
) -> Response:
    which = f"revision {revision} of the note"
    if not (saved := save(call, note, way, blocks, to_do=f"{way} {which}")):
        return answer(UNCHANGED)
    here = call.conversation
    at_home = here.scope == "home" and call.place_reach.has_note
    places = [here] if at_home else todo_posts.homes(call.tx, call.agent, here)[:1]
    did = "undid a change to the note" if way == "undo" else f"restored {which}"
    text = f"{_who(call, saved)} {did}: {saved.summary}."
    changes = Button("Diff", action("note_diff", saved.number))
    for place in places:
        posts.announce(call.tx, place, Post(text, buttons=(changes,)))
    return None if at_home else report(saved)


def _page(call: Call, note: Note, before: int | None) -> Private:
    page = notes.history(call.tx, note.agent_id, before, PAGE)
    if not page:
        return answer("The note has no revisions yet.")
    buttons = []
    if page[0].number < note.revision:
        buttons.append(Button("Newer", action("note_history", page[0].number + PAGE + 1)))
    if page[-1].number > 1:
        buttons.append(Button("Older", action("note_history", page[-1].number)))
    options = tuple(Option(f"{each.number}: {each.summary}", str(each.number)) for each in page)
    menu = Menu("Preview, diff or restore", action("note_diff"), options)
    text = "  \n".join(_line(call, each) for each in page)
    return Private(Post(text, buttons=tuple(buttons), menus=(menu,)))


def _changes(call: Call, note: Note, revision: int) -> Private:
    after = _old(call, note, revision)
    before = revisions.at(call.tx, note.agent_id, revision - 1)
    lines = [diff(before.blocks, after.blocks)]
    if before.instructions != after.instructions:
        lines.append("@@ instructions changed @@")
        for sign, side in (("-", before), ("+", after)):
            lines += [f"{sign} {line}" for line in side.instructions.splitlines()]
    text = "\n".join(filter(None, lines))
    shown = fenced(shorten(text, SHOWN), "diff") if text else "No text changed."
    return _revision(call, note, revision, shown, text, f"revision-{revision}.diff")


def _revision(call: Call, note: Note, revision: int, shown: str, whole: str, name: str) -> Private:
    """Show one revision with its buttons. `whole` is attached as a file if it is too long."""
    [saved] = notes.history(call.tx, note.agent_id, revision + 1, 1)
    buttons = (
        Button("Preview", action("note_preview", revision)),
        Button("Diff", action("note_diff", revision)),
        Button("Restore", action("note_restore", revision, note.revision)),
    )
    post = Post(f"{_line(call, saved)}\n\n{shown}", buttons=buttons)
    if len(whole) > SHOWN:
        file = Upload(name, f"{whole}\n".encode())
        post = replace(post, footer="This is only the start. The file has it all.", file=file)
    return Private(post)


def _line(call: Call, saved: NoteRevision) -> str:
    when = f"{saved.saved_at.astimezone(call.agent.zone):%d %b %Y %H:%M}"
    by = f"{_who(call, saved)} ({saved.source})"
    return f"**Revision {saved.number}** · {when} · {by} · {saved.summary}"


def _who(call: Call, saved: NoteRevision) -> str:
    name = saved.author_name or (saved.author and messages.name_of(call.tx, saved.author))
    return literal(shorten(name or PersonId(saved.author).native, 40)) or "Someone"
