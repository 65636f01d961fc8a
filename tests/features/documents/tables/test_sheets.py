"""A sheet as people save it gives the right total, or says what is ambiguous."""

import socket
from datetime import date
from select import select

import pytest
import xlsxwriter

from bot.base.documents import formats
from bot.base.sheets import grids
from bot.features.documents.tables.database import Spreadsheet, query
from tests.features.documents.tables import workbooks
from tests.features.documents.tables.workbooks import Formula, Shown, Struck, xlsx

pytest.importorskip("duckdb")
TOTAL = "SELECT sum(amount) FROM sales"


@pytest.fixture
def ask(tmp_path):
    def ask(content, sql=TOTAL):
        path = tmp_path / "file"
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return query([Spreadsheet("sales", "sales.csv", path, tmp_path / "cache")], sql, 10)

    return ask


@pytest.mark.parametrize(
    ("text", "total", "note"),
    [
        ("region,amount\nN,0.1\nS,0.2\n", "0.3", None),
        ("\ufeffregion;amount\r\nN;1.234,50\r\n;\r\n\r\nS;2,25\r\n", "1236.75", None),
        ("region\tamount\nN\t1 234,5 €\nS\t-4,5 €\n", "1230.0", "is in €"),
        ('region,amount\nN,"$1,234.50"\nS,($34.50)\nW,n/a\n', "1200.00", "no value in 1 of 3"),
        ('region,amount\nN,"1,234"\nS,1\n', "1235", None),
        ("sep=|\nregion|amount\nN|1'000\nS|5-\n", "995", None),
        ("amount\n1,5\n2,5\n", "4.0", None),
        ("region;price;amount\nN;2,5;1.234\nS;3;1\n", "1235", None),
        (
            "Sales, 2027\nExported:;2027-01-05\n\nregion;amount\nN;1\nS;2\n",
            "3",
            "row 1 (Sales, 2027)",
        ),
        ("region,amount\nN,1\nS,2\nTotal,3\n\nSource: the till\n", "3", "row 4 (Total 3)"),
        (
            "r,c,amount\nN,a,1\nN,b,2\nN Total,,3\nS,a,4\nS Total,,4\nGrand Total,,7\n",
            "7",
            "totals",
        ),
        ("region,amount\nN,1\nS,2\nW,4\n,7\n", "7", "row 5"),
        ("shop,amount\nAldi,5\nTotal Wine,5\nTotal,7\nLidl,1\n", "18", "Counted, but"),
        ("region,amount\nN,1\nregion,amount\nS,2\n", "3", "repeating the header"),
        ("region,amount\nN,1\nS,ask Bob\nW,2\n", "3", "'ask Bob' in row 3"),
        ("region,amount\n,EUR\nN,１２\nS,2\n", "14", "as units"),
        ("region,amount\nNorth,1\nnorth.,2\n", "3", "'North' and 'north.'"),
        ("region,amount\nN,$1\nS,€2\n", "3", "mixes currencies"),
        ("region,amount\nN,1,5\nS,2\nW,3\n", "6", "more cells than the header"),
        ('region,amount\nN,1\n"S,2\nW,3\nE,4\n', "1", "quotation mark left open"),
    ],
)
def test_a_csv_file_gives_the_right_total(ask, text, total, note):
    outcome = ask(text)
    assert (outcome.error, outcome.rows) == ("", [[total]])
    assert note in " ".join(outcome.notes) if note else outcome.notes == []


ITEMS = [["item", "amount"], ["a", 10], ["b", 20], ["c", 40]]
BUDGET = [["line", "limit"], ["x", 500], ["y", 600]]
PIVOT = [["who", "amount"], ["East", 30], ["Ann", 10], ["Bob", 20], ["West", 40], ["Cy", 15]]
BILL = [*ITEMS, ["Net", Formula("SUM(B2:B4)", 70)], ["VAT", Formula("B5*0.2", 14)]]
BALANCE = [["amount", "balance"], [5, 5], [6, Formula("B2+A3", 11)], [8, Formula("SUM(A2:A4)", 19)]]


@pytest.mark.parametrize(
    ("rows", "total", "doubt"),
    [
        ([*ITEMS, ["Balance due", Formula("SUM(B2:B4)", 70)]], "70", None),
        ([*BILL, ["To pay", Formula("B5+B6", 84)]], "84", None),
        ([*ITEMS, ["Mean", Formula("AVERAGE(B2:B4)", 23.3)]], "70", "row 5 (Mean 23.3)"),
        ([*ITEMS, ["Stale", Formula("SUM(B2:B3)", 30)]], "70", "row 5 (Stale 30)"),
        ([*ITEMS, ["d", Formula("SUM(Other!B2:B3)", 5)]], "75", None),
        (BALANCE, "19", None),
        ([*PIVOT, ["Di", 25], ["Grand Total", 70]], "70", "row 2 (East 30), row 5 (West 40)"),
        ([*ITEMS, ["Subtotal", 70], ["VAT", 14], ["Total due", 84]], "84", None),
        ([*ITEMS, ["Total expenses", 71]], "70", "row 5 (Total expenses 71)"),
        ([["t", "n", "amount"], ["A", 1, 10], ["", 1, 20], ["B", 1, 15], ["", 3, 25]], "70", None),
        ([["Plan"], *ITEMS, [], ["Done"], *ITEMS], "70", "holds 2 tables"),
        ([["Report"], *ITEMS] * 8, "560", "The header comes again"),
        ([*ITEMS, [], *BUDGET], "70", "holds 2 tables. This is rows 1–4"),
        ([[*a, "", *b] for a, b in zip(ITEMS, [*BUDGET, []], strict=True)], "70", "2 tables"),
        ([["amount"], [Shown(3, "[$$-409]0")], [Shown(4, '0 "€"')]], "7", "$ in row 2; € in row 3"),
        ([*ITEMS, ["Balance due", 71]], "141", "perhaps totals of other rows: row 5"),
        ([ITEMS[0], ["a", 110], ["b", 220], ["c", 405], ["Mean", 245]], "980", "row 5 (Mean"),
        ([*ITEMS, ["Total", 70], ["Paid", 25]], "95", "ends the table: row 6 (Paid 25)"),
        ([*ITEMS, [], ["Budget", 500]], "570", "ends the table: row 6 (Budget 500)"),
        ([*ITEMS, ["Growth", Shown(0.5, "0%")]], "70.5", "percentages among other numbers: row 5"),
        ([*ITEMS, ["d", "n/a"], ["e", "NaN"]], "70", "no number in rows 5–6"),
        ([*ITEMS, ["d"]], "70", "no number in row 5"),
        ([*ITEMS, ["d", Formula("NA()", "#N/A")]], "70", "no number in row 5"),
        ([["who", "amount", "in"], ["a", 5], ["b", 8], ["c", "", 9]], "13", None),
        ([ITEMS[0], ["z", "pending"], *ITEMS[1:]], "70", "row 2 (z pending)"),
        ([["unit", "amount"], ["USD", 30], ["JPY", 4000]], "4030", "currencies"),
        ([*ITEMS, ["d", Formula("B2*2")]], "70", "were never calculated: row 5"),
        ([*ITEMS, ["d", Formula("1/0", "#DIV/0!")]], "70", "'#DIV/0!' in row 5"),
    ],
)
def test_a_workbook_gives_the_right_total_and_names_any_doubt(ask, rows, total, doubt):
    outcome = ask(xlsx(rows))
    assert (outcome.error, outcome.rows) == ("", [[total]])
    said = " ".join(text for _, text in outcome.doubts)
    assert doubt in said if doubt else not said


def test_every_row_can_be_queried_with_what_it_was_taken_for(ask):
    rows = [["Costs"], *ITEMS[:3], ["Both", Formula("SUM(B3:B4)", 30)], [], *BUDGET]
    book = xlsx(rows, hidden=[3], comments={"B3": "Disputed"})
    sql = "SELECT _row, _role, _hidden, amount, _comment FROM sales__all_rows"
    assert ask(book, sql).rows == [
        ["1", "note", "false", None, None],
        ["2", "header", "false", None, None],
        ["3", "data", "false", "10", "B3: Disputed"],
        ["4", "data", "true", "20", None],
        ["5", "total", "false", "30", None],
    ]
    second = ask(book, 'SELECT sum("limit") FROM sales__table_2')
    assert second.rows == [["1100"]] and "Hidden" not in str(second.doubts)


def test_durations_add_up_in_hours_and_struck_rows_can_be_left_out(ask):
    times = [["a", Shown(1.5, "[h]:mm")], *[["b", Shown(20 / 1440, "[h]:mm")]] * 3]
    book = xlsx([ITEMS[0], *times, [Struck("c"), Shown(0.25, "[h]:mm")]])
    outcome = ask(book, "SELECT round(sum(amount), 9) FROM sales__all_rows WHERE NOT _struck")
    assert outcome.rows == [["37.0"]] and "is in hours" in str(outcome.notes)


def test_codes_stay_as_shown(ask):
    sql = "SELECT count(DISTINCT a), max(b) FROM sales"
    assert ask("a,b\n4.1,1234\n4.10,12E3\n", sql).rows == [["2", "12E3"]]
    book = xlsx([["a", "b"], [4.1, Shown(2134, "00000")], ["4.10", Shown(501, "00000")]])
    assert ask(book, sql).rows == [["2", "02134"]]


def test_a_heading_merged_over_columns_names_each(ask):
    rows = [[], ["who", "plan", "done", "plan", "done"], ["Ann", 1, 2, 3, 4], ["Bob", 5, 6, 7, 9]]
    book = xlsx(rows, merged={"B1:C1": "Q1", "D1:E1": "Q2"})
    assert ask(book, 'SELECT sum("Q2 done") FROM sales').rows == [["13"]]


@pytest.mark.parametrize("kind", ["xlsx", "xls", "ods"])
def test_each_format_shows_what_a_person_sees(ask, kind):
    book = workbooks.marked(kind)
    shown = formats.text_of(book, "misnamed")
    for line in ("02134,25%,$30", "€40", "(Comment: Disputed)", "Hidden: row 4.", "(hidden row)"):
        assert line in shown.replace(".00", "")
    outcome = ask(book, "SELECT min(zip), sum(amount)::INT FROM sales")
    assert outcome.rows == [["00501", "970"]]
    assert "mixes currencies" in str(outcome.doubts) and "Hidden" in str(outcome.doubts)


def test_an_old_workbooks_formulas_are_read():
    assert "C5 =SUM(C2:C4)" in formats.text_of(workbooks.marked("xls"), "old.xls")


def test_a_file_is_loaded_once_until_it_changes(ask, tmp_path, monkeypatch):
    assert ask("amount\n1\n").rows == [["1"]]
    first = ask("amount\n1\nx\n20\n")
    monkeypatch.setattr(grids, "read", None)
    file = Spreadsheet("sales", "sales.csv", tmp_path / "file", tmp_path / "cache")
    again = query([file], TOTAL, 10)
    assert (again.rows, again.notes) == ([["21"]], first.notes)
    [kept] = file.cache.iterdir()
    for sql in (f"FROM read_blob('{kept}')", f"ATTACH '{kept}' AS c; FROM c.t0"):
        assert "disabled" in query([file], sql, 10).error


def test_another_encoding_is_read_or_called_a_guess(ask):
    text = "товар;amount\nСахар белый;1\nМука пшеничная;2\nМолоко цельное;3\n"
    assert ask(text.encode("utf-16"), "SELECT max(товар) FROM sales").rows == [["Сахар белый"]]
    outcome = ask(text.encode("cp1251"))
    assert outcome.rows == [["6"]] and "encoding was guessed" in outcome.notes[0]


def test_an_ambiguous_column_has_no_total_until_someone_chooses(ask):
    text = "day;amount\n01/02/2027;1.234\n03/02/2027;2\n"
    outcome = ask(text)
    assert outcome.error and "1.234 in row 2 may be 1.234 or 1234" in outcome.notes[1]
    assert "may be 2027-02-01 or 2027-01-02" in outcome.notes[0]
    chosen = "SELECT sum(amount_if_decimal_comma), max(day_if_day_first) FROM sales"
    assert ask(text, chosen).rows == [["1236", "2027-02-03"]]


def test_dates_are_dates_and_codes_keep_their_zeros(ask):
    text = 'zip,a,b,c\n01234,13/02/2027,1.2.2027 9:30,"Feb 1, 2027"\n99999,01/02/2027,,2027-03-01\n'
    outcome = ask(text, "SELECT min(COLUMNS(*)) FROM 'sales.csv'")
    assert outcome.rows == [["01234", "2027-02-01", "2027-02-01 09:30:00", "2027-02-01"]]


def test_a_workbook_has_a_table_for_each_sheet(ask, tmp_path):
    with xlsxwriter.Workbook(tmp_path / "book.xlsx", {"default_date_format": "d/m/yy"}) as book:
        sheet = book.add_worksheet("Q1 2027")
        sheet.merge_range("B2:E2", "Sales")
        sheet.write_row("B4", ["Region", "Day", 2026, 2027])
        sheet.merge_range("B5:B6", "North")
        sheet.write_row("C5", [date(2027, 1, 2), 1, 0.1 + 0.2])
        sheet.write_row("C6", [date(2027, 1, 3), 2, "0.7"])
        sheet.write("B7", "Total")
        sheet.write_formula("E7", "=SUM(E5:E6)", None, 1)
        book.add_worksheet("Staff").write_column("A1", ["Name", "Ada", "Bob"])
    staff = "SELECT count(*) FROM sales__staff"
    sql = f'SELECT region, max(day), sum("2027"), ({staff}) FROM sales GROUP BY 1'
    outcome = ask((tmp_path / "book.xlsx").read_bytes(), sql)
    assert outcome.rows == [["North", "2027-01-03", "1.0", "2"]]
    assert "only the first of the tables sales__q1_2027, sales__staff" in outcome.notes[-1]


@pytest.mark.parametrize("content", [b"", b"PK\x03\x04 cut short"])
def test_an_unusable_file_is_named(ask, content):
    assert "sales.csv cannot be used: it is" in ask(content).notes[0]


@pytest.mark.parametrize(
    "sql",
    [
        "FROM read_csv('{folder}/other.csv')",
        "FROM '{folder}/other.csv'",
        "FROM glob('{folder}/*')",
        "COPY sales TO '{folder}/out.csv'",
        "ATTACH '{folder}/out.db'; SELECT 1",
        "SET enable_external_access = true; SELECT 1",
        "LOAD '{folder}/other.csv'; SELECT 1",
    ],
)
def test_sql_reaches_no_other_file(ask, tmp_path, sql):
    (tmp_path / "other.csv").write_text("a\nsecret\n")
    outcome = ask("amount\n1\n", sql.format(folder=tmp_path))
    assert "disabled" in outcome.error or "locked" in outcome.error
    assert sorted(path.name for path in tmp_path.iterdir()) == ["cache", "file", "other.csv"]


def test_utf_8_in_mixed_scripts_is_not_taken_for_another_encoding(ask):
    outcome = ask(
        "date,region,item,units,amount\n2027-01-05,North,埠帘词煎,3,1234.50\n"
        '2027-01-14,South,"Peas, early",12,80.25\n2027-02-01,North,Kale,1500,-19.99\n'
        "2027-02-20,Zürich,Leeks,7,15000.00\n2027-03-03,South,Kale,2,0.75\n",
        "SELECT max(region), max(item) FROM sales",
    )
    assert (outcome.rows, outcome.notes) == ([["Zürich", "埠帘词煎"]], [])


def test_sql_reaches_no_address(ask):
    with socket.create_server(("127.0.0.1", 0)) as server:
        address = f"http://127.0.0.1:{server.getsockname()[1]}"
        for sql in (f"FROM read_csv('{address}/a.csv')", f"INSTALL a FROM '{address}'; SELECT 1"):
            assert "disabled" in ask("amount\n1\n", sql).error
        assert not select([server], [], [], 0)[0]
