"""Asking the model for one text, with no history and no tools, on any runtime."""

from collections.abc import Callable
from dataclasses import dataclass

from bot.kernel.job import Job
from bot.runtimes import protocol
from bot.runtimes.protocol import Prompt, Runtime, RuntimeFailure, Turn, Usage, Workspace
from store.engine.columns import new_id


@dataclass(frozen=True)
class PlainRequests:
    """Makes such requests of one model. It is the runtime's `Host`, and refuses everything."""

    runtime: Runtime
    workspace: Workspace
    """A coding runtime keeps a record of each request in this workspace's home."""
    model: str | None
    count: Callable[[Usage], None]
    """Is told of all tokens spent, also by a request that fails."""
    on_progress: Callable[[], None] = lambda: None

    @classmethod
    def within(cls, job: Job) -> "PlainRequests":
        """For a tool. The tokens count as its run's, and a slow answer does not time the run out.

        The tool still tells `job.saw` and `job.read_from` of whatever it has the model read.
        """
        turn = job.turn
        return cls(job.runtime, turn.workspace, turn.model, job.count_usage, job.show_progress)

    async def answer(self, instructions: str, text: str) -> str:
        """The model's answer. Raises `RuntimeFailure`, or `ContextFull` if the text is too long."""
        turn = Turn(
            run_id=new_id(),
            session_id=new_id(),
            instructions=instructions,
            prompt=Prompt(text=text),
            workspace=self.workspace,
            model=self.model,
            own_tools=False,
        )
        if answer := (await self.runtime.run(turn, self)).answer.strip():
            return answer
        raise RuntimeFailure("The model gave no answer.")

    async def emit(self, event: protocol.Event) -> None:
        if isinstance(event, Usage):
            self.count(event)
        if not isinstance(event, protocol.Notice):
            self.on_progress()

    async def call_tool(self, call: protocol.ToolCall) -> str:
        raise RuntimeFailure("The model called a tool where it had none.")

    async def approve(self, approval: protocol.Approval) -> bool:
        return False

    async def ask(self, question: protocol.Question) -> str | None:
        return None
