import asyncio

import pytest

from platforms.pacing import Budget, Window


def test_a_window_gives_a_call_back_a_minute_after_it_was_spent():
    clock = [0]
    window = Window(2, lambda: clock[0])
    taken = []
    for clock[0] in (0, 10, 30, 59, 60, 61, 70):
        taken += [clock[0]] * window.take()
    assert (taken, window.delay()) == ([0, 10, 60, 70], 50)


def test_a_burst_is_followed_by_the_steady_rate():
    clock = [1000.1]
    budget = Budget(7, 3, lambda: clock[0])
    assert [budget.take() for _ in range(4)] == [True, True, True, False]
    for _ in range(50):
        assert budget.delay() == pytest.approx(60 / 7)
        clock[0] += budget.delay()
        assert [budget.take(), budget.take()] == [True, False]


def test_a_quiet_hour_saves_up_one_burst():
    clock = [0]
    budget = Budget(60, 2, lambda: clock[0])
    clock[0] = 3600
    assert [budget.take() for _ in range(3)] == [True, True, False]


async def test_waiters_are_served_in_order_and_each_spends_a_call(monkeypatch):
    clock, served, sleep = [0], [], asyncio.sleep
    budget = Budget(60, 1, lambda: clock[0])

    async def skip(seconds):
        await sleep(0)
        clock[0] += seconds

    async def call(name):
        await budget.wait()
        served.append((name, clock[0]))

    monkeypatch.setattr(asyncio, "sleep", skip)
    await asyncio.gather(*map(call, "abc"))
    assert served == [("a", 0), ("b", 1), ("c", 2)]


@pytest.mark.parametrize(("per_minute", "burst"), [(0, 1), (1, 0)])
def test_a_budget_that_allows_nothing_is_refused(per_minute, burst):
    with pytest.raises(ValueError, match="budget needs"):
        Budget(per_minute, burst)
