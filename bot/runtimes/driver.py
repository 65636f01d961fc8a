"""The interface to one process of a coding agent, and the turn that it is working on."""

import asyncio
import uuid
from abc import ABC, abstractmethod
from collections.abc import Coroutine, Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar, TypeVar

from bot.runtimes.permissions import Action, Bounds, permit
from bot.runtimes.processes import Process
from bot.runtimes.protocol import (
    Attachment,
    Host,
    ModelChoice,
    Notice,
    Question,
    RuntimeFailure,
    ToolCall,
    Turn,
)
from bot.runtimes.setup import Setup

T = TypeVar("T")

FOREVER_MS = 2**31 - 1
"""The longest time-out that JavaScript can hold: 24 days."""

ROOST_SERVER = "roost"
NO_ANSWER = "Nobody answered."
CONTEXT_FULL = "The session no longer fits the model's context window."


def missing_key(title: str, variable: str) -> RuntimeFailure:
    return RuntimeFailure(
        f"{title} has no API key. Add `{variable}=...` to the .env file beside Roost's config, "
        "then restart Roost."
    )


def server_failed(name: str) -> Notice:
    return Notice(text=f"The tool server {name} did not start.", lasting=True)


@dataclass(frozen=True)
class PreparedPrompt:
    """A prompt as a coding agent takes it: its attachments are saved, and named in its text."""

    text: str
    images: tuple[Attachment, ...] = ()


@dataclass
class ActiveTurn:
    """A turn in progress, with its requests to the host, which are cancelled when it ends."""

    turn: Turn
    host: Host
    bounds: Bounds
    host_names: dict[str, str]
    """The host's name for each of the turn's tools."""
    steering: asyncio.Lock = field(default_factory=asyncio.Lock)
    """Held to add a message and to end the turn, so that a steer is either read or refused."""
    _requests: set[asyncio.Task[Any]] = field(default_factory=set)
    _over: bool = False

    async def permit(self, action: Action) -> bool:
        return await self._request(permit(action, self.turn.mode, self.bounds, self.host.approve))

    async def call_tool(self, name: str, arguments: dict[str, Any]) -> str:
        call = ToolCall(
            id=uuid.uuid4().hex, name=self.host_names.get(name, name), arguments=arguments
        )
        return await self._request(self.host.call_tool(call))

    async def ask(self, text: str, options: Iterable[str]) -> str:
        question = Question(id=uuid.uuid4().hex, question=text, options=tuple(options))
        return await self._request(self.host.ask(question)) or NO_ANSWER

    async def end(self) -> None:
        self._over = True
        for request in self._requests:
            request.cancel()
        await asyncio.gather(*self._requests, return_exceptions=True)

    async def _request(self, request: Coroutine[Any, Any, T]) -> T:
        task = asyncio.create_task(request)
        self._requests.add(task)
        task.add_done_callback(self._requests.discard)
        if self._over:
            task.cancel()
        return await task


class Driver(ABC):
    """Drives one process of a coding agent, for one turn at a time.

    A `ConnectionError` from any method means that the process has died.
    """

    title: ClassVar[str]
    active: ActiveTurn
    """The current turn, or the last."""

    def __init__(self, setup: Setup, home: Path) -> None:
        self.setup = setup
        self.home = home
        self.process: Process | None = None
        self.native_id: str | None = None

    def can_take(self, active: ActiveTurn) -> bool:
        """Whether this idle process can take the turn without a restart."""
        varying = {"run_id", "native_id", "history", "prompt"}
        return (
            active.turn.native_id == self.native_id
            and active.bounds == self.active.bounds
            and active.turn.model_dump(exclude=varying)
            == self.active.turn.model_dump(exclude=varying)
        )

    @abstractmethod
    async def open(self) -> None:
        """Start the process if need be, load the turn's session and set `native_id`."""

    @abstractmethod
    async def send(self, message: PreparedPrompt) -> None:
        """Give the model the turn's first prompt."""

    @abstractmethod
    async def steer(self, message: PreparedPrompt) -> bool:
        """Add a prompt to the running turn. False if it came too late."""

    @abstractmethod
    async def follow(self) -> str:
        """Emit events until the model stops, and return its last message."""

    @abstractmethod
    async def continue_with_unread(self) -> bool:
        """Have the model read any steer that it missed. False if there is none."""

    @abstractmethod
    async def catalogue(self) -> list[ModelChoice]:
        """Start the process, with no turn, to list its models."""

    @abstractmethod
    async def close(self) -> None:
        """Interrupt any turn, and stop the process with all that it started."""

    def model_failure(self, status: int | None, detail: str = "") -> RuntimeFailure:
        """The failure to show for a provider's HTTP status. None means that it did not answer."""
        key = self.setup.api_key_env or "the variable that `api_key_env` names"
        match status:
            case 401 | 403:
                cause = f"The model provider refused {self.title}'s key. Check {key}."
            case 404:
                cause = "The model provider does not know this model. Check `model` and `base_url`."
            case 413:
                cause = "The request was too large for the model provider, or a proxy before it."
            case 429:
                cause = "The model provider's rate or usage limit was reached. Retry later."
            case None:
                cause = f"{self.title} got no answer from the model. Check `model` and `base_url`."
            case _:
                cause = f"The model provider answered {self.title} with HTTP {status}."
        return RuntimeFailure(cause, detail=detail)
