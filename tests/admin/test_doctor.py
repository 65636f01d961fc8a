"""`roost doctor`: what it names, and what it leaves alone."""

import asyncio
from types import SimpleNamespace

import pytest

from bot.admin.setup.doctor import examine
from bot.admin.setup.model import PROBE
from bot.config import load
from tests.fakes.model import Call, Fail
from tests.runtimes.binaries import Codex

slack_only = pytest.mark.parametrize("chat", ["slack"], indirect=True)
discord_only = pytest.mark.parametrize("chat", ["discord"], indirect=True)


async def remarks(team, *, live=False):
    """Failures and warnings, by subject."""
    config = load(team.write_config(), team.env)
    if live:
        team.model.on(PROBE.name, Call(PROBE.name), "OK.")
    return {
        finding.subject: f"{'warn' if finding.ok else 'FAIL'} {finding.detail} {finding.fix}"
        async for finding in examine(config, live=live)
        if finding.fix or not finding.ok
    }


async def test_a_live_check_disturbs_no_running_bot_and_cleans_up(team, chat, model):
    await team.start()
    answer = await team.ask("Before?")
    held = chat.fail("react", "hold")
    checking = await team.spawn("doctor", "--live")
    await chat.until(lambda: held.hit.is_set() or checking.returncode, 90)
    assert chat.connections == 1
    await team.say("Meanwhile?")
    meanwhile = await team.post("Re: Meanwhile?")
    held.release.set()
    await chat.until(lambda: checking.returncode is not None, 90)

    assert checking.returncode == 0, team.log
    assert chat.posts() == [answer, meanwhile]
    scratch = [message for message in chat.messages if message.deleted]
    assert len(scratch) == 3 and len(scratch[0].versions) == 2
    assert len(scratch[0].text) > 1300 and "Found that post again" in team.log
    assert ("empty thread" in team.log) == (chat.name == "discord")
    assert scratch[1].place.thread == scratch[0].id and scratch[2].files
    assert ("Wrote a canvas" if chat.name == "slack" else "Pinned a message") in team.log


async def test_a_live_step_that_fails_is_named_and_the_rest_go_on(team, chat):
    chat.fail("edit", "denied")
    chat.fail("delete", "denied")
    found = await remarks(team, live=True)
    assert [subject.partition(", ")[2] for subject in found] == ["edit", "clean up"]
    [left] = chat.posts()
    assert left.files and "It left check.txt" in found[f"{chat.name.title()} #garden, clean up"]


async def test_a_post_that_recovery_would_miss_fails_the_live_check(team, chat):
    held = chat.fail("history", "hold")
    checking = asyncio.create_task(remarks(team, live=True))
    await held.hit.wait()
    await chat.delete(chat.posts()[0], deliver=False)
    held.release.set()
    assert "could repeat an answer" in (await checking)[f"{chat.name.title()} #garden, recovery"]


@slack_only
async def test_what_the_canvas_changes_in_the_sample_note_is_named(team, chat):
    held = chat.fail("document_write", "stored_hold")
    checking = asyncio.create_task(remarks(team, live=True))
    await chat.until(lambda: any(each.writes for each in chat.canvases.values()))
    [canvas] = chat.canvases.values()
    assert "2027-06-01" in canvas.markdown
    canvas.markdown = canvas.markdown.replace("[x]", "[ ]").replace("2027-06-01", "")
    held.release.set()
    assert "changed in a tick, a date." in (await checking)["Slack #garden, note"]


async def test_reads_are_tried(team, chat):
    news, board = chat.add_channel("news"), chat.add_channel("board", private=True)
    team.moss["reads"] = [team.id(news), team.id(board)]
    chat.fail("history", "denied", place=news)
    found = await remarks(team)
    assert found.keys() == {f"{chat.name.title()} channel #news"}


@discord_only
async def test_an_owner_role_that_cannot_be_pinged_is_a_warning(team, chat):
    quiet = chat.add_role("Stewards", mentionable=False)
    team.moss["owners"] = [f"discord:role:{quiet}", f"discord:role:{chat.add_role('Mods')}"]
    [warning] = (await remarks(team)).values()
    assert "Stewards cannot be mentioned" in warning and "Server Settings > Roles" in warning
    chat.permissions.add("mention_everyone")
    assert await remarks(team) == {}


@slack_only
async def test_the_scratch_canvas_goes_and_a_pin_stands_in_for_it(team, chat):
    assert await remarks(team, live=True) == {}
    assert "document_write" in chat.calls and "pin" not in chat.calls and not chat.canvases
    chat.canvas_refusal = "restricted_action"
    found = await remarks(team, live=True)
    assert found["Slack #garden, canvas"].startswith("warn") and "pin" in chat.calls


@slack_only
async def test_a_fault_exits_1_with_its_fix_and_nothing_is_made(team, chat, model):
    chat.scopes.remove("reactions:write")
    team.config["data_dir"] = "not-yet"
    team.env["OPENAI_API_KEY"] = "sk-not-the-right-key"
    checked = await team.cli("doctor")
    assert (checked.code, checked.err) == (1, "\nFound 2 problems.\n"), checked
    assert "FAIL  Slack scope reactions:write" in checked.out and "reinstall" in checked.out
    assert "FAIL  Moss's model" in checked.out and "OPENAI_API_KEY" in checked.out
    assert not chat.messages and not (team.folder / "not-yet").exists()


@discord_only
async def test_a_missing_intent_and_permission_are_named(team, chat):
    chat.message_content = False
    chat.deny(team.garden, "pin_messages")
    intent, permission = (await remarks(team)).values()
    assert "Message Content Intent" in intent and "allow Pin Messages" in permission


@discord_only
async def test_what_would_surprise_later_is_a_warning(team, chat):
    forum, shed = chat.add_channel("asks", forum=True), chat.add_channel("shed", private=True)
    team.moss["home"] = [team.id(forum)]
    team.moss["owners"] = ["discord:123456789012345678"]
    team.add_agent("fern", team.garden, owners=[])["home"].append(team.id(shed))
    (team.folder / ".env").touch()
    (team.folder / ".env").chmod(0o644)
    (team.folder / "data/files").mkdir(parents=True)
    (team.folder / "data").chmod(0o755)
    found = await remarks(team, live=True)
    expected = {
        "Secrets": "chmod 600",
        "Data folder": "chmod 700",
        "Discord owner 123456789012345678": "nobody with this ID",
        "Moss's homes": "is a forum",
        "Fern's owners": "Nobody on Discord",
    }
    assert found.keys() == expected.keys()
    assert all(text.startswith("warn") and expected[key] in text for key, text in found.items())


async def test_what_each_channel_reads_and_what_is_shared_are_named(team, chat):
    board = chat.add_channel("board", private=True, members=[team.ada])
    unlisted = team.id(chat.add_channel("pond"))
    team.moss["home"].insert(0, team.id(board))
    team.moss |= {"workdir": ".", "publish": {"note": [unlisted], unlisted: [team.id(board)]}}
    config = load(team.write_config(), team.env)
    found = {each.subject: each async for each in examine(config, live=False)}
    assert "reads itself, #garden and the note" in found["Moss in #board"].detail
    assert "reads only itself" in found["Moss in #garden"].detail
    assert "publish.note" in found["Moss in #garden"].fix
    assert "every place that has tools" in found["Moss's shared folder"].detail
    for source in ("note", unlisted):
        assert "no effect" in found[f"Moss's publish of {source}"].detail


@slack_only
async def test_the_data_a_workdir_and_a_refusing_model_are_checked(team, model):
    (team.folder / "other").mkdir(mode=0o700)
    (team.folder / "other/roost.db").write_text("Not a database. " * 100)
    team.config |= {"data_dir": "other"}
    team.config.pop("database_url", None)
    team.moss["workdir"] = "nowhere"
    model.on("", Fail(402))
    found = await remarks(team)
    assert list(found) == ["Database", "Moss's workdir", "Moss's model"]
    assert all(text.startswith("FAIL") for text in found.values())


@slack_only
@pytest.mark.parametrize(("free", "mark"), [(0, "FAIL"), (2**24, "warn")])
async def test_a_disk_that_is_full_or_nearly_so_is_named(team, monkeypatch, free, mark):
    monkeypatch.setattr("shutil.disk_usage", lambda folder: SimpleNamespace(free=free))
    found = (await remarks(team))["Data folder"]
    assert found.startswith(mark) and "Free some space" in found


@slack_only
async def test_a_coding_agent_is_really_asked(team, model):
    binary = Codex()
    binary.require()
    team.config |= {"data_dir": "not-yet", "agents": {"moss": binary.agent_config(model)}}
    team.env |= binary.environment(model, team.folder / "home")
    checked = await team.cli("doctor")
    assert checked.code == 0 and f"answers, on the {binary.name} runtime" in checked.out, checked
    assert any("Say OK." in request.prompt for request in model.requests)
    assert not (team.folder / "not-yet").exists()
