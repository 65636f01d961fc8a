"""`make bench`. Prints a Markdown table, and exits 1 if a target was missed."""

import argparse
import asyncio
import sys

from tests.bench import table
from tests.bench.report import HEADER

MEASURES = {each.__name__: each for each in (table.reply, table.start, table.burst)}
GROUPS = {"table": ["reply", "start", "burst"]}


async def main(names):
    print(HEADER, flush=True)
    missed = False
    for name in names:
        async for row in MEASURES[name]():
            print(row, flush=True)
            missed |= not row.met
    return int(missed)


def measures(name):
    if name not in GROUPS and name not in MEASURES:
        raise argparse.ArgumentTypeError(f"choose from {', '.join([*GROUPS, *MEASURES])}")
    return GROUPS.get(name, [name])


parser = argparse.ArgumentParser(prog="make bench ARGS=", description=__doc__)
parser.add_argument(
    "measure", nargs="*", type=measures, help=f"{', '.join([*GROUPS, *MEASURES])}. Default: all."
)
chosen = [name for group in parser.parse_args().measure for name in group]
sys.exit(asyncio.run(main(dict.fromkeys(chosen or MEASURES))))
