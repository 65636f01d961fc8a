"""The building blocks of a table in config.toml, for the platforms' tables and the bot's own."""

import re
from typing import Any
from urllib.parse import urlsplit

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict


class Table(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, str_strip_whitespace=True)


def as_keyword(value: Any) -> Any:
    """Spell a keyword the one way that Roost does: "Two way" becomes "two-way"."""
    return re.sub(r"[ _]", "-", value.strip().lower()) if isinstance(value, str) else value


Word = BeforeValidator(as_keyword)


def url(example: str, *schemes: str) -> AfterValidator:
    """A validator that accepts only a URL with a host and one of these schemes."""

    def read(value: str) -> str:
        try:
            parts = urlsplit(value)
            valid = parts.scheme in schemes and parts.hostname and parts.port != 0
        except ValueError:
            valid = False
        if not valid or re.search(r"\s", value):
            starts = " or ".join(f"{scheme}://" for scheme in schemes)
            raise ValueError(f'This is not a URL. Start with {starts}, as in "{example}".')
        return value

    return AfterValidator(read)
