"""What an automation may read: what its author and every place that it posts to all may."""

from bot.base.refusal import FORBIDDEN, Refusal
from bot.features.schedules.automations import author_of, new_run, obstacle_to, pause_and_tell
from bot.kernel.access.reach import Output, Outputs, reach_of, refresh
from bot.kernel.agents import Agent
from bot.kernel.roost import Roost
from platforms.ids import PersonId
from store import conversations, sights
from store.engine.transaction import Transaction
from store.features import automations
from store.features.automations import Automation
from store.reach import INSIDE, NOTE, Reach, channel_audience, channel_of
from store.run_kinds import AUTOMATION
from store.tables import Conversation, Run


def outputs(roost: Roost, tx: Transaction, run: Run) -> Outputs:
    """Its cards and failures show where it runs, and it may send DMs to those whom it notifies."""
    return _outputs(tx, roost.agents[run.agent_id], automations.get(tx, run.source or ""), run)


def reach_for(roost: Roost, tx: Transaction, run: Run) -> Reach:
    return outputs(roost, tx, run).reach(tx, roost.agents[run.agent_id])


async def require_note(roost: Roost, agent: Agent, automation: Automation) -> None:
    """Refuse one that is to add to the note, and could not read it."""
    if not automation.adds_to_note:
        return
    planned = await roost.db.read(
        lambda tx: _outputs(tx, agent, automation, new_run(tx, agent, automation))
    )
    await refresh(roost, *planned.places)
    if not (await roost.db.read(planned.reach, agent)).has_note:
        raise Refusal(
            "It could not add to the note, since not all who would get its results may read that. "
            "Have it post in the agent's first home.",
            FORBIDDEN,
        )


def _outputs(tx: Transaction, agent: Agent, automation: Automation, run: Run) -> Outputs:
    author = PersonId(automation.author)
    places: list[Output] = [*_places(tx, automation, run), author]
    if automation.adds_to_note:
        places += _readers_of_note(tx, agent)
    places += (PersonId(id) for id, _ in automation.notify)
    here = conversations.get(tx, run.conversation_id)
    reach = reach_of(tx, agent, author)
    # A triggered run works where it posts. A scheduled one may quote the place where it was
    # asked, since its author has confirmed where results go, and that place has been told.
    may_read_here = here.person == author or _channel_of(here) in reach.sources
    return Outputs(tuple(places), (here.audience,) if may_read_here else ())


def _readers_of_note(tx: Transaction, agent: Agent) -> list[Conversation]:
    """The channels that the note belongs to, and those to which it, or they, are published."""
    own = {agent.main_audience, *conversations.note_belongs_to(tx, agent.id)}
    audiences = own.union(*(agent.published.get(source, ()) for source in (NOTE, *own)))
    channels = filter(None, map(channel_of, sorted(audiences)))
    return [each for channel in channels if (each := conversations.find(tx, agent.id, *channel))]


def may_start(roost: Roost, tx: Transaction, run: Run) -> bool:
    """Pause an automation whose author can no longer read where it works or posts."""
    automation, agent = automations.get(tx, run.source or ""), roost.agents[run.agent_id]
    if why := why_shut_out(tx, agent, automation, run):
        pause_and_tell(tx, agent, automation, why)
        return False
    if run.requester != automation.author:
        # It was queued, or failed, before someone else took it over. Their words get their rights.
        run.requester, run.requester_name = automation.author, automation.author_name
    run.by_owner = run.by_owner and author_of(agent, automation).owner
    return True


def why_shut_out(tx: Transaction, agent: Agent, automation: Automation, run: Run) -> str | None:
    if obstacle := obstacle_to(tx, agent, automation):
        return obstacle
    reach = reach_of(tx, agent, PersonId(automation.author))
    places = _places(tx, automation, run)
    if _has_lost_dms(agent, automation, reach) and any(place.person for place in places):
        return "Its author is no longer a full member."
    if any(_is_shut_out(tx, automation.author, reach, place) for place in places):
        return "Its author can no longer read its channel."
    return None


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
