"""“What did I miss?”: where a person's absence starts, and what in it is meant for them."""

from dataclasses import replace
from datetime import timedelta

from bot.features.recall import transcript
from bot.kernel.job import Job
from platforms.ids import PersonId
from store.engine.transaction import Transaction
from store.search import finding
from store.search.finding import Bounds

IF_NEVER_SPOKE = timedelta(days=7)
MOST_MENTIONS = 30
MAX_MENTION = 400
MOST_TASKS = 20


def absence(tx: Transaction, job: Job, bounds: Bounds) -> tuple[Bounds, str]:
    """Narrow bounds to channels, since the asker last spoke in one, and say when that was."""
    bounds = replace(bounds, asking_run=job.run.id)
    if bounds.channels is None:
        bounds = replace(bounds, channels=job.reach.channels)
    why = ""
    if not bounds.since:
        own = replace(bounds, authors=[job.run.requester], until=None)
        if last := finding.in_order(tx, own, 1, newest=True):
            since, why = last[0].sent_at, ", when they last spoke in a channel"
        else:
            since, why = tx.now - IF_NEVER_SPOKE, ", as they have not spoken in a channel"
        bounds = replace(bounds, since=since)
    assert bounds.since
    when = f"{bounds.since.astimezone(job.agent.zone):%a %F %H:%M}"
    return bounds, f"This is what was said since {when}{why}. Say so. `since` goes further back."


def for_the_asker(tx: Transaction, job: Job, bounds: Bounds, room: int) -> tuple[str, set[int]]:
    """The messages that mention the asker and their open to-dos, and the messages so quoted."""
    asker = job.run.requester
    if not asker:
        return "", set()
    about = replace(bounds, mentioning=PersonId(asker).native)
    found = finding.in_order(tx, about, MOST_MENTIONS + 1, newest=True)
    lines = transcript.lines_of(tx, job.agent, job.reach, found, MAX_MENTION)
    shown = transcript.fitting(lines[:MOST_MENTIONS], room)
    text = []
    if shown:
        text += ["Messages that mention them:", *map(transcript.alone, reversed(shown))]
    if len(found) > len(shown):
        text.append("Earlier ones do too.")
    lists = job.roost.features.tasks_of
    if tasks := [task for of in lists for task in of(tx, job.agent, job.reach, asker)]:
        text += ["Their open to-dos:", *tasks[:MOST_TASKS]]
    if len(tasks) > MOST_TASKS:
        text.append(f"And {len(tasks) - MOST_TASKS} more.")
    if text:
        text.insert(0, "Start your answer with these.")
    return "\n".join(text), {line.id for line in shown}
