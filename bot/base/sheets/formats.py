"""What a cell's number format adds to its number: a currency, a unit, `%` or leading zeros."""

import re
from dataclasses import dataclass
from datetime import timedelta
from decimal import Decimal
from functools import cache

CURRENCY = re.compile(
    r"[A-Z]{0,2}\$|[€£¥￥₹₩₽₺₪₫฿元円]|(?<![^\W\d])(?:USD|EUR|GBP|CHF|JPY|CNY|INR|CAD|AUD|SEK|NOK"
    r"|DKK|PLN|BRL|kr\.?|zł|Kč)(?![^\W\d])"
)
UNNAMED_CURRENCY = "¤"
"""That of a built-in format, which shows as the currency of whichever computer opens the file."""
_LITERAL = re.compile(r'"[^"]*"|\\.|[_*].|\[[^\]]*\]')
_UNSHOWN = re.compile(r'[_*].|\[[^\]]*\]|["\\]')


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


class Quantity(Measure):
    """A measure that is not money or a share, such as 5 kg."""

    __slots__ = ()

    def __str__(self) -> str:
        return f"{self.number:f} {self.unit}"


class Duration(Quantity):
    """A number of hours, shown as in `36:30:00`."""

    __slots__ = ()

    @classmethod
    def of(cls, span: timedelta) -> "Duration":
        return cls(Decimal(str(span / timedelta(hours=1)).removesuffix(".0")), "hours")

    def __str__(self) -> str:
        minutes, seconds = divmod(round(abs(self.number) * 3600, 3), 60)
        shown = f"{minutes // 60}:{minutes % 60:02}:{seconds:06.3f}".removesuffix(".000")
        return f"-{shown}" if self.number < 0 else shown


def applied(number: Decimal, code: str) -> Decimal | Measure | str:
    """A number under a format such as `0%`. One that is padded with zeros is a code, so text."""
    unit, pattern, decimals = _meaning(code)
    if pattern and number >= 0 and number == int(number):
        digits = f"{int(number):0{pattern.count('0')}}"
        spare = len(digits) - pattern.count("0")
        return digits[:spare] + pattern.replace("0", "{}").format(*digits[spare:])
    if unit != "%" and decimals > -int(number.as_tuple().exponent) and abs(number) < 10**15:
        number = number.quantize(Decimal(10) ** -decimals)
    if unit:
        return Measure(number, unit)
    return Quantity(number, word) if (word := _word_after(code)) else number


def shows_nothing(code: str) -> bool:
    """Whether a format leaves a cell blank, as `;;;` does."""
    return bool(code) and not code.strip('; "')


def _positive(code: str) -> str:
    """The part of a format that is for ordinary positive numbers."""
    return re.sub(r"\[[<>=][^;]*;", "", code).partition(";")[0]


@cache
def _word_after(code: str) -> str:
    """The `kg` of `0 "kg"`. The `K` of `0,"K"` is no unit: the comma only shortens what shows."""
    positive = _positive(code)
    masked = _LITERAL.sub(lambda literal: " " * len(literal[0]), positive)
    digits = re.match(r"(?i).*(?:[0#?]|General)", masked)
    if not digits or re.search(r"[0#?],+(?![0#?])", masked):
        return ""
    word = _UNSHOWN.sub("", positive[digits.end() :]).strip()
    return word if re.match(r"[^\W\d]|°", word) else ""


@cache
def _meaning(code: str) -> tuple[str, str, int]:
    """A format's unit, its pattern if it pads with zeros, and how many decimals it shows."""
    positive = _positive(code)
    bare = _LITERAL.sub("", positive)
    if "%" in bare:
        return "%", "", 0
    shown = _UNSHOWN.sub("", positive)
    if re.fullmatch(r"[A-Z(-]*0[0 ()-]*0", shown) and not CURRENCY.search(shown):
        return "", shown, 0
    named = re.search(r"\[\$([^\]-]+)", positive) or re.search(f"({CURRENCY.pattern})", shown)
    zeros = re.search(r"\.(0{1,6})(?![0E,])", bare)
    return named[1].strip() if named else "", "", len(zeros[1]) if zeros else 0
