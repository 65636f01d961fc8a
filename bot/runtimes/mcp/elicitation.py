"""Puts a server's form to a person, as one question for each field."""

from collections.abc import Awaitable, Callable, Sequence
from typing import Any

from mcp import types
from pydantic import FiniteFloat, TypeAdapter

from bot.base.wording import excerpt, literal

Ask = Callable[[str, Sequence[str]], Awaitable[str | None]]
"""Takes a question in Markdown and its options. Gives the answer, or None if there is none."""

DECLINE, SKIP, AGREE = "Decline", "Skip", "Agree"
MAX_FIELDS = 20
MAX_OFFERED = 8
"""With Skip and Decline, as many buttons as a card has. Further choices are typed."""
TRIES = 3
TYPES: dict[str, tuple[TypeAdapter[Any], str]] = {
    "integer": (TypeAdapter(int), "Give a whole number."),
    "number": (TypeAdapter(FiniteFloat), "Give a number, such as 2.5."),
    "boolean": (TypeAdapter(bool), "Answer yes or no."),
}


class _Ended(Exception):
    def __init__(self, result: types.ElicitResult) -> None:
        self.result = result


async def fill_in(server: str, form: types.ElicitRequestFormParams, ask: Ask) -> types.ElicitResult:
    schema: dict[str, Any] = form.requested_schema
    fields: dict[str, dict[str, Any]] = schema.get("properties") or {}
    heading = f"**{literal(server)}** asks: {excerpt(form.message, 1_000)}"
    if len(fields) > MAX_FIELDS:
        return types.ElicitResult(action="cancel")
    content = {}
    try:
        if not fields and (await _answer(ask, heading, [AGREE])).lower() not in ("agree", "yes"):
            return types.ElicitResult(action="decline")
        for name, field in fields.items():
            is_required = name in schema.get("required", ())
            if (value := await _value(ask, heading, name, field, is_required)) is not None:
                content[name] = value
    except _Ended as ended:
        return ended.result
    return types.ElicitResult(action="accept", content=content)


async def _value(
    ask: Ask, heading: str, name: str, field: dict[str, Any], is_required: bool
) -> Any:
    """Ask until the answer fits the field. Skipping gives its default, if it has one."""
    choices, default = _choices(field), field.get("default")
    lines = [f"**{excerpt(field.get('title') or name)}**"]
    lines.append(excerpt(field.get("description") or "", 300))
    if len(choices) > MAX_OFFERED:
        lines.append(f"Choose from: {excerpt(', '.join(choices), 1_000)}.")
    if field.get("type") == "array":
        lines.append("For several, put commas between them.")
    if default is not None:
        shown = next((label for label, value in choices.items() if value == default), default)
        lines.append(f"{SKIP} gives {excerpt(str(shown))}.")
    may_skip = default is not None or not is_required
    options = [*list(choices)[:MAX_OFFERED], *[SKIP] * may_skip]
    fix = ""
    for _ in range(TRIES):
        question = " ".join(filter(None, [*lines, fix]))
        answer = await _answer(ask, f"{heading}\n\n{question}", options)
        if may_skip and answer.lower() == SKIP.lower():
            return default
        try:
            return _typed(answer, field, choices)
        except ValueError as error:
            fix = str(error)
    raise _Ended(types.ElicitResult(action="cancel"))


async def _answer(ask: Ask, question: str, options: list[str]) -> str:
    answer = await ask(question, [*options, DECLINE])
    if answer is None:
        raise _Ended(types.ElicitResult(action="cancel"))
    if answer.strip().lower() == DECLINE.lower():
        raise _Ended(types.ElicitResult(action="decline"))
    return answer.strip()


def _choices(field: dict[str, Any]) -> dict[str, Any]:
    """The values that a field is limited to, by their labels."""
    if field.get("type") == "boolean":
        return {"Yes": True, "No": False}
    field = field.get("items") or field
    if values := field.get("enum"):
        return dict(zip(map(str, field.get("enumNames") or values), values, strict=False))
    titled = field.get("oneOf") or field.get("anyOf") or ()
    return {
        str(each.get("title", each["const"])): each["const"] for each in titled if "const" in each
    }


def _typed(answer: str, field: dict[str, Any], choices: dict[str, Any]) -> Any:
    """The answer as the field's type. Raises `ValueError`, with what to do instead."""
    kind = str(field.get("type"))
    if kind == "array":
        parts = [answer] if answer in choices else answer.split(",")
        return [_typed(part.strip(), {}, choices) for part in parts if part.strip()]
    for label, value in choices.items():
        if answer.casefold() in (label.casefold(), str(value).casefold()):
            return value
    if choices and kind != "boolean":
        raise ValueError("Choose among its options.")
    if kind not in TYPES:
        return answer
    adapter, fix = TYPES[kind]
    try:
        value = adapter.validate_python(answer)
    except ValueError:
        raise ValueError(fix) from None
    if value < field.get("minimum", value):
        raise ValueError(f"The least is {field['minimum']}.")
    if value > field.get("maximum", value):
        raise ValueError(f"The most is {field['maximum']}.")
    return value
