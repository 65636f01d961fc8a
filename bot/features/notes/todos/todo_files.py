"""A to-do's owner and date in a Markdown file: `- [ ] weed (owner: Bob, due: 2027-01-08)`."""

import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field

from bot.base.refusal import Refusal
from bot.base.wording import excerpt
from bot.features.notes.document.blocks import Block, Blocks, Span, normalise, plain, with_text_cut
from bot.features.notes.document.revisions import Note
from bot.features.notes.todos import todos
from bot.features.notes.todos.todo_changes import NO_DATE, Origin, Update
from bot.features.notes.todos.todos import Item
from bot.kernel.access.addressing import Named
from store.engine.transaction import Transaction
from store.features.todos import owners

REMARKED = 3

_KEY = r"(owner|due)\s*:"
_OPENING = re.compile(rf"\(\s*(?={_KEY})", re.IGNORECASE)
_FIELD = re.compile(rf"(?:^|[,;·\s]){_KEY}", re.IGNORECASE)


@dataclass
class Imported:
    """A file's blocks, with the owners and dates taken out of their text."""

    blocks: list[Block] = field(default_factory=list)
    updates: dict[int, Update] = field(default_factory=dict)
    """By the block's position."""
    remarks: list[str] = field(default_factory=list)


def with_details(tx: Transaction, note: Note) -> list[Block]:
    """The note's blocks, with each to-do's owner and date after its text."""
    items = todos.by_block(tx, note)
    return [_with_details(items[b.id]) if b.id in items else b for b in note.blocks]


def _with_details(item: Item) -> Block:
    known = {"owner": _owner_name(item), "due": item.todo.due}
    details = ", ".join(f"{key}: {value}" for key, value in known.items() if value)
    if not details:
        return item.block
    content = normalise([*item.block.content, Span(text=f" ({details})")])
    return item.block.model_copy(update={"content": content})


def _owner_name(item: Item) -> str:
    return " ".join(item.todo.owner_name.split())


async def read_details(origin: Origin, base: Note, blocks: Blocks) -> Imported:
    """Read what `with_details` wrote, or someone typed. What names no one or no day stays text."""
    items = await origin.roost.db.read(todos.items, base)
    texts = {plain(item.block) for item in items}
    # To-dos' own owners come first, since one may be on another platform or have a namesake.
    own = {
        (plain(item.block), _owner_name(item)): Named(item.todo.owner, item.todo.owner_name)
        for item in items
    }
    known = await origin.roost.db.read(owners, base.agent_id)
    namesakes = Counter(name for _, name in known)
    people: dict[str, Named | Refusal] = {
        name: Named(id, name) for id, name in known if namesakes[name] == 1
    }
    imported = Imported()
    for at, block in enumerate(blocks):
        is_new_text = block.type == "todo" and plain(block) not in texts
        bare, typed = _split(block) if is_new_text else (block, {})
        name = typed.get("owner", "")
        # An editor may have curled the apostrophe.
        name = name if name in namesakes else name.replace("’", "'")
        try:
            owner = own.get((plain(bare), name)) if name else None
            if name and not owner:
                owner = await _person(origin, name, people)
            if typed:
                imported.updates[at] = _update(origin, owner, typed)
        except Refusal as refusal:
            bare = block
            if len(imported.remarks) < REMARKED:
                kept = f"“{excerpt(plain(block))}” keeps its brackets as text."
                imported.remarks.append(f"{kept} {refusal.message}")
        imported.blocks.append(bare)
    return imported


async def _person(origin: Origin, name: str, people: dict[str, Named | Refusal]) -> Named:
    """Find an owner, asking the platform once for each name."""
    if name not in people:
        try:
            people[name] = await origin.owner_named(name)
        except Refusal as refusal:
            people[name] = refusal
    if isinstance(found := people[name], Refusal):
        raise found
    return found


def _update(origin: Origin, owner: Named | None, typed: Mapping[str, str]) -> Update:
    if not typed.get("due"):
        return Update(owner=owner)
    due = todos.read_date(typed["due"], origin.agent, origin.roost.clock.now())
    return Update(owner=owner, due=due or NO_DATE)


def _split(block: Block) -> tuple[Block, dict[str, str]]:
    """A block without the brackets that end it, and the owner and date that they hold."""
    text = plain(block)
    openings = list(_OPENING.finditer(text))
    if not openings or not text.endswith(")") or block.content[-1].code:
        return block, {}
    inside = text[openings[-1].end() : -1]
    if ")" in inside.partition("(")[0]:
        return block, {}
    _, *fields = _FIELD.split(inside)
    pairs = zip(fields[::2], fields[1::2], strict=True)
    typed = {key.lower(): " ".join(value.split()).rstrip(" ,;·") for key, value in pairs}
    return with_text_cut(block, 0, openings[-1].start()), typed
