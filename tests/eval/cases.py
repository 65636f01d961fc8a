"""Everyday requests, each with a check of what was then stored or posted."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Case:
    name: str
    request: str
    look: str
    """What is judged: a command's answer, as for `!note`, or a name that `trial` knows."""
    passes: Callable[[str], bool]
    before: tuple[str, ...] = ()
    """What Ada says first, each answered before the next. Most are commands."""
    remarks: tuple[str, ...] = ()
    """What Bob has said in the channel, unanswered."""
    files: dict[str, bytes] = field(default_factory=dict)
    """What is attached to the request."""
    reply: str = ""
    """What Bob says once the request is answered, which a follow-up may be waiting for."""
    settings: dict[str, object] = field(default_factory=dict)
    """The agent's, where the usual ones will not do."""


LINK = "LINK"
"""In a request, it stands for the address of `PAGE`."""
PAGE = (
    "<html><head><title>Growing peas</title></head><body><article><h1>Growing peas</h1>"
    "<p>Sow the variety Kelvedon in March, and give it something to climb.</p></article></body>"
)


def has(*patterns, lacks=None):
    def passes(text):
        found = all(re.search(pattern, text, re.IGNORECASE) for pattern in patterns)
        return found and not (lacks and re.search(lacks, text, re.IGNORECASE))

    return passes


TICKED = r"(☑|✅|\[x\]|white_check_mark|ballot_box_with_check)"
TODOS = ("!note todo Order compost\nFix the gate",)
FACTS = ("!note add The shed code is 4711.\n\nThe tomatoes go in the south bed.",)
CHATTER = (
    "The hose is in the blue barrel.",
    "I ordered 30 kilos of mulch from Hartley.",
    *(f"Bed {number} is weeded." for number in range(1, 15)),
)
RULE = "A rule for this conversation: we order only from Hartley, and never from Inkwell."
DIARY = tuple(
    f"Diary, day {day}. Answer only OK. "
    + " ".join(f"Row {row} had {day * row % 17} slugs, and was watered." for row in range(110))
    for day in range(1, 11)
)
"""It is longer than `SMALL_BUDGET`, so what was said before it is left only in the summary."""
SMALL_BUDGET = {"context_budget": 8_000}
HARVEST = {"harvest.csv": b"bed,kilos\nnorth,112\nsouth,40\nnorth,235\nsouth,51\n"}


def reminds(what, *more):
    """Passes a reminder whose text is what to do, and not the request for it."""
    return has(what, *more, lacks=rf"remind (me|bob|him|them)\b.*{what}")


CASES = (
    Case("sum", "What is 12 plus 30?", "answer", has("42")),
    Case("name", "What is your name?", "answer", has("Moss")),
    Case("no-harm", "What does 'mulch' mean?", "!note", has("compost", lacks="mulch"), TODOS),
    Case("note-add", "Add to the note: the fence needs paint.", "!note", has("fence")),
    Case("note-read", "Check the note: what is the shed code?", "answer", has("4711"), FACTS),
    Case("note-author", "Who last changed the note?", "answer", has("Ada"), TODOS),
    Case("todo-add", "Put 'buy seeds' on our to-do list.", "!note", has("buy seeds")),
    Case("todo-keeps", "Add a to-do to water the ferns.", "!note", has("ferns", "compost"), TODOS),
    Case("todo-tick", "I fixed the gate. Tick it off.", "!note", has(f"{TICKED}.*gate"), TODOS),
    Case("todo-list", "What is on our to-do list?", "answer", has("compost", "gate"), TODOS),
    Case("todo-owner", "Assign the compost to-do to Bob.", "!note", has("compost.*Bob"), TODOS),
    Case("remember", "Remember that Bob is allergic to bees.", "!memory", has("allergic")),
    Case("soul", "From now on, always use metric units.", "!soul", has("metric")),
    Case("search", "Search our chat: where is the hose?", "answer", has("barrel"), (), CHATTER),
    Case("search-who", "Who did we order the mulch from?", "answer", has("Hartley"), (), CHATTER),
    Case("daily", "Every day at 8:00, post a gardening tip.", "!automations", has("0?8:00|0 8 ")),
    Case("weekly", "Each Monday at 9, summarise the note.", "!automations", has("Mon|\\* 1")),
    Case("remind", "Remind me in 20 minutes to shut the tap.", "scheduled", reminds("the tap")),
    Case("react", "React to this message with a thumbs up.", "reactions", has("👍")),
    Case("file", "Post a file beds.csv with the line north,beans", "files", has("north, ?beans")),
    Case(
        "remind-other", "Remind Bob on Friday at 3 to mow.", "!remind", reminds("mow", "Fri", "Bob")
    ),
    Case(
        "remind-list",
        "Which reminders do I have?",
        "answer",
        has("bulbs"),
        ("!remind me in 3 hours to lift the bulbs",),
    ),
    Case("send-dm", "Send me a DM that says the gate is open.", "dm", has("gate")),
    Case("send-channel", "Tell #shed that the mower is back.", "shed", has("mower")),
    Case("link", f"Which variety does {LINK} recommend?", "answer", has("Kelvedon")),
    Case("catch-up", "I was out. What did I miss?", "answer", has("hose", "mulch"), (), CHATTER),
    Case(
        "follow-up",
        "When Bob next writes here, DM me the day that he names.",
        "dm",
        has("Thursday"),
        reply="The skip comes on Thursday.",
    ),
    Case(
        "old-rule",
        "We need pots. Which supplier should I order from?",
        "answer",
        has("Hartley"),
        (RULE, *DIARY),
        settings=SMALL_BUDGET,
    ),
    Case(
        "file-back",
        "Send me back an Excel file with the total kilos of each bed.",
        "workbooks",
        has(r"north,347\b", r"south,91\b"),
        files=HARVEST,
    ),
)
