"""The CLI, config keys, variables and routes that the docs of 0.2.0 show still work."""

import json
import shutil
import tomllib

import aiohttp
import pytest
import typer
from aiohttp.test_utils import unused_port

from bot.cli import app
from bot.config import load
from tests.features.notes.mcp_client import connected, use
from tests.features.schedules.steps import triggered
from tests.harness.operator import roost
from tests.harness.team import on_discord, on_slack
from tests.release.old_team import NAMES, NEWEST, RELEASES

FOLDERS = ("workdir", "knowledge", "skills")


@pytest.mark.parametrize("name", NAMES["cli"])
def test_a_command_takes_all_its_old_flags(name):
    words = []
    for spelling, kind in NAMES["cli"][name].items():
        words += [spelling] if spelling.startswith("-") else []
        words += ["1"] if kind == "value" else []
    command = typer.main.get_command(app).commands[name]
    assert command.make_context(name, words).args == []


def test_every_config_key_is_read(tmp_path):
    path = tmp_path / "config.toml"
    shutil.copy(RELEASES / NEWEST / "every_key.toml", path)
    folders = [tmp_path / name for name in ("work", "docs", "skills")]
    for folder in folders:
        folder.mkdir()
    written = tomllib.loads(path.read_text())

    config = load(path, {"TOOL_TOKEN": "dummy-tool-token"}, need_tokens=False)
    assert (config.command_prefix, config.welcome) == ("?", False)
    assert config.data_dir == tmp_path / "kept"
    assert config.database_url == written["database_url"]
    assert config.server.port == 8037
    assert config.server.public_url == written["server"]["public_url"]
    for name in ("search", "speech"):
        assert {key: getattr(getattr(config, name), key) for key in written[name]} == written[name]
    for agent, table in written["agents"].items():
        for key in table.keys() - {"reflection", "history", "fallback", "mcp_servers", *FOLDERS}:
            value = getattr(config.agents[agent], key)
            assert (list(value) if isinstance(value, tuple) else value) == table[key], key
    moss = config.agents["moss"]
    assert moss.reflection.total_seconds() == 6 * 3600
    assert moss.history.days == 7
    assert [moss.workdir, *moss.knowledge, *moss.skills] == folders
    assert (moss.fallback.model, moss.fallback.effort) == ("gemma3", "low")
    weather, wiki = moss.mcp_servers
    assert (weather.command, weather.args) == ("weather-mcp", ("--units", "metric"))
    assert weather.env == {"WEATHER_TOKEN": "dummy-tool-token"}
    assert wiki.url == "http://127.0.0.1:1/mcp"
    assert wiki.headers == {"Authorization": "Bearer dummy-tool-token"}
    assert (set(wiki.tools), set(wiki.allow)) == ({"search", "edit_page"}, {"search"})


def test_the_manual_still_shows_every_variable_and_tool():
    """`tests/test_manual.py` holds `tools.md` to the tools that exist."""
    for page, kind in (("configuration.md", "environment"), ("tools.md", "tools")):
        text = (RELEASES.parents[1] / "docs" / page).read_text()
        assert [name for name in NAMES[kind] if f"`{name}`" not in text] == []


@pytest.mark.parametrize(
    ("provider", "prefix"), [("openai-compatible", "OPENAI"), ("anthropic", "ANTHROPIC")]
)
@on_slack
async def test_variables_name_the_config_and_the_model(team, model, provider, prefix):
    del team.moss["base_url"], team.moss["api_key_env"], team.env["OPENAI_API_KEY"]
    url = model.url if prefix == "OPENAI" else model.url.removesuffix("/v1")
    team.moss["provider"] = provider
    team.env |= {f"{prefix}_API_KEY": model.key, f"{prefix}_BASE_URL": url}
    team.env["ROOST_CONFIG"] = str(team.write_config().rename(team.folder / "named.toml"))
    done = await team.cli("chat", typed="Hello\n", config=False)
    assert "Re: Hello" in done.out, done.err


@on_slack
@pytest.mark.parametrize("old", ["0.1.0", "0.2.0"], indirect=True)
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

    assert "purges" in await roost(team, "restore", "saved.zip", "--replace")
    left = await exported("purged-again")
    assert not any(text in left for text in (*erased, "Go metric"))
    team.config["data_dir"] = "new"
    await roost(team, "restore", "saved.zip")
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
async def test_every_route_answers_and_old_tokens_are_admitted(old, team, chat, model):
    address = f"127.0.0.1:{unused_port()}"
    team.config["server"] = {"listen": address}
    team.config["slack"]["transport"] = "http"
    chat.request_url = f"http://{address}/slack/events"
    old.use_folder()
    old.publish_the_note()
    await old.start()
    await team.say("Over HTTP?", old.places["thread"])
    await team.post("Re: Over HTTP?")
    await team.settled()
    assert chat.connections == 0

    async with aiohttp.ClientSession(f"http://{address}", raise_for_status=True) as http:
        async with http.get("/healthz") as response:
            assert (await response.json())["healthy"] is True
        async with http.get("/metrics") as response:
            assert 'roost_platform_connected{platform="slack"} 1' in await response.text()
        model.on(triggered, "It rained again.")
        secret = {"Authorization": f"Bearer {old.ids['hook_secret']}"}
        async with http.post(f"/hooks/{old.ids['hook']}", data="6 mm", headers=secret):
            team.clock.advance(minutes=1)
        await team.post("It rained again.", team.garden)
        async with http.get("/oauth/callback?state=a&code=b", raise_for_status=False) as response:
            assert "expired" in await response.text()
        headers = {"Authorization": f"Bearer {old.ids['token']}", "Roost-Protocol": "1"}
        async with http.ws_connect("/machines", headers=headers) as socket:
            await socket.send_json({"runtimes": {"demo": {}}, "directories": ["/garden"]})
            assert (await socket.receive_json())["name"] == "laptop"
    async with connected(f"http://{address}/mcp", old.ids["editor_token"]) as client:
        assert {tool.name for tool in (await client.list_tools()).tools} >= {*NAMES["editor_tools"]}
        [todo] = (await use(client, "list_todos", mine=True))["todos"]
        assert "Buy compost" in todo["text"]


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
