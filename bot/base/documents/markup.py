"""How every reader writes a table, a merged cell, a tick box, and raised or lowered text."""

from collections.abc import Sequence

from platforms.parts import shorten

_FIGURES = "0123456789+-−=()"
_RAISED = str.maketrans(_FIGURES, "⁰¹²³⁴⁵⁶⁷⁸⁹⁺⁻⁻⁼⁽⁾")
_LOWERED = str.maketrans(_FIGURES, "₀₁₂₃₄₅₆₇₈₉₊₋₋₌₍₎")
_ROMAN = {"m": 1000, "cm": 900, "d": 500, "cd": 400, "c": 100, "xc": 90, "l": 50, "xl": 40}
_ROMAN |= {"x": 10, "ix": 9, "v": 5, "iv": 4, "i": 1}


def table(rows: Sequence[Sequence[str]]) -> str:
    """A Markdown table, whose first row is its header."""
    if not (width := max(map(len, rows), default=0)):
        return ""
    lines = [[*map(_cell, row), *[""] * (width - len(row))] for row in rows]
    lines.insert(1, ["---"] * width)
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def _cell(text: str) -> str:
    return "<br>".join(filter(None, text.strip().replace("|", "\\|").split("\n")))


def merged(text: str) -> str:
    """A cell that another covers. A bare copy of an amount would be counted twice."""
    start = " ".join(text.partition("(Not shown")[0].split())
    return f"(merged: {shorten(start, 40)})" if start else ""


def box(is_ticked: bool) -> str:
    return "☒" if is_ticked else "☐"


def raised(text: str) -> str:
    return f"^({text})" if text.strip(f"{_FIGURES} ") else text.translate(_RAISED)


def lowered(text: str) -> str:
    return f"_({text})" if text.strip(f"{_FIGURES} ") else text.translate(_LOWERED)


def numeral(number: int, style: str) -> str:
    """A list's number in a style such as "lowerRoman". A style that is not known gives digits."""
    style = style.lower()
    text = f"{number:02}" if style == "decimalzero" else str(number)
    if 0 < number < 4_000 and ("letter" in style or "alpha" in style):
        text = chr(ord("a") + (number - 1) % 26) * ((number + 25) // 26)
    elif 0 < number < 4_000 and "roman" in style:
        text = ""
        for letters, size in _ROMAN.items():
            text += letters * (number // size)
            number %= size
    return text.upper() if "upper" in style or "uc" in style else text
