"""A sum is right or flagged, however a sheet lays out its totals. A plain sheet gets no warning."""

import random
from decimal import Decimal

import pytest

from bot.base.sheets import grids
from bot.features.documents.tables.layout import tables_of
from tests.features.documents.tables.workbooks import Formula, Styled, xlsx

LABELS = [None, "Total", "Subtotal", "Q{}", "Yhteensä {}", "East {}", "Total group {}"]


def read(data):
    """The sum of `amount`, and the doubts that would be said under the reply."""
    [table] = tables_of(grids.read(data)[0])
    [amounts] = [column.values for column in table.columns if column.name == "amount"]
    return sum(filter(None, amounts)), [text for text, _ in table.notes.doubts]


def amount(dice, style):
    match style:
        case "round":
            return Decimal(dice.randint(1, 9) * 10)
        case "whole":
            return Decimal(dice.randint(1, 5_000))
        case "refunds":
            return Decimal(dice.randint(-20_000, 90_000)) / 100
    return Decimal(dice.randint(100, 900_000)) / 100


def report(dice):
    """Rows with subtotals, a grand total or both, the true sum, and whether formulas show them."""
    style = dice.choice(["round", "whole", "cents", "refunds"])
    sizes = [dice.randint(2, 6)] + [dice.randint(1, 6) for _ in range(dice.randint(0, 5))]
    dice.shuffle(sizes)
    subtotals = dice.choice(["above", "below", None])
    grand = dice.choice(["above", "below", None] if subtotals else ["above", "below"])
    label, grand_label = dice.choice(LABELS), dice.choice([*LABELS, "Grand Total"])
    has_formulas, has_gaps = dice.random() < 0.3, dice.random() < 0.2

    def total(name, value, formula):
        return [name and name.format(len(rows)), Formula(formula, value) if has_formulas else value]

    rows, ranges, whole = [["item", "amount"], *[[]] * (grand == "above")], [], 0
    for size in sizes:
        values = [amount(dice, style) for _ in range(size)]
        first = len(rows) + 1 + (subtotals == "above")
        ranges.append(f"B{first}:B{first + size - 1}")
        group = [[f"thing {first + at}", value] for at, value in enumerate(values)]
        if subtotals:
            subtotal = total(label, sum(values), f"SUM({ranges[-1]})")
            group.insert(0 if subtotals == "above" else size, subtotal)
        rows += group + [[]] * has_gaps
        whole += sum(values)
    last = total(grand_label, whole, f"SUM({','.join(ranges)})")
    if grand == "above":
        rows[1] = last
    return rows + [last] * (grand == "below"), whole, has_formulas


def test_a_sum_is_never_wrong_in_silence():
    right, sheets = 0, 200
    for seed in range(sheets):
        dice = random.Random(seed)
        rows, whole, has_formulas = report(dice)
        hidden = [dice.randrange(1, len(rows))] if seed % 5 == 0 else []
        found, doubts = read(xlsx(rows, hidden=hidden))
        # A warning of hidden rows does not excuse a total that is counted twice.
        assert found == whole or any("totals" in doubt for doubt in doubts), (seed, rows)
        assert found == whole or not has_formulas, (seed, rows)
        if hidden and rows[hidden[0]] and str(rows[hidden[0]][0]).startswith("thing"):
            assert any(f"row {hidden[0] + 1}" in doubt or "totals" in doubt for doubt in doubts)
        right += found == whole
    assert right > 0.9 * sheets


@pytest.mark.parametrize("style", ["whole", "cents", "refunds"])
def test_a_plain_sheet_gets_no_warning(style):
    for seed in range(60):
        dice = random.Random(seed)
        amounts = [amount(dice, style) for _ in range(dice.choice([1, 2, 3, 5, 8, 30, 300]))]
        lines = [
            f"{at},{dice.choice(['Ann', 'Bob', 'Cy', 'Di', ''])},2027,{dice.randint(1, 4)},{value}"
            for at, value in enumerate(amounts, 1)
        ]
        data = "\n".join(["id,who,year,qty,amount", *lines]).encode()
        assert read(data) == (sum(amounts), []), (seed, lines)


BOLD, RULED = {"bold": True}, {"top": 1}


@pytest.mark.parametrize("sign", ["no label", "no date", BOLD, RULED])
@pytest.mark.parametrize("place", ["below", "above", "below each group"])
def test_a_typed_total_that_has_gone_stale_is_named(sign, place):
    for seed in range(8):
        dice = random.Random(seed)
        rows, whole, stale = [["day", "item", "amount"]], 0, []
        for _ in range(3 if place == "below each group" else 1):
            values = [amount(dice, "cents") for _ in range(dice.randint(3, 12))]
            group = [["2027-02-01", "thing", value] for value in values]
            figure = round(sum(values) * Decimal(dice.choice([60, 90, 96, 104, 130, 300])) / 100, 2)
            if isinstance(sign, dict):
                total = ["February", "Yhteensä", Styled(figure, sign)]
            else:
                total = [None, "Yhteensä" if sign == "no date" else None, figure]
            if sign == RULED and place == "above":
                total[2] = Styled(figure, BOLD | RULED)  # That line alone is the header's.
            rows += [total, *group] if place == "above" else [*group, total]
            stale.append(2 if place == "above" else len(rows))
            whole += sum(values)
        _, doubts = read(xlsx(rows))
        [doubt] = [doubt for doubt in doubts if "totals" in doubt]
        assert all(f"row {number} (" in doubt for number in stale), (seed, rows)


def test_a_last_figure_that_dwarfs_the_rest_needs_no_other_sign():
    _, doubts = read(b"amount\n120\n340\n95\n210\n180\n1040\n")
    assert doubts == ["Counted, but perhaps totals of other rows: row 7 (1040)."]


@pytest.mark.parametrize("style", [BOLD, {"border": 1}, None])
def test_an_ordinary_row_that_stands_out_gets_no_warning(style):
    values = [412, 7310, 958, 2604, 6177, 1893, 3046]
    for odd in range(len(values)):
        rows = [[f"thing {at}", value] for at, value in enumerate(values)]
        rows[odd] = ["thing", Styled(values[odd], style)] if style else [None, values[odd]]
        assert read(xlsx([["item", "amount"], *rows])) == (sum(values), []), odd
