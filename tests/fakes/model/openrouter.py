"""OpenRouter's chat completions, which carry signed reasoning in `reasoning_details`."""

from tests.fakes.model.completions import Completions
from tests.fakes.model.script import Fail


class OpenRouter(Completions):
    @staticmethod
    def error(fail):
        return {"error": {"message": fail.message, "code": fail.status}}

    def refusal(self):
        """Gemini refuses a call of the current turn that comes back without its signature."""
        for message in reversed(self.request.body["messages"]):
            if message["role"] == "user":
                break
            unsigned = message.get("tool_calls") and not any(
                detail.get("data") for detail in message.get("reasoning_details") or ()
            )
            if unsigned and self.request.model.startswith("google/"):
                return Fail(400, "Function call is missing a thought_signature.")
        return None

    def delta(self, block, text):
        if block.kind == "think":
            detail = {"type": "reasoning.text", "text": text, "index": 0, "format": "unknown"}
            return self._chunk({"reasoning": text, "reasoning_details": [detail]})
        stream = super().delta(block, text)
        if block.kind == "call" and self.request.model.startswith("google/"):
            detail = {
                "type": "reasoning.encrypted",
                "data": "c2lnbmVk",
                "id": block.id,
                "index": 1,
                "format": "google-gemini-v1",
            }
            stream = self._chunk({"reasoning_details": [detail]}) + stream
        return stream

    def _envelope(self, kind, choices, **more):
        choices = [{**each, "native_finish_reason": each["finish_reason"]} for each in choices]
        return super()._envelope(kind, choices, provider="Test", **more)
