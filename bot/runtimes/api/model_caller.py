"""Gets one answer from the model: streams it to the run, and retries where that can help."""

import asyncio
import json
import logging
from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from pydantic_ai import exceptions as errors
from pydantic_ai import messages as ai
from pydantic_ai.direct import model_request_stream
from pydantic_ai.models import Model, ModelRequestParameters
from pydantic_ai.tools import ToolDefinition

from bot.runtimes.api import attachments, failures
from bot.runtimes.api.answer_text import AnswerText
from bot.runtimes.api.history import History
from bot.runtimes.api.lazy_provider import LazyProvider
from bot.runtimes.api.providers.base import Provider
from bot.runtimes.api.replay import OMITTED, Omission, messages_to_send
from bot.runtimes.mcp.names import is_mcp_name
from bot.runtimes.protocol import (
    Host,
    Notice,
    Progress,
    Reasoning,
    RuntimeFailure,
    Turn,
    Usage,
)
from bot.runtimes.surrogates import mend_surrogates

log = logging.getLogger(__name__)

MAX_CHARACTERS_PER_TOKEN = 5
"""In ordinary text. It gives a low estimate of the tokens, for a server that reports none."""
CUT_CHARACTERS_PER_TOKEN = 7
SMALLEST_WINDOW = 1_000
"""A server that reports at least this many tokens, but too few for the text, has cut the prompt."""
TOLD_OF_CUT = "roost_told_of_cut"
"""The key, in a response's metadata, that says that the session has had its notice of that."""

MODEL_ERRORS = (errors.AgentRunError, errors.UserError)
ENDINGS = {
    "length": "The answer was cut off at the model's length limit.",
    "content_filter": "The provider's content filter stopped the answer.",
}
NO_TOOLS = "This model cannot call tools, so it answered without the note, memory or search."
NO_MCP_TOOLS = "The provider refused the description of an MCP tool, so none was listed."
NO_RESULTS = "The provider refused a tool's result, so the model answered without it."


@dataclass
class _LeftOut:
    """What has been left out of the request under way, after the provider refused it."""

    omissions: list[Omission] = field(default_factory=list)
    notices: list[str] = field(default_factory=list)
    other_model: Model | None = None
    refused_tools: list[ToolDefinition] = field(default_factory=list)


class ModelCaller:
    """Makes the model requests of one turn."""

    def __init__(
        self,
        provider: Provider,
        fallback: LazyProvider | None,
        files: attachments.Files,
        turn: Turn,
        host: Host,
        tools: Sequence[ToolDefinition],
    ) -> None:
        if not turn.model:
            raise RuntimeFailure("No model is chosen. Set `model` for this agent.")
        self._fallback = fallback
        self._files = files
        self._turn = turn
        self._host = host
        self._all_tools = tools
        self._first_failure: RuntimeFailure | None = None
        """Why the turn has moved to the fallback, if it has."""
        self._left_out = _LeftOut()
        self._answer = AnswerText(may_hold_reasoning=False, expects_reasoning=False)
        self._use(provider, turn.model, turn.effort)

    @property
    def partial(self) -> str:
        """The text that has been shown of the answer under way."""
        return mend_surrogates(self._answer.shown)

    async def ask(self, history: History) -> ai.ModelResponse:
        """Get the model's next response, or raise `RuntimeFailure`.

        Once text has been shown, a failed request is not retried.
        """
        failed = 0
        while True:
            expected: tuple[type[Exception], ...] = (*MODEL_ERRORS, *self._provider.sdk_errors)
            try:
                response = await self._stream(history)
                return await self._accept(response, history)
            except expected as error:
                status = getattr(error, "status_code", None)
                name = type(error).__name__
                log.warning("Run %s: %s, status %s", self._turn.run_id, name, status)
                if self.partial.strip():
                    raise self._failure(error) from None
                if self._drop_unsupported(error, history):
                    continue
                if failures.is_outage(error) and await self._move_to_fallback(error):
                    continue
                if not (retry := failures.retry(error, failed)):
                    raise self._failure(error) from None
            seconds, notice = retry
            failed += 1
            await self._host.emit(Notice(text=notice))
            await asyncio.sleep(seconds)

    def _use(self, provider: Provider, name: str, effort: str | None) -> None:
        self._provider = provider
        self._name = name
        self._effort = effort
        self._tools = [tool for tool in self._all_tools if not provider.has_refused(tool)]
        provider.settings(self._model, effort, self._turn.session_id)  # Refuses an unknown effort.

    @property
    def _model(self) -> Model:
        return self._left_out.other_model or self._provider.model(self._name)

    async def _stream(self, history: History) -> ai.ModelResponse:
        """Make one request, and emit its text and reasoning as they arrive."""
        model = self._model
        self._answer = AnswerText(
            may_hold_reasoning=self._provider.is_chat_completions(model),
            expects_reasoning=self._name in self._provider.reason_in_content,
        )
        messages = messages_to_send(history.messages, self._left_out.omissions)
        async with model_request_stream(
            model,
            await self._files.with_data(messages),
            model_settings=self._provider.settings(model, self._effort, self._turn.session_id),
            model_request_parameters=ModelRequestParameters(
                function_tools=self._tools,
                instruction_parts=[ai.InstructionPart(self._turn.instructions)],
            ),
            instrument=False,
        ) as stream:
            try:
                async for event in stream:
                    await self._report(event)
                response = stream.get()
                _require_an_ending(response)
            except (errors.AgentRunError, asyncio.CancelledError):
                await self._report_usage(stream.get(), history)
                raise
        return response

    async def _report(self, event: ai.ModelResponseStreamEvent) -> None:
        match event:
            case (
                ai.PartStartEvent(part=ai.TextPart(content=text))
                | ai.PartDeltaEvent(delta=ai.TextPartDelta(content_delta=text))
            ) if text:
                await self._host.emit(self._answer.add(text))
            case (
                ai.PartStartEvent(part=ai.ThinkingPart(content=thought))
                | ai.PartDeltaEvent(delta=ai.ThinkingPartDelta(content_delta=thought))
            ) if thought:
                self._answer.reasoning_came_apart()
                await self._host.emit(Reasoning(text=thought))
            case ai.PartDeltaEvent(delta=ai.ToolCallPartDelta(args_delta=str(more))):
                await self._host.emit(Progress(characters=len(more)))
            case ai.PartDeltaEvent():
                await self._host.emit(Progress())

    async def _accept(self, response: ai.ModelResponse, history: History) -> ai.ModelResponse:
        """Report on a whole response, remember what made it work, and ready it for the history."""
        answer, left_out = self._answer, self._left_out
        parts = list(response.parts)
        if answer.had_reasoning:
            self._provider.reason_in_content.add(self._name)
            others = [part for part in parts if not isinstance(part, ai.TextPart)]
            parts = [ai.TextPart(answer.text.lstrip()), *others]
        elif answer.is_held_back:
            self._provider.reason_in_content.discard(self._name)
            await self._host.emit(answer.stop_watching())
        await self._report_usage(response, history)
        self._provider.remember(self._name, self._model, left_out.refused_tools)

        metadata = dict(response.metadata or {})
        notices = [*left_out.notices, ENDINGS.get(response.finish_reason or "")]
        if left_out.omissions:
            metadata[OMITTED] = left_out.omissions
        if cut := self._notice_of_cut_prompt(response, history):
            metadata[TOLD_OF_CUT] = True
            notices.append(cut)
        if self._first_failure:
            notices.append(f"{self._turn.model} was unavailable, so {self._name} answered.")
        for text in filter(None, notices):
            await self._host.emit(Notice(text=text, lasting=True))
        self._left_out = _LeftOut()
        self._answer = AnswerText(may_hold_reasoning=False, expects_reasoning=False)
        return replace(response, parts=[_mended(part) for part in parts], metadata=metadata or None)

    def _drop_unsupported(self, error: Exception, history: History) -> bool:
        """Leave out one thing that the provider may have objected to. False if there is none."""
        left_out = self._left_out
        if other := self._provider.other_model(self._model, error):
            left_out.other_model = other
            return True
        if self._provider.asks_for_summaries and failures.mentions(error, "reasoning summar"):
            self._provider.asks_for_summaries = False
            return True
        if self._tools and failures.mentions(error, "not support tool", "support tool use"):
            self._tools = []
            left_out.notices.append(NO_TOOLS)
            return True
        # Servers refuse an image with any of 400, 404, 413 and 500.
        about_files = failures.is_too_large(error) or failures.mentions(error, "image input")
        if not (failures.is_rejection(error) or about_files):
            return False
        mcp_tools = [tool for tool in self._tools if is_mcp_name(tool.name)]
        if mcp_tools and failures.mentions(error, "schema", "function", "tools", "parameters"):
            self._tools = [tool for tool in self._tools if tool not in mcp_tools]
            left_out.refused_tools = mcp_tools
            left_out.notices.append(NO_MCP_TOOLS)
            return True
        return self._omit_from_history(error, history)

    def _omit_from_history(self, error: Exception, history: History) -> bool:
        left_out = self._left_out
        sent = messages_to_send(history.messages, left_out.omissions)
        has_reasoning = any(isinstance(p, ai.ThinkingPart) for each in sent for p in each.parts)
        if has_reasoning and failures.mentions(error, "thinking", "signature", "encrypted"):
            left_out.omissions.append("reasoning")
            return True
        # Tool results come first: the files before them have been taken once already.
        has_results = any(isinstance(part, ai.ToolReturnPart) for part in sent[-1].parts)
        has_new_files = any(attachments.files_in(sent[-1:]))
        if has_results and not has_new_files and "results" not in left_out.omissions:
            left_out.omissions.append("results")
            left_out.notices.append(NO_RESULTS)
            return True
        kinds = {file.media_type == attachments.PDF for file in attachments.files_in(sent)}
        if not kinds:
            return False
        # Drop PDFs first: far more servers take images.
        drops_pdfs = True in kinds
        left_out.omissions.append("pdfs" if drops_pdfs else "images")
        reason = (
            "the request was too large" if failures.is_too_large(error) else attachments.REFUSED
        )
        left_out.notices += [
            attachments.for_user(file.identifier, reason)
            for file in attachments.files_in(history.unsaved)
            if (file.media_type == attachments.PDF) == drops_pdfs
        ]
        return True

    async def _move_to_fallback(self, error: Exception) -> bool:
        """Use the fallback for the rest of the turn. False if there is none left to try."""
        settings = self._provider.setup.fallback
        if not (self._fallback and settings):
            return False
        self._first_failure = failures.explain(error, self._provider.setup, self._name)
        await self._host.emit(Notice(text=f"{self._name} is unavailable. Trying {settings.model}."))
        self._left_out = _LeftOut()
        self._use(await self._fallback.get(), settings.model, settings.effort)
        return True

    def _failure(self, error: Exception) -> RuntimeFailure:
        failure = failures.explain(error, self._provider.setup, self._name)
        if not (first := self._first_failure):
            return failure
        return type(failure)(
            f"{self._turn.model} was unavailable, and its fallback {self._name} failed. {failure}",
            detail=f"{self._turn.model}: {first.detail}\n{self._name}: {failure.detail}",
        )

    def _notice_of_cut_prompt(self, response: ai.ModelResponse, history: History) -> str | None:
        """Once in a session, say that the server has silently dropped part of the prompt."""
        read = response.usage.input_tokens
        if not self._provider.is_chat_completions(self._model) or read < SMALLEST_WINDOW:
            return None
        if self._characters_sent(history) <= read * CUT_CHARACTERS_PER_TOKEN:
            return None
        if any(TOLD_OF_CUT in (message.metadata or {}) for message in history.messages):
            return None
        return (
            f"The model's server read only {read:,} tokens of a longer prompt, so the model missed "
            "part of it. Give it a larger window: for Ollama, set OLLAMA_CONTEXT_LENGTH."
        )

    def _characters_sent(self, history: History) -> int:
        schemas = json.dumps([[t.description, t.parameters_json_schema] for t in self._tools])
        return history.characters + len(self._turn.instructions) + len(schemas)

    async def _report_usage(self, response: ai.ModelResponse, history: History) -> None:
        """Emit the response's token counts, or an estimate from the length of the text.

        Some servers report no tokens, or only those left after silently cutting the history.
        """
        usage = response.usage
        at_least = history.characters // MAX_CHARACTERS_PER_TOKEN
        read = usage.input_tokens or at_least
        written = usage.output_tokens or len(self._answer.text) // MAX_CHARACTERS_PER_TOKEN
        await self._host.emit(
            Usage(
                input_tokens=read,
                cached_tokens=usage.cache_read_tokens,
                cache_write_tokens=usage.cache_write_tokens,
                output_tokens=written,
                context_used=max(read, at_least) + written,
                context_window=self._model.context_window,
                provider=self._provider.setup.provider,
                model=self._name,
            )
        )


def _require_an_ending(response: ai.ModelResponse) -> None:
    """Raise if the stream closed without the provider saying that the answer was over."""
    has_reason = response.finish_reason or "finish_reason" in (response.provider_details or {})
    if not has_reason:
        name = response.model_name or ""
        raise errors.ModelConnectionError(name, "The stream ended early.", phase="read")


def _mended(part: ai.ModelResponsePart) -> ai.ModelResponsePart:
    """A finished part without halves of surrogate pairs, which could not be saved or sent."""
    match part:
        case ai.TextPart() | ai.ThinkingPart():
            return replace(part, content=mend_surrogates(part.content))
        case ai.ToolCallPart(args=str(arguments)):
            return replace(part, args=mend_surrogates(arguments))
    return part
