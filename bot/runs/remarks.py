"""Roost's own caveats under a reply: what it left out of a file, or doubts in it.

They are postscripts that qualify an answer, so a run that stays silent drops them.
"""

from collections.abc import Collection, Iterable, Mapping

from bot.base.documents import gaps
from bot.base.wording import excerpt
from bot.kernel.attachments import TEXT_AT_ONCE
from bot.kernel.job import Job, add_postscript
from bot.kernel.links import written_in
from platforms.content import Button
from store.tables import Attachment, Run

MOST = 8
"""A run that reads dozens of files must not bury its answer."""
MORE = "⚠️ More was left out or is in doubt than can be listed here."
_PART = "a part of {}"


def add(run: Run, line: str, *, subject: str = "") -> None:
    """Put a line of Markdown under the reply, once however often the run comes to it."""
    _put(run, subject or line, line)


def on_reading(job: Job, run: Run, name: str, text: str, pages_seen: Collection[int] = ()) -> None:
    """Name the gaps in a text that the model was given, but for pages that it saw as images."""
    name = job.roost.redact(name)
    earlier = [each for each in run.postscripts if each.get("remark") == name]
    seen = sorted({*pages_seen, *(page for each in earlier for page in each["seen"])})
    if summary := gaps.summary(text, seen):
        _put(run, name, f"{excerpt(name)}: {summary}", seen)
    elif pages_seen:
        run.postscripts = [each for each in run.postscripts if each not in earlier]


def on_attachments(job: Job, run: Run, files: Iterable[Attachment]) -> None:
    for file in files:
        if file.text and not file.spoken:
            on_reading(job, run, file.name, file.text)
            on_part(job, run, file.name, range(TEXT_AT_ONCE), len(file.text))


def on_part(job: Job, run: Run, name: str, part: range, length: int) -> None:
    """Say how far into a long file the model got, until it has been given the end."""
    name = job.roost.redact(name)
    subject = _PART.format(name)
    earlier = [each["seen"][0] for each in run.postscripts if each.get("remark") == subject]
    reached = max(earlier, default=part.start)
    if part.start <= reached:  # A leap ahead leaves the middle unread.
        reached = max(reached, part.stop)
    if reached >= length:
        on_whole(job, run, name)
    else:
        line = f"Roost gave the agent its text only up to character {reached:,} of {length:,}."
        _put(run, subject, f"{excerpt(name)}: {line}", [reached])


def on_whole(job: Job, run: Run, name: str) -> None:
    """Take that back, since the file was read to its end or queried."""
    subject = _PART.format(job.roost.redact(name))
    run.postscripts = [each for each in run.postscripts if each.get("remark") != subject]


def add_aside(run: Run, line: str, *buttons: Button) -> None:
    """Put a line under the reply that is no caveat, such as a source, and means nothing alone."""
    if all(each["line"] != line for each in run.postscripts):
        add_postscript(run, line, *buttons)
        run.postscripts = [*run.postscripts[:-1], run.postscripts[-1] | {"aside": True}]


def add_source(run: Run, line: str, urls: Collection[str], *, if_named: str = "") -> None:
    """Say what the run has read. Where the reply or a later line names it, `if_named` shows."""
    add_aside(run, line)
    more = {"urls": list(urls), "if_named": if_named}
    run.postscripts = [each | more if each["line"] == line else each for each in run.postscripts]


def lines_under(reply: str, run: Run) -> list[str]:
    """The postscripts as they show under this reply, with no source named twice."""
    named = written_in(reply) if any("urls" in each for each in run.postscripts) else set()
    lines = []
    for each in reversed(run.postscripts):
        urls = each.get("urls", ())
        lines.append(each["line"] if named.isdisjoint(urls) else each["if_named"])
        named.update(urls)
    return lines[::-1]


def needs_answer(postscript: Mapping[str, object]) -> bool:
    """Whether it shows only with the answer, unlike one that tells of a change."""
    return "remark" in postscript or "aside" in postscript


def withdraw(run: Run) -> None:
    run.postscripts = [each for each in run.postscripts if not needs_answer(each)]


def _put(run: Run, subject: str, line: str, seen: Collection[int] = ()) -> None:
    """Add the remark on a subject, in place of any earlier one."""
    entry = {"line": f"⚠️ {line}", "buttons": [], "remark": subject, "seen": list(seen)}
    subjects = [each["remark"] for each in run.postscripts if "remark" in each]
    if subject in subjects:
        run.postscripts = [
            entry if old.get("remark") == subject else old for old in run.postscripts
        ]
    elif len(subjects) < MOST:
        run.postscripts = [*run.postscripts, entry]
    elif MORE not in subjects:
        run.postscripts = [*run.postscripts, entry | {"line": MORE, "remark": MORE}]
