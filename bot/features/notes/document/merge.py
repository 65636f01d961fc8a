"""Joining two changes that were made to the same revision."""

from collections.abc import Iterable, Sequence

from bot.features.notes.document.blocks import Block, Blocks, Conflict, check, plain
from platforms.parts import shorten


def merge(base: Sequence[Block], current: Sequence[Block], edited: Sequence[Block]) -> Blocks:
    """`current` with the changes that lead from `base` to `edited`, block by block.

    Raise `Conflict` rather than guess. Where both add at one place, `current`'s blocks come first.
    """
    base, current, edited = tuple(base), tuple(current), tuple(edited)
    if edited in (base, current):
        return current
    if current == base:
        return check(edited)
    if reordered(base, current) or reordered(base, edited):
        raise Conflict("The note was reordered and edited at the same time.")

    was, theirs, mine = ({block.id: block for block in note} for note in (base, current, edited))
    for restored in (theirs.keys() & mine.keys()) - was.keys():
        _merge_block(None, theirs[restored], mine[restored])
    their_additions, my_additions = _additions(was, current), _additions(was, edited)

    merged: list[Block] = []
    for id in (None, *was):
        if id and (block := _merge_block(was[id], theirs.get(id), mine.get(id))):
            merged.append(block)
        added = {block.id: block for block in their_additions.get(id, [])}
        also = {b.id: b for b in my_additions.get(id, []) if b.id in added or b.id not in theirs}
        # Keep one copy where both sides added the same blocks.
        same = [b.meaning for b in added.values()] == [b.meaning for b in also.values()]
        merged += [added.get(i) or also[i] for i in (added if same else interleave(also, added))]
    return check(merged)


def overrule(base: Sequence[Block], current: Sequence[Block], edited: Sequence[Block]) -> Blocks:
    """Like `merge`, but `edited` wins every overlap. Only for a person to review."""
    was, theirs, mine = ({block.id: block for block in note} for note in (base, current, edited))
    order = interleave(*((mine, theirs) if reordered(base, edited) else (theirs, mine)))
    chosen = (theirs.get(id) if mine.get(id) == was.get(id) else mine.get(id) for id in order)
    return tuple(filter(None, chosen))


def interleave(frame: Iterable[str], others: Iterable[str]) -> list[str]:
    """The IDs of `frame` in their order, and each of the others after the one that it followed."""
    order, at = list(frame), 0
    for id in others:
        if id not in order:
            order.insert(at, id)
        at = order.index(id) + 1
    return order


def reordered(old: Sequence[Block], new: Sequence[Block]) -> bool:
    """Whether the blocks that both have are in a different order."""
    shared = {block.id for block in old} & {block.id for block in new}
    before, after = ([block.id for block in note if block.id in shared] for note in (old, new))
    return before != after


def _merge_block(was: Block | None, theirs: Block | None, mine: Block | None) -> Block | None:
    """Merge two versions of one block, where None is its absence, or raise `Conflict`."""
    if mine in (was, theirs):
        return theirs
    if theirs == was:
        return mine
    text = next(plain(block) for block in (was, theirs) if block)
    raise Conflict(f"Someone else also changed “{shorten(text, 60)}”.")


def _additions(was: dict[str, Block], note: Blocks) -> dict[str | None, list[Block]]:
    """New blocks, by the ID of the old block that they follow."""
    additions: dict[str | None, list[Block]] = {}
    anchor = None
    for block in note:
        if block.id in was:
            anchor = block.id
        else:
            additions.setdefault(anchor, []).append(block)
    return additions
