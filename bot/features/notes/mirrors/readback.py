"""Works out what people changed in a canvas, as opposed to what the canvas rewrote by itself."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

from bot.features.notes.document.blocks import (
    MAX_INDENT,
    Block,
    Blocks,
    is_visible,
    plain,
    well_nested,
)
from bot.features.notes.document.markdown import parse_strict
from bot.features.notes.document.matching import carry_ids, equivalent
from bot.features.notes.document.merge import interleave
from bot.features.notes.mirrors.canvas_form import as_shown


@dataclass(frozen=True)
class Edited:
    blocks: Blocks
    """Equal to the baseline's blocks wherever nobody changed them."""
    lost_ticks: list[str]
    """The done to-dos that the canvas still shows as open."""


def without_title(text: str, title: str, titled: bool, own: Sequence[Blocks]) -> tuple[str, bool]:
    """Remove the canvas's title from above its text, and say whether it was there.

    Once a canvas is known to be `titled`, any heading there is its title, since people can rename
    it. `own` holds what Roost wrote, which may open with the very same heading.
    """
    first, _, rest = text.lstrip().partition("\n")
    if not first.startswith("# "):
        return text, False
    heading, following = _parse_heading(first), _parse_heading(rest.lstrip().partition("\n")[0])
    if not titled and [plain(block).split() for block in heading] != [title.split()]:
        return text, False
    opens_the_note = any(equivalent(heading, blocks[:1]) for blocks in own)
    return (text, False) if opens_the_note and not equivalent(heading, following) else (rest, True)


def has_adopted_title(read: Blocks, before: Blocks, written: Blocks) -> bool:
    """Whether a write reads back under the heading that the text before it opened with.

    A canvas may take its first heading for its title, which then outlasts every write.
    """
    if not read or read[0].level != 1 or not equivalent(read[:1], as_shown(before)[:1]):
        return False
    return equivalent(read[1:], as_shown(written), ticks=False)


def interpret(baseline: Blocks, lost_ticks: Collection[str], read: Blocks) -> Edited:
    """The baseline as people have edited it, given what its canvas now reads as."""
    was = {block.id: block for block in baseline}
    shown = {block.id: block for block in as_shown(baseline)}
    visible = list(shown.values())
    now: dict[str, Block] = {}
    still_lost = []
    # A list that the canvas cannot nest shows this much further out than it is in the note.
    shift, shifted_type = 0, ""
    for found in carry_ids(visible, list(_rejoined(visible, list(filter(is_visible, read))))):
        block, old = found, was.get(found.id)
        if found.id in lost_ticks and found.type == "todo" and not found.checked:
            block = found.model_copy(update={"checked": True})
            still_lost.append(block.id)
        if old:
            shift, shifted_type = old.indent - shown[old.id].indent, found.type
            block = _least_change(old, shown[old.id], block)
        elif found.type != shifted_type:
            shift = 0
        indent = found.indent if old and old.indent == found.indent else found.indent + shift
        now[block.id] = block.model_copy(update={"indent": min(indent, MAX_INDENT)})
    # A canvas may drop or add empty blocks, so the baseline's stay and its own are ignored.
    empty = {id: block for id, block in was.items() if id not in shown}
    order = interleave(now, (id for id in was if id in now or id in empty))
    kept = now | empty
    return Edited(well_nested(kept[id] for id in order), still_lost)


def _least_change(old: Block, shown: Block, new: Block) -> Block:
    """Keep the old block, with the new tick, if only the canvas's form of it sets them apart."""
    for form in (shown, old):
        if equivalent([form], [new.model_copy(update={"indent": form.indent})], ticks=False):
            return old.model_copy(update={"checked": new.checked})
    if new.type == old.type == "code" and not new.language:
        return new.model_copy(update={"language": old.language})
    return new


def _rejoined(baseline: Sequence[Block], read: list[Block]) -> Iterator[Block]:
    """Yield the blocks read, rejoining what the canvas split at its line breaks."""
    wholes = [
        (block, len(_lines(block))) for block in baseline if block.type in ("paragraph", "quote")
    ]
    by_opening: dict[str, list[tuple[Block, int]]] = {}
    for block, count in wholes:
        if count > 1:
            by_opening.setdefault(_lines(block)[0], []).append((block, count))
    at = 0
    while at < len(read):
        block, taken = read[at], 1
        for whole, count in by_opening.get("".join(_lines(block)[:1]), ()):
            sizes = range(1, count + 1)
            if size := next((n for n in sizes if equivalent([whole], read[at : at + n])), 0):
                block, taken = whole, size
                break
        yield block
        at += taken


def _lines(block: Block) -> list[str]:
    return [" ".join(line.split()) for line in plain(block).split("\n") if line.strip()]


def _parse_heading(line: str) -> Blocks:
    return parse_strict(line[:1_000]).blocks if line.startswith("# ") else ()
