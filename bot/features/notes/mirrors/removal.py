"""Takes the note's canvas or pinned message out of a channel."""

from bot.base.wording import literal
from bot.features.notes.mirrors.canvas import Canvas, Home, State
from bot.kernel import posts
from bot.kernel.roost import Roost
from platforms.content import Post
from platforms.errors import Denied, Gone, Rejected
from platforms.ids import ChannelId
from store import outbox
from store.engine.transaction import Transaction
from store.features import history, notes

PIN = "note_pin"


def standing(tx: Transaction, roost: Roost) -> list[Home]:
    """Every channel that has a mirror which Roost could remove, whether or not it is a home."""
    return [
        Home(each.agent_id, each.platform, each.channel)
        for each in notes.mirrors(tx)
        if (each.pinned or each.canvas)
        and each.agent_id in roost.agents
        and each.platform in roost.platforms
    ]


async def remove(
    roost: Roost, home: Home, canvas: Canvas | None = None, *, tell_owners: bool = False
) -> None:
    """Remove a channel's mirror, if it has one. Owners hear of any canvas that has to stay."""
    mirror = await roost.db.read(notes.find_mirror, home.agent_id, home.platform, home.channel)
    if not mirror or not (mirror.pinned or mirror.canvas):
        return
    if mirror.pinned:
        await roost.db.write(unpin, home)
    document = State.model_validate_json(mirror.canvas or "{}").document
    was_shown = bool(mirror.pinned or document)
    if document and (documents := roost.platforms[home.platform].documents):
        # Typing by people who are new to the channel must not reach the note, even as a draft.
        is_held = await roost.db.read(roost.agents[home.agent_id].is_note_held)
        if canvas and is_held:
            await canvas.keep_unread_typing()
        try:
            await documents.delete(document)
            document = None
        except Gone:
            document = None
        except (Denied, Rejected):
            pass

    def finish(tx: Transaction) -> None:
        notes.mirror(tx, home.agent_id, home.platform, home.channel).canvas = None
        if document or (tell_owners and was_shown):
            _tell(tx, roost, home, has_canvas=bool(document))

    await roost.db.write(finish)


def unpin(tx: Transaction, home: Home) -> None:
    """Have the outbox remove the pinned post."""
    notes.mirror(tx, home.agent_id, home.platform, home.channel).pinned = 0
    if delivery := outbox.find(tx, PIN, home.key):
        outbox.want_again(tx, delivery)


def _tell(tx: Transaction, roost: Roost, home: Home, *, has_canvas: bool) -> None:
    """Tell the owners by DM. Where they are only roles, tell the channel itself."""
    agent, id = roost.agents[home.agent_id], ChannelId.of(home.platform, home.channel)
    text = (
        f"{literal(agent.name)}'s note no longer shows in "
        f"#{literal(history.known_name(tx, id) or home.channel)}, since not everyone there may "
        "read it. "
    )
    if agent.is_note_held(tx):
        text += "It is held until an owner says where it belongs."
    else:
        text += "It comes back once they all may, or if `publish` gives that channel the note."
    if has_canvas:
        text += " Roost could not delete its canvas there, and no longer updates it: delete it."
    if not posts.tell_owners(tx, agent, text) and id in agent.config.home:
        posts.show(tx, home.top_level(tx), Post(text))
