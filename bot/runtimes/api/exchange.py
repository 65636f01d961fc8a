"""One turn: ask the model, run the tools that it calls, and ask again until it has answered."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from pydantic_ai import messages as ai

from bot.runtimes.api import attachments
from bot.runtimes.api.asking import Asker
from bot.runtimes.api.failures import Rejected
from bot.runtimes.api.history import Histories, History
from bot.runtimes.api.provider import Provider
from bot.runtimes.api.toolbox import Toolbox
from bot.runtimes.permissions import PLAN_RULE
from bot.runtimes.protocol import Host, Notice, Outcome, Prompt, Started, Turn

if TYPE_CHECKING:
    from bot.runtimes.api.connection import Connection

CUT_SHORT = "(This answer was cut short.)"
NO_RESULT = "The turn was interrupted before this call gave a result. It may have taken effect."


class Exchanges:
    """An agent's turns under way."""

    def __init__(self, provider: Provider) -> None:
        self.provider = provider
        self._histories = Histories()
        self._running: dict[str, Exchange] = {}

    async def run(self, turn: Turn, host: Host, servers: Sequence["Connection"]) -> Outcome:
        toolbox = Toolbox(turn, host, servers)
        asker = Asker(self.provider, turn, host, toolbox.definitions)
        exchange = Exchange(turn, host, self._histories.of(turn), asker, toolbox)
        self._running[turn.run_id] = exchange
        try:
            return await exchange.run()
        finally:
            del self._running[turn.run_id]

    def steer(self, run_id: str, prompt: Prompt) -> bool:
        return run_id in self._running and self._running[run_id].steer(prompt)


class Exchange:
    def __init__(
        self, turn: Turn, host: Host, history: History, asker: Asker, toolbox: Toolbox
    ) -> None:
        self._host = host
        self._history = history
        self._asker = asker
        self._toolbox = toolbox
        text = f"{PLAN_RULE}\n\n{turn.prompt.text}" if turn.mode == "plan" else turn.prompt.text
        self._unread = [turn.prompt.model_copy(update={"text": text})]
        self._open_calls: list[ai.ToolCallPart] = []
        self._listening = True
        self._answered = False

    def steer(self, prompt: Prompt) -> bool:
        if self._listening:
            self._unread.append(prompt)
        return self._listening

    async def run(self) -> Outcome:
        await self._host.emit(Started())
        try:
            answer = await self._converse()
        except BaseException as error:
            self._listening = False
            # Kept in the history, a prompt that the provider rejects would fail every later turn.
            if self._answered or not isinstance(error, Rejected):
                await self._break_off()
            raise
        await self._history.save(self._host)
        return Outcome(answer=answer)

    async def _converse(self) -> str:
        while True:
            await self._read()
            response = await self._asker.ask(self._history)
            self._answered = True
            self._history.add(response)
            if not response.tool_calls and not self._unread:
                self._listening = False
                return response.text or ""
            self._open_calls = response.tool_calls
            self._toolbox.check_allowance(self._open_calls)
            while self._open_calls:
                self._history.tell(await self._toolbox.call(self._open_calls[0]))
                del self._open_calls[0]
            await self._history.save(self._host)

    async def _read(self) -> None:
        unread, self._unread = self._unread, []
        read = [attachments.content_of(prompt) for prompt in unread]
        if read:
            self._history.tell(attachments.said([item for content, _ in read for item in content]))
        for _, notices in read:
            for notice in notices:
                await self._host.emit(Notice(text=notice, lasting=True))

    async def _break_off(self) -> None:
        """Leave a history that the next turn can go on from."""
        for call in self._open_calls:
            self._history.tell(ai.ToolReturnPart(call.tool_name, NO_RESULT, call.tool_call_id))
        await self._read()
        text = f"{self._asker.partial}\n\n{CUT_SHORT}".lstrip()
        self._history.add(ai.ModelResponse([ai.TextPart(text)]))
        await self._history.save(self._host)
