"""Reads “at 9 their time” in the time zone of the people who are to be reminded."""

import re
from collections.abc import Sequence
from zoneinfo import ZoneInfo

from bot.base.refusal import Refusal
from bot.base.wording import literal
from bot.kernel.access.addressing import Addressing, names_of

_THEIR_TIME = re.compile(
    r"(?:(?<=\d)|(?<=[\d ][ap]m)|(?<=noon)|(?<=midnight)|(?<=day)|(?<=tomorrow)),?\ (?:in\ )?"
    r"(?:their|his|her|(?P<name>@?[\w.-]+)['’]s)\ (?:own\ |local\ )?time(?:\ ?zone)?\b",
    re.IGNORECASE,
)


async def zone_meant(
    addressing: Addressing, phrase: str, names: Sequence[str]
) -> tuple[str, ZoneInfo]:
    """The phrase without “their time”, and the zone to read it in. That is else the asker's."""
    if not (found := _THEIR_TIME.search(phrase)):
        return phrase, await addressing.zone()
    here = await addressing.address("here")
    people = await addressing.people([found["name"]] if found["name"] else names, here)
    people = people or [addressing.asker]
    zones = []
    for person in people:
        if not (zone := await addressing.zone_of(person)):
            raise Refusal(
                f"The time zone of {literal(person.name)} is not known here. Say where they are, "
                "as in “at 9 Berlin time”."
            )
        zones.append(zone)
    if len(set(zones)) > 1:
        raise Refusal(
            f"{literal(names_of(people))} are in different time zones. Set a reminder for each."
        )
    return phrase[: found.start()] + phrase[found.end() :], zones[0]
