"""A sheet's rows, and what is noted while they are made into a table."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

from bot.base.sheets.grids import Cell, listed
from platforms.parts import shorten

Role = Literal["data", "total", "header", "note"]


@dataclass(slots=True)
class Row:
    number: int
    """As the person's spreadsheet counts."""
    cells: list[Cell]
    role: Role = "data"

    @property
    def filled(self) -> list[Cell]:
        return [cell for cell in self.cells if cell != ""]

    @property
    def text(self) -> str:
        return " ".join(" ".join(map(str, self.filled)).split())

    def at(self, column: int) -> Cell:
        return self.cells[column] if column < len(self.cells) else ""


@dataclass
class Notes:
    facts: list[str] = field(default_factory=list)
    """What only the model needs to know."""
    doubts: list[tuple[str, str]] = field(default_factory=list)
    """What could make a result wrong, which Roost says under the reply. Each has the column that
    it is about, or an empty string if it is about every column."""

    def doubt(self, text: str, column: str = "") -> None:
        self.doubts.append((text, column))


def quoted(rows: Sequence[Row]) -> str:
    """The first few of some rows with their text, and the rest by number."""
    shown = ", ".join(f"row {row.number} ({shorten(row.text, 40)})" for row in rows[:3])
    return f"{shown} and {listed(row.number for row in rows[3:])}" if rows[3:] else shown
