"""Turns a document into passages and their words. This runs in a child process."""

from pathlib import Path

from bot.base.documents import sections, stored
from bot.base.documents.sections import Section
from store.search.scores import Entry

Passages = list[tuple[Section, Entry]]


def of_file(path: Path, name: str) -> Passages:
    return of_text(stored.text_of(path, name), name)


def of_text(text: str, name: str) -> Passages:
    return [(each, Entry.of(each.text, f"{name} {each.heading}")) for each in sections.split(text)]
