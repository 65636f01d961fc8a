"""Commands that look back: threads, search and feedback."""

from bot.base.refusal import Refusal
from bot.base.wording import counted, excerpt, linked, literal
from bot.features.chat.conversation_tools import MAX_QUERY, around_match
from bot.kernel.call import Call, answer, command
from bot.runs.prompt import reactor, speaker
from platforms.content import Response
from store import conversations, messages, reactions, runs
from store.tables import Conversation, Message

LISTED = 12


@command("threads", "List recent threads")
def threads(call: Call) -> Response:
    states: dict[str, str] = {}
    for run in runs.open_runs(call.tx, call.agent.id):
        if run.is_active or run.conversation_id not in states:
            states[run.conversation_id] = run.state
    recent = conversations.recent_threads(call.tx, call.agent.id, call.audiences, LISTED)
    lines = [_thread(call, thread, states.get(thread.id)) for thread in recent]
    text = "\n".join(lines) or "No threads yet. Reply under any message to open one."
    return _recalled(call, "threads", text)


def _thread(call: Call, thread: Conversation, state: str | None) -> str:
    tx, root_id = call.tx, thread.parent_message_id
    root = messages.get(tx, root_id) if root_id else None
    first = messages.page(tx, thread.agent_id, call.audiences, limit=2, conversation_id=thread.id)
    replies = [message for message in first if message is not root]
    title = next((each.text for each in [root, *replies] if each and each.text), "A thread")
    link = next((each.link for each in [*replies, root] if each and each.link), "")
    count = messages.count(tx, thread.id) - (root in first)
    facts = ", ".join(filter(None, [f"{count:,} {'reply' if count == 1 else 'replies'}", state]))
    return f"- {linked(excerpt(title, 60), link)}: {facts}"


@command("search", "Search what has been said", "text", required=True)
def search(call: Call) -> Response:
    if len(call.text) > MAX_QUERY:
        raise Refusal(f"Search for at most {MAX_QUERY} characters.")
    found = messages.page(
        call.tx, call.agent.id, call.audiences, limit=LISTED, query=call.text, newest=True
    )
    if not found:
        return _recalled(call, "search", "No message has all of those words.")
    standing = reactions.on_messages(call.tx, [message.id for message in found])
    lines = [
        f"- {_heading(call, message)}: {literal(around_match(message.text, call.text, 200))} "
        + "".join(reaction.emoji for reaction in standing.get(message.id, ()))
        for message in found
    ]
    text = "\n".join([f"The newest {counted(len(found), 'result')}:", *lines])
    return _recalled(call, "search", text)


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
