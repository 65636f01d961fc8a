"""The note's format. Blocks are always in normal form, so those that read alike compare equal."""

import re
from collections.abc import Iterable, Sequence
from itertools import groupby
from typing import Any, Literal, NamedTuple, Self
from uuid import UUID, uuid4

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    TypeAdapter,
    ValidationError,
    ValidationInfo,
    field_validator,
    model_validator,
)

from bot.base.refusal import Refusal

MAX_BLOCKS = 500
MAX_SPANS = 500
MAX_SPAN_TEXT = 20_000
MAX_JSON = 200_000
MAX_INDENT = 8

BlockType = Literal[
    "paragraph", "heading", "bullet", "ordered", "todo", "quote", "code", "table", "rule"
]
LIST_ITEMS = ("bullet", "ordered", "todo")

_SAFE_LINK = re.compile(r"(?i:https?://(?!/)|mailto:)[^\s\0-\x1f\x7f-\x9f]+")
_UNPRINTABLE = re.compile("\x1b\\[[0-9;]*m|[\0-\x08\x0b-\x1f\x7f-\x9f\ufeff\ud800-\udfff]")
_LINE_BREAK = re.compile("\r\n|[\r\x0b\x0c\x85\u2028\u2029]")


class NoteError(Refusal):
    """A refusal that leaves the note unchanged: NOTE_INVALID, NOTE_LIMIT or NOTE_CONFLICT."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__(message, code)

    def __reduce__(self) -> tuple[type["NoteError"], tuple[str, str]]:
        """Let it come back from a child process."""
        return NoteError, (self.code, self.message)


class Conflict(NoteError):
    """The change was made to blocks that have since changed."""

    def __init__(self, message: str) -> None:
        super().__init__("NOTE_CONFLICT", message)


def over_limit(whole: str, limit: int, unit: str) -> NoteError:
    return NoteError("NOTE_LIMIT", f"{whole} holds at most {limit:,} {unit}. Shorten it.")


def is_safe_link(href: str) -> bool:
    return _SAFE_LINK.fullmatch(href) is not None


def is_language(word: str) -> bool:
    return re.fullmatch(r"[a-zA-Z0-9][a-zA-Z0-9+#.-]{0,29}", word) is not None


def clean(text: str) -> str:
    """Text with one kind of line break, and no control codes, colours or byte order marks."""
    return _UNPRINTABLE.sub("", _LINE_BREAK.sub("\n", text))


def new_id() -> str:
    return str(uuid4())


def _shorten_schema(schema: dict[str, Any]) -> None:
    """Remove from a JSON schema what a model does not need, since it is sent on every turn.

    A field keeps its null only if it has a description that explains it.
    """
    for noise in ("title", "description", "additionalProperties"):
        schema.pop(noise, None)
    for field in schema["properties"].values():
        field.pop("title", None)
        if field.pop("default", True) is None and "description" not in field:
            field.update(field.pop("anyOf", [{}])[0])


class Shape(BaseModel):
    """The base of the note's models: frozen, strict about fields, and taking null for absent."""

    model_config = ConfigDict(frozen=True, extra="forbid", json_schema_extra=_shorten_schema)

    @model_validator(mode="before")
    @classmethod
    def _null_is_absent(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        optional = {name for name, field in cls.model_fields.items() if not field.is_required()}
        return {
            key: value for key, value in data.items() if value is not None or key not in optional
        }


class Span(Shape):
    """A piece of text in one style."""

    text: str
    bold: bool = False
    italic: bool = False
    strike: bool = False
    code: bool = False
    href: str | None = None

    @field_validator("href")
    @classmethod
    def _safe(cls, href: str) -> str | None:
        if href and not is_safe_link(href):
            raise ValueError("a link must be http, https or mailto, without spaces")
        return href or None


class Body(Shape):
    """A block's type and content, without its ID.

    The content of code is its text, and that of a table is its Markdown. A rule has none.
    `indent` counts the list items that the block is inside.
    """

    type: BlockType
    content: tuple[Span, ...]
    level: Literal[1, 2, 3] | None = None
    checked: bool = False
    indent: int = Field(default=0, ge=0, le=MAX_INDENT)
    language: str | None = None

    @model_validator(mode="before")
    @classmethod
    def _fill_in(cls, data: Any) -> Any:
        """Accept plain text as content, and give a heading without a level the first."""
        if isinstance(data, dict) and isinstance(data.get("content"), str):
            data = data | {"content": [{"text": data["content"]}]}
        if isinstance(data, dict) and data.get("type") == "rule":
            data = data | {"content": []}
        if isinstance(data, dict) and data.get("type") == "heading" and data.get("level") is None:
            data = data | {"level": 1}
        return data

    @field_validator("content")
    @classmethod
    def _normal_form(cls, content: tuple[Span, ...], info: ValidationInfo) -> tuple[Span, ...]:
        if info.data.get("type") in ("code", "table"):
            lines = clean("".join(span.text for span in content)).split("\n")
            text = "\n".join(line.rstrip() for line in lines).strip("\n")
            return (Span(text=text),) if text else ()
        return normalise(content, most_breaks=2 if info.data.get("type") == "quote" else None)

    @model_validator(mode="after")
    def _fits_its_type(self) -> Self:
        if self.level and self.type != "heading":
            raise ValueError("only a heading has a level")
        if self.checked and self.type != "todo":
            raise ValueError("only a todo can be checked")
        if self.language is not None and (self.type != "code" or not is_language(self.language)):
            raise ValueError("only code has a language, which is one short word")
        return self

    @property
    def meaning(self) -> tuple[object, ...]:
        """Equal for two blocks that differ in nothing but their IDs."""
        return self.type, self.level, self.checked, self.indent, self.language, self.content


class Block(Body):
    """One block of the note, with an ID that lasts through edits."""

    id: str = Field(default_factory=new_id)

    @field_validator("id")
    @classmethod
    def _uuid(cls, id: str) -> str:
        return str(UUID(id))


Blocks = tuple[Block, ...]
_BLOCKS = TypeAdapter(Blocks)


class _Style(NamedTuple):
    bold: bool = False
    italic: bool = False
    strike: bool = False
    code: bool = False
    href: str | None = None


def _join_alike(runs: Iterable[tuple[str, _Style]]) -> list[tuple[str, _Style]]:
    """Join neighbouring pieces of text that have the same style, and drop empty ones."""
    groups = groupby((run for run in runs if run[0]), key=lambda run: run[1])
    return [("".join(text for text, _ in group), style) for style, group in groups]


def normalise(content: Sequence[Span], most_breaks: int | None = None) -> tuple[Span, ...]:
    """Join like spans, and drop what cannot be seen: outer space, and the style of blank space.

    `most_breaks` limits how many line breaks may follow one another.
    """
    lines: list[list[tuple[str, _Style]]] = [[]]
    styled = ((s.text, _Style(s.bold, s.italic, s.strike, s.code, s.href)) for s in content)
    for text, style in _join_alike(styled):
        for number, piece in enumerate(clean(text).split("\n")):
            if number:
                lines.append([])
            lines[-1].append((piece, style))

    runs: list[tuple[str, _Style]] = []
    breaks = 0
    for line in lines:
        for text, style in _join_alike(line):
            core = text.strip()
            blank = _Style(href=style.href)
            lead, _, trail = text.partition(core) if core else (text, "", "")
            runs += [(lead, blank), (core, style), (trail, blank)]
            if core:
                breaks = 0
        while runs and runs[-1][0] != "\n" and not runs[-1][0].strip():
            runs.pop()
        breaks += 1
        if most_breaks is None or breaks <= most_breaks:
            runs.append(("\n", _Style()))

    seen = [number for number, (text, _) in enumerate(runs) if text.strip()]
    return tuple(
        Span(text=text, **style._asdict())
        for text, style in _join_alike(runs[seen[0] : seen[-1] + 1] if seen else ())
    )


def plain(block: Body) -> str:
    """The block's text without its styles."""
    return "".join(span.text for span in block.content)


def is_visible(block: Body) -> bool:
    return bool(block.content) or block.type == "rule"


def with_tick(blocks: Blocks, todo: Block, checked: bool) -> Blocks:
    ticked = todo.model_copy(update={"checked": checked and todo.type == "todo"})
    return tuple(ticked if block.id == todo.id else block for block in blocks)


def well_nested(blocks: Iterable[Block]) -> Blocks:
    """The blocks, with each moved out to the deepest list item that it can be inside."""
    nested = []
    open_items = 0
    for block in blocks:
        indent = 0 if block.type in ("heading", "rule") else min(block.indent, open_items)
        nested.append(
            block if indent == block.indent else block.model_copy(update={"indent": indent})
        )
        open_items = indent + 1 if block.type in LIST_ITEMS else indent
    return tuple(nested)


def check(blocks: Iterable[Block]) -> Blocks:
    """Return the blocks as a note, or raise `NoteError` if they pass a limit or share an ID."""
    note = well_nested(blocks)
    if len(note) > MAX_BLOCKS:
        raise over_limit("A note", MAX_BLOCKS, "blocks")
    if len({block.id for block in note}) < len(note):
        raise NoteError("NOTE_INVALID", "Two blocks have the same ID. Give each its own.")
    for number, block in enumerate(note, 1):
        if len(block.content) > MAX_SPANS:
            raise over_limit(f"Block {number}", MAX_SPANS, "spans of differently styled text")
        if any(len(span.text) > MAX_SPAN_TEXT for span in block.content):
            raise over_limit(f"A span in block {number}", MAX_SPAN_TEXT, "characters")
    if len(to_json(note)) > MAX_JSON:
        raise over_limit("A note", MAX_JSON, "characters as JSON")
    return note


def to_data(blocks: Iterable[Block]) -> list[dict[str, Any]]:
    """The blocks as JSON values, without what is absent or false."""
    return [
        {"id": block.id} | block.model_dump(mode="json", exclude_defaults=True) for block in blocks
    ]


def to_json(blocks: Iterable[Block]) -> str:
    return _BLOCKS.dump_json(tuple(blocks), exclude_defaults=True).decode()


def from_json(source: str | Sequence[Any]) -> Blocks:
    """A checked note, from JSON text or from the values that it holds."""
    try:
        if isinstance(source, str):
            return check(_BLOCKS.validate_json(source.removeprefix("\ufeff")))
        return check(_BLOCKS.validate_python(source))
    except ValidationError as error:
        first = error.errors()[0]
        where = ".".join(map(str, ("blocks", *first["loc"])))
        raise NoteError("NOTE_INVALID", f"{where}: {first['msg']}.") from None


def with_text_cut(block: Block, start: int, end: int) -> Block:
    """The block with only these characters of its text, in their styles."""
    kept, at = [], 0
    for span in block.content:
        text = span.text[max(0, start - at) : max(0, end - at)]
        kept.append(span.model_copy(update={"text": text}))
        at += len(span.text)
    return block.model_copy(update={"content": normalise(kept)})
