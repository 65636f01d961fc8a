"""What the scenarios about sending, reminders and automations have in common."""

import json
from uuid import uuid4


async def have_it_and_decide(team, call, decision="Approve", *, place=None, by=None):
    """Have the agent make a call that shows a card, decide it, and return the card and result."""
    mark, place = uuid4().hex[:8], place or team.garden
    earlier = set(team.chat.posts(place))
    team.model.on(f"Please {mark}", call, f"Done {mark}")
    await team.say(f"Please {mark}", place, by)
    card = await team.post("", place, button="Approve", other_than=earlier)
    await team.click(card, decision, by)
    await team.post(f"Done {mark}", place)
    await team.settled()
    asked = (each for each in reversed(team.model.requests) if f"Please {mark}" in each.text)
    return card, json.loads(next(asked).results[-1])


async def kill_while_posting(team, fault):
    """Kill `roost run` once a send is held, and start Roost again in this process."""
    await team.soon(fault.hit)
    await team.kill()
    fault.release.set()
    await team.start()
    team.clock.advance(seconds=4)  # A send whose outcome is unknown is looked for after a wait.
    await team.settled()


def holding(chat, words, place=None):
    return [post for post in chat.posts(place) if words in post.text]
