from collections import Counter
from decimal import Decimal
from io import BytesIO

import pytest
import xlsxwriter
from PIL import Image

from bot.base.refusal import Refusal
from bot.base.sheets import grids
from bot.features.documents.tables import charts, tools
from bot.features.documents.tables.database import query
from tests.fakes.model import Call
from tests.features.documents.tables.workbooks import xlsx
from tests.harness.team import on_slack

pytest.importorskip("duckdb")
BY_REGION = "SELECT region, sum(amount) AS total FROM sales_2027 GROUP BY 1 ORDER BY 1"


@pytest.fixture(scope="module")
def workbook():
    """50,000 sales, and their totals by region."""
    file, totals = BytesIO(), Counter()
    with xlsxwriter.Workbook(file, {"in_memory": True}) as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, ["Region", "Amount"])
        for row in range(1, 50_001):
            region = ["East", "North", "South", "West"][row * row % 7 % 4 or 3 * (row % 2)]
            amount = Decimal(row * 7919 % 100_000) / 100
            sheet.write_row(row, 0, [region, amount])
            totals[region] += amount
    return file.getvalue(), totals


async def test_a_large_workbook_gives_exact_totals_and_a_chart(team, chat, model, workbook):
    data, totals = workbook
    await team.start()
    model.on("the sales", Call("query_data", sql=BY_REGION), "Added.")
    await team.say("Here are the sales", files={"Sales 2027.xlsx": data})
    assert "⚠️" not in (await team.post("Added.")).text
    assert "Tables: sales_2027." in model.requests[-2].prompt
    result = await team.use("query_data", sql=BY_REGION)
    rows = [f"{region},{totals[region]:.2f}" for region in sorted(totals)]
    assert result["result"].splitlines() == ["Region,total", *rows]

    assert (await team.use("chart", sql=BY_REGION, title="Sales by region"))["rows"] == 4
    [post] = await chat.until(lambda: [post for post in chat.posts() if post.files])
    with Image.open(BytesIO(post.files["sales_by_region.png"])) as picture:
        assert picture.format == "PNG" and picture.width > 1200


async def test_a_doubt_is_said_under_the_reply_and_a_query_becomes_a_workbook(team, chat, model):
    rows = [["item", "amount"], [model.key, 10], ["=1+1", -20], ["old", 900]]
    book = xlsx(rows, hidden=[3])
    await team.start()
    arguments = {"path": "out.xlsx", "sql": "SELECT item, amount FROM costs"}
    make = Call("use_tool", name="publish_artifact", arguments=arguments)
    model.on("Copy it", make, "Here it is.")
    await team.say("Copy it", files={"costs.xlsx": book})
    reply = await team.post("Here it is.")
    assert "costs.xlsx: Hidden in the sheet" in reply.text and "row 4" in reply.text
    await team.settled()
    [post] = [post for post in chat.posts() if post.files]
    [sheet] = grids.read(post.files["out.xlsx"])
    assert sheet.rows[2:] == [[r"=1+1", -20], ["old", 900]] and model.key not in str(sheet.rows)


@on_slack
async def test_loaded_tables_go_with_their_file(team, chat, clock, tmp_path):
    def caches():
        return list((team.folder / "data").rglob("*.duckdb"))

    (shared := tmp_path / "handbook").mkdir()
    (shared / "prices.csv").write_text("price\n2\n")
    await team.start(knowledge=[str(shared)])
    sent = await team.say("Mine", files={"pay.csv": b"bonus\n7\n"})
    await team.post("Re: ")
    await team.use("query_data", sql="FROM pay, prices")
    assert len(caches()) == 2
    await chat.delete(sent)
    await team.stored(lambda tx: len(caches()) == 1)
    (shared / "prices.csv").unlink()
    clock.advance(minutes=10)
    await team.stored(lambda tx: not caches())


@on_slack
async def test_a_run_reads_only_its_own_audiences_spreadsheets(team, chat, tmp_path):
    (shared := tmp_path / "handbook").mkdir()
    (shared / "prices.csv").write_text("crop,price\nbeans,2\n")
    await team.start(knowledge=[str(shared)])
    dm = chat.dm(team.ada)
    await team.ask("Mine", dm, files={"pay.csv": b"crop,bonus\nbeans,7\n"})
    joined = "SELECT bonus * price AS n FROM pay JOIN prices USING (crop)"
    assert (await team.use("query_data", dm, sql=joined))["result"] == "n\n14"

    refusal = (await team.use("query_data", sql="FROM pay"))["message"]
    assert '"price" BIGINT' in refusal and "bonus" not in refusal
    many = await team.use("query_data", sql="FROM range(1000)")
    assert "Only the first 200 rows" in many["notes"][0]


@on_slack
async def test_without_the_extra_the_model_is_told_how_to_get_it(team, model, monkeypatch):
    monkeypatch.setattr(tools, "find_spec", lambda name: None)
    await team.start()
    await team.ask("Add this up", files={"a.csv": b"a\n1\n"})
    assert "'.[data]'" in model.requests[-1].prompt
    assert "roost_query_data" not in [tool.name for tool in team.roost.features.tools]


@pytest.mark.parametrize(
    ("sql", "kind", "fix"),
    [
        ("SELECT 1", "bar", "needs a column of labels"),
        ("SELECT 'a', 'b'", "bar", "needs a column of labels"),
        ("SELECT 'a', 1 WHERE false", "bar", "nothing to draw"),
        ("SELECT 'a', range FROM range(2)", "line", "GROUP BY"),
        ("SELECT range, 1 FROM range(61)", "bar", "60 labels"),
        ("SELECT range, 1 FROM range(5001)", "line", "Group them"),
        ("SELECT 'a', -1", "pie", "below zero"),
    ],
)
def test_a_chart_that_would_mislead_is_refused_with_the_fix(sql, kind, fix):
    with pytest.raises(Refusal, match=fix):
        charts.specification(query([], sql, charts.MAX_POINTS), kind, "")


@on_slack
async def test_sql_never_runs_in_roosts_own_process(team, monkeypatch):
    monkeypatch.setattr("duckdb.connect", None)
    await team.start()
    assert (await team.use("query_data", sql="SELECT 6 * 7 AS n"))["result"] == "n\n42"
