import pytest

from bot.base.numbers import typed_number


@pytest.mark.parametrize("typed", ["12", " #12 ", "r12", "R12.", "`r12`", "(12)", "**12**", "１２"])
def test_a_number_is_read_however_it_is_dressed(typed):
    assert typed_number(typed, "r") == 12


@pytest.mark.parametrize("typed", ["", "r", "f12", "-12", "1.2", ".5", "1 2", "²", "9" * 10])
def test_anything_else_is_no_number(typed):
    assert typed_number(typed, "r") is None
