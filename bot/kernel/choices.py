"""The settings that a conversation's runs use: the config's, under those chosen in chat."""

from dataclasses import dataclass
from typing import cast

from bot.base.refusal import Refusal
from bot.base.wording import literal
from bot.kernel.agents import Agent
from bot.runtimes.protocol import Mode, Workspace
from store.tables import Conversation

CODING_RUNTIMES = ("codex", "claude", "opencode")
BEFORE_PLAN = "before_plan"
"""The key of the mode that an approved plan continues in."""
PLANNER = "planner"
"""The key of the person who chose plan mode, and so may end it."""


@dataclass(frozen=True)
class Choices:
    runtime: str
    model: str | None
    effort: str | None
    mode: Mode
    machine: str | None
    workspace: Workspace
    own_tools: bool


def choices_for(agent: Agent, conversation: Conversation, *, on_host: bool = False) -> Choices:
    """The settings that the conversation's next run uses.

    `on_host` ignores the worktree, and all that was chosen for a connected machine.
    """
    config = agent.config
    chosen = conversation.choices
    if on_host:
        chosen = {} if "machine" in chosen else {k: v for k, v in chosen.items() if k != "branch"}
    runtime = chosen.get("runtime", config.runtime)
    # The config's model and effort belong to its runtime, and its workdir to this machine.
    configured = runtime == config.runtime
    own_tools = conversation.scope != "guest" or config.guest_tools
    location = chosen if own_tools else {}
    machine = location.get("machine")
    workdir = str(config.workdir) if config.workdir and own_tools and not machine else None
    return Choices(
        runtime=runtime,
        model=chosen.get("model", config.model if configured else None),
        effort=chosen.get("effort", config.effort if configured else None),
        mode=cast(Mode, chosen.get("mode", config.mode)),
        machine=machine,
        workspace=Workspace(
            agent=agent.key,
            audience=conversation.audience,
            directory=location.get("workdir", workdir),
            branch=location.get("branch"),
            base=location.get("base"),
        ),
        own_tools=own_tools,
    )


def choose(conversation: Conversation, **changes: str | None) -> None:
    """Change settings in one conversation. None goes back to the config's setting."""
    merged = {**conversation.choices, **changes}
    conversation.choices = {key: value for key, value in merged.items() if value is not None}


def require_branch(name: str) -> None:
    from bot.runtimes.worktrees import check_branch

    try:
        check_branch(name)
    except ValueError as error:
        raise Refusal(literal(str(error))) from None


def mode_after_plan(agent: Agent, conversation: Conversation) -> Mode:
    """The mode before planning, unless another has been chosen since."""
    mode = choices_for(agent, conversation).mode
    if mode == "plan":
        mode = cast(Mode, conversation.choices.get(BEFORE_PLAN, "ask"))
    return mode


def choose_mode(agent: Agent, conversation: Conversation, mode: Mode, by: str = "") -> None:
    """Change the mode. Plan mode also records who chose it, and the mode to go back to."""
    planning = mode == "plan"
    choose(
        conversation,
        mode=None if mode == agent.config.mode else mode,
        **{
            BEFORE_PLAN: mode_after_plan(agent, conversation) if planning else None,
            PLANNER: by if planning else None,
        },
    )


def leave_plan_mode(agent: Agent, conversation: Conversation) -> Mode:
    mode = mode_after_plan(agent, conversation)
    choose_mode(agent, conversation, mode)
    return mode
