"""Lets the agent pass over replies in a thread that were not meant for it.

The inbox marks such a message as `optional`. A run whose messages are all optional shows nothing
until it writes an answer or acts. Every other run leaves an answer, a reaction or a notice.
"""

from bot.kernel.feature import TurnFacts
from bot.kernel.roost import Roost
from bot.runs import remarks
from bot.runs.silence import NO_UPDATE, asks_for_silence, may_become_silence
from store import messages, reactions, runs
from store.engine.transaction import Transaction
from store.run_kinds import CHAT
from store.tables import Message, Run

NO_REPLY = "*Finished without a reply.*"
MAY_PASS = (
    "What follows does not mention you, and people may be talking to each other. If it is meant "
    f"for you, answer as usual. Otherwise answer only {NO_UPDATE}, and nothing is posted."
)


def offer_to_pass(roost: Roost, tx: Transaction, turn: TurnFacts) -> str:
    """The section of a turn's text that tells the model that it need not answer."""
    return MAY_PASS if turn.batch and all(message.optional for message in turn.batch) else ""


def may_pass(tx: Transaction, run: Run) -> bool:
    return run.kind == CHAT and all(message.optional for message in runs.messages(tx, run.id))


def is_in_sight(tx: Transaction, run: Run) -> bool:
    """Whether an active run must answer, or has begun to. Until then it has no `activity`."""
    return bool(run.activity) or run.state == "waiting" or not may_pass(tx, run)


def on_end(roost: Roost, tx: Transaction, run: Run, reply: Message | None) -> bool:
    """Take `NO_UPDATE` out of a chat's reply, and return whether anything is to be posted."""
    if not reply:
        return True
    if run.state != "completed":
        if may_become_silence(reply.text):
            reply.text = ""
            remarks.withdraw(run)
        return True
    if asks_for_silence(reply.text):
        before_marker = reply.text[: reply.text.rfind("ROOST")].rpartition("\n")[0]
        reply.text = "" if may_pass(tx, run) else before_marker.rstrip("`\n ")
    if run.postscripts and not reply.text.strip() and may_pass(tx, run):
        remarks.withdraw(run)
    if reply.text.strip() or run.postscripts:
        return True
    if may_pass(tx, run) or _has_reacted(tx, run):
        return False
    reply.text = NO_REPLY
    return True


def was_passed_over(tx: Transaction, message: Message) -> bool:
    """Whether a message reached the model, which chose not to answer it."""
    if not message.optional or not message.run_id:
        return False
    run = runs.get(tx, message.run_id)
    return run.state == "completed" and not (run.reply_id and messages.get(tx, run.reply_id).text)


def _has_reacted(tx: Transaction, run: Run) -> bool:
    """Whether the agent has put a reaction on each message that needs an answer."""
    asked = [message.id for message in runs.messages(tx, run.id) if not message.optional]
    standing = reactions.on_messages(tx, asked)
    return all(any(r.actor == reactions.AGENT for r in standing.get(id, ())) for id in asked)
