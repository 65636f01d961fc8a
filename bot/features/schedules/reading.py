"""What an automation may read: what its author and every place that it posts to all may."""

from bot.features.schedules.automations import author_of, pause_and_tell
from bot.kernel.access.reach import Output, Outputs, reach_of
from bot.kernel.agents import Agent
from bot.kernel.roost import Roost
from platforms.ids import PersonId
from store import conversations, sights
from store.engine.database import Transaction
from store.features import automations
from store.features.automations import Automation
from store.reach import INSIDE, Reach, channel_audience
from store.run_kinds import AUTOMATION
from store.tables import Conversation, Run


def outputs(roost: Roost, tx: Transaction, run: Run) -> Outputs:
    """Its cards and failures show where it runs, and it may send DMs to those whom it notifies."""
    automation = automations.get(tx, run.source or "")
    author = PersonId(automation.author)
    places: list[Output] = [*_places(tx, automation, run), author]
    places += (PersonId(id) for id, _ in automation.notify)
    here = conversations.get(tx, run.conversation_id)
    reach = reach_of(tx, roost.agents[run.agent_id], author)
    # A triggered run works where it posts. A scheduled one may quote the place where it was
    # asked, since its author has confirmed where results go, and that place has been told.
    may_read_here = here.person == author or _channel_of(here) in reach.sources
    return Outputs(tuple(places), (here.audience,) if may_read_here else ())


def may_start(roost: Roost, tx: Transaction, run: Run) -> bool:
    """Pause an automation whose author can no longer read where it works or posts."""
    automation, agent = automations.get(tx, run.source or ""), roost.agents[run.agent_id]
    reach = reach_of(tx, agent, PersonId(automation.author))
    places = _places(tx, automation, run)
    if _has_lost_dms(agent, automation, reach) and any(place.person for place in places):
        pause_and_tell(tx, agent, automation, "Its author is no longer a full member.")
        return False
    if not any(_is_shut_out(tx, automation.author, reach, place) for place in places):
        return True
    pause_and_tell(tx, agent, automation, "Its author can no longer read its channel.")
    return False


def _has_lost_dms(agent: Agent, automation: Automation, reach: Reach) -> bool:
    """Whether its author had DMs only as a full member, and is known to be one no longer."""
    is_for_members = agent.config.dm_users == "everyone" and not author_of(agent, automation).owner
    return is_for_members and bool(reach.lost([INSIDE]))


def _places(tx: Transaction, automation: Automation, run: Run) -> list[Conversation]:
    ids = [run.conversation_id]
    if run.kind == AUTOMATION and automation.to_id:
        ids.append(automation.to_id)
    return [conversations.get(tx, id) for id in ids]


def _is_shut_out(tx: Transaction, author: str, reach: Reach, place: Conversation) -> bool:
    """False while the platform has not said, and for a DM or the terminal."""
    if place.person or not (sight := sights.find(tx, author)):
        return False
    thread = [place.audience] if place.audience in sight.threads else []
    return bool(reach.lost([_channel_of(place), *thread]))


def _channel_of(place: Conversation) -> str:
    return channel_audience(place.platform, place.channel)
