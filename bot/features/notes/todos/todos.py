"""To-dos as tasks: finding one by its ID, and giving it an owner or a due date."""

import re
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from datetime import date, datetime, time

from bot.base.refusal import NOT_FOUND, Refusal
from bot.base.times.phrases import parse_date
from bot.base.times.timing import ScheduleError
from bot.base.wording import excerpt, literal
from bot.features.notes.document.blocks import Block, Span, normalise, plain
from bot.features.notes.document.revisions import Note
from bot.kernel.agents import Agent
from platforms.parts import shorten
from store.engine.transaction import Transaction
from store.features import todos
from store.features.todos import Todo

SHORT_ID = re.compile(r"(?<![\w/.-])[Tt]([1-9][0-9]{0,8})(?![\w/-]|\.\w)")
NOTICE_TIME = time(9)
"""When, in the agent's time zone, a to-do is announced on the day that it is due."""
NONE_WORDS = ("none", "nobody", "no one", "never", "-")
SUGGESTED = 10


@dataclass(frozen=True)
class Item:
    """A to-do that is in the note, with what is stored beside it."""

    todo: Todo
    block: Block
    today: date | None = None
    """Given where it is shown only for the moment, so that it can be marked as late."""

    @property
    def is_late(self) -> bool:
        return bool(self.is_open and self.todo.due and self.today and self.todo.due < self.today)

    @property
    def id(self) -> str:
        return f"T{self.todo.number}"

    @property
    def is_open(self) -> bool:
        return not self.block.checked

    @property
    def text(self) -> str:
        return " ".join(plain(self.block).split())

    @property
    def label(self) -> str:
        """Its ID, owner and date in plain text, such as `T3 · Bob · due Fri 8 Jan 2027`."""
        due = f"due {day(self.todo.due)}" if self.todo.due else ""
        due += ", ⚠️ late" * self.is_late
        return " · ".join(filter(None, [self.id, " ".join(self.todo.owner_name.split()), due]))

    @property
    def line(self) -> str:
        """Its box, text and label, as one line of Markdown."""
        box = "☐" if self.is_open else "☑"
        return f"{box} {excerpt(self.text, 200)} ({literal(self.label)})"

    def labelled(self) -> Block:
        """Its block, with the label after the text."""
        content = normalise([*self.block.content, Span(text=f" ({self.label})")])
        return self.block.model_copy(update={"content": content})

    def facts(self) -> dict[str, str]:
        """Its ID, owner and date, for a model or an editor."""
        due = self.todo.due.isoformat() if self.todo.due else ""
        known = {"id": self.id, "owner": self.todo.owner_name, "due": due}
        known["late"] = "yes" * self.is_late
        return {name: value for name, value in known.items() if value}

    def described(self) -> dict[str, object]:
        return {**self.facts(), "text": self.text, "done": not self.is_open}


def day(due: date) -> str:
    return f"{due:%a} {due.day} {due:%b %Y}"


def today_for(tx: Transaction, agent: Agent) -> date:
    return tx.now.astimezone(agent.zone).date()


def items(
    tx: Transaction, note: Note, only: Collection[str] | None = None, *, today: date | None = None
) -> list[Item]:
    """The note's to-dos in its order, or `only` those with these block IDs."""
    blocks = [block for block in note.blocks if block.type == "todo"]
    if only is not None:
        blocks = [block for block in blocks if block.id in only]
    stored = todos.of_blocks(tx, note.agent_id, [block.id for block in blocks])
    by_block = {todo.block_id: todo for todo in stored}
    return [Item(by_block[block.id], block, today) for block in blocks if block.id in by_block]


def by_block(
    tx: Transaction, note: Note, only: Collection[str] | None = None, *, today: date | None = None
) -> dict[str, Item]:
    return {item.block.id: item for item in items(tx, note, only, today=today)}


def open_for(tx: Transaction, note: Note, person: str, today: date | None = None) -> list[Item]:
    """A person's open to-dos, the soonest due first."""
    theirs = (
        item for item in items(tx, note, today=today) if item.is_open and item.todo.owner == person
    )
    return sorted(theirs, key=lambda item: item.todo.due or date.max)


def find(tx: Transaction, note: Note, name: str) -> Item:
    """Find a to-do by its short ID, its block's ID or its whole text, or refuse."""
    wanted = " ".join(name.strip("`#. ").casefold().split())
    short = SHORT_ID.fullmatch(wanted)
    numbered = todos.numbered(tx, note.agent_id, int(short[1])) if short else None
    if by_id := items(tx, note, [numbered.block_id if numbered else wanted]):
        return by_id[0]
    listed = items(tx, note)
    found = [item for item in listed if item.text.casefold() == wanted]
    if len(found) == 1:
        return found[0]
    choices = _choices(found or [item for item in listed if item.is_open])
    cause = "Several to-dos say" if found else "The note has no to-do"
    raise Refusal(f"{cause} “{excerpt(name, 40)}”. {choices}".strip(), NOT_FOUND)


def _choices(listed: Sequence[Item]) -> str:
    shown = [f"{item.id} {literal(shorten(item.text, 40))}" for item in listed[:SUGGESTED]]
    more = "; …" if len(listed) > SUGGESTED else "."
    return f"Give an ID: {'; '.join(shown)}{more}" if shown else ""


def is_short_id(typed: str) -> bool:
    return bool(SHORT_ID.fullmatch(typed.strip("`#. ")))


def numbers_named(texts: Iterable[str]) -> set[int]:
    """The numbers of the short IDs that stand in these texts."""
    return {int(number) for text in texts for number in SHORT_ID.findall(text)}


def read_date(text: str, agent: Agent, now: datetime) -> date | None:
    """Read a due date, or None for a word such as "none"."""
    if text.strip().casefold() in NONE_WORDS:
        return None
    try:
        return parse_date(re.sub(r"(?i)^\s*(by|on) ", "", text), agent.zone, now)
    except ScheduleError as error:
        raise Refusal(literal(str(error))) from None
