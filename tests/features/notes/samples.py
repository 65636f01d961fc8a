"""Notes for tests, written out or drawn at random."""

import random
import string

from hypothesis import settings
from hypothesis import strategies as st

from bot.features.notes.document.blocks import (
    MAX_BLOCKS,
    MAX_JSON,
    Block,
    Span,
    plain,
    to_json,
    well_nested,
)
from bot.features.notes.document.markdown import parse
from bot.features.notes.document.matching import carry_ids

seeded = settings(derandomize=True, deadline=None, max_examples=200, database=None)

MEETING = """\
# Planning, 5 January

Present: **Ada**, _Bob_ and ~~Cy~~. See [the plan](https://example.com/plan) and `beds.csv`.

## Decisions

1. Sow early
   1. peas
   2. beans
2. Water less
   - not at noon
   - [ ] buy a timer
3. Mulch

> Frost is likely until May.
>
> Cover the seedlings.

---

- Beds
  - north
    - shaded
- [x] dig
- [ ] order seeds
  - [ ] kale

  ```sh
  order --all
    --dry-run
  ```

| Crop | Rows |
| --- | ---: |
| **Kale** | 3 |
| Leek \\| chard | `2` |"""

PIECES = [*"ab1 \n\t\xa0*_`[]()<>!\\#-+=|:~.&•注。👍\u0301\r", " ", "\n", "[ ]", "[x]", "1. "]
PIECES += ["&amp;", "<b>", "<br>", "~~~", "~~", "```", "---", "](", "https://example.org"]
PIECES += ["<div>", "<!--", "&nbsp;", "\ufeff", "\n  - ", "\n> ", "\n|-|\n"]


def texts_of(most_pieces):
    return st.lists(st.sampled_from(PIECES), max_size=most_pieces).map("".join)


HREFS = [None, None, None, "https://example.org/é_(a)*\\&amp;<`]", "mailto:a@example.org"]
KINDS = [{"type": type} for type in ("paragraph", "bullet", "ordered", "todo", "heading", "quote")]
KINDS += [{"type": "todo", "checked": True}, {"type": "heading", "level": 3}, {"type": "rule"}]
KINDS += [{"type": "code"}, {"type": "code", "language": "sh"}]
any_span = st.builds(Span, text=texts_of(6)) | st.builds(
    Span,
    text=texts_of(6),
    href=st.sampled_from(HREFS),
    **dict.fromkeys(("bold", "italic", "strike", "code"), st.booleans()),
)
any_cell = texts_of(4).map(lambda text: " ".join(text.split()).replace("|", "\\|"))
any_table = st.builds(lambda a, b: note(f"| a | {a} |\n|-|-|\n| {b} |")[0], any_cell, any_cell)
any_other = st.builds(
    lambda kind, content, indent: Block(**kind, content=content, indent=indent),
    st.sampled_from(KINDS),
    st.lists(any_span, max_size=4),
    st.integers(0, 2),
)
any_block = st.integers(0, 9).flatmap(lambda draw: any_other if draw else any_table)
any_note = st.lists(any_block, max_size=5).map(well_nested)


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
