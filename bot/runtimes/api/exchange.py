"""One turn: ask the model, run the tools that it calls, and ask again until it has answered."""

from uuid import uuid4

from pydantic_ai import messages as ai
from pydantic_ai.direct import model_request_stream
from pydantic_ai.exceptions import AgentRunError, ModelContextWindowExceededError
from pydantic_ai.models import ModelRequestParameters
from pydantic_ai.tools import ToolDefinition

from bot.runtimes import protocol
from bot.runtimes.api.provider import Provider
from bot.runtimes.protocol import Host, Outcome, Prompt, RuntimeFailure, Turn


class Exchange:
    def __init__(self, provider: Provider, turn: Turn, host: Host) -> None:
        self._model = provider.model(turn.model or "")
        self._turn = turn
        self._host = host
        self._unread = [turn.prompt]
        self._open = True
        self._messages = [
            message
            for entry in turn.history
            for message in ai.ModelMessagesTypeAdapter.validate_json(entry)
        ]

    def steer(self, prompt: Prompt) -> bool:
        if self._open:
            self._unread.append(prompt)
        return self._open

    async def run(self) -> Outcome:
        await self._host.emit(protocol.Started())
        known = len(self._messages)
        try:
            while True:
                unread, self._unread = self._unread, []
                for prompt in unread:
                    files = [
                        ai.BinaryContent(a.data, media_type=a.media_type)
                        for a in prompt.attachments
                    ]
                    content = [prompt.text, *files] if files else prompt.text
                    self._messages.append(ai.ModelRequest([ai.UserPromptPart(content)]))
                response = await self._ask()
                if response.tool_calls:
                    results = [await self._call(call) for call in response.tool_calls]
                    self._messages += [response, ai.ModelRequest(results)]
                    continue
                self._messages.append(response)
                if not self._unread:
                    return Outcome(answer=response.text or "")
        except ModelContextWindowExceededError:
            raise protocol.Overflow("The conversation no longer fits the model's window.") from None
        except AgentRunError:
            raise RuntimeFailure("The model's provider failed. Try again.") from None
        finally:
            self._open = False
            entry = ai.ModelMessagesTypeAdapter.dump_json(self._messages[known:]).decode()
            await self._host.emit(protocol.Transcript(entry=entry))

    async def _ask(self) -> ai.ModelResponse:
        emit, item = self._host.emit, uuid4().hex
        parameters = ModelRequestParameters(
            function_tools=[
                ToolDefinition(
                    name=t.name, description=t.description, parameters_json_schema=t.parameters
                )
                for t in self._turn.tools
            ],
            instruction_parts=[ai.InstructionPart(self._turn.instructions)],
        )
        async with model_request_stream(
            self._model, self._messages, model_request_parameters=parameters
        ) as stream:
            async for event in stream:
                match event:
                    case (
                        ai.PartStartEvent(part=ai.TextPart(content=text))
                        | ai.PartDeltaEvent(delta=ai.TextPartDelta(content_delta=text))
                    ) if text:
                        await emit(protocol.Text(item=item, text=text))
                    case (
                        ai.PartStartEvent(part=ai.ThinkingPart(content=text))
                        | ai.PartDeltaEvent(delta=ai.ThinkingPartDelta(content_delta=text))
                    ) if text:
                        await emit(protocol.Reasoning(text=text))
        response = stream.get()
        read, written = response.usage.input_tokens, response.usage.output_tokens
        await emit(
            protocol.Usage(input_tokens=read, output_tokens=written, context_used=read + written)
        )
        return response

    async def _call(self, call: ai.ToolCallPart) -> ai.ToolReturnPart:
        id, name = call.tool_call_id, call.tool_name
        await self._host.emit(protocol.ToolStarted(id=id, name=name, input=call.args_as_json_str()))
        output = await self._host.call_tool(
            protocol.ToolCall(id=id, name=name, arguments=call.args_as_dict())
        )
        await self._host.emit(protocol.ToolFinished(id=id, output=output))
        return ai.ToolReturnPart(name, output, id)
