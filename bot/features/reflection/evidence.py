"""What a reflection is given to think about.

All of it is what main may read, but for counts. Other bots' posts are left out, as outside text.
"""

from collections.abc import Iterable, Sequence

from bot.base.wording import quoted
from bot.features.feedback import figures
from bot.features.notes.document.revisions import note_markdown
from bot.features.soul.text import diff
from bot.kernel.access.reach import reach_of
from bot.kernel.agents import Agent
from bot.kernel.kinds import Brief
from bot.kernel.roost import Roost
from bot.runs.prompt import message_id, reactor, written
from bot.runs.silence import NO_UPDATE
from platforms.parts import shorten
from store import conversations, messages, reactions
from store.engine.transaction import Transaction
from store.features import feedback, memories, reflections, souls
from store.reach import Reach
from store.tables import Message, Run

# Limits on the evidence. A name that ends in CHARS counts characters.
ALL_MESSAGES_CHARS = 24_000
REACTED_MIN_CHARS = 1_000
REACTED_MAX_CHARS = 6_000
PROMPTS_COUNT = 3
PROMPT_CHARS = 800
NEWEST_COUNT = 300
NEWEST_CHARS = 1_500
REACTIONS_COUNT = 500
REACTORS_SHOWN = 20
UNDONE_COUNT = 10
UNDONE_CHARS = 800
NOTE_CHARS = 12_000
COMMENTS_COUNT = 200
EXCHANGES_COUNT = 5
EARLIER_COMMENTS_CHARS = 8_000

TASK = f"""\
This is your reflection. Nobody is waiting, and you have two minutes. From the evidence above:
- If it clearly shows how the team wants you to behave, make one small edit with \
roost_update_soul, and name the evidence in `reason`. Write only under "Style and lessons", \
and never redo what people undid. One reaction alone proves little.
- Save lasting facts with roost_remember, and drop outdated ones with roost_forget.
Your changes are posted for you. Tell the team in a few lines what you learned, from what, and \
what is still open. Repeat no earlier \
reflection. If there is nothing new worth their attention, answer only {NO_UPDATE}."""


class Excerpts:
    """Messages quoted with their reactions, each once, until the room is used up."""

    def __init__(self, tx: Transaction, agent: Agent) -> None:
        self._tx = tx
        self._agent = agent
        self._room = ALL_MESSAGES_CHARS
        self.shown: set[int] = set()
        self.cited: set[int] = set()
        """Messages of which only a part was quoted, by another route."""

    def take(self, limits: Sequence[tuple[Message, int]]) -> str | None:
        """Quote these messages, each cut to its limit. None if they no longer fit together."""
        new = [each for each in limits if each[0].id not in self.shown and each[0].role != "bot"]
        standing = reactions.on_messages(self._tx, [message.id for message, _ in new])
        quotes = []
        for message, limit in new:
            quotes.append(quoted(written(self._agent, message, limit)))
            if marks := standing.get(message.id, [])[-REACTORS_SHOWN:]:
                who = ", ".join(f"{mark.emoji} by {reactor(mark)}" for mark in marks)
                quotes.append(quoted(f"({who})"))
        text = "\n".join(quotes)
        if len(text) + 2 > self._room:
            return None
        self._room -= len(text) + 2
        self.shown.update(message.id for message, _ in new)
        return text


def brief(roost: Roost, tx: Transaction, run: Run) -> Brief:
    agent = roost.agents[run.agent_id]
    reach = reach_of(tx, agent, conversations.get(tx, run.conversation_id))
    excerpts, note = Excerpts(tx, agent), note_markdown(tx, agent.id) if reach.has_note else ""
    sections = [
        _section("The team's shared note:", [note and quoted(shorten(note, NOTE_CHARS))]),
        _section("Changes that people undid:", _undone(tx, agent, reach)),
        _figures(tx, agent, reach),
        _section(
            "What people said was wrong since your last reflection:",
            _comments(tx, agent, reach, excerpts),
        ),
        _section("Reacted to since your last reflection:", _reacted(tx, agent, reach, excerpts)),
        _section("The newest messages, by conversation:", _newest(tx, agent, reach, excerpts)),
        f"It is {tx.now.astimezone(agent.zone):%A %F %H:%M %Z}. {TASK}",
    ]
    return Brief("\n\n".join(filter(None, sections)), tuple(excerpts.shown | excerpts.cited))


def _section(heading: str, quotes: Iterable[str | None]) -> str:
    body = "\n\n".join(filter(None, quotes))
    return body and f"{heading}\n{body}"


def _figures(tx: Transaction, agent: Agent, reach: Reach) -> str:
    lines = [
        *figures.by_week(tx, agent),
        *(figures.around_changes(tx, agent) if reach.has_note else ()),
    ]
    heading = "Thumbs on your answers everywhere, by week and around each change to your soul:"
    return "\n".join([heading, quoted("\n".join(lines)), figures.CAVEAT]) if lines else ""


def _comments(tx: Transaction, agent: Agent, reach: Reach, excerpts: Excerpts) -> list[str]:
    """Quote the comments that main may read. The newest come with the exchange, as shared."""
    since = reflections.last_began(tx, agent.id)
    comments = feedback.readable_comments(tx, reach, COMMENTS_COUNT, since)
    quotes, room = [], EARLIER_COMMENTS_CHARS
    for at, comment in enumerate(comments):
        who = comment.person_name or comment.person
        if at < EXCHANGES_COUNT:
            text = f"{comment.exchange}\n\n{who} gave this 👎: {comment.text}"
        else:
            text = f"{who} gave {message_id(comment.answer_id)} a 👎: {comment.text}"
            room -= len(text)
        if room < 0:
            quotes.append("Earlier comments were left out for lack of room.")
            break
        excerpts.cited.update(filter(None, [comment.answer_id, comment.question_id]))
        quotes.append(quoted(text))
    return [*reversed(quotes)]


def _undone(tx: Transaction, agent: Agent, reach: Reach) -> list[str]:
    in_soul = [
        f"In your soul ({change.reason}):\n{diff(change.before, change.after, context=0)}"
        for change in souls.undone(tx, agent.id)[:UNDONE_COUNT]
        if reach.has_note
    ]
    in_memory = [
        f"{'Deleted from' if fact.forgotten else 'Put back in'} your memory: {fact.text}"
        for fact in memories.overruled(tx, agent.id, reach.sources)[:UNDONE_COUNT]
    ]
    return [quoted(shorten(text, UNDONE_CHARS)) for text in in_soul + in_memory]


def _reacted(tx: Transaction, agent: Agent, reach: Reach, excerpts: Excerpts) -> list[str | None]:
    """Quote the messages with new reactions, each after what it answered."""
    since = reflections.last_began(tx, agent.id)
    marks = reactions.feedback(tx, agent.id, reach.sources, REACTIONS_COUNT, since)
    reacted = {message.id: message for _, message in marks}
    share = ALL_MESSAGES_CHARS // (2 * len(reacted) or 1)
    limit = max(REACTED_MIN_CHARS, min(REACTED_MAX_CHARS, share))
    quotes = []
    for message in reacted.values():
        prompts = reflections.prompts_of(tx, message, PROMPTS_COUNT)
        quote = excerpts.take([*((prompt, PROMPT_CHARS) for prompt in prompts), (message, limit)])
        if quote is None:
            break
        quotes.append(quote)
    return [*reversed(quotes)]


def _newest(tx: Transaction, agent: Agent, reach: Reach, excerpts: Excerpts) -> list[str]:
    """Quote the newest messages that still fit, grouped by conversation."""
    by_conversation: dict[str, list[str]] = {}
    for message in messages.page(tx, agent.id, reach.sources, limit=NEWEST_COUNT, newest=True):
        if message.imported:
            continue
        if (quote := excerpts.take([(message, NEWEST_CHARS)])) is None:
            break
        if quote:
            by_conversation.setdefault(message.conversation_id, []).append(quote)
    return ["\n".join(reversed(quotes)) for quotes in reversed(by_conversation.values())]
