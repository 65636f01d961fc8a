"""Puts what a reflection changed under its reply: each change, its evidence and its Undo."""

from bot.base.wording import fenced, literal
from bot.features.soul.changes import diff_of
from bot.kernel.call import action
from bot.kernel.job import add_postscript
from bot.kernel.roost import Roost
from platforms.content import Button
from store.engine.transaction import Transaction
from store.features import memories, souls
from store.features.memories import memory_id
from store.tables import Run

MOST_BUTTONS = 14
"""A post takes fifteen, and Details is one of them."""


def add_changes(roost: Roost, tx: Transaction, run: Run) -> bool:
    """Add the run's changes to its reply, and return whether it made any."""
    lines = []
    undos = []
    changes = souls.made_by(tx, run.agent_id, run.id)
    facts = memories.changed_by(tx, run.agent_id, run.id)
    # A change shows its number only where that tells its Undo from the others.
    several = len(changes) + len(facts) > 1
    for change in reversed(changes):
        which = f", revision {change.revision}" if several else ""
        evidence = f"**Soul{which}.** Evidence: {literal(change.reason)}"
        lines.append(f"{evidence}\n\n{fenced(diff_of(roost, change), 'diff')}")
        undos.append((f"revision {change.revision}", action("undo_soul", change.revision)))
    for fact in reversed(facts):
        id = memory_id(fact)
        did = "Has forgotten" if fact.forgotten else "Now remembers"
        which = f" (`{id}`)" if several else ""
        lines.append(f"**{did}**{which}: {literal(fact.text)}")
        undos.append((id, action("restore_memory" if fact.forgotten else "delete_memory", id)))
    buttons = [Button(f"Undo {what}" if several else "Undo", key) for what, key in undos]
    if lines:
        add_postscript(run, "\n\n".join(lines), *buttons[-MOST_BUTTONS:])
    return bool(lines)
