"""What the bot shows: posts, forms and commands, declared once and rendered by each platform.

An `action` is an opaque key of at most 100 characters that comes back in the interaction. Labels,
titles and footers are plain text, which a platform shortens to fit.
"""

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass
from typing import Literal

MAX_OPTIONS = 25
MAX_MENTIONS = 10


@dataclass(frozen=True)
class Button:
    label: str
    action: str
    style: Literal["plain", "primary", "danger"] = "plain"


@dataclass(frozen=True)
class Option:
    label: str
    value: str
    """At most 75 characters."""


@dataclass(frozen=True)
class Menu:
    label: str
    action: str
    options: tuple[Option, ...]
    """One to `MAX_OPTIONS`."""


@dataclass(frozen=True)
class Upload:
    name: str
    data: bytes


@dataclass(frozen=True)
class Signature:
    """Says which agent a post is from, where several share one bot."""

    name: str
    picture: str
    """An emoji, or an image's https URL."""


@dataclass(frozen=True)
class Post:
    """A message to show. Nothing in it pings, except the people in `mentions`."""

    text: str = ""
    """Markdown from anyone: a platform's own control markup in it stays text."""
    footer: str = ""
    """Small print on one line, shortened to 200 characters."""
    buttons: tuple[Button, ...] = ()
    """At most 15."""
    menus: tuple[Menu, ...] = ()
    """At most two."""
    mentions: tuple[str, ...] = ()
    """People's IDs, or `role:ID`. The first `MAX_MENTIONS` are used."""
    file: Upload | None = None
    signature: Signature | None = None
    """Shown as the post's author where the platform can, and else in `signed_footer`."""

    @property
    def signed_footer(self) -> str:
        """The footer, after the name of the agent that the post is from."""
        name = self.signature.name if self.signature else ""
        return " · ".join(filter(None, (name, self.footer)))


@dataclass(frozen=True)
class Field:
    name: str
    label: str
    kind: Literal["line", "text", "choice", "file"] = "line"
    value: str = ""
    """Never shortened: the caller keeps it within `Limits.form_text`."""
    options: tuple[Option, ...] = ()
    required: bool = True
    hint: str = ""


@dataclass(frozen=True)
class Form:
    """One to five fields. Cannot answer a submission."""

    title: str
    action: str
    fields: tuple[Field, ...]


@dataclass(frozen=True)
class Private:
    """An answer, of any length, that only the person who asked can see."""

    post: Post
    replace: bool = False
    """Takes the place of the private answer whose control was clicked, if there is one."""


@dataclass(frozen=True)
class FieldErrors:
    """Refuses a submission, by field name, in plain text. What was typed stays within reach."""

    errors: Mapping[str, str]


@dataclass(frozen=True)
class Suggestions:
    options: tuple[Option, ...]


@dataclass(frozen=True)
class Later:
    """Acknowledge now, then await the answer."""

    answer: Callable[[], Awaitable[Private]]


Response = Private | Form | FieldErrors | Suggestions | Later | None


@dataclass(frozen=True)
class Command:
    """`/group name ARGUMENT`. All that follows the name is one piece of text."""

    group: str
    name: str
    description: str
    argument: str = ""
    """A lower-case word for that text, or empty when the command takes none."""
    required: bool = False
    suggests: bool = False
    takes_file: bool = False
    secondary: bool = False
    """Whether it gives up its place on a platform that has no room for its whole group."""
    everyday: bool = False
    """Whether menus and help lead with it."""
    offered: bool = True
    """False if this install has no use for it. Menus leave it out, but it can still be run."""

    @property
    def usage(self) -> str:
        """Its name and argument, such as `search TEXT` or `show [N]`."""
        argument = self.argument.upper() if self.required else f"[{self.argument.upper()}]"
        return f"{self.name} {argument}" if self.argument else self.name


@dataclass(frozen=True)
class Shortcut:
    """An entry in a message's own menu."""

    label: str
    action: str
