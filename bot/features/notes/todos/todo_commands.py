"""The commands and buttons for to-dos."""

import re
from collections.abc import Iterable
from functools import partial

from bot.base.refusal import FORBIDDEN, Refusal
from bot.base.wording import counted, excerpt, linked, listed, literal
from bot.features.notes.commands import numbers
from bot.features.notes.commands.access import (
    UNCHANGED,
    author_of,
    changing_command,
    how_to_type,
    in_quotes,
    nonempty,
    open_note,
    reading_command,
    require_editor,
    save,
)
from bot.features.notes.commands.confirming import confirm, number_added
from bot.features.notes.commands.mentions import afterwards, with_names
from bot.features.notes.commands.sharing import once_confirmed
from bot.features.notes.document import parsing, revisions
from bot.features.notes.document.blocks import Block, with_tick
from bot.features.notes.document.revisions import Note
from bot.features.notes.todos import todo_changes, todo_lines, todo_posts, todos
from bot.features.notes.todos.todo_changes import NO_DATE, Origin, Update
from bot.features.notes.todos.todo_lines import Line
from bot.features.notes.todos.todos import Item
from bot.kernel import posts
from bot.kernel.access.addressing import Named
from bot.kernel.call import Call, action, answer
from bot.kernel.dispatch import first_word
from platforms.content import MAX_OPTIONS, Menu, Option, Post, Private, Response
from platforms.parts import shorten

EXAMPLE = "todo @name fix login by Friday"
ON_THE_DASHBOARD = 10
_SEPARATOR = re.compile(r"(?:[\s,;&]|\band\b)+", re.IGNORECASE)


@changing_command(
    "todo", "Add a to-do: [@name] text [by Friday]", "text", required=True, everyday=True
)
@once_confirmed(command="todo")
@with_names
def todo(call: Call) -> Response:
    require_editor(call)
    lines = todo_lines.split(call.text)
    if not any(line.text.startswith("@") for line in lines):
        return _add(call, lines)
    return afterwards(
        call, lambda: todo_lines.with_owners(_origin(call), lines, call.mentioned), _add
    )


def _add(call: Call, lines: list[Line]) -> Private:
    """Add a to-do for each line, with the date that the line ends in."""
    note = open_note(call, to_show=False)
    blocks: list[Block] = []
    updates: dict[str, Update] = {}
    remarks: list[str] = []
    reading = partial(todo_lines.parsed, lines, call.agent.zone, call.tx.now)
    typed = "\n".join(line.text for line in lines)
    for line, deadline, parsed in parsing.read(call.tx, typed, reading):
        remarks += [*nonempty(parsed).notes, line.remark, deadline.remark]
        blocks.append(parsed.blocks[0])
        updates[blocks[-1].id] = Update(owner=line.owner, due=deadline.due)
    if not blocks:
        raise Refusal(f"Something is missing. Use it like this: {how_to_type(call, EXAMPLE)}")
    if call.mentioned and not any(line.owner for line in lines):
        remarks.append(f"To give a to-do an owner, name them first: {how_to_type(call, EXAMPLE)}")
    saved = save(call, note, "command", note.blocks + tuple(blocks))
    if not saved:
        return answer(UNCHANGED)
    added = _as_saved(call, blocks)
    for item in added:
        todo_changes.set_details(call.tx, _origin(call), item, updates[item.block.id])
    which = number_added(call, note, blocks)
    if len(added) == 1 and _is_announced_here(call, added[0]):
        return confirm(saved, f"Added {in_quotes(added[0].block)} as {which}", [], remarks)
    return confirm(saved, f"Added {which}", [f"> {item.line}" for item in added], remarks)


def _is_announced_here(call: Call, item: Item) -> bool:
    """Whether the notice to a new to-do's owner shows it right beside the command's answer."""
    notice = todo_posts.first_post(call.tx, call.agent, item)
    return bool(call.public and notice and notice.conversation_id == call.conversation.id)


@changing_command("done", "Tick to-do N, or one such as T3", "n", required=True)
def done(call: Call) -> Response:
    return _tick(call, call.text, done=True)


@changing_command("undone", "Untick to-do N, or one such as T3", "n", required=True)
def undone(call: Call) -> Response:
    return _tick(call, call.text, done=False)


@changing_command("assign", "Give a to-do to someone: T3 @name, me or nobody", "text")
@with_names
def assign(call: Call) -> Response:
    which, name = _to_do_and_rest(call, "assign T3 @name")
    name = name.removeprefix("to ")
    return afterwards(
        call,
        lambda: _origin(call).owner_named(name.replace("\\", ""), call.mentioned),
        lambda call, owner: _update(call, which, Update(owner=owner)),
    )


@changing_command("due", "Set a to-do's date: T3 Friday, or T3 none", "text")
def due(call: Call) -> Response:
    which, words = _to_do_and_rest(call, "due T3 Friday")
    date = todos.read_date(words, call.agent, call.tx.now)
    return _update(call, which, Update(due=date or NO_DATE))


@reading_command("mine", "List your open to-dos", everyday=True)
def mine(call: Call) -> Response:
    own = todos.open_for(
        call.tx, open_note(call), call.caller.id, todos.today_for(call.tx, call.agent)
    )
    if not own:
        return answer(
            f"You have no open to-dos. Take one with {how_to_type(call, 'assign T3 me')}."
        )
    lines = "  \n".join(item.line for item in own)
    options = tuple(Option(f"{i.id} {shorten(i.text, 60)}", i.id) for i in own[:MAX_OPTIONS])
    menus = (
        Menu("Tick", action("todo_done"), options),
        Menu("Discuss", action("todo_discuss"), options),
    )
    return Private(Post(f"**Your {counted(len(own), 'open to-do')}**\n\n{lines}", menus=menus))


def dashboard_section(call: Call) -> str:
    if not call.reach.has_note:
        return ""
    note = revisions.current(call.tx, call.agent.id)
    own = todos.open_for(call.tx, note, call.caller.id, todos.today_for(call.tx, call.agent))
    lines = [f"- {item.line}" for item in own[:ON_THE_DASHBOARD]]
    if len(own) > ON_THE_DASHBOARD:
        lines.append(f"- And {len(own) - ON_THE_DASHBOARD} more: `/note mine`")
    return "\n".join(["**Your to-dos**", "", *lines]) if own else ""


def done_button(call: Call) -> Response:
    return _tick(call, call.text or call.value, done=True)


def discuss_button(call: Call) -> Response:
    return _discuss(call, todos.find(call.tx, open_note(call), call.text or call.value))


def discuss_menu(call: Call) -> Response:
    """The menu of a page, whose options name blocks."""
    note = open_note(call)
    block = numbers.by_handle(note, call.value).unchanged(call)
    return _discuss(call, todos.find(call.tx, note, block.id))


def _discuss(call: Call, item: Item) -> Response:
    """Open the to-do's thread, or point to the one that it has."""
    tx = call.tx
    home = todo_posts.nearest_home(tx, call.agent, call.conversation)
    post = todo_posts.first_post(tx, call.agent, item)
    if post and not call.can_see(post.conversation_id):
        raise Refusal(f"{item.id} is discussed in a channel that you cannot read.", FORBIDDEN)
    if post and todo_posts.has_thread(tx, post):
        return answer(f"{item.id} has {linked('a thread', post.link)} already.")
    is_new = post is None
    if post is None:
        who = literal(call.caller.name) or "Someone"
        opening = Post(f"{who} wants to discuss this to-do:\n\n> {item.line}")
        item.todo.post_id = posts.announce(tx, home, opening).message_id
        post = todo_posts.first_post(tx, call.agent, item)
        assert post
    thread = todo_posts.thread_under(tx, item, post)
    posts.show(tx, thread, Post(f"Reply here to talk it over with {literal(call.agent.name)}."))
    if is_new:
        in_sight = home.id == call.conversation.id
        return None if in_sight else answer("Its thread is opening in the home channel.")
    return answer(f"Its thread is opening under {linked('its first notice', post.link)}.")


def _to_do_and_rest(call: Call, example: str) -> tuple[str, str]:
    note = open_note(call)
    which, rest = first_word(call.text)
    if not rest:
        raise Refusal(f"Something is missing. Use it like this: {how_to_type(call, example)}")
    _, item = _named(call, note, which)
    require_editor(call, f"change {in_quotes(item.block)}")
    return which, rest


def _named(call: Call, note: Note, typed: str) -> tuple[str, Item]:
    """The to-do that a short ID or a block's number means, and what to call it."""
    if todos.is_short_id(typed):
        item = todos.find(call.tx, note, typed)
        return item.id, item
    if re.match(r"[tT]\d", typed):
        raise Refusal(f"“{excerpt(typed, 30)}” is not a to-do's ID. Give each in full, such as T3.")
    number, target = numbers.by_number(call, note, typed)
    block = target.unchanged(call)
    if block.type != "todo":
        raise Refusal(f"Block {number} is not a to-do:\n\n{numbers.quotation(block)}")
    return f"block {number}", todos.find(call.tx, note, block.id)


def _tick(call: Call, typed: str, *, done: bool) -> Private:
    """Tick or untick each to-do that is named, in one revision. One wrong name refuses them all."""
    note = open_note(call)
    names: dict[Block, str] = {}
    for word in [word for word in _SEPARATOR.split(typed) if word] or [typed]:
        name, item = _named(call, note, word)
        names.setdefault(item.block, name)
    blocks = note.blocks
    for block in names:
        blocks = with_tick(blocks, block, done)
    to_do = f"{'tick' if done else 'untick'} {listed([in_quotes(block) for block in names])}"
    saved = save(call, note, "command", blocks, to_do=to_do)
    did = f"{'Ticked' if done else 'Unticked'} {listed(list(names.values()))}"
    return confirm(saved, did, [f"> {item.line}" for item in _as_saved(call, names)])


def _update(call: Call, typed: str, update: Update) -> Private:
    """Set a to-do's owner or date."""
    note = open_note(call)
    name, item = _named(call, note, typed)
    author = author_of(call, "command", f"change {in_quotes(item.block)}")
    saved = todo_changes.save(call.tx, _origin(call), note, author, item, update)
    [changed] = _as_saved(call, [item.block])
    return confirm(saved, f"Changed {name}", [f"> {changed.line}"])


def _as_saved(call: Call, blocks: Iterable[Block]) -> list[Item]:
    """These blocks' to-dos, as the note's newest revision has them."""
    ids = [block.id for block in blocks]
    items = todos.by_block(call.tx, revisions.current(call.tx, call.agent.id), ids)
    return [items[id] for id in ids if id in items]


def _origin(call: Call) -> Origin:
    asker = Named(call.caller.id, call.caller.label)
    return Origin(call.roost, call.agent, call.conversation, asker)
