"""A rule-based guide for trying Roost before a model is connected."""

import json
import re
from typing import Any
from uuid import uuid4

from bot.base.wording import literal
from bot.runtimes.protocol import (
    Abilities,
    Host,
    ModelChoice,
    Outcome,
    Prompt,
    Started,
    Text,
    ToolCall,
    ToolFinished,
    ToolStarted,
    Turn,
    Workspace,
)
from bot.runtimes.setup import Setup
from bot.runtimes.workspace import Folders

NO_MODEL = (
    "*No model is connected, so this is a scripted guide. To connect one, set `OPENAI_API_KEY` or "
    "`ANTHROPIC_API_KEY` and start Roost again, or run `roost init`.*"
)
THREADS = (
    "A thread is a side conversation with a history of its own. In the terminal, `/thread` opens "
    "one under my last answer and `/main` leaves it."
)
NOTE = (
    "We share a note that outlasts every conversation. Say “add milk to the note” and I will "
    "write in it. `!note show` shows it."
)
COMMANDS = "`!help` lists the commands, and they all work without a model."
TOUR = f"Hello! Here is what you can try:\n\n- {THREADS}\n- {NOTE}\n- {COMMANDS}"
TOPICS = {r"\bthread": THREADS, r"\b(note|to-?do)": NOTE, r"\bcommand": COMMANDS}

_HEADER = re.compile(r"^\[m\d+ · .*\]\n", re.MULTILINE)
_ADD = re.compile(
    r"\b(?:add|put|write)\s+(.{1,500}?)\s+(?:to|in|into|on)\s+(?:(?:the|my|our)\s+)?"
    r"(?:shared\s+)?notes?\b",
    re.IGNORECASE,
)


class DemoRuntime:
    abilities = Abilities()

    def __init__(self, setup: Setup) -> None:
        self._folders = Folders(setup)

    async def run(self, turn: Turn, host: Host) -> Outcome:
        await host.emit(Started())
        # Quoted context comes before the first header.
        messages = _HEADER.split(turn.prompt.text)[1:]
        replies = [await _reply(message, host) for message in messages] or [TOUR]
        answer = "\n\n".join([*dict.fromkeys(replies), NO_MODEL])
        await host.emit(Text(item=uuid4().hex, text=answer))
        return Outcome(answer=answer)

    async def steer(self, run_id: str, prompt: Prompt) -> bool:
        return False

    async def catalogue(self) -> list[ModelChoice]:
        return []

    async def read_file(self, workspace: Workspace, path: str, max_bytes: int) -> bytes:
        return await self._folders.read_file(workspace, path, max_bytes)

    async def close(self) -> None:
        pass


class _Refused(Exception):
    pass


async def _reply(message: str, host: Host) -> str:
    if wish := _ADD.search(" ".join(message.split())):
        item = wish[1].strip('"“”')
        try:
            await _add_to_note(item, host)
        except _Refused as refusal:
            return f"I could not add that to the note. {refusal}"
        return f"I added “{literal(item)}” to the note. `!note show` shows it."
    said = message.lower()
    return "\n\n".join(text for cue, text in TOPICS.items() if re.search(cue, said)) or TOUR


async def _add_to_note(item: str, host: Host) -> None:
    await _call(host, "roost_add_to_note", text=f"- {literal(item)}")


async def _call(host: Host, name: str, **arguments: Any) -> dict[str, Any]:
    id = uuid4().hex
    await host.emit(ToolStarted(id=id, name=name, input=json.dumps(arguments, ensure_ascii=False)))
    output = await host.call_tool(ToolCall(id=id, name=name, arguments=arguments))
    result: dict[str, Any] = json.loads(output)
    await host.emit(ToolFinished(id=id, output=output, failed="error" in result))
    if "error" in result:
        raise _Refused(result["message"])
    return result
