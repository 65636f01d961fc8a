"""A request to the model, in the same terms whichever API carried it."""

import base64
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Literal

TOKENS_PER_FILE = 1000


@dataclass
class Entry:
    kind: Literal["system", "user", "assistant", "call", "result"]
    text: str
    call_id: str | None = None


@dataclass
class Request:
    body: dict = field(repr=False)
    size: int
    """Of the body, in bytes."""
    headers: Mapping[str, str] = field(repr=False)
    entries: list[Entry] = field(default_factory=list, repr=False)
    schemas: dict[str, dict] = field(default_factory=dict, repr=False)
    images: list[bytes] = field(default_factory=list, repr=False)
    documents: list[bytes] = field(default_factory=list, repr=False)

    def __repr__(self):
        return f"Request(prompt={self.prompt[-200:]!r}, results={self.results!r})"

    def add(self, kind, text, call_id=None):
        self.entries.append(Entry("system" if kind == "developer" else kind, text, call_id))

    def add_file(self, files, encoded):
        """Take base64, bare or as a data URL."""
        files.append(base64.b64decode(encoded.rpartition(",")[2]))

    @property
    def model(self):
        return self.body.get("model")

    @property
    def tools(self):
        return list(self.schemas)

    @property
    def tokens(self):
        files = self.images + self.documents
        encoded = sum(len(file) for file in files) * 4 // 3
        return max(1, (self.size - encoded) // 4) + TOKENS_PER_FILE * len(files)

    @cached_property
    def system(self):
        return "\n".join(entry.text for entry in self.entries if entry.kind == "system")

    @cached_property
    def text(self):
        return "\n".join(entry.text for entry in self.entries if entry.kind != "system")

    @cached_property
    def news(self):
        """The entries since the model last spoke."""
        start = len(self.entries)
        while start and self.entries[start - 1].kind not in ("assistant", "call"):
            start -= 1
        return self.entries[start:]

    @cached_property
    def prompt(self):
        return "\n".join(entry.text for entry in self.news if entry.kind == "user")

    @cached_property
    def results(self):
        """This turn's tool results. User text that rides along with them starts no new turn."""
        results, previous = [], None
        for entry in self.entries:
            if entry.kind == "result":
                results.append(entry.text)
            elif entry.kind == "user" and previous != "result":
                results = []
            if entry.kind not in ("system", "user"):
                previous = entry.kind
        return results

    def unpaired_call(self):
        """The ID of a call that is not followed by its result, or of a result with no call."""
        waiting = []
        for entry in self.entries:
            if entry.kind == "call":
                waiting.append(entry.call_id)
            elif entry.kind == "result":
                if entry.call_id not in waiting:
                    return entry.call_id
                waiting.remove(entry.call_id)
            elif entry.kind == "user" and waiting:
                break
        return waiting[0] if waiting else None

    def tool_named(self, name):
        """The offered tool that ends in `name`, or else `name`, as when a model makes one up."""
        if name in self.schemas:
            return name
        return next((tool for tool in self.schemas if tool.endswith(name)), name)
