"""Which addresses the agent may fetch without asking.

An address can carry data out, so one that the model made up, or found in a page, needs the
requester's consent. It is safe where a person or a search engine wrote every character of it.
"""

import re
from hashlib import blake2b

from store import links, receipts
from store.engine.transaction import Transaction
from store.features.automations import confirmed_for
from store.tables import Run

_ADDRESS = re.compile(r"https?://[^\s<>`\"]{1,4000}", re.IGNORECASE)
_BEFORE_NEXT_ADDRESS = re.compile(r"\]\(|[,;](?=https?://)")
_PROSE_FOLLOWS = re.compile(r"[^!-~]|\|")
_PUNCTUATION = ".,;:!?*_~')]。，、！？）”’"


def written_in(text: str) -> set[str]:
    """Every reading of the addresses in a text.

    Where one ends is not always clear: its last punctuation, and anything from the first character
    outside ASCII, may belong to the sentence around it. It counts both ways.
    """
    found: set[str] = set()
    for written in _addresses(text):
        unescaped = re.sub(r"\\([^\w\s]|_)", r"\1", written)
        for spelling in (written, unescaped, _PROSE_FOLLOWS.split(unescaped, 1)[0]):
            bare = spelling.rstrip(_PUNCTUATION)
            ending = spelling[len(bare) :][:5]
            found.update(bare + ending[:length] for length in range(len(ending) + 1))
    return found


def has_unvouched_address(tx: Transaction, run: Run, text: str) -> bool:
    """Whether the model has put an address of its own in a text, such as an automation's prompt."""
    endings = ({written, written.rstrip(_PUNCTUATION)} for written in _addresses(text))
    return not all(any(is_vouched_for(tx, run, url) for url in either) for either in endings)


def _addresses(text: str) -> list[str]:
    return _ADDRESS.findall(_BEFORE_NEXT_ADDRESS.sub(" ", text))


def is_vouched_for(tx: Transaction, run: Run, url: str) -> bool:
    """Whether this run may fetch exactly this address unasked."""
    if receipts.exists(tx, _receipt(run, url)):
        return True
    return any(url in written_in(text) for text in links.written_by_people(tx, run))


def has_requester(tx: Transaction, run: Run) -> bool:
    """Whether a person is waiting for this run. An automation's author is not."""
    return bool(run.requester) and not links.automation_of(tx, run)


def confirmed_hosts(tx: Transaction, run: Run) -> list[str]:
    """The hosts at which an automation's author lets it open any address."""
    automation = confirmed_for(tx, run)
    return automation.hosts if automation else []


def vouch_for(tx: Transaction, run: Run, url: str) -> None:
    """Let the run's conversation fetch an address that a search returned or a person approved."""
    receipts.first_time(tx, _receipt(run, url))


def _receipt(run: Run, url: str) -> str:
    """Only a hash is stored, since a purge does not reach receipts."""
    digest = blake2b(url.encode(errors="replace"), digest_size=16).hexdigest()
    return f"address:{run.conversation_id}:{digest}"
