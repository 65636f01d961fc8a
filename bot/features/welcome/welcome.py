"""A short introduction, once, in each new home channel."""

import asyncio

from bot.base.wording import literal
from bot.kernel import posts
from bot.kernel.agents import Agent
from bot.kernel.roost import Roost
from platforms.content import Post
from store import conversations, receipts
from store.engine.transaction import Transaction


async def welcome(roost: Roost) -> None:
    async def once_connected(platform: str) -> None:
        # Wait for the connection, which tells which homes are forums and so take no post.
        await roost.health.first_connection[platform].wait()
        await roost.db.write(_greet_new_homes, roost, platform)

    async with asyncio.TaskGroup() as tasks:
        for platform in roost.platforms:
            tasks.create_task(once_connected(platform))


def _greet_new_homes(tx: Transaction, roost: Roost, platform: str) -> None:
    for agent in roost.agents:
        for where, channel, guest in agent.channels:
            if guest or where != platform or not roost.platforms[platform].takes_posts(channel):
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
