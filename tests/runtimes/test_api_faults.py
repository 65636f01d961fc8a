"""What real model servers do to a request or a stream, and what the api runtime makes of it."""

import io
import json
import random
from dataclasses import replace
from itertools import pairwise

import pytest
from PIL import ExifTags, Image

from bot.runtimes.protocol import (
    Attachment,
    ContextFull,
    RuntimeFailure,
    Text,
    ToolSpec,
    Transcript,
    Usage,
)
from bot.runtimes.setup import Fallback
from tests.fakes.model import Call, Cite, Drop, EarlyEnd, Fail, FakeModel, Garbled, Hold, Think
from tests.runtimes.api_chat import READ, THINKERS, everywhere, on_providers
from tests.runtimes.host import tool


def photo(name, size, *, seed=0, turned=False):
    """Noise, which takes about a byte for each pixel."""
    image = Image.frombytes("L", size, random.Random(seed).randbytes(size[0] * size[1]))
    exif, output = Image.Exif(), io.BytesIO()
    exif[ExifTags.Base.Orientation] = 6 if turned else 1
    image.save(output, "JPEG", quality=95, exif=exif)
    return Attachment(name=name, media_type="image/jpeg", data=output.getvalue())


@everywhere
async def test_a_provider_reasons_calls_tools_answers_and_reports_its_cache(api):
    api.model.cached_share = 0.5

    outcome = await api.say("Plant what?", [Think("Spring."), READ, READ], "Peas.")

    assert (outcome.answer, len(api.last.results), api.notices()) == ("Peas.", 2, [])
    assert "You are Moss." in api.last.system
    usage = api.host.of(Usage)[-1]
    assert (usage.input_tokens, usage.cached_tokens) == (api.last.tokens, api.last.tokens // 2)
    await api.reconfigure(api_key="sk-wrong")
    assert "rejected the key. Correct `MODEL_KEY`" in str(await api.failure())


@pytest.mark.parametrize("provider", ["cerebras", "deepseek", "fireworks", "together"])
async def test_a_hosted_chat_service_calls_a_tool_and_answers(api, provider):
    await api.reconfigure(provider=provider)
    assert (await api.say("Plant what?", READ, "Peas.")).answer == "Peas."


@pytest.mark.parametrize(
    ("api", "model", "mark"),
    [
        ("openrouter", "anthropic/claude-sonnet-5.5", "cache_control"),
        ("bedrock", THINKERS["bedrock"], "cachePoint"),
    ],
    indirect=["api"],
)
async def test_claude_gets_cache_marks_through_other_providers(api, model, mark):
    api.model.models.add(model)
    await api.say("Hello.", "Hi.", model=model)
    assert mark in json.dumps(api.last.body["messages"])


@on_providers("bedrock")
async def test_bedrock_signs_with_aws_credentials_when_it_has_no_key(api):
    api.model.key = None
    aws = {"AWS_ACCESS_KEY_ID": "AKIDDUMMY", "AWS_SECRET_ACCESS_KEY": "dummy"}
    await api.reconfigure(api_key=None, aws=aws | {"AWS_REGION": "eu-west-1"})

    await api.say("Hello.", "Hi.")

    assert "Credential=AKIDDUMMY/" in api.last.headers["Authorization"]
    assert "/eu-west-1/bedrock/" in api.last.headers["Authorization"]


@on_providers("openai-compatible", "azure")
@pytest.mark.parametrize("has_responses", [True, False])
async def test_the_default_model_takes_tools_behind_a_gateway(api, has_responses):
    api.model.has_responses = has_responses

    assert (await api.say("Plant?", READ, "Peas.", model="gpt-6.1-sol")).answer == "Peas."

    assert ("input" in api.last.body) == has_responses
    assert api.last.results == ['{"text": "Peas."}']


async def test_parallel_calls_at_one_index_both_run(api):
    api.model.numbers_calls = False
    await api.say("Read.", [Call("roost_read_note", after=name) for name in "ab"], "Peas.")
    assert [call.arguments for call in api.host.calls] == [{"after": "a"}, {"after": "b"}]


@everywhere
async def test_a_stream_that_just_stops_is_cut_short(api):
    failure = await api.failure(["Sow the peas", EarlyEnd()])

    assert "cut short. Retry." in str(failure)
    assert (api.host.text, len(api.model.requests)) == ("Sow the peas", 1)


@pytest.mark.parametrize("ending", ["reason", "done"])
async def test_either_ending_of_a_stream_is_enough(api, ending):
    api.model.endings = {ending}
    assert (await api.say("Read.", READ, "Peas.")).answer == "Peas."


async def test_reasoning_before_a_lone_closing_tag_is_not_the_answer(api):
    reply = ["They want a crop.\n</th", "ink>\n\n", "Peas."]
    assert (await api.say("Crop?", reply)).answer == api.host.text == "Peas."

    # Now that the model is known to do this, its reasoning is not even shown in passing.
    assert (await api.say("Again?", reply)).answer == api.host.text == "Peas."
    assert not any("crop" in event.text for event in api.host.of(Text))
    assert "They want" not in api.last.text
    assert (await api.say("Plainly?", "Beans.")).answer == api.host.text == "Beans."


@pytest.mark.parametrize(
    "pieces",
    [
        ["It ends with `", "</think>", "`, always."],
        ["The ", "</think>", " tag ends it."],
        ['Look for "', "</think>", '".'],
        ["Like so:\n```\n", "</think>", "\n```"],
        ["Between `", "<think>", "` and `", "</think>", "`."],
    ],
)
async def test_a_quoted_tag_stays(api, pieces):
    assert (await api.say("Tags?", pieces)).answer == api.host.text == "".join(pieces)


@on_providers("ollama", "openai-compatible")
async def test_a_server_that_silently_cuts_the_prompt_gets_one_notice(api):
    api.model.cuts_prompt_at = 4096
    await api.say("peas " * 3_000, "Noted.")
    assert not api.notices()

    await api.say("kale " * 5_000, "Noted.")
    [notice] = api.notices()
    assert "4,096" in notice and "OLLAMA_CONTEXT_LENGTH" in notice
    await api.say("More.", "Noted.")
    assert not api.notices()


@pytest.mark.parametrize(
    ("refusal", "cause"),
    [
        (Fail(400, "Incorrect API key provided: xa***12."), "rejected the key"),
        (Fail(400, "Your credit balance is too low to access the API."), "credit is used up"),
        (Fail(413, "Request Entity Too Large"), "too large"),
        (Fail(500, "tools param requires --jinja flag"), "Start it with `--jinja`"),
        (Fail(400, '"auto" tool choice requires --enable-auto-tool-choice'), "--tool-call-parser"),
        (Fail(500, "Failed to parse input at pos 12"), "could not read"),
    ],
)
async def test_a_cause_in_the_providers_words_is_named_and_not_retried(api, refusal, cause):
    failure = await api.failure(refusal)

    assert cause in str(failure)
    assert (failure.detail, len(api.model.requests)) == (refusal.message, 1)


async def test_an_error_of_no_known_kind_in_mid_answer_is_blamed_on_the_provider(api):
    failure = await api.failure(["Sow the ", Fail(400)])

    assert "in the middle of its answer" in str(failure)
    assert failure.detail == Fail(400).message


@everywhere
async def test_blank_or_malformed_answers_do_not_fail_the_next_message(api):
    await api.say("Say nothing.", "\n\n")
    await api.say("Only think.", [Think("Hmm.")])
    await api.say("Read.", ["\n\n", READ], "Peas.")
    if api.setup.provider in ("openai-compatible", "ollama"):
        await api.say("Garble.", Garbled("read the note!", '{"after": '), "Sorry.")

    assert (await api.say("Speak.", "Hello.")).answer == "Hello."


@pytest.mark.parametrize("relents", [True, False])
async def test_a_refused_tool_result_does_not_fail_the_next_message(api, relents):
    def has_result(request):
        return '"Peas."' in request.text or (not relents and request.results)

    api.model.on(has_result, Fail(400, "The content was filtered."), times=None)
    if relents:
        await api.say("Read.", READ)
        assert "refused a tool's result" in api.notices()[0]
    else:
        assert "refused the request" in str(await api.failure(READ))

    asked = len(api.model.requests)
    assert (await api.say("Hello.", "Hi.")).answer == "Hi."
    assert len(api.model.requests) == asked + 1
    assert "WITHHELD" in api.last.text


@on_providers("anthropic")
async def test_reasoning_whose_signature_is_refused_is_left_out_from_then_on(api):
    await api.say("Think.", [Think("Hmm."), "Done."])
    refusal = Fail(400, "Invalid `signature` in `thinking` block")
    await api.say("Again.", refusal, "Done.")
    await api.say("And again.", "Done.")

    sent = ["Hmm." in json.dumps(request.body) for request in api.model.requests]
    assert sent == [False, True, False, False]


@on_providers("anthropic")
async def test_a_large_photo_arrives_shrunk_and_upright_beside_a_small_one(api):
    large, small = photo("big.jpg", (3200, 2200), turned=True), photo("small.jpg", (30, 20))
    assert len(large.data) > 6_500_000

    await api.say("Look.", "Seen.", attachments=[large, small])

    shrunk, untouched = api.last.images
    assert Image.open(io.BytesIO(shrunk)).size == (1375, 2000)
    assert (untouched, api.notices()) == (small.data, [])
    assert sum(len(event.entry) for event in api.host.of(Transcript)) < 3_000


@on_providers("anthropic")
async def test_old_files_leave_the_prompt_in_one_step_with_the_reasoning_about_them(api):
    for number in range(7):
        data = b"%PDF-" + bytes([number]) * 3_500_000
        scan = Attachment(name=f"{number}.pdf", media_type="application/pdf", data=data)
        await api.say(f"Scan {number}.", [Think(f"Idea {number}"), "Seen."], attachments=[scan])
    await api.say("Thanks.", "Welcome.")

    requests = api.model.requests
    assert [len(request.documents) for request in requests] == [1, 2, 3, 1, 2, 3, 1, 1]
    kept = [
        after.body["messages"][: len(before.body["messages"])] == before.body["messages"]
        for before, after in pairwise(requests)
    ]
    assert kept == [True, True, False, True, True, False, True]
    assert "'5.pdf' cannot be used: it has left the conversation" in api.last.text
    assert [f"Idea {n}" in json.dumps(api.last.body) for n in (5, 6)] == [False, True]


async def test_files_past_a_limit_are_named_and_the_text_still_runs(api):
    huge = Attachment(name="huge.pdf", media_type="", data=b"%PDF-" + bytes(19_000_000))
    broken = Attachment(name="cut.png", media_type="", data=b"\x89PNG\r\n" + bytes(2_000_000))
    api.model.max_bytes = 20_000

    await api.say("Look.", "Blind.", attachments=[huge, broken, photo("a.jpg", (200, 200))])

    causes = ["12 MB in all", "damaged", "too large"]
    assert all(cause in text for cause, text in zip(causes, api.notices(), strict=True))
    with pytest.raises(ContextFull, match="too large"):
        await api.say("peas " * 5_000)


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        ("Товар;Цена\r\nСахар;12", "cp1251"),
        ("Miasto;Ludność\r\nŁódź;670000", "cp1250"),
        ("Name;Text\r\nAnna;„Gruß“", "cp1252"),
    ],
)
async def test_an_excel_csv_is_read_and_its_encoding_is_called_a_guess(api, text, encoding):
    sheet = Attachment(name="list.csv", media_type="text/csv", data=text.encode(encoding))

    await api.say("Read.", "Read.", attachments=[sheet])

    [notice] = api.notices()
    assert "which is a guess" in notice and "guess" in api.last.prompt
    if encoding != "cp1252":  # Two quotation marks and a letter are too little to go by.
        assert text.replace("\r", "") in api.last.prompt


async def test_no_tools_schema_stops_the_agent(api):
    api.model.checks_schemas = True
    either = {"anyOf": [{"properties": {"id": {"type": "string", "maxLength": 8_000}}}]}
    careless = (
        tool("mcp__crm__tag", tags="array"),
        ToolSpec(name="mcp__crm__find", description="Find.", parameters=either),
    )
    await api.say("Hello.", "Hi.", tools=careless)
    assert api.last.schemas["mcp__crm__find"]["parameters"] == {
        "type": "object",
        "properties": {"id": {"type": "string"}},
    }

    hopeless = (tool("roost_read_note"), tool("mcp__crm__put", value="any"))
    await api.say("Hello.", "Hi.", tools=hopeless)
    assert (api.last.tools, len(api.notices())) == (["roost_read_note"], 1)
    asked = len(api.model.requests)
    await api.say("Again.", "Hi.")
    assert (len(api.model.requests), api.notices()) == (asked + 1, [])


@on_providers("anthropic")
async def test_only_an_outage_before_any_text_moves_the_turn_to_the_fallback(api):
    async with FakeModel() as spare:
        other = replace(api.setup, provider="openai", base_url=spare.url)
        await api.reconfigure(fallback=Fallback(other, "test-model"))
        spare.on(lambda request: request.results, READ, "Peas, says the spare.")

        outcome = await api.say("Read.", [Think("Hmm."), READ], Fail(529))
        assert (outcome.answer, len(api.host.calls)) == ("Peas, says the spare.", 2)
        assert set(api.notices()) == {"claude-sonnet-5-5 was unavailable, so test-model answered."}
        assert api.host.of(Usage)[-1].model == "test-model"
        assert (await api.say("Back?", "Back.")).answer == "Back."

        shown = Hold()
        run = api.say("Go on.", ["Half", shown, Drop()])
        await api.host.until(lambda: api.host.text)
        shown.release()
        with pytest.raises(RuntimeFailure, match="cut short"):
            await run
        assert "refused" in str(await api.failure(Fail(400)))
        assert len(spare.requests) == 2

        spare.key = "sk-other"
        failure = await api.failure(Fail(529))
        assert "its fallback test-model failed. The provider rejected the key" in str(failure)


@on_providers("openai", "anthropic")
async def test_the_providers_own_search_gives_only_the_pages_that_it_cites(api):
    page = Cite("https://example.com/peas", "Peas")
    api.model.on("sowing", ["In March, says https://example.com/made-up.", page])

    summary, found, usage = await api.runtime.search_web("sowing peas", api.turn.model)

    assert summary.startswith("In March")
    assert [(each.url, each.title) for each in found] == [(page.url, page.title)]
    assert (api.last.tools, usage.input_tokens) == (["web_search"], api.last.tokens)
    await api.reconfigure(provider="ollama")
    with pytest.raises(RuntimeFailure, match="no web search of its own"):
        await api.runtime.search_web("sowing peas", "qwen3")
