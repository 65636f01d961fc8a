"""Finds the to-do, reminder or fact that a model names.

Their IDs are small numbers, so a guess usually hits something. A model names each by its words.
"""

import re
from collections.abc import Callable, Collection, Iterable, Mapping

from bot.base.refusal import NOT_FOUND, Refusal
from bot.base.wording import excerpt
from store import runs
from store.engine.transaction import Transaction
from store.search.words import fold

UNCLEAR = "UNCLEAR"
"""The code of a refusal that asks the model to say which one it means."""
SUGGESTED = 10
_TYPED_ID = re.compile(r"\b([a-z]\d+)\b|(?:#|\b(?:reminder|number) )(\d+)\b(?![:./-]\d)")


def words_of(text: str) -> list[str]:
    return re.findall(r"\w+", fold(text))


def ids_asked(tx: Transaction, run_id: str) -> set[str]:
    """What may be an ID in the messages that a run answers. A bare number may be a time."""
    texts = (fold(message.text) for message in runs.messages(tx, run_id))
    return {lettered or number for text in texts for lettered, number in _TYPED_ID.findall(text)}


def closest(given: str, texts: Mapping[str, str]) -> list[str]:
    """The IDs of the texts that have any of the given words, those with the most first."""
    words = set(words_of(given))
    shared = {id: len(words.intersection(words_of(text))) for id, text in texts.items()}
    return sorted(filter(shared.__getitem__, texts), key=lambda id: -shared[id])


def pick(
    given: str,
    texts: Mapping[str, str],
    *,
    noun: str,
    asked: Collection[str],
    choices: Mapping[str, str] | None = None,
) -> str:
    """Return the ID of the one of `texts` that has the given words, or refuse.

    The words may follow an ID. An ID alone counts only if it was `asked` for. What looks like an
    ID, as in "5 eggs", is a word if a text has it, unless "#" or the noun marks it.
    A refusal quotes from `choices`, which describes some of them by ID, and from nothing else.
    """
    described = choices or {}

    def refusal(cause: str, code: str, ids: Iterable[str]) -> Refusal:
        shown = [described[id] for id in dict.fromkeys(ids) if id in described]
        more = ["…"] * (len(shown) > SUGGESTED)
        among = f" Choose from: {'; '.join(shown[:SUGGESTED] + more)}" if shown else ""
        return Refusal(f"{cause} Nothing was changed.{among}", code)

    def having(test: Callable[[str], bool]) -> list[str]:
        return [id for id, text in texts.items() if test(text)]

    whole = fold(re.sub(r"\w*…\s*$", "", given))  # A choice may be cut short in mid-word.
    words = words_of(whole)
    found = having(lambda text: fold(text).split() == fold(given).split())
    is_exact = bool(found)
    if not found and words:
        found = having(lambda text: words_of(text) == words) or having(
            lambda text: set(words) <= set(words_of(text))
        )
    opening = re.fullmatch(rf"(?s)\W*?({noun}\s+#?|#)?(\w+)[^\w\s]*(\s.*)?", whole)
    if opening and (id := next((id for id in texts if fold(id) == opening[2]), None)):
        rest = set(words_of(opening[3] or ""))
        fits = rest <= set(words_of(f"{texts[id]} {described.get(id, '')}"))
        if fits and (not found or (opening[1] and rest and not is_exact)):
            if rest or opening[2] in asked:
                return id
            raise refusal(f"Name the {noun} by its words, and not by an ID alone.", UNCLEAR, texts)
    if not found:
        cause = f"No {noun} here has the words “{excerpt(given, 60)}”."
        raise refusal(cause, NOT_FOUND, [*closest(given, texts), *texts])
    if len(found) > 1:
        cause = f'Several {noun}s have those words. Put "#" and the ID of the right one first.'
        raise refusal(cause, UNCLEAR, found)
    return found[0]
