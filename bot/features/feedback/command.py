"""The `feedback` command: the figures first, then what people said, then the newest reactions."""

from bot.base.wording import excerpt, linked, literal, quoted
from bot.features.feedback import figures
from bot.kernel.agents import Agent
from bot.kernel.call import Call, answer, command
from bot.runs.prompt import reactor, speaker
from platforms.content import Response
from platforms.parts import shorten
from store import messages, reactions
from store.engine.transaction import Transaction
from store.features import feedback as stored
from store.reach import Reach
from store.tables import Message

REACTIONS_LISTED = 12
COMMENTS_LISTED = 5


@command("feedback", "Show 👍 and 👎 by week, and recent reactions")
def feedback(call: Call) -> Response:
    return answer(_report(call.tx, call))


def dashboard_section(call: Call) -> str:
    audiences = None if call.reach.has_note else call.reach.sources
    weeks = figures.by_week(call.tx, call.agent, audiences, weeks=2, only_with_votes=True)
    return _section("Feedback", weeks)


def _report(tx: Transaction, call: Call) -> str:
    agent = call.agent
    sees_home = call.reach.has_note
    where = "in all conversations" if sees_home else "here"
    weeks = figures.by_week(tx, agent, None if sees_home else call.reach.sources)
    parts = [_section(f"👍 and 👎 on {literal(agent.name)}'s answers {where}", weeks)]
    if sees_home and (changes := figures.around_changes(tx, agent)):
        parts += [_section("Around each change to its soul", changes), figures.CAVEAT]
    parts.append(_section("What was wrong", _comments(tx, agent, call.reach)))
    recent = [
        f"- {reaction.emoji} from {literal(reactor(reaction))} on {_heading(agent, message)}: "
        + excerpt(message.text)
        for reaction, message in reactions.feedback(
            tx, agent.id, call.reach.sources, REACTIONS_LISTED
        )
    ]
    if recent:
        parts.append(_section("Recent reactions", recent))
    else:
        parts.append("No reactions yet. React to an answer to give feedback.")
    return "\n\n".join(filter(None, parts))


def _section(heading: str, lines: list[str]) -> str:
    return "\n".join([f"**{heading}**", "", *lines]) if lines else ""


def _comments(tx: Transaction, agent: Agent, reach: Reach) -> list[str]:
    lines = []
    for comment in stored.readable_comments(tx, reach, COMMENTS_LISTED):
        message = messages.get(tx, comment.answer_id)
        who = literal(comment.person_name or comment.person)
        said = excerpt(comment.text, 300) or "(no comment)"
        if not comment.shared:
            lines.append(f"- {who} on {_heading(agent, message)}: {said}")
        else:
            exchange = literal(shorten(" ".join(comment.exchange.split()), 300))
            lines += [f"- {who} shared an exchange: {said}", f"  {quoted(exchange)}"]
    return lines


def _heading(agent: Agent, message: Message) -> str:
    when = f"{message.sent_at.astimezone(agent.zone):%F %H:%M}"
    return linked(f"{literal(speaker(agent, message))}, {when}", message.link)
