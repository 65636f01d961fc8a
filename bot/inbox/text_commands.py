"""Runs a command that was typed as a message, and posts its answer in place."""

from dataclasses import dataclass
from datetime import timedelta

from bot.base.refusal import FORBIDDEN, Refusal
from bot.inbox.refusals import RefuseAuthor, refuse_once
from bot.kernel import dispatch, posts
from bot.kernel.access import editors
from bot.kernel.call import Call
from bot.runs import fairness
from platforms.content import Later, Post, Private
from store import tallies

SLOW_COMMAND_PATIENCE = timedelta(minutes=2)
CUT_OFF = (
    "That command was cut off before it answered. It may have taken effect, so check before you "
    "send it again."
)
COMMANDS_A_MINUTE = 6
"""For a member who has a share. Each text command makes the bot post where everyone reads."""


@dataclass(frozen=True)
class FinishCommand:
    """Await a text command's slow answer, and put it in the delivery that waits for it."""

    later: Later
    delivery_id: int


def run(call: Call, group: str, name: str, typed_in: str) -> RefuseAuthor | FinishCommand | None:
    tx, caller = call.tx, call.caller
    if fairness.has_shares(call.agent) and not caller.among(editors.people(call.agent)):
        sent = tallies.count(tx, caller.id, "commands", tx.now + timedelta(minutes=1))
        if sent > COMMANDS_A_MINUTE:
            reason = "That is too many commands. Wait a minute, or use slash commands."
            return refuse_once(tx, caller.id, reason)
    try:
        response = editors.run_or_ask(call, command=(group, name))
    except Refusal as refusal:
        if refusal.code == FORBIDDEN:
            return RefuseAuthor(refusal.message)
        response = dispatch.refused(refusal)
    if isinstance(response, Private):
        delivery = posts.show(tx, call.conversation, response.post)
        delivery.payload = delivery.payload | {posts.ANSWERS: typed_in}
    elif isinstance(response, Later):
        # This is what gets posted if the process dies before the real answer replaces it.
        cut_off = Post(CUT_OFF)
        delivery = posts.show_later(tx, call.conversation, cut_off, SLOW_COMMAND_PATIENCE)
        delivery.payload = delivery.payload | {posts.ANSWERS: typed_in}
        return FinishCommand(response, delivery.id)
    return None
