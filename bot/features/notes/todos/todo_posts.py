"""A to-do in chat: its notices, its one thread, and what a turn is told of it."""

from collections.abc import Sequence
from datetime import datetime, timedelta

from bot.base.refusal import Refusal
from bot.base.wording import literal, quoted
from bot.features.notes import readers
from bot.features.notes.document import revisions
from bot.features.notes.todos import todos as note_todos
from bot.features.notes.todos.todos import Item
from bot.kernel import posts, timers
from bot.kernel.access import reach
from bot.kernel.agents import Agent
from bot.kernel.call import action
from bot.kernel.feature import TurnFacts
from bot.kernel.roost import Roost
from platforms.content import MAX_MENTIONS, MAX_OPTIONS, Button, Menu, Option, Post
from platforms.ids import PersonId, on_platform
from platforms.parts import shorten
from store import conversations, messages, outbox
from store.engine.database import briefly
from store.engine.transaction import Transaction
from store.features import todos
from store.tables import Conversation, Delivery, Message

TIMER = "the to-dos' due dates"
MOST_ATTACHED = 10
ATTACHED_TEXT = 1_000


def homes(tx: Transaction, agent: Agent, near: Conversation) -> list[Conversation]:
    """The homes that may read the note: the one that `near` is in, then those on its platform."""
    found = [home for home in readers.homes(tx, agent) if readers.has_note(tx, agent, home)]
    found.sort(key=lambda each: (each.platform != near.platform, each.channel != near.channel))
    return found


def nearest_home(tx: Transaction, agent: Agent, near: Conversation) -> Conversation:
    if found := homes(tx, agent, near):
        return found[0]
    raise Refusal("No home channel may show the note until an owner says where it belongs.")


def first_post(tx: Transaction, agent: Agent, item: Item) -> Message | None:
    """The post that the to-do's thread hangs from, while it stands in a home that has the note."""
    if item.todo.post_id is None:
        return None
    post = messages.get(tx, item.todo.post_id)
    place = conversations.get(tx, post.conversation_id)
    at_home = any(home.audience == place.audience for home in homes(tx, agent, place))
    was_deleted = any(thread.deleted_at for thread in conversations.under(tx, post.id))
    return post if post.text and at_home and not was_deleted else None


def has_thread(tx: Transaction, post: Message) -> bool:
    return bool(conversations.under(tx, post.id))


def thread_under(tx: Transaction, item: Item, post: Message) -> Conversation:
    """The thread under the to-do's first post, which is opened if nobody has replied yet."""
    if existing := conversations.under(tx, post.id):
        return existing[0]
    top_level = conversations.get(tx, post.conversation_id)
    part = messages.first_part(tx, post.id)
    thread = conversations.open_thread(tx, top_level, part.native_id if part else None)
    thread.parent_message_id = post.id
    thread.title = shorten(f"{item.id} {item.text}", 60)
    thread.unopened = True
    thread.engaged = True
    return thread


def tell_assigned(tx: Transaction, agent: Agent, item: Item, by: str) -> None:
    owner = literal(item.todo.owner_name)
    _notify(tx, agent, item, f"{literal(by) or 'Someone'} assigned this to-do to {owner}:")


def tell_all_assigned(tx: Transaction, agent: Agent, items: Sequence[Item], by: str) -> None:
    """Tell the owners of to-dos that were given out together, in as few posts as can ping them."""
    if len(items) == 1:
        tell_assigned(tx, agent, items[0], by)
        return
    owners = list(dict.fromkeys(item.todo.owner for item in items))
    for start in range(0, len(owners), MAX_MENTIONS):
        some = owners[start : start + MAX_MENTIONS]
        theirs = [item for item in items if item.todo.owner in some]
        where = conversations.get(tx, theirs[0].todo.home_id or "")
        options = tuple(Option(f"{i.id} {shorten(i.text, 60)}", i.id) for i in theirs[:MAX_OPTIONS])
        lines = "\n".join(f"- {item.line}" for item in theirs)
        notice = Post(
            f"{literal(by) or 'Someone'} assigned these to-dos:\n\n{lines}",
            menus=(
                Menu("Tick", action("todo_done"), options),
                Menu("Discuss", action("todo_discuss"), options),
            ),
            mentions=on_platform(some, where.platform),
        )
        posts.announce(tx, where, notice)


def _notify(tx: Transaction, agent: Agent, item: Item, opening: str) -> Delivery:
    """Mention a to-do's owner in its thread. Its first notice is the post for that thread."""
    todo = item.todo
    near = conversations.get(tx, todo.home_id) if todo.home_id else agent.main(tx)
    choices = homes(tx, agent, near)
    platform = PersonId(todo.owner).platform if todo.owner else choices[0].platform
    where = next((home for home in choices if home.platform == platform), choices[0])
    post = first_post(tx, agent, item)
    if post and conversations.get(tx, post.conversation_id).platform == where.platform:
        where = thread_under(tx, item, post)
    buttons = [Button("Done", action("todo_done", item.id), "primary")]
    if not where.parent_id:
        buttons.append(Button("Discuss", action("todo_discuss", item.id)))
    mentions = on_platform(filter(None, [todo.owner]), where.platform)
    notice = Post(f"{opening}\n\n> {item.line}", buttons=tuple(buttons), mentions=mentions)
    delivery = posts.announce(tx, where, notice)
    if not post:
        todo.post_id = delivery.message_id
    return delivery


async def serve_due_dates(roost: Roost) -> None:
    await timers.serve(roost, TIMER, _announce_due, todos.DUE)


def _announce_due(tx: Transaction, agent: Agent) -> datetime | None:
    """Post a notice for each open to-do whose day has come. Returns when the next one's does."""
    waiting = todos.awaiting_notice(tx, agent.id)
    for todo in briefly(waiting):
        if todo.notice_at and todo.notice_at > tx.now:
            return todo.notice_at
        if wait := _wait_for_a_home(tx, agent):
            return tx.now + wait
        todo.notice_at = None
        for item in note_todos.items(tx, revisions.current(tx, agent.id), [todo.block_id]):
            if item.is_open:
                notice = _notify(tx, agent, item, "This to-do is due:")
                outbox.pace(tx, notice, conversations.get(tx, notice.conversation_id or ""))
    return tx.now if waiting else None


def _wait_for_a_home(tx: Transaction, agent: Agent) -> timedelta | None:
    """How long to put notices off, while no home has the note or the platform has yet to say."""
    every = readers.homes(tx, agent)
    without = [home for home in every if not readers.has_note(tx, agent, home)]
    if in_doubt := reach.unanswered(tx, map(reach.viewer_of, without)):
        reach.ask(tx, in_doubt)
        return timedelta(seconds=1)
    return timedelta(minutes=1) if len(without) == len(every) else None


def turn_context(roost: Roost, tx: Transaction, turn: TurnFacts) -> str:
    """The present state of the to-do whose thread this is, and of those that the batch names."""
    agent, conversation = turn.agent, turn.conversation
    if not turn.reach.has_note:
        return ""
    root = conversation.parent_message_id
    own = todos.with_post(tx, agent.id, root) if root else None
    named = note_todos.numbers_named(message.text for message in turn.batch)
    if not own and not named:
        return ""
    listed = {
        item.todo.number: item for item in note_todos.items(tx, revisions.current(tx, agent.id))
    }
    lines = []
    if own and own.number in listed:
        lines += ["This thread's to-do, as it stands now:", _state(listed[own.number])]
    elif own:
        lines.append(f"This thread's to-do, T{own.number}, has been removed from the note.")
    others = [listed[n] for n in sorted(named) if n in listed and listed[n].todo is not own]
    if others:
        lines += ["To-dos named below, as they stand now:", *map(_state, others[:MOST_ATTACHED])]
    return "\n".join(lines)


def _state(item: Item) -> str:
    state = "open" if item.is_open else "done"
    return quoted(f"{item.label} · {state}: {shorten(item.text, ATTACHED_TEXT)}")
