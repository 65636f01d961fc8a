"""Decides whether a run goes on in its conversation's session, and which tools that is sent."""

import json
from collections.abc import Sequence
from hashlib import blake2b
from typing import Any

from bot.kernel.choices import CODING_RUNTIMES, Choices
from bot.runtimes.protocol import ToolSpec
from store import sessions
from store.database import Transaction
from store.tables import Conversation, Session


def choose_session(
    tx: Transaction,
    conversation: Conversation,
    choices: Choices,
    tools: Sequence[ToolSpec],
    *,
    fresh: bool,
) -> Session:
    """The conversation's live session if it still fits, or else a new one."""
    workspace = choices.workspace
    must_match: dict[str, Any] = {
        "runtime": choices.runtime,
        "machine": choices.machine,
        "directory": f"{workspace.directory or ''}:{workspace.branch or ''}",
        "audience": conversation.audience,
        "own_tools": choices.own_tools,
    }
    toolset = _digest([_signature(tool) for tool in sorted(tools, key=lambda tool: tool.name)])
    if not fresh and (live := sessions.live(tx, conversation.id)):
        fits = all(getattr(live, name) == value for name, value in must_match.items())
        # A coding runtime keeps its own sessions, and may fix their tools when they begin.
        if fits and (live.toolset == toolset or choices.runtime not in CODING_RUNTIMES):
            live.model = choices.model
            live.toolset = toolset
            return live
        sessions.archive(tx, live)
    session = Session(
        conversation_id=conversation.id,
        model=choices.model,
        toolset=toolset,
        archived_at=tx.now if fresh else None,
        **must_match,
    )
    return sessions.add(tx, session)


def tools_to_send(tx: Transaction, session: Session, tools: Sequence[ToolSpec]) -> list[ToolSpec]:
    """Give the tools in the words and order in which the session has had them, and store that.

    A provider's cache needs them unchanged. A new tool, or one with other arguments, goes last.
    """
    offered = {_signature(tool): tool for tool in tools}
    sent = [ToolSpec.model_validate(spec) for spec in sessions.sent_tools(tx, session)]
    kept = {signature: tool for tool in sent if (signature := _signature(tool)) in offered}
    added = [tool for signature, tool in offered.items() if signature not in kept]
    sending = [*kept.values(), *added]
    if sending != sent:
        specs = [tool.model_dump(mode="json") for tool in sending]
        sessions.record_sent_tools(tx, session, _digest(specs), specs)
    return sending


def _signature(tool: ToolSpec) -> str:
    """A tool's name and arguments, without any of the words that describe them."""
    return json.dumps([tool.name, _without_descriptions(tool.parameters)], sort_keys=True)


def _without_descriptions(schema: Any) -> Any:
    if isinstance(schema, list):
        return [_without_descriptions(each) for each in schema]
    if not isinstance(schema, dict):
        return schema
    # An argument that is itself named "description" has a schema as its value, and stays.
    return {
        key: _without_descriptions(value)
        for key, value in schema.items()
        if not (key == "description" and isinstance(value, str))
    }


def _digest(value: object) -> str:
    return blake2b(json.dumps(value).encode(), digest_size=16).hexdigest()
