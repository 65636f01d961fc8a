"""What every command and control of the note begins and ends with."""

import re
from collections.abc import Sequence

from bot.base.refusal import FORBIDDEN, Refusal
from bot.base.wording import excerpt
from bot.features.notes import revisions
from bot.features.notes.blocks import Blocks
from bot.features.notes.revisions import Author, Note, Source
from bot.kernel.call import EXPIRED, Call, answer
from platforms.content import Button, Private
from store.notes import NoteRevision
from store.tables import HOME

GROUP = "note"
UNCHANGED = "That changes nothing, so the note stays as it is."


def open_note(call: Call, *, to_show: bool = True) -> Note:
    """The current note. `to_show` says that the answer may hold some of it."""
    if call.conversation.scope == "guest":
        name = call.agent.name
        raise Refusal(f"{name} is a guest here. Its note stays in its home channels.", FORBIDDEN)
    if to_show and HOME not in call.audiences:
        raise Refusal("A text command does not show the team's note here. Use `/note` instead.")
    return revisions.current(call.tx, call.agent.id)


def save(
    call: Call, note: Note, source: Source, blocks: Blocks, instructions: str | None = None
) -> NoteRevision | None:
    author = Author(source, call.caller.name, call.caller.id)
    return revisions.save(call.tx, call.roost.redact, note, author, blocks, instructions)


def report(saved: NoteRevision | None, remarks: Sequence[str] = (), *buttons: Button) -> Private:
    done = f"Saved as revision {saved.number}: {saved.summary}." if saved else UNCHANGED
    return answer(" ".join([done, *remarks]), *buttons)


def spelled(call: Call, words: str) -> str:
    """A command of the note, the way that this caller reaches it."""
    return call.typed(f"{GROUP} {words}") if call.public else f"`/{GROUP} {words}`"


def number_in(text: str, of: str) -> int:
    """A number as people type it: `3`, `#3`, `3.` or `r3`."""
    if found := re.fullmatch(r"[#rR]?(\d{1,9})[.):]?", text.strip().strip("`")):
        return int(found[1])
    raise Refusal(f"“{excerpt(text, 30)}” is not the number of a {of}. Give one such as 3.")


def numbers_in(call: Call, count: int) -> list[int]:
    """The numbers that a control's action begins with."""
    parts = call.text.split(":")[:count]
    if len(parts) < count or not all(re.fullmatch(r"\d{1,9}", part) for part in parts):
        raise Refusal(EXPIRED)
    return [int(part) for part in parts]
