"""The command that lists recent reactions."""

from bot.base.wording import excerpt, linked, literal
from bot.kernel.call import Call, answer, command
from bot.runs.prompt import reactor, speaker
from platforms.content import Response
from store import reactions
from store.tables import Message

LISTED = 12


@command("feedback", "List recent reactions")
def feedback(call: Call) -> Response:
    lines = [
        f"- {reaction.emoji} from {literal(reactor(reaction))} on {_heading(call, message)}: "
        + excerpt(message.text)
        for reaction, message in reactions.feedback(call.tx, call.agent.id, call.audiences, LISTED)
    ]
    text = "\n".join(lines) or "No reactions yet. React to an answer to give feedback."
    return _recalled(call, "feedback", text)


def _recalled(call: Call, name: str, text: str) -> Response:
    if call.audiences != call.conversation.readable:
        text += f"\n\nThat leaves out the home channels. `/roost {name}` includes them."
    return answer(text)


def _heading(call: Call, message: Message) -> str:
    when = f"{message.sent_at.astimezone(call.agent.zone):%F %H:%M}"
    return linked(f"{literal(speaker(call.agent, message))}, {when}", message.link)
