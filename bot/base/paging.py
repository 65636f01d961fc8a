"""Gives a model a long text one page at a time."""


def page_of(text: str, offset: int, size: int) -> dict[str, str]:
    """A tool's result for `size` characters from `offset` on. `more` says how to get the rest."""
    end = offset + size
    page = {"text": text[offset:end]}
    if end < len(text):
        page["more"] = f"It has {len(text):,} characters. Read on with offset={end}."
    elif offset and not page["text"]:
        page["text"] = f"(Nothing is there: the text has {len(text):,} characters.)"
    return page
