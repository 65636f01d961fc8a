"""What a command needs to be of any use. Help and the slash menus leave out one that lacks it."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from bot.base.wording import literal
from bot.kernel.choices import choices_for
from platforms.registry import spec_of

if TYPE_CHECKING:
    from bot.config import Config
    from bot.kernel.call import Call


@dataclass(frozen=True)
class Need:
    is_met: Callable[[Call], bool]
    otherwise: str
    """A sentence for someone who lacks it, in which `{agent}` is the agent's name."""
    refuses: bool = False
    """Whether typing the command is refused too. If not, its handler still does what it can."""
    is_set_up: Callable[[Config], bool] = lambda config: True
    """Whether this config has a use for it, for a menu that is the same for everyone."""

    def why_not(self, call: Call) -> str | None:
        if self.is_met(call):
            return None
        return self.otherwise.replace("{agent}", literal(call.agent.name))


def owner(to_do: str, *, refuses: bool = True) -> Need:
    return Need(
        lambda call: call.caller.owner, f"Only an owner of {{agent}} can {to_do}.", refuses=refuses
    )


def own_tools(what: str) -> Need:
    """For what an agent leaves behind in a guest channel, such as its files."""
    return Need(
        lambda call: choices_for(call.agent, call.conversation).own_tools,
        f"{{agent}} is a guest here, without {what}. An owner can set `guest_tools`.",
        refuses=True,
    )


SERVER = Need(
    lambda call: call.roost.config.server is not None,
    "Roost has no HTTP server to connect to. An owner can add `[server]` to its config.",
    is_set_up=lambda config: config.server is not None,
)
TEAM_CHAT = Need(
    lambda call: not spec_of(call.conversation.platform).is_local,
    "It is for a team's chat, and has no use in the terminal.",
)
