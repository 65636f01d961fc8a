import random

import pytest

from bot.features.notes.document.blocks import Block, plain
from bot.features.notes.document.matching import equivalent
from bot.features.notes.document.rendering import render
from tests.features.notes.samples import edited, full_note, note, with_text, words


def origins(old, new):
    places = {block.id: at for at, block in enumerate(old)}
    return [places.get(block.id) for block in new]


@pytest.mark.parametrize(
    ("before", "after", "expected"),
    [
        ("- beans\n- peas", "- peas\n- beans", [1, 0]),
        ("- beans\n- peas\n- kale", "- beans\n- something else\n- kale", [0, 1, 2]),
        ("- beans\n- milk", "# beans\n- bread\n- oat milk", [0, None, 1]),
        ("- [ ] water\n- [ ] water", "- [x] water\n- [ ] water", [0, 1]),
        ("- [ ] water\n- [ ] water", "- [ ] water\n- [x] water", [0, 1]),
        ("Sow the beans in May. Water.", "Sow the beans in May.\n\nWater.", [0, None]),
        ("- beans", "- beans\n- beans", [0, None]),
        ("- beans\n- peas", "- peas\n- kale", [1, None]),
        ("- 五月に豆をまく", "- 水やり\n- 六月に豆をまく", [None, 0]),
    ],
)
def test_blocks_are_recognised_after_an_edit(before, after, expected):
    old = note(before)
    assert origins(old, edited(old, after)) == expected


@pytest.mark.parametrize("seed", range(40))
def test_edited_blocks_keep_their_ids_and_new_ones_take_none(seed):
    rng = random.Random(seed)
    old = [Block(type="bullet", content=words(rng, 5)) for _ in range(12)]
    new = [rng.choice([b, with_text(b, f"{plain(b)} {words(rng, 1)}")]) for b in old]
    new.insert(rng.randrange(12), new.pop(rng.randrange(12)))
    for _ in range(3):
        new.insert(rng.randrange(12), Block(type="todo", content=words(rng, 3)))
    assert origins(old, edited(old, render(new))) == origins(old, new)


def test_every_block_of_a_full_note_can_be_edited_at_once():
    old = full_note()
    new = [with_text(block, plain(block)[7:]) for block in old[1:]]
    assert edited(old, render(new)) == tuple(new)


@pytest.mark.parametrize(
    ("written", "read"),
    [
        ("- a\n- [ ] b.", "* a\n\n\n* [ ] b\\.\n*\n"),
        ("a b\n**c**\nd", "a\xa0 b\u200b\n\n&nbsp;\n\n__c__\n\nd"),
        ("café ❤\ufe0f", "cafe\u0301 ❤"),
        ("🌱 :+1::skin-tone-3: at 10:30:00", ":seedling: 👍🏼 at 10:30:00"),
        ("see example.org.", "see [example.org](http://example.org/)."),
    ],
)
def test_a_canvas_rewriting_is_not_an_edit(written, read):
    assert equivalent(note(written), note(read))


@pytest.mark.parametrize(
    ("written", "read"),
    [
        ("- [ ] a", "- [x] a"),
        ("# a", "## a"),
        ("a b", "ab"),
        ("**a** a", "a **a**"),
        ("- a\n- b", "- b\n- a"),
        ("[a](https://example.org/1)", "[a](https://example.org/2)"),
    ],
)
def test_a_real_edit_is_one(written, read):
    assert not equivalent(note(written), note(read))


def test_ticks_can_be_left_out_of_the_comparison():
    assert equivalent(note("- [x] a"), note("- [ ] a"), ticks=False)
