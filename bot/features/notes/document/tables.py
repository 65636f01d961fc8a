"""Tables, which the note keeps as Markdown in one standard form."""

from collections.abc import Sequence

from bot.features.notes.document.blocks import MAX_SPAN_TEXT, Span, normalise, over_limit
from bot.features.notes.document.inline import ParseContext, read_spans, write_lines
from platforms.markdown_parser import table_rows

Row = list[tuple[Span, ...]]


def tidy(source: str, context: ParseContext) -> str:
    """Write a table in the standard form, with its cells read like any other text."""
    if len(source) > 5 * MAX_SPAN_TEXT:
        raise over_limit("A table", MAX_SPAN_TEXT, "characters")
    return _write(source, cells(source, context), portable=False)


def portable(source: str) -> str:
    """The same table for a reader that knows no HTML."""
    return _write(source, cells(source), portable=True)


def cells(source: str, context: ParseContext | None = None) -> list[Row]:
    """The header's cells, and then each row's. A row may be shorter than the header."""
    context = context or ParseContext(star_is_bold=False)
    return [[normalise(read_spans(cell, context)) for cell in row] for row in table_rows(source)]


def cell_count(source: str) -> int:
    rows = table_rows(source)
    return len(rows) * len(rows[0])


def _write(source: str, rows: Sequence[Row], *, portable: bool) -> str:
    # Markdown drops the cells that the header has no column for, so the header grows.
    width = max(map(len, rows))
    dividers = [_divider(each) for each in source.split("\n")[1].strip(" \t|").split("|")]
    lines = [[_cell(cell, portable) for cell in row] for row in rows]
    lines[0] += [""] * (width - len(lines[0]))
    lines.insert(1, dividers + ["---"] * (width - len(dividers)))
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def _divider(typed: str) -> str:
    left = ":" if typed.strip().startswith(":") else ""
    right = ":" if typed.strip().endswith(":") else ""
    return f"{left}---{right}"


def _cell(spans: Sequence[Span], portable: bool) -> str:
    line_break = " " if portable else "<br>"
    return line_break.join(write_lines(spans, portable=portable)).replace("|", "\\|")
