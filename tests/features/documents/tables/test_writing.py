"""Spreadsheets that the agent hands back."""

from datetime import date
from decimal import Decimal

import pytest

from bot.base.refusal import Refusal
from bot.base.sheets import grids
from bot.base.sheets.formats import Measure
from bot.features.documents.tables import writing
from bot.features.documents.tables.database import Outcome

TEXTS = ["=1+1", "+49 151 234 567", "-x", "@SUM(A1)", "{=A1}", "2*3*4"]


def table(*rows):
    lines = [f"| {' | '.join(row)} |" for row in rows]
    return "\n".join([lines[0], "|---" * len(rows[0]) + "|", *lines[1:]])


def test_markdown_tables_become_sheets_of_typed_cells():
    first = table(
        ["zip", "day", "net", "share", "price"],
        ["02134", "2027-02-01", "-1,234.50", "25%", "$30"],
        ["90210", "2027-03-01", "**7**", "n/a", "€4.50"],
    )
    content = f"# Q1/Q2\n\n{first}\n\nFrom the till.\n\n{table(['=t'], *([t] for t in TEXTS))}"
    typed, texts, notes = grids.read(writing.from_text(content, ".xlsx"))
    assert typed.sheet == "Q1 Q2"
    assert typed.rows[1:] == [
        ["02134", date(2027, 2, 1), Decimal("-1234.5"), Measure(0.25, "%"), Measure(30, "$")],
        ["90210", date(2027, 3, 1), 7, "n/a", Measure(4.5, "€")],
    ]
    assert texts.rows == [[text] for text in ("=t", *TEXTS)] and not texts.marks.formulas
    assert notes.rows[1] == ["From the till."]


def test_a_result_keeps_its_types_and_every_digit():
    rows = [["007", "-2.50", "12345678901234567", "2027-02-01"], ["=A1", None, "5", None]]
    result = Outcome(list("abcd"), ["VARCHAR", "DECIMAL(9,2)", "BIGINT", "DATE"], rows)
    [sheet] = grids.read(writing.from_result(result, "Out", ".xlsx"))
    assert sheet.rows[1:] == [
        ["007", Decimal("-2.5"), "12345678901234567", date(2027, 2, 1)],
        ["=A1", "", 5, ""],
    ]
    assert writing.from_result(result, "Out", ".csv").decode().splitlines()[1:] == [
        "007,-2.50,12345678901234567,2027-02-01",
        "'=A1,,5,",
    ]


@pytest.mark.parametrize("content", [table(["a", "b"], ["=1+1", "-5"]), "a,b\n=1+1,-5\n"])
def test_no_cell_of_a_csv_file_is_a_formula(content):
    assert writing.from_text(content, ".csv") == b"a,b\r\n'=1+1,-5\r\n"


@pytest.mark.parametrize(
    ("content", "suffix", "cause"),
    [
        ("Only words.", ".xlsx", "has no table"),
        (table(["a"], ["1", "2"]), ".xlsx", "Line 3 has more cells"),
        (f"{table(['a'], ['1'])}\n\n{table(['b'], ['2'])}", ".csv", "holds one table"),
    ],
)
def test_what_would_be_lost_is_refused(content, suffix, cause):
    with pytest.raises(Refusal, match=cause):
        writing.from_text(content, suffix)


@pytest.mark.parametrize("sign", [";", ",", "\t", "|"])
def test_no_formula_appears_if_a_csv_file_is_parted_at_another_sign(sign):
    given = ["a,b\n1,x{}=1+1\n", "a;b\n1;x{}=1+1\n", 'a,b\n1,"x\n=1{}2"\n']
    for text in given:
        made = writing.from_text(f"sep=|\n{text}".format(sign), ".csv").decode()
        cells = [cell for line in made.splitlines() for cell in line.split(sign)]
        assert "=1" in made and not any(cell.startswith("=") for cell in cells)
