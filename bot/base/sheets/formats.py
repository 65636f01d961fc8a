"""What a cell's number format adds to its number: a currency, a percent sign or leading zeros."""

import re
from dataclasses import dataclass
from decimal import Decimal
from functools import cache

CURRENCY = re.compile(
    r"[A-Z]{0,2}\$|[€£¥￥₹₩₽₺₪₫฿元円]|(?<![^\W\d])(?:USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD|SEK|NOK"
    r"|DKK|PLN|BRL|kr\.?|zł|Kč)(?![^\W\d])"
)
_LITERAL = re.compile(r'"[^"]*"|\\.|[_*].|\[[^\]]*\]')


@dataclass(frozen=True, slots=True)
class Measure:
    """A number that its format gives a unit. As text it keeps all its digits."""

    number: Decimal
    unit: str
    """A currency, or `%`."""

    def __str__(self) -> str:
        if self.unit == "%":
            return f"{self.number.scaleb(2):f}%"
        return (
            f"{self.number:f} {self.unit}" if self.unit.isalpha() else f"{self.unit}{self.number:f}"
        )


def applied(number: Decimal, code: str) -> Decimal | Measure | str:
    """A number under a format such as `0%`. One that is padded with zeros is a code, so text."""
    unit, pattern, decimals = _meaning(code)
    if pattern and number >= 0 and number == int(number):
        digits = f"{int(number):0{pattern.count('0')}}"
        spare = len(digits) - pattern.count("0")
        return digits[:spare] + pattern.replace("0", "{}").format(*digits[spare:])
    if unit != "%" and decimals > -int(number.as_tuple().exponent) and abs(number) < 10**15:
        number = number.quantize(Decimal(10) ** -decimals)
    return Measure(number, unit) if unit else number


@cache
def _meaning(code: str) -> tuple[str, str, int]:
    """A format's unit, its pattern if it pads with zeros, and how many decimals it shows."""
    positive = re.sub(r"\[[<>=][^;]*;", "", code).partition(";")[0]
    bare = _LITERAL.sub("", positive)
    if "%" in bare:
        return "%", "", 0
    shown = re.sub(r'[_*].|\[[^\]]*\]|["\\]', "", positive)
    if re.fullmatch(r"[A-Z(-]*0[0 ()-]*0", shown) and not CURRENCY.search(shown):
        return "", shown, 0
    named = re.search(r"\[\$([^\]-]+)", positive) or re.search(f"({CURRENCY.pattern})", shown)
    zeros = re.search(r"\.(0{1,6})(?![0E,])", bare)
    return named[1].strip() if named else "", "", len(zeros[1]) if zeros else 0
