"""Gets one answer from the model: streams it to the run, and retries where that can help."""

import asyncio
import logging
from collections.abc import Sequence
from contextlib import AsyncExitStack
from dataclasses import dataclass, field, replace
from typing import Protocol

from pydantic_ai import exceptions as errors
from pydantic_ai import messages as ai
from pydantic_ai.direct import model_request_stream
from pydantic_ai.models import Model, ModelRequestParameters
from pydantic_ai.settings import ModelSettings
from pydantic_ai.tools import ToolDefinition
from pydantic_core import to_json

from bot.runtimes.api import attachments, failures, written_calls
from bot.runtimes.api.answer_text import AnswerText
from bot.runtimes.api.history import History
from bot.runtimes.api.lazy_provider import LazyProvider
from bot.runtimes.api.providers.base import Provider, knows_thinking
from bot.runtimes.api.replay import OMITTED, messages_to_send, with_reasoning_field
from bot.runtimes.api.suspects import Suspects
from bot.runtimes.protocol import (
    Event,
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
TOLD_OF_EFFORT = "roost_told_of_effort"
"""The keys, in a response's metadata, that say that the session has had such a notice."""

MODEL_ERRORS = (errors.AgentRunError, errors.UserError)
ENDINGS = {
    "length": "The answer was cut off at the model's length limit.",
    "content_filter": "The provider's content filter stopped the answer.",
}
NO_TOOLS = "This model cannot call tools, so it answered without the note, memory or search."
NO_EFFORT = (
    "`effort` was not applied: this model does not take it, or its name does not say which model "
    "it is. Remove `effort`, or choose another `model`."
)


@dataclass
class _Changes:
    """How the request under way has been changed, after the provider refused it."""

    suspects: Suspects = field(default_factory=Suspects)
    notices: list[str] = field(default_factory=list)
    other_model: Model | None = None


class _Listener(Protocol):
    async def emit(self, event: Event) -> None: ...


@dataclass(frozen=True)
class _Aside:
    """Passes on the tokens that a request spends, and not how full its own context is."""

    host: _Listener

    async def emit(self, event: Event) -> None:
        if isinstance(event, Usage):
            unknown = {"context_used": None, "context_kept": None}
            await self.host.emit(event.model_copy(update=unknown))


class ModelCaller:
    """Makes the model requests of one turn."""

    def __init__(
        self,
        provider: Provider,
        fallback: LazyProvider | None,
        files: attachments.Files,
        turn: Turn,
        host: _Listener,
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
        self._changes = _Changes()
        self._answer = AnswerText()
        self._use(provider, turn.model, turn.effort)

    @property
    def partial(self) -> str:
        """The text that has been shown of the answer under way."""
        return mend_surrogates(self._answer.shown)

    @property
    def limit(self) -> int | None:
        """The most tokens that a request may have. None if the turn has no budget."""
        budget = self._turn.context_budget
        return budget and min(budget, self._model.context_window or budget)

    @property
    def preamble_size(self) -> int:
        """The length of the instructions and tools, which open every request."""
        schemas = to_json([[t.description, t.parameters_json_schema] for t in self._tools])
        return len(self._turn.instructions) + len(schemas)

    async def ask_aside(self, instructions: str, text: str) -> str:
        """Get one text with no history or tools. The run sees nothing of it but its tokens."""
        changes = {"instructions": instructions, "model": self._name, "effort": None}
        turn, host = self._turn.model_copy(update=changes), _Aside(self._host)
        caller = ModelCaller(self._provider, None, self._files, turn, host, ())
        response = await caller.ask(History([ai.ModelRequest([ai.UserPromptPart(text)])]))
        return response.text or ""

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
                if self._change_request(error, history):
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
        self._has_dropped_effort = False
        self._tools = [tool for tool in self._all_tools if not provider.has_refused(tool)]
        if effort:
            self._settings()  # Refuses an unknown effort.

    @property
    def _model(self) -> Model:
        return self._changes.other_model or self._provider.model(self._name)

    async def _stream(self, history: History) -> ai.ModelResponse:
        """Make one request, and emit its text and reasoning as they arrive."""
        model, provider, suspects = self._model, self._provider, self._changes.suspects
        self._answer = AnswerText(
            may_be_raw=provider.is_chat_completions(model),
            expects_reasoning=self._name in provider.reason_in_content,
        )
        messages = messages_to_send(history.sent, suspects.omissions)
        if self._name in provider.want_reasoning_back:
            messages = with_reasoning_field(messages, model.system)
        request = model_request_stream(
            model,
            await self._files.with_data(messages),
            model_settings=self._settings(),
            model_request_parameters=ModelRequestParameters(
                function_tools=[tool for tool in self._tools if not suspects.leaves_out(tool)],
                instruction_parts=[ai.InstructionPart(self._turn.instructions)],
            ),
            instrument=False,
        )
        async with AsyncExitStack() as stack:
            try:
                # A stream opens once its first event has come.
                async with asyncio.timeout(provider.first_byte_seconds(self._effort)):
                    stream = await stack.enter_async_context(request)
            except TimeoutError:
                raise failures.Silence(self._name, "No answer began in time.") from None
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
        suspects = self._changes.suspects
        await self._report_usage(response, history)
        parts = await self._parts_of(response, history)
        self._provider.remember(self._name, self._model, filter(suspects.leaves_out, self._tools))
        self._tools = [tool for tool in self._tools if not suspects.leaves_out(tool)]

        metadata = dict(response.metadata or {})
        notices = [*self._changes.notices, *suspects.notices(history)]
        notices.append(ENDINGS.get(response.finish_reason or "", ""))
        if suspects.omissions:
            metadata[OMITTED] = suspects.omissions
        once_in_a_session = {
            TOLD_OF_CUT: self._notice_of_cut_prompt(response, history),
            TOLD_OF_EFFORT: NO_EFFORT if self._ignores_effort() else None,
        }
        for key, notice in once_in_a_session.items():
            if notice and not any(key in (each.metadata or {}) for each in history.messages):
                metadata[key] = True
                notices.append(notice)
        if self._first_failure:
            notices.append(f"{self._turn.model} was unavailable, so {self._name} answered.")
        for text in filter(None, notices):
            await self._host.emit(Notice(text=text, lasting=True))
        self._changes = _Changes()
        self._answer = AnswerText()
        return replace(response, parts=[_mended(part) for part in parts], metadata=metadata or None)

    async def _parts_of(
        self, response: ai.ModelResponse, history: History
    ) -> Sequence[ai.ModelResponsePart]:
        """The response's parts, with reasoning out of its text and written calls made real."""
        answer = self._answer
        if response.finish_reason == "length":
            answer.cut_off()
        if answer.had_lone_tag:
            self._provider.reason_in_content.add(self._name)
        elif answer.text:
            self._provider.reason_in_content.discard(self._name)
        at = answer.call_at
        is_written = at is not None and not response.tool_calls
        calls = written_calls.calls_in(answer.text[at:], history.messages) if is_written else []
        if calls and not self._tools:
            raise RuntimeFailure(written_calls.UNUSABLE)
        text = answer.text[:at] if calls else answer.text
        if event := answer.show(text):
            await self._host.emit(event)
        if not (calls or answer.had_reasoning):
            return response.parts
        thoughts = [part for part in response.parts if isinstance(part, ai.ThinkingPart)]
        return [*thoughts, ai.TextPart(text), *response.tool_calls, *calls]

    def _change_request(self, error: Exception, history: History) -> bool:
        """Change one thing that the provider may have objected to. False if there is none."""
        provider, name = self._provider, self._name
        if other := provider.other_model(self._model, error):
            self._changes.other_model = other
        elif provider.asks_for_summaries and failures.mentions(error, "reasoning summar"):
            provider.asks_for_summaries = False
        elif self._tools and failures.mentions(error, "not support tool", "support tool use"):
            self._tools = []
            self._changes.notices.append(NO_TOOLS)
        elif name not in provider.want_reasoning_back and failures.misses_reasoning(error):
            provider.want_reasoning_back.add(name)
        elif self._effort and failures.refuses_effort(error):
            self._effort = None
            self._has_dropped_effort = True
        else:
            return self._changes.suspects.try_next(error, history, self._tools)
        return True

    def _settings(self) -> ModelSettings:
        settings = self._provider.settings(self._model, self._effort, self._turn.session_id)
        if most := self._provider.setup.max_output_tokens:
            settings["max_tokens"] = most
        return settings

    def _ignores_effort(self) -> bool:
        """Whether an effort was chosen that the model did not get."""
        is_sent = self._effort and self._settings().get("thinking")
        is_lost = is_sent and not knows_thinking(self._model)
        return self._has_dropped_effort or bool(is_lost)

    async def _move_to_fallback(self, error: Exception) -> bool:
        """Use the fallback for the rest of the turn. False if there is none left to try."""
        settings = self._provider.setup.fallback
        if not (self._fallback and settings):
            return False
        self._first_failure = failures.explain(error, self._provider.setup, self._name)
        await self._host.emit(Notice(text=f"{self._name} is unavailable. Trying {settings.model}."))
        self._changes = _Changes()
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
        """Say that the server has silently dropped part of the prompt."""
        read = response.usage.input_tokens
        if not self._provider.is_chat_completions(self._model) or read < SMALLEST_WINDOW:
            return None
        if history.characters + self.preamble_size <= read * CUT_CHARACTERS_PER_TOKEN:
            return None
        return (
            f"The model's server read only {read:,} tokens of a longer prompt, so the model missed "
            "part of it. Give it a larger window: for Ollama, set OLLAMA_CONTEXT_LENGTH."
        )

    async def _report_usage(self, response: ai.ModelResponse, history: History) -> None:
        """Emit the response's token counts, or an estimate from the length of the text.

        Some servers report no tokens, or only those left after silently cutting the history.
        """
        usage = response.usage
        at_least = history.characters // MAX_CHARACTERS_PER_TOKEN
        read = usage.input_tokens or at_least
        written = usage.output_tokens or len(self._answer.text) // MAX_CHARACTERS_PER_TOKEN
        used = max(read, at_least) + written
        await self._host.emit(
            Usage(
                input_tokens=read,
                cached_tokens=usage.cache_read_tokens,
                cache_write_tokens=usage.cache_write_tokens,
                output_tokens=written,
                context_used=used,
                context_kept=history.tokens_kept(used),
                has_folded=bool(history.cut.folded),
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
