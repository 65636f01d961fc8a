"""Reads owners and dates out of the to-dos in a model's Markdown: `- [ ] @name text by Friday`."""

from collections.abc import Sequence
from dataclasses import replace

from bot.features.notes.document.blocks import plain, with_text_cut
from bot.features.notes.document.markdown import Parsed
from bot.features.notes.todos import todo_lines
from bot.features.notes.todos.todo_changes import NOBODY, Origin, Update
from bot.features.notes.todos.todo_lines import Line


async def read(
    origin: Origin, parsed: Parsed, mentioned: Sequence[str]
) -> tuple[Parsed, list[Update]]:
    """The blocks without what their to-dos' owners and dates now hold, and those, in order."""
    todos = [block for block in parsed.blocks if block.type == "todo"]
    lines = [Line(plain(block)) for block in todos]
    owned = await todo_lines.with_owners(origin, lines, mentioned, carries=False)
    notes, updates, shorter = list(parsed.notes), [], {}
    for block, line in zip(todos, owned, strict=True):
        deadline = todo_lines.deadline_of(line.text, origin.agent.zone, origin.roost.clock.now())
        start = len(plain(block)) - len(line.text)
        shorter[block.id] = with_text_cut(block, start, start + len(deadline.text))
        updates.append(Update(owner=None if line.owner is NOBODY else line.owner, due=deadline.due))
        notes += [f"“{line.text}”: {each}" for each in (line.remark, deadline.remark) if each]
    blocks = tuple(shorter.get(block.id, block) for block in parsed.blocks)
    return replace(parsed, blocks=blocks, notes=tuple(notes)), updates
