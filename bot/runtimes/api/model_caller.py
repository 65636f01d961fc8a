"""Gets one answer from the model: streams it to the run, and retries where that can help."""

import asyncio
import logging
from collections.abc import Sequence
from dataclasses import replace
from uuid import uuid4

from pydantic_ai import exceptions as errors
from pydantic_ai import messages as ai
from pydantic_ai.direct import model_request_stream
from pydantic_ai.models import ModelRequestParameters
from pydantic_ai.tools import ToolDefinition

from bot.runtimes.api import attachments, failures
from bot.runtimes.api.history import History
from bot.runtimes.api.providers.base import Provider
from bot.runtimes.protocol import (
    Host,
    Notice,
    Progress,
    Reasoning,
    RuntimeFailure,
    Text,
    Turn,
    Usage,
)
from bot.runtimes.surrogates import mend_surrogates

log = logging.getLogger(__name__)

MAX_CHARACTERS_PER_TOKEN = 5
ENDINGS = {
    "length": "The answer was cut off at the model's length limit.",
    "content_filter": "The provider's content filter stopped the answer.",
}
NO_TOOLS = "This model cannot call tools, so it answered without the note, memory or search."


class ModelCaller:
    """Makes the model requests of one turn."""

    def __init__(
        self, provider: Provider, turn: Turn, host: Host, tools: Sequence[ToolDefinition]
    ) -> None:
        if not turn.model:
            raise RuntimeFailure("No model is chosen. Set `model` for this agent.")
        self._provider = provider
        self._model = provider.model(turn.model)
        self._settings = provider.settings(turn)
        self._turn = turn
        self._host = host
        self._parameters = ModelRequestParameters(
            function_tools=list(tools), instruction_parts=[ai.InstructionPart(turn.instructions)]
        )
        self._dropped: list[str] = []
        """Notices about what was left out of the request under way."""
        self.partial = ""
        """The text of the answer under way."""

    async def ask(self, history: History) -> ai.ModelResponse:
        """Get the model's next response, or raise `RuntimeFailure`.

        Once text has been shown, a failed request is not retried.
        """
        failed = 0
        while True:
            try:
                response = await self._stream(history)
                break
            except (errors.AgentRunError, errors.UserError) as error:
                status = getattr(error, "status_code", None)
                log.warning(
                    "Run %s: %s, status %s", self._turn.run_id, type(error).__name__, status
                )
                if not self.partial and self._drop_unsupported(error, history):
                    continue
                if self.partial or not (retry := failures.retry(error, failed)):
                    name = self._model.model_name
                    raise failures.explain(error, self._provider.setup, name) from None
            seconds, notice = retry
            failed += 1
            await self._host.emit(Notice(text=notice))
            await asyncio.sleep(seconds)

        await self._report_usage(response, history)
        notices = [*self._dropped, ENDINGS.get(response.finish_reason or "")]
        self._dropped.clear()
        for text in filter(None, notices):
            await self._host.emit(Notice(text=text, lasting=True))
        self.partial = ""
        return response

    async def _stream(self, history: History) -> ai.ModelResponse:
        """Make one request, and emit its text and reasoning as they arrive."""
        emit = self._host.emit
        item = uuid4().hex
        async with model_request_stream(
            self._model,
            history.messages,
            model_settings=self._settings,
            model_request_parameters=self._parameters,
            instrument=False,
        ) as stream:
            try:
                async for event in stream:
                    match event:
                        case (
                            ai.PartStartEvent(part=ai.TextPart(content=text))
                            | ai.PartDeltaEvent(delta=ai.TextPartDelta(content_delta=text))
                        ) if text:
                            self.partial += text
                            await emit(Text(item=item, text=text))
                        case (
                            ai.PartStartEvent(part=ai.ThinkingPart(content=thought))
                            | ai.PartDeltaEvent(delta=ai.ThinkingPartDelta(content_delta=thought))
                        ) if thought:
                            await emit(Reasoning(text=thought))
                        case ai.PartDeltaEvent(delta=ai.ToolCallPartDelta(args_delta=str(more))):
                            await emit(Progress(characters=len(more)))
                        case ai.PartDeltaEvent():
                            await emit(Progress())
            except (errors.AgentRunError, asyncio.CancelledError):
                await self._report_usage(stream.get(), history)
                raise
        response = stream.get()
        return replace(response, parts=[_mended(part) for part in response.parts])

    def _drop_unsupported(self, error: Exception, history: History) -> bool:
        """Leave out one thing that the provider may have objected to. False if there is none."""
        if self._settings.get("thinking_summary") and failures.mentions(error, "reasoning summar"):
            self._provider.asks_for_summaries = False
            self._settings = self._provider.settings(self._turn)
            return True
        if self._parameters.function_tools and failures.mentions(error, "not support tools"):
            self._parameters = replace(self._parameters, function_tools=[])
            self._dropped.append(NO_TOOLS)
            return True
        # Servers refuse an image with any of 400, 404 and 500.
        if not (failures.is_rejection(error) or failures.mentions(error, "image input")):
            return False
        sent = {file.media_type for file in attachments.files_in(history.messages)}
        if not sent:
            return False
        # Drop PDFs first: far more servers take images.
        kinds = [attachments.PDF] if attachments.PDF in sent else attachments.IMAGES
        self._dropped += [
            attachments.for_user(file.identifier, attachments.REFUSED)
            for file in attachments.files_in(history.unsaved)
            if file.media_type in kinds
        ]
        history.messages[:] = [attachments.without(kinds, each) for each in history.messages]
        return True

    async def _report_usage(self, response: ai.ModelResponse, history: History) -> None:
        """Emit the response's token counts, or an estimate from the length of the text.

        Some servers report no tokens, or only those left after silently cutting the history.
        """
        at_least = history.characters // MAX_CHARACTERS_PER_TOKEN
        read = response.usage.input_tokens or at_least
        written = response.usage.output_tokens or len(self.partial) // MAX_CHARACTERS_PER_TOKEN
        await self._host.emit(
            Usage(
                input_tokens=read,
                output_tokens=written,
                context_used=max(read, at_least) + written,
                context_window=self._model.context_window,
            )
        )


def _mended(part: ai.ModelResponsePart) -> ai.ModelResponsePart:
    """A finished part without halves of surrogate pairs, which could not be saved or sent."""
    match part:
        case ai.TextPart() | ai.ThinkingPart():
            return replace(part, content=mend_surrogates(part.content))
        case ai.ToolCallPart(args=str(arguments)):
            return replace(part, args=mend_surrogates(arguments))
    return part
