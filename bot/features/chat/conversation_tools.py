"""The tool that reacts to a message."""

from pydantic import Field

from bot.base.refusal import NOT_FOUND, Refusal
from bot.kernel.job import Job
from bot.kernel.posts import Mark, mark_on
from bot.kernel.roost import Roost
from bot.kernel.tools import Arguments, Result, tool
from bot.runs.prompt import message_number
from bot.runs.silence import NO_UPDATE
from platforms.emoji import meant
from store import conversations, messages, outbox, reactions, sessions
from store.engine.transaction import Transaction
from store.messages import PostKey
from store.run_kinds import AUTOMATION, CHAT, DELEGATION, TRIGGER
from store.tables import Delivery, Run

REACTION = "reaction"


class Reacting(Arguments):
    message_id: str
    emoji: str = Field(max_length=100)
    remove: bool = False


@tool(Reacting, kinds=(CHAT, AUTOMATION, DELEGATION, TRIGGER), listed=True)
async def react_to_message(job: Job, reacting: Reacting) -> Result:
    """React to a message with one emoji, such as 👍."""
    if not (emoji := meant(reacting.emoji)):
        raise Refusal("Give exactly one emoji, such as 👍.")
    active = not reacting.remove

    def react(tx: Transaction, run: Run) -> None:
        message = messages.find_within(tx, job.reach, message_number(reacting.message_id))
        part = message and messages.first_part(tx, message.id)
        if not (message and part and sessions.has_seen(tx, job.turn.session_id, message.id)):
            raise Refusal("You have read no such message. Copy the ID from its header.", NOT_FOUND)
        # The platform would refuse an unknown name only later, when nobody is there to be told.
        if active and emoji.startswith(":") and not reactions.is_in_use(tx, part.platform, emoji):
            raise Refusal(
                "No emoji is known by that name. Give the emoji itself, such as 👍. A custom one "
                "works once somebody has reacted with it.",
                NOT_FOUND,
            )
        post = PostKey(part.platform, part.channel, part.native_id)
        reactions.set_reaction(tx, post, emoji, reactions.AGENT, active=active)
        where = conversations.get(tx, message.conversation_id)
        wanted = {"message": message.id, "emoji": emoji, "active": active}
        outbox.want(tx, where, REACTION, f"{message.id}:{emoji}", payload=wanted, lane=REACTION)

    await job.write(react)
    if active and job.run.kind == CHAT:
        return {"added": emoji, "note": f"If that says it all, answer only {NO_UPDATE}."}
    return {"added" if active else "removed": emoji}


def render_reaction(roost: Roost, tx: Transaction, delivery: Delivery) -> Mark | None:
    wanted = delivery.payload
    return mark_on(tx, wanted["message"], wanted["emoji"], wanted["active"])
