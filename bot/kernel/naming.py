"""Finds the to-do, reminder or fact that a model names.

Their IDs are small numbers, so a guess usually hits something. A model names each by its words.
"""

import re
from collections.abc import Callable, Collection, Mapping

from bot.base.refusal import NOT_FOUND, Refusal
from bot.base.wording import excerpt
from store import runs
from store.engine.database import Transaction
from store.search.words import fold

UNCLEAR = "UNCLEAR"
"""The code of a refusal that asks the model to say which one it means."""
SUGGESTED = 10


def words_of(text: str) -> list[str]:
    return re.findall(r"\w+", fold(text))


def words_asked(tx: Transaction, run_id: str) -> set[str]:
    """The words of the messages that a run answers."""
    return {word for message in runs.messages(tx, run_id) for word in words_of(message.text)}


def pick(
    given: str,
    texts: Mapping[str, str],
    *,
    noun: str,
    asked: Collection[str],
    choices: Mapping[str, str] | None = None,
) -> str:
    """Return the ID of the one of `texts` that has the given words, or refuse.

    The words may follow an ID. An ID alone counts only if it is among the words that were `asked`.
    A refusal quotes from `choices`, which describes some of them by ID, and from nothing else.
    """

    def refusal(cause: str, code: str, ids: Collection[str]) -> Refusal:
        shown = [choices[id] for id in ids if id in choices] if choices else []
        more = ["…"] * (len(shown) > SUGGESTED)
        among = f" Choose from: {'; '.join(shown[:SUGGESTED] + more)}" if shown else ""
        return Refusal(f"{cause} Nothing was changed.{among}", code)

    def having(test: Callable[[str], bool]) -> list[str]:
        return [id for id, text in texts.items() if test(text)]

    words = words_of(re.sub(r"\w*…\s*$", "", given))  # A choice may be cut short in mid-word.
    if words[:1] == [noun] and words[1:2] and words[1] in texts:
        del words[0]
    found = having(lambda text: fold(text).split() == fold(given).split())
    if not found and words and (id := next((id for id in texts if fold(id) == words[0]), None)):
        if len(words) == 1 and words[0] not in asked:
            raise refusal(f"Name the {noun} by its words, and not by an ID alone.", UNCLEAR, texts)
        if set(words[1:]) <= set(words_of(f"{texts[id]} {(choices or {}).get(id, '')}")):
            return id
    if not found and words:
        found = having(lambda text: words_of(text) == words) or having(
            lambda text: set(words) <= set(words_of(text))
        )
    if not found:
        raise refusal(f"No {noun} here has the words “{excerpt(given, 60)}”.", NOT_FOUND, texts)
    if len(found) > 1:
        cause = f'Several {noun}s have those words. Put an ID before them, as "{found[0]} …".'
        raise refusal(cause, UNCLEAR, found)
    return found[0]
