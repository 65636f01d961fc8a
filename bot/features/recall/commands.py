"""`threads` and `search`."""

import re

from bot.base.refusal import Refusal
from bot.base.wording import counted, excerpt, linked, literal
from bot.features.recall import filters, sources
from bot.features.recall.filters import Filters
from bot.features.recall.sources import Location, around_match
from bot.kernel.call import Call, answer, command
from bot.kernel.searching import MAX_QUERY, best_passages
from bot.runs.prompt import speaker
from platforms.content import Later, Private, Response
from platforms.ids import PersonId
from store import conversations, messages, reactions, runs
from store.engine.transaction import Transaction
from store.features.knowledge import Excerpt
from store.features.memories import memory_id
from store.search import finding
from store.search.finding import Bounds, Hit, Ranking
from store.tables import Conversation

THREADS = 12
MESSAGES = 10
PASSAGES = 3
FACTS = 3
SHOWN = 200
"""How many characters of each result are shown."""
NOTHING = (
    "No message or document has any of those words. Try others, and narrow a search with "
    "`in:CHANNEL`, `from:NAME`, `since:DATE` or `until:DATE`."
)
NOTHING_THERE = "No message matches. Check the words, the name and the dates."
NEIGHBOURS = 2
"""How many messages are listed only for being next to a match. The best are often its answer."""


@command("threads", "List recent threads")
def threads(call: Call) -> Response:
    states: dict[str, str] = {}
    for run in runs.open_runs(call.tx, call.agent.id):
        if run.is_active or run.conversation_id not in states:
            states[run.conversation_id] = "waiting" if run.state == "parked" else run.state
    recent = conversations.recent_threads(call.tx, call.agent.id, call.reach.sources, THREADS)
    lines = [_thread(call, thread, states.get(thread.id)) for thread in recent]
    text = "\n".join(lines) or "No threads yet. Reply under any message to open one."
    return answer(text)


def _thread(call: Call, thread: Conversation, state: str | None) -> str:
    tx, root_id = call.tx, thread.parent_message_id
    root = messages.get(tx, root_id) if root_id else None
    first = finding.in_order(tx, Bounds(call.reach, thread), 2)
    replies = [message for message in first if message is not root]
    title = next((each.text for each in [root, *replies] if each and each.text), "A thread")
    link = next((each.link for each in [*replies, root] if each and each.link), "")
    count = messages.count(tx, thread.id)
    if root and root.text and root.conversation_id == thread.id:
        count -= 1
    facts = ", ".join(filter(None, [f"{count:,} {'reply' if count == 1 else 'replies'}", state]))
    return f"- {linked(excerpt(title, 60), link)}: {facts}"


@command(
    "search",
    "Search messages and documents, with in:, from: or since:",
    "text",
    required=True,
    everyday=True,
)
def search(call: Call) -> Response:
    if len(call.text) > MAX_QUERY:
        raise Refusal(f"Search for at most {MAX_QUERY} characters.")
    query, typed = filters.split_typed(_with_mentions_as_ids(call))
    bounds = Bounds(call.reach)

    # A command runs inside the one write transaction, which a long search must not hold.
    async def later() -> Private:
        try:
            text = await call.roost.db.read_long(_results, call, bounds, query, typed)
        except Refusal as refusal:
            return answer(literal(refusal.message))
        return answer(text)

    return Later(later)


def _with_mentions_as_ids(call: Call) -> str:
    """Write each person who is mentioned after `from:` as an ID, since a name may have spaces."""
    ids = (PersonId.of(call.conversation.platform, native) for native in call.mentioned)
    by_name = {messages.name_of(call.tx, id): id for id in ids}
    text = call.text
    for name in sorted(filter(None, by_name), key=len, reverse=True):
        text = re.sub(rf"(?i:from): ?@{re.escape(name)}(?!\w)", f"from:{by_name[name]}", text)
    return text


def _results(tx: Transaction, call: Call, bounds: Bounds, query: str, typed: Filters) -> str:
    bounds = filters.narrow(tx, call.agent, bounds, typed, call.caller.id)
    if query:
        ranking = finding.best(tx, bounds, query, MESSAGES)
    else:
        newest = finding.in_order(tx, bounds, MESSAGES, newest=True)
        ranking = Ranking([Hit(message, has_words=True) for message in newest])
    passages = best_passages(tx, call.roost, call.agent, bounds, query, PASSAGES)
    parts = []
    further = [hit for hit in ranking.hits if not hit.has_words][NEIGHBOURS:]
    if hits := [hit for hit in ranking.hits if hit not in further]:
        heading = f"The {'best' if query else 'newest'} {counted(len(hits), 'message')}:"
        parts.append("\n".join([heading, *_message_lines(tx, call, bounds, hits, query)]))
    if passages:
        parts.append("\n".join(["In documents:", *(_passage(tx, p, query) for p in passages)]))
    if facts := sources.best_facts(tx, bounds, query, FACTS):
        lines = (f"- `{memory_id(fact)}` {literal(fact.text)}" for fact in facts)
        parts.append("\n".join(["In memory:", *lines]))
    if ranking.is_partial:
        parts.append(sources.PARTIAL)
    return "\n\n".join(parts) or (NOTHING_THERE if bounds.is_narrowed else NOTHING)


def _message_lines(
    tx: Transaction, call: Call, bounds: Bounds, hits: list[Hit], query: str
) -> list[str]:
    found = [hit.message for hit in hits]
    standing = reactions.on_messages(tx, [message.id for message in found])
    locations = sources.locate(tx, bounds.reach, found)
    lines = []
    for message, has_words in hits:
        when = f"{message.sent_at.astimezone(call.agent.zone):%F %H:%M}"
        heading = linked(f"{literal(speaker(call.agent, message))}, {when}", message.link)
        heading += f" in {_where(locations[message.id], message.id)}"
        if not has_words:
            heading += ", next to a match"
        text = literal(around_match(message.text, query, SHOWN))
        emoji = "".join(reaction.emoji for reaction in standing.get(message.id, ()))
        lines.append(f"- {heading}: {text} {emoji}".rstrip())
    return lines


def _where(location: Location, message_id: int) -> str:
    if location.thread is None or location.quotes == message_id:
        return literal(location.channel)
    return f"{literal(location.channel)} › {excerpt(location.thread, 30)}"


def _passage(tx: Transaction, passage: Excerpt, query: str) -> str:
    source = literal(" › ".join(filter(None, [passage.name, passage.heading])))
    link = messages.get(tx, passage.message_id).link if passage.message_id else ""
    body = passage.text.partition("\n")[2] if passage.text.startswith("#") else passage.text
    return f"- {linked(source, link)}: {literal(around_match(body, query, SHOWN))}"
