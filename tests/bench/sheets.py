"""Queries over a large workbook, each in a child process as the tool runs it."""

import random
import time
from datetime import date, timedelta
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from xlsxwriter import Workbook

from bot.base import sandbox
from bot.features.documents.tables import database, tools
from tests.bench.report import Row, duration, slowdown

TOTALS = (
    "SELECT region, strftime(day, '%Y-%m') AS month, sum(amount) AS total FROM sales "
    "GROUP BY ALL ORDER BY ALL"
)


def write_sales(path, rows):
    dice = random.Random(1)
    with Workbook(path, {"default_date_format": "yyyy-mm-dd"}) as book:
        sheet, money = book.add_worksheet(), book.add_format({"num_format": "$#,##0.00"})
        sheet.write_row(0, 0, ["day", "region", "product", "units", "amount"])
        for row in range(1, rows + 1):
            day = date(2026, 1, 1) + timedelta(dice.randrange(365))
            region = dice.choice(["East", "North", "South", "West"])
            sheet.write_row(row, 0, [day, region, f"P{dice.randrange(300)}", dice.randint(1, 9)])
            sheet.write(row, 4, dice.randint(-5_000, 90_000) / 100, money)


async def queries(rows=100_000):
    with TemporaryDirectory() as folder:
        path = Path(folder, "sales.xlsx")
        write_sales(path, rows)
        files = [database.Spreadsheet("sales", path.name, path, Path(folder, "cache"))]
        seconds = []
        for _ in range(4):
            began = time.perf_counter()
            outcome = await sandbox.run(
                database.query, files, TOTALS, 200, seconds=tools.SECONDS, megabytes=tools.MEGABYTES
            )
            seconds.append(time.perf_counter() - began)
            assert len(outcome.rows) == 48 and not outcome.doubts, outcome
    yield Row(f"First query of {rows:,} rows", "", duration(seconds[0]))
    yield slowdown("A later query of them", median(seconds[1:]), 0.2, first=seconds[0])
