"""One turn: ask the model, run the tools that it calls, and ask again until it has answered."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from pydantic_ai import messages as ai

from bot.runtimes.api import attachments
from bot.runtimes.api.failures import Rejected
from bot.runtimes.api.history import Histories, History
from bot.runtimes.api.model_caller import ModelCaller
from bot.runtimes.api.providers.base import Provider
from bot.runtimes.api.toolbox import Toolbox
from bot.runtimes.permissions import PLAN_RULE
from bot.runtimes.protocol import Host, Notice, Outcome, Prompt, Started, Turn
from bot.runtimes.surrogates import mend_surrogates

if TYPE_CHECKING:
    from bot.runtimes.mcp.connection import Connection

CUT_SHORT = "(This answer was cut short.)"
NO_RESULT = "The turn was interrupted before this call gave a result. It may have taken effect."


class Exchanges:
    """Runs an agent's turns, and passes each steer to the turn that it is for."""

    def __init__(self, provider: Provider) -> None:
        self.provider = provider
        self._histories = Histories()
        self._running: dict[str, Exchange] = {}

    async def run(self, turn: Turn, host: Host, servers: Sequence["Connection"]) -> Outcome:
        toolbox = Toolbox(turn, host, servers)
        caller = ModelCaller(self.provider, turn, host, toolbox.definitions)
        exchange = Exchange(turn, host, self._histories.of(turn), caller, toolbox)
        self._running[turn.run_id] = exchange
        try:
            return await exchange.run()
        finally:
            del self._running[turn.run_id]

    def steer(self, run_id: str, prompt: Prompt) -> bool:
        return run_id in self._running and self._running[run_id].steer(prompt)


class Exchange:
    """The requests and tool calls of one turn."""

    def __init__(
        self, turn: Turn, host: Host, history: History, caller: ModelCaller, toolbox: Toolbox
    ) -> None:
        self._host = host
        self._history = history
        self._caller = caller
        self._toolbox = toolbox
        text = f"{PLAN_RULE}\n\n{turn.prompt.text}" if turn.mode == "plan" else turn.prompt.text
        self._unread = [turn.prompt.model_copy(update={"text": text})]
        self._open_calls: list[ai.ToolCallPart] = []
        self._takes_steers = True
        self._answered = False

    def steer(self, prompt: Prompt) -> bool:
        """Queue a prompt for the model's next request. False once the turn is ending."""
        if self._takes_steers:
            self._unread.append(prompt)
        return self._takes_steers

    async def run(self) -> Outcome:
        await self._host.emit(Started())
        try:
            answer = await self._converse()
        except BaseException as error:
            self._takes_steers = False
            # Leave a rejected prompt out of the history, where it would fail every later turn.
            if self._answered or not isinstance(error, Rejected):
                await self._save_interrupted()
            raise
        await self._history.save(self._host)
        return Outcome(answer=answer)

    async def _converse(self) -> str:
        while True:
            await self._read_prompts()
            response = await self._caller.ask(self._history)
            self._answered = True
            self._history.add(response)
            if not response.tool_calls and not self._unread:
                self._takes_steers = False
                return response.text or ""
            self._open_calls = response.tool_calls
            self._toolbox.check_allowance(self._open_calls)
            while self._open_calls:
                self._history.add_to_request(await self._toolbox.call(self._open_calls[0]))
                del self._open_calls[0]
            await self._history.save(self._host)

    async def _read_prompts(self) -> None:
        """Move the unread prompts into the history, and report any file that was left out."""
        content: list[ai.UserContent] = []
        notices: list[str] = []
        while self._unread:
            items, left_out = attachments.content_of(self._unread.pop(0))
            content += items
            notices += left_out
        if content:
            self._history.add_to_request(attachments.user_part(content))
        for notice in notices:
            await self._host.emit(Notice(text=notice, lasting=True))

    async def _save_interrupted(self) -> None:
        """Save the unfinished turn so that the next can follow it: every call gets a result."""
        for call in self._open_calls:
            self._history.add_to_request(
                ai.ToolReturnPart(call.tool_name, NO_RESULT, call.tool_call_id)
            )
        await self._read_prompts()
        text = f"{mend_surrogates(self._caller.partial)}\n\n{CUT_SHORT}".lstrip()
        self._history.add(ai.ModelResponse([ai.TextPart(text)]))
        await self._history.save(self._host)
