"""The one rule, in random workspaces and servers, against an oracle that knows nothing of Roost.

ACCESS_SEEDS=20 tries twenty worlds on each platform, with more changes in each.
"""

import os
from dataclasses import replace

import pytest

from bot.base import sandbox
from bot.kernel.access import reach
from tests.access.trial import Gap, Leak, Trial
from tests.harness.team import on_discord, on_slack

pytest.importorskip("duckdb")
SEEDS, ROUNDS = (int(more), 4) if (more := os.environ.get("ACCESS_SEEDS")) else (1, 1)


@pytest.fixture(autouse=True)
def parsers_in_this_process(monkeypatch):
    """A child for each file would take most of the time, and has no part in who sees what."""

    async def run(function, *arguments, **limits):
        return function(*arguments)

    monkeypatch.setattr(sandbox, "run", run)


@pytest.mark.parametrize("seed", range(SEEDS))
async def test_each_word_shows_where_it_may_and_nowhere_else(team, seed):
    await Trial(team, seed).run(ROUNDS)


def bend_the_rule(monkeypatch, sources):
    honest = reach._reach_at

    def bent(tx, agent, output):
        found = honest(tx, agent, output)
        return replace(found, sources=frozenset(sources(found, agent)))

    monkeypatch.setattr(reach, "_reach_at", bent)


@on_discord
async def test_a_rule_that_pools_the_channels_is_caught(team, monkeypatch):
    bend_the_rule(monkeypatch, lambda found, agent: found.sources | agent.audiences)
    with pytest.raises(Leak):
        await Trial(team, 0).run(0)


@on_slack
async def test_a_rule_that_keeps_a_reads_channel_from_everyone_is_caught(team, monkeypatch):
    def without_reads(found, agent):
        return found.sources - {f"channel:{each}" for each in agent.config.reads}

    bend_the_rule(monkeypatch, without_reads)
    with pytest.raises(Gap):
        await Trial(team, 0).run(0)
