"""Models as a team meets them: each provider from its config, the fallback, and photos."""

import pytest

from bot.admin.setup.model import check_model
from bot.config import load
from bot.config.models import KEY_VARIABLES
from tests.fakes.model import EarlyEnd, Fail, FakeModel
from tests.harness.samples import PIXEL
from tests.harness.team import on_slack

MODELS = {
    "azure": "gpt-6.1-sol",
    "openrouter": "anthropic/claude-sonnet-5.5",
    "google": "gemini-3.8-flash",
    "bedrock": "global.anthropic.claude-sonnet-5-5",
    "ollama": "qwen3",
    "anthropic": "claude-sonnet-5-5",
    "openai": "gpt-6.1-sol",
}


async def test_a_first_message_is_answered_on_each_provider(team, chat, model, no_aws):
    model.models |= set(MODELS.values())
    homes = {provider: chat.add_channel(provider) for provider in MODELS}
    for provider, home in homes.items():
        team.env[KEY_VARIABLES[provider]] = model.key
        url = model.url_for(provider)
        team.add_agent(provider, home, provider=provider, model=MODELS[provider], base_url=url)
    await team.start()

    for provider, home in homes.items():
        answer = await team.ask(f"hello {provider}", home)
        assert answer.text.splitlines()[0] == f"Re: hello {provider}"
        assert model.requests[-1].tools


async def test_the_fallback_answers_during_an_outage_and_a_cut_answer_offers_retry(team, model):
    async with FakeModel() as spare:
        team.env["ANTHROPIC_API_KEY"] = model.key
        fallback = {"base_url": spare.url, "model": "test-model"}
        await team.start(provider="anthropic", fallback=fallback)
        model.on("hello", Fail(529))

        reply = await team.ask("hello")

        assert reply.text.startswith("Re: hello")
        assert "was unavailable, so test-model answered" in reply.text
        assert (len(model.requests), len(spare.requests)) == (1, 1)

    model.on("Which", ["Sow the peas", EarlyEnd()])
    await team.say("Which crop?")
    await team.post("cut short", button="Retry")


@on_slack
async def test_purge_removes_a_sessions_copy_of_a_photo(team, chat, model):
    def copies():
        files = (team.folder / "data").rglob("*")
        return [path for path in files if path.is_file() and path.read_bytes() == PIXEL]

    await team.start()
    await team.ask("Look", files={"beds.png": PIXEL}, by=team.bob)
    assert model.requests[-1].images == [PIXEL]
    await team.stop()
    assert len(copies()) == 2

    assert (await team.cli("purge", "--user", team.id(team.bob), "--yes")).code == 0

    assert not copies()


@on_slack
async def test_only_owners_and_the_doctor_see_the_providers_words_without_the_key(team, model):
    model.on("", Fail(400, f"Unknown parameter 'peas' for {model.key}"), times=None)
    await team.start()

    await team.say("hello")
    notice = await team.post("An owner can see why under Details", button="Details")

    said = "Unknown parameter 'peas' for [redacted]"
    assert "peas" not in notice.text + (await team.click(notice, "Details", by=team.bob)).text
    assert said in (await team.click(notice, "Details")).text
    assert said in (await team.cli("doctor")).out
    assert "roost_find_tools" in model.requests[-1].tools


@on_slack
async def test_the_doctor_asks_the_fallback_and_the_mcp_servers_too(team, model):
    team.moss["fallback"] = {"model": "missing"}
    team.moss["mcp_servers"] = {"pond": {"command": "false"}}

    finding = await check_model(load(team.write_config(), team.env), "moss")

    assert not finding.ok
    assert "Its fallback: The provider has no model named missing" in finding.detail
    assert "pond has exited" in finding.fix


@on_slack
@pytest.mark.parametrize("provider", ["azure", "ollama", "google"])
async def test_init_sets_up_a_provider(team, chat, model, provider, monkeypatch):
    monkeypatch.setattr(team, "write_config", lambda: None)
    model.models.add(MODELS[provider])
    flags = [f"--provider={provider}", f"--base-url={model.url_for(provider)}"]
    flags += [f"--slack-{key.replace('_', '-')}={url}" for key, url in chat.config.items()]
    if provider == "ollama":
        model.key = None
    else:
        flags.append(f"--api-key={model.key}")
    if provider != "google":
        flags.append(f"--model={MODELS[provider]}")

    done = await team.cli("init", "-y", "--channel=garden", "--owner=Ada", *flags, config=False)

    assert f"{MODELS[provider]} answers" in done.out, done
    config = load(team.folder / "config.toml", team.env)
    [agent] = config.agents.values()
    assert (agent.provider, config.api_key(agent)) == (provider, model.key)


@on_slack
@pytest.mark.parametrize(("typed", "service"), [("yes", "provider"), ("", None)])
async def test_init_offers_the_providers_search(team, chat, model, monkeypatch, typed, service):
    monkeypatch.setattr(team, "write_config", lambda: None)
    flags = [f"--slack-{key.replace('_', '-')}={url}" for key, url in chat.config.items()]
    flags += ["--name=Moss", "--purpose=Dig", "--platform=slack", "--channel=garden", "--owner=Ada"]
    flags += ["--provider=openai", f"--base-url={model.url}", "--model=test-model"]

    done = await team.cli(
        "init", *flags, f"--api-key={model.key}", typed=f"{typed}\n", config=False
    )

    assert done.code == 0 and "search the web through openai" in done.out, done
    search = load(team.folder / "config.toml", team.env).search
    assert (search and search.service) == service


@on_slack
async def test_a_model_and_its_fallback_each_have_their_own_output_limit(team, model):
    model.models.add("spare")
    await team.start(max_output_tokens=900, fallback={"model": "spare", "max_output_tokens": 500})
    model.on("Hello", Fail(529), "Hi.")
    await team.ask("Hello")
    assert [each.body["max_tokens"] for each in model.requests] == [900, 500]
