"""OpenAI's Responses API."""

import json
from itertools import count

from tests.fakes.model.dialect import OpenAIDialect, event


class Responses(OpenAIDialect):
    def read(self):
        request = self.request
        self._sequence = count()
        self._offer(request.body.get("tools") or ())
        if instructions := request.body.get("instructions"):
            request.add("system", instructions)
        items = request.body["input"]
        for item in [{"role": "user", "content": items}] if isinstance(items, str) else items:
            match item.get("type", "message"):
                case "message":
                    request.add(item["role"], self._text(item["content"]))
                case "function_call" | "custom_tool_call":
                    arguments = item.get("arguments") or item.get("input")
                    request.add("call", f"{item['name']} {arguments}", item["call_id"])
                case "function_call_output" | "custom_tool_call_output":
                    request.add("result", self._text(item["output"]), item["call_id"])
                case "additional_tools":
                    self._offer(item["tools"])

    def _offer(self, tools, namespace=None):
        for tool in tools:
            if tool["type"] == "namespace":
                self._offer(tool["tools"], tool["name"])
            else:
                name = tool.get("name", tool["type"])
                self.request.schemas[name] = {**tool, "namespace": namespace}

    def _text(self, content):
        if isinstance(content, str):
            return content
        for part in content:
            if part["type"] == "input_image":
                self.request.add_file(self.request.images, part["image_url"])
            elif part["type"] == "input_file":
                self.request.add_file(self.request.documents, part["file_data"])
        return "\n".join(part["text"] for part in content if "text" in part)

    def begin(self):
        return self._event("response.created", response=self._response("in_progress"))

    def open(self, block):
        item = {**self._item(block), "status": "in_progress"}
        stream = self._about(block, "output_item.added", item=item)
        if block.kind == "think":
            part = {"type": "summary_text", "text": ""}
            stream += self._about(block, "reasoning_summary_part.added", summary_index=0, part=part)
        return stream

    def delta(self, block, text):
        if block.kind == "text":
            return self._about(block, "output_text.delta", content_index=0, delta=text, logprobs=[])
        if block.kind == "think":
            return self._about(block, "reasoning_summary_text.delta", summary_index=0, delta=text)
        if self._item(block)["type"] == "function_call":
            return self._about(block, "function_call_arguments.delta", delta=text)
        return ""

    def cite(self, page):
        block = self.blocks[-1]
        span = {"type": "url_citation", "start_index": 0, "end_index": len(block.text)}
        block.citations.append(span | vars(page))
        where = {"content_index": 0, "annotation_index": len(block.citations) - 1}
        return self._about(
            block, "output_text.annotation.added", annotation=block.citations[-1], **where
        )

    def close(self, block):
        stream = ""
        if block.citations:
            stream = self._about(
                block, "output_text.done", content_index=0, text=block.text, logprobs=[]
            )
        return stream + self._about(block, "output_item.done", item=self._item(block))

    def end(self):
        whole = self.whole()
        return self._event(f"response.{whole['status']}", response=whole)

    def broken(self, fail):
        error = {"code": fail.code or "server_error", "message": fail.message}
        return self._event("response.failed", response=self._response("failed", error=error))

    def whole(self):
        usage = {
            "input_tokens": self.request.tokens,
            "input_tokens_details": {"cached_tokens": self.cached_tokens},
            "output_tokens": self.output_tokens,
            "output_tokens_details": {"reasoning_tokens": 0},
            "total_tokens": self.request.tokens + self.output_tokens,
        }
        if self.cut_off:
            why = {"reason": "max_output_tokens"}
            return self._response("incomplete", usage=usage, incomplete_details=why)
        return self._response("completed", usage=usage)

    def _item(self, block):
        item = {"id": block.id, "status": "completed"}
        if block.kind == "text":
            content = [{"type": "output_text", "text": block.text, "annotations": block.citations}]
            content = content if block.text else []
            return {**item, "type": "message", "role": "assistant", "content": content}
        if block.kind == "think":
            summary = [{"type": "summary_text", "text": block.text}] if block.text else []
            return {**item, "type": "reasoning", "summary": summary}
        tool = self.request.schemas.get(block.name, {})
        item |= {"call_id": block.id, "name": block.name}
        if tool.get("namespace"):
            item["namespace"] = tool["namespace"]
        if tool.get("type") == "custom":
            text = json.loads(block.text)["input"] if block.text else ""
            return {**item, "type": "custom_tool_call", "input": text}
        return {**item, "type": "function_call", "arguments": block.text}

    def _response(self, status, **more):
        return {
            "id": self.id,
            "object": "response",
            "created_at": 1_700_000_000,
            "model": self.request.model,
            "status": status,
            "output": [self._item(block) for block in self.blocks],
            "parallel_tool_calls": True,
            "tool_choice": "auto",
            "tools": [],
            **more,
        }

    def _about(self, block, name, **data):
        index = len(self.blocks) - 1
        return self._event(f"response.{name}", item_id=block.id, output_index=index, **data)

    def _event(self, name, **data):
        return event({"type": name, "sequence_number": next(self._sequence), **data}, name)
