"""One turn: ask the model, run the tools that it calls, and ask again until it has answered."""

from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING

from pydantic_ai import messages as ai

from bot.runtimes.api import attachments
from bot.runtimes.api.compaction import Compactor, room_for_prompts
from bot.runtimes.api.failures import Rejected
from bot.runtimes.api.history import CUT_SHORT, Histories, History
from bot.runtimes.api.lazy_provider import LazyProvider
from bot.runtimes.api.model_caller import ModelCaller
from bot.runtimes.api.replay import OMITTED
from bot.runtimes.api.toolbox import Toolbox
from bot.runtimes.permissions import PLAN_RULE
from bot.runtimes.protocol import Host, Notice, Outcome, Prompt, Started, Turn
from bot.runtimes.workspace import Folders

if TYPE_CHECKING:
    from bot.runtimes.mcp.connection import Connection


class Exchanges:
    """Runs an agent's turns, and passes each steer to the turn that it is for."""

    def __init__(
        self, folders: Folders, provider: LazyProvider, fallback: LazyProvider | None
    ) -> None:
        self._folders = folders
        self._provider = provider
        self._fallback = fallback
        self._histories = Histories()
        self._running: dict[str, Exchange] = {}

    async def run(self, turn: Turn, host: Host, servers: Sequence["Connection"]) -> Outcome:
        toolbox = Toolbox(turn, host, servers)
        folder = partial(self._folders.session_files, turn.workspace, turn.session_id)
        files = attachments.Files(folder)
        provider = await self._provider.get()
        caller = ModelCaller(provider, self._fallback, files, turn, host, toolbox.definitions)
        exchange = Exchange(turn, host, self._histories.of(turn), caller, toolbox, files)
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
        self,
        turn: Turn,
        host: Host,
        history: History,
        caller: ModelCaller,
        toolbox: Toolbox,
        files: attachments.Files,
    ) -> None:
        self._turn = turn
        self._host = host
        self._history = history
        self._caller = caller
        self._toolbox = toolbox
        self._files = files
        self._compactor = Compactor(history, host, caller.ask_aside)
        text = f"{PLAN_RULE}\n\n{turn.prompt.text}" if turn.mode == "plan" else turn.prompt.text
        self._unread = [turn.prompt.model_copy(update={"text": text})]
        if turn.resume_from is not None:
            self._unread = [turn.prompt] if turn.prompt.text else []
        self._takes_steers = True

    def steer(self, prompt: Prompt) -> bool:
        """Queue a prompt for the model's next request. False once the turn is ending."""
        if self._takes_steers:
            self._unread.append(prompt)
        return self._takes_steers

    async def run(self) -> Outcome:
        await self._host.emit(Started())
        try:
            await self._find_place()
            answer = await self._converse()
        except BaseException as error:
            self._takes_steers = False
            if isinstance(error, Rejected):
                await self._save_rejected()
            else:
                await self._save_interrupted()
            raise
        finally:
            await self._compactor.close()
        await self._history.save(self._host)
        return Outcome(answer=answer)

    async def _find_place(self) -> None:
        """Close the turn with which the history ends, unless it is the one that goes on."""
        turn, history = self._turn, self._history
        if turn.resume_from == len(turn.history):
            return
        history.close_turn(is_pending=turn.has_pending_call)
        await history.save(self._host)
        if turn.resume_from is not None:
            history.take_up(turn.history[: turn.resume_from])

    async def _converse(self) -> str:
        while True:
            if (answer := self._history.answer) and not self._unread:
                self._takes_steers = False
                return answer.text or ""
            await self._make_calls()
            await self._read_prompts()
            await self._compactor.fit(self._caller.limit, self._caller.preamble_size)
            response = await self._caller.ask(self._history)
            self._history.add(response)

    async def _make_calls(self) -> None:
        """Make the open calls, with all that came before each one saved."""
        history = self._history
        self._toolbox.check_allowance(history.open_calls)
        while calls := history.open_calls:
            await history.save(self._host)
            history.add_to_request(await self._toolbox.call(calls[0]))
            await history.save(self._host)

    async def _read_prompts(self) -> None:
        """Move the unread prompts into the history, and report any file that was left out."""
        if not (prompts := list(self._unread)):
            return
        room = room_for_prompts(self._caller.limit, self._caller.preamble_size)
        content = await self._files.content_of(prompts, room)
        del self._unread[: len(prompts)]
        self._history.add_to_request(attachments.user_part(content.items))
        for notice in content.notices:
            await self._host.emit(Notice(text=notice, lasting=True))

    async def _save_interrupted(self) -> None:
        """Save the unfinished turn as it stands, and then apart from that what closes it."""
        await self._read_prompts()
        await self._history.save(self._host)
        self._history.close_turn(self._caller.partial)
        await self._history.save(self._host, closes=True)

    async def _save_rejected(self) -> None:
        """Leave out what the provider has just refused, which would fail every later turn."""
        history = self._history
        history.discard_unsaved()
        if history.messages and isinstance(history.messages[-1], ai.ModelRequest):
            history.add(ai.ModelResponse([ai.TextPart(CUT_SHORT)], metadata={OMITTED: ["results"]}))
            await history.save(self._host)
