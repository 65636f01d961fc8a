"""The agent's way to change the note: exact edits, applied in order, all or none."""

from collections.abc import Sequence
from typing import Annotated
from uuid import UUID

from pydantic import ConfigDict, Field
from pydantic.json_schema import SkipJsonSchema

from bot.features.notes.document.blocks import (
    Block,
    Blocks,
    Body,
    Conflict,
    NoteError,
    Shape,
    check,
    new_id,
    plain,
)
from bot.features.notes.document.markdown import parse_strict

MAX_EDITS = 100
_READ_AGAIN = "Nothing was changed. Read the note again and redo only what still applies."


class Version(Body):
    """A block on one side of an edit. It may be copied from a read, ID and all."""

    id: SkipJsonSchema[str | None] = None
    todo: SkipJsonSchema[dict[str, str] | None] = Field(None, exclude=True)


class Edit(Shape):
    model_config = ConfigDict(validate_by_name=True, serialize_by_alias=True)

    # A plain default of None would take null out of the schema, which some runtimes enforce.
    id: str | None = Field(
        default_factory=lambda: None, description="Block to change. null for a new one."
    )
    old: Annotated[Version | None, Field(description="Exactly as read; null inserts.")]
    new: Annotated[Version | None, Field(description="null deletes.")]
    after_id: str | None = Field(
        default_factory=lambda: None,
        alias="afterId",
        description="Insert after this block; null is the top.",
    )


def apply(blocks: Sequence[Block], edits: Sequence[Edit]) -> Blocks:
    """The note after the edits. An insertion's `id` may be any word that later edits refer to."""
    if not 1 <= len(edits) <= MAX_EDITS:
        raise NoteError("NOTE_LIMIT", f"A patch has 1 to {MAX_EDITS} edits.")
    note, names = list(blocks), [block.id for block in blocks]
    anchors: dict[str, str | None] = {}
    for number, edit in enumerate(edits, 1):
        try:
            _apply(edit, note, names, anchors)
        except Conflict as conflict:
            raise Conflict(f"Edit {number}: {conflict} {_READ_AGAIN}") from None
        except NoteError as error:
            raise NoteError(error.code, f"Edit {number}: {error}") from None
    return check(note)


def _apply(edit: Edit, note: list[Block], names: list[str], anchors: dict[str, str | None]) -> None:
    """Apply one edit in place.

    `names` holds what the edits call each block of `note`. `anchors` holds, for each block that
    this patch has inserted, the name of the one that it was inserted after.
    """
    old, new = edit.old, edit.new
    given = {part.id.lower() for part in (edit, old, new) if part and part.id}
    if len(given) > 1:
        raise NoteError("NOTE_INVALID", "a block keeps its id. Give the same one throughout.")
    name = given.pop() if given else None

    if old is None:
        if new is None:
            raise NoteError("NOTE_INVALID", "give `old`, `new` or both.")
        if name in names:
            raise Conflict("that id is taken. To change its block, give `old`.")
        at = _find(edit.after_id, names, "afterId") + 1 if edit.after_id else 0
        anchor = names[at - 1] if at else None
        # Several insertions after one block keep the order in which they were given.
        earlier = {anchor}
        while at < len(names) and names[at] in anchors and anchors[names[at]] in earlier:
            earlier.add(names[at])
            at += 1
        note.insert(at, _block(new, _uuid_for(name)))
        names.insert(at, name or note[at].id)
        anchors[names[at]] = anchor
        return

    if name is None:
        raise NoteError("NOTE_INVALID", "give the `id` of the block to change.")
    at = _find(name, names, "id")
    if note[at].meaning != old.meaning:
        raise Conflict("`old` is not what the block holds.")
    if new is None:
        del note[at], names[at]
    elif edit.after_id and edit.after_id.lower() not in names[max(at - 1, 0) : at + 1]:
        raise NoteError("NOTE_INVALID", "to move a block, delete it and insert it with its id.")
    else:
        note[at] = _block(new, note[at].id)


def _find(name: str, names: list[str], argument: str) -> int:
    if name.lower() not in names:
        raise Conflict(f"no block has that `{argument}`.")
    return names.index(name.lower())


def _uuid_for(name: str | None) -> str:
    try:
        return str(UUID(name or ""))
    except ValueError:
        return new_id()


def _block(version: Version, id: str) -> Block:
    block = Block.model_validate(version.model_dump() | {"id": id})
    if block.type != "table":
        return block
    match parse_strict(plain(block)).blocks:
        case [table] if table.type == "table":
            return block.model_copy(update={"content": table.content})
    raise NoteError("NOTE_INVALID", "a table's content is one Markdown table, with its header.")
