import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from bot.features.notes.document.blocks import Block, Conflict, NoteError, plain, well_nested
from bot.features.notes.document.merge import merge
from tests.features.notes.samples import (
    any_block,
    any_note,
    edited,
    full_note,
    note,
    seeded,
    with_text,
    words,
)


def merged(theirs, mine):
    base = note("ant\n\nbee\n\ncow")
    sides = (edited(base, side.replace(" ", "\n\n")) for side in (theirs, mine))
    return " ".join(map(plain, merge(base, *sides)))


@pytest.mark.parametrize(
    ("theirs", "mine", "both"),
    [
        ("ants bee cow", "ant bee cows", "ants bee cows"),
        ("ant cow", "ant bee dog cow", "ant dog cow"),
        ("ant bee cow dog", "ant bee cow elk", "ant bee cow dog elk"),
        ("ants bee cow dog", "ants bee cow dog", "ants bee cow dog"),
        ("ant bee cow", "cow ant bee", "cow ant bee"),
        ("cow ant bee", "ant bee cow", "cow ant bee"),
    ],
)
def test_changes_to_different_blocks_both_survive(theirs, mine, both):
    assert merged(theirs, mine) == both


@pytest.mark.parametrize(
    ("one", "other", "cause"),
    [
        ("ant bees cow", "ant beetle cow", "“bee”"),
        ("ant cow", "ant bees cow", "“bee”"),
        ("cow ant bee", "ant bees cow", "reordered"),
    ],
)
def test_overlaps_and_reordering_are_never_guessed(one, other, cause):
    for sides in ((one, other), (other, one)):
        with pytest.raises(Conflict, match=cause):
            merged(*sides)


def test_two_additions_cannot_pass_a_limit_together():
    base = full_note()[:-1]
    with pytest.raises(NoteError, match="500 blocks"):
        merge(base, base + note("a"), base + note("b"))


def changed(rng, base):
    blocks = list(base)
    for _ in range(rng.randint(1, 3)):
        at, fresh = rng.randrange(len(blocks)), Block(type="bullet", content=words(rng, 1))
        blocks[at : at + 1] = rng.choice(
            [[], [fresh, blocks[at]], [blocks[at], fresh], [with_text(blocks[at], words(rng, 1))]]
        )
    return blocks


@pytest.mark.parametrize("seed", range(5))
def test_no_merge_drops_what_either_side_added_or_revives_what_it_removed(seed):
    rng, outcomes = random.Random(seed), set()
    for _ in range(100):
        base = [Block(type="bullet", content=words(rng, 1)) for _ in range(6)]
        theirs, mine = changed(rng, base), changed(rng, base)
        versions = [{block.id: block for block in side} for side in (theirs, mine)]
        overlap = any(len({was, *(side.get(was.id) for side in versions)}) == 3 for was in base)
        outcomes.add(overlap)
        if overlap:
            with pytest.raises(Conflict):
                merge(base, theirs, mine)
            continue
        result = merge(base, theirs, mine)
        assert set(result) == ({*theirs, *mine} - {*base}) | ({*theirs} & {*mine})
        for side in (theirs, mine):
            assert [b for b in result if b in side] == [b for b in side if b in result]
    assert outcomes == {True, False}


@seeded
@given(any_note, any_block, any_block, st.data())
def test_blocks_of_every_kind_that_two_sides_add_are_both_kept_and_well_nested(base, a, b, data):
    def with_added(block):
        at = data.draw(st.integers(0, len(base)))
        return (*base[:at], block, *base[at:])

    result = merge(base, well_nested(with_added(a)), (*base, b))
    assert result == well_nested(result)
    kept = {block.id: (block.type, block.content) for block in result}
    assert all(kept[block.id] == (block.type, block.content) for block in (*base, a))
    assert (b.type, b.content) in kept.values()
