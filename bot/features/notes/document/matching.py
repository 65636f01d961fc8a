"""Matches blocks that were edited as text, and so lost their IDs, to the blocks they came from."""

import re
import unicodedata
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher
from itertools import islice
from zlib import crc32

from bot.features.notes.document import tables
from bot.features.notes.document.blocks import Block, Blocks, Span, new_id, plain
from platforms.emoji import qualified

_ALIKE_IN_PLACE = 0.3
_ALIKE_ELSEWHERE = 0.7
_INVISIBLE = dict.fromkeys((0x200B, 0x2060, 0xFE0F))
_MANY_MARKS = re.compile(r"([^\w\s]{32})")
_EMOJI_NAME = re.compile(r":[\w+'-]+:(?::skin-tone-[2-6-]+:)?")


def carry_ids(old: Sequence[Block], new: Sequence[Block]) -> Blocks:
    """`new`, where each kept, moved or edited block has its old ID and the rest have fresh ones.

    Of a block that was split, the piece most like it keeps the ID.
    """
    pairs = _Pairs(old, new)
    everything = (range(len(old)), range(len(new)))
    pairs.match_ends()
    for gap in pairs.gaps():
        pairs.match_text(*gap)
    pairs.match_alike(*everything, least=1)
    for gap in pairs.gaps():
        pairs.match_alike(*gap, least=_ALIKE_IN_PLACE)
    pairs.match_alike(*everything, least=_ALIKE_ELSEWHERE)
    for olds, news in pairs.gaps():
        # Treat the blocks as rewritten if as many were added as removed in one place.
        # Several to-dos are not guessed at, since each ID carries an owner.
        if len(olds) == len(news) and sum(old[at].type == "todo" for at in olds) <= 1:
            pairs.old_of.update(zip(news, olds, strict=True))
    ids = {at: old[was].id for at, was in pairs.old_of.items()}
    return tuple(
        block.model_copy(update={"id": ids.get(at) or new_id()}) for at, block in enumerate(new)
    )


class _Pairs:
    """Which old block each new one is, by position."""

    def __init__(self, old: Sequence[Block], new: Sequence[Block]) -> None:
        self._old, self._new = old, new
        self.old_of: dict[int, int] = {}

    def gaps(self) -> list[tuple[list[int], list[int]]]:
        """Runs of unmatched old and new blocks that follow the same matched one."""
        olds = _runs(len(self._old), {was: was for was in self.old_of.values()})
        news = _runs(len(self._new), self.old_of)
        return [(olds[anchor], news[anchor]) for anchor in olds if anchor in news]

    def match_ends(self) -> None:
        """Pair the untouched start and end first, so that a repeated block is not mistaken."""
        olds, news = list(range(len(self._old))), list(range(len(self._new)))
        for end in (0, -1):
            while olds and news and self._old[olds[end]].meaning == self._new[news[end]].meaning:
                self.old_of[news.pop(end)] = olds.pop(end)

    def match_text(self, olds: list[int], news: list[int]) -> None:
        """Pair the blocks whose text is the same, keeping their order."""
        before = [tuple(plain(self._old[at]).split()) for at in olds]
        after = [tuple(plain(self._new[at]).split()) for at in news]
        # The matcher skips very common blocks in a long note, where they would make it cubic.
        for a, b, size in SequenceMatcher(None, before, after).get_matching_blocks():
            self.old_of.update(zip(news[b : b + size], olds[a : a + size], strict=True))

    def match_alike(self, olds: Sequence[int], news: Sequence[int], least: float) -> None:
        """Pair what is still unmatched, the most alike first, and of those the nearest."""
        taken = set(self.old_of.values())
        before = {at: _fingerprint(self._old[at]) for at in olds if at not in taken}
        after = {at: _fingerprint(self._new[at]) for at in news if at not in self.old_of}
        candidates = sorted(
            (-score, abs(was - at), was, at)
            for was, a in before.items()
            for at, b in after.items()
            if (score := 2 * (a & b).bit_count() / (a.bit_count() + b.bit_count())) >= least
        )
        for _, _, was, at in candidates:
            if was not in taken and at not in self.old_of:
                self.old_of[at] = was
                taken.add(was)


def _runs(count: int, anchors: dict[int, int]) -> dict[int, list[int]]:
    """Group the unmatched positions by the matched old block that they follow, or by -1."""
    runs: dict[int, list[int]] = {}
    anchor = -1
    for at in range(count):
        if at in anchors:
            anchor = anchors[at]
        else:
            runs.setdefault(anchor, []).append(at)
    return runs


def _fingerprint(block: Block) -> int:
    """The text's three-letter sequences as bits, which makes 250,000 comparisons quick."""
    text = f"  {plain(block).casefold()} "
    bits = {crc32(text[at : at + 3].encode()) % 4096 for at in range(len(text) - 2)}
    return sum(1 << bit for bit in bits)


def equivalent(a: Sequence[Block], b: Sequence[Block], *, ticks: bool = True) -> bool:
    """Whether two notes differ only in IDs and in what a canvas may rewrite by itself.

    That is spacing, empty blocks, lines made into paragraphs, the spelling of accents and emoji,
    links made of bare addresses, a table's alignment and the name of code's language. Without
    `ticks`, neither does it matter which to-dos are done.
    """
    return list(_essence(a, ticks)) == list(_essence(b, ticks))


def _essence(blocks: Sequence[Block], ticks: bool) -> Iterator[tuple[object, ...]]:
    """What the blocks say, in a form that a canvas's rewriting leaves the same."""
    for block in blocks:
        kind = (block.type, block.level, block.indent, ticks and block.checked)
        if block.type == "rule":
            yield kind
        elif block.type == "code":
            yield from ((kind, _respelled(line)) for line in plain(block).split("\n") if line)
        elif block.type == "table":
            for row in tables.cells(plain(block)):
                filled = [(at, _words(cell)) for at, cell in enumerate(row) if cell]
                yield kind, filled
        else:
            lines = _words(block.content, by_line=block.type in ("paragraph", "quote"))
            yield from ((kind, line) for line in lines)


def _words(spans: Sequence[Span], *, by_line: bool = False) -> list[object]:
    """The words, and the style of each of their characters: for each line, or for all as one."""
    styles = (
        (span.bold, span.italic, span.strike, span.code, target)
        for span in spans
        for target in [_target(span.href, span.text)]
        for _ in "".join(_respelled(span.text).split())
    )
    text = "".join(_respelled(span.text) for span in spans)
    lines = (line.split() for line in (text.split("\n") if by_line else [text]))
    return [(words, list(islice(styles, sum(map(len, words))))) for words in lines if words]


def _respelled(text: str) -> str:
    """The text with one spelling of each emoji and accent, and no invisible characters."""
    text = _EMOJI_NAME.sub(lambda name: qualified(name[0]) or name[0], text)
    # Normalising a run of combining marks is quadratic, so long runs are cut into pieces.
    pieces = _MANY_MARKS.split(text.translate(_INVISIBLE))
    return "".join(unicodedata.normalize("NFC", piece) for piece in pieces)


def _target(href: str | None, label: str) -> str | None:
    """Where a link leads, unless its label already says so."""

    def address(text: str) -> str:
        return re.sub(r"^(https?://|mailto:)|/$", "", text.strip())

    return href.removesuffix("/") if href and address(href) != address(label) else None
