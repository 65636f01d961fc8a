"""Attached documents, as the model gets them."""

import asyncio
import time
from importlib.util import find_spec
from io import BytesIO

import PIL.Image

from bot.base import sandbox
from bot.base.documents import html
from bot.runs.silence import NO_UPDATE
from store.engine import snapshots
from store.features.knowledge import Document
from tests.fakes.model import Call
from tests.features.documents import samples
from tests.harness.minds import have_it
from tests.harness.team import on_slack
from tests.runtimes.binaries import BINARIES


def strongest_colour(image):
    pixel = PIL.Image.open(BytesIO(image)).getpixel((20, 20))
    return "RGB"[pixel.index(max(pixel))]


async def test_documents_scans_and_photos_reach_the_model(team, model):
    await team.start()
    files = {
        "plan.docx": samples.docx("Sow early.", table=[["Crop", "Bed"], ["Kale", "North"]]),
        "receipt.pdf": samples.scan(),
        "letter": samples.pdf("Frost is due on Friday"),
    }
    await team.ask("Read these", files=files)
    request = model.requests[-1]
    assert "Sow early.\n\n| Crop | Bed |\n| --- | --- |\n| Kale | North |" in request.prompt
    assert "## Page 1\n\nFrost is due on Friday" in request.prompt
    assert list(map(strongest_colour, request.images)) == ["R"]


@on_slack
async def test_a_phones_photo_reaches_the_model_or_is_named_where_its_decoder_is_missing(
    team, model
):
    await team.start()
    await team.say("Look", files={"IMG_1.HEIC": samples.GREEN_HEIC})
    await team.post("Re: ")
    if find_spec("pi_heif"):
        assert list(map(strongest_colour, model.requests[-1].images)) == ["G"]
    else:
        await team.post("send it as a JPEG")


async def test_a_file_that_cannot_be_read_is_named_and_the_message_still_runs(team, model):
    await team.start()
    files = {
        "locked.pdf": samples.pdf("Secret", samples.ENCRYPTION),
        "cut.xlsx": samples.xlsx("A", [[1]])[:200],
        "bad.docx": samples.archive({"word/document.xml": "<unclosed"}),
    }
    await team.say("Read these", files=files)
    await team.post("Re: ")
    assert "Read these" in model.requests[-1].prompt
    await team.post("I cannot use locked.pdf: it needs a password")
    await team.post("I cannot use cut.xlsx: it is damaged")
    await team.post("I cannot use bad.docx: it is damaged")


async def test_what_was_not_read_is_named_once_under_the_reply_on_every_route(team, model):
    shared = team.folder / "shared"
    shared.mkdir()
    plan, remark = samples.word(samples.PICTURE), "Roost did not read 1 picture."
    (shared / "old.docx").write_bytes(plan)
    await team.start(knowledge=[str(shared)])
    await team.stored(lambda tx: any(each.version for each in snapshots.every(tx, Document)))
    read = Call("read_file", name="plan.docx")
    for request, files in (("Read it", {"plan.docx": plan}), ("Once more", None)):
        model.on(request, read, read, "Read.")
        reply = await team.ask(request, files=files)
        assert reply.text.count(f"plan.docx: {remark}") == 1
    assert "(Not shown: picture: The beds)" in model.requests[-1].results[-1]

    model.on("The old one", Call("read_file", name="shared/old.docx"), "Read.")
    assert f"shared/old.docx: {remark}" in (await team.ask("The old one")).text
    assert "Roost" not in (await team.ask("Plain", files={"a.docx": samples.docx("Sow.")})).text


@on_slack
async def test_a_remark_follows_a_steer_and_breaks_no_silence(team, chat, model):
    files = {"plan.docx": samples.word(samples.PICTURE)}
    await team.start(follow_ups="steer")
    thread = await team.new_thread()
    await team.ask(f"{chat.mention(chat.bot_id)} Hello", thread)
    model.on("For you", NO_UPDATE)
    await team.say("For you, Ada", thread, team.bob, files=files)
    await model.until(lambda: "The beds" in model.requests[-1].prompt)
    await team.settled()
    assert len(chat.posts(thread)) == 1

    hold = await team.busy()
    await team.say("This too", files=files)
    await team.steered("(Attached: plan.docx)\nThis too")
    hold.release()
    await team.post("plan.docx: Roost did not read 1 picture.")


@on_slack
async def test_a_long_file_is_read_on_only_from_where_it_may_be(team, chat, model):
    dm = chat.dm(team.ada)
    await team.start()
    long = samples.docx("padding " * 3_000, "The quince is here.")
    await team.ask("Mine", dm, files={"long.docx": long, "list.txt": b"Beans"})
    assert "of 24,0" in model.requests[-1].prompt
    assert "quince" not in model.requests[-1].prompt

    first = await team.use("read_file", dm, name="long.docx")
    rest = await team.use("read_file", dm, name="long.docx", offset=len(first["text"]))
    assert f"offset={len(first['text'])}" in first["more"] and "more" not in rest
    assert rest["text"].endswith("The quince is here.")
    assert f"{len(first['text'] + rest['text']):,} characters" in first["more"]
    assert (await team.use("read_file", dm, name="m1/list.txt"))["text"] == "Beans"
    assert (await team.use("read_file", dm, name="m1"))["text"].endswith("Mine")
    for name in ("long.docx", "m1/long.docx", "m1", "../data/roost.db"):
        assert (await team.use("read_file", name=name))["error"] == "NOT_FOUND"


@on_slack
async def test_an_answer_from_a_part_of_a_long_file_says_so(team, model):
    def read(after):
        return Call("read_file", name="long.docx", offset=after)

    await team.start()
    files = {"long.docx": samples.docx("padding " * 6_000)}
    model.on("Leap", read(40_000), "Leapt.")
    model.on("Go through", read(20_000), read(40_000), "Through.")
    assert "up to character 20,000 of 4" in (await team.ask("Leap", files=files)).text
    assert "character" not in (await team.ask("Go through", files=files)).text


@on_slack
async def test_the_rest_of_a_long_scan_is_shown_when_asked_for(team, model):
    await team.start()
    await team.ask("Read this", files={"deed.pdf": samples.scan(pages=12), "a.txt": b"Beans"})
    assert len(model.requests[-1].images) == 10
    assert "## Page 11\n\n(Not shown: scanned page" in model.requests[-1].prompt
    assert "roost_read_file(name, pages) shows" in model.requests[-1].prompt
    await team.post("deed.pdf: Roost did not read 2 scanned pages.")

    look = [Call("read_file", name="deed.pdf"), Call("read_file", name="deed.pdf", pages=[11])]
    model.on("Look at one", *look, "Looked.")
    assert (await team.ask("Look at one")).text.endswith("did not read 1 scanned page.")

    await have_it(team, Call("read_file", name="deed.pdf", pages=[11, 12]))
    assert list(map(strongest_colour, model.requests[-1].images[-2:])) == ["R", "R"]
    assert "From the file that you read" in model.requests[-1].prompt
    for name, cause in (("deed.pdf", "its pages are 1 to 12"), ("a.txt", "it is not a PDF")):
        assert cause in (await team.use("read_file", name=name, pages=[13]))["message"]


@on_slack
async def test_a_coding_runtime_without_its_own_tools_is_told_how_to_read_a_file(team, chat, model):
    binary, lobby = BINARIES["codex"], chat.add_channel("lobby")
    binary.require()
    team.env |= binary.environment(model, team.folder / "home")
    await team.start(**binary.agent_config(model), guest=[team.id(lobby)])
    reading = Call("roost_use_tool", name="roost_read_file", arguments={"name": "plan.docx.txt"})
    model.on("roost_read_file(name) reads: 'plan.docx.txt'", reading, "Read.")

    files = {"plan.docx": samples.docx("Sow early.")}
    await team.say(f"{chat.mention(chat.bot_id)} See this", lobby, files=files)

    await team.post("Read.")
    assert "Sow early." in model.requests[-1].results[0]


async def test_a_file_that_hangs_its_parser_delays_no_other_conversation(team, chat, monkeypatch):
    """The parser is swapped for one that never ends, in a real child process."""
    run, hanging, children = sandbox.run, asyncio.Event(), []

    async def hang(*_, **__):
        children.append(asyncio.create_task(run(time.sleep, 600)))
        hanging.set()
        await asyncio.wait(children)
        return await run(time.sleep, 600, seconds=0.01)

    monkeypatch.setattr(sandbox, "run", hang)
    await team.start()
    await team.say("Read this", files={"slow.pdf": samples.pdf("Slow")})
    await team.soon(hanging)
    assert (await team.ask("Hello", chat.dm(team.ada))).text == "Re: Hello"
    children[0].cancel()
    await team.post("I cannot use slow.pdf: reading it took more than")
    await team.post("Re: ")


def test_a_page_with_unclosed_tags_is_read():
    assert html.read("<ul>" + "<li>Kale" * 2_000).text.count("* Kale") == 2_000
