"""Draws a query's result as a PNG.

The model gives only a kind and a title. Roost writes the Vega-Lite itself, with the data inside
it, so a chart cannot name a file or an address.
"""

import math
import re
from typing import Any, Literal

from bot.base.refusal import Refusal
from bot.features.documents.tables.database import NUMERIC, Outcome

ChartKind = Literal["bar", "line", "scatter", "pie"]
Json = dict[str, Any]

MAX_POINTS = 5_000
MAX_LABELS = {"bar": 60, "pie": 10}
MAX_SERIES = 10
SHAPE = "A chart needs a column of labels, then columns of numbers, or label, series and number."


def specification(result: Outcome, kind: ChartKind, title: str) -> Json:
    """Describe the chart, or raise a `Refusal` that says how to change the query."""
    points, value_title = _points(result)
    labels = list(dict.fromkeys(point["label"] for point in points))
    series = list(dict.fromkeys(point["series"] for point in points))
    _check(kind, points, len(labels), len(series))

    value = {"field": "value", "type": "quantitative", "title": value_title}
    label: Json = {"field": "label", "type": "nominal", "title": result.columns[0], "sort": None}
    colour = {"field": "series", "type": "nominal", "title": None, "sort": None}
    encoding: Json = {"color": colour} if len(series) > 1 else {}
    mark: Json = {"type": "bar"}
    height = 360
    if kind == "pie":
        mark = {"type": "arc", "stroke": "white"}
        order = {"field": "value", "sort": "descending"}
        encoding = {"theta": value, "color": label, "order": order}
    elif kind == "bar" and not _is_time(result):
        # Bars lie down, so that names of any length can be read.
        encoding |= {"y": label, "x": value, "yOffset": colour}
        height = min(max(120, 22 * len(points) + 8 * len(labels)), 1400)
    elif kind == "bar":
        encoding |= {"x": label | {"axis": _slanted(labels)}, "y": value, "xOffset": colour}
    else:
        line = {"type": "line", "point": len(labels) <= 40}
        mark = line if kind == "line" else {"type": "circle", "size": 50}
        encoding |= {"x": label | _scale(result, labels), "y": value}
    return {
        "title": {"text": title, "anchor": "start", "fontSize": 16, "limit": 700},
        "width": 600,
        "height": height,
        "padding": 16,
        "data": {"values": points},
        "mark": mark,
        "encoding": encoding,
        "config": {"axis": {"labelFontSize": 12}, "legend": {"labelFontSize": 12}},
    }


def draw(chart: Json) -> bytes:
    """Render a chart. This is called through `sandbox.run`."""
    import vl_convert

    return vl_convert.vegalite_to_png(chart, scale=2, allowed_base_urls=[])


def _points(result: Outcome) -> tuple[list[Json], str]:
    """Each number with its label and series, and what to call the numbers."""
    if result.has_more:
        raise Refusal(f"That gives over {MAX_POINTS:,} rows. Group them first.")
    is_number = [bool(NUMERIC.fullmatch(type)) for type in result.types[1:]]
    if is_number == [False, True]:
        triples = [(label, series, value) for label, series, value in result.rows]
    elif is_number and all(is_number):
        names = result.columns[1:]
        triples = [
            (label, name, value)
            for label, *numbers in result.rows
            for name, value in zip(names, numbers, strict=True)
        ]
    else:
        raise Refusal(f"{SHAPE} This query gives {', '.join(result.types)}.")
    points = [
        {"label": label or "(none)", "series": series or "(none)", "value": float(value)}
        for label, series, value in triples
        if value is not None and math.isfinite(float(value))
    ]
    return points, result.columns[-1] if sum(is_number) == 1 else ""


def _check(kind: ChartKind, points: list[Json], labels: int, series: int) -> None:
    if not points:
        raise Refusal("The query gives no numbers, so there is nothing to draw.")
    if labels > (most := MAX_LABELS.get(kind, MAX_POINTS)):
        raise Refusal(f"A {kind} chart takes {most} labels, and this has {labels:,}. Keep the top.")
    if series > MAX_SERIES:
        raise Refusal(f"A chart takes {MAX_SERIES} series, and this has {series:,}.")
    if kind != "scatter" and len({(each["label"], each["series"]) for each in points}) < len(
        points
    ):
        raise Refusal("A label comes more than once. Add its rows up with GROUP BY.")
    if kind == "pie" and (series > 1 or any(point["value"] < 0 for point in points)):
        raise Refusal("A pie takes one column of numbers, none below zero. Use bars.")


def _is_time(result: Outcome) -> bool:
    """Whether the labels are dates, months or years."""
    return all(re.match(r"(19|20)\d\d(-|$)", row[0] or "") for row in result.rows)


def _scale(result: Outcome, labels: list[str]) -> Json:
    """How to spread labels along the bottom: by time, by size, or else in the query's order."""
    if result.types[0] == "DATE":
        # A bare date is read as midnight in UTC, which further west would show as the day before.
        return {"type": "temporal", "scale": {"type": "utc"}}
    if result.types[0].startswith("TIMESTAMP"):
        return {"type": "temporal"}
    if NUMERIC.fullmatch(result.types[0]) and not _is_time(result):
        return {"type": "quantitative", "scale": {"zero": False}}
    return {"axis": _slanted(labels)}


def _slanted(labels: list[str]) -> Json:
    has_room = sum(map(len, labels)) < 70
    return {"labelAngle": 0 if has_room else -45, "labelOverlap": True}
