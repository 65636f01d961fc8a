"""What a workbook shows besides its values makes a sum right, or is named with its rows."""

from pathlib import Path

import pytest

from bot.base.documents import gaps
from bot.base.sheets import grids, text
from bot.features.documents.tables.layout import tables_of
from tests.features.documents.tables.workbooks import (
    STRIKE,
    Formula,
    PartlyStruck,
    Shown,
    Struck,
    Styled,
    xlsx,
)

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


def when(formula):
    return {"type": "formula", "criteria": formula}


ORDERS = [
    ["item", "amount", "state", "done"],
    ["a", 11, "open", False],
    ["b", 23, "Cancelled", True],
    ["c", 470, None, False],
]
CANCELLED = when('=$C2="cancelled"')
STRUCK_3 = "Struck out, all or part, and counted unless the reply says not: row 3."
HIDDEN_3 = "Hidden in the sheet, and counted unless the reply says not: row 3."


@pytest.mark.parametrize(
    ("rules", "doubt"),
    [
        ([("A2:D1048576", CANCELLED, STRIKE)], STRUCK_3),
        ([("A2:D4", when("=$D2"), STRIKE)], STRUCK_3),
        ([("A2:B4", when('=AND($C2<>"",NOT($D2=FALSE),$B2*2>$B$2+1)'), STRIKE)], STRUCK_3),
        ([("A2:B4", when('=ISNUMBER(SEARCH("cel",$C2&$A2))'), STRIKE)], STRUCK_3),
        (
            [("C2:C4", {"type": "text", "criteria": "begins with", "value": "can"}, STRIKE)],
            STRUCK_3,
        ),
        (
            [
                (
                    "B2:B4",
                    {"type": "cell", "criteria": "between", "minimum": 20, "maximum": 30},
                    STRIKE,
                )
            ],
            STRUCK_3,
        ),
        (
            [
                ("A2:D4", when("=$B2<20") | {"stop_if_true": True}, {"italic": True}),
                ("A2:D4", when("=$B2<30"), STRIKE),
            ],
            STRUCK_3,
        ),
        ([("A2:D4", CANCELLED, {"num_format": ";;;"})], HIDDEN_3),
        ([("A2:D4", CANCELLED, {"font_color": "white"})], HIDDEN_3),
        (
            [("B2:B4", CANCELLED, {"font_color": "gray", "bg_color": "gray"})],
            'Counted, though "amount" is formatted not to show: row 3.',
        ),
        ([("A2:D3", when("=COUNTIF($C:$C,$C2)>1"), STRIKE)], "hide some: rows 2–3."),
        ([("B2:B4", {"type": "top", "value": 1}, STRIKE)], "hide some: rows 2–4."),
        ([("A2:D4", when('=$C2="void"'), STRIKE)], None),
        ([("A2:D4", when("=1/($B2-$B2)"), STRIKE)], None),
        ([("A2:D4", CANCELLED, {"font_color": "white", "bg_color": "red"})], None),
        ([("A2:A4", CANCELLED, {"font_color": "white"})], None),
        ([("A2:D4", when("=MOD(ROW(),2)"), {"bg_color": "silver"})], None),
    ],
)
def test_what_conditional_formatting_strikes_out_or_hides_is_named(rules, doubt):
    book = xlsx(ORDERS, rules=rules)
    [table] = tables_of(grids.read(book)[0])
    assert [words.endswith(doubt) for words, _ in table.notes.doubts] == [True] * bool(doubt)
    is_unsure = "hide some" in (doubt or "")
    assert gaps.summary(text.read(book).text) == is_unsure * (
        "Roost did not read which rows are hidden or struck out."
    )


def ruled():
    rows = [
        *ORDERS,
        [PartlyStruck("d", " e"), 5],
        ["f", Styled(7, {"font_color": "white"})],
        ["g", Styled(9, {"num_format": ";;;"})],
        ["h", 300, "gone"],
        ["i", 3, "so late"],
        ["Yhteensä", Styled(600, {"bold": True})],
    ]
    rules = [
        ("A2:B9", CANCELLED, STRIKE),
        ("A2:B9", when('=$C2="gone"'), {"font_color": "white"}),
        ("C2:C9", {"type": "cell", "criteria": "==", "value": '"gone"'}, {"font_color": "white"}),
        ("C2:C9", {"type": "text", "criteria": "containing", "value": "late"}, STRIKE),
    ]
    return xlsx(rows, rules=rules, name=SHEET)


@pytest.mark.parametrize("kind", ["xlsx", "xls", "ods"])
def test_each_format_gives_its_rules_and_looks(kind):
    """The .xls and the .ods are the .xlsx as LibreOffice saves it."""
    book = ruled() if kind == "xlsx" else Path(__file__).with_name(f"ruled.{kind}").read_bytes()
    [table] = tables_of(grids.read(book)[0])
    # LibreOffice loses a rule about text on saving an .xls.
    assert (table.struck, table.hidden) == ({3, 5} if kind == "xls" else {3, 5, 9}, {8})
    said = " ".join(words for words, _ in table.notes.doubts)
    assert "not to show: rows 6–7." in said and "totals of other rows: row 10" in said
    shown = text.read(book).text
    assert "~~b~~,~~23~~,Cancelled" in shown and "~~d~~ e,5" in shown and "f,7 (hidden)" in shown


def test_times_in_several_zones_are_named():
    def doubts(*zones):
        lines = "".join(f"2027-02-01T09:00:00{zone},5\n" for zone in zones)
        [table] = tables_of(grids.read(f"at,amount\n{lines}".encode())[0])
        return [column for words, column in table.notes.doubts if "several zones" in words]

    assert (doubts("Z", "-05:00"), doubts("Z", "+00:00")) == (["at"], [])
