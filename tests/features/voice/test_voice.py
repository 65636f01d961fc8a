import pytest

from bot.config.models import SpeechConfig
from tests.fakes.model import Hold
from tests.fakes.speech import FakeSpeech, clip
from tests.harness.team import on_slack

MP4 = b"\0\0\0\x18ftypiso5"


@pytest.fixture
async def speech(team):
    async with FakeSpeech() as server:
        team.config["speech"] = {"base_url": server.url, "api_key_env": "SPEECH_KEY"}
        team.env["SPEECH_KEY"] = server.key
        yield server


async def test_a_clip_becomes_text_that_is_answered_shown_and_found(team, model, speech):
    await team.start()
    speech.failures = [503]
    model.on("kohlrabi", "In April.")
    await team.say("", files={"voice-message.opus": clip("When do we sow *kohlrabi*?")})
    answer = await team.post("In April.")
    assert "Heard" in answer.text and "When do we sow \\*kohlrabi\\*?" in answer.text
    assert "When do we sow *kohlrabi*?" in model.requests[-1].prompt
    assert speech.requests == [("whisper-1", "clip.ogg")] * 2
    await team.told(await team.slash("/roost search kohlrabi"), "When do we sow")


async def test_a_clip_that_cannot_be_heard_is_named_and_the_message_runs(team, model, speech):
    await team.start()
    speech.failures = [401]
    model.on("Listen", "I read you.")
    files = {"a.ogg": clip("lost"), "quiet.ogg": clip(""), "film.mp4": clip("no", MP4)}
    await team.say("Listen", files=files)
    notice = await team.post("I cannot use a.ogg")
    assert "speech.api_key_env" in notice.text and "no speech was heard" in notice.text
    await team.post("I read you.")
    assert len(speech.requests) == 2


async def test_without_a_transcript_the_person_is_told_what_to_do(team):
    await team.start()
    await team.say("Listen", files={"a.ogg": clip("lost")})
    assert "[speech]" in (await team.post("it came with no transcript")).text


@on_slack
@pytest.mark.parametrize("lines", [["Water the beans."], ["Water the beans", "&amp; the peas."]])
async def test_slacks_own_transcript_is_waited_for_and_read_whole(team, chat, model, lines):
    await team.start()
    model.on("Water the beans", "Will do.")
    await chat.speak(team.ada, team.garden, MP4, lines)
    await team.post("Will do.")
    assert " ".join(lines).replace("&amp;", "&") in model.requests[-1].prompt


@on_slack
async def test_slacks_transcript_stands_in_for_a_failing_endpoint(team, chat, model, speech):
    await team.start()
    speech.failures = [404]
    model.on("Water the beans", "Will do.")
    await chat.speak(team.ada, team.garden, clip("unused", MP4), ["Water the beans."])
    await team.post("Will do.")
    assert speech.requests == [("whisper-1", "clip.m4a")]


def test_the_default_model_is_one_that_the_server_will_have():
    urls = (None, "https://api.openai.com/v1", "http://127.0.0.1:8000/v1")
    names = [SpeechConfig(base_url=url).model_name for url in urls]
    assert names == ["gpt-transcribe", "gpt-transcribe", "whisper-1"]
    assert SpeechConfig(model="whisper-1").model_name == "whisper-1"


async def test_only_its_author_waits_for_a_clip(team, model, speech):
    await team.start()
    speech.hold = Hold()
    await team.say("", files={"voice-message.ogg": clip("When do we sow kohlrabi?")})
    await team.soon(speech.hold.reached)
    await team.say("And where?")
    model.default = lambda request: "Both." if "kohlrabi" in request.prompt else "Yours, Bob."
    answer = await team.ask("Typed", by=team.bob, files={"bed.txt": b"Bed 4"})
    assert answer.text == "Yours, Bob." and "Bed 4" in model.requests[0].text

    speech.hold.release()
    await team.post("Both.")
    assert len(model.requests) == 2 and "And where?" in model.requests[1].prompt
    assert len(speech.requests) == 1
