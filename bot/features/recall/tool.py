"""`roost_read_conversations`: the agent searches, or reads a thread or a stretch of time."""

from collections.abc import Sequence

from pydantic import Field

from bot.base.numbers import typed_number
from bot.base.refusal import NOT_FOUND, Refusal
from bot.features.recall import catching_up, filters, reading, sources
from bot.features.recall.filters import Filters
from bot.features.recall.reading import Stretch
from bot.features.recall.sources import around_match
from bot.kernel.job import Job
from bot.kernel.searching import MAX_QUERY, best_passages
from bot.kernel.tools import Arguments, Result, tool
from bot.runs.prompt import message_id, message_number, reactor, speaker
from platforms.parts import shorten
from store import conversations, messages, reactions
from store.engine.transaction import Transaction
from store.features.knowledge import Excerpt
from store.features.memories import memory_id
from store.search import finding, later_word
from store.search.finding import Bounds, Hit
from store.tables import Conversation, Message, Run

FEW = 12
"""How many messages a search gives by default."""
MOST = 200
PASSAGES = 4
FACTS = 8
MAX_MATCH = 1_500
PER_MESSAGE = 300
"""Roughly what a message's author, link and the like add to its text."""
CUT = "A message marked `cut` can be read whole with roost_read_file, by its ID."
NEARBY = "One marked `nearby` lacks your words, and only stands by a match."
LATER = "`later` is what was said afterwards, perhaps on the same subject. It may overrule a hit."
MAX_LATER = 300
ONLY_MESSAGES = "A filter leaves out facts, the note and the team's documents. Search without."


class Reading(Arguments):
    conversation_id: str | None = None
    query: str | None = None
    channel: str | None = None
    author: str | None = None
    since: str | None = None
    until: str | None = None
    limit: int | None = Field(None, ge=1, le=MOST)
    after: str | None = None
    newest: bool = False
    before: str | None = None
    missed: bool = False


@tool(Reading, listed=True)
async def read_conversations(job: Job, asked: Reading) -> Result | str:
    """Search messages, files and facts for any word of `query`; add synonyms. Without it, read a
    thread (`conversationId`) or dates, `after` or `before` a message ID, or `newest` first. "What
    did I miss?" is `missed`, with `since` if they say."""
    if len(asked.query or "") > MAX_QUERY:
        raise Refusal(f"`query` can have at most {MAX_QUERY} characters.")
    query = (asked.query or "").strip()
    after, before = (message_number(id) if id else None for id in (asked.after, asked.before))
    stretch = Stretch(asked.limit, after, before, asked.newest, asked.missed)
    bounds = await job.roost.db.read_long(_bounds, job, asked, query)
    if not query:
        return await reading.read(job, bounds, stretch)
    seen: set[int] = set()
    result = await job.roost.db.read_long(_search, job, bounds, stretch, query, seen)
    facts = await job.roost.db.read_long(sources.best_facts, bounds, query, FACTS)
    if facts:
        result["facts"] = [f"[{memory_id(fact)}] {fact.text}" for fact in facts]

    def record(tx: Transaction, run: Run) -> None:
        job.saw(tx, seen)
        job.read_from(tx, [fact.audience for fact in facts])

    await job.write(record)
    return result


def _search(
    tx: Transaction, job: Job, bounds: Bounds, stretch: Stretch, query: str, seen: set[int]
) -> Result:
    """Build a search's result, and add to `seen` every message that it quotes."""
    if stretch.missed:
        bounds, _ = catching_up.absence(tx, job, bounds)
    limit = stretch.limit or FEW
    notes = [reading.LABEL]
    passages: list[Excerpt] = []
    found: Sequence[Message]
    is_ranked = not (stretch.after or stretch.before or stretch.newest)
    if is_ranked:
        ranking = finding.best(tx, bounds, query, limit + 1)
        found = [hit.message for hit in ranking.hits]
        passages = best_passages(tx, job.roost, job.agent, bounds, query, PASSAGES)
        if ranking.is_partial:
            notes.append(sources.PARTIAL)
        if bounds.is_narrowed:
            notes.append(ONLY_MESSAGES)
    else:
        after, before, newest = stretch.after, stretch.before, stretch.newest
        found = finding.in_order(
            tx, bounds, limit + 1, query=query, after=after, before=before, newest=newest
        )
    shown = _messages(tx, job, bounds, found[:limit], query, seen)
    if is_ranked:
        notes += _relate(tx, job, bounds, ranking.hits[: len(shown)], shown, seen)
    if any(each.get("cut") for each in shown):
        notes.append(CUT)
    if len(found) > len(shown) and not is_ranked:
        argument = "before" if stretch.newest else "after"
        notes.append(reading.READ_ON.format(argument=argument, id=shown[-1]["messageId"]))
    result: Result = {"note": " ".join(notes), "messages": shown, "more": len(found) > len(shown)}
    if passages:
        result["documents"] = [_passage(tx, each) for each in passages]
        seen.update(each.message_id for each in passages if each.message_id)
    return result


def _bounds(tx: Transaction, job: Job, asked: Reading, query: str) -> Bounds:
    conversation = _conversation(tx, job, asked.conversation_id) if asked.conversation_id else None
    bounds = Bounds(job.reach, conversation, asking_run=job.run.id if query else None)
    wanted = Filters(asked.channel, asked.author, asked.since, asked.until)
    return filters.narrow(tx, job.agent, bounds, wanted, job.run.requester)


def _conversation(tx: Transaction, job: Job, id: str) -> Conversation:
    """Find a conversation by its ID, or a thread by the ID of any message in it."""
    number = typed_number(id, "m")
    if number and (message := messages.find_within(tx, job.reach, number)):
        if not (thread := sources.locate(tx, job.reach, [message])[number].thread_id):
            raise Refusal(f"{id} has no thread. Read on with `after` or `before`.", NOT_FOUND)
        id = thread
    conversation = conversations.by_id(tx, id)
    if not conversation or not job.reach.covers(conversation):
        raise Refusal("No such conversation. Leave it out to read them all.", NOT_FOUND)
    return conversation


def _messages(
    tx: Transaction, job: Job, bounds: Bounds, found: Sequence[Message], query: str, seen: set[int]
) -> list[Result]:
    """Describe as many of the messages as fit in one result."""
    standing = reactions.on_messages(tx, [message.id for message in found])
    locations = sources.locate(tx, bounds.reach, found)
    shown, room = [], reading.room_in(job)
    for message in found:
        text = around_match(message.text, query, MAX_MATCH)
        room -= len(text) + PER_MESSAGE
        if room < 0:
            break
        location = locations[message.id]
        described = {
            "messageId": message_id(message.id),
            "conversationId": location.thread_id or message.conversation_id,
            "channel": location.channel,
            "thread": location.thread,
            "author": speaker(job.agent, message),
            "time": message.sent_at.astimezone(job.agent.zone).isoformat(timespec="minutes"),
            "link": message.link,
            "reactions": [f"{r.emoji} {reactor(r)}" for r in standing.get(message.id, ())],
            "text": text,
            "cut": text != message.text or None,
        }
        shown.append({key: value for key, value in described.items() if value is not None})
        seen.update(filter(None, [message.id, location.quotes]))
    return shown


def _relate(
    tx: Transaction,
    job: Job,
    bounds: Bounds,
    hits: Sequence[Hit],
    shown: list[Result],
    seen: set[int],
) -> list[str]:
    """Tell hits from their neighbours, and add later word on the best. Returns notes on that."""
    matching = [hit.message for hit in hits if hit.has_words]
    later = later_word.after(tx, bounds.reach, matching, other_than=job.run.id)
    for hit, described in zip(hits, shown, strict=True):
        if not hit.has_words:
            described["nearby"] = True
        if followers := later.get(hit.message.id):
            seen.update(each.id for each in followers)
            described["later"] = [
                f"{message_id(each.id)} {speaker(job.agent, each)}, "
                f"{each.sent_at.astimezone(job.agent.zone):%F}: {shorten(each.text, MAX_LATER)}"
                for each in followers
            ]
    return [NEARBY] * (len(matching) < len(hits)) + [LATER] * bool(later)


def _passage(tx: Transaction, passage: Excerpt) -> Result:
    described: Result = {
        "file": passage.name,
        "heading": passage.heading,
        "offset": passage.start,
        "text": passage.text.strip(),
    }
    if passage.message_id:
        described["link"] = messages.get(tx, passage.message_id).link
    return described
