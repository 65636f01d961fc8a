"""The instructions and tools that open each of a session's requests.

They never change within a session: a provider's cache depends on that, and Claude refuses old
thinking under new instructions. What has changed since is told in the next turn's text.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from difflib import SequenceMatcher

from bot.base.wording import counted
from bot.kernel.choices import CODING_RUNTIMES
from bot.kernel.tools import FIND_TOOLS, PREFIX, USE_TOOL, AnyTool, Situation
from bot.runtimes.protocol import ToolSpec
from store import sessions
from store.engine.transaction import Transaction
from store.tables import Session

MCP_PREFIX = "mcp__"
# It has the form of a message's header, which is escaped wherever people's text imitates it.
CHANGE_HEADER = "[m0 · Roost · Your instructions have changed]"
CHANGE_RULE = "Changes to these instructions come at the top of a turn, as message m0."


@dataclass(frozen=True)
class Preamble:
    instructions: str
    """As the session first had them."""
    tools: tuple[ToolSpec, ...]
    current_instructions: str
    change: str
    """What to tell the session, to bring it to the current instructions. Often empty."""


def preamble_for(
    tx: Transaction,
    session: Session,
    situation: Situation,
    instructions: str,
    tools: Sequence[AnyTool],
) -> Preamble:
    """What the session is sent. Its first turn fixes that, from these instructions and tools."""
    stored = sessions.sent_tools(tx, session) if session.turns else []
    listed = [ToolSpec.model_validate(spec) for spec in stored]
    if not listed:
        listed = _choose_listed(situation, tools)
        sessions.record_sent_tools(tx, session, [spec.model_dump(mode="json") for spec in listed])

    sections = [instructions, _name_unlisted(tools, listed)]
    if not session.archived_at:
        sections.append(CHANGE_RULE)
    current = "\n\n".join(filter(None, sections))
    if session.archived_at:  # It lasts for this one run.
        return Preamble(current, tuple(listed), current, "")
    if session.instructions is None or not session.turns:
        sessions.fix_instructions(session, current)
    first = session.instructions or current
    change = describe_change(session.told_instructions or first, current)
    return Preamble(first, tuple(listed), current, change)


def describe_change(old: str, new: str) -> str:
    """The lines that have gone and come, each group under the heading that it falls beneath."""
    if old == new:
        return ""
    before = [line for line in old.splitlines() if line.strip()]
    after = [line for line in new.splitlines() if line.strip()]
    parts = []
    for tag, old_start, old_end, start, end in SequenceMatcher(None, before, after).get_opcodes():
        if tag == "equal":
            continue
        gone, added = before[old_start:old_end], after[start:end]
        heading = next((line for line in reversed(after[:start]) if line.startswith("#")), None)
        is_section = (added or gone)[0].startswith("#")
        where = f" under “{heading.lstrip('# ')}”" if heading and not is_section else ""
        if gone:
            parts += [f"No longer holds{where}:", *(f"    {line}" for line in gone)]
        if added:
            parts += [f"Holds from now on{where}:", *(f"    {line}" for line in added)]
    return "\n".join([CHANGE_HEADER, *parts]) if parts else ""


def _choose_listed(situation: Situation, tools: Sequence[AnyTool]) -> list[ToolSpec]:
    """The everyday tools, or all of them where the rest could not be called by name."""
    if not any(tool.name == USE_TOOL for tool in tools):
        return [tool.spec for tool in tools]
    # A coding runtime itself refuses a call of a tool that it was not given.
    lists_all_own = situation.choices.runtime in CODING_RUNTIMES
    return [
        tool.spec
        for tool in tools
        if tool.is_listed(situation) or (lists_all_own and tool.name.startswith(PREFIX))
    ]


def _name_unlisted(tools: Sequence[AnyTool], listed: Sequence[ToolSpec]) -> str:
    in_view = {spec.name for spec in listed}
    unlisted = [tool for tool in tools if tool.name not in in_view]
    names = [_short_form(tool) for tool in unlisted if not tool.name.startswith(MCP_PREFIX)]
    servers = Counter(t.name.split("__")[1] for t in unlisted if t.name.startswith(MCP_PREFIX))
    names += [f"{counted(count, 'tool')} of {server}" for server, count in servers.items()]
    if not names:
        return ""
    return f"# Other tools ({FIND_TOOLS} explains, {USE_TOOL} calls)\n{', '.join(names)}"


def _short_form(tool: AnyTool) -> str:
    """A tool's name. With two arguments at most, those too, so that it need not be looked up."""
    name, schema = tool.name.removeprefix(PREFIX), tool.spec.parameters
    takes = [each + "?" * (each not in schema.get("required", ())) for each in schema["properties"]]
    return f"{name}({','.join(takes)})" if len(takes) <= 2 else name
