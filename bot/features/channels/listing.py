"""`channels`: shows an owner where an agent works and what each place reads, a page at a time."""

from collections.abc import Mapping, Sequence

from bot.base.wording import counted, literal
from bot.features.channels.changing import CHANGE_THEM
from bot.features.channels.explaining import ChannelReach
from bot.kernel import dispatch, needs
from bot.kernel.access import reach
from bot.kernel.agents import Agent, audience_of
from bot.kernel.call import Call, action, answer, command
from platforms.content import Button, Later, Menu, Option, Post, Private, Response
from platforms.ids import ChannelId
from platforms.registry import spec_of
from store import conversations, sights
from store.engine.transaction import Transaction
from store.features import history
from store.reach import channel_of

REMOVE = "remove_channel"
PAGE = "channels_page"
PER_PAGE = 8
"""Each channel on a page costs a question to the platform."""


@command(
    "channels",
    "Show what each channel may read, or remove one",
    "name",
    secondary=True,
    needs=(needs.owner("list or change its channels"), needs.TEAM_CHAT),
)
def channels(call: Call) -> Response:
    if call.public and call.conversation.setting != "dm":
        again = Button("Show me", action(dispatch.COMMAND_ACTION, "roost", "channels"), "primary")
        return answer("The list may name private channels, so it is shown to you alone.", again)
    return Later(lambda: _listing(call, call.agent, call.text.strip(), 0))


def page_button(call: Call) -> Response:
    agent_id, start = call.text.split(":")
    agent = call.owned_agent(agent_id, CHANGE_THEM)
    return Later(lambda: _listing(call, agent, "", int(start)))


async def _listing(call: Call, agent: Agent, wanted: str, start: int) -> Private:
    roost = call.roost
    await reach.refresh(roost, call.caller.id)
    names = await roost.db.read(_names_for, call, agent)
    invited = sorted((id for id in agent.joined if id in names), key=names.__getitem__)
    ids = list(dict.fromkeys((*agent.config.named_channels, *invited)))
    unseen = len(agent.listens_in) - len(ids)
    if wanted:
        typed = wanted.casefold().removeprefix("#")
        ids = [id for id in ids if id.native in wanted or typed in names.get(id, "").casefold()]
    page = ids[start : start + PER_PAGE]
    viewers = [audience_of(id) for id in page if id in names and _answers_in(agent, id)]
    await reach.refresh_viewers(roost, viewers, 2 * reach.PATIENCE)
    lines = await roost.db.read(lambda tx: [_line(tx, agent, id, names) for id in page])

    notes = []
    if len(ids) > PER_PAGE:
        notes.append(
            f"These are {start + 1} to {start + len(page)} of {len(ids)}. "
            f"Find one with {call.slash('channels', 'NAME')}."
        )
    if unseen and not wanted:
        notes.append(f"It is also in {counted(unseen, 'channel')} that you cannot read.")
    notes.append("A channel reads only what all who can see it may read, and what is in `publish`.")
    if agent.config.guest == "all":
        notes.append("To add one, invite or mention the bot there. To drop it, remove the bot.")
    else:
        notes.append("To add one, mention the bot there.")
    empty = "None that you can read has that name." if wanted else "It has none."
    text = f"**{literal(agent.name)}'s channels**\n\n" + ("\n".join(lines) or empty)

    removable = (*agent.config.home, *agent.config.listed_guest)
    options = tuple(Option(_label(id, names), id) for id in page if id in removable)
    following = start + PER_PAGE
    more = Button("More", action(PAGE, agent.id, str(following)))
    return Private(
        Post(
            f"{text}\n\n{' '.join(notes)}",
            buttons=(more,) if following < len(ids) and not wanted else (),
            menus=(Menu("Remove a channel", action(REMOVE, agent.id), options),) if options else (),
        )
    )


def _names_for(tx: Transaction, call: Call, agent: Agent) -> dict[ChannelId, str]:
    """The names of the channels that the platform lets the caller read. `publish` adds none."""
    known = history.channel_names(tx)
    if reach.viewer_of(call.caller.id):
        sight = sights.find(tx, call.caller.id)
        visible = frozenset(
            sight.sources if sight and sight.is_current(tx.now, sights.GRACE) else ()
        )
    else:
        visible = agent.audiences
    return {
        id: f"#{known.get(id, id.native)}" for id in agent.listens_in if audience_of(id) in visible
    }


def _line(tx: Transaction, agent: Agent, id: ChannelId, names: Mapping[ChannelId, str]) -> str:
    role = "a home" if id in agent.config.home else "answers mentions"
    if not _answers_in(agent, id):
        return f"- **{literal(_label(id, names))}**: only read."
    head = f"- **{literal(_label(id, names))}**: {role}."
    if id not in names:
        return f"{head} You cannot read it from this account, or the bot cannot."
    top = conversations.find(tx, agent.id, id.platform, id.native)
    if not top or not (readers := reach.readers_of(tx, top)):
        return f"{head} {spec_of(id.platform).title} has not said who can see it."
    within = reach.reach_of(tx, agent, top)
    others = [each for each in _channels(sorted(within.sources)) if each != id]
    reading = ChannelReach(readers, others, within.has_note, within.is_inside)
    named = sorted(literal(names[each]) for each in others if each in names)
    published = any(id in to for to in agent.config.publish.values())
    remarks = [
        "Some of that is through `publish`." if published else "",
        "More is withheld until the platform answers." if within.withheld else "",
    ]
    return " ".join(filter(None, [head, reading.explained(agent.config, named), *remarks]))


def _answers_in(agent: Agent, id: ChannelId) -> bool:
    return id in (*agent.config.home, *agent.config.listed_guest, *agent.joined)


def _channels(sources: Sequence[str]) -> list[ChannelId]:
    return [ChannelId.of(*place) for place in map(channel_of, sources) if place]


def _label(id: ChannelId, names: Mapping[ChannelId, str]) -> str:
    """A channel's name if the caller can read it, and else only its ID."""
    return names.get(id) or f"{spec_of(id.platform).title} channel {id.native}"
