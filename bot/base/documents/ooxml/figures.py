"""What Word and PowerPoint have in common: pictures, charts, diagrams and equations."""

import re
from datetime import date, timedelta

from bot.base.documents import gaps, markup
from bot.base.documents.gaps import Gap
from bot.base.documents.ooxml.package import (
    Element,
    Part,
    attribute,
    find,
    name_of,
    value,
    words_in,
)

EXCEL_EPOCH = date(1899, 12, 30)
_EQUATIONS = {
    "f": "{num}/{den}",
    "sSup": "{e}^{sup}",
    "sSub": "{e}_{sub}",
    "sSubSup": "{e}_{sub}^{sup}",
    "sPre": "_{sub}^{sup} {e}",
    "limLow": "{e}_{lim}",
    "limUpp": "{e}^{lim}",
    "func": "{fName} {e}",
    "rad": "{deg}√{e}",
    "nary": "{sign}_{sub}^{sup} {e}",
    "acc": "{e}{sign}",
    "bar": "{e}\u0305",
}


def figure(part: Part, frame: Element) -> str:
    """A chart's data, a diagram's words, or the mark for what has none."""

    def inside(name: str) -> Element | None:
        return next(frame.iter(f"{{*}}{name}"), None)

    about = attribute(inside("docPr"), "descr") or attribute(inside("cNvPr"), "descr")
    if (chart := part.linked(attribute(inside("chart"), "id"))) and (data := _chart(chart.root)):
        return data
    if diagram := part.linked(attribute(inside("relIds"), "dm")):
        boxes = filter(None, map(words_in, diagram.root.iter("{*}pt")))
        return gaps.mark(Gap.DIAGRAM, f"its words are {'; '.join(boxes)}")
    for names, gap in [
        (("oleObj", "OLEObject", "control"), Gap.FILE),
        (("videoFile", "audioFile"), Gap.CLIP),
        (("blip", "imagedata", "contentPart"), Gap.PICTURE),
        (("chart", "relIds"), Gap.DIAGRAM),
    ]:
        if any(inside(name) is not None for name in names):
            return gaps.mark(gap, about)
    return ""


def _chart(root: Element) -> str:
    """The values that were saved with a chart, as a table."""
    rows = []
    for number, series in enumerate(root.iter("{*}ser"), 1):
        name = " ".join(each.text or "" for each in series.iterfind("{*}tx//{*}v"))
        labels = _points(find(series, "cat")) or _points(find(series, "xVal"))
        values = _points(find(series, "val")) or _points(find(series, "yVal"))
        sizes = _points(find(series, "bubbleSize"))
        for index, shown in values.items():
            size = f", size {sizes[index]}" if index in sizes else ""
            rows.append([name or str(number), labels.get(index, str(index + 1)), shown + size])
    titles = "; ".join(filter(None, map(words_in, root.iter("{*}title"))))
    table = markup.table([["Series", "Label", "Value"], *rows])
    return f"Chart: {titles}".strip(": ") + f"\n\n{table}" if rows else ""


def _points(source: Element | None) -> dict[int, str]:
    if source is None:
        return {}
    style = re.sub(r'"[^"]*"|\[.*?\]|\\.', "", source.findtext(".//{*}formatCode") or "")
    inner, *outer = [
        {int(pt.get("idx")): _shown(pt.findtext("{*}v") or "", style) for pt in level.iter("{*}pt")}
        for level in list(source.iter("{*}lvl")) or [source]
    ]
    # An outer label, such as a year above its quarters, is saved only where it begins.
    for level in outer:
        label = ""
        for index in inner:
            label = level.get(index, label)
            inner[index] = f"{label} {inner[index]}"
    return inner


def _shown(saved: str, style: str) -> str:
    try:
        if "%" in style:
            return f"{float(saved) * 100:.12g}%"
        if re.search("yy|mmm|d", style.lower()):
            return str(EXCEL_EPOCH + timedelta(float(saved)))
        return f"{float(saved):.15g}" if style else saved
    except (ValueError, OverflowError):
        return saved


def equation(element: Element) -> str:
    """An equation on one line, such as (a+b)/2."""
    name = name_of(element)
    if name in ("t", "delText"):
        return str(element.text or "")
    parts = [(name_of(each), equation(each)) for each in element if name_of(each)[-2:] != "Pr"]
    texts = [text for _, text in parts]
    if name in _EQUATIONS:
        slots = dict.fromkeys(("e", "num", "den", "sub", "sup", "lim", "fName", "deg"), "")
        slots |= {slot: f"({text})" if re.search(r"\W", text) else text for slot, text in parts}
        slots["deg"] = slots["deg"] and markup.raised(slots["deg"])
        sign = value(element, f"{name}Pr/chr") or ("∫" if name == "nary" else "\u0302")
        return _EQUATIONS[name].format(sign=sign, **slots).replace("_^ ", " ")
    if name == "d":
        opening, closing = find(element, "dPr/begChr"), find(element, "dPr/endChr")
        return (
            ("(" if opening is None else attribute(opening))
            + (value(element, "dPr/sepChr") or "|").join(texts)
            + (")" if closing is None else attribute(closing))
        )
    text = {"m": "; ", "eqArr": "; ", "oMathPara": "; ", "mr": ", "}.get(name, "").join(texts)
    if name in ("ins", "del") and text:
        return f"[{change(element)}: {text}]"
    return text


def change(element: Element) -> str:
    """Name a tracked change and its author."""
    verbs = {"ins": "inserted", "del": "deleted", "moveTo": "moved here", "moveFrom": "moved away"}
    return f"{verbs[name_of(element)]} by {attribute(element, 'author') or 'someone'}"
