"""The command `dashboard`, and the same page in a platform's Home tab."""

import logging
from dataclasses import replace

from bot.config import Config
from bot.features.dashboard import sections
from bot.inbox import routing
from bot.kernel import dispatch, posts
from bot.kernel.access import reach, refusing
from bot.kernel.agents import Agent, Caller
from bot.kernel.call import Call, answer, command
from bot.kernel.feature import Feature
from bot.kernel.roost import Roost
from platforms.content import Response
from platforms.errors import PlatformError, traceback_without_message
from platforms.events import Person
from platforms.ids import PersonId
from platforms.protocol import Platform
from store import conversations
from store.engine.transaction import Transaction
from store.tables import Conversation

log = logging.getLogger(__name__)

NO_AGENT = "No agent here works in a channel that you can read, so there is nothing to show."


def build(config: Config) -> Feature:
    return Feature(commands=(dashboard,), on_home_opened=(show_home_tab,))


@command("dashboard", "Show what is running, what waits for you, and spending", secondary=True)
def dashboard(call: Call) -> Response:
    page = sections.page(replace(call, public=False))
    if not call.public or call.conversation.setting == "dm":
        return answer(page)
    posts.tell(call.tx, call.agent, call.caller.id, page)
    return answer("Your dashboard is in your direct messages.")


async def show_home_tab(roost: Roost, platform: Platform, person: Person) -> None:
    """Write a person's Home tab afresh. A failure is logged, and the next visit tries again."""
    try:
        if platform.home_tab:
            await platform.home_tab.show(person.id, await _home_page(roost, platform, person))
    except PlatformError as error:
        log.warning("The Home tab was not shown: %s", error)
    except Exception as error:
        log.error("The Home tab failed: %s", traceback_without_message(error))


async def _home_page(roost: Roost, platform: Platform, person: Person) -> str:
    """The dashboard of each agent that admits this person, as they would get it in their DM."""
    dm = await platform.open_dm(person.id)
    by_dm = await routing.destination_of(roost, platform, dm, "dm", person)
    id = PersonId.of(platform.name, person.id)
    pages = []
    for agent in roost.agents:
        caller = agent.caller(platform.name, person)
        readable = await reach.current_reach(roost, agent, id)
        if agent in by_dm.agents or (agent.has_member(caller) and readable.channels):
            pages.append(await roost.db.read(_page, roost, agent, caller, dm.channel))
    if not pages:
        return NO_AGENT
    return roost.redact("\n\n---\n\n".join(pages))


def _page(tx: Transaction, roost: Roost, agent: Agent, caller: Caller, dm: str) -> str:
    if blocked := refusing.why_blocked(tx, agent, caller.id):
        return blocked
    platform = caller.id.platform
    audience, scope = conversations.audience_of(platform, dm, "", "dm", guest=False)
    # Looking at the tab stores no conversation.
    where = conversations.find(tx, agent.id, platform, dm) or Conversation(
        agent_id=agent.id,
        platform=platform,
        channel=dm,
        setting="dm",
        audience=audience,
        scope=scope,
        person=caller.id,
        heard_at=tx.now,
        active_at=tx.now,
    )
    call = Call(roost, tx, agent, where, caller, tx.now)
    everyday = dispatch.listing(
        call, (each for each in dispatch.usable(call) if each.spec.everyday)
    )
    return (
        f"{sections.page(call)}\n\n**Commands**\n{everyday}\n\n*As of {agent.local_time(tx.now)}*"
    )
