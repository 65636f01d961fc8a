"""Models as a team meets them: each provider from its config, the fallback, and photos."""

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
        assert (await team.ask(f"hello {provider}", home)).text == f"Re: hello {provider}"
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
