"""Anthropic's Messages API."""

import json

from tests.fakes.model.dialect import Dialect, event
from tests.fakes.model.script import Fail

ERRORS = {
    400: "invalid_request_error",
    401: "authentication_error",
    402: "billing_error",
    403: "permission_error",
    404: "not_found_error",
    413: "request_too_large",
    429: "rate_limit_error",
    529: "overloaded_error",
}
SIGNATURE = "c2lnbmVk"


class Messages(Dialect):
    @staticmethod
    def error(fail):
        kind = ERRORS.get(fail.status, "api_error")
        return {"type": "error", "error": {"type": kind, "message": fail.message}}

    def overflow(self, window):
        return Fail(400, f"prompt is too long: {self.request.tokens} tokens > {window} maximum")

    def read(self):
        request = self.request
        request.schemas = {tool["name"]: tool for tool in request.body.get("tools") or ()}
        if system := request.body.get("system"):
            request.add("system", self._text(system))
        for message in request.body["messages"]:
            for part in _parts(message["content"]):
                if part["type"] == "tool_use":
                    request.add("call", f"{part['name']} {json.dumps(part['input'])}", part["id"])
                elif part["type"] == "tool_result":
                    request.add("result", self._text(part.get("content", "")), part["tool_use_id"])
                elif part["type"] == "text" and not part["text"].strip():
                    raise ValueError("text content blocks must contain non-whitespace text")
                else:
                    request.add(message["role"], self._text([part]))

    def refusal(self):
        if any(len(image) * 4 // 3 > 5 * 2**20 for image in self.request.images):
            return Fail(400, "messages.0.content.1.image.source.base64: image exceeds 5 MB maximum")
        return None

    def _text(self, content):
        texts = []
        for part in _parts(content):
            if part["type"] == "text":
                texts.append(part["text"])
            elif part["type"] == "image":
                self.request.add_file(self.request.images, part["source"]["data"])
            elif part["type"] == "document" and part["source"]["type"] == "text":
                texts.append(part["source"]["data"])
            elif part["type"] == "document":
                self.request.add_file(self.request.documents, part["source"]["data"])
        return "\n".join(texts)

    def begin(self):
        return _event("message_start", message={**self.whole(), "stop_reason": None})

    def open(self, block):
        return self._about("content_block_start", content_block=_content(block))

    def delta(self, block, text):
        kind, key = {
            "text": ("text_delta", "text"),
            "think": ("thinking_delta", "thinking"),
            "call": ("input_json_delta", "partial_json"),
        }[block.kind]
        return self._about("content_block_delta", delta={"type": kind, key: text})

    def cite(self, page):
        citation = {"type": "web_search_result_location", "cited_text": "", "encrypted_index": "x"}
        delta = {"type": "citations_delta", "citation": citation | vars(page)}
        return self._about("content_block_delta", delta=delta)

    def close(self, block):
        stream = ""
        if block.kind == "think":
            delta = {"type": "signature_delta", "signature": SIGNATURE}
            stream = self._about("content_block_delta", delta=delta)
        return stream + self._about("content_block_stop")

    def end(self):
        whole = self.whole()
        delta = {"stop_reason": whole["stop_reason"], "stop_sequence": None}
        return _event("message_delta", delta=delta, usage=whole["usage"]) + _event("message_stop")

    def broken(self, fail):
        return event(self.error(fail), "error")

    def whole(self):
        return {
            "id": self.id,
            "type": "message",
            "role": "assistant",
            "model": self.request.model,
            "content": [_content(block) for block in self.blocks],
            "stop_reason": "max_tokens"
            if self.cut_off
            else "tool_use"
            if self.calls
            else "end_turn",
            "stop_sequence": None,
            "usage": {
                "input_tokens": self.request.tokens - self.cached_tokens,
                "cache_read_input_tokens": self.cached_tokens,
                "output_tokens": self.output_tokens,
            },
        }

    def _about(self, name, **data):
        return _event(name, index=len(self.blocks) - 1, **data)


def _parts(content):
    return [{"type": "text", "text": content}] if isinstance(content, str) else content


def _content(block):
    if block.kind == "text":
        return {"type": "text", "text": block.text}
    if block.kind == "think":
        signature = SIGNATURE if block.text else ""
        return {"type": "thinking", "thinking": block.text, "signature": signature}
    arguments = json.loads(block.text or "{}")
    return {"type": "tool_use", "id": block.id, "name": block.name, "input": arguments}


def _event(name, **data):
    return event({"type": name, **data}, name)
