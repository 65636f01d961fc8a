"""Which addresses the agent may fetch without asking.

An address can carry data out, so one that the model made up, or found in a page, needs the
requester's consent. It is safe where a person or a search engine wrote every character of it.
"""

from hashlib import blake2b

from bot.features.web import addresses
from store import links, receipts
from store.database import Transaction
from store.tables import Run


def is_vouched_for(tx: Transaction, run: Run, url: str) -> bool:
    """Whether this run may fetch exactly this address unasked."""
    if receipts.exists(tx, _receipt(run, url)):
        return True
    return any(url in addresses.written_in(text) for text in links.written_by_people(tx, run))


def has_requester(tx: Transaction, run: Run) -> bool:
    """Whether a person is waiting for this run. An automation's author is not."""
    return bool(run.requester) and not links.automation_prompt(tx, run)


def vouch_for(tx: Transaction, run: Run, url: str) -> None:
    """Let the run's conversation fetch an address that a search returned or a person approved."""
    receipts.first_time(tx, _receipt(run, url))


def _receipt(run: Run, url: str) -> str:
    """Only a hash is stored, since a purge does not reach receipts."""
    digest = blake2b(url.encode(errors="replace"), digest_size=16).hexdigest()
    return f"address:{run.conversation_id}:{digest}"
