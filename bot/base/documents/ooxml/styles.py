"""A Word file's styles, and the numbers that Word would put before its paragraphs."""

import re
from collections.abc import Iterator

from bot.base.documents import markup
from bot.base.documents.ooxml.package import Element, Part, attribute, find, is_on, value

LEVELS = 9


class Styles:
    def __init__(self, main: Part) -> None:
        self._by_id = {attribute(each, "styleId"): each for each in main.items("styles", "style")}

    def chain(self, id: str) -> Iterator[Element]:
        """A style, and those that it is based on."""
        seen = set()
        while id in self._by_id and id not in seen:
            seen.add(id)
            yield self._by_id[id]
            id = value(self._by_id[id], "basedOn")

    def setting(self, paragraph: Element, path: str) -> str:
        """A paragraph's own setting, or else its style's."""
        holders = (paragraph, *self.chain(value(paragraph, "pPr/pStyle")))
        return next(filter(None, (value(each, f"pPr/{path}") for each in holders)), "")

    def heading_level(self, paragraph: Element) -> int:
        """From 1 to 6, or 0 for body text."""
        if outline := self.setting(paragraph, "outlineLvl"):
            return min(int(outline) + 1, 6) if int(outline) < LEVELS else 0
        id = value(paragraph, "pPr/pStyle")
        name = value(self._by_id.get(id), "name") or id
        found = re.fullmatch(r"heading ?([1-6])|title", name.lower())
        return int(found[1] or 1) if found else 0


class Numbering:
    """Counts paragraphs as they are met. Lists that share a definition share its counters."""

    def __init__(self, main: Part, styles: Styles) -> None:
        self._styles = styles
        self._lists = {attribute(each, "numId"): each for each in main.items("numbering", "num")}
        self._definitions = {
            attribute(each, "abstractNumId"): each
            for each in main.items("numbering", "abstractNum")
        }
        self._counts: dict[Element, dict[int, int]] = {}
        self._restarted: set[tuple[str, int]] = set()

    def label(self, paragraph: Element) -> str:
        """Count a paragraph, and return its indented number or bullet, if it has one."""
        id = self._styles.setting(paragraph, "numPr/numId")
        if (definition := self._definition(id)) is None:
            return ""
        levels = _by_level(definition, "lvl")
        overrides = _by_level(self._lists[id], "lvlOverride")
        levels |= {n: lvl for n, each in overrides.items() for lvl in each.iterfind("{*}lvl")}
        depth = self._depth(paragraph, levels)
        if (level := levels.get(depth)) is None:
            return ""

        def start(n: int) -> int:
            return int(
                value(overrides.get(n), "startOverride") or value(levels.get(n), "start") or 0
            )

        counts = self._counts.setdefault(definition, {})
        if value(overrides.get(depth), "startOverride") and (id, depth) not in self._restarted:
            self._restarted.add((id, depth))
            counts.pop(depth, None)
        for above in range(depth):
            counts.setdefault(above, start(above))
        counts[depth] = counts.get(depth, start(depth) - 1) + 1
        for below in range(depth + 1, LEVELS):
            if depth < int(value(levels.get(below), "lvlRestart") or below):
                counts.pop(below, None)

        def number(found: re.Match[str]) -> str:
            n = int(found[1]) - 1
            style = value(levels.get(n), "numFmt")
            if style == "none":
                return ""
            is_legal = is_on(find(level, "isLgl"))
            return markup.numeral(counts.get(n, start(n)), "" if is_legal else style)

        text = re.sub(r"%([1-9])", number, value(level, "lvlText"))
        if value(level, "numFmt") == "bullet":
            text = text if text in ("☐", "☑", "☒") else "-"
        return f"{' ' * min(depth, 3)}{text} " if text else ""

    def _definition(self, id: str) -> Element | None:
        definition = self._definitions.get(value(self._lists.get(id), "abstractNumId"))
        if link := value(definition, "numStyleLink"):
            linked = (
                each for each in self._definitions.values() if value(each, "styleLink") == link
            )
            return next(linked, None)
        return definition

    def _depth(self, paragraph: Element, levels: dict[int, Element]) -> int:
        if stated := self._styles.setting(paragraph, "numPr/ilvl"):
            return min(int(stated), LEVELS)
        style = value(paragraph, "pPr/pStyle")
        return next(
            (n for n, each in levels.items() if style and value(each, "pStyle") == style), 0
        )


def _by_level(parent: Element, name: str) -> dict[int, Element]:
    return {int(attribute(each, "ilvl") or 0): each for each in parent.iterfind(f"{{*}}{name}")}
