"""What the providers' APIs have in common."""

import json
from dataclasses import dataclass, field
from itertools import count

from tests.fakes.model.script import Fail

_serial = count(1)


def new_id(prefix):
    return f"{prefix}_{next(_serial):06}"


def event(data, name=None):
    return (f"event: {name}\n" if name else "") + f"data: {json.dumps(data)}\n\n"


@dataclass
class Block:
    kind: str
    """One of "text", "think" and "call"."""
    id: str
    text: str = ""
    """For a call, its arguments as JSON."""
    name: str = ""
    citations: list[dict] = field(default_factory=list)


class Dialect:
    """One answer. A subclass reads the request and gives each moment of the stream as text."""

    content_type = "text/event-stream"
    encoding = "utf-8"
    wrong_key = Fail(401, "Incorrect API key provided.", "invalid_api_key")

    def __init__(self, request, server):
        self.request = request
        self.server = server
        self.id = new_id("answer")
        self.blocks = []
        self.cut_off = False

    @property
    def output_tokens(self):
        return sum(len(block.text) for block in self.blocks) // 4 + 1

    @property
    def cached_tokens(self):
        return int(self.request.tokens * self.server.cached_share)

    def refusal(self):
        """The error, if any, that this API alone has for a request that it could read."""
        return

    @property
    def calls(self):
        return [block for block in self.blocks if block.kind == "call"]

    def add(self, kind, text, name=""):
        stream = ""
        if kind == "call" or not self.blocks or self.blocks[-1].kind != kind:
            stream += self.close(self.blocks[-1]) if self.blocks else ""
            self.blocks.append(Block(kind, new_id(kind), name=name))
            stream += self.open(self.blocks[-1])
        self.blocks[-1].text += text
        return stream + self.delta(self.blocks[-1], text)

    def finish(self):
        return (self.close(self.blocks[-1]) if self.blocks else "") + self.end()

    def open(self, block):
        return ""

    def close(self, block):
        return ""


class OpenAIDialect(Dialect):
    @staticmethod
    def error(fail):
        kind = "server_error" if fail.status >= 500 else "invalid_request_error"
        code = fail.code or ("rate_limit_exceeded" if fail.status == 429 else None)
        if code == "insufficient_quota":
            kind = code
        return {"error": {"message": fail.message, "type": kind, "param": None, "code": code}}

    def overflow(self, window):
        message = (
            f"This model's maximum context length is {window} tokens. However, your messages "
            f"resulted in {self.request.tokens} tokens. Please reduce the length of the messages."
        )
        return Fail(400, message, "context_length_exceeded")
