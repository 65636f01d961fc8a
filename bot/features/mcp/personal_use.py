"""Whose own account a run may use, and what that person must first agree to."""

from bot.base.refusal import FORBIDDEN, Refusal
from bot.base.wording import literal
from bot.features.mcp.servers import Server
from bot.kernel.access import askers
from bot.kernel.access.addressing import label_of
from bot.kernel.access.reach import readers_of
from bot.kernel.agents import Caller
from bot.kernel.job import Job
from bot.kernel.tools import Consent
from store import conversations
from store.engine.transaction import Transaction
from store.features import automations
from store.run_kinds import CHAT
from store.tables import Run

PLACE, AUTOMATION = "place:", "automation:"
"""How such entries of a sign-in's `agreed` begin. Any other is the title of an approval."""

CIRCLES = {
    "private": "They are all on your team.",
    "public": "Your whole team may be among them.",
    "outside": "Guests and outsiders may be among them.",
}
"""Each has its own words, since the gate does not ask one call the same question twice."""

NOBODY = (
    "This server uses the account of the one person who asked. This run holds someone else's "
    "words too, or no person's message, so it has no account. They can ask again by themselves."
)


def account_holder(tx: Transaction, run: Run, job: Job) -> Caller:
    """The one person whose account the run may use now, or a `Refusal`.

    Ask again before each use: another person's steer can join a run at any moment.
    """
    behind = askers.behind(tx, run)
    person = behind.only
    if not person or not (behind.by_message if run.kind == CHAT else _is_own_schedule(tx, run)):
        raise Refusal(NOBODY, FORBIDDEN)
    # A connected machine chooses its run's calls and reads their results.
    if job.choices.machine and behind.lender != person.id:
        raise Refusal("A person's own account is not used on someone else's machine.", FORBIDDEN)
    return person


def _is_own_schedule(tx: Transaction, run: Run) -> bool:
    """False if an event starts it, or it has had another author or prompt since it was queued."""
    automation = automations.get(tx, run.source or "")
    is_same = (automation.author, automation.prompt) == (run.requester, run.task)
    return is_same and not automation.trigger


def standing_consent(
    tx: Transaction, run: Run, job: Job, server: Server, person: Caller
) -> tuple[str, Consent] | None:
    """What a person agrees to once for a schedule or a shared place, and its entry in `agreed`.

    The question comes again once a private place is public, or a guest or an outsider reads along.
    """
    is_public = any(readers_of(tx, place) == "everyone" for place in job.outputs.places)
    circle = "outside" if not job.reach.is_inside else "public" if is_public else "private"
    if run.kind != CHAT:
        automation = automations.get(tx, run.source or "")
        there = conversations.get(tx, automation.to_id or automation.conversation_id)
        return f"{AUTOMATION}{automation.id}:{automation.revision}-{circle}", Consent(
            f"Let the automation {automation.name} use your {server.name} account?",
            automation.prompt,
            of=(person.id,),
            if_declined="Its author does not let it use their account.",
            note=f"It runs without you, and posts in {literal(label_of(tx, there))}. "
            f"Whoever sees this card can read its results too. {CIRCLES[circle]} "
            "Any change to it asks you again.",
        )
    if job.conversation.person == person.id:
        return None
    return f"{PLACE}{job.conversation.audience}:{circle}", Consent(
        f"May what your {server.name} account returns show here?",
        "",
        of=(person.id,),
        if_declined="They do not want their account's data to show here. Suggest a DM.",
        note="Everyone who can see this place can read it, and ask about it later. "
        f"{CIRCLES[circle]} You are asked once for this place.",
    )
