"""Reloading the config, by command and by SIGHUP."""

import signal

import pytest

from tests.harness.team import PATIENCE, on_discord, on_slack


async def reload(team, expected="Reloaded", **details):
    team.write_config()
    return await team.told(await team.slash("/roost reload", **details), expected)


async def test_a_reload_drops_no_connection_run_or_message(team, chat, model):
    shed = chat.add_channel("shed")
    await team.start()
    hold = await team.busy()
    await team.say("Queued before")
    connects = chat.calls.count("connect")

    model.models.add("other-model")
    team.moss["model"] = "other-model"
    team.config |= {"command_prefix": "?", "welcome": True}
    team.add_agent("fern", shed)
    await reload(team, "Only an owner", by=team.bob)
    assert "restart" not in (await reload(team)).text

    await team.post("Hello, I'm", shed)
    assert "Re: Anyone here?" in (await team.ask("Anyone here?", shed)).text
    hold.release()
    await team.post("Re: Queued before")
    assert model.requests[-1].body["model"] == "other-model"
    assert "all well" in (await team.ask("?status")).text
    await team.settled()
    for once in ("Done at last.", "Re: Queued before"):
        assert sum(once in text for text in team.texts()) == 1
    assert chat.calls.count("connect") == connects


@on_discord
async def test_a_bad_file_changes_nothing_and_what_needs_a_restart_is_named(team, chat):
    shed = chat.add_channel("shed")
    team.add_agent("fern", shed)
    await team.start()
    team.moss |= {"name": "Bramble", "paralel_runs": 2}
    await reload(team, "Did you mean parallel_runs?")
    in_public = await team.ask("!reload")
    assert "has a problem" in in_public.text and "paralel" not in in_public.text
    (team.folder / "config.toml").write_text("")
    await team.told(await team.slash("/roost reload"), "Is the file complete?")
    assert "Moss" in (await team.slash("/roost status")).text

    del team.moss["paralel_runs"], team.config["agents"]["fern"]
    team.moss["guest"] = [team.id(shed)]
    team.config |= {"data_dir": "elsewhere", "server": {"listen": "127.0.0.1:0"}}
    for _ in range(2):
        named = (await reload(team)).text.replace("\\", "")
        assert all(each in named for each in ("data_dir", "server", "removing the agent fern"))
    assert "Bramble" in (await team.slash("/roost status", shed)).text
    assert not (team.folder / "elsewhere").exists()


@on_slack
@pytest.mark.postgres
async def test_sighup_reloads_the_leader_and_its_workers(team, chat, model):
    await team.start_process()
    worker = await team.spawn("worker")
    await chat.until(lambda: "Working on up to" in team.log, PATIENCE)

    team.moss["mode"] = "yolo"
    team.write_config()
    team.process.send_signal(signal.SIGHUP)
    await chat.until(lambda: "agents.moss.mode: Use" in team.log)

    del team.moss["mode"]
    model.models.add("other-model")
    team.moss["model"] = "other-model"
    team.write_config()
    team.process.send_signal(signal.SIGHUP)
    await chat.until(lambda: team.log.count("Reloaded the config") == 2)
    assert (await team.ask("Who now?")).text == "Re: Who now?"
    assert model.requests[-1].body["model"] == "other-model"
    assert worker.returncode is None
