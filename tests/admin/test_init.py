"""`roost init`, as a newcomer uses it."""

import asyncio
import json
import logging
import os
import re
import stat
import tomllib
from urllib.parse import parse_qs, urlsplit

import pytest
from typer.testing import CliRunner

from bot.cli import app
from bot.config import load
from tests.harness.team import Exit

slack_only = pytest.mark.parametrize("chat", ["slack"], indirect=True)


@pytest.fixture
def newcomer(team, chat, monkeypatch, caplog):
    """The team with no config and no secret, and a way to run `init` in this process."""
    for variable in (*chat.env, "OPENAI_API_KEY"):
        del team.env[variable]
    monkeypatch.setattr(team, "write_config", lambda: None)
    monkeypatch.chdir(team.folder)
    caplog.set_level(logging.WARNING)
    servers = [f"--{chat.name}-{key.replace('_', '-')}={url}" for key, url in chat.config.items()]

    async def init(*flags, typing=()):
        typed, env = "".join(f"{line}\n" for line in typing), dict.fromkeys(os.environ) | team.env
        arguments = ["init", *servers, *flags]
        result = await asyncio.to_thread(CliRunner().invoke, app, arguments, typed, env, False)
        return Exit(result.exit_code, result.stdout, result.stderr)

    return init


def tokens(chat):
    names = ("SLACK_APP_TOKEN", "SLACK_BOT_TOKEN", "DISCORD_TOKEN")
    return {name: chat.env[name] for name in names if name in chat.env}


def written(team):
    return load(team.folder / "config.toml", {})


@pytest.mark.fresh_processes
async def test_init_doctor_and_run_lead_to_an_answer(team, chat, model, newcomer):
    market = chat.add_channel("market")
    *others, token = tokens(chat).values()
    done = await newcomer(
        typing=[
            *("Moss", "Plan the garden.", chat.name.upper(), *(["no"] if others else [])),
            *(*others, token + "x", "", f' "{token}" '),
            *("gardn", "#Garden #market", "", "busy", "nobody", "@ada"),
            *("", "openai compatible", "localhost", model.url, "tst-model", model.key),
            *("", "", "", "", "test-model", "y"),
        ]
    )
    assert done.code == 0, done
    for help in ("Did you mean #garden?", "Nobody on", "not a URL", "offer include test-model"):
        assert help in done.out
    assert ("manifest_json=" if others else "oauth2/authorize?client_id=") in done.out
    assert stat.S_IMODE((team.folder / ".env").stat().st_mode) == 0o600
    assert "keeps the note (#garden)" in (team.folder / "config.toml").read_text()
    assert written(team).agents["moss"].owners == (team.id(team.ada),)

    moss = written(team).agents["moss"]
    assert (moss.guest, moss.dm_users, moss.reads) == ("all", "everyone", (team.id(market),))

    checked = await team.cli("doctor", "--live")
    assert (checked.code, chat.posts()) == (0, []), checked

    await team.start_process()
    await team.post("Hello, I'm", team.garden)
    assert (await team.ask("What grows in shade?")).text == "Re: What grows in shade?"
    await team.say("Talking among ourselves.", market)
    asked = await team.say(f"{chat.mention(chat.bot_id)} Prices?", market)
    answer = await team.post("Re: Prices?")
    assert (answer.place, chat.posts(market)) == (await chat.thread(asked), [])


@slack_only
async def test_flags_answer_everything_and_nothing_is_overwritten(team, chat, model, newcomer):
    team.env |= tokens(chat)
    shed = chat.add_channel("shed", private=True)
    (team.folder / ".env").write_bytes("\ufeffOPENAI_API_KEY=sk-for-others\r\n# Mine".encode())
    local = (f"--base-url={model.url}", "--model=test-model", f"--api-key={model.key}")
    first = await newcomer(
        "-y", "--name=Möss ☘", "--busy-channel=garden,shed", "--owner=Bob", *local
    )
    assert first.code == 0, first
    assert not any(secret in first.out for secret in (*tokens(chat).values(), model.key))
    config = written(team)
    moss = config.agents["moss"]
    assert (moss.name, moss.respond_to, moss.reply_in) == ("Möss ☘", "mentions", "thread")
    assert (moss.home, moss.guest) == ((team.id(team.garden), team.id(shed)), ())
    assert (config.api_key(moss), config.env["OPENAI_API_KEY"]) == (model.key, "sk-for-others")

    pond = chat.add_channel("pond", joined=False)
    path = team.folder / "config.toml"
    path.write_text(before := "# Our own words.\n" + path.read_text())
    fern = ("-y", "--name=Fern", "--owner=ada", "--runtime=demo")
    for flags, reason in (
        ([], "Give --force"),
        (["--force"], "give --channel"),
        (["--force", "--platform=slack, teams"], '"teams" is not one of'),
        (["--force", "--purpose=\udcff"], "--purpose: "),
        (["--force", "--channel=pond", "--owner=U0123456789"], "Nobody on Slack"),
        (["--force", "--channel=shed"], "#shed is Möss ☘'s"),
        (["--force", "--slack-bot-token=xoxb-wrong"], "cannot go on without Slack"),
    ):
        refused = await newcomer(*fern, *flags)
        assert (refused.code, path.read_text()) == (2, before) and reason in refused.err, refused

    added = await newcomer(*fern, "--force", f"--channel=slack:{pond.channel}", "--answers-in=all")
    assert written(team).agents["fern"].guest == "all"
    assert "/invite" in added.out
    assert (team.folder / "config.toml.1.bak").read_text() == before
    assert path.read_text().startswith(before)
    assert written(team).agents["fern"].home == (team.id(pond),)
    assert "# Mine" in (team.folder / ".env").read_text()


@slack_only
async def test_an_abandoned_set_up_keeps_its_tokens(team, chat, newcomer):
    stopped = await newcomer(typing=["Moss", "", "", "", *tokens(chat).values()])
    assert stopped.code == 2 and not (team.folder / "config.toml").exists()
    resumed = await newcomer(typing=["Moss", "", "", "garden", "", "Ada", "demo"])
    assert resumed.code == 0, resumed
    assert tomllib.loads((team.folder / "config.toml").read_text())["agents"]["moss"]["home"]

    link = re.search(r"https://\S+manifest_json=\S+", stopped.out)[0]
    manifest = json.loads((await team.cli("manifest")).out)
    assert json.loads(parse_qs(urlsplit(link).query)["manifest_json"][0]) == manifest
    chat.install(manifest)
    assert manifest["display_information"]["name"] == "Moss"
    assert "/roost" in [each["command"] for each in manifest["features"]["slash_commands"]]


@slack_only
async def test_a_community_is_narrowed_and_a_second_agent_reuses_the_model(
    team, chat, model, newcomer
):
    team.env |= tokens(chat)
    chat.add_channel("shed")
    local = (f"--base-url={model.url}", "--model=test-model", f"--api-key={model.key}")
    first = await newcomer(
        *("--name=Moss", "--purpose=", "--platform=slack", "--channel=garden", "--owner=Ada"),
        *("--runtime=api", *local),
        typing=["community", "home", "Mars/Olympus", "asia/tokyo"],
    )
    assert first.code == 0 and "not a known time zone" in first.out, first
    second = await newcomer("-y", "--force", "--name=Fern", "--channel=shed", "--owner=Bob")
    assert second.code == 0, second
    again = await newcomer("-y", "--force", "--name=Moss")
    assert again.code == 0, again

    moss, fern = written(team).agents.values()
    assert (moss.editors, moss.reply_in, moss.dm_users) == ((team.id(team.ada),), "thread", "home")
    assert (moss.person_daily_tokens, fern.person_daily_tokens) == (200_000, None)
    assert (fern.reply_in, fern.dm_users) == ("channel", ())
    for agent in (moss, fern):
        assert (agent.base_url, agent.model) == (model.url, "test-model")
        assert (agent.timezone, agent.parallel_runs) == ("Asia/Tokyo", 8)


@slack_only
async def test_the_providers_search_is_offered_and_off_unless_wanted(team, model, newcomer):
    flags = ("--force", "--name=Moss", "--purpose=", "--platform=terminal", "--timezone=UTC")
    openai = ("--runtime=api", "--provider=openai", f"--base-url={model.url}", "--model=test-model")
    flags += (*openai, f"--api-key={model.key}")
    for more, typing, wanted in (
        (["-y"], [], False),
        ([], ["yes"], True),
        (["-y", "--search"], [], True),
        (["--no-search"], ["yes"], False),
    ):
        (team.folder / "config.toml").unlink(missing_ok=True)
        done = await newcomer(*flags, *more, typing=typing)
        assert (done.code, bool(written(team).search)) == (0, wanted), done

    await newcomer("-y", "--force", "--platform=terminal", "--runtime=demo")
    assert written(team).agents["moss"].parallel_runs == 1
