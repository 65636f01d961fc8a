"""Dollars are estimated for each request's own model, and an unknown price is never zero."""

import re

import genai_prices
import pytest

from bot.app import metrics
from bot.config import ConfigError, load, prices
from bot.runs import allowance
from bot.runtimes.protocol import Usage
from tests.fakes.model import Fail
from tests.harness.team import on_slack

GPT_4O = {"provider": "openai", "model": "gpt-4o"}


def test_cached_tokens_are_priced_apart_and_a_server_by_its_address():
    million = Usage(input_tokens=1_000_000, cached_tokens=400_000, output_tokens=100_000)
    assert prices.Model("openai", "gpt-4o").cost(million) == pytest.approx(1.5 + 0.5 + 1)
    written = Usage(input_tokens=100_000, cache_write_tokens=100_000)
    assert prices.Model("anthropic", "claude-haiku-4-5").cost(written) == pytest.approx(0.125)
    assert prices.Model("openai-compatible", "deepseek-chat", "https://api.deepseek.com").has_price
    assert not prices.Model("openai-compatible", "gpt-4o", "http://localhost:8000/v1").has_price
    assert not genai_prices.data_snapshot.get_snapshot().from_auto_update


@on_slack
@pytest.mark.parametrize(
    ("settings", "problem"),
    [
        ({}, 'The price of "test-model" is unknown'),
        (GPT_4O | {"models": ["mystery"]}, 'The price of "mystery" is unknown'),
        (GPT_4O | {"fallback": {"model": "spare"}}, 'The price of "spare" is unknown'),
        *((GPT_4O | {"daily_dollars": bad}, "above zero") for bad in (0, -1, True, "nan", "1,5")),
    ],
)
async def test_a_dollar_limit_that_could_not_hold_is_a_config_error(team, settings, problem):
    team.moss |= {"daily_dollars": "$2.50"} | settings
    with pytest.raises(ConfigError, match=f"daily_dollars: .*{problem}"):
        load(team.write_config(), team.env)


@on_slack
async def test_dollars_are_shown_limited_and_kept_from_other_members(team, chat, model):
    cat = chat.add_person("Cat")
    model.models.add("gpt-4o")
    model.cached_share = 0.5
    await team.start(**GPT_4O, daily_dollars=0.001)
    await team.ask("One", by=team.bob)
    spent = await team.read(allowance.used_today, team.roost.agents.named("moss"))
    read = model.requests[0].tokens
    cost = (read - read // 2) * 2.5e-6 + read // 2 * 1.25e-6 + (spent.tokens - read) * 1e-5
    assert spent.dollars == pytest.approx(cost)
    await team.post("of today's $0.0010", chat.dm(team.ada))
    assert "daily_dollars" in (await team.ask("Two", by=cat)).text

    figure = f"{spent.tokens:,} tokens, about ${cost:.4f}"
    assert f"Bob: {figure}" in (await team.slash("/roost usage")).text
    assert "Bob" not in (await team.ask("!usage")).text
    for line in ("/roost usage", "/roost dashboard"):
        assert f"You today: {figure}" in (await team.slash(line, by=team.bob)).text
        others = (await team.slash(line, by=cat)).text
        assert "You today: 0 tokens" in others
        assert "$" not in others
    exposed = (await team.read(metrics.render, team.roost)).decode()
    dollars = re.search(r'roost_dollars_total{agent="moss"} (\S+)', exposed)[1]
    assert float(dollars) == pytest.approx(cost)

    assert "or raise `daily_dollars`" in (await team.ask("An owner too?")).text
    await team.restart(daily_dollars=1)
    await team.ask("!runtime codex")
    assert "default model is unknown" in (await team.ask("Three")).text
    assert len(model.requests) == 1


@on_slack
async def test_a_fallback_with_no_price_shows_as_unknown(team, model):
    model.models.add("gpt-4o")
    spare = {"provider": "openai-compatible", "model": "gpt-4o", "base_url": model.url}
    await team.start(**GPT_4O, fallback=spare | {"api_key_env": "OPENAI_API_KEY"})
    await team.ask("One")
    model.on("Two", Fail(503))
    assert "Re: Two" in (await team.ask("Two")).text
    spent = await team.read(allowance.used_today, team.roost.agents.named("moss"))
    unpriced = spent.tokens - spent.priced_tokens
    assert 0 < unpriced < spent.tokens
    assert f"{unpriced:,} of them at an unknown price" in (await team.slash("/roost usage")).text
    exposed = (await team.read(metrics.render, team.roost)).decode()
    assert f'roost_unpriced_tokens_total{{agent="moss"}} {unpriced}.0' in exposed
