"""The parts of an Office file, and the links between them.

Names are matched in any namespace, so the strict flavour of the format reads like the usual one.
"""

from __future__ import annotations

import posixpath
from dataclasses import dataclass
from functools import cached_property
from typing import Any
from urllib.parse import unquote
from zipfile import ZipFile

Element = Any


@dataclass
class Part:
    archive: ZipFile
    path: str = ""
    """Empty for the package itself, which has only links."""

    @cached_property
    def root(self) -> Element:
        from lxml import etree

        parser = etree.XMLParser(resolve_entities=False, remove_comments=True, remove_pis=True)
        return etree.fromstring(self.archive.read(self.path), parser)

    @cached_property
    def _links(self) -> dict[str, Element]:
        folder, name = posixpath.split(self.path)
        part = self._at(posixpath.join(folder, "_rels", f"{name}.rels"))
        return {link.get("Id"): link for link in part.root} if part else {}

    def address(self, id: str) -> str:
        return str(self._links[id].get("Target", "")) if id in self._links else ""

    def linked(self, id: str) -> Part | None:
        path = posixpath.join("/", posixpath.dirname(self.path), unquote(self.address(id)))
        return self._at(posixpath.normpath(path).lstrip("/"))

    def of_kind(self, kind: str) -> Part | None:
        """The first linked part of a kind, such as "styles"."""
        ids = (id for id, link in self._links.items() if link.get("Type", "").endswith(f"/{kind}"))
        return next(filter(None, map(self.linked, ids)), None)

    def items(self, kind: str, name: str) -> list[Element]:
        """The elements with this name in the linked part of a kind."""
        return list(part.root.iter(f"{{*}}{name}")) if (part := self.of_kind(kind)) else []

    def _at(self, path: str) -> Part | None:
        try:
            return Part(self.archive, self.archive.getinfo(path).filename)
        except KeyError:
            return None


def name_of(element: Element) -> str:
    return str(element.tag).rpartition("}")[2]


def find(element: Element | None, path: str) -> Element | None:
    """The first element at a path of names, such as "pPr/numPr"."""
    return None if element is None else element.find("{*}" + path.replace("/", "/{*}"))


def attribute(element: Element | None, name: str = "val") -> str:
    for key, found in () if element is None else element.items():
        if key.rpartition("}")[2] == name:
            return str(found)
    return ""


def value(element: Element | None, path: str) -> str:
    return attribute(find(element, path))


def is_on(switch: Element | None) -> bool:
    return switch is not None and attribute(switch) not in ("0", "false", "off")


def words_in(element: Element | None) -> str:
    """All the text below an element, with a space between paragraphs."""
    paragraphs = () if element is None else element.iter("{*}p")
    return " ".join("".join(t.text or "" for t in p.iter("{*}t")) for p in paragraphs).strip()
