"""Google's Gemini API."""

import base64
import json

from tests.fakes.model.dialect import Dialect, event
from tests.fakes.model.script import Fail

STATUSES = {
    400: "INVALID_ARGUMENT",
    403: "PERMISSION_DENIED",
    404: "NOT_FOUND",
    429: "RESOURCE_EXHAUSTED",
    503: "UNAVAILABLE",
}


class Gemini(Dialect):
    wrong_key = Fail(400, "API key not valid. Please pass a valid API key.")

    @staticmethod
    def error(fail):
        status = STATUSES.get(fail.status, "INTERNAL")
        return {"error": {"code": fail.status, "message": fail.message, "status": status}}

    def overflow(self, window):
        return Fail(
            400,
            f"The input token count ({self.request.tokens}) exceeds the maximum number of tokens "
            f"allowed ({window}).",
        )

    def read(self):
        request = self.request
        for tool in request.body.get("tools") or ():
            request.schemas |= {each["name"]: each for each in tool["functionDeclarations"]}
        for part in request.body.get("systemInstruction", {}).get("parts", ()):
            request.add("system", part["text"])
        for content in request.body["contents"]:
            calls = [part for part in content["parts"] if "functionCall" in part]
            if calls and not calls[0].get("thoughtSignature"):
                raise ValueError("Function call is missing a thought_signature")
            for part in content["parts"]:
                self._read_part("assistant" if content["role"] == "model" else "user", part)

    def _read_part(self, role, part):
        request = self.request
        if call := part.get("functionCall"):
            request.add("call", f"{call['name']} {json.dumps(call['args'])}", call["id"])
        elif result := part.get("functionResponse"):
            [output] = result["response"].values()
            request.add("result", output, result["id"])
        elif file := part.get("inlineData"):
            is_image = (file.get("mimeType") or file["mime_type"]).startswith("image/")
            files = request.images if is_image else request.documents
            files.append(base64.urlsafe_b64decode(file["data"] + "=="))
        elif not part.get("thought"):
            request.add(role, part["text"])

    def begin(self):
        return ""

    def delta(self, block, text):
        if block.kind != "call":
            return self._chunk({"text": text, "thought": block.kind == "think"})
        call = {"id": block.id, "name": block.name, "args": json.loads(text)}
        signature = {"thoughtSignature": "c2lnbmVk"} if len(self.calls) == 1 else {}
        return self._chunk({"functionCall": call, **signature})

    def end(self):
        return self._chunk({"text": ""}, finishReason="MAX_TOKENS" if self.cut_off else "STOP")

    def broken(self, fail):
        return event(self.error(fail))

    def _chunk(self, part, **more):
        usage = {
            "promptTokenCount": self.request.tokens,
            "cachedContentTokenCount": self.cached_tokens,
            "candidatesTokenCount": self.output_tokens,
        }
        candidate = {"content": {"role": "model", "parts": [part]}, **more}
        about = {"modelVersion": self.request.model, "responseId": self.id}
        return event({"candidates": [candidate], "usageMetadata": usage, **about})
