"""Reads to-dos as people type them: `@name text by Friday`, one to a line."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import date, datetime
from zoneinfo import ZoneInfo

from bot.base.refusal import Refusal
from bot.base.times.days import DAYS_AHEAD, MONTH_WORDS, WEEKDAY_WORDS
from bot.base.times.hours import PARTS_OF_DAY, take_time
from bot.base.times.phrases import parse_date
from bot.base.times.spellings import respell
from bot.base.times.timing import ScheduleError, tidy
from bot.base.wording import literal
from bot.features.notes.document.blocks import MAX_BLOCKS, clean, over_limit, plain, with_text_cut
from bot.features.notes.document.markdown import BOX, BULLETS, Parsed, parse
from bot.features.notes.todos.todo_changes import NOBODY, Origin, Update
from bot.kernel.access.addressing import Addressing, Named

_LIST_MARK = re.compile(rf"\s*(?:(?:[-*+]|\d\d?[.)])\s+|[{BULLETS}]\s*)?(?:[-*+]?{BOX})?")
_DEADLINE_WORD = re.compile(r",? (\()?(?:by|due(?: by| on)?):? ", re.IGNORECASE)
_OPENS_A_DATE = {*WEEKDAY_WORDS, *MONTH_WORDS, *DAYS_AHEAD, "next", "end"}


@dataclass(frozen=True)
class Line:
    text: str
    done: bool = False
    owner: Named | None = None
    remark: str = ""


@dataclass(frozen=True)
class Deadline:
    text: str
    """The to-do's text, without what `due` now holds."""
    due: date | None = None
    remark: str = ""


def split(typed: str) -> list[Line]:
    """The lines that hold text, without their bullets, numbers and boxes."""
    lines = []
    for line in clean(typed).split("\n"):
        mark = _LIST_MARK.match(line)
        if mark and (text := line[mark.end() :].strip()):
            lines.append(Line(text, done=mark[1] in ("x", "X")))
    return lines


async def with_owners(
    origin: Origin, lines: Sequence[Line], mentioned: Sequence[str], *, carries: bool = True
) -> list[Line]:
    """Take the `@name` off each line that opens with one.

    If it `carries`, it holds until the next such line, and may stand alone above its to-dos.
    """
    addressing = Addressing(
        origin.roost, origin.agent, origin.conversation, origin.asker, mentioned
    )
    whole_names = [person.name for person in await addressing.mentioned_people()]
    found: dict[str, Named] = {}
    owner, owned = None, []
    for line in lines:
        text, remark = line.text, ""
        if text.startswith("@"):
            typed = _opening_name(text, whole_names) or text.split()[0][1:]
            name = typed.replace("\\", "").rstrip(":,")
            try:
                owner = found[name] = found.get(name) or await origin.owner_named(name, mentioned)
            except Refusal as refusal:
                owner, remark = NOBODY, f"It has no owner. {refusal.message}"
            else:
                # A first name finds the person, but all of their name may have been typed.
                typed = max(typed, _opening_name(text, [owner.name]), key=len)
                text = text[1 + len(typed) :].lstrip(":, ")
        if text:
            owned.append(Line(text, line.done, owner, remark))
        elif not carries:
            owned.append(line)
        owner = owner if carries else None
    return owned


def _opening_name(text: str, names: Sequence[str]) -> str:
    """The longest of these names that stands after the text's first character, or ""."""
    spellings = [spelling for name in names for spelling in (name, literal(name))]
    fitting = (each for each in spellings if re.match(rf"(?i).{re.escape(each)}(?!\w)", text))
    return max(fitting, key=len, default="")


def parsed(
    lines: Sequence[Line], zone: ZoneInfo, now: datetime
) -> list[tuple[Line, Deadline, Parsed]]:
    """Each line with its deadline, and the to-do that the rest of it makes."""
    if len(lines) > MAX_BLOCKS:
        raise over_limit("A note", MAX_BLOCKS, "blocks")
    found = []
    for line in lines:
        deadline = deadline_of(line.text, zone, now)
        # After a box, the line can only be read as a to-do's text, never as a heading or a fence.
        found.append((line, deadline, parse(f"- [{'x' if line.done else ' '}] {deadline.text}")))
    return found


async def take_details(
    origin: Origin, parsed: Parsed, mentioned: Sequence[str]
) -> tuple[Parsed, list[Update]]:
    """Take the owner and date out of each to-do in a model's Markdown, and list them in order."""
    todos = [block for block in parsed.blocks if block.type == "todo"]
    lines = [Line(plain(block)) for block in todos]
    owned = await with_owners(origin, lines, mentioned, carries=False)
    notes, updates, shorter = list(parsed.notes), [], {}
    for block, line in zip(todos, owned, strict=True):
        deadline = deadline_of(line.text, origin.agent.zone, origin.roost.clock.now())
        start = len(plain(block)) - len(line.text)
        shorter[block.id] = with_text_cut(block, start, start + len(deadline.text))
        updates.append(Update(owner=None if line.owner is NOBODY else line.owner, due=deadline.due))
        notes += [f"“{line.text}”: {each}" for each in (line.remark, deadline.remark) if each]
    blocks = tuple(shorter.get(block.id, block) for block in parsed.blocks)
    return replace(parsed, blocks=blocks, notes=tuple(notes)), updates


def deadline_of(text: str, zone: ZoneInfo, now: datetime) -> Deadline:
    """Read a closing "by Friday" or "(due 5 Jan)". What only looks like one gets a remark."""
    words = list(_DEADLINE_WORD.finditer(text))
    if not words:
        return Deadline(text)
    phrase = text[words[-1].end() :].rstrip(".!) " if words[-1][1] else ".! ")
    if re.fullmatch(r"\d+[.-]\d+", phrase):
        # As in "scale by 1.25" or "cut by 10-20".
        return Deadline(text)
    spoken = take_time(respell(tidy(phrase)))
    # A to-do has only a day, so a time of day stays in its text.
    has_time = spoken.is_given and phrase.casefold() not in PARTS_OF_DAY
    try:
        due = parse_date((spoken.rest or "today") if has_time else phrase, zone, now)
    except ScheduleError as error:
        first_word = "".join(phrase.casefold().split()[:1]).strip(",")
        was_meant = first_word in _OPENS_A_DATE or re.match(r"\d+([-/.]\d|st|nd|rd|th)", first_word)
        remark = f"It has no due date. {literal(str(error))}"
        return Deadline(text, remark=remark if was_meant else "")
    return Deadline(text if has_time else text[: words[-1].start()], due)
