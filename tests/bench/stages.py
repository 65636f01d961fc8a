"""Where the time of a reply goes."""

import json
import sys
import time
from itertools import pairwise
from pathlib import Path
from statistics import median

from tests.bench.bots import in_turn
from tests.bench.report import Row, duration
from tests.bench.table import ready, rivals

STAGES = (
    "Socket Mode and Bolt",
    "Commit: the message",
    "Commit: the claim, and building the prompt",
    "Commit: the run has started",
    "The model call, through pydantic-ai and the SDK",
    "Commit: the answer and the history",
    "Commit: the attempt to post, and rendering it",
    "The post",
    "Within the commit stages: SQLAlchemy saving changed rows",
    "Within the commit stages: SQLite committing to the disk",
)


async def stages(turns=60):
    async def span(bot):
        began = time.monotonic()
        return began, began + await bot.turn()

    async with rivals() as bots:
        roost = bots[1]
        roost.program = [sys.executable, str(Path(__file__).with_name("timed.py"))]
        saved = roost.folder / "timings.json"
        roost.env["TIMINGS"] = str(saved)
        await ready(bots)
        _, spans = await in_turn(bots, turns, span)
        await roost.disconnect()
        timings = json.loads(saved.read_text())
    # The first turn also looks up its author's name.
    turns = [_durations(began, ended, timings) for began, ended in spans[1:]]
    for stage, seconds in zip(STAGES, zip(*turns, strict=True), strict=True):
        yield Row(stage, "", duration(median(seconds)))


def _durations(began, ended, timings):
    def by(caller):
        return [times for name, *times in timings if name == caller and began < times[0] < ended]

    [arrival], [claim], [start, end] = by("arrive"), by("Claim"), by("Job")
    [attempt] = by("begin_attempt")
    moments = (began, *arrival, claim[1], start[1], *end, attempt[1], ended)
    within = [sum(stop - begin for begin, stop in by(kind)) for kind in ("flush", "commit")]
    return [later - earlier for earlier, later in pairwise(moments)] + within
