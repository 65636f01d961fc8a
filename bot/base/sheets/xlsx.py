"""Reads the marks of an .xlsx or .xlsm file."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from xml.etree.ElementTree import Element, iterparse

from bot.base.documents.gaps import Gap
from bot.base.documents.ooxml.package import Part
from bot.base.sheets.formats import UNNAMED_CURRENCY, shows_nothing
from bot.base.sheets.formulas import comparison
from bot.base.sheets.marks import (
    BLACK,
    WHITE,
    Look,
    Marks,
    Place,
    Rule,
    area_of,
    name_of,
    place_of,
    with_strokes,
)

_BUILT_IN = {"2": "0.00", "4": "0.00", "9": "0%", "10": "0%", "39": "0.00", "40": "0.00"}
_BUILT_IN |= dict.fromkeys(("5", "6", "42"), f"[${UNNAMED_CURRENCY}]0")
_BUILT_IN |= dict.fromkeys(("7", "8", "44"), f"[${UNNAMED_CURRENCY}]0.00")
_DRAWN = {"pic": Gap.PICTURE, "graphicFrame": Gap.DIAGRAM, "txBody": Gap.DIAGRAM}
_NUMBERED_COLOURS = dict.fromkeys(("theme 0", "indexed 1", "indexed 9", "indexed 65"), WHITE)
_NUMBERED_COLOURS |= dict.fromkeys(("theme 1", "indexed 0", "indexed 8"), BLACK)
_NOTHING = Element("nothing")


@dataclass
class _Styles:
    """What a workbook's sheets share, each by the number that a cell or a rule gives."""

    partly_struck: dict[str, str]
    formats: dict[str | None, str] = field(default_factory=dict)
    looks: dict[str | None, Look] = field(default_factory=dict)
    of_rules: dict[str, Look] = field(default_factory=dict)


def read(book: Part, cuts: Mapping[str, int]) -> Iterator[tuple[str, Marks]]:
    """`cuts` has the number of rows of each sheet that need not be read to its end."""
    styles = _styles(book)
    is_stale = any(_is_set(each, "fullCalcOnLoad") for each in book.root.iterfind("{*}calcPr"))
    for sheet in book.root.iterfind("{*}sheets/{*}sheet"):
        name = sheet.get("name")
        if part := book.linked(next(id for key, id in sheet.items() if key.endswith("}id"))):
            marks = _sheet(part, styles, is_stale, cuts.get(name))
            # A thread is also saved as an old-style note, under a paragraph of boilerplate.
            marks.comments = _comments(part.items("comments", "comment"))
            marks.comments |= _comments(part.items("threadedComment", "threadedComment"))
            marks.unseen = [gap for tag, gap in _DRAWN.items() for _ in part.items("drawing", tag)]
            yield name, marks


def _styles(book: Part) -> _Styles:
    styles = _Styles(partly_struck=dict(_partly_struck_strings(book)))
    if not (part := book.of_kind("styles")):
        return styles
    own = part.root.iterfind("{*}numFmts/{*}numFmt")
    codes = _BUILT_IN | {each.get("numFmtId"): each.get("formatCode") for each in own}
    fonts, fills, borders = (
        {str(number): each for number, each in enumerate(part.root.iterfind(f"{{*}}{kind}/*"))}
        for kind in ("fonts", "fills", "borders")
    )
    for number, style in enumerate(part.root.iterfind("{*}cellXfs/{*}xf")):
        code = codes.get(style.get("numFmtId"), "General")
        if code != "General":
            styles.formats[str(number)] = code
        paint = fills.get(style.get("fillId"), _NOTHING)
        solid = paint.iterfind("*[@patternType='solid']/{*}fgColor")
        fill = next(solid, paint.find("{*}gradientFill//{*}color"))
        border = borders.get(style.get("borderId"), _NOTHING)
        top, bottom = (_value(border, side, "style") for side in ("top", "bottom"))
        look = _look(fonts.get(style.get("fontId"), _NOTHING), fill, code)
        # Accountants close a total with a double line.
        look |= Look.LINE_ABOVE.when(top not in ("", "none") or bottom == "double")
        look |= Look.LINE_BELOW.when(bottom not in ("", "none", "double"))
        if look:
            styles.looks[str(number)] = look
    changes = enumerate(part.root.iterfind("{*}dxfs/{*}dxf"))
    styles.of_rules = {str(number): _look_of_rule(change) for number, change in changes}
    return styles


def _is_set(element: Element, attribute: str) -> bool:
    return element.get(attribute) in ("1", "true")


def _value(element: Element, child: str, attribute: str) -> str:
    return next(element.iterfind(f"{{*}}{child}"), _NOTHING).get(attribute, "")


def _is_on(font: Element, switch: str) -> bool:
    return any(each.get("val") not in ("0", "false") for each in font.iterfind(f"{{*}}{switch}"))


def _look(font: Element, fill: Element | None, code: str) -> Look:
    is_blended = _colour(font.find("{*}color"), BLACK) == _colour(fill, WHITE)
    return (
        Look.STRUCK.when(_is_on(font, "strike"))
        | Look.BOLD.when(_is_on(font, "b"))
        | Look.INVISIBLE.when(is_blended or shows_nothing(code))
    )


def _look_of_rule(change: Element) -> Look:
    font = next(change.iterfind("{*}font"), _NOTHING)
    fill = change.find("{*}fill/{*}patternFill/{*}bgColor")
    return _look(font, fill, _value(change, "numFmt", "formatCode")) & ~Look.BOLD


def _colour(colour: Element | None, usual: str) -> str:
    """A colour in a form that can be compared. Of the numbered ones, only two are looked up."""
    if colour is None or _is_set(colour, "auto"):
        return usual
    name = " ".join(f"{key} {colour.get(key)}" for key in ("theme", "indexed") if colour.get(key))
    plain = _NUMBERED_COLOURS.get(name, name) or colour.get("rgb", usual)[-6:].lower()
    return f"{plain} {tint:.2f}" if (tint := float(colour.get("tint", 0))) else plain


def _partly_struck_strings(book: Part) -> Iterator[tuple[str, str]]:
    strings = book.of_kind("sharedStrings")
    if strings and b"strike" in book.archive.read(strings.path):
        for number, string in enumerate(strings.root):
            if text := _with_strokes(string):
                yield str(number), text


def _with_strokes(string: Element) -> str:
    return with_strokes(
        [
            (run.findtext("{*}t", ""), _is_on(next(run.iterfind("{*}rPr"), _NOTHING), "strike"))
            for run in string.iterfind("{*}r")
        ]
    )


def _rules(block: Element, styles: _Styles) -> Iterator[tuple[int, Rule]]:
    """Each with its priority. A block among the extensions has in elements what others name."""
    areas = list(map(area_of, (block.get("sqref") or block.findtext("{*}sqref", "")).split()))
    for rule in block.iterfind("{*}cfRule") if areas else ():
        origin = min(rows.start for rows, _ in areas), min(columns.start for _, columns in areas)
        texts = [each.text or "" for each in rule if each.tag.endswith(("}formula", "}f"))]
        if rule.get("type") == "cellIs":
            formula = comparison(name_of(origin), rule.get("operator", ""), texts)
        else:
            formula = texts[0] if texts else ""
        look = styles.of_rules.get(rule.get("dxfId", ""), Look.PLAIN)
        look = next(map(_look_of_rule, rule.iterfind("{*}dxf")), look)
        stops = _is_set(rule, "stopIfTrue")
        yield int(rule.get("priority", 0)), Rule(areas, formula, origin, look, stops)


def _comments(comments: list[Element]) -> dict[Place, str]:
    said: dict[Place, list[str]] = {}
    for comment in comments:
        words = "".join(text for each in comment.iterfind("{*}text") for text in each.itertext())
        said.setdefault(place_of(comment.attrib["ref"]), []).append(words)
    return {place: " / ".join(words) for place, words in said.items()}


def _sheet(part: Part, styles: _Styles, is_stale: bool, cut: int | None) -> Marks:
    marks = Marks()
    rules: list[tuple[int, Rule]] = []
    shared: dict[str | None, tuple[str, Place]] = {}
    calculated_columns, zeros = set(), set()
    row = -1
    with part.archive.open(part.path) as file:
        for _, element in iterparse(file):
            if element.tag.endswith("}col") and _is_set(element, "hidden"):
                first, last = int(element.attrib["min"]), int(element.attrib["max"])
                marks.hidden_columns.update(range(first - 1, min(last, 16_384)))
            if not element.tag.endswith("}row"):
                if element.tag.endswith("}conditionalFormatting"):
                    rules += _rules(element, styles)
                continue
            row = int(element.get("r", row + 2)) - 1
            if cut is not None and row >= cut:
                # The rules come after the last row.
                marks.unsure_rows.update(range(cut) if any(styles.of_rules.values()) else ())
                break
            if _is_set(element, "hidden") or float(element.get("ht", 1)) < 1:
                marks.hidden_rows.add(row)
            space = element.tag.removesuffix("row")
            for position, cell in enumerate(element):
                style, kind, formula = cell.get("s"), cell.get("t", "n"), cell.find(f"{space}f")
                code, look = styles.formats.get(style), styles.looks.get(style)
                strokes = ""
                if kind == "s" and styles.partly_struck:
                    strokes = styles.partly_struck.get(cell.findtext(f"{space}v", ""), "")
                elif kind == "inlineStr" and len(cell) and cell[0].find(f"{space}r") is not None:
                    strokes = _with_strokes(cell[0])
                if not (code or look or strokes) and formula is None and kind != "e":
                    continue
                place = place_of(cell.attrib["r"]) if "r" in cell.attrib else (row, position)
                value = cell.findtext(f"{space}v")
                if code:
                    marks.formats[place] = code
                if look:
                    marks.add_look(place, look, is_number=kind == "n" and bool(value))
                if strokes:
                    marks.partly_struck[place] = strokes
                if value and kind == "e":
                    marks.errors[place] = value
                if formula is None:
                    continue
                if formula.text:
                    shared[formula.get("si")] = formula.text, place
                marks.formulas[place] = shared.get(formula.get("si"), ("", place))
                if not value and kind not in ("str", "inlineStr"):
                    marks.uncalculated.add(place)
                elif value != "0":
                    calculated_columns.add(place[1])
                elif kind != "b":
                    zeros.add(place)
            element.clear()
    marks.rules = [rule for _, rule in sorted(rules, key=lambda pair: pair[0])]
    if is_stale:  # Some scripts save 0 for every formula, and ask Excel to calculate on opening.
        marks.uncalculated.update(at for at in marks.formulas if at[1] not in calculated_columns)
        marks.doubtful_zeros = zeros - marks.uncalculated
    return marks
