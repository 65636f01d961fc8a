"""`make eval`: how many everyday requests a model gets right through a real `roost run`."""

import argparse
import asyncio
import os
import tempfile
from pathlib import Path
from types import SimpleNamespace

from bot.base.clock import Clock
from tests.eval.cases import CASES
from tests.eval.trial import set_up, try_case
from tests.fakes.slack import FakeSlack
from tests.harness.team import Team


async def main(options):
    cases = [case for case in CASES if not options.only or case.name in options.only]
    cases = [case for case in cases if case.name not in options.without]
    passed = 0
    for case in cases:
        verdict = await in_a_new_team(options, case)
        passed += verdict.passed
        print(f"{'pass' if verdict.passed else 'FAIL'}  {case.name}: {case.request}", flush=True)
        if options.verbose or not verdict.passed:
            print(f"      It said: {verdict.answer[:200]!r}", flush=True)
        if options.verbose:
            print(f"      Judged: {verdict.judged[:300]!r}", flush=True)
    print(f"{passed} of {len(cases)} with {options.model}.")


async def in_a_new_team(options, case):
    """Each case gets its own data and process, so that none can help or hinder another."""
    key = os.environ[options.api_key_env] if options.api_key_env else "none"
    with tempfile.TemporaryDirectory(prefix="roost-eval-") as folder:
        async with FakeSlack() as chat:
            team = Team(chat, SimpleNamespace(url=options.base_url, key=key), Clock(), Path(folder))
            team.moss.update(provider=options.provider, model=options.model)
            if not options.base_url:
                del team.moss["base_url"]
            team.moss.pop("history", None)  # The default will do, and older versions lack the key.
            if options.roost:
                team.program = [options.roost]
            try:
                async with set_up(team, case) as ready:
                    await team.start_process()
                    return await try_case(team, ready, options.patience)
            finally:
                await team.close()


parser = argparse.ArgumentParser(prog="make eval ARGS=", description=__doc__)
parser.add_argument("--model", required=True)
parser.add_argument("--provider", default="openai-compatible")
parser.add_argument("--base-url", help="the provider's own, if left out")
parser.add_argument("--api-key-env", help="the variable that holds the key, if one is needed")
names = [case.name for case in CASES]
parser.add_argument("--only", nargs="+", choices=names, metavar="CASE")
parser.add_argument("--without", nargs="+", choices=names, metavar="CASE", default=[])
parser.add_argument("--patience", type=float, default=300, help="seconds for each request")
parser.add_argument("--roost", help="another version's `roost` program, to compare with")
parser.add_argument("--verbose", action="store_true", help="show every answer, and what was judged")
arguments = parser.parse_args()
if arguments.provider == "openai-compatible" and not arguments.base_url:
    parser.error("give the server's --base-url, or another --provider")
if arguments.api_key_env and arguments.api_key_env not in os.environ:
    parser.error(f"{arguments.api_key_env} is not set")
asyncio.run(main(arguments))
