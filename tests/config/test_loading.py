from datetime import time, timedelta
from pathlib import Path

import pytest
from platformdirs import user_config_path

from bot.config import ConfigError, load
from bot.runtimes.protocol import McpServer
from tests.config.samples import TOKENS


def test_with_no_file_there_is_one_demo_agent_in_the_terminal(home):
    config = load(None, {})
    (key, agent), *others = config.agents.items()
    assert (key, agent.name, agent.runtime, agent.home, others) == (
        "roost",
        "Roost",
        "demo",
        (),
        [],
    )
    assert (config.path, config.platforms, config.secrets) == (None, (), ())
    assert agent.timezone == "Asia/Tokyo"
    assert config.data_dir.is_relative_to(home)


def test_the_flag_beats_the_variable_beats_this_folder_beats_the_users_folder(tmp_path):
    def write(path, agent):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"[agents.{agent}]")
        return path

    write(user_config_path("roost") / "config.toml", "user")
    assert list(load(None, {}).agents) == ["user"]
    write(Path("config.toml"), "here")
    assert list(load(None, {"ROOST_CONFIG": ""}).agents) == ["here"]
    environ = {"ROOST_CONFIG": str(write(tmp_path / "a.toml", "variable"))}
    assert list(load(None, environ).agents) == ["variable"]
    assert list(load(write(tmp_path / "b.toml", "flag"), environ).agents) == ["flag"]


@pytest.mark.parametrize(
    ("path", "environ"), [(Path("gone.toml"), {}), (None, {"ROOST_CONFIG": "gone.toml"})]
)
def test_a_named_file_must_exist(path, environ):
    Path("config.toml").write_text("")
    with pytest.raises(ConfigError, match=r"(?s)gone\.toml.*no such file"):
        load(path, environ)


def test_paths_start_at_the_config_file_or_at_home(read, tmp_path, home):
    config = read('data_dir = "data"\n[agents.a]\nworkdir = " ~/code "\n[agents.b]\nworkdir = "w"')
    assert config.data_dir == tmp_path / "data"
    assert [agent.workdir for agent in config.agents.values()] == [home / "code", tmp_path / "w"]
    names = ["config.toml", ".env", "data/roost.db", "data/roost.db-wal", "data/roost.db-shm"]
    folders = (config.data_dir / "files", config.data_dir / "backups")
    assert config.protected == (*(tmp_path / name for name in names), *folders)


def test_the_environment_wins_over_dotenv_unless_it_is_empty(read):
    config = read("", {"A": "real", "B": ""}, dotenv="A=saved\nB=saved\nC=${A}\nD=")
    assert config.env == {"A": "real", "B": "saved", "C": "${A}"}


@pytest.mark.parametrize(
    "line",
    ["\ufeffK=v\r\n", "export K=v", 'K="v"', "K='v' # note", "  K = v  ", 'K=" v "', "K=old\nK=v"],
)
def test_dotenv_is_read_as_people_save_it(read, line):
    assert read("", {}, dotenv=line).env == {"K": "v"}


def test_dotenv_works_without_a_config_file():
    Path(".env").write_text("ANTHROPIC_API_KEY=anthropic-key")
    assert load(None, {}).api_key("roost") == "anthropic-key"


def test_a_virtual_environment_named_dotenv_is_passed_over(read, tmp_path):
    (tmp_path / ".env").mkdir()
    assert read("", {}).env == {}


def test_a_file_saved_on_windows_reads_the_same(read):
    text = '[agents.moss]\npurpose = """Gärten\nplanen"""\n'
    assert read("\ufeff" + text.replace("\n", "\r\n")) == read(text)


@pytest.mark.parametrize(
    ("line", "value"),
    [
        ('home = "slack:C0123456789"', ("slack:C0123456789",)),
        ('home = [" Slack: c0123456789 ", "slack:C0123456789", ""]', ("slack:C0123456789",)),
        ('guest = "slack:C0123456789, slack:GABCDEFGH"', ("slack:C0123456789", "slack:GABCDEFGH")),
        ('owners = "Discord:Role:123456789012345678"', ("discord:role:123456789012345678",)),
        ('members = ["Everyone"]', "everyone"),
        ('members = "slack:W0123456789"', ("slack:W0123456789",)),
        ("members = []", ()),
        ('dm_users = " Home"', "home"),
        ('respond_to = "Mentions "', "mentions"),
        ('parallel_runs = " 2"', 2),
        ('guest_tools = "yes"', True),
        ('reflection = "9:00"', time(9)),
        ("reflection = 21:30:00", time(21, 30)),
        ('reflection = "9 PM"', time(21)),
        ('reflection = "90m"', timedelta(minutes=90)),
        ('reflection = "1 day"', timedelta(days=1)),
        ('reflection = "Off"', None),
        ("reflection = false", None),
        ('timezone = " europe/berlin"', "Europe/Berlin"),
        ('name = " Moss 🌱 "', "Moss 🌱"),
    ],
)
def test_values_are_read_as_people_type_them(moss, line, value):
    assert getattr(moss(line), line.split()[0]) == value


def test_the_name_comes_from_the_key(read):
    agents = read("[agents.moss]\n[agents.code-review]\n[agents.QA_bot]").agents
    assert [agent.name for agent in agents.values()] == ["Moss", "Code Review", "QA bot"]


@pytest.mark.parametrize(
    ("listen", "host", "port"),
    [('"0.0.0.0:80"', "0.0.0.0", 80), ('"[::1]:9000"', "::1", 9000), ("9000", "127.0.0.1", 9000)],
)
def test_listen_is_a_host_and_a_port(read, listen, host, port):
    server = read(f"[server]\nlisten = {listen}").server
    assert (server.host, server.port) == (host, port)


def test_api_urls_end_as_each_sdk_expects(read):
    config = read('slack.api_url = "http://localhost/a"\ndiscord.api_url = "http://localhost/b/"')
    assert config.table_of("slack").api_url == "http://localhost/a/"
    assert config.table_of("discord").api_url == "http://localhost/b"


@pytest.mark.parametrize(
    ("line", "platforms"),
    [
        ('home = "slack:C0123456789"', ("slack",)),
        ('guest = "discord:123456789012345678"', ("discord",)),
        ('owners = ["slack:U0123456789", "discord:role:123456789012345678"]', ("slack", "discord")),
        ('dm_users = "slack:U0123456789"', ("slack",)),
        ('dm_users = "home"\nmembers = "slack:U0123456789"', ()),
    ],
)
def test_a_platform_starts_when_an_agent_names_it(read, line, platforms):
    assert read(f"[agents.moss]\n{line}").platforms == platforms


def test_tokens_and_keys_may_be_missing_when_not_needed(moss):
    assert moss('home = "slack:C0123456789"', {}, need_tokens=False).runtime == "api"


def test_http_transport_needs_no_app_token(read):
    environ = TOKENS | {"SLACK_APP_TOKEN": "", "SLACK_SIGNING_SECRET": "signing-secret"}
    text = '[slack]\ntransport = "http"\n[server]\n[agents.a]\nhome = "slack:C0123456789"'
    assert "signing-secret" in read(text, environ).secrets


@pytest.mark.parametrize("command", ["./server", "tools/server"])
def test_a_relative_mcp_command_is_beside_the_config(moss, tmp_path, command):
    [server] = moss(f'mcp_servers.files.command = "{command}"').mcp_servers
    assert server.command == str(tmp_path / command)


def test_a_password_in_the_models_url_is_a_secret(read):
    environ = TOKENS | {"OPENAI_BASE_URL": "https://team:open-sesame@gateway.example.org/v1"}
    assert "open-sesame" in read("[agents.moss]", environ).secrets


def test_every_secret_is_listed_and_none_is_shown(read):
    config = read(
        """
        database_url = "postgresql://localhost/ignored"
        [agents.moss]
        api_key_env = "TEAM_KEY"
        [agents.moss.mcp_servers.files]
        command = "${HOME}/serve"
        args = ["--port", 80, "$5"]
        env = { FILES_TOKEN = "${FILES}", LEVEL = "info" }
        [agents.moss.mcp_servers.wiki]
        url = "http://localhost/mcp"
        headers = { Authorization = "Bearer ${WIKI}" }
        """,
        TOKENS
        | {"TEAM_KEY": "team-key", "FILES": "files-${WIKI}", "WIKI": "wiki-key", "HOME": "/home/a"}
        | {"ROOST_DATABASE_URL": "postgres://roost:p%40ssword@localhost/roost"},
    )
    assert config.database_url == "postgresql://roost:p%40ssword@localhost/roost"
    assert config.agents["moss"].mcp_servers == (
        McpServer(
            name="files",
            command="/home/a/serve",
            args=("--port", "80", "$5"),
            env={"FILES_TOKEN": "files-${WIKI}", "LEVEL": "info"},
        ),
        McpServer(
            name="wiki", url="http://localhost/mcp", headers={"Authorization": "Bearer wiki-key"}
        ),
    )
    others = {"team-key", "files-${WIKI}", "wiki-key", "p%40ssword", "p@ssword"}
    assert set(config.secrets) == {*TOKENS.values(), *others}
    assert not any(secret in repr(config) for secret in config.secrets)
