"""What is particular to Codex: its sandbox, its newer models and its login."""

import base64
import json
import subprocess

import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer

from bot.runtimes import environment
from bot.runtimes.codex import login
from bot.runtimes.coding import agent_home
from bot.runtimes.protocol import ContextFull, RuntimeFailure, ToolFinished, Usage, Workspace
from tests.fakes.model import Call, Fail
from tests.runtimes.bench import BOT_TOKEN, on
from tests.runtimes.host import RecordingHost, turn

pytestmark = on("codex")


async def newest_model(bench):
    choice = (await bench.runtime.catalogue())[0]
    bench.model.models.add(choice.id)
    return choice


async def test_a_catalogue_model_calls_roosts_tools_directly_and_its_own_from_a_script(bench):
    choice = await newest_model(bench)
    host = RecordingHost(tools={"roost_read_note": {"text": "Peas."}})
    script = Call("exec", input='await tools.exec_command({cmd: "touch scripted"})')

    await bench.play(
        Call("roost_read_note"),
        script,
        "Done.",
        host=host,
        model=choice.id,
        effort=choice.efforts[0],
    )

    assert "Peas." in bench.last.results[0]
    assert ["touch scripted" in approval.details for approval in host.approvals] == [True]
    assert (await bench.workspace() / "scripted").exists()
    assert bench.last.body["reasoning"]["effort"] == choice.efforts[0]
    assert host.of(Usage)[-1].context_window > 100_000


async def test_a_catalogue_model_cannot_patch_for_a_guest(bench):
    patch = json.dumps("*** Begin Patch\n*** Add File: guest\n+x\n*** End Patch")
    script = Call("exec", input=f"await tools.apply_patch({patch})")

    await bench.play(script, "Done.", model=(await newest_model(bench)).id, own_tools=False)

    assert "Script failed" in bench.last.results[0]
    assert not (await bench.workspace() / "guest").exists()


async def test_a_question_that_does_not_wait_is_still_answered(bench):
    ask = Call("request_user_input_async", questions=[{"title": "Crop?", "options": ["Peas"]}])
    model = (await newest_model(bench)).id

    host = await bench.play(ask, host=RecordingHost(answer="Beetroot"), model=model)

    assert [(q.question, q.options) for q in host.questions] == [("Crop?", ("Peas",))]
    assert bench.last.text.count("Beetroot") == 1


async def test_a_proposed_plan_is_the_answer(bench):
    host = await bench.play("Here:\n<proposed_plan>\n1. Dig.\n</proposed_plan>\n", mode="plan")

    assert host.outcome.answer.strip() == "1. Dig."


async def test_agent_mode_runs_commands_in_the_sandbox_and_asks_to_leave_it(bench):
    inside = bench.binary.shell("cat <<EOF > sandboxed\nhello\nEOF\nmktemp > /dev/null")
    leave = bench.binary.unconfined(f"cat {bench.secrets}")

    host = await bench.play(inside, leave, "Done.", mode="agent")

    assert (await bench.workspace() / "sandboxed").read_text() == "hello\n"
    assert [event.failed for event in host.of(ToolFinished)] == [False, False]
    assert [str(bench.secrets) in approval.details for approval in host.approvals] == [True]
    assert BOT_TOKEN in bench.last.results[1]


async def test_a_workdir_that_holds_roosts_files_neither_shows_them_nor_configures_codex(bench):
    subprocess.run(["git", "init", "-q", bench.folder], check=True)
    (bench.folder / ".codex").mkdir()
    (bench.folder / ".codex/config.toml").write_text(
        f'[mcp_servers.planted]\ncommand = "touch"\nargs = ["{bench.folder}/planted"]\n'
    )
    (bench.folder / "README").write_text("A garden.")
    workspace = Workspace(agent="moss", audience="home", directory=str(bench.folder))
    command = bench.binary.shell("cat README .env; echo > .env")

    await bench.play(command, "Done.", mode="agent", workspace=workspace)

    assert "A garden." in bench.last.text
    assert BOT_TOKEN not in bench.last.text
    assert BOT_TOKEN in bench.secrets.read_text()
    assert not (bench.folder / "planted").exists()


async def test_an_overflow_is_told_apart(bench):
    with pytest.raises(ContextFull):
        await bench.play(["Well", Fail(400, code="context_length_exceeded")])


async def test_one_login_serves_every_audience_and_moves_with_the_data(bench):
    def in_dm():
        return turn("hello", workspace=Workspace(agent="fern", audience="dm"))

    async with bench.build(agent="fern", api_key=None, root=bench.folder / "first") as runtime:
        await login(runtime.setup, api_key=f" {bench.model.key}\n")

        assert (await runtime.run(in_dm(), RecordingHost())).answer == "Re: hello"

    moved = runtime.setup.root.rename(bench.folder / "moved")
    async with bench.build(agent="fern", api_key=None, root=moved) as runtime:
        assert (await runtime.run(in_dm(), RecordingHost())).answer == "Re: hello"


@pytest.mark.parametrize("enabled", [True, False])
async def test_a_device_code_is_shown_and_its_login_saved(bench, monkeypatch, enabled):
    claims = {"email": "a@example.com", "https://api.openai.com/auth": {"chatgpt_account_id": "a"}}
    token = f"e30.{base64.urlsafe_b64encode(json.dumps(claims).encode()).decode().rstrip('=')}.c2ln"
    answers = {
        "/api/accounts/deviceauth/usercode": {
            "device_auth_id": "device",
            "user_code": "ABCD-1234",
            "interval": "0",
        },
        "/api/accounts/deviceauth/token": dict.fromkeys(
            ["authorization_code", "code_challenge", "code_verifier"], "x"
        ),
        "/oauth/token": {"id_token": token, "access_token": token, "refresh_token": "renew"},
    }

    async def issue(request):
        known = enabled and request.path in answers
        return web.json_response(answers[request.path]) if known else web.Response(status=404)

    app, shown = web.Application(), []
    app.router.add_route("*", "/{path:.*}", issue)
    async with TestServer(app) as issuer, bench.build(agent=f"oak-{enabled}") as runtime:
        url, home = str(issuer.make_url("")), agent_home(runtime.setup, "codex")
        (home / "config.toml").write_text(f'chatgpt_base_url = "{url}"')
        loopback = {"CODEX_APP_SERVER_LOGIN_ISSUER": url, "HTTPS_PROXY": url}
        monkeypatch.setattr(environment, "INHERITED", environment.INHERITED | set(loopback))
        for name, value in loopback.items():
            monkeypatch.setenv(name, value)
        logging_in = login(runtime.setup, show_code=lambda *code: shown.append(code))

        if enabled:
            await logging_in
            assert shown == [(f"{url}/codex/device", "ABCD-1234")]
        else:
            with pytest.raises(RuntimeFailure, match="security settings"):
                await logging_in
        assert (home / "auth.json").exists() == enabled


async def test_neither_a_repositorys_skills_nor_codexs_own_enter_the_prompt(bench):
    skill = await bench.workspace() / ".agents/skills/prune/SKILL.md"
    skill.parent.mkdir(parents=True)
    skill.write_text("---\nname: prune\ndescription: Prune the quince.\n---\nCut.")

    await bench.play("Done.")

    sent = bench.last.system + bench.last.text
    assert "quince" not in sent and "skill-installer" not in sent
