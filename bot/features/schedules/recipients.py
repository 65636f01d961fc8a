"""Finds where an automation posts, whom it notifies and whose messages it waits for."""

from dataclasses import dataclass

from bot.base.refusal import NOT_FOUND, Refusal
from bot.features.schedules.automations import place_of
from bot.kernel.access.addressing import Address, Addressing, Named
from bot.kernel.roost import Roost
from platforms.content import MAX_MENTIONS
from platforms.ids import PersonId
from store import lookups
from store.engine.transaction import Transaction
from store.features.automations import Automation
from store.tables import Conversation


@dataclass(frozen=True)
class Recipients:
    """Where an automation's results go, and who is notified there."""

    place: Conversation
    people: list[Named]

    @classmethod
    def of(cls, tx: Transaction, automation: Automation) -> "Recipients":
        place = place_of(tx, automation)
        return cls(place, [Named(*each) for each in automation.notify])


async def find_people(addressing: Addressing, names: list[str]) -> list[Named]:
    names = [name for name in names if name.strip()]
    if len(names) > MAX_MENTIONS:
        raise Refusal(f"An automation can notify at most {MAX_MENTIONS} people.")
    found = [await addressing.person(name) for name in names]
    return list({person.id: person for person in found}.values())


async def find_sender(
    roost: Roost, addressing: Addressing, channel: Conversation, text: str
) -> Named:
    """Find a bot that has posted in the channel, or a person. Any other name is a bot's to come."""
    name = " ".join(text.strip().removeprefix("@").split())
    bots = await roost.db.read(lookups.speakers, channel, "bot")
    for id, bot_name in bots.items():
        if name in (id, PersonId(id).native):
            return Named(id, bot_name)
    if name.casefold() not in map(str.casefold, bots.values()):
        try:
            return await addressing.person(name)
        except Refusal as refusal:
            if refusal.code != NOT_FOUND:
                raise
    # One integration may post under several names, and several under one, so the name is kept.
    return Named("", name)


async def verify(addressing: Addressing, recipients: Recipients) -> Address:
    """Refuse unless whoever confirms can see the place, and all who are notified can read it."""
    if recipients.place.person:
        address = await addressing.address_of(recipients.place)
    else:
        address = await addressing.visible_address(recipients.place)
    await addressing.require_readers(recipients.people, address)
    return address
