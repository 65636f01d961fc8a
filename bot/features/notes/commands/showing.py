"""The note page by page, with its to-dos to tick or discuss."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from bot.base.wording import literal
from bot.features.notes.commands import numbers
from bot.features.notes.commands.access import (
    how_to_type,
    in_quotes,
    number_in,
    numbers_in,
    open_note,
    reading_command,
    save,
)
from bot.features.notes.document.blocks import Block, plain, with_tick
from bot.features.notes.document.rendering import list_numbers
from bot.features.notes.document.revisions import Note
from bot.features.notes.todos import todos
from bot.kernel.call import Call, action, answer
from platforms.content import MAX_OPTIONS, Button, Menu, Option, Post, Private, Response
from platforms.parts import shorten

PAGE_TEXT = 1_700
"""Characters on a page. It must fit one post everywhere, so that the next page can replace it."""

EDIT = Button("Edit", action("note_edit"))
TODOS = Button("To-dos", action("note_page", 1, 1))
HISTORY = Button("History", action("note_history"))
SHOW = Button("Show all", action("note_page", 1, 0))


@dataclass(frozen=True)
class _Row:
    number: int
    block: Block
    text: str


def title(agent_name: str) -> str:
    return f"{agent_name}'s note"


@reading_command("show", "Show the shared note, from block N on", "n", everyday=True)
def show(call: Call) -> Response:
    note = open_note(call)
    if todos.is_short_id(call.text):
        number = note.blocks.index(todos.find(call.tx, note, call.text).block) + 1
    else:
        number = number_in(call.text, "block") if call.text else 1
    return _page(call, note, number, todos_only=False)


def page_button(call: Call) -> Response:
    number, todos_only = numbers_in(call, 2)
    return replace(_page(call, open_note(call), number, bool(todos_only)), replace=True)


def tick_menu(call: Call) -> Response:
    """Tick or untick a to-do. The option says which, so two people picking it do not cancel out."""
    note = open_note(call)
    way, _, seen = call.value.partition(":")
    block = numbers.by_handle(note, seen).unchanged(call)
    done = way == "tick"
    to_do = f"{'tick' if done else 'untick'} {in_quotes(block)}"
    save(call, note, "command", with_tick(note.blocks, block, done), to_do=to_do)
    return page_button(call)


def _page(call: Call, note: Note, number: int, todos_only: bool) -> Private:
    """Show the page that holds this block, or else the last page."""
    numbers.saw_all(call, note.blocks)
    rows = (row for row in _rows(call, note) if row.block.type == "todo" or not todos_only)
    pages = list(_pages(rows))
    if not pages:
        lack = "has no to-dos" if todos_only else "is empty"
        hint = (
            f"Add to it with {how_to_type(call, 'todo TEXT')} or {how_to_type(call, 'add TEXT')}."
        )
        return answer(f"The note {lack}. {hint}", EDIT, HISTORY)
    at = next((at for at, page in enumerate(pages) if page[-1].number >= number), len(pages) - 1)
    buttons = [
        Button(label, action("note_page", pages[other][0].number, int(todos_only)))
        for label, other in (("Previous", at - 1), ("Next", at + 1))
        if 0 <= other < len(pages)
    ]
    footer = f"Page {at + 1} of {len(pages)}" if len(pages) > 1 else ""
    lines = "  \n".join(row.text for row in pages[at])
    text = f"**{literal(title(call.agent.name))}**\n\n{lines}"
    return Private(Post(text, footer, (*buttons, EDIT, HISTORY), _menus(pages[at], todos_only)))


def _rows(call: Call, note: Note) -> Iterator[_Row]:
    blocks = note.blocks
    items = todos.by_block(call.tx, note, today=todos.today_for(call.tx, call.agent))
    for number, (block, place) in enumerate(zip(blocks, list_numbers(blocks), strict=True), 1):
        shown = items[block.id].labelled() if block.id in items else block
        yield _Row(number, block, f"`{number}` {numbers.line(shown, place)}")


def _pages(rows: Iterator[_Row]) -> Iterator[list[_Row]]:
    page: list[_Row] = []
    for row in rows:
        longer = [*page, row]
        size = sum(len(each.text) + 3 for each in longer)
        boxes = sum(each.block.type == "todo" for each in longer)
        if page and (size > PAGE_TEXT or boxes > MAX_OPTIONS):
            yield page
            longer = [row]
        page = longer
    if page:
        yield page


def _menus(page: list[_Row], todos_only: bool) -> tuple[Menu, ...]:
    ticks, topics = [], []
    for row in page:
        if row.block.type == "todo":
            way, box = ("untick", "☑") if row.block.checked else ("tick", "☐")
            label, seen = f"{row.number} {box} {_label(row.block)}", numbers.handle(row.block)
            ticks.append(Option(label, f"{way}:{seen}"))
            topics.append(Option(label, seen))
    if not ticks:
        return ()
    return (
        Menu("Tick or untick", action("note_tick", page[0].number, int(todos_only)), tuple(ticks)),
        Menu("Discuss", action("note_discuss"), tuple(topics)),
    )


def _label(block: Block) -> str:
    return shorten(" ".join(plain(block).split()), 60) or "To-do"
