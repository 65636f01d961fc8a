"""Amazon Bedrock's ConverseStream, which answers in AWS's binary event stream."""

import json
import struct
import zlib

from tests.fakes.model.dialect import Dialect
from tests.fakes.model.script import Fail

ERRORS = {
    400: "ValidationException",
    403: "AccessDeniedException",
    404: "ResourceNotFoundException",
    429: "ThrottlingException",
    503: "ServiceUnavailableException",
}


class Converse(Dialect):
    content_type = "application/vnd.amazon.eventstream"
    encoding = "latin-1"
    """Each character of this dialect's stream stands for one byte."""
    wrong_key = Fail(403, "Authentication failed: Please make sure your API Key is valid.")

    @staticmethod
    def error(fail):
        return {
            "__type": ERRORS.get(fail.status, "InternalServerException"),
            "message": fail.message,
        }

    def overflow(self, window):
        return Fail(400, "Input is too long for requested model.")

    def read(self):
        request = self.request
        for tool in request.body.get("toolConfig", {}).get("tools", ()):
            if spec := tool.get("toolSpec"):
                request.schemas[spec["name"]] = spec
        for part in request.body.get("system", ()):
            if "text" in part:
                request.add("system", part["text"])
        for message in request.body["messages"]:
            for part in message["content"]:
                self._read_part(message["role"], part)

    def _read_part(self, role, part):
        request = self.request
        match part:
            case {"text": text} if not text.strip():
                raise ValueError("The text field in the ContentBlock object is blank")
            case {"text": text}:
                request.add(role, text)
            case {"toolUse": call}:
                request.add(
                    "call", f"{call['name']} {json.dumps(call['input'])}", call["toolUseId"]
                )
            case {"toolResult": result}:
                request.add("result", result["content"][0]["text"], result["toolUseId"])
            case {"image": file}:
                request.add_file(request.images, file["source"]["bytes"])
            case {"document": file}:
                request.add_file(request.documents, file["source"]["bytes"])

    def begin(self):
        return _event("messageStart", role="assistant")

    def open(self, block):
        if block.kind != "call":
            return ""
        start = {"toolUse": {"toolUseId": block.id, "name": block.name}}
        return self._about("contentBlockStart", start=start)

    def delta(self, block, text):
        delta = {
            "text": {"text": text},
            "think": {"reasoningContent": {"text": text}},
            "call": {"toolUse": {"input": text}},
        }[block.kind]
        return self._about("contentBlockDelta", delta=delta)

    def close(self, block):
        stream = ""
        if block.kind == "think":
            delta = {"reasoningContent": {"signature": "c2lnbmVk"}}
            stream = self._about("contentBlockDelta", delta=delta)
        return stream + self._about("contentBlockStop")

    def end(self):
        reason = "tool_use" if self.calls else "end_turn"
        usage = {
            "inputTokens": self.request.tokens - self.cached_tokens,
            "cacheReadInputTokens": self.cached_tokens,
            "outputTokens": self.output_tokens,
            "totalTokens": self.request.tokens + self.output_tokens,
        }
        stop = _event("messageStop", stopReason="max_tokens" if self.cut_off else reason)
        return stop + _event("metadata", usage=usage, metrics={"latencyMs": 1})

    def broken(self, fail):
        headers = {":message-type": "exception", ":exception-type": "internalServerException"}
        return _frame(headers, {"message": fail.message})

    def _about(self, name, **data):
        return _event(name, contentBlockIndex=len(self.blocks) - 1, **data)


def _event(name, **data):
    return _frame({":message-type": "event", ":event-type": name}, data)


def _frame(headers, data):
    """Two lengths and their checksum, string headers, the payload, and a checksum of it all."""
    head = b"".join(
        struct.pack(f"!B{len(name)}sBH", len(name), name.encode(), 7, len(value)) + value.encode()
        for name, value in {**headers, ":content-type": "application/json"}.items()
    )
    payload = json.dumps(data).encode()
    lengths = struct.pack("!II", len(head) + len(payload) + 16, len(head))
    frame = lengths + struct.pack("!I", zlib.crc32(lengths)) + head + payload
    return (frame + struct.pack("!I", zlib.crc32(frame))).decode("latin-1")
