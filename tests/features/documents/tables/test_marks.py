"""What a workbook shows besides its values makes a sum right, or is named with its rows."""

from pathlib import Path

import pytest

from bot.base.sheets import grids, text
from bot.features.documents.tables.layout import tables_of
from tests.features.documents.tables.workbooks import Formula, Shown, Struck, xlsx

ITEMS = [["item", "amount"], ["a", 11], ["b", 23], ["c", 47]]
SHEET = "Ann's costs"
OWN = "'Ann''s costs'"
STYLED = [
    ["item", "amount", "weight", "time", "size"],
    ["a", 11, Shown(2, '0 "kg"'), Shown(1.5, "[h]:mm"), Shown(1_200_000, '0.0,,"M"')],
    ["b", 23, Shown(9, '0 "lb"'), Shown(0.3125, "[h]:mm"), Shown(7_000, '0,"K"')],
    ["Both", Formula(f"SUM({OWN}!B2:B3)", 34), Formula("SUM(C2:C3)", 11), None, None],
    [Struck("c"), Struck(47), Shown(4, '0 "kg"'), Shown(0.25, "[h]:mm"), Shown(50, "0.0E+00")],
]


def amounts(*cells):
    return [ITEMS[0], *([f"thing {at}", cell] for at, cell in enumerate(cells))]


def sum_of(table, name):
    [column] = [column for column in table.columns if column.name == name]
    return float(sum(filter(None, column.values)))


def priced(quantity):
    return [
        ["price", "count", "amount"],
        [5, 3, Formula("A2*B2", 15)],
        [7, quantity, Formula("A3*B3")],
    ]


@pytest.mark.parametrize(
    ("rows", "total", "doubt"),
    [
        ([*ITEMS, ["x", Formula(f"SUM({OWN}!B3:B4)", 70)]], 81, None),
        ([*ITEMS, ["x", Formula(f"SUM({OWN}!B2:{OWN}!B4)", 81)]], 81, None),
        ([*ITEMS, ["x", Formula("SUM('[1]Ann''s costs'!B2:B3)", 5)]], 86, None),
        (priced(2), 15, "may never have been calculated: row 3"),
        (priced(0), 15, None),
        (amounts(Shown(3, 7), Shown(4, '0 "€"')), 7, "an unnamed currency in row 2; € in row 3"),
        (amounts(Shown(3, 7), Shown(4, 44)), 7, None),
        ([*ITEMS, [Struck("d"), 5]], 86, "says not: row 5"),
        ([*ITEMS, ["d", 5, Struck(None)]], 86, None),
        (amounts(Shown(3, '0 "kg"'), Shown(4, r"0.0\ \l\b")), 7, "kg in row 2; lb in row 3"),
        (amounts(Shown(1, '0 "lb"'), Shown(4, 'General" lbs"'), 9), 14, None),
        ([["amount", Shown(2026, '0"A"'), Shown(2027, '0"E"')], [1, 2, 3], [5, 7, 9]], 6, None),
        ([*ITEMS, ["Payment", -81]], 0, "cancels all the rows above it: row 5 (Payment -81)"),
        (amounts(125, -125, 310, 42, -352), 0, None),
        (amounts(125, -125), 0, None),
        (amounts(Shown(1.5, "[h]:mm"), Shown(-0.0625, "[h]:mm")), 34.5, None),
        ([*amounts(*[Shown(0.3125, "h:mm")] * 4), ["Total", Shown(1.25, 46)]], 30, None),
        (amounts(Shown(1.5, "[h]:mm"), 8), 44, "among durations, taken for hours: row 3"),
    ],
)
def test_a_sum_is_right_or_its_doubt_is_named(rows, total, doubt):
    [table] = tables_of(grids.read(xlsx(rows, name=SHEET))[0])
    said = " ".join(words for words, _ in table.notes.doubts)
    assert sum_of(table, "amount") == total
    assert doubt in said if doubt else not said


@pytest.mark.parametrize("kind", ["xlsx", "xls", "ods"])
def test_each_format_gives_its_units_durations_and_struck_cells(kind):
    """The .xls and the .ods are the .xlsx as LibreOffice saves it."""
    saved = Path(__file__).with_name(f"styled.{kind}")
    book = xlsx(STYLED, name=SHEET) if kind == "xlsx" else saved.read_bytes()
    [table] = tables_of(grids.read(book)[0])
    assert (sum_of(table, "amount"), sum_of(table, "time"), table.struck) == (81, 49.5, {5})
    assert [words for words, _ in table.notes.doubts if "mixes" in words] == [
        '"weight" mixes units, which cannot be added up: kg in rows 2, 5; lb in row 3.'
    ]
    shown = text.read(book).text
    assert "~~c~~,~~47~~,4 kg,6:00:00" in shown and "36:00:00" in shown
    assert "B4 =SUM(B2:B3)" in shown
