"""The tool that reacts to a message."""

from pydantic import Field

from bot.base.refusal import NOT_FOUND, Refusal
from bot.kernel.job import Job
from bot.kernel.posts import Mark, mark_on
from bot.kernel.roost import Roost
from bot.kernel.tools import Arguments, Result, tool
from bot.runs.prompt import message_number
from platforms.emoji import qualified
from store import conversations, messages, outbox, reactions
from store.engine.database import Transaction
from store.messages import PostKey
from store.run_kinds import AUTOMATION, CHAT, DELEGATION, TRIGGER
from store.tables import Delivery, Run

REACTION = "reaction"


class Reacting(Arguments):
    message_id: str
    emoji: str = Field(max_length=100)
    active: bool = True


@tool(Reacting, kinds=(CHAT, AUTOMATION, DELEGATION, TRIGGER), listed=True)
async def react_to_message(job: Job, reacting: Reacting) -> Result:
    """Put one emoji on a message, or take yours off with `active: false`."""
    if not (emoji := qualified(reacting.emoji.strip())):
        raise Refusal("Give exactly one emoji, such as 👍.")

    def react(tx: Transaction, run: Run) -> None:
        message = messages.find_within(tx, job.reach, message_number(reacting.message_id))
        part = message and messages.first_part(tx, message.id)
        if not message or not part:
            raise Refusal("There is no such message to react to.", NOT_FOUND)
        post = PostKey(part.platform, part.channel, part.native_id)
        reactions.set_reaction(tx, post, emoji, reactions.AGENT, active=reacting.active)
        where = conversations.get(tx, message.conversation_id)
        wanted = {"message": message.id, "emoji": emoji, "active": reacting.active}
        outbox.want(tx, where, REACTION, f"{message.id}:{emoji}", payload=wanted, lane=REACTION)

    await job.write(react)
    return {"emoji": emoji, "active": reacting.active}


def render_reaction(roost: Roost, tx: Transaction, delivery: Delivery) -> Mark | None:
    wanted = delivery.payload
    return mark_on(tx, wanted["message"], wanted["emoji"], wanted["active"])
