"""What an automation may do besides posting, once its author confirms: open hosts, add to the note.

Whatever it could not do is refused here, when it is saved.
"""

import re
from collections.abc import Sequence

from yarl import URL

from bot.base.refusal import Refusal
from bot.base.wording import excerpt, listed
from store.features.automations import Automation

MAX_HOSTS = 10
_ASKS_FOR_NOTE = re.compile(
    r"add_to_note|\b(add|append|write|save|put|record|log)\b[^.\n]{0,80}"
    r"\b(to|in|into) (the|our) ((team|team['’]s|shared) )*note\b",
    re.IGNORECASE,
)
_HOST = re.compile(r"[\w.:-]{1,253}")


def asks_for_note(prompt: str) -> bool:
    """Whether a prompt plainly says to add to the note. The form has no other way to tell."""
    return bool(_ASKS_FOR_NOTE.search(prompt))


def read_hosts(typed: Sequence[str]) -> list[str]:
    """Each host in the one spelling that is requested. A whole address stands for its host."""
    hosts = sorted({_host_of(each.strip()) for each in typed if each.strip()})
    if len(hosts) > MAX_HOSTS:
        raise Refusal(f"An automation can have at most {MAX_HOSTS} hosts.")
    return hosts


def in_words(automation: Automation) -> list[str]:
    """A plain sentence for each ability."""
    words = []
    if automation.hosts:
        words.append(f"It may open any address at {listed(automation.hosts)}.")
    if automation.adds_to_note:
        words.append("It may add to the note, where the team reads what it writes.")
    return words


def _host_of(typed: str) -> str:
    try:
        url = URL(typed if "://" in typed else f"https://{typed}")
        if _HOST.fullmatch(url.raw_host or "") and (host := url.host_port_subcomponent):
            return host
    except ValueError:
        pass
    raise Refusal(f"{excerpt(typed)} is not a host. Name each in full, as in ci.example.com.")
