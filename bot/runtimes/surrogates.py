"""Mends text that a stream has cut in the middle of a UTF-16 surrogate pair, such as an emoji."""


def join_surrogates(text: str) -> str:
    """Make one character of each pair. A lone half stays, since its partner may yet arrive."""
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "surrogatepass")


def mend_surrogates(text: str) -> str:
    """Make one character of each pair, and U+FFFD of a lone half, which UTF-8 cannot hold."""
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
