"""Works out what people changed in a canvas, as opposed to what the canvas rewrote by itself."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass

from bot.features.notes.blocks import Block, Blocks, plain
from bot.features.notes.markdown import parse
from bot.features.notes.matching import carry_ids, equivalent
from bot.features.notes.merge import interleave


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


def interpret(baseline: Blocks, lost_ticks: Collection[str], read: Blocks) -> Edited:
    """The baseline as people have edited it, given what its canvas now reads as."""
    was = {block.id: block for block in baseline}
    visible = [block for block in baseline if block.content]
    now, still_lost = {}, []
    for found in carry_ids(visible, list(_rejoined(visible, [b for b in read if b.content]))):
        block = found
        if found.id in lost_ticks and found.type == "todo" and not found.checked:
            block = found.model_copy(update={"checked": True})
            still_lost.append(block.id)
        now[block.id] = _least_change(was.get(block.id), block)
    # A canvas may drop or add empty blocks, so the baseline's stay and its own are ignored.
    empty = {id: block for id, block in was.items() if not block.content}
    order = interleave(now, (id for id in was if id in now or id in empty))
    kept = now | empty
    return Edited(tuple(kept[id] for id in order), still_lost)


def _least_change(old: Block | None, new: Block) -> Block:
    """Keep the old block, with the new tick, if only the canvas's rewriting sets them apart."""
    if old and equivalent([old], [new], ticks=False):
        return old.model_copy(update={"checked": new.checked})
    return new


def _rejoined(baseline: Sequence[Block], read: list[Block]) -> Iterator[Block]:
    """Yield the blocks read, rejoining each paragraph that the canvas split at its line breaks."""
    wholes = [(block, len(_lines(block))) for block in baseline if block.type == "paragraph"]
    by_opening: dict[str, list[tuple[Block, int]]] = {}
    for block, count in wholes:
        if count > 1:
            by_opening.setdefault(_lines(block)[0], []).append((block, count))
    at = 0
    while at < len(read):
        block, taken = read[at], 1
        for whole, count in by_opening.get(_lines(block)[0], ()):
            sizes = range(1, count + 1)
            if size := next((n for n in sizes if equivalent([whole], read[at : at + n])), 0):
                block, taken = whole, size
                break
        yield block
        at += taken


def _lines(block: Block) -> list[str]:
    return [" ".join(line.split()) for line in plain(block).split("\n") if line.strip()]


def _parse_heading(line: str) -> Blocks:
    return parse(line[:1_000], star_is_bold=False).blocks if line.startswith("# ") else ()
