"""A short introduction, once, in each new home channel."""

from bot.base.wording import literal
from bot.kernel import posts
from bot.kernel.agents import Agent
from bot.kernel.roost import Roost
from platforms.content import Post
from store import conversations, receipts
from store.database import Transaction


async def welcome(roost: Roost) -> None:
    await roost.db.write(_greet_new_homes, roost)


def _greet_new_homes(tx: Transaction, roost: Roost) -> None:
    for agent in roost.agents:
        for platform, channel, guest in agent.channels:
            if guest or platform not in roost.platforms:
                continue
            if receipts.first_time(tx, f"welcome:{agent.id}:{platform}:{channel}"):
                home = conversations.open_top_level(tx, agent.id, platform, channel)
                posts.announce(tx, home, Post(_greeting(agent)))


def _greeting(agent: Agent) -> str:
    invitation = "Write here" if agent.config.respond_to == "all" else "Mention me"
    return (
        f"Hello, I'm **{literal(agent.name)}**. {invitation} and I'll answer.\n\n"
        "- **Reply in a thread** for a side conversation with a history of its own.\n"
        "- **React** to an answer with 👍, 👎 or any emoji. I take it as feedback.\n"
        "- `/note` is a note that we keep together. Try `/note add buy milk`.\n\n"
        "`/roost help` lists the rest."
    )
