"""What `roost purge` is asked to erase, from the options as people type them."""

import re
from collections.abc import Callable
from datetime import datetime
from functools import partial
from urllib.parse import urlsplit

from bot.base.refusal import Refusal
from bot.config import Config
from platforms.ids import PersonId
from platforms.registry import example_person
from store import erasure
from store.engine import snapshots
from store.engine.transaction import Transaction
from store.erasure import Selection
from store.features import notes
from store.features.notes import NoteRevision
from store.overflow import OverflowMessage
from store.tables import AgentIdentity, Message

Target = Callable[[Transaction, Config], Selection]
"""Looks up what the options name, or raises `Refusal` if there is no such thing."""


def parse(
    message: str | None,
    user: str | None,
    revision: str | None,
    agent: str | None,
    before: str | None,
) -> Target:
    """Check the options, of which exactly one names what to erase."""
    if sum(option is not None for option in (message, user, revision, before)) != 1:
        raise Refusal("Give exactly one of --message, --user, --revision and --before.")
    if agent is not None and revision is None:
        raise Refusal("--agent goes only with --revision. The others cover every agent.")
    if message is not None:
        return partial(_message, message.strip().strip("<>"))
    if user is not None:
        typed = PersonId(user.strip())
        if not typed.native:
            raise Refusal(f"Name the person with their platform, as in --user {example_person()}.")
        return partial(_person, PersonId.of(typed.platform.lower(), typed.native.strip()))
    if revision is not None:
        if not (span := re.fullmatch(r"\s*(\d{1,9})(?:\s*-\s*(\d{1,9}))?\s*", revision)):
            raise Refusal("Give a revision's number, or a range: --revision 7, --revision 3-7.")
        first, last = sorted([int(span[1]), int(span[2] or span[1])])
        return partial(_revisions, agent, first, last)
    try:
        moment = datetime.fromisoformat((before or "").strip()).astimezone()
    except (ValueError, OverflowError):
        raise Refusal("Write the date year first, as in --before 2026-01-31.") from None
    return lambda tx, config: erasure.older_than(tx, moment)


def _message(reference: str, tx: Transaction, config: Config) -> Selection:
    if number := re.fullmatch(r"[mM](\d{1,15})", reference):
        found = {each.id for each in snapshots.every(tx, Message, id=int(number[1]))}
    else:
        found = erasure.message_at(tx, _native_ids(reference), reference) if reference else set()
    if found:
        return Selection(messages=found)
    if any(snapshots.every(tx, OverflowMessage, native_id=id) for id in _native_ids(reference)):
        # Erasing its row would leave no mark, so catch-up would read it from the chat again.
        raise Refusal(
            "That message came in a flood, and is stored but not yet taken in. Run Roost until it "
            "logs that the flood has been taken in, and then purge again."
        )
    raise Refusal("Roost has no such message. Give the link from the message's Copy link.")


def _native_ids(link: str) -> list[str]:
    """List the IDs that a link may name.

    A link ends in its message's ID, or in `p` and a timestamp ID without its decimal point.
    """
    try:
        last = urlsplit(link).path.rstrip("/").rpartition("/")[2]
    except ValueError:
        return []
    return [last, re.sub(r"^p(\d+)(\d{6})$", r"\1.\2", last)] if "/" in link else []


def _person(person: PersonId, tx: Transaction, config: Config) -> Selection:
    return erasure.of_person(tx, person)


def _revisions(
    key: str | None, first: int, last: int, tx: Transaction, config: Config
) -> Selection:
    agents = {each.key: each.id for each in snapshots.every(tx, AgentIdentity)}
    if key is None and len(config.agents) == 1:
        [key] = config.agents
    if key not in agents:
        raise Refusal(f"Say whose note with --agent. Choose from: {', '.join(agents)}.")
    newest = notes.newest_number(tx, agents[key])
    if first <= newest <= last:
        raise Refusal(
            f"Revision {newest} is the note as it stands. Edit the text out of the note first, "
            "and then purge the revisions that held it."
        )
    saved = snapshots.every(tx, NoteRevision, agent_id=agents[key])
    found = {(each.agent_id, each.number) for each in saved if first <= each.number <= last}
    if not found:
        raise Refusal("The note has no such revision. `/note history` lists them.")
    return Selection(revisions=found)
