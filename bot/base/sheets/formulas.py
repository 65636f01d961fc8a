"""What can be told from a formula's text, which is in Excel's notation."""

import ast
import operator
import re
from collections.abc import Callable, Sequence
from decimal import Decimal
from functools import lru_cache
from typing import Any

from bot.base.sheets.marks import Place, column_number

Value = Decimal | str | bool | None
"""None is an empty cell."""
Content = Value | ArithmeticError
"""What a cell holds, which may be an error such as `#N/A`."""
CELL = r"(\$?)([A-Z]{1,3})(\$?)(\d+)"
COMPARISONS = {
    "between": "AND({0}>=({1}),{0}<=({2}))",
    "notBetween": "OR({0}<({1}),{0}>({2}))",
    "equal": "{}=({})",
    "notEqual": "{}<>({})",
    "greaterThan": "{}>({})",
    "lessThan": "{}<({})",
    "greaterThanOrEqual": "{}>=({})",
    "lessThanOrEqual": "{}<=({})",
}
"""Those of conditional formatting, as .xlsx names them and in the order that .xls counts them."""
_SHEET = r"\$?'(?:[^']|'')*'|[\w.$:\[\]]+"
_ON_SHEET = re.compile(rf'"[^"]*"|(?<![\w.$:\]])({_SHEET})!([$\w]+)(?::(?:({_SHEET})!)?([$\w]+))?')
_TOKEN = re.compile(rf'"(?:[^"]|"")*"|{CELL}(?![\w(])|\d+(?:\.\d+)?|[A-Za-z]+|<>|[<>]=|\S')
_IN_PYTHON = {"=": "==", "<>": "!=", "&": "|", ";": ",", "TRUE": "True", "FALSE": "False"}
_OPERATORS: dict[type, Callable[[Any, Any], Any]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.Eq: operator.eq,
    ast.NotEq: operator.ne,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
    ast.Gt: operator.gt,
    ast.GtE: operator.ge,
}


class Unknown(Exception):
    """A formula cannot be worked out here."""


def without_sheet(formula: str, sheet: str) -> str:
    """A formula without the name of its own sheet, so `SUM(B2:B4)` for `SUM(Costs!B2:B4)`."""
    own = {sheet.casefold(), "'" + sheet.casefold().replace("'", "''") + "'"}

    def shortened(found: re.Match[str]) -> str:
        names = {name.removeprefix("$").casefold() for name in found.group(1, 3) if name}
        return ":".join(filter(None, found.group(2, 4))) if names and names <= own else found[0]

    return _ON_SHEET.sub(shortened, formula) if "!" in formula else formula


def moved(reference: Sequence[str], origin: Place, place: Place) -> Place:
    """Where a reference, as the groups of `CELL`, points once its formula is copied."""
    holds_column, letters, holds_row, digits = reference
    return (
        int(digits) - 1 + (0 if holds_row else place[0] - origin[0]),
        column_number(letters) + (0 if holds_column else place[1] - origin[1]),
    )


def comparison(cell: str, name: str, operands: Sequence[str]) -> str:
    """The formula for a rule such as "between 1 and 5"."""
    return COMPARISONS.get(name, "").format(cell, *operands, "", "")


def value_of(formula: str, origin: Place, place: Place, at: Callable[[Place], Content]) -> Value:
    """Work out a formula of single cells, arithmetic, comparisons and the commonest functions.

    An error such as `#VALUE!` gives None. Any other formula raises `Unknown`.
    """
    tree, references = _parsed(formula)
    if tree is None:
        raise Unknown
    return _result(tree, *(at(moved(each, origin, place)) for each in references))


@lru_cache(256)
def _parsed(formula: str) -> tuple[ast.expr | None, list[tuple[str, ...]]]:
    """Python's parser reads it, with `_0` for its first reference. It is never run as Python."""
    words: list[str] = []
    references: list[tuple[str, ...]] = []
    for token in _TOKEN.finditer(formula.removeprefix("=")):
        if token[2]:
            words.append(f"_{len(references)}")
            references.append(token.groups())
        elif token[0].startswith('"'):
            words.append(repr(token[0][1:-1].replace('""', '"')))
        elif token[0] in "#'\\":
            return None, []
        else:
            words.append(_IN_PYTHON.get(token[0].upper(), token[0].upper()))
    try:
        return ast.parse(" ".join(words), mode="eval").body, references
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None, []


@lru_cache(256, typed=True)
def _result(tree: ast.expr, *cells: Content) -> Value:
    """The cells of a row mostly ask the same, so recent answers are kept."""
    try:
        return _value(tree, cells)
    except (ArithmeticError, ValueError):
        return None
    except (TypeError, RecursionError):
        raise Unknown from None


def _value(node: ast.expr, cells: Sequence[Content]) -> Value:
    match node:
        case ast.Constant(str() | bool() as value):
            return value
        case ast.Constant(int() | float() as number):
            return Decimal(str(number))
        case ast.Name(name) if name[1:].isdigit():
            if isinstance(content := cells[int(name[1:])], ArithmeticError):
                raise content
            return content
        case ast.UnaryOp(ast.USub(), operand):
            return -_number(_value(operand, cells))
        case ast.BinOp(left, ast.BitOr(), right):
            return _text(_value(left, cells)) + _text(_value(right, cells))
        case ast.BinOp(left, sign, right) if type(sign) in _OPERATORS:
            numbers = (_number(_value(each, cells)) for each in (left, right))
            return Decimal(_OPERATORS[type(sign)](*numbers))
        case ast.Compare(left, [relation], [right]):
            first, second = _value(left, cells), _value(right, cells)
            return bool(_OPERATORS[type(relation)](_rank(first, second), _rank(second, first)))
        case ast.Call(ast.Constant(bool() as value), []):
            return value
        case ast.Call(ast.Name("ISERROR" | "ISNUMBER" as test), [operand]):
            try:
                return isinstance(_value(operand, cells), Decimal) and test == "ISNUMBER"
            except (ArithmeticError, ValueError):
                return test == "ISERROR"
        case ast.Call(ast.Name(name), operands) if name in _FUNCTIONS:
            return _FUNCTIONS[name](*(_value(each, cells) for each in operands))
    raise Unknown


def _number(value: Value) -> Decimal:
    return Decimal(value or 0)


def _text(value: Value) -> str:
    return "" if value is None else str(value)


def _rank(value: Value, other: Value) -> tuple[int, Decimal | str]:
    """Numbers sort before text, and text before truth values. An empty cell is any kind's zero."""
    kind = type(other if value is None else value)
    if kind is str:
        return 1, _text(value).casefold()
    return 2 if kind is bool else 0, _number(value)


def _search(wanted: Value, text: Value) -> Decimal:
    if re.search(r"[*?~]", _text(wanted)):
        raise Unknown
    return Decimal(_text(text).casefold().index(_text(wanted).casefold()) + 1)


_FUNCTIONS: dict[str, Callable[..., Value]] = {
    "AND": lambda *values: all(values),
    "OR": lambda *values: any(values),
    "NOT": operator.not_,
    "IF": lambda test, then, otherwise=False: then if test else otherwise,
    "ISBLANK": lambda value: value is None,
    "LEN": lambda text: Decimal(len(_text(text))),
    "TRIM": lambda text: " ".join(_text(text).split()),
    "UPPER": lambda text: _text(text).upper(),
    "LOWER": lambda text: _text(text).lower(),
    "LEFT": lambda text, count=1: _text(text)[: int(_number(count))],
    "RIGHT": lambda text, count=1: _text(text)[::-1][: int(_number(count))][::-1],
    "SEARCH": _search,
}
