"""Models and gateways that bend their API, and settings that a model may not take."""

import json
from dataclasses import replace

import pytest

from bot.runtimes.api.providers import base
from bot.runtimes.protocol import Text
from bot.runtimes.schemas import without_references
from bot.runtimes.setup import Fallback
from tests.fakes.model import Cutoff, Fail, FakeModel, Hold, Think
from tests.runtimes.api_chat import READ, THINKERS, everywhere, on_providers
from tests.runtimes.host import RecordingHost, tool

WRITTEN = '{"name": "roost_read_note", "arguments": {"after": "a"}}'
ARN = "arn:aws:bedrock:us-east-1:123456789012:"


def ever_shown(api):
    return "".join(event.text for event in api.host.of(Text))


async def test_a_result_with_a_reference_reaches_gemini_whole(api):
    api.model.parses_results = True
    host = RecordingHost(tools={"roost_read_note": {"pet": {"$ref": "#/Pet"}}})

    await api.say("Read.", READ, "A pet.", host=host)

    assert '{"pet": {"$ref": "#/Pet"}}' in api.last.results[0] and not api.notices()


@everywhere
async def test_one_connection_serves_request_after_request(api):
    await api.say("Read.", READ, "Peas.")
    await api.say("Again.", "Hi.")

    assert len(api.model.requests) == 3 and len(api.model.connections) == 1


async def test_only_what_helped_is_blamed_and_stays_out(api):
    tools = (tool("roost_read_note"), tool("mcp__crm__find"))
    refusal = Fail(400, "Invalid function_response.")
    api.model.on(lambda request: "Peas." in "".join(request.results), refusal, times=None)

    await api.say("Read.", READ, tools=tools)

    [notice] = api.notices()
    assert "tool's result" in notice and "mcp__crm__find" in api.last.tools
    await api.say("Again.", "Hi.")
    assert "mcp__crm__find" in api.last.tools


@pytest.mark.parametrize(
    ("written", "shown"),
    [
        (WRITTEN, ""),
        (WRITTEN.replace("arguments", "parameters"), ""),
        (f"<tool_call>\n{WRITTEN}\n</tool_call>", ""),
        (f"I will look.\n<tool_call>{WRITTEN}", "I will look."),
        (f"<thought>The note.</thought>\n{WRITTEN}", ""),
    ],
)
async def test_a_call_written_as_text_runs_and_is_never_shown(api, written, shown):
    api.model.on(lambda request: request.results, "Peas.")

    assert (await api.say("Read.", list(written))).answer == "Peas."

    assert [call.arguments for call in api.host.calls] == [{"after": "a"}]
    assert api.host.text.replace("Peas.", "").strip() == shown
    assert not {"<", "{"} & set(ever_shown(api))


@pytest.mark.parametrize("written", ["<tool_call><function=roost_read_note>", WRITTEN[:-3]])
async def test_a_written_call_that_cannot_be_read_is_said(api, written):
    assert "wrote a tool call as text" in str(await api.failure(written))
    assert (api.host.calls, api.host.text) == ([], "")


@pytest.mark.parametrize(
    "answer",
    [
        f"```json\n{WRITTEN}\n```",
        f"Like so:\n```\n<tool_call>{WRITTEN}</tool_call>\n```",
        f"Like so:\n~~~\n<tool_call>{WRITTEN}</tool_call>",
        f"Like so:\n\n    <tool_call>{WRITTEN}</tool_call>",
        f"> <tool_call>{WRITTEN}</tool_call>",
        f"<tool_call>{WRITTEN}</tool_call> is how it looks.",
        f"{WRITTEN} is how it looks.",
        '{"name": "Ada", "arguments": {}}',
        "The <tool_call> tag, and `<thought>`. 1 <",
    ],
)
async def test_an_example_of_a_call_stays_text(api, answer):
    assert (await api.say("Show.", list(answer))).answer == api.host.text == answer
    assert not api.host.calls


@pytest.mark.parametrize("answer", [WRITTEN, f"It ends:\n\n<tool_call>{WRITTEN}</tool_call>"])
async def test_a_call_that_is_quoted_from_a_page_or_a_message_stays_text(api, answer):
    page = {"text": f"Kale.\n{json.dumps(json.loads(WRITTEN), indent=2)}"}
    host = RecordingHost(tools={"roost_read_note": page})
    assert (await api.say("Read it out.", READ, answer, host=host)).answer == answer
    assert len(host.calls) == 1

    answer = answer.replace('"a"', '"b"')
    assert (await api.say(f"Repeat: {answer}", answer)).answer == answer


@on_providers("openai-compatible", "bedrock")
@pytest.mark.parametrize("tag", ["thought", "thinking"])
async def test_reasoning_that_opens_an_answer_is_never_shown(api, tag):
    outcome = await api.say("Crop?", list(f"<{tag}>A crop.</{tag}>\n\nPeas."))
    assert outcome.answer == api.host.text == ever_shown(api) == "Peas."

    assert (await api.say("More?", [f"<{tag}>A cr", Cutoff()])).answer == ever_shown(api) == ""


async def test_empty_reasoning_goes_back_to_a_server_that_demands_it(api):
    api.model.wants_reasoning_back = True

    assert (await api.say("Read.", [Think(""), READ], "Peas.")).answer == "Peas."

    asked = len(api.model.requests)
    assert (await api.say("Again.", "Hi.")).answer == "Hi."
    assert (len(api.model.requests), api.notices()) == (asked + 1, [])


@everywhere
async def test_max_output_tokens_reaches_the_provider(api):
    await api.reconfigure(max_output_tokens=4321)
    await api.say("Hello.", "Hi.")
    assert 'okens": 4321' in json.dumps(api.last.body)


@on_providers("bedrock")
@pytest.mark.parametrize("prefix", ["", f"{ARN}inference-profile/"])
async def test_claude_on_bedrock_gets_its_effort_and_reserves_little(api, prefix):
    api.model.models.add(name := prefix + THINKERS["bedrock"])

    await api.say("Hello.", "Hi.", model=name, effort="low")

    assert api.last.body["inferenceConfig"]["maxTokens"] == 32_000
    assert '"effort": "low"' in json.dumps(api.last.body) and not api.notices()


@on_providers("bedrock")
async def test_an_effort_that_cannot_be_applied_is_said_once(api):
    api.model.models.add(name := f"{ARN}application-inference-profile/a1b2c3")
    await api.say("Hello.", "Hi.", model=name, effort="low")
    [notice] = api.notices()
    assert "`effort` was not applied" in notice
    await api.say("Again.", "Hi.")
    assert not api.notices()


@on_providers("azure")
async def test_a_deployment_of_any_name_gets_the_effort_unless_it_refuses(api):
    api.model.models.add("prod-chat")
    await api.say("Hello.", "Hi.", model="prod-chat", effort="high")
    assert (api.last.body["reasoning"]["effort"], api.notices()) == ("high", [])

    refusal = Fail(400, "Unsupported parameter: 'reasoning.effort' is not supported.")
    assert (await api.say("Again.", refusal, "Hi.")).answer == "Hi."
    assert "reasoning" not in api.last.body and "`effort` was not applied" in api.notices()[0]


@everywhere
async def test_a_model_that_sends_nothing_gives_way_to_the_fallback(api, monkeypatch):
    async with FakeModel() as spare:
        other = replace(api.setup, provider="openai", base_url=spare.url)
        await api.reconfigure(fallback=Fallback(other, "test-model"))
        monkeypatch.setattr(base, "FIRST_BYTE_SECONDS", 0.2)
        monkeypatch.setattr(base, "SLOW_FIRST_BYTE_SECONDS", 0.2)
        run = api.say("Hello.", silence := Hold())
        await silence.reached.wait()
        monkeypatch.undo()

        assert (await run).answer == "Re: Hello."

        assert "so test-model answered" in api.notices()[0]
        silence.release()


@on_providers("anthropic")
async def test_silence_is_named_and_only_the_first_byte_has_a_deadline(api, monkeypatch):
    monkeypatch.setattr(base, "FIRST_BYTE_SECONDS", 0.3)
    thinking = Hold()
    slow = api.say("Think.", [Think("Hmm."), thinking, "Peas."])
    await thinking.reached.wait()
    api.model.on("Try.", Hold())

    assert "sent nothing" in str(await api.failure(Hold(), run_id="another"))

    thinking.release()
    assert (await slow).answer == "Peas."


def test_references_are_written_out_even_if_circular_broken_or_explosive():
    node = {"properties": {"next": {"$ref": "#/$defs/Node"}, "lost": {"$ref": "#/$defs/No"}}}
    schema = {"items": {"$ref": "#/$defs/Node", "description": "Head"}, "$defs": {"Node": node}}
    assert without_references(schema) == {
        "items": {"properties": {"next": {}, "lost": {}}, "description": "Head"}
    }
    doubling = {str(n): {"anyOf": [{"$ref": f"#/$defs/{n + 1}"}] * 2} for n in range(40)}
    assert len(json.dumps(without_references({"$ref": "#/$defs/0", "$defs": doubling}))) < 10_000
