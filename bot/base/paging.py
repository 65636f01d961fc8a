"""Gives a model a long text one page at a time."""


def page_of(text: str, after: int, size: int) -> dict[str, str]:
    """A tool's result for `size` characters from `after` on. `more` says how to get the rest."""
    end = after + size
    page = {"text": text[after:end]}
    if end < len(text):
        page["more"] = f"It has {len(text):,} characters. Read on with after={end}."
    elif after and not page["text"]:
        page["text"] = f"(Nothing is there: the text has {len(text):,} characters.)"
    return page
