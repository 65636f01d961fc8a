"""What can be told from a formula's text, which is in Excel's notation."""

import re
from collections.abc import Callable
from decimal import Decimal
from math import prod

_SHEET = r"\$?'(?:[^']|'')*'|[\w.$:\[\]]+"
_ON_SHEET = re.compile(rf'"[^"]*"|(?<![\w.$:\]])({_SHEET})!([$\w]+)(?::(?:({_SHEET})!)?([$\w]+))?')
_OPERAND = r"(?:[A-Z]{1,3}\d+|\d+(?:\.\d+)?)"
_ARITHMETIC = re.compile(rf"{_OPERAND}(?:[*+-]{_OPERAND})*")


def without_sheet(formula: str, sheet: str) -> str:
    """A formula without the name of its own sheet, so `SUM(B2:B4)` for `SUM(Costs!B2:B4)`."""
    own = {sheet.casefold(), "'" + sheet.casefold().replace("'", "''") + "'"}

    def shortened(found: re.Match[str]) -> str:
        names = {name.removeprefix("$").casefold() for name in found.group(1, 3) if name}
        return ":".join(filter(None, found.group(2, 4))) if names and names <= own else found[0]

    return _ON_SHEET.sub(shortened, formula) if "!" in formula else formula


def comes_to_zero(formula: str, number_in: Callable[[str], Decimal | None]) -> bool:
    """Whether a formula of only `+`, `-` and `*` gives 0. Of any other it is not known."""
    bare = re.sub(r"[$ ]", "", formula)
    if not _ARITHMETIC.fullmatch(bare):
        return False
    total = Decimal(0)
    for sign, term in re.findall(r"([+-]?)([^+-]+)", bare):
        factors = [number_in(x) if x[0].isalpha() else Decimal(x) for x in term.split("*")]
        known = [factor for factor in factors if factor is not None]
        if len(known) < len(factors):
            return False
        total += prod(known) * (-1 if sign == "-" else 1)
    return not total
