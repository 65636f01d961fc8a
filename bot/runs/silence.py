"""How a run says that it has nothing to say."""

from string import punctuation, whitespace

NO_UPDATE = "ROOST_NO_UPDATE"


def asks_for_silence(answer: str) -> bool:
    """Whether the last line is `NO_UPDATE`, even bolded, fenced or with a full stop."""
    last_line = answer.rstrip(punctuation + whitespace).rpartition("\n")[2]
    return last_line.lstrip(punctuation + whitespace).replace("\\", "") == NO_UPDATE


def may_become_silence(text_so_far: str) -> bool:
    """Whether a text that is still streaming is empty, the start of `NO_UPDATE`, or ends in it."""
    bare = text_so_far.replace("\\", "").strip(punctuation + whitespace)
    return NO_UPDATE.startswith(bare) or asks_for_silence(text_so_far)
