"""Reads and changes the soul. Every change is recorded, and announced in a home."""

from dataclasses import dataclass

from bot.base.refusal import Refusal
from bot.base.wording import fenced, literal
from bot.features.soul import text as soul_text
from bot.features.soul.text import MAX_LINES, MAX_SOUL
from bot.kernel import posts
from bot.kernel.access.reach import reach_of
from bot.kernel.agents import Agent
from bot.kernel.call import action
from bot.kernel.roost import Roost
from bot.kernel.tools import Situation
from platforms.content import Button, Post, Upload
from platforms.parts import shorten
from store import conversations, outbox
from store.engine.transaction import Transaction
from store.features import souls
from store.features.souls import SoulChange, Source
from store.reach import Reach
from store.tables import Conversation, Delivery

NOTICE = "soul"
FILE_NAME = "SOUL.md"
MAX_DIFF_SHOWN = 1_400

HEADLINES: dict[Source, str] = {
    "chat": "{agent} changed its soul for {author}",
    "reflection": "{agent} changed its soul after reflecting",
    "edit": "{author} edited {agent}'s soul",
    "undo": "{author} undid a change to {agent}'s soul",
    "config": "{agent}'s soul has a new purpose",
}


@dataclass(frozen=True)
class Soul:
    text: str
    revision: int


def current(tx: Transaction, agent: Agent) -> Soul:
    """Until its first change, the soul is revision 0 and follows the config's `purpose`."""
    if latest := souls.latest(tx, agent.id):
        return Soul(latest.after, latest.revision)
    return Soul(soul_text.starter(agent.config.purpose), 0)


def instructions(roost: Roost, tx: Transaction, situation: Situation) -> str:
    soul = within(tx, situation.agent, situation.reach)
    return f"# Your soul ({FILE_NAME}, revision {soul.revision})\n\n{soul.text}"


def within(tx: Transaction, agent: Agent, reach: Reach) -> Soul:
    """The soul, without its lessons where main cannot be read."""
    soul = current(tx, agent)
    return soul if reach.has_note else Soul(soul_text.without_lessons(soul.text), soul.revision)


def check(text: str) -> None:
    """Refuse a soul that is too long or empty."""
    if len(text) > MAX_SOUL:
        raise Refusal(
            f"The soul would have {len(text):,} characters, and the limit is {MAX_SOUL:,}. "
            "Shorten it."
        )
    if (lines := text.count("\n") + 1) > MAX_LINES:
        raise Refusal(
            f"The soul would have {lines:,} lines, and the limit is {MAX_LINES:,}. Shorten it."
        )
    if not text.strip():
        raise Refusal("The soul would be empty. Keep at least its purpose.")


def save(
    tx: Transaction,
    agent: Agent,
    origin: Conversation,
    text: str,
    source: Source,
    reason: str,
    *,
    author_name: str = "",
    run_id: str | None = None,
) -> Soul:
    """Save a new revision, unless the text is the same, and announce it in a home.

    A reflection's changes are announced in its own post instead.
    """
    soul = current(tx, agent)
    if text == soul.text:
        return soul
    change = SoulChange(
        agent_id=agent.id,
        revision=soul.revision + 1,
        source=source,
        author_name=author_name,
        run_id=run_id,
        reason=reason,
        before=soul.text,
        after=text,
        purpose=agent.config.purpose,
        made_at=tx.now,
    )
    souls.append(tx, change)
    if source == "reflection":
        return Soul(text, change.revision)
    is_at_home = origin.scope == "home" and reach_of(tx, agent, origin).has_note
    home = origin if is_at_home else agent.main(tx)
    if not reach_of(tx, agent, home).has_note:
        return Soul(text, change.revision)  # The lessons wait for an owner to give them a place.
    notice = posts.record_notice(tx, home, headline(agent, change))
    outbox.want(tx, home, NOTICE, _subject_id(change), message_id=notice.id)
    return Soul(text, change.revision)


def undo(tx: Transaction, agent: Agent, origin: Conversation, change: SoulChange, by: str) -> None:
    """Take back one change and keep those made since."""
    if change.undone_by:
        raise Refusal(f"{literal(change.undone_by)} has already undone that.")
    text = soul_text.merged(change.after, change.before, current(tx, agent).text)
    if text is None:
        raise Refusal(
            "Those lines have changed again since. Undo the later change first, "
            "or use `/roost soul edit`."
        )
    check(text)
    change.undone_by = by
    save(tx, agent, origin, text, "undo", f"Took back revision {change.revision}.", author_name=by)
    if notice := outbox.find(tx, NOTICE, _subject_id(change)):
        outbox.want_again(tx, notice)


async def follow_purposes(roost: Roost) -> None:
    """Put each `purpose` that was edited in the config into its soul, and keep the rest."""

    def follow(tx: Transaction) -> None:
        for agent in roost.agents:
            latest, purpose = souls.latest(tx, agent.id), agent.config.purpose
            if latest and latest.purpose != purpose:
                text = soul_text.with_purpose(latest.after, latest.purpose, purpose)
                latest.purpose = purpose
                main = agent.main(tx)
                save(tx, agent, main, text, "config", "It changed in the config.")

    await roost.db.write(follow)


def headline(agent: Agent, change: SoulChange, *, with_reason: bool = True) -> str:
    names = {"agent": literal(agent.name), "author": literal(change.author_name or "someone")}
    what = HEADLINES[change.source].format(**names)
    return f"{what}: {literal(change.reason)}" if change.reason and with_reason else f"{what}."


def diff_of(roost: Roost, change: SoulChange) -> str:
    # Shortening could cut a secret in two, after which the sender would no longer know it.
    return roost.redact(soul_text.diff(change.before, change.after))


def show(roost: Roost, agent: Agent, change: SoulChange) -> Post:
    """Render a change with its diff and, unless it was undone, an Undo button."""
    diff = diff_of(roost, change)
    what = headline(agent, change, with_reason=change.source != "undo")
    text = f"{what}\n\n{fenced(shorten(diff, MAX_DIFF_SHOWN), 'diff')}"
    file = Upload("SOUL.diff", diff.encode()) if len(diff) > MAX_DIFF_SHOWN else None
    if change.undone_by:
        return Post(text, f"Undone by {change.undone_by}", file=file)
    return Post(text, buttons=(Button("Undo", action("undo_soul", change.revision)),), file=file)


def render_notice(roost: Roost, tx: Transaction, delivery: Delivery) -> Post | None:
    change = souls.find(tx, delivery.agent_id, int(delivery.subject_id.partition(":")[2]))
    if change is None or change.agent_id not in roost.agents:
        return None
    agent = roost.agents[change.agent_id]
    home = conversations.get(tx, delivery.conversation_id or "")
    if reach_of(tx, agent, home).has_note:
        return show(roost, agent, change)
    # It is drawn late, or again after an Undo, and the home's readers may have changed since.
    see = f"Those who can read the main channel see how with `/roost soul diff {change.revision}`."
    undone = f"Undone by {change.undone_by}" if change.undone_by else ""
    return Post(f"{literal(agent.name)}'s soul changed. {see}", undone)


def _subject_id(change: SoulChange) -> str:
    return f"{change.agent_id}:{change.revision}"
