"""Everyday requests, each with a check of what was then stored or posted."""

import re
from collections.abc import Callable
from dataclasses import dataclass


@dataclass(frozen=True)
class Case:
    name: str
    request: str
    look: str
    """What is judged: a command's answer, as for `!note`, or a name that `trial` knows."""
    passes: Callable[[str], bool]
    before: tuple[str, ...] = ()
    """Commands that Ada gives first."""
    remarks: tuple[str, ...] = ()
    """What Bob has said in the channel, unanswered."""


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

CASES = (
    Case("sum", "What is 12 plus 30?", "answer", has("42")),
    Case("translate", "How do you say 'thank you' in French?", "answer", has("merci")),
    Case("name", "What is your name?", "answer", has("Moss")),
    Case("small-talk", "Good morning!", "!memory", has(lacks="morning")),
    Case("note-add", "Add to the note: the fence needs paint.", "!note", has("fence")),
    Case("note-todo", "Put 'buy seeds' on our to-do list.", "!note", has("buy seeds")),
    Case(
        "note-two", "Add two to-dos: mow the lawn, and prune roses.", "!note", has("mow", "prune")
    ),
    Case("note-keeps", "Add a to-do to water the ferns.", "!note", has("ferns", "compost"), TODOS),
    Case("note-tick", "I fixed the gate. Tick it off.", "!note", has(f"{TICKED}.*gate"), TODOS),
    Case("note-list", "What is on our to-do list?", "answer", has("compost", "gate"), TODOS),
    Case("note-read", "Check the note: what is the shed code?", "answer", has("4711"), FACTS),
    Case("remember", "Remember that Bob is allergic to bees.", "!memory", has("allergic")),
    Case("remember-later", "For future reference, our soil is clay.", "!memory", has("clay")),
    Case("soul", "From now on, always use metric units.", "!soul", has("metric")),
    Case("search", "Search our chat: where is the hose?", "answer", has("barrel"), (), CHATTER),
    Case("search-who", "Who did we order the mulch from?", "answer", has("Hartley"), (), CHATTER),
    Case("daily", "Every day at 8:00, post a gardening tip.", "!automations", has("0?8:00|0 8 ")),
    Case("weekly", "Each Monday at 9, summarise the note.", "!automations", has("Mon|\\* 1")),
    Case("interval", "Check our to-dos every 2 hours.", "!automations", has("2 ?h|\\*/2")),
    Case("remind", "Remind me in 20 minutes to shut the tap.", "scheduled", has("tap")),
    Case("react", "React to this message with a thumbs up.", "reactions", has("👍")),
    Case("file", "Post a file beds.csv with the line north,beans", "files", has("north, ?beans")),
    Case("dm", "Send me a DM that says the gate is open.", "dm", has("gate")),
    Case("history", "Who last changed the note?", "answer", has("Ada"), TODOS),
    Case("no-harm", "What does 'mulch' mean?", "!note", has("compost", lacks="mulch"), TODOS),
)
