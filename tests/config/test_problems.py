from contextlib import suppress
from datetime import date

import pytest
import tomlkit
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from bot.config import AgentConfig, Config, ConfigError
from bot.config.tables import keys_of
from tests.config.samples import TOKENS

BOTH = '[agents.moss]\nhome = ["slack:C0123456789", "discord:123456789012345678"]'
HEX = "f3a9c1d2e4b5a6978877665544332211"


@pytest.mark.parametrize(
    ("lines", "key", "fix"),
    [
        ('purpos = "x"', "purpos", "Did you mean purpose?"),
        ('Reply-In = "thread"', "Reply-In", "Did you mean reply_in?"),
        ('colour = "green"', "colour", "The keys here are name, purpose"),
        ('data_dir = "d"', "data_dir", "at the top"),
        ("name = 5", "name", "text in quotes"),
        ('name = " "', "name", "empty"),
        (f'name = "{"x" * 81}"', "name", "at most 80"),
        ("parallel_runs = true", "parallel_runs", "whole number"),
        ("parallel_runs = 0", "parallel_runs", "1 or more"),
        ("parallel_runs = 65", "parallel_runs", "64 or less"),
        ('context_budget = "48.000"', "context_budget", "no separators"),
        ("context_budget = 48.000", "context_budget", "no separators"),
        ("daily_tokens = -1", "daily_tokens", "1 or more"),
        ('guest_tools = "maybe"', "guest_tools", "true or false"),
        ('mode = "yolo"', "mode", "'ask', 'agent' or 'plan'"),
        ('runtime = "gpt"', "runtime", "'codex'"),
        ('home = "#garden"', "home", "Copy Channel ID"),
        ('home = "slack:gardening"', "home", "names do not work"),
        ('home = "slack:U0123456789"', "home", "not a channel ID"),
        ('home = "C0123456789"', "home", 'Write "slack:C0123456789"'),
        ("home = [123456789012345678]", "home", 'Write "discord:123456789012345678"'),
        ('home = "discord:C0123456789"', "home", 'Did you mean "slack:C0123456789"?'),
        ('home = "https://a.slack.com/archives/C0123456789"', "home", '"slack:C0123456789"'),
        ('home = "discord:role:123456789012345678"', "home", '"discord:123456789012345678"'),
        ("home = { a = 1 }", "home", "a list"),
        ('owners = "@ada"', "owners", "Copy member ID"),
        ("members = true", "members", '"everyone" or a list'),
        ('members = "all"', "members", '"everyone"'),
        ('dm_users = "all"', "dm_users", '"everyone"'),
        ('guest = "everywhere"', "guest", '"all"'),
        ('guest = "all"', "guest", "home or owners"),
        ('home = "slack:C0123456789"\nguest = "slack:C0123456789"', "guest", "agents.moss.home"),
        ('delegates = "moss"', "delegates", "itself"),
        ('delegates = "fren"\n[agents.fern]', "delegates", "Did you mean fern?"),
        ('timezone = "Europe/Berlim"', "timezone", "Did you mean Europe/Berlin?"),
        ('reflection = "25:00"', "reflection", "not a time of day"),
        ('reflection = "10s"', "reflection", "under a minute"),
        ("reflection = 9", "reflection", '"09:00"'),
        ('base_url = "localhost:11434"', "base_url", "http://"),
        ('base_url = "http://localhost:99999"', "base_url", "not a URL"),
        ('base_url = "http://localhost/v1"', "model", "server's models"),
        ('provider = "openai-compatible"', "base_url", "Name the server"),
        ('workdir = "config.toml"', "workdir", "Name a folder"),
        ('mcp_servers = ["a"]', "mcp_servers", "[agents.moss.mcp_servers.NAME]"),
        ("mcp_servers.a = {}", "mcp_servers.a", "either command"),
        ('mcp_servers.a = { command = "a", url = "http://a" }', "mcp_servers.a", "either command"),
        ('mcp_servers.a = { comand = "a" }', "mcp_servers.a.comand", "Did you mean command?"),
        ('mcp_servers.a = { url = "wiki" }', "mcp_servers.a.url", "not a URL"),
        ('mcp_servers.a = { url = "${WIKI}" }', "mcp_servers.a.url", "WIKI is not set"),
        ('mcp_servers.a = { command = "a", account = "personal" }', "mcp_servers.a", "no sign-in"),
        (
            'mcp_servers.a = { url = "http://a", client_secret = "${SLACK_BOT_TOKEN}" }',
            "mcp_servers.a.client_id",
            "Add it",
        ),
        (
            'mcp_servers.a = { url = "http://a", account = "personal", '
            'headers.authorization = "${SLACK_BOT_TOKEN}" }',
            "mcp_servers.a.headers",
            "nobody shares",
        ),
        ('mcp_servers.roost = { command = "a" }', "mcp_servers.roost", "Choose another"),
    ],
)
def test_a_bad_agent_setting_names_its_key_and_fix(refusal, lines, key, fix):
    (problem,) = refusal(f"[agents.moss]\n{lines}").problems
    assert problem.key == f"agents.moss.{key}"
    assert fix in problem.message


@pytest.mark.parametrize(
    ("text", "key", "fix"),
    [
        ("[agent.moss]", "agent", "Did you mean agents?"),
        ('home = "slack:C0123456789"', "home", "under [agents.KEY]"),
        ('path = "elsewhere"', "path", "Unknown key"),
        ('[[agents]]\nname = "Moss"', "agents", "single brackets"),
        ('[agents]\nname = "Moss"', "agents.name", "[agents.NAME]"),
        ('[agents."../moss"]', "agents.../moss", "letters, digits"),
        ("[agents.moss]\n[agents.Moss]", "agents.Moss", "only in case"),
        (
            f"{BOTH}\nguest = 'all'\n[agents.b]\nguest = 'All'\nowners = 'slack:U0123456789'",
            "agents.b.guest",
            "agents.moss.guest",
        ),
        (f"{BOTH}\n[agents.b]\nguest = 'slack:C0123456789'", "agents.b.guest", "agents.moss.home"),
        ("slack = true", "slack", "[slack]"),
        ('slack.transport = "http"', "slack.transport", "[server]"),
        (f'slack.transport = "http"\n[server]\n{BOTH}', "SLACK_SIGNING_SECRET", "not set"),
        ('discord.gateway_url = "https://a"', "discord.gateway_url", "wss://"),
        ('server.listen = "localhost:70000"', "server.listen", "65535"),
        ('command_prefix = ""', "command_prefix", '"!"'),
        ('data_dir = ""', "data_dir", "folder"),
        ('database_url = "mysql://localhost/roost"', "database_url", "postgresql://"),
        ("[agents.moss]\n\nname = Moss", "line 3", 'key = "text"'),
        ("[agents.moss]\nname = “Moss”", "line 2", "curly quotes"),
        ('data_dir = "C:\\Users\\ada"', "line 1", "single quotes"),
        ("[agents.moss]\n[agents.moss]\n", "line 2", "only once"),
        ('[agents.moss]\nhome = ["a",\n', "line 2", "not valid TOML"),
        ("[agents.moss]".encode("utf-16"), "", "UTF-8"),
        ("[agents.moss]".encode("utf-16-le"), "", "UTF-8"),
        pytest.param("#" * 1_000_001, "", "over 1 MB", id="huge"),
        pytest.param("a = " + "[" * 5_000, "", "not valid TOML", id="deep"),
    ],
)
def test_a_bad_file_names_itself_its_key_and_the_fix(refusal, tmp_path, text, key, fix):
    error = refusal(text)
    (problem,) = error.problems
    assert problem.key == key
    assert fix in problem.message
    assert str(error) == f"{tmp_path / 'config.toml'} has a problem:\n  {problem}"


@pytest.mark.parametrize(
    ("variable", "value", "fix"),
    [
        ("SLACK_BOT_TOKEN", "", "OAuth & Permissions"),
        ("SLACK_APP_TOKEN", "", "App-Level Tokens"),
        ("DISCORD_TOKEN", " ", "Developer Portal"),
        ("SLACK_BOT_TOKEN", "xapp-1-wrong", "belongs in SLACK_APP_TOKEN"),
        ("SLACK_APP_TOKEN", "xoxb-wrong", "belongs in SLACK_BOT_TOKEN"),
        ("DISCORD_TOKEN", "xoxb-wrong", "belongs in SLACK_BOT_TOKEN"),
        ("SLACK_BOT_TOKEN", "xoxp-wrong", "start with xoxb-"),
        ("DISCORD_TOKEN", "Bot wrong", "a space"),
        ("OPENAI_API_KEY", "“wrong”", "quotation mark"),
        ("OPENAI_BASE_URL", "wrong", "http://"),
        ("ROOST_DATABASE_URL", "mysql://a:wrong@b/c", "postgresql://"),
    ],
)
def test_a_bad_variable_is_named_but_not_shown(refusal, variable, value, fix):
    (problem,) = refusal(BOTH, TOKENS | {variable: value}).problems
    assert problem.key == variable
    assert fix in problem.message
    assert "wrong" not in problem.message


@pytest.mark.parametrize("line", [f'KEY="{HEX}', f"KEY: {HEX}", HEX])
def test_an_unreadable_dotenv_line_is_named_but_not_shown(refusal, tmp_path, line):
    error = refusal("", dotenv=f"A=1\n\n{line}\n")
    assert [problem.key for problem in error.problems] == [f"{tmp_path / '.env'}, line 3"]
    assert HEX not in str(error)


@pytest.mark.parametrize(
    ("text", "fix"),
    [
        (f'slack.bot_token = "xoxb-{HEX}"', "SLACK_BOT_TOKEN"),
        (f'slack.signing_secret = "{HEX}"', "SLACK_SIGNING_SECRET"),
        (f'discord.token = "{HEX}"', "DISCORD_TOKEN"),
        (f'database_url = "postgresql://roost:{HEX}@localhost/roost"', "ROOST_DATABASE_URL"),
        (f'agents.a.api_key = "{HEX}"', "api_key_env"),
        (f'agents.a.api_key_env = "sk-{HEX}"', "api_key_env"),
        (f'agents.a.api_key_env = "{HEX}"', "name of the variable"),
        (f'agents.a.mcp_servers.b.headers.Authorization = "Bearer {HEX}"', "${NAME}"),
        (f'agents.a.mcp_servers.b.args = ["ghp_{HEX}"]', "${NAME}"),
        (f'agents.a.home = "{HEX}"', "not a channel ID"),
        (f'agents.a.timezone = "{HEX}"', "not a known time zone"),
        (f"{HEX} = 1", "Unknown key"),
        (f"token = {HEX}", "not valid TOML"),
    ],
)
def test_a_secret_in_the_file_is_refused_and_never_echoed(refusal, text, fix):
    message = str(refusal(text))
    assert fix in message
    assert HEX[:8] not in message


def test_a_configured_secret_pasted_in_the_wrong_place_is_not_echoed(refusal):
    token = TOKENS["DISCORD_TOKEN"]
    assert token not in str(refusal(f'agents.a.owners = "discord:{token}"'))


def test_all_problems_come_at_once(refusal):
    text = """
        comand_prefix = "?"
        [agents.moss]
        home = ["#garden", "discord:123456789012345678"]
        parallel_runs = "many"
        delegates = ["nobody"]
        """
    assert {problem.key for problem in refusal(text, {}).problems} == {
        "comand_prefix",
        "agents.moss.home",
        "agents.moss.parallel_runs",
        "agents.moss.delegates",
        "agents.moss.api_key_env",
        "DISCORD_TOKEN",
    }


def test_a_machine_without_a_usable_zone_asks_for_one(refusal, moss, monkeypatch):
    monkeypatch.setattr("bot.config.values.get_localzone_name", lambda: "Nowhere")
    assert [problem.key for problem in refusal("").problems] == ["agents.roost.timezone"]
    assert moss('timezone = "utc"').timezone == "UTC"


ANYTHING = st.recursive(
    st.booleans()
    | st.integers(-(2**63), 2**63 - 1)
    | st.floats()
    | st.just(date(2027, 1, 5))
    | st.text("a1:/[@~ .²\0{", max_size=8),
    lambda inner: (
        st.lists(inner, max_size=2)
        | st.dictionaries(st.sampled_from(["a", "url", "env", "listen"]), inner, max_size=2)
    ),
    max_leaves=4,
)


@settings(derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
@given(
    top=st.dictionaries(st.sampled_from(keys_of(Config)), ANYTHING, max_size=3),
    agent=st.dictionaries(st.sampled_from(keys_of(AgentConfig)), ANYTHING, min_size=5),
)
def test_any_value_under_any_key_loads_or_is_refused_without_a_traceback(read, top, agent):
    with suppress(ConfigError):
        assert read(tomlkit.dumps({"agents": {"moss": agent}} | top)).agents
