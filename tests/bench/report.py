"""Figures beside their targets, as a Markdown table."""

from dataclasses import dataclass
from statistics import quantiles

HEADER = "| Measure | Compared with | Roost | Target | Result |\n|---|---|---|---|---|"


@dataclass
class Row:
    measure: str
    reference: str
    figure: str
    target: str = ""
    met: bool = True

    def __str__(self):
        result = self.target and ("met" if self.met else "missed")
        return f"| {' | '.join((self.measure, self.reference, self.figure, self.target, result))} |"


def duration(seconds):
    return f"{seconds * 1000:.1f} ms" if seconds < 0.1 else f"{seconds:.2f} s"


def percentile(values, rank):
    return quantiles(values, n=100, method="inclusive")[rank - 1]


def slowdown(measure, seconds, most, **reference):
    """`reference` is one name, and the seconds that it took."""
    [(name, base)] = reference.items()
    ratio = seconds / base
    target = (f"{most:g}x", ratio <= most) if most else ()
    return Row(measure, f"{name} {duration(base)}", f"{duration(seconds)}, {ratio:.1f}x", *target)


def amount(measure, value, most, unit, reference=""):
    return Row(measure, reference, f"{value:.1f} {unit}", f"{most:g} {unit}", value <= most)
