"""The api runtime's turns and history, on each provider."""

import asyncio
import json
import os
import socket
import subprocess
import sys
from itertools import pairwise

import pytest

from bot.runtimes.protocol import (
    Attachment,
    ContextFull,
    Prompt,
    Reasoning,
    RuntimeFailure,
    SessionLost,
    ToolFinished,
    ToolSpec,
    Transcript,
    Usage,
)
from tests.fakes.model import Call, Cutoff, Drop, Fail, FakeModel, Garbled, Hold, Think
from tests.harness.team import ROOST
from tests.runtimes.api_chat import READ, THINKERS, everywhere, on_providers, on_the_first_three
from tests.runtimes.host import RecordingHost

PHOTO = Attachment(name="beds.png", media_type="image/png", data=b"\x89PNG\r\n\x1a\nbeds")
PLAN = Attachment(name="plan.pdf", media_type="application/pdf", data=b"%PDF-1.4 plan")


async def stop(run):
    run.cancel()
    with pytest.raises(asyncio.CancelledError):
        await run


def text_file(data, name="list.txt", media_type="text/plain"):
    return Attachment(name=name, media_type=media_type, data=data)


@on_the_first_three
async def test_each_request_begins_with_the_one_before_even_after_a_restart(api):
    await api.say("Plant what?", [Think("It is spring."), "Looking.", READ], "Peas 🌱.")
    assert [event.text for event in api.host.of(Reasoning)] == ["It is spring."]
    await api.reconfigure()
    await api.say("When?", "Now.", mode="plan")
    await api.say("Where?", "Here.", mode="ask")

    def talk(request):
        return request.body.get("messages") or request.body["input"]

    requests = api.model.requests
    for before, after in pairwise(requests):
        assert json.dumps(talk(after)).startswith(json.dumps(talk(before))[:-1])
        assert (after.system, after.schemas) == (before.system, before.schemas)
    assert ["plan mode" in request.prompt for request in requests] == [False, False, True, False]
    assert "Peas 🌱." in api.last.text


@everywhere
async def test_a_stop_keeps_partial_text_and_an_unread_steer(api):
    run = api.say("Name crops.", ["Peas and", Hold()])
    await api.host.until(lambda: api.host.text)
    assert await api.runtime.steer(api.turn.run_id, Prompt(text="Roots too."))
    await stop(run)
    assert api.host.of(Usage)

    await api.say("Go on.", "Beans.")

    assert api.last.prompt == "Go on."
    for kept in ("Name crops.", "Peas and", "Roots too."):
        assert api.last.text.count(kept) == 1


@everywhere
async def test_a_stop_between_tool_calls_leaves_none_unpaired(api):
    results = iter([{"text": "Peas."}, asyncio.get_running_loop().create_future()])
    host = RecordingHost(tools={"roost_read_note": lambda _: next(results)})
    run = api.say("Read thrice.", [READ, READ, READ], host=host)
    await host.until(lambda: len(host.calls) == 2)
    await stop(run)

    assert (await api.say("Hello?", "Hello.")).answer == "Hello."
    told = [entry.text for entry in api.last.entries if entry.kind == "result"]
    assert ["interrupted" in text for text in told] == [False, True, True]


async def test_a_turn_can_go_on_from_any_entry(api):
    await api.say("Read twice.", READ, READ, "Peas.")
    entries = tuple(event.entry for event in api.host.of(Transcript))
    assert len(entries) == 5

    for kept in range(1, 5):
        assert (await api.say("And?", "Beans.", history=entries[:kept])).answer == "Beans."
        assert api.last.text.count("Peas.") == kept // 2
        assert api.last.text.count("may have taken effect") == kept % 2


@on_providers("openai", "anthropic", "google", "openrouter")
async def test_another_provider_can_take_over_a_history(api):
    await api.say("Plant what?", [Think("It is spring."), READ], [Think("So."), "Sow peas."])

    for provider, model in THINKERS.items():
        await api.reconfigure(provider=provider, base_url=api.model.url_for(provider))
        await api.say("And?", "Beans.", model=model)
        assert "Sow peas." in api.last.text


@everywhere
async def test_an_empty_answer_does_not_spoil_the_session(api):
    assert (await api.say("Say nothing.", [""])).answer == ""
    assert (await api.say("Speak.", "Hello.")).answer == "Hello."


@on_the_first_three
async def test_an_emoji_that_the_stream_cuts_in_two_is_whole_in_the_answer_and_history(api):
    assert (await api.say("Plant.", ["Peas \ud83c", "\udf31 \ud83c"])).answer == "Peas 🌱 \ufffd"

    run = api.say("More.", ["Kale \ud83c", Hold()])
    await api.host.until(lambda: api.host.text)
    await stop(run)

    await api.say("Go on.", "Beans.")
    assert "Peas 🌱" in api.last.text and "Kale \ufffd" in api.last.text


async def test_an_unreadable_history_loses_the_session_before_it_starts(api):
    assert isinstance(await api.failure(history=("[{]",)), SessionLost)
    assert not api.host.events


@everywhere
@pytest.mark.parametrize("cut", [Drop(), Fail(500)])
async def test_an_answer_that_breaks_off_is_kept_and_not_asked_for_again(api, cut):
    shown = Hold()
    run = api.say("Name crops.", ["Peas and", shown, cut])
    await api.host.until(lambda: api.host.text)
    shown.release()

    with pytest.raises(RuntimeFailure, match="Retry"):
        await run
    assert len(api.model.requests) == 1
    await api.say("Go on.", "Beans.")
    assert "Peas and" in api.last.text


@everywhere
async def test_an_answer_that_reaches_the_length_limit_says_so(api):
    assert (await api.say("Name crops.", ["Peas and", Cutoff()])).answer == "Peas and"
    assert api.notices() == ["The answer was cut off at the model's length limit."]


@on_the_first_three
async def test_passing_trouble_is_retried_with_a_notice(api):
    outcome = await api.say("Hello.", Drop(), Fail(429, retry_after=0), "Hi.")

    assert outcome.answer == api.host.text == "Hi."
    assert api.notices(lasting=False) == [
        "The model's server did not answer. Trying again.",
        "The model is rate limited. Trying again.",
    ]


@on_the_first_three
async def test_each_failure_names_its_cause_and_none_quotes_the_provider(api, caplog):
    no_credit = Fail(402 if api.setup.provider == "anthropic" else 429, code="insufficient_quota")
    failures = {
        "no model named nope": await api.failure(model="nope"),
        "quota or credit": await api.failure(no_credit, model=THINKERS[api.setup.provider]),
        "still rate limited": await api.failure(Fail(429, retry_after=3600)),
        "failing or overloaded": await api.failure(*[Fail(500, retry_after=0)] * 3),
        "may not use": await api.failure(Fail(403)),
        "refused the request": await api.failure(Fail(400)),
    }
    await api.reconfigure(api_key="sk-wrong")
    failures["rejected the key. Correct `MODEL_KEY`"] = await api.failure()
    await api.reconfigure(api_key=None)
    failures["wants a key. Set `MODEL_KEY`"] = await api.failure()
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        await api.reconfigure(base_url=f"http://127.0.0.1:{deaf.getsockname()[1]}/v1")
        failures["cannot be reached"] = await api.failure()

    for cause, failure in failures.items():
        assert cause in str(failure)
    assert "own words" not in f"{failures}{caplog.text}"
    assert failures["refused the request"].detail == "The provider's own words."


@on_the_first_three
async def test_a_web_page_in_place_of_a_model_points_to_base_url(api):
    async def home_page(reader, writer):
        await reader.readuntil(b"}")
        writer.write(
            b"HTTP/1.1 200 OK\r\nContent-Type: text/html\r\nContent-Length: 6\r\n"
            b"Connection: close\r\n\r\n<html>"
        )
        await reader.read()
        writer.close()

    async with await asyncio.start_server(home_page, "127.0.0.1", 0) as server:
        await api.reconfigure(base_url=f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}")
        assert "`base_url`" in str(await api.failure())
        await api.runtime.close()


@everywhere
async def test_a_full_window_is_an_overflow(api):
    api.model.window = 10
    assert isinstance(await api.failure(), ContextFull)


async def test_a_local_servers_words_for_a_full_window_are_understood(api):
    refusal = Fail(400, "the request exceeds the available context size, try increasing it")
    assert isinstance(await api.failure(refusal), ContextFull)


async def test_a_rejected_prompt_stays_out_of_the_history(api):
    await api.failure(Fail(400))
    assert not api.host.of(Transcript)


@on_the_first_three
async def test_the_environment_gives_no_key_address_or_header(api, monkeypatch):
    headers = ("Authorization", "x-api-key", "X-Key")
    for vendor in ("OPENAI", "ANTHROPIC"):
        for name in ("API_KEY", "AUTH_TOKEN", "ADMIN_KEY", "ORG_ID", "PROJECT_ID"):
            monkeypatch.setenv(f"{vendor}_{name}", "ambient")
        monkeypatch.setenv(f"{vendor}_BASE_URL", f"{api.model.url}/ambient")
        monkeypatch.setenv(f"{vendor}_CUSTOM_HEADERS", "\n".join(f"{h}: ambient" for h in headers))

    for key in (api.setup.api_key, None):
        api.model.key = key
        await api.reconfigure(api_key=key)
        await api.say("Hello.", "Hi.")

        assert "ambient" not in str(api.last.headers)


@on_the_first_three
async def test_effort_and_caching_are_asked_for_in_the_providers_terms(api):
    await api.say("Think.", "Done.", effort="high")

    body = api.last.body
    match api.setup.provider:
        case "anthropic":
            assert body["output_config"]["effort"] == "high"
            assert "cache_control" in body
            assert "cache_control" in body["system"][-1]
        case "openai":
            assert body["reasoning"]["effort"] == "high"
            assert (body["store"], body["prompt_cache_key"]) == (False, api.turn.session_id)
        case _:
            assert body["reasoning_effort"] == "high"


@pytest.mark.parametrize("api", ["openai"], indirect=True)
async def test_an_unknown_effort_is_refused_with_the_choices(api):
    assert "low, medium, high" in str(await api.failure(effort="heroic"))
    assert not api.model.requests


@pytest.mark.parametrize("api", ["openai"], indirect=True)
async def test_an_organisation_that_gets_no_reasoning_summaries_does_without(api):
    unverified = Fail(400, "Your organization must be verified to generate reasoning summaries.")
    await api.say("Think.", unverified, "Done.", effort="low")
    await api.say("Again.", "Done.")

    asked = ["summary" in request.body["reasoning"] for request in api.model.requests]
    assert asked == [True, False, False]


@on_the_first_three
async def test_the_catalogue_lists_the_servers_chat_models_or_nothing(api):
    name = api.turn.model
    api.model.models = {name} if "claude" in name else {name, "text-embedding-3-small"}

    [choice] = await api.runtime.catalogue()
    assert choice.id == name
    assert "high" in choice.efforts
    await api.reconfigure(api_key="sk-wrong")
    assert await api.runtime.catalogue() == []


@everywhere
async def test_images_pdfs_and_text_reach_the_model_and_stay_in_the_session(api):
    archive = text_file(b"PK\x03\x04\0\0", "seeds_2.zip", "application/zip")
    await api.say("Look.", "Seen.", attachments=[PHOTO, PLAN, archive, text_file(b"Buy twine.")])

    [notice] = api.notices()
    assert notice.startswith("The file seeds_2.zip was left out")
    await api.say("Look again.", "Seen.")
    assert (api.last.images, api.last.documents) == ([PHOTO.data], [PLAN.data])
    assert "Buy twine." in api.last.text
    assert "'seeds_2.zip' cannot be used" in api.last.text


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
async def test_text_reads_the_same_however_it_was_saved_or_labelled(api, encoding):
    saved = text_file("Möhren\r\n```".encode(encoding), media_type="application/octet-stream")
    await api.say("Read.", "Read.", attachments=[saved])

    assert api.last.prompt == "Read.\n\nThe file 'list.txt':\n````\nMöhren\n```\n````"


async def test_long_text_is_cut_and_both_sides_are_told(api):
    await api.say("Read.", "Read.", attachments=[text_file(b"x" * 100_000 + b"THE END")])

    assert "THE END" not in api.last.text
    assert "first 100,000 of 100,007 characters" in api.last.text
    assert "first 100,000 of 100,007 characters" in api.notices()[0]


@everywhere
async def test_files_that_the_model_refuses_are_named_and_the_text_still_runs(api):
    api.model.takes_files = False

    assert (await api.say("Look.", "Blind.", attachments=[PHOTO, PLAN])).answer == "Blind."
    assert api.notices() == [
        f"The file {name} was left out: the model refused it." for name in ("plan.pdf", "beds.png")
    ]
    asked = len(api.model.requests)
    await api.say("And now?", "Fine.")
    assert "'beds.png' cannot be used" in api.last.text
    assert len(api.model.requests) == asked + 1


async def test_a_refused_pdf_does_not_cost_the_image(api):
    await api.say("Look.", Fail(400), attachments=[PHOTO, PLAN])

    assert (api.last.images, api.last.documents) == ([PHOTO.data], [])
    assert len(api.notices()) == 1


async def test_an_earlier_image_does_not_stop_a_model_that_takes_none(api):
    await api.say("Look.", "Seen.", attachments=[PHOTO])
    api.model.takes_files = False

    assert (await api.say("And now?", "Fine.")).answer == "Fine."
    assert "'beds.png' cannot be used" in api.last.text


async def test_a_model_without_tools_still_answers(api):
    await api.say("Hello.", Fail(400, "library/gemma3:latest does not support tools"), "Hi.")

    assert (api.host.text, api.last.tools) == ("Hi.", [])
    assert "cannot call tools" in api.notices()[0]


@pytest.mark.parametrize("arguments", ['{"after": ', "[1]"])
async def test_a_faulty_call_gets_an_error_that_the_model_can_correct(api, arguments):
    faulty = Garbled("roost_read_note", arguments)
    await api.say("Read.", faulty, Call("roost_dance"), READ, "Peas.")

    errors = [json.loads(result).get("error") for result in api.last.results]
    assert errors == ["INVALID_ARGUMENTS", "UNKNOWN_TOOL", None]
    assert [event.failed for event in api.host.of(ToolFinished)] == [True, True, False]


async def test_schemas_reach_a_local_server_without_references(api):
    schema = {"properties": {"bed": {"$ref": "#/$defs/Bed"}}, "$defs": {"Bed": {"type": "string"}}}
    dig = ToolSpec(name="dig", description="Dig.", parameters=schema)
    await api.say("Dig.", "Dug.", tools=(dig,))

    assert api.last.schemas["dig"]["parameters"]["properties"] == {"bed": {"type": "string"}}


@pytest.mark.parametrize(("approves", "calls", "asked"), [(True, 201, 2), (False, 100, 1)])
async def test_going_past_a_hundred_calls_needs_approval(api, approves, calls, asked):
    host = RecordingHost(approves=approves)

    outcome = await api.say("Loop.", [READ] * 100, [READ] * 101, "Done.", host=host)

    assert (outcome.answer, len(host.calls), len(host.approvals)) == ("Done.", calls, asked)


async def test_a_model_that_goes_on_calling_after_a_no_is_stopped(api):
    failure = await api.failure([READ] * 101, READ, host=RecordingHost(approves=False))

    assert "after 100 tool calls" in str(failure)
    assert (await api.say("Hello?", "Hello.")).answer == "Hello."


async def test_a_server_that_counts_no_tokens_still_fills_the_budget(api, monkeypatch):
    monkeypatch.setattr("tests.fakes.model.completions.Completions._usage", lambda _: None)
    await api.say("peas " * 1000, "Noted.")

    assert 1000 <= api.host.of(Usage)[-1].context_used < 1100


@pytest.mark.parametrize("provider", ["openai", "anthropic"])
def test_only_the_provider_in_use_is_loaded_and_only_when_warmed(provider, tmp_path):
    program = f"""
import asyncio, pathlib, sys
from bot.runtimes.api import ApiRuntime
from bot.runtimes.setup import Setup
def loaded():
    print(*sorted({{"anthropic", "mcp", "openai", "pydantic_ai"}} & set(sys.modules)))
runtime = ApiRuntime(Setup(pathlib.Path({str(tmp_path)!r}), "moss", {provider!r}))
loaded()
async def main():
    await runtime.warm()
    loaded()
    await runtime.close()
asyncio.run(main())
"""
    printed = subprocess.check_output([sys.executable, "-c", program], env={"PATH": os.defpath})

    assert printed.decode() == f"\n{provider} pydantic_ai\n"


@pytest.mark.parametrize("provider", ["openai", "anthropic"])
async def test_a_fresh_process_loads_the_provider_reasons_calls_a_tool_and_answers(
    provider, tmp_path
):
    async with FakeModel() as model:
        model.on("Hello", [Think("Hmm."), Call("roost_read_note")], "It is empty.")
        url = model.url if provider == "openai" else model.anthropic_url
        settings = f'provider = "{provider}"\nmodel = "test-model"\nbase_url = "{url}"'
        (tmp_path / "config.toml").write_text(f'[agents.moss]\n{settings}\napi_key_env = "KEY"')
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        env = {"HOME": str(tmp_path), "PATH": os.defpath, "KEY": model.key}
        process = await asyncio.create_subprocess_exec(
            ROOST, "chat", cwd=tmp_path, env=env, **pipes
        )
        out, err = await process.communicate(b"Hello\n")
    assert (b"It is empty." in out, err) == (True, b"")
    assert "readToken" in model.requests[-1].results[-1]
