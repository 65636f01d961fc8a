"""What an ordeal put Roost through, so that a clean run can be told from an idle one."""

from collections import Counter

from tests.torture.effects import EFFECTS
from tests.torture.killer import VICTIMS
from tests.torture.lives import STRUCK
from tests.torture.record import tokens

LINES = {
    "Kills": [
        "kills",
        *(f"kills of {each}" for each in VICTIMS),
        "takeovers by the standby",
        "kills amid a run, post or summary",
        "kills during a start",
    ],
    "In flight at kills": [
        "runs under way",
        "open requests to the model",
        "posts stored but unconfirmed",
        "summaries being written",
    ],
    "Access": [
        "changes of access",
        "that closed something",
        "changes known to be heard",
        "words rightly read in another place",
    ],
    "Deleting": ["deletions", "of a word that the model had read", "deletions known to be heard"],
    "Compaction": ["summaries", "summaries given to a session"],
}
"""Which counts stand together. The rest make a last line."""


def counts(driver):
    record, log = driver.record, driver.lives.log
    texts = [post.text for side in driver.sides for post in side.chat.posts()]
    posted = {kind: sum(bool(shape.match(t)) for t in texts) for kind, shape in EFFECTS.items()}
    return Counter(record.counts) + Counter(
        {
            "kills": record.kills,
            "answers that went on": sum("Went on after a restart" in text for text in texts),
            "cards left waiting": len(record.outlasted),
            "messages": record.messages,
            "faults inside": log.count(STRUCK),
            "floods": log.count("A flood of messages"),
            "reloads": log.count("Reloaded the config"),
            "notices retried": sum("Retried" in text for text in texts),
            "not accepted": sum("Not accepted" in text for text in texts),
            "passed over": len(driver.model.passed),
            "follow-ups": posted["vow"],
            "sent messages": posted["letter"],
            "reminders": posted["bell"],
            "to-do notices": posted["chore"],
            "note edits": sum(text.startswith("Added") for text in texts),
            "triggers": len(record.alerts),
            "webhooks": len(record.hooks),
            "scheduled posts": sum(bool(tokens("tick", text)) for text in texts),
            "imported": sum(map(len, driver.model.recalled.values())),
        }
    )


def lines(totals):
    rest = [name for name in totals if not any(name in names for names in LINES.values())]
    for heading, names in (LINES | {"Besides": rest}).items():
        figures = ", ".join(f"{totals[name]:,} {name}" for name in names if totals[name])
        yield f"  {heading}: {figures or 'none'}."


def transcript(driver):
    for side in driver.sides:
        for m in side.chat.messages:
            state = f"{list(m.buttons)} pinged={m.pinged or ''}{' deleted' * m.deleted}"
            yield f"{m.place.channel}/{m.place.thread or ''} {m.id} {m.author} {m.text!r} {state}\n"
