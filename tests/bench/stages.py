"""Where the time of a follow-up goes, after a pause as in the comparison with the peer."""

import asyncio
import json
import sys
import time
from itertools import pairwise
from pathlib import Path
from statistics import median

from tests.bench.bots import bot_on
from tests.bench.peer import PAUSE
from tests.bench.report import Row, duration
from tests.bench.table import ready

STAGES = (
    "Socket Mode",
    "Commit: the message",
    "Commit: the claim, and building the prompt",
    "Commit: the run has started",
    "The model call, through pydantic-ai and the SDK",
    "Commit: the answer, the history and the attempt to post",
    "The post",
    "Within the commit stages: statements, through SQLAlchemy",
    "Within the commit stages: SQLite committing to the disk",
)


async def stages(turns=30):
    async with bot_on("slack") as roost:
        roost.program = [sys.executable, str(Path(__file__).with_name("timed.py"))]
        saved = roost.folder / "timings.json"
        roost.env["TIMINGS"] = str(saved)
        await ready([roost])
        spans = []
        for _ in range(turns):
            await asyncio.sleep(PAUSE)
            began = time.monotonic()
            spans.append((began, began + await roost.turn()))
        await roost.rest()
        await roost.disconnect()
        timings = json.loads(saved.read_text())
    # The first turn also looks up its author's name.
    turns = [_durations(began, ended, timings) for began, ended in spans[1:]]
    for stage, seconds in zip(STAGES, zip(*turns, strict=True), strict=True):
        yield Row(stage, "", duration(median(seconds)))


def _durations(began, ended, timings):
    def by(caller):
        return [times for name, *times in timings if name == caller and began < times[0] < ended]

    [arrival], [claim], [start, end] = by("Inbox"), by("Claim"), by("Job")
    moments = (began, *arrival, claim[1], start[1], *end, ended)
    within = [sum(stop - begin for begin, stop in by(kind)) for kind in ("execute", "commit")]
    return [later - earlier for earlier, later in pairwise(moments)] + within
