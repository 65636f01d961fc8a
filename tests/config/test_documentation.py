import re
from pathlib import Path

import pytest

from bot.config.providers import ANTHROPIC, OPENAI
from bot.config.tables import keys_of, table_locations
from tests.config.samples import TOKENS

ROOT = Path(__file__).parents[2]
EXAMPLE = (ROOT / "config.example.toml").read_text("utf-8")
MANUAL = (ROOT / "docs/configuration.md").read_text("utf-8")
KEYS = {key for model in table_locations() for key in keys_of(model)}
ENVIRON = TOKENS | {"WEATHER_TOKEN": "weather", "WIKI_TOKEN": "wiki"}


def test_the_example_loads(read):
    config = read(EXAMPLE)
    assert (config.agents["moss"].name, config.platforms) == ("Moss", ("slack",))


def test_the_example_loads_with_every_setting_switched_on(read):
    # Its local models have no price, which `daily_dollars` needs.
    config = read(re.sub(r"(?m)^# (?!daily_dollars)(?=\[|\w+ = )", "", EXAMPLE), ENVIRON)
    assert config.server.port == 8080
    assert [server.name for server in config.agents["moss"].mcp_servers] == ["weather", "wiki"]


@pytest.mark.parametrize("text", re.findall(r"(?s)```toml\n(.*?)```", MANUAL))
def test_the_manuals_examples_load(read, text):
    assert list(read(text, ENVIRON).agents) == ["moss"]


def test_the_example_shows_every_key():
    shown = r"(?m)^(# )?({0} = |\[([\w.]+\.)?{0}[].])"
    assert {key for key in KEYS if not re.search(shown.format(key), EXAMPLE)} == set()


def test_the_manual_names_every_key_and_default_model():
    assert {key for key in KEYS if not re.search(rf"`(\w+\.|\[)?{key}[`.\]]", MANUAL)} == set()
    assert all(f"`{name}`" in MANUAL for name in (*OPENAI[:3], *ANTHROPIC[:3]))
