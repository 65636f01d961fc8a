"""`make torture`. Exits 1 if any part of the delivery promise was broken."""

import argparse
import asyncio
import shutil
import sys
import tempfile
import time
from pathlib import Path

from tests.torture.checker import TICK, settle
from tests.torture.driver import ordeal


async def main(options):
    folder = Path(tempfile.mkdtemp(prefix="roost-torture-"))
    async with ordeal(folder, options.seed, deduplicate=options.deduplication) as driver:
        try:
            await driver.play(options.kills, options.messages)
            findings = (await settle(driver, patience=180)).all()
        finally:
            (folder / "roost.log").write_text(driver.team.log)
            transcript = (f"{m}\n" for side in driver.sides for m in side.chat.messages)
            (folder / "chat.log").write_text("".join(transcript))
        record, posts = driver.record, [p for side in driver.sides for p in side.chat.posts()]
    print(
        f"Seed {options.seed}: {record.kills} kills, {len(record.said):,} messages, "
        f"{record.faults} failed calls, {len(record.note_items)} note edits, "
        f"{len(driver.team.model.passed)} passed over, "
        f"{sum('Retried' in post.text for post in posts)} notices retried, "
        f"{sum(bool(TICK.search(post.text)) for post in posts)} scheduled posts, "
        f"{(time.time() - record.began) / 60:.0f} minutes."
    )
    for kind, found in findings.items():
        print(f"{kind}: {len(found)}, such as {found[:5]}")
    if findings:
        print(f"The data, the log and the chat are in {folder}.")
        return 1
    print("Nothing lost, nothing doubled.")
    shutil.rmtree(folder)
    return 0


parser = argparse.ArgumentParser(prog="make torture ARGS=", description=__doc__)
parser.add_argument("--seed", type=int, default=1)
parser.add_argument("--kills", type=int, default=200)
parser.add_argument("--messages", type=int, default=5_000)
parser.add_argument("--deduplication", action=argparse.BooleanOptionalAction, default=True)
sys.exit(asyncio.run(main(parser.parse_args())))
