"""Finds an agent whose note belongs to other channels than main, and settles that or asks once.

That happens when homes that were pooled are upgraded, and when the first home changes. Until it is
settled the note is held: only a place that may read all those channels has it.
"""

import asyncio
from collections.abc import Iterator
from contextlib import aclosing
from datetime import datetime, timedelta
from hashlib import blake2b

from bot.base.wording import listed, literal
from bot.kernel import posts
from bot.kernel.access import reach
from bot.kernel.agents import Agent
from bot.kernel.call import Call, action
from bot.kernel.roost import Roost
from platforms.content import MAX_OPTIONS, Button, Menu, Option, Post
from platforms.ids import ChannelId, PersonId
from platforms.registry import spec_of
from store import conversations, outbox, receipts, sights
from store.engine.transaction import Transaction
from store.features import history, notes
from store.reach import channel_of

NAME = "checking where the note belongs"
ASK = "note_home_ask"
ANSWER = "note_home"
HELD = "note, lessons, skills saved in chat, older facts and old workspace"
RETRY_AFTER = timedelta(seconds=15)
ASK_ANYWAY_AFTER = timedelta(minutes=5)
"""How long to wait for a platform's word, which may show that there is nothing to ask."""


async def serve(roost: Roost) -> None:
    async def step(agent_id: str) -> datetime | None:
        agent = roost.agents[agent_id]
        if await roost.db.read(agent.is_note_held):
            homes = await roost.db.read(conversations.note_belongs_to, agent.id)
            viewers = agent.audiences & {*homes, agent.main_audience}
            await reach.refresh_viewers(roost, viewers, 2 * reach.PATIENCE)
        return await roost.db.write(_settle_or_ask, agent)

    if all(spec_of(name).is_local for name in roost.platforms):
        return
    async with aclosing(roost.lanes(NAME, step)) as lanes:
        for agent in roost.agents:
            lanes.wake(agent.id)
        await asyncio.Future()


def may_read(tx: Transaction, viewer: str, source: str) -> bool | None:
    """Whether the platform lets all of one channel read another. None if it has not said."""
    sight = sights.find(tx, viewer)
    if not (sight and sight.is_current(tx.now)) or source in sight.withheld:
        return None
    return source in sight.sources


def settle(tx: Transaction, agent: Agent, audience: str) -> None:
    """Give what is held to one channel. Nobody is asked again while it waits to become main."""
    conversations.give_note_to(tx, agent.id, audience)
    receipts.forget(tx, _receipt(agent))
    if agent.is_note_held(tx):
        receipts.first_time(tx, _receipt(agent, _case(tx, agent)))
    tx.notify(notes.NOTE, agent.id)


def _settle_or_ask(tx: Transaction, agent: Agent) -> datetime | None:
    if not agent.is_note_held(tx):
        receipts.forget(tx, _receipt(agent))
        return None
    main = agent.main_audience
    others = set(conversations.note_belongs_to(tx, agent.id)) - {main}
    answers: set[bool | None] = {False}
    if agent.audiences >= {main, *others}:
        answers = {may_read(tx, *pair) for each in others for pair in ((each, main), (main, each))}
    if answers == {True}:
        settle(tx, agent, main)
    elif False not in answers and tx.now < agent.loaded_at + ASK_ANYWAY_AFTER:
        return tx.now + RETRY_AFTER
    elif receipts.first_time(tx, _receipt(agent, _case(tx, agent))):
        _ask(tx, agent)
    return None


def _ask(tx: Transaction, agent: Agent) -> None:
    """Ask by DM. Roles have none, so they get a button in main, which names no channel."""
    people = [owner for owner in agent.config.owners if not PersonId(owner).is_role]
    for person in people:
        outbox.want_dm(tx, agent.id, person, posts.FIXED, posts.payload(question(tx, agent)))
    if not people:
        text = f"{literal(agent.name)}'s note is held until an owner says where it may show."
        posts.show(tx, agent.main(tx), Post(text, buttons=(_button(agent),)))


def question(tx: Transaction, agent: Agent) -> Post:
    homes, who = agent.config.home, literal(agent.name)
    sources = filter(None, map(channel_of, conversations.note_belongs_to(tx, agent.id)))
    names = listed([literal(name_of(tx, agent, ChannelId.of(*each))) for each in sources])
    main = literal(name_of(tx, agent, homes[0])) if homes else "its DMs"
    lines = [
        f"**Where may {who}'s note show?**",
        f"Its {HELD} may hold what was said in {names}. Until you choose, only those who can read "
        "all of that have them. Nothing is lost.",
    ]
    key = action(ANSWER, agent.id, homes_digest(agent))
    too = f"So may anyone who can read {main}, which is the whole team if it is public."
    if len(homes) < 2:
        lines.append(f"You can let {main} read them. {too if homes else ''}".strip())
        return Post("\n\n".join(lines), buttons=(Button("Show them there", key, "primary"),))
    lines.append(
        f"- **All homes** may read them, with {main} as the first. {too}\n"
        "- **One home** becomes the first. Only those who can read it may read them."
    )
    options = tuple(Option(name_of(tx, agent, home), home) for home in homes[:MAX_OPTIONS])
    menus = (Menu("One home", action(ANSWER, agent.id, homes_digest(agent), "one"), options),)
    return Post("\n\n".join(lines), buttons=(Button("All homes", key),), menus=menus)


def name_of(tx: Transaction, agent: Agent, channel: ChannelId) -> str:
    name = f"#{history.known_name(tx, channel) or channel.native}"
    is_plain = agent.config.platforms == (channel.platform,)
    return name if is_plain else f"{name} on {spec_of(channel.platform).title}"


def homes_digest(agent: Agent) -> str:
    """Stands for the homes that a question offered, so that an answer opens no other."""
    return _digest(*agent.config.home)


def status_lines(call: Call) -> Iterator[str]:
    if call.agent.is_note_held(call.tx):
        yield f"Held until an owner says where they may show: the {HELD}"


def status_buttons(call: Call) -> Iterator[Button]:
    if call.agent.is_note_held(call.tx) and call.caller.owner:
        yield _button(call.agent)


def _button(agent: Agent) -> Button:
    return Button("Say where", action(ASK, agent.id), "primary")


def _case(tx: Transaction, agent: Agent) -> str:
    return _digest(agent.main_audience, *conversations.note_belongs_to(tx, agent.id))


def _receipt(agent: Agent, case: str = "") -> str:
    return f"note-home:{agent.id}:{case}"


def _digest(*ids: str) -> str:
    return blake2b(" ".join(ids).encode(), digest_size=6).hexdigest()
