"""Giving feedback, as a person does."""

from store import messages, reactions
from store.messages import PostKey

ASK = "What was wrong?"


async def thumb(team, person, post, emoji):
    """React, and wait until that is stored."""

    def stored(tx):
        place = post.place
        found = reactions.on_posts(tx, team.chat.name, place.channel, [post.id])
        return any(each.emoji == emoji and each.actor == team.id(person) for each in found)

    # A post shows a moment before Roost has stored its ID, and no person is that quick.
    key = PostKey(team.chat.name, post.place.channel, post.id)
    await team.stored(lambda tx: messages.behind(tx, key))
    await team.chat.react(person, post, emoji)
    await team.stored(stored)


async def complain(team, person, post, text):
    """Give a 👎, and answer the private question that follows."""
    dm = team.chat.dm(person)
    earlier = set(team.chat.posts(dm))
    await thumb(team, person, post, "👎")
    offer = await team.post("", dm, button=ASK, other_than=earlier)
    form = (await team.click(offer, ASK, person)).form
    return await team.told(await team.chat.submit(person, form, {"text": text}), "Thank you")
