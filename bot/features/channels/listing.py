"""`channels`: shows an owner where an agent works, with a menu to remove a channel."""

from contextlib import suppress

from bot.base.wording import literal
from bot.kernel import dispatch
from bot.kernel.access.directory import can_see
from bot.kernel.call import Call, action, answer, command
from platforms.content import MAX_OPTIONS, Button, Later, Menu, Option, Post, Private, Response
from platforms.errors import Denied, Rejected
from platforms.ids import ChannelId
from platforms.registry import spec_of

REMOVE = "remove_channel"
MOST_MENUS = 2


@command("channels", "List the agent's channels, or remove one", secondary=True)
def channels(call: Call) -> Response:
    call.require_owner("list or change its channels")
    if call.public and call.conversation.setting != "dm":
        again = Button("Show me", action(dispatch.COMMAND_ACTION, "roost", "channels"), "primary")
        return answer("The list may name private channels, so it is shown to you alone.", again)
    return Later(lambda: _listing(call))


async def _listing(call: Call) -> Private:
    config = call.agent.config
    lines = []
    options = []
    for id in (*config.home, *config.listed_guest):
        name = await _label(call, id)
        role = "a home" if id in config.home else "answers mentions"
        lines.append(f"- {literal(name)}: {role}")
        options.append(Option(name, id))
    text = (
        f"**{literal(call.agent.name)}'s channels**\n\n"
        + ("\n".join(lines) or "It has none.")
        + "\n\nTo add one, mention the bot there."
    )
    starts = range(0, len(options), MAX_OPTIONS)[:MOST_MENUS]
    key = action(REMOVE, call.agent.id)
    menus = tuple(
        Menu(
            "Remove another" if at else "Remove a channel", key, (*options[at : at + MAX_OPTIONS],)
        )
        for at in starts
    )
    return Private(Post(text, menus=menus))


async def _label(call: Call, id: ChannelId) -> str:
    """A channel's name if the caller can see it, and else only its ID."""
    if id.platform == call.platform.name:
        with suppress(Denied, Rejected):
            if await can_see(call.roost, call.platform, id.native, call.caller.id.native):
                return f"#{await call.platform.name_of(id.native)}"
    return f"{spec_of(id.platform).title} channel {id.native}"
