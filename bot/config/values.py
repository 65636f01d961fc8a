"""Reads single config values as people type them. A ValueError gives the fix for a wrong one."""

import re
from datetime import time, timedelta
from pathlib import Path
from typing import Annotated, Any
from urllib.parse import urlsplit

from pydantic import AfterValidator, BeforeValidator, Field, WrapValidator
from tzlocal import get_localzone_name

from bot.base.times.timing import ScheduleError, is_time, parse_duration, parse_time, parse_zone
from platforms.config import as_keyword, url
from platforms.emoji import qualified
from platforms.ids import ChannelId, PersonId
from platforms.registry import example_person


def _whole_number(value: Any) -> Any:
    # Left to pydantic, true would be 1 and "48.000" would be 48.
    if isinstance(value, str) and value.strip().isdecimal():
        return int(value)
    return value


def _dollars(value: Any) -> float:
    typed = str(value).strip().removeprefix("$")
    if not re.fullmatch(r"\d{1,9}(\.\d+)?", typed) or not float(typed):
        raise ValueError("Write an amount of US dollars above zero, such as 20 or 2.50.")
    return float(typed)


def _texts(value: Any) -> Any:
    """Read a list of texts. One value stands for a list of it, and a number for its digits."""
    items = [value] if isinstance(value, str | int) else value
    if not isinstance(items, list):
        return value
    return [str(item) if type(item) is int else item for item in items]


def _names(value: Any) -> Any:
    """Read a list of names, splitting at commas and dropping repeats."""
    items = _texts(value)
    if not isinstance(items, list) or not all(isinstance(item, str) for item in items):
        return items
    names = (name.strip() for item in items for name in item.split(","))
    return list(dict.fromkeys(filter(None, names)))


def names_or(*keywords: str, example: str = "") -> WrapValidator:
    """A validator that accepts either one of these keywords or a list of names."""

    def read(value: Any, validate: Any) -> Any:
        names = _names(value)
        if not isinstance(names, list | tuple) or not all(isinstance(n, str) for n in names):
            words = ", ".join(f'"{each}"' for each in keywords)
            raise ValueError(f'Write {words} or a list, such as ["{example or example_person()}"].')
        is_keyword = len(names) == 1 and as_keyword(names[0]) in keywords
        return validate(as_keyword(names[0]) if is_keyword else names)

    return WrapValidator(read)


def _database_url(value: str) -> str:
    try:
        scheme = urlsplit(value).scheme
    except ValueError:
        scheme = ""
    if scheme not in ("postgres", "postgresql", "postgresql+psycopg") or "://" not in value:
        raise ValueError(
            'This is not a PostgreSQL URL. Write "postgresql://roost@localhost/roost", with any '
            "special characters percent-encoded, or leave it out to use SQLite in data_dir."
        )
    return f"postgresql://{value.partition('://')[2]}"


def _listen(value: Any) -> str:
    typed = str(value).strip()
    match = re.fullmatch(r"(?:(\[[0-9a-fA-F:.]+\]|[\w.-]+):)?([0-9]{1,5})", typed)
    if not match or int(match[2]) > 65_535:
        raise ValueError(
            'Write a host and a port up to 65535: "127.0.0.1:8080", or "0.0.0.0:8080" to '
            "listen on every interface."
        )
    return f"{match[1] or '127.0.0.1'}:{match[2]}"


def _hosts(entries: tuple[str, ...]) -> tuple[str, ...]:
    """Each as `host` or `host:port`. A pasted address counts as its host."""
    hosts = []
    for entry in entries:
        try:
            parts = urlsplit(entry if "://" in entry else f"//{entry}")
            is_host = parts.hostname and parts.port != 0 and not re.search(r"[\s*@]", parts.netloc)
        except ValueError:
            is_host = False
        if not is_host or re.fullmatch(r"[\d.]+/\d+", entry):
            raise ValueError('List each host by name, such as "wiki.internal" or "10.0.0.5:8080".')
        hosts.append(parts.netloc.lower())
    return tuple(hosts)


def _prefix(value: str) -> str:
    if not re.fullmatch(r"[^\s/]\S{0,7}", value):
        raise ValueError(
            'Use up to 8 characters with no space, such as "!". The platforms keep "/" for '
            "slash commands."
        )
    return value


def _picture(value: str) -> str:
    if re.fullmatch(r"https://[^/\s]\S*", value):
        return value
    if (emoji := qualified(value)) is None:
        raise ValueError('Write one emoji, such as "🌿", or an image\'s address from https:// on.')
    return emoji


def _path(value: Any) -> Path:
    if not isinstance(value, str | Path) or not str(value).strip() or "\0" in str(value):
        raise ValueError('Write a folder in quotes, such as "data" or "~/projects/garden".')
    try:
        return Path(str(value).strip()).expanduser()
    except RuntimeError:
        raise ValueError("The home folder after ~ is unknown. Write the full path.") from None


def _reflection(value: Any) -> time | timedelta | None:
    if value is None or value is False or as_keyword(value) in ("off", "never", "none", "false"):
        return None
    if isinstance(value, time | timedelta):
        return value
    forms = 'Write a time such as "09:00", a duration such as "6h", or "off".'
    if not isinstance(value, str):
        raise ValueError(forms)
    try:
        return parse_time(value) if is_time(value) else parse_duration(value)
    except ScheduleError as error:
        raise ValueError(f"{str(error).rpartition('. ')[0]}. {forms}") from None


def _history(value: Any) -> timedelta | None:
    if value is None or value is False or as_keyword(value) in ("off", "none", "false"):
        return None
    if isinstance(value, timedelta):
        return value
    try:
        return parse_duration(str(value))
    except ScheduleError:
        raise ValueError(
            'Write how far back to read, such as "30d" or "12 weeks", or "off".'
        ) from None


def machine_zone() -> str:
    try:
        return parse_zone(get_localzone_name() or "UTC").key
    except (LookupError, ValueError):
        raise ValueError(
            'This machine\'s time zone has no usable name. Set one, such as "Europe/Berlin".'
        ) from None


def _retention(value: Any) -> timedelta | None:
    fix = 'Write how long to keep things, a day or more, such as "90d" or "52 weeks", or "off".'
    try:
        age = _history(value)
    except ValueError:
        raise ValueError(fix) from None
    # "6m" is six minutes, and whoever meant months would lose everything.
    if age is not None and age < timedelta(days=1):
        raise ValueError(fix)
    return age


Count = Annotated[int, Field(strict=True), BeforeValidator(_whole_number)]
Dollars = Annotated[float, BeforeValidator(_dollars)]
Text = Annotated[str, Field(min_length=1)]
Texts = Annotated[tuple[str, ...], BeforeValidator(_texts)]
Names = Annotated[tuple[str, ...], BeforeValidator(_names)]
Channels = Annotated[tuple[ChannelId, ...], BeforeValidator(_names)]
People = Annotated[tuple[PersonId, ...], BeforeValidator(_names)]
Hosts = Annotated[Names, AfterValidator(_hosts)]
Folder = Annotated[Path, BeforeValidator(_path)]
Folders = Annotated[tuple[Folder, ...], BeforeValidator(_texts)]
Picture = Annotated[str, AfterValidator(_picture)]
Prefix = Annotated[str, AfterValidator(_prefix)]
Listen = Annotated[str, BeforeValidator(_listen)]
BaseUrl = Annotated[str, url("http://localhost:11434/v1", "http", "https")]
PublicUrl = Annotated[
    str,
    url("https://roost.example.com", "https", "http"),
    AfterValidator(lambda value: value.rstrip("/")),
]
DatabaseUrl = Annotated[str, AfterValidator(_database_url)]
Zone = Annotated[str, AfterValidator(lambda name: parse_zone(name).key)]
History = Annotated[timedelta | None, BeforeValidator(_history)]
Retention = Annotated[timedelta | None, BeforeValidator(_retention)]
Reflection = Annotated[time | timedelta | None, BeforeValidator(_reflection)]
