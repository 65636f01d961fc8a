"""Notes for tests, written out or drawn at random."""

import random
import string

from hypothesis import settings

from bot.features.notes.blocks import MAX_BLOCKS, MAX_JSON, Block, plain, to_json
from bot.features.notes.markdown import parse
from bot.features.notes.matching import carry_ids

seeded = settings(derandomize=True, deadline=None, max_examples=200, database=None)


def note(markdown):
    return parse(markdown).blocks


def edited(old, markdown):
    return carry_ids(old, note(markdown))


def meanings(blocks):
    return [block.meaning for block in blocks]


def with_text(block, text):
    return Block(**dict(block) | {"content": text})


def words(rng, count):
    return " ".join("".join(rng.choices(string.ascii_lowercase, k=6)) for _ in range(count))


def full_note():
    """A note at both of its limits."""
    rng = random.Random(1)
    blocks = [Block(type="bullet", content=words(rng, 44)) for _ in range(MAX_BLOCKS)]
    blocks[0] = with_text(blocks[0], plain(blocks[0]) + "x" * (MAX_JSON - len(to_json(blocks))))
    return tuple(blocks)
