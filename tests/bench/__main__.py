"""`make bench`. Prints a Markdown table, and exits 1 if a target was missed."""

import argparse
import asyncio
import gc
import sys
import time
import traceback

from tests.bench import (
    age,
    calls,
    channels,
    documents,
    growth,
    load,
    neighbours,
    peer,
    recall,
    sheets,
    stages,
    table,
    workers,
)
from tests.bench.report import HEADER, Row

PARTS = {
    "peer": (peer.beside_peer,),
    "calls": (calls.calls,),
    "table": (table.reply, table.start, table.providers),
    "load": (load.burst, load.flood, load.team),
    "neighbours": (neighbours.neighbours,),
    "channels": (channels.channels,),
    "postgres": (workers.workers,),
    "profile": (stages.stages,),
    "growth": (growth.size, growth.catch_up),
    "recall": (recall.answers, growth.questions),
    "sheets": (sheets.queries,),
    "documents": (documents.long_pdf,),
    "age": (age.long_conversation, age.memory, age.idle),
}
MEASURES = {each.__name__: each for part in PARTS.values() for each in part}
GROUPS = {name: [each.__name__ for each in part] for name, part in PARTS.items()}


async def main(names):
    # This process is the chat and the model. A full garbage collection stalls it for up to half a
    # second, which would count as a bot's time, so those are made only between measures.
    gc.set_threshold(*gc.get_threshold()[:2], 10**9)
    print(HEADER, flush=True)
    missed = False
    for name in names:
        gc.collect()
        began = time.monotonic()
        try:
            async for row in MEASURES[name]():
                print(row, flush=True)
                missed |= not row.met
        except Exception:
            # The other measures are still worth having.
            traceback.print_exc()
            print(Row(name, "", "failed", "a figure", met=False), flush=True)
            missed = True
        print(f"({name} took {time.monotonic() - began:.0f} s)", file=sys.stderr, flush=True)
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
