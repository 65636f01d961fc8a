"""Says under a reply which of the run's changes were refused, whatever the model says of them."""

import re
from contextlib import suppress
from typing import Any

from bot.base.refusal import Refusal
from bot.base.wording import excerpt
from bot.kernel.job import Job
from bot.kernel.naming import UNCLEAR
from bot.kernel.tools import PREFIX, AnyTool
from bot.runs import remarks
from store.engine.database import StoreError
from store.engine.transaction import Transaction
from store.run_kinds import REFLECTION
from store.runs import ClaimLost
from store.tables import Run

SEEN_ALREADY = "DECLINED"
"""Its card says so."""
NAMING = ("name", "text", "title", "task", "old", "new", "id")
"""The arguments that best say what a change is about."""
MOST_WORDS = 30


async def note_refusal(job: Job, tool: AnyTool, given: dict[str, Any], refusal: Refusal) -> None:
    if refusal.code == SEEN_ALREADY or job.choices.mode == "plan" or job.run.kind == REFLECTION:
        return
    about = job.roost.redact(_subject(given))
    what = tool.name.removeprefix(PREFIX).replace("_", " ")
    if "to" in tool.arguments.model_fields and not given.get("name"):
        # A message that was not to be posted is not shown here either.
        to = excerpt(job.roost.redact(str(given.get("to") or "")), 60)
        what += f" to {to}" if to else ""
    elif about and not job.kind.untrusted:  # Its words may be an outside sender's.
        what += f" “{excerpt(about, 60)}”"
    line = f"Not saved or done: {what}. **Details** has the reason."
    # The next try at an unclear name has other words, so any success of the tool answers it.
    key = " ".join([tool.name, *([] if refusal.code == UNCLEAR else _words(about))])

    def write(tx: Transaction, run: Run) -> None:
        _withdraw(run, tool, about)
        remarks.add(run, line, subject=key)

    await job.write(write)


async def note_success(job: Job, tool: AnyTool, given: dict[str, Any]) -> None:
    """A second try has worked, so its refusal is no news. That of another change still is."""
    about = job.roost.redact(_subject(given))
    # The change is made, so no fault here may have the model told that it was not.
    with suppress(ClaimLost, StoreError):
        await job.write(lambda tx, run: _withdraw(run, tool, about))


def _withdraw(run: Run, tool: AnyTool, about: str) -> None:
    """Take away the remarks on this tool whose subject shares most of its words with this."""
    words = set(_words(about))

    def is_same(subject: str) -> bool:
        name, *theirs = subject.split(" ")
        fewest = min(len(words), len(theirs))
        return name == tool.name and (not fewest or 2 * len(words.intersection(theirs)) > fewest)

    run.postscripts = [each for each in run.postscripts if not is_same(each.get("remark", ""))]


def _subject(given: dict[str, Any]) -> str:
    return next((str(given[name]) for name in NAMING if given.get(name)), "")


def _words(text: str) -> list[str]:
    return list(dict.fromkeys(re.findall(r"\w{1,40}", text[:1_000].casefold())))[:MOST_WORDS]
