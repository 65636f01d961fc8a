"""Reads the marks of an .ods file."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from xml.etree.ElementTree import Element, iterparse
from zipfile import ZipFile

from bot.base.documents.gaps import Gap
from bot.base.sheets.formats import CURRENCY
from bot.base.sheets.formulas import comparison
from bot.base.sheets.marks import WHITE, Look, Marks, Place, Rule, area_of, place_of, with_strokes

_NUMBER = "{urn:oasis:names:tc:opendocument:xmlns:datastyle:1.0}"
_STYLE = "{urn:oasis:names:tc:opendocument:xmlns:style:1.0}"
_TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"
_OFFICE = "{urn:oasis:names:tc:opendocument:xmlns:office:1.0}"
_TEXT = "{urn:oasis:names:tc:opendocument:xmlns:text:1.0}"
_DRAW = "{urn:oasis:names:tc:opendocument:xmlns:drawing:1.0}"
_CALC = "{urn:org:documentfoundation:names:experimental:calc:xmlns:calcext:1.0}"
_MOST_REPEATS = 100_000
_SHEET_NAME = re.compile(r"\$?(?:'(?:[^']|'')*'|[^\s.:']*)\.")
_BETWEEN = {"between": "between", "not-between": "notBetween"}
_CONDITIONS = {
    "formula-is": "{}",
    "contains-text": "ISNUMBER(SEARCH({},{cell}))",
    "not-contains-text": "ISERROR(SEARCH({},{cell}))",
    "begins-with": "LEFT({cell},LEN({0}))={0}",
    "ends-with": "RIGHT({cell},LEN({0}))={0}",
}


@dataclass
class _Style:
    properties: dict[str, str]
    """With those that it inherits, by their names without a namespace."""
    is_duration: bool = False
    is_blank: bool = False
    """Whether its format shows nothing of a number."""

    @cached_property
    def look(self) -> Look:
        has = self.properties.get
        top, bottom = (has(f"border-{side}", has("border", "none")) for side in ("top", "bottom"))
        stroke = has("text-line-through-style", has("text-line-through-type", "none"))
        paper = has("background-color", "transparent").replace("transparent", f"#{WHITE}")
        return (
            Look.STRUCK.when(stroke != "none")
            | Look.INVISIBLE.when(self.is_blank or has("color", "").lower() == paper.lower())
            | Look.BOLD.when(has("font-weight") == "bold")
            | Look.LINE_ABOVE.when(top != "none" or "double" in bottom)
            | Look.LINE_BELOW.when(bottom != "none" and "double" not in bottom)
        )


_PLAIN = _Style({})


def read(archive: ZipFile) -> Iterator[tuple[str, Marks]]:
    marks, row, column = Marks(), 0, 0
    styles = _styles(archive)
    column_styles: dict[int, str | None] = {}
    with archive.open("content.xml") as file:
        for _, element in iterparse(file):
            is_hidden = element.get(f"{_TABLE}visibility", "visible") != "visible"
            default_style = element.get(f"{_TABLE}default-cell-style-name")
            if element.tag == f"{_TABLE}table-column":
                columns = _repeated(element, "columns", column)
                column_styles |= dict.fromkeys(range(16_384)[column : columns.stop], default_style)
                marks.hidden_columns.update(columns[:_MOST_REPEATS] if is_hidden else ())
                column = columns.stop
            elif element.tag == f"{_TABLE}table-row":
                rows = _repeated(element, "rows", row)
                marks.hidden_rows.update(rows[:_MOST_REPEATS] if is_hidden else ())
                cells = range(0)
                for cell in element:
                    cells = _repeated(cell, "columns", cells.stop)
                    if len(cell) or f"{_TABLE}formula" in cell.attrib:
                        own_style = cell.get(f"{_TABLE}style-name", default_style)
                        for place in product(rows, cells):
                            style = styles.get(own_style or column_styles.get(place[1]), _PLAIN)
                            _mark_style(marks, place, cell, style, styles)
                            _mark_content(marks, place, cell)
                row = rows.stop
                element.clear()
            elif element.tag == f"{_CALC}conditional-format":
                marks.rules += _rules(element, styles)
            elif element.tag == f"{_DRAW}frame":
                is_picture = len(element) and element[0].tag == f"{_DRAW}image"
                marks.unseen.append(Gap.PICTURE if is_picture else Gap.DIAGRAM)
            elif element.tag == f"{_DRAW}custom-shape" and "".join(element.itertext()).strip():
                marks.unseen.append(Gap.DIAGRAM)
            elif element.tag == f"{_TABLE}table":
                yield element.get(f"{_TABLE}name", ""), marks
                column_styles.clear()
                marks, row, column = Marks(), 0, 0


def _styles(archive: ZipFile) -> dict[str | None, _Style]:
    """The styles of cells, words and numbers, each by its name and by the one that people see."""
    styles: dict[str | None, _Style] = {}
    for path in filter(archive.namelist().__contains__, ("styles.xml", "content.xml")):
        with archive.open(path) as file:
            for _, element in iterparse(file):
                if element.tag == f"{_TABLE}table-row":  # The styles all come before.
                    break
                if name := element.get(f"{_STYLE}name"):
                    style = _style(element, styles)
                    styles[name] = styles[element.get(f"{_STYLE}display-name", name)] = style
    return styles


def _style(element: Element, earlier: dict[str | None, _Style]) -> _Style:
    parent = earlier.get(element.get(f"{_STYLE}parent-style-name"), _PLAIN)
    own = {key.rpartition("}")[2]: value for each in element for key, value in each.items()}
    if element.tag.startswith(_NUMBER):
        positive = earlier.get(
            next(element.iterfind(f"{_STYLE}map"), element).get(f"{_STYLE}apply-style-name")
        )
        is_blank = all(each.tag == f"{_NUMBER}text" and not each.text for each in element)
        runs_on = element.get(f"{_NUMBER}truncate-on-overflow") == "false"
        return _Style({}, runs_on, positive.is_blank if positive else is_blank)
    number = earlier.get(element.get(f"{_STYLE}data-style-name"), parent)
    return _Style(parent.properties | own, number.is_duration, number.is_blank)


def _rules(block: Element, styles: dict[str | None, _Style]) -> Iterator[Rule]:
    addresses = _SHEET_NAME.sub("", block.get(f"{_CALC}target-range-address", ""))
    areas = list(map(area_of, addresses.split()))
    for rule in block:
        cell = _SHEET_NAME.sub("", rule.get(f"{_CALC}base-cell-address", "A1")).replace("$", "")
        condition = _in_excel_notation(rule.get(f"{_CALC}value", ""))
        if found := re.fullmatch(r"([a-z-]+)\((.*)\)", condition):
            formula = _CONDITIONS.get(found[1], "").format(found[2], cell=cell)
            if found[1].endswith("between"):
                formula = comparison(cell, _BETWEEN[found[1]], re.split("[,;]", found[2]))
        else:
            formula = (
                cell + condition.replace("!=", "<>") if condition.startswith(tuple("<>=!")) else ""
            )
        look = styles.get(rule.get(f"{_CALC}apply-style-name"), _PLAIN).look
        yield Rule(
            areas, formula, place_of(cell), look & (Look.STRUCK | Look.INVISIBLE), stops=True
        )


def _in_excel_notation(formula: str) -> str:
    plain = re.sub(r"(?<=[\[:])\.", "", formula)
    return re.sub(r"[\[\]]", "", re.sub(r"\.(?=\$?[A-Z])", "!", plain))


def _mark_style(
    marks: Marks, place: Place, cell: Element, style: _Style, styles: dict[str | None, _Style]
) -> None:
    if style.is_duration:
        marks.duration_columns.add(place[1])
    if style.look:
        marks.add_look(place, style.look, is_number=f"{_OFFICE}value" in cell.attrib)
    if cell.find(f"{_TEXT}p/{_TEXT}span") is not None:
        runs: list[tuple[str, bool]] = []
        for line in cell.iterfind(f"{_TEXT}p"):
            runs += [("\n" if runs else "", False), (line.text or "", False)]
            for span in line:
                look = styles.get(span.get(f"{_TEXT}style-name"), _PLAIN).look
                runs += [
                    ("".join(span.itertext()) or " ", Look.STRUCK in look),
                    (span.tail or "", False),
                ]
        if text := with_strokes(runs):
            marks.partly_struck[place] = text


def _repeated(element: Element, what: str, start: int) -> range:
    return range(start, start + int(element.get(f"{_TABLE}number-{what}-repeated", 1)))


def _unit_in(shown: str, value: str) -> str:
    """What follows a number, unless it stands for digits, as in `1.2M` and `1.2E+06`."""
    parts = re.fullmatch(r"-?([\d\s.,']+)(?!E[+-])([^\d\s.,'].*)", shown)
    whole = value.lstrip("-").partition(".")[0]
    return parts[2] if parts and sum(map(str.isdigit, parts[1])) >= len(whole) else ""


def _mark_content(marks: Marks, place: Place, cell: Element) -> None:
    """A cell here holds its text as shown, which stands in for its format."""
    shown = "".join(text for line in cell.iterfind("{*}p") for text in line.itertext())
    kind = cell.get(f"{_OFFICE}value-type")
    if kind == "percentage":
        marks.formats[place] = "0%"
    elif kind == "float" and re.fullmatch(r"0\d[\d -]*", shown):
        marks.formats[place] = re.sub(r"\d", "0", shown)
    elif kind in ("float", "currency"):
        unit = re.sub(r"[\d\s.,()+-]", "", shown) or cell.get(f"{_OFFICE}currency", "")
        if kind == "float" and not CURRENCY.search(unit):
            unit = _unit_in(shown, cell.get(f"{_OFFICE}value", ""))
        marks.formats[place] = f"[${unit}]0" if kind == "currency" else f'0"{unit}"'
    if formula := cell.get(f"{_TABLE}formula"):
        marks.formulas[place] = _in_excel_notation(formula.partition("=")[2]), place
        if shown.startswith("#"):
            marks.errors[place] = shown
        elif not kind and cell.find("{*}p") is None:
            marks.uncalculated.add(place)
    if lines := cell.findall(f"{_OFFICE}annotation/{{*}}p"):
        marks.comments[place] = " ".join("".join(line.itertext()) for line in lines)
