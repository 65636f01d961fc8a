"""The command `dashboard`, and the same page in a platform's Home tab."""

import logging
from dataclasses import replace

from bot.config import Config
from bot.features.dashboard import sections
from bot.inbox import routing
from bot.kernel import posts
from bot.kernel.access import reach, refusing
from bot.kernel.agents import Agent
from bot.kernel.call import Call, answer, command
from bot.kernel.feature import Feature
from bot.kernel.roost import Roost
from platforms.content import Response
from platforms.errors import PlatformError, traceback_without_message
from platforms.events import Person
from platforms.ids import PersonId
from platforms.protocol import Platform
from store import conversations
from store.engine.database import Transaction
from store.tables import Conversation

log = logging.getLogger(__name__)

NO_AGENT = "No agent here has a home channel that you are in, so there is nothing to show."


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
    """The dashboard of each agent, as this person would get it in their DM or else at home."""
    dm = await platform.open_dm(person.id)
    by_dm = await routing.destination_of(roost, platform, dm, "dm", person)
    await reach.refresh(roost, PersonId.of(platform.name, person.id))
    pages = []
    for agent in roost.agents:
        has_dm = agent in by_dm.agents
        if has_dm or await _is_at_home(agent, platform, person):
            dm_channel = dm.channel if has_dm else None
            pages.append(await roost.db.read(_page, roost, agent, platform, person, dm_channel))
    if not pages:
        return NO_AGENT
    return roost.redact("\n\n---\n\n".join(pages))


async def _is_at_home(agent: Agent, platform: Platform, person: Person) -> bool:
    if agent.has_member(agent.caller(platform.name, person)):
        for home in agent.config.home:
            if home.platform == platform.name and await platform.can_see(home.native, person.id):
                return True
    return False


def _page(
    tx: Transaction, roost: Roost, agent: Agent, platform: Platform, person: Person, dm: str | None
) -> str:
    in_dm = conversations.at_place(tx, platform.name, dm, "") if dm else ()
    where: Conversation = next(
        (each for each in in_dm if each.agent_id == agent.id), agent.main(tx)
    )
    caller = agent.caller(platform.name, person)
    if blocked := refusing.why_blocked(tx, agent, caller.id):
        return blocked
    call = Call(roost, tx, agent, where, caller, tx.now)
    return f"{sections.page(call)}\n\n*As of {agent.local_time(tx.now)}*"
