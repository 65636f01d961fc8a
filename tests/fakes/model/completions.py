"""OpenAI's chat completions."""

import json

from tests.fakes.model.dialect import OpenAIDialect, event
from tests.fakes.model.script import Fail


class Completions(OpenAIDialect):
    def read(self):
        request = self.request
        for tool in request.body.get("tools") or ():
            request.schemas[tool["function"]["name"]] = tool["function"]
        for message in request.body["messages"]:
            text = self._text(message.get("content") or "")
            if message["role"] == "assistant" and not (text or message.get("tool_calls")):
                raise ValueError("Assistant message must have either content or tool_calls")
            if message["role"] == "tool":
                request.add("result", text, message["tool_call_id"])
            else:
                request.add(message["role"], text)
            for call in message.get("tool_calls") or ():
                function = call["function"]
                json.loads(function["arguments"])  # Local servers parse them for the template.
                request.add("call", f"{function['name']} {function['arguments']}", call["id"])

    def refusal(self):
        body = self.request.body
        reasons = body.get("reasoning_effort") != "none"
        if self.request.model.startswith("gpt-6") and body.get("tools") and reasons:
            return Fail(400, "Function tools with reasoning_effort need /v1/responses.")
        calls = [message for message in body["messages"] if message.get("tool_calls")]
        if self.server.wants_reasoning_back and any("reasoning_content" not in c for c in calls):
            return Fail(400, "The `reasoning_content` in the thinking mode must be passed back.")
        results = [entry.text for entry in self.request.entries if entry.kind == "result"]
        if self.server.parses_results and any(map(_has_reference, results)):
            return Fail(400, "The referenced name in function_response.response does not match.")
        return None

    def _text(self, content):
        if isinstance(content, str):
            return content
        for part in content:
            if part["type"] == "image_url":
                self.request.add_file(self.request.images, part["image_url"]["url"])
            elif part["type"] == "file":
                self.request.add_file(self.request.documents, part["file"]["file_data"])
        return "\n".join(part["text"] for part in content if part["type"] == "text")

    def begin(self):
        return self._chunk({"role": "assistant", "content": ""})

    def delta(self, block, text):
        if block.kind == "call":
            index = len(self.calls) - 1 if self.server.numbers_calls else 0
            return self._chunk({"tool_calls": [{"index": index, **_call(block)}]})
        return self._chunk({"content" if block.kind == "text" else "reasoning_content": text})

    def end(self):
        stream = self._chunk({}, self._finish_reason()) if "reason" in self.server.endings else ""
        if (self.request.body.get("stream_options") or {}).get("include_usage"):
            stream += event(self._envelope("chat.completion.chunk", [], usage=self._usage()))
        return stream + ("data: [DONE]\n\n" if "done" in self.server.endings else "")

    def broken(self, fail):
        return event(self.error(fail))

    def whole(self):
        text = "".join(block.text for block in self.blocks if block.kind == "text")
        message = {"role": "assistant", "content": text or None}
        if self.calls:
            message["tool_calls"] = [_call(block) for block in self.calls]
        choice = {"index": 0, "message": message, "finish_reason": self._finish_reason()}
        return self._envelope("chat.completion", [choice], usage=self._usage())

    def _finish_reason(self):
        return "length" if self.cut_off else "tool_calls" if self.calls else "stop"

    def _chunk(self, delta, finish_reason=None):
        choice = {"index": 0, "delta": delta, "finish_reason": finish_reason}
        return event(self._envelope("chat.completion.chunk", [choice]))

    def _envelope(self, kind, choices, **more):
        model = self.request.model
        head = {"id": self.id, "object": kind, "created": 1_700_000_000, "model": model}
        return {**head, "choices": choices, **more}

    def _usage(self):
        read = min(self.request.tokens, self.server.cuts_prompt_at or self.request.tokens)
        return {
            "prompt_tokens": read,
            "prompt_tokens_details": {"cached_tokens": self.cached_tokens},
            "completion_tokens": self.output_tokens,
            "total_tokens": read + self.output_tokens,
        }


def _has_reference(result):
    objects = []
    try:
        json.loads(result, object_hook=objects.append)
    except ValueError:
        return False
    return any("$ref" in each for each in objects)


def _call(block):
    function = {"name": block.name, "arguments": block.text}
    return {"id": block.id, "type": "function", "function": function}
