"""Saves, removes and restores skills, and shows each change with its Undo."""

from bot.base.refusal import Refusal
from bot.base.wording import excerpt, literal
from bot.features.skills import library
from bot.features.skills.format import Skill, parse
from bot.kernel import posts
from bot.kernel.agents import Agent
from bot.kernel.call import action
from bot.kernel.dispatch import COMMAND_ACTION
from platforms.content import Button, Post
from store.engine.transaction import Transaction
from store.features import skills
from store.features.skills import SkillChange
from store.tables import Conversation

MAX_SAVED = 100


def check(tx: Transaction, agent: Agent, text: str) -> Skill:
    """The skill in this text, or a `Refusal` if it could not be saved."""
    skill = parse(text)
    if skill.name in library.in_folders(agent.config.skills).skills:
        raise Refusal(f"a `skills` folder has one named {skill.name}. Give it another name.")
    if len({change.name for change in skills.current(tx, agent.id)} | {skill.name}) > MAX_SAVED:
        raise Refusal(f"{MAX_SAVED} skills are saved already. Remove one first.")
    return skill


def record(
    tx: Transaction,
    agent: Agent,
    here: Conversation,
    name: str,
    text: str,
    author: str,
    author_name: str,
) -> None:
    """Make this a skill's text, or remove it if the text is empty, and announce that here."""
    existed = any(change.name == name for change in skills.current(tx, agent.id))
    change = SkillChange(
        agent_id=agent.id,
        name=name,
        text=text,
        author=author,
        author_name=author_name,
        made_at=tx.now,
    )
    skills.append(tx, change)
    who = literal(author_name or "An owner")
    if text:
        about = excerpt(parse(text).description, 200)
        news = f"{who} {'changed' if existed else 'added'} the skill **{name}**: {about}"
    else:
        news = f"{who} removed the skill **{name}**."
    undo = Button("Undo", action(COMMAND_ACTION, "roost", "skills", f"undo {change.number}"))
    posts.announce(tx, here, Post(news, buttons=(undo,)))


def text_before(tx: Transaction, change: SkillChange) -> str:
    """What undoing a change would restore. Only a skill's newest change can be undone."""
    newest, *older = skills.history(tx, change.agent_id, 2, change.name)
    if newest.number != change.number:
        raise Refusal(f"{change.name} has changed since. Undo change {newest.number} instead.")
    return older[0].text if older else ""
