"""What the note's commands and controls share: checking access, saving and reading numbers."""

import re
from collections.abc import Sequence
from functools import partial

from bot.base.numbers import typed_number
from bot.base.refusal import FORBIDDEN, Refusal
from bot.base.wording import excerpt, literal
from bot.features.notes.document import parsing, revisions
from bot.features.notes.document.blocks import Block, Blocks, is_visible, plain
from bot.features.notes.document.markdown import Parsed
from bot.features.notes.document.revisions import Author, Note, Source
from bot.kernel.access import editors
from bot.kernel.call import EXPIRED, Call, answer, command
from bot.kernel.needs import Need
from platforms.content import Button, Private
from platforms.registry import spec_of
from store.engine.transaction import Transaction
from store.features.notes import NoteRevision
from store.reach import NOTE

GROUP = "note"
CHANGE_IT = "change the note"
UNCHANGED = "That changes nothing, so the note stays as it is."
NOTE_IN_REACH = Need(lambda call: call.own_reach.has_note, "You cannot read {agent}'s note.")
RIGHT_TO_CHANGE = Need(
    lambda call: (
        editors.includes(call.agent, call.caller)
        or (call.conversation.setting == "channel" and call.place_reach.has_note)
    ),
    "Only an editor of {agent} can change the note. Ask in a channel where everyone may see it.",
)

reading_command = partial(command, group=GROUP, needs=(NOTE_IN_REACH,))
changing_command = partial(command, group=GROUP, needs=(NOTE_IN_REACH, RIGHT_TO_CHANGE))


def open_note(call: Call, *, to_show: bool = True) -> Note:
    """Return the current note, or refuse where it may not be used.

    `to_show` says that the answer may quote the note, which all who see it must be able to read.
    """
    if not call.own_reach.has_note:
        # What is forbidden gets only a reaction on Discord, which would not say to try again.
        is_in_doubt = NOTE in call.own_reach.withheld
        raise Refusal(_why_not(call)) if is_in_doubt else Refusal(_why_not(call), FORBIDDEN)
    if to_show and call.public and not call.place_reach.has_note:
        raise Refusal("Not everyone here may see the note. Use `/note`, which answers only you.")
    return revisions.current(call.tx, call.agent.id)


def _why_not(call: Call) -> str:
    whose = f"{literal(call.agent.name)}'s note"
    if NOTE in call.own_reach.withheld:
        platform = spec_of(call.conversation.platform).title
        return f"{platform} did not say whether you may read {whose}. Try again."
    if call.agent.is_note_held(call.tx):
        return f"{whose} is held until an owner says where it may show: see {call.slash('status')}."
    return f"{whose} belongs to a channel that you cannot read."


def _require_right(call: Call, to_do: str) -> None:
    """Require an editor. A request to one is posted here, and may quote the note."""
    try:
        editors.require(call, to_do)
    except editors.NeedsEditor as needed:
        if call.place_reach.has_note:
            raise
        raise Refusal(f"{needed.message} Ask where everyone may see the note.", FORBIDDEN) from None


def require_editor(call: Call, to_do: str = CHANGE_IT) -> None:
    """Check a change before its slow part, after which it could no longer ask an editor."""
    open_note(call, to_show=False)
    _require_right(call, to_do)


def author_of(call: Call, source: Source, to_do: str = CHANGE_IT) -> Author:
    """The caller as the author of a change that is about to be saved, if they may make it.

    `to_do` is what an editor would be asked for. Name the change where the call itself does not.
    """
    _require_right(call, to_do)
    # A block's number may have come to mean another block while the request waited.
    if call.approved and call.approved not in (CHANGE_IT, to_do):
        raise Refusal("The note has changed since that was asked. Decline it, and have it redone.")
    return Author(source, call.caller.name, call.caller.id)


def save(
    call: Call,
    note: Note,
    source: Source,
    blocks: Blocks,
    instructions: str | None = None,
    *,
    to_do: str = CHANGE_IT,
) -> NoteRevision | None:
    """Save a revision in the caller's name. Returns None if nothing would change."""
    author = author_of(call, source, to_do)
    return revisions.save(call.tx, call.roost.redact, note, author, blocks, instructions)


def in_quotes(block: Block) -> str:
    """The start of a block's text, to name it in a sentence."""
    return f"“{excerpt(plain(block))}”"


def parse_nonempty(tx: Transaction, text: str, *, star_is_bold: bool = True) -> Parsed:
    return nonempty(parsing.parse(tx, text, star_is_bold=star_is_bold))


def nonempty(parsed: Parsed) -> Parsed:
    if not any(map(is_visible, parsed.blocks)):
        raise Refusal(" ".join(["That has no text for the note.", *parsed.notes]))
    return parsed


def report(saved: NoteRevision | None, remarks: Sequence[str] = (), *buttons: Button) -> Private:
    """Tell the caller what was saved, or that nothing changed."""
    done = f"Saved: {saved.summary}." if saved else UNCHANGED
    return answer(" ".join([done, *remarks]), *buttons)


def how_to_type(call: Call, words: str) -> str:
    """Write a note command as this caller would type it: as text, or with a slash."""
    return call.typed(f"{GROUP} {words}") if call.public else f"`/{GROUP} {words}`"


def number_in(text: str, of: str) -> int:
    """Read a number as people type it: `3`, `#3`, `3.` or `r3`."""
    if (number := typed_number(text, "r")) is not None:
        return number
    raise Refusal(f"“{excerpt(text, 30)}” is not the number of a {of}. Give one such as 3.")


def numbers_in(call: Call, count: int) -> list[int]:
    """Read the numbers that a control's action begins with."""
    parts = call.text.split(":")[:count]
    if len(parts) < count or not all(re.fullmatch(r"\d{1,9}", part) for part in parts):
        raise Refusal(EXPIRED)
    return [int(part) for part in parts]
