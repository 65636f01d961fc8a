"""Shows a run's tool calls in its reply, in a conversation that has chosen to work in the open."""

from bot.base.wording import counted, excerpt, fenced
from bot.kernel.roost import Roost
from platforms.parts import shorten
from store import conversations, runs
from store.engine.transaction import Transaction
from store.tables import Run, ToolUse

CHOICE = "work"
OPEN = "open"

WITH_OUTPUT = 3
"""The newest calls show the start of their output."""
LISTED = 10
"""The calls before those are folded to a line each, up to this many in all."""
INPUT_SHOWN = 60
OUTPUT_SHOWN = 200
OUTPUT_LINES = 4


def tool_calls(roost: Roost, tx: Transaction, run: Run) -> str:
    """The run's finished tool calls as Markdown, or nothing where Details alone shows them.

    A kind of run that does not stream is left out: its reply may be posted to another audience.
    """
    kind = roost.features.kinds.get(run.kind)
    if not run.tool_calls or not kind or not kind.streams:
        return ""
    if conversations.get(tx, run.conversation_id).choices.get(CHOICE) != OPEN:
        return ""
    uses = runs.tool_uses(tx, run.id, newest=LISTED)
    folded = [_heading(use) for use in uses[:-WITH_OUTPUT]]
    if uses and (earlier := run.tool_calls - len(uses)):
        folded.insert(0, f"🔧 {counted(earlier, 'earlier call')}, in Details")
    parts = ["  \n".join(folded)]
    for use in uses[-WITH_OUTPUT:]:
        parts += [_heading(use), _start_of(use.output)]
    return "\n\n".join(filter(None, parts))


def _heading(use: ToolUse) -> str:
    given = "" if use.input == "{}" else excerpt(use.input, INPUT_SHOWN)
    failed = "(failed)" if use.failed else ""
    return " ".join(filter(None, [f"🔧 **{excerpt(use.name, 40)}**", failed, given]))


def _start_of(output: str) -> str:
    lines = output.strip().splitlines()
    start = "\n".join(lines[:OUTPUT_LINES]) + ("\n…" if lines[OUTPUT_LINES:] else "")
    return fenced(shorten(start, OUTPUT_SHOWN)) if start else ""
