"""Reads and writes SKILL.md: YAML front matter with a name and a description, then Markdown."""

import re
from dataclasses import dataclass
from pathlib import Path

from bot.base.documents import plain
from bot.base.refusal import Refusal

FILE_NAME = "SKILL.md"
MAX_BYTES = 200_000
MAX_FRONT_MATTER = 8_000
MAX_NAME = 64

_NAME = re.compile(r"[a-z0-9]+(-[a-z0-9]+)*")
_FRONT_MATTER = re.compile(r"---[ \t]*\n(.*?)\n---[ \t]*(\n|$)", re.DOTALL)
_OTHER_KEY = re.compile(
    r"^(?!(?:name|description) *:)[\w-]+ *:.*(?:\n(?:[ \t-].*|$))*", re.MULTILINE
)
_PLAIN_DESCRIPTION = re.compile(r"^description:[ \t]+(?![\"'|>])", re.MULTILINE)


@dataclass(frozen=True)
class Skill:
    name: str
    description: str
    text: str
    """The whole file."""
    folder: Path | None = None
    """Where its other files are. None for a skill that was saved in chat."""


def read_file(path: Path) -> str:
    """A SKILL.md's text, or a `Refusal` that completes "FILE cannot be used: "."""
    try:
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise Refusal(f"it cannot be read ({error.strerror}).") from None
    if len(data) > MAX_BYTES:
        raise Refusal(f"it is over {MAX_BYTES:,} bytes. Move details into other files.")
    # A skill is read with nobody there to check a guess.
    if not (decoded := plain.decode(data)).is_text or decoded.guess:
        raise Refusal("it is not UTF-8 text. Save it as UTF-8.")
    return re.sub(r"\r\n?", "\n", decoded.text)


def parse(text: str, folder: Path | None = None) -> Skill:
    """The skill in this text, or a `Refusal` that completes "FILE cannot be used: "."""
    import yaml

    if not (found := _FRONT_MATTER.match(text.lstrip()[:MAX_FRONT_MATTER])):
        raise Refusal("it must begin with `name:` and `description:` between two `---` lines.")
    # Other keys are not read, so a slip in one does no harm. Pasted text has no-break spaces.
    front_matter = _OTHER_KEY.sub("", found[1].replace("\xa0", " "))
    # Descriptions often hold an unquoted colon, which YAML allows only in a block.
    front_matter = _PLAIN_DESCRIPTION.sub("description: >\n ", front_matter)
    try:
        fields = yaml.load(front_matter, yaml.BaseLoader)
    except yaml.reader.ReaderError:
        raise Refusal("its front matter holds a control character. Type it afresh.") from None
    except (yaml.YAMLError, RecursionError):
        raise Refusal(
            "its front matter is not valid YAML. Check the quotation marks and the indentation of "
            "`name:` and `description:`."
        ) from None
    name = fields.get("name") if isinstance(fields, dict) else None
    if not isinstance(name, str) or len(name) > MAX_NAME or not _NAME.fullmatch(name):
        raise Refusal(f"its `name` must be up to {MAX_NAME} lowercase letters, digits and hyphens.")
    description = fields.get("description")
    if not isinstance(description, str) or not description.strip():
        raise Refusal("it needs a `description` that says when to use it.")
    return Skill(name, " ".join(description.split()), text, folder)


def write(name: str, description: str, body: str) -> str:
    import yaml

    fields = {"name": name, "description": " ".join(description.split())}
    front_matter = yaml.safe_dump(fields, allow_unicode=True, sort_keys=False, width=10_000)
    return f"---\n{front_matter}---\n\n{body.strip()}\n"
