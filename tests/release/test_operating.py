"""Every CLI command, flag, config key and route of commit 37e9c58 still works."""

import json
import shutil
import tomllib

import aiohttp
import pytest
import typer
from aiohttp.test_utils import unused_port

from bot.cli import app
from bot.config import load
from tests.harness.operator import roost
from tests.harness.team import on_discord, on_slack
from tests.release.old_team import RELEASE, SURFACE


def keys_in(table, prefix=""):
    """A config's keys, with `*` for each agent's and server's name."""
    for key, value in table.items():
        yield prefix + key
        if key in ("agents", "mcp_servers"):
            for named in value.values():
                yield from keys_in(named, f"{prefix}{key}.*.")
        elif isinstance(value, dict) and not prefix:
            yield from keys_in(value, f"{key}.")


@pytest.mark.parametrize("name", SURFACE["cli"])
def test_a_command_takes_all_its_old_flags(name):
    words = []
    for spelling, kind in SURFACE["cli"][name].items():
        words += [spelling] if spelling.startswith("-") else []
        words += ["1"] if kind == "value" else []
    command = typer.main.get_command(app).commands[name]
    assert command.make_context(name, words).args == []


def test_every_config_key_is_read(tmp_path):
    path = tmp_path / "config.toml"
    shutil.copy(RELEASE / "every_key.toml", path)
    (tmp_path / "work").mkdir()
    written = tomllib.loads(path.read_text())
    assert set(keys_in(written)) == set(SURFACE["config"])

    config = load(path, {"TOOL_TOKEN": "dummy-tool-token"}, need_tokens=False)
    assert (config.command_prefix, config.welcome) == ("?", False)
    assert config.data_dir == tmp_path / "kept"
    assert config.database_url == written["database_url"]
    assert config.server.port == 8037
    for agent, table in written["agents"].items():
        for key in table.keys() - {"reflection", "workdir", "mcp_servers"}:
            value = getattr(config.agents[agent], key)
            assert (list(value) if isinstance(value, tuple) else value) == table[key], key
    moss = config.agents["moss"]
    assert moss.reflection.total_seconds() == 6 * 3600
    assert moss.workdir == tmp_path / "work"
    weather, wiki = moss.mcp_servers
    assert (weather.command, weather.args) == ("weather-mcp", ("--units", "metric"))
    assert weather.env == {"WEATHER_TOKEN": "dummy-tool-token"}
    assert wiki.url == "http://127.0.0.1:1/mcp"
    assert wiki.headers == {"Authorization": "Bearer dummy-tool-token"}


@on_slack
async def test_an_operator_backs_up_purges_and_restores_the_old_folder(old, team):
    async def exported(folder):
        await roost(team, "export", folder, "--config", "config.toml")
        return "\n".join(path.read_text() for path in (team.folder / folder).rglob("*.json"))

    old.use_folder()
    (team.folder / "saved.zip").touch()
    await roost(team, "backup", "saved.zip", "--replace")
    [link] = [
        message["link"]
        for each in old.export.values()
        if "messages" in each
        for message in each["messages"]
        if message["text"] == "How deep?"
    ]
    await roost(team, "purge", "--message", link, "--yes")
    await roost(team, "purge", "--user", team.id(team.bob), "--yes")
    await roost(team, "purge", "--revision", "3", "--agent", "moss", typed="y\n")
    left = await exported("purged")
    erased = ("How deep?", "Count the snails", "Sow peas")
    assert "Go metric" in left
    assert not any(text in left for text in erased)
    await roost(team, "purge", "--before", "2025-06-04", "--yes")
    assert "Go metric" not in await exported("emptied")

    await roost(team, "restore", "saved.zip", "--replace")
    restored = await exported("restored")
    assert all(text in restored for text in erased)

    url = "https://roost.example.com/slack/events"
    manifest = json.loads(await roost(team, "manifest", "--name", "Moss", "--request-url", url))
    assert manifest["settings"]["event_subscriptions"]["request_url"] == url
    assert {"/roost", "/note"} <= {c["command"] for c in manifest["features"]["slash_commands"]}


@on_discord
async def test_the_terminal_opens_the_old_folder(old, team):
    old.use_folder()
    done = await team.cli("chat", "--agent", "moss", typed="/note show\nHello again\n")
    assert done.code == 0, done.err
    assert "Net the cabbages" in done.out
    assert "Re: Hello again" in done.out


@on_slack
async def test_every_route_answers_and_an_old_machine_token_is_admitted(old, team, chat):
    assert SURFACE["routes"] == [
        "GET /healthz",
        "GET /metrics",
        "POST /slack/events",
        "GET /machines",
    ]
    address = f"127.0.0.1:{unused_port()}"
    team.config["server"] = {"listen": address}
    team.config["slack"]["transport"] = "http"
    chat.request_url = f"http://{address}/slack/events"
    old.use_folder()
    await team.start()
    await team.say("Over HTTP?", old.places["thread"])
    await team.post("Re: Over HTTP?")
    await team.settled()
    assert chat.connections == 0

    async with aiohttp.ClientSession(f"http://{address}", raise_for_status=True) as http:
        async with http.get("/healthz") as response:
            assert (await response.json())["healthy"] is True
        async with http.get("/metrics") as response:
            assert 'roost_platform_connected{platform="slack"} 1' in await response.text()
        headers = {"Authorization": f"Bearer {old.ids['token']}", "Roost-Protocol": "1"}
        async with http.ws_connect("/machines", headers=headers) as socket:
            await socket.send_json({"runtimes": {"demo": {}}, "directories": ["/garden"]})
            assert (await socket.receive_json())["name"] == "laptop"


async def test_init_writes_a_config_from_its_old_flags_and_doctor_passes_it(old, team, chat, model):
    team.write_config = lambda: None
    secrets = {name: team.env.pop(name) for name in chat.env}
    flags = {
        "name": "Moss",
        "purpose": "Help us plan the garden.",
        "platform": chat.name,
        "channel": "garden",
        "busy-channel": "shed",
        "owner": team.ada,
        "runtime": "api",
        "provider": "openai-compatible",
        "base-url": model.url,
        "model": "test-model",
        "api-key": team.env.pop("OPENAI_API_KEY"),
        **secrets,
        **{f"{chat.name}-{key}": url for key, url in chat.config.items()},
    }
    words = [f"--{name.lower().replace('_', '-')}={value}" for name, value in flags.items()]
    await roost(team, "init", "-y", "--force", "--config", "config.toml", *words)
    moss = load(team.folder / "config.toml", team.env).agents["moss"]
    assert (moss.purpose, moss.model) == ("Help us plan the garden.", "test-model")
    assert moss.owners == (team.id(team.ada),)
    assert {*moss.home, *moss.guest} == {team.id(team.garden), team.id(old.places["shed"])}
    await roost(team, "doctor", "--live")
