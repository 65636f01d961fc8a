"""Who stands behind a run. It has the rights of the least privileged of them.

A run's `requester` is only the one to address and to charge. Ask here what the run may do.
"""

from dataclasses import dataclass

from bot.kernel.agents import Agent, Caller
from platforms.ids import PersonId
from store import messages, runs
from store.engine.transaction import Transaction
from store.features import machines
from store.run_kinds import AUTOMATION, CHAT
from store.tables import Run


@dataclass(frozen=True)
class Askers:
    """The people whose words a run holds."""

    run: Run
    people: tuple[Caller, ...]
    """Each once, the latest to speak first. Empty if nobody asked, as for a timed reflection."""
    by_message: bool
    """Whether it answers a message that still stands, and not a schedule, a task or an event."""
    lender: str | None
    """Whose connected machine it runs on."""

    @property
    def ids(self) -> set[str]:
        return {person.id for person in self.people}

    @property
    def only(self) -> Caller | None:
        """The one person, if it acts on no other person's, agent's or sender's words."""
        is_alone = len(self.people) == 1 and self.run.kind in (CHAT, AUTOMATION)
        return self.people[0] if is_alone else None

    def are_owners(self, agent: Agent) -> bool:
        """A connected machine makes its run's tool calls, so its lender must be an owner too."""
        return self.run.by_owner and self.lender in (None, *agent.owners)


def behind(tx: Transaction, run: Run) -> Askers:
    """The authors of a run's messages, steers and answers, and whoever it was started for."""
    held = runs.messages_held(tx, run)
    people: dict[str, Caller] = {}
    for message in reversed(held):
        keys, owner = frozenset(map(PersonId, message.author_keys)), message.by_owner
        if later := people.get(message.author):
            keys, owner = keys & later.keys, owner and later.owner
        people[message.author] = Caller(PersonId(message.author), message.author_name, keys, owner)
    if run.requester and run.requester not in people:
        id = PersonId(run.requester)
        keys = frozenset(map(PersonId, [id, *messages.keys_of(tx, id)]))
        people[id] = Caller(id, run.requester_name, keys, run.by_owner)
    machine = machines.find(tx, run.machine) if run.machine else None
    by_message = any(not message.deleted_at for message in held)
    return Askers(run, tuple(people.values()), by_message, machine.lender if machine else None)
