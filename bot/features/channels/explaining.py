"""Says what a channel may read and why, for `channels`, the offer and `roost doctor`."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from datetime import datetime

from bot.base.wording import counted, listed
from bot.config import AgentConfig
from platforms.events import Place
from platforms.ids import ChannelId
from platforms.visibility import Visibility
from store.reach import NOTE, channel_audience

NAMED = 4
WHY = {
    "everyone": "The whole team can see it",
    "some": "Only some of the team can see it",
    "outsiders": "Guests or outsiders can see it",
}


@dataclass(frozen=True)
class ChannelReach:
    """What one channel may read besides itself."""

    readers: str
    others: Sequence[ChannelId]
    has_note: bool
    is_inside: bool

    def explained(self, config: AgentConfig, names: Sequence[str] = ()) -> str:
        """Name a few of the other channels, out of `names`, and count the rest."""
        shown = list(names[:NAMED])
        parts = ["itself", *shown]
        if rest := len(self.others) - len(shown):
            parts.append(counted(rest, "other channel"))
        if self.has_note:
            parts.append("the note")
        if self.is_inside and (config.knowledge or config.skills):
            parts.append("the agent's folders")
        what = listed(parts) if len(parts) > 1 else "only itself"
        without = "" if self.has_note else " It does not get the note."
        return f"{WHY.get(self.readers, WHY['some'])}, so it reads {what}.{without}"


async def ask_about(
    visibility: Visibility,
    config: AgentConfig,
    channel: ChannelId,
    among: Collection[ChannelId],
    now: datetime,
    held_for: Collection[str] = (),
) -> ChannelReach:
    """What a channel would read of `among` once the config names it. This grants nothing.

    `held_for` are the audiences that the note belongs to, where they may not be main alone.
    """
    places = {Place(id.native): id for id in among if id.platform == channel.platform}
    sight = await visibility.of_channel(channel.native, places, now)
    published = {source for source, to in config.publish.items() if channel in to}
    seen = {places[place] for place in sight.places} | published
    others = [id for id in among if id in seen and id != channel]
    needed = held_for or [channel_audience(id.platform, id.native) for id in config.home[:1]]
    read = {channel_audience(id.platform, id.native) for id in (channel, *others)}
    has_note = NOTE in published or (bool(needed) and read.issuperset(needed))
    return ChannelReach(sight.readers, others, has_note, bool(sight.spaces))
