"""Turns a document into passages and their words. This runs in a child process."""

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

from bot.base.documents import sections, stored
from bot.base.documents.sections import Section
from bot.base.refusal import Refusal
from store.search.scores import Entry

Passages = list[tuple[Section, Entry]]


def of_files(paths: Mapping[str, Path]) -> dict[str, Passages | Refusal]:
    """Each file's passages or refusal, by name. One that fails in another way is left out."""
    found: dict[str, Passages | Refusal] = {}
    for name, path in paths.items():
        with suppress(Exception):
            try:
                found[name] = of_file(path, name)
            except Refusal as refusal:
                found[name] = refusal
    return found


def of_file(path: Path, name: str) -> Passages:
    return of_text(stored.text_of(path, name), name)


def of_text(text: str, name: str) -> Passages:
    return [(each, Entry.of(each.text, f"{name} {each.heading}")) for each in sections.split(text)]
