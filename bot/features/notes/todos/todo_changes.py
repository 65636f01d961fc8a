"""Ticks, assigns and dates to-dos, whether a command, the agent or an editor asks."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import date, datetime

from bot.base.refusal import Refusal
from bot.features.notes.document import revisions
from bot.features.notes.document.blocks import with_tick
from bot.features.notes.document.revisions import Author, Note
from bot.features.notes.todos import todo_posts
from bot.features.notes.todos.todos import NONE_WORDS, NOTICE_TIME, Item, day, read_date
from bot.kernel.access.addressing import Addressing, Named
from bot.kernel.agents import Agent
from bot.kernel.roost import Roost
from store.engine.transaction import Transaction
from store.features import todos
from store.features.notes import NoteRevision
from store.tables import Conversation

NOBODY = Named("", "")
NO_DATE = date.min


@dataclass(frozen=True)
class Update:
    """What to set. None keeps what is there, and `NOBODY` and `NO_DATE` clear it."""

    done: bool | None = None
    owner: Named | None = None
    due: date | None = None

    def changing(self, item: Item) -> "Update":
        """Just the parts that would change this to-do."""
        return Update(
            None if self.done == item.block.checked else self.done,
            None if self.owner and self.owner.id == item.todo.owner else self.owner,
            None if self.due == (item.todo.due or NO_DATE) else self.due,
        )

    def in_words(self) -> list[str]:
        words = []
        if self.done is not None:
            words.append("done" if self.done else "open again")
        if self.owner:
            words.append(f"assigned to {self.owner.name or 'nobody'}")
        if self.due:
            words.append("no due date" if self.due == NO_DATE else f"due {day(self.due)}")
        return words


@dataclass(frozen=True)
class Origin:
    """Who asks for a change, and in which conversation."""

    roost: Roost
    agent: Agent
    conversation: Conversation
    asker: Named

    async def read_update(
        self, done: bool | None, owner: str | None, due: str | None, mentioned: Sequence[str] = ()
    ) -> Update:
        """Read a tool's arguments. An empty one counts as left out."""
        if done is None and not owner and not due:
            raise Refusal("Give `done`, `owner` or `due`.")
        when = (read_date(due, self.agent, self.roost.clock.now()) or NO_DATE) if due else None
        return Update(done, await self.owner_named(owner, mentioned) if owner else None, when)

    async def owner_named(self, name: str, mentioned: Sequence[str] = ()) -> Named:
        """Find the person to give a to-do to. They must be able to read where it is announced."""
        if name.strip().casefold() in NONE_WORDS:
            return NOBODY
        home = await self.roost.db.read(todo_posts.nearest_home, self.agent, self.conversation)
        addressing = Addressing(self.roost, self.agent, home, self.asker, mentioned)
        person = await addressing.person(name)
        if person.id != self.asker.id:
            await addressing.require_readers([person], await addressing.address_of(home))
        return person


def save(
    tx: Transaction, origin: Origin, note: Note, author: Author, item: Item, asked: Update
) -> NoteRevision | None:
    """Change a to-do, as one revision. Returns None if nothing would change."""
    update = asked.changing(item)
    blocks = note.blocks if update.done is None else with_tick(note.blocks, item.block, update.done)
    details = (("assigned", update.owner), ("dated", update.due))
    also = [f"{did} {item.id}" for did, value in details if value]
    saved = revisions.save(tx, origin.roost.redact, note, author, blocks, also=also)
    set_details(tx, origin, item, update)
    return saved


def set_all(tx: Transaction, origin: Origin, asked: Iterable[tuple[Item, Update]]) -> None:
    """Store several to-dos' owners and dates, and tell the new owners in one post."""
    assigned = []
    for item, whole in asked:
        update = whole.changing(item)
        set_details(tx, origin, item, update, quietly=True)
        if update.owner and item.is_open and update.owner.id != origin.asker.id:
            assigned.append(item)
    todo_posts.tell_all_assigned(tx, origin.agent, assigned, origin.asker.name)


def set_details(
    tx: Transaction, origin: Origin, item: Item, update: Update, *, quietly: bool = False
) -> None:
    """Store an owner and a date, and tell the new owner of an open to-do if someone else chose."""
    todo = item.todo
    homes = todo_posts.homes(tx, origin.agent, origin.conversation)
    if homes and (update.owner or update.due):
        todo.home_id = homes[0].id
    if update.due == NO_DATE:
        todos.set_due(tx, todo, None, None)
    elif update.due:
        # Set no notice for a time that has passed: whoever sets that date knows that it is due.
        moment = datetime.combine(update.due, NOTICE_TIME, origin.agent.zone)
        todos.set_due(tx, todo, update.due, moment if moment > tx.now else None)
    if update.owner:
        todo.owner, todo.owner_name = update.owner
        is_open = item.is_open if update.done is None else not update.done
        if homes and is_open and not quietly and todo.owner not in ("", origin.asker.id):
            todo_posts.tell_assigned(tx, origin.agent, item, origin.asker.name)
