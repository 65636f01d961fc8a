"""`make torture`. Exits 1 if any part of the delivery promise was broken."""

import argparse
import asyncio
import shutil
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

from tests.harness import postgres
from tests.torture.breakages import BREAKAGES
from tests.torture.checker import settle
from tests.torture.driver import ordeal
from tests.torture.effects import EFFECTS
from tests.torture.lives import STRUCK
from tests.torture.record import tokens


async def main(options, database_url):
    folder, began = Path(tempfile.mkdtemp(prefix="roost-torture-")), time.monotonic()
    settings = {"database_url": database_url, "breakages": options.breakages}
    async with ordeal(folder, options.seed, **settings) as driver:
        try:
            await driver.set_up(options.kills)
            await driver.play(options.kills, options.messages)
            findings = (await settle(driver, options.patience)).all()
        finally:
            (folder / "roost.log").write_text(driver.lives.log)
            (folder / "chat.log").write_text("".join(transcript(driver)))
    counts = ", ".join(f"{count:,} {what}" for what, count in totals(driver).items())
    database = "PostgreSQL" if database_url else "SQLite"
    print(f"Seed {options.seed} on {database}: {counts}, {time.monotonic() - began:.0f} seconds.")
    for kind, found in findings.items():
        print(f"{kind}: {len(found)}, such as {found[:5]}")
    if findings:
        print(f"The log and the chat are in {folder}.")
        return 1
    print("Nothing lost, nothing doubled.")
    shutil.rmtree(folder)
    return 0


def transcript(driver):
    for side in driver.sides:
        for m in side.chat.messages:
            state = f"{list(m.buttons)} pinged={m.pinged or ''}{' deleted' * m.deleted}"
            yield f"{m.place.channel}/{m.place.thread or ''} {m.id} {m.author} {m.text!r} {state}\n"


def totals(driver):
    record, log = driver.record, driver.lives.log
    texts = [post.text for side in driver.sides for post in side.chat.posts()]
    posted = {kind: sum(bool(shape.match(t)) for t in texts) for kind, shape in EFFECTS.items()}
    return {
        "kills": record.kills,
        "planned restarts": sum(bool(life.terminated_at) for life in driver.lives.all),
        "answers that went on": sum("Went on after a restart" in text for text in texts),
        "cards left waiting": len(record.outlasted),
        "messages": record.messages,
        "failed calls": record.failed_calls,
        "faults inside": log.count(STRUCK),
        "floods": log.count("A flood of messages"),
        "reloads": log.count("Reloaded the config"),
        "notices retried": sum("Retried" in text for text in texts),
        "not accepted": sum("Not accepted" in text for text in texts),
        "passed over": len(driver.model.passed),
        "sent messages": posted["letter"],
        "reminders": posted["bell"],
        "to-do notices": posted["chore"],
        "note edits": sum(text.startswith("Added") for text in texts),
        "triggers": len(record.alerts),
        "webhooks": len(record.hooks),
        "scheduled posts": sum(bool(tokens("tick", text)) for text in texts),
        "imported": sum(map(len, driver.model.recalled.values())),
    }


parser = argparse.ArgumentParser(prog="make torture ARGS=", description=__doc__)
parser.add_argument("--seed", type=int, default=1)
parser.add_argument("--kills", type=int, default=25)
parser.add_argument("--messages", type=int, default=1_000)
parser.add_argument("--postgres", action="store_true", help="use a temporary PostgreSQL")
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
with ExitStack() as stack:
    url = None
    if options.postgres:
        programs = postgres.find_programs() or parser.error("Install PostgreSQL's server first.")
        url = stack.enter_context(postgres.temporary_server(programs)).create()
    sys.exit(asyncio.run(main(options, url)))
