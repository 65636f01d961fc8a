"""Attachments in, artifacts out, and answers too long for one post."""

import base64
import errno
import os
import re
import shutil

import pytest
from markdown_it import MarkdownIt

from bot.app import wiring
from bot.base.refusal import Refusal
from bot.kernel.attachments import Reading
from bot.kernel.feature import Feature
from bot.runtimes.protocol import Attachment
from store import conversations, messages
from tests.fakes.model import Call
from tests.harness.team import on_slack
from tests.harness.waits import queued

PNG = base64.b64decode(
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mP8z8DwHwAFBQIAX8jx0gAAAABJRU5ErkJggg=="
)


async def test_a_screenshot_and_a_text_file_reach_the_model(team, model):
    await team.start()
    await team.ask("What is this?", files={"shot.png": PNG, "../beds.txt": b"North: beans"})
    assert model.requests[-1].images == [PNG]
    assert "North: beans" in model.requests[-1].prompt


@on_slack
async def test_the_bytes_decide_what_a_file_is(team, model):
    await team.start()
    files = {
        "shot.txt": PNG,
        "list.png": b"Buy twine",
        "beds.csv": "Gemüse;Preis für Körbe\r\nMöhren;3 €\r\nPeas;2".encode("cp1252"),
    }
    await team.ask("What are these?", files=files)
    assert model.requests[-1].images == [PNG]
    assert "Buy twine" in model.requests[-1].prompt
    assert "Möhren;3 €" in model.requests[-1].prompt


@on_slack
async def test_every_unusable_file_of_a_batch_is_named_as_typed(team):
    await team.start()
    hold = await team.busy()
    for batch in ("abc", "def"):
        await team.say("Read these", files={f"{n}[1].zip": b"PK\3\4\0\0" for n in batch})
    await queued(team, 2)
    hold.release()
    shown = MarkdownIt().render((await team.post("left out")).text)
    assert re.findall(r"The file (\S+) was left out", shown) == [f"{n}[1].zip" for n in "abcdef"]


async def test_a_file_that_cannot_be_used_is_named_and_the_text_still_runs(team, chat, model):
    await team.start()
    chat.fail("download", "denied", times=9)
    await team.say("Read these", files={"locked.txt": b"x", "tools.zip": b"PK\3\4\0\0"})
    await team.post("cannot use locked.txt")
    await team.post("tools.zip")
    await team.settled()
    [request] = model.requests
    assert "Read these" in request.prompt
    assert "'locked.txt' cannot be used" in request.prompt


@on_slack
async def test_a_sixth_file_is_refused_by_name(team, model):
    await team.start()
    await team.say("Many", files={f"{n}.txt": f"content {n}".encode() for n in range(1, 7)})
    await team.post("6.txt: a message can carry 5 files")
    await team.settled()
    assert "content 5" in model.requests[-1].prompt
    assert "content 6" not in model.requests[-1].prompt


async def test_a_published_file_arrives_in_the_origin(team, chat):
    await team.start()
    thread = await team.new_thread()
    await team.use("publish_artifact", thread, path="C:\\plans\\beds\0.csv", content="north,beans")
    await team.settled()
    assert [post.files for post in chat.posts(thread) if post.files] == [
        {"beds.csv": b"north,beans"}
    ]
    for path in (str(team.folder / "config.toml"), "../../../../config.toml"):
        assert "error" in await team.use("publish_artifact", path=path)
    assert not [post for post in chat.posts(team.garden) if post.files]


async def test_long_code_is_fenced_in_every_part_and_any_part_takes_a_thread(team, chat, model):
    await team.start()
    lines = [f"sow(row={n})" for n in range(400)]
    model.on("Code", "```python\n" + "\n".join(lines) + "\n```")
    await team.ask("Code it")
    await team.settled()
    parts = chat.posts()
    assert all(part.text.count("```") == 2 for part in parts)
    assert [line for part in parts for line in part.text.splitlines() if "sow" in line] == lines
    await team.ask("Explain", await chat.thread(parts[-1]))
    assert "> sow(row=0)" in model.requests[-1].prompt


async def test_a_very_long_answer_ends_with_the_whole_text_as_a_file(team, chat, model):
    await team.start()
    essay = "\n\n".join(f"Paragraph {n}. " + "Soil matters. " * 30 for n in range(200)).strip()
    model.on("Essay", essay)
    await team.ask("Essay, please")
    await team.settled()
    assert list(chat.posts()[-1].files.values()) == [essay.encode()]
    assert len([post for post in chat.posts() if "Soil" in post.text]) == 4


def files_on_disk(team):
    data = team.folder / "data"
    found = (data / "files").rglob("*")
    return {path.relative_to(data).as_posix() for path in found if path.is_file()}


async def test_a_feature_turns_files_into_text_speech_and_other_files(
    team, chat, model, monkeypatch, caplog
):
    async def read(roost, agent, file):
        kind, _, content = file.path.read_text().partition(":")
        match kind:
            case "sheet":
                page = Attachment(name="page-1.png", media_type="image/png", data=PNG)
                return Reading(content.upper(), files=(page,))
            case "voice":
                return Reading(content.upper(), spoken=True)
            case "locked":
                raise Refusal("it needs a password")
            case "odd":
                raise KeyError(content)
        return None

    features = wiring.features
    monkeypatch.setattr(wiring, "features", lambda c: Feature(file_readers=(read,)) + features(c))
    await team.start()
    hold = await team.busy()
    files = {
        "beds.xlsx": b"sheet:north beans",
        "clip.ogg": b"voice:water them",
        "bank.pdf": b"locked:private",
        "odd.bin": b"odd:private",
        "list.txt": b"Buy twine",
    }
    said = await team.say("Read these", files=files)
    notice = await team.post("cannot use bank.pdf: it needs a password")
    assert "odd.bin: Roost failed on it (KeyError)" in notice.text
    await chat.edit(said, "Read them all")
    hold.release()
    await team.settled()

    request = model.requests[-1]
    assert "Read them all\nWATER THEM" in request.prompt
    assert request.prompt.count("WATER THEM") == 1
    assert "NORTH BEANS" in request.prompt
    assert "Buy twine" in request.prompt
    assert "'bank.pdf' cannot be used: it needs a password" in request.prompt
    assert request.images == [PNG]
    assert not re.search("sheet:|voice:|:private", request.prompt)
    assert "KeyError" in caplog.text
    assert await team.read(messages.stored_paths) == files_on_disk(team)


@on_slack
async def test_a_file_that_the_disk_cannot_hold_is_named_and_leaves_nothing(
    team, model, monkeypatch
):
    def disk_fills(descriptor):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    small_disk = shutil.disk_usage(team.folder)._replace(free=12_000_000)
    monkeypatch.setattr(shutil, "disk_usage", lambda path: small_disk)
    await team.start()
    await team.say("Both", files={"film.txt": b"x" * 19_000_000, "list.txt": b"Buy twine"})
    await team.post("film.txt: it could not be saved (Roost's disk has too little room")
    await team.settled()
    assert "Buy twine" in model.requests[-1].prompt

    monkeypatch.setattr(os, "fsync", disk_fills)
    await team.say("One more", files={"late.txt": b"Too late"})
    await team.post("late.txt: it could not be saved (No space left on device)")
    await team.settled()
    assert "One more" in model.requests[-1].prompt
    assert len(files_on_disk(team)) == 1


@on_slack
@pytest.mark.faults_logged
async def test_a_resolver_that_fails_to_start_shows_in_status_and_is_started_again(
    team, chat, model, clock, monkeypatch
):
    def unreadable(tx, platform):
        raise ValueError("A bad row")

    with monkeypatch.context() as patch:
        patch.setattr(conversations, "pending", unreadable)
        await team.start()
        await team.say("Read this", files={"list.txt": b"Buy twine"})
        status = await team.slash("/roost status")
        assert "Roost failed in fetching names and files from Slack (ValueError)" in status.text
        assert not model.requests
    clock.advance(minutes=1)
    await team.post("Re: ")
    assert "Buy twine" in model.requests[-1].prompt
    assert await team.read(team.roost.health.problems) == []


async def test_a_chart_arrives_in_the_origin(team, chat):
    pytest.importorskip("duckdb")
    await team.start()
    thread = await team.new_thread()
    await team.use("chart", thread, sql="SELECT 'beans', 2")
    await team.settled()
    assert [post.place for post in chat.posts() if post.files] == [thread]


async def test_the_agent_opens_any_picture_that_it_may_read(team, chat, model):
    await team.start(respond_to="mentions")
    pictures = [PNG + bytes([number]) for number in range(10)]
    for number, picture in enumerate(pictures):
        if number == 2:
            thread = await chat.thread(await team.say("Beds"))
        place = thread if number >= 2 else None
        await team.say("Look", place, files={f"bed{number}.png": picture})
    await team.ask("Mine", chat.dm(team.ada), files={"mine.png": PNG + b"mine"})

    def open_the_rest(request):
        id = re.search(r"\[(m\d+) .*\n> \(Attached: bed1", request.prompt)[1]
        names = ["bed0.png", f"{id}/bed1.png", "bed2.png", "bed3.png", "bed4.png", "mine.png"]
        return [Call("read_file", name=name) for name in names]

    model.on("Compare", open_the_rest, "Compared.")
    await team.say(f"{chat.mention(chat.bot_id)} Compare them", thread)
    await team.post("Compared.", thread)
    assert all(f"bed{number}.png" in model.requests[-1].text for number in range(10))
    assert sorted(model.requests[-1].images) == pictures
