"""Who may run and approve on a machine, and the runs that wait for one."""

from collections.abc import Iterable

from bot.base.wording import literal
from bot.kernel.agents import Agent
from bot.kernel.choices import choices_for
from store import runs
from store.engine.transaction import Transaction
from store.features import machines
from store.tables import Conversation, Run


def refusal_for(
    tx: Transaction, agent: Agent, conversation: Conversation, person: str
) -> str | None:
    """Why this person cannot run anything on the conversation's machine, if they cannot."""
    if not (name := choices_for(agent, conversation).machine):
        return None
    machine = machines.find(tx, name)
    if not machine or not machine.token_hash:
        return f"The machine {name} has been revoked. An owner can choose another with `machine`."
    if person not in machine.users:
        lender = literal(machine.lender_name)
        return (
            f"This conversation runs on {lender}'s machine, {name}, which only the people they "
            f"name may use. Ask them for `/roost machine allow {name} @you`."
        )
    return None


def approvers(tx: Transaction, run: Run) -> list[str] | None:
    """Who may decide on a run's approvals, or None if it is not on a machine."""
    machine = machines.find(tx, run.machine) if run.machine else None
    return machine.users if machine else None


def release(tx: Transaction, waiting: Iterable[Run]) -> None:
    """Let held runs try again at once."""
    for run in waiting:
        runs.lift_hold(tx, run)
