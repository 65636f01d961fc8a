"""Finds what a provider objects to in a request, by leaving out as little as makes it work."""

from collections.abc import Sequence
from itertools import combinations
from typing import Literal

from pydantic_ai import messages as ai
from pydantic_ai.tools import ToolDefinition

from bot.runtimes.api import attachments, failures
from bot.runtimes.api.history import History
from bot.runtimes.api.replay import Omission, messages_to_send
from bot.runtimes.mcp.names import is_mcp_name

Suspect = Omission | Literal["mcp"]

NOTICES: dict[Suspect, str] = {
    "mcp": "The provider refused the description of an MCP tool, so none was listed.",
    "results": "The provider refused a tool's result, so the model answered without it.",
}


class Suspects:
    """For one request. Each is left out alone before any two are, so none is blamed in vain."""

    def __init__(self) -> None:
        self.left_out: tuple[Suspect, ...] = ()
        self._known: list[Suspect] = []
        self._tried: set[tuple[Suspect, ...]] = set()
        self._reason = attachments.REFUSED

    @property
    def omissions(self) -> list[Omission]:
        return [each for each in self.left_out if each != "mcp"]

    def leaves_out(self, tool: ToolDefinition) -> bool:
        return "mcp" in self.left_out and is_mcp_name(tool.name)

    def try_next(self, error: Exception, history: History, tools: Sequence[ToolDefinition]) -> bool:
        """Choose what to leave out after this error. False if nothing is left to try."""
        # Servers refuse an image with any of 400, 404, 413 and 500.
        about_files = failures.is_too_large(error) or failures.mentions(error, "image input")
        if not (failures.is_rejection(error) or about_files):
            return False
        if failures.is_too_large(error):
            self._reason = "the request was too large"
        self._known += [new for new in _suspects(error, history, tools) if new not in self._known]
        for size in range(1, len(self._known) + 1):
            for chosen in combinations(self._known, size):
                if chosen not in self._tried:
                    self._tried.add(chosen)
                    self.left_out = chosen
                    return True
        return False

    def notices(self, history: History) -> list[str]:
        """What to tell people, once the request has worked."""
        return [NOTICES[each] for each in self.left_out if each in NOTICES] + [
            attachments.for_user(file.identifier, self._reason)
            for kind in self.left_out
            for file in attachments.files_in(history.unsaved)
            if _kind_of(file) == kind
        ]


def _suspects(error: Exception, history: History, tools: Sequence[ToolDefinition]) -> list[Suspect]:
    """What the request holds that this error may be about, the likeliest first."""
    sent = messages_to_send(history.messages, ())
    files = {_kind_of(file) for file in attachments.files_in(sent)}
    has_mcp = any(is_mcp_name(tool.name) for tool in tools)
    has_reasoning = any(isinstance(part, ai.ThinkingPart) for each in sent for part in each.parts)
    has_results = any(isinstance(part, ai.ToolReturnPart) for part in sent[-1].parts)
    about_reasoning = failures.mentions(error, "thinking", "reasoning", "signature", "encrypted")
    possible: dict[Suspect, bool] = {
        "mcp": has_mcp and failures.mentions(error, "schema", "function", "tools", "parameters"),
        "reasoning": has_reasoning and about_reasoning,
        # Results come before files that have been taken once already.
        "results": has_results and not any(attachments.files_in(sent[-1:])),
        # Far more servers take images than PDFs.
        "pdfs": "pdfs" in files,
        "images": "images" in files,
    }
    return [suspect for suspect, is_possible in possible.items() if is_possible]


def _kind_of(file: ai.BinaryContent) -> Omission:
    return "pdfs" if file.media_type == attachments.PDF else "images"
