"""`make torture`. Exits 1 if any part of the delivery promise was broken."""

import argparse
import asyncio
import os
import shutil
import sys
import tempfile
import time
import traceback
from collections import Counter
from contextlib import ExitStack
from pathlib import Path

from tests.harness import postgres
from tests.torture import report
from tests.torture.breakages import BREAKAGES
from tests.torture.checker import settle
from tests.torture.driver import ordeal


async def play_round(options, seed, kills, database_url, totals):
    """Play one ordeal on new data, and add to the totals. Returns whether it found anything."""
    folder, began = Path(tempfile.mkdtemp(prefix="roost-torture-")), time.monotonic()
    settings = {"with_workers": options.workers, "breakages": options.breakages}
    async with ordeal(folder, seed, database_url=database_url, **settings) as driver:
        try:
            await driver.set_up(kills)
            await driver.play(kills, kills * options.messages)
            findings = (await settle(driver, options.patience)).all()
        except Exception as error:
            traceback.print_exc()
            findings = {"unfinished": [error]}
        (folder / "roost.log").write_text(driver.lives.log)
        (folder / "chat.log").write_text("".join(report.transcript(driver)))
    totals.update(report.counts(driver))
    print(f"Seed {seed}: {driver.record.kills} kills, {time.monotonic() - began:.0f} seconds.")
    for kind, found in findings.items():
        print(f"  {kind}: {len(found)}, such as {found[:5]}")
    if findings or options.keep:
        print(f"  The log and the chat are in {folder}.")
    else:
        shutil.rmtree(folder)
    return bool(findings)


def main(options, server):
    totals, began, failed = Counter(), time.monotonic(), 0
    rounds = -(-options.kills // options.round)
    for number in range(rounds):
        url, kills = server and server.create(), (options.kills + number) // rounds
        failed += asyncio.run(play_round(options, options.seed + number, kills, url, totals))
    database = "PostgreSQL" if server else "SQLite"
    print(f"\nOn {database}{' with workers and a standby' * options.workers}:")
    print(*report.lines(totals), sep="\n")
    seconds, cpu = time.monotonic() - began, sum(os.times()[:4])
    print(
        f"Took {seconds:.0f} seconds, and {cpu:.0f} of CPU{' besides the server' * bool(server)}."
    )
    print(f"{failed} of {rounds} rounds found something." if failed else "Nothing was found.")
    return bool(failed)


parser = argparse.ArgumentParser(prog="make torture ARGS=", description=__doc__)
parser.add_argument("--seed", type=int, default=1, help="of the first round; the others count up")
parser.add_argument("--kills", type=int, default=40)
parser.add_argument("--round", type=int, default=40, help="the most kills before new data")
parser.add_argument("--messages", type=int, default=8, help="for each kill")
parser.add_argument("--postgres", action="store_true", help="use a temporary PostgreSQL")
parser.add_argument("--workers", action="store_true", help="likewise, with workers and a standby")
parser.add_argument("--keep", action="store_true", help="keep the log and chat of clean rounds too")
parser.add_argument(
    "--patience", type=int, default=180, help="seconds without progress before it gives up"
)
parser.add_argument(
    "--break",
    dest="breakages",
    action="append",
    default=[],
    choices=BREAKAGES,
    help="break Roost so that the checker must make this finding",
)
options = parser.parse_args()
sys.stdout.reconfigure(line_buffering=True)
with ExitStack() as stack:
    server = None
    if options.postgres or options.workers:
        programs = postgres.find_programs() or parser.error("Install PostgreSQL's server first.")
        server = stack.enter_context(postgres.temporary_server(programs))
    sys.exit(main(options, server))
