"""Which messages a run or a command may read. Every search, quote and link goes through here.

- Home reads the home channels, and those in `reads`.
- A DM reads itself, the home channels, and each `guest` or `reads` channel that its person is in.
- A private thread reads itself, and the home channels if it is in one.
- A guest channel reads only itself.
"""

import asyncio
import logging
from collections.abc import Collection
from datetime import timedelta

from bot.kernel.agents import Agent
from bot.kernel.call import Call
from bot.kernel.roost import Roost
from platforms.errors import PlatformError, traceback_without_message
from platforms.ids import ChannelId, PersonId
from store import sessions
from store.conversations import Reach
from store.engine.database import Transaction
from store.features import history
from store.tables import Conversation, Run

log = logging.getLogger(__name__)

CHECK = "check-access"
"""The topic for runs that wait to hear which channels their DM's person is in."""
CHECK_PATIENCE = timedelta(seconds=5)
CHECK_HOLDS_FOR = timedelta(seconds=15)


def reach_of(tx: Transaction, agent: Agent, conversation: Conversation) -> Reach:
    """What the run that is under way in a conversation may read."""
    candidates = channels_to_check(agent, conversation)
    access = history.access_of(tx, conversation.id) if candidates else None
    joined = [channel for channel in candidates if access and channel in access.channels]
    return reach_with(agent, conversation, tuple(joined))


def reach_of_call(call: Call) -> Reach:
    """What a command's answer may show."""
    if call.audiences != call.conversation.readable:
        return Reach(call.agent.id, call.audiences)
    return reach_with(call.agent, call.conversation, call.joined_channels)


def reach_with(agent: Agent, conversation: Conversation, joined: tuple[ChannelId, ...]) -> Reach:
    """A conversation's reach, given the channels that a DM's person was just found to be in."""
    if conversation.scope == "home":
        channels = (*agent.config.home, *agent.config.reads)
    elif conversation.scope == "private":
        channels = (*agent.config.home, *joined)
    elif conversation.setting == "channel":
        channels = (ChannelId.of(conversation.platform, conversation.channel),)
    else:
        channels = ()
    places = tuple(dict.fromkeys((each.platform, each.native) for each in channels))
    return Reach(agent.id, conversation.readable, places)


def channels_to_check(agent: Agent, conversation: Conversation) -> tuple[ChannelId, ...]:
    """The channels that a DM may read if its person is in them. Empty for all but a DM."""
    return _other_channels(agent, conversation.platform) if conversation.setting == "dm" else ()


def _other_channels(agent: Agent, platform: str) -> tuple[ChannelId, ...]:
    listed = dict.fromkeys((*agent.config.guest, *agent.config.reads))
    return tuple(channel for channel in listed if channel.platform == platform)


def is_checked(tx: Transaction, agent: Agent, conversation: Conversation, run: Run) -> bool:
    """Whether a queued run's reach is known. If not, this asks for it, and the queue is woken."""
    if not channels_to_check(agent, conversation):
        if conversation.setting == "dm":
            # Take away any channels that an earlier config let this DM read.
            drop_lost(tx, conversation.id, ())
        return True
    access = history.access_of(tx, conversation.id)
    if access and access.run_id == run.id and abs(tx.now - access.checked_at) < CHECK_HOLDS_FOR:
        return True
    tx.notify(CHECK, run.id)
    return False


async def check_again(roost: Roost, agent: Agent, conversation: Conversation) -> None:
    """Bring a DM's reach up to date before a run reads more. A run can wait on a card for days."""
    if not conversation.person or not channels_to_check(agent, conversation):
        return
    access = await roost.db.read(history.access_of, conversation.id)
    if access and access.channels:
        joined = await ask_platform(roost, agent, PersonId(conversation.person))
        await roost.db.write(drop_lost, conversation.id, joined)


def drop_lost(tx: Transaction, dm_id: str, joined: Collection[str]) -> None:
    """Take from a DM the channels that its person is no longer in, and close its session if any."""
    access = history.access_of(tx, dm_id)
    if access and not set(access.channels) <= set(joined):
        access.channels = [channel for channel in access.channels if channel in joined]
        if session := sessions.live(tx, dm_id):
            sessions.archive(tx, session)


async def ask_platform(
    roost: Roost, agent: Agent, person: PersonId, patience: timedelta = CHECK_PATIENCE
) -> tuple[ChannelId, ...]:
    """Ask which guest and `reads` channels a person is in. No answer in time counts as a no."""
    name = person.platform

    async def is_in(channel: ChannelId) -> bool:
        try:
            async with asyncio.timeout(patience.total_seconds()):
                await roost.health.first_connection[name].wait()
                return await roost.platforms[name].can_read(channel.native, person.native)
        except (PlatformError, TimeoutError) as error:
            log.warning("Cannot tell who is in %s: %s", channel, str(error) or "it took too long")
        except Exception as error:
            log.error("Cannot tell who is in %s: %s", channel, traceback_without_message(error))
        return False

    candidates = _other_channels(agent, name)
    answers = await asyncio.gather(*map(is_in, candidates))
    return tuple(channel for channel, yes in zip(candidates, answers, strict=True) if yes)
