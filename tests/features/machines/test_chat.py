import re

import pytest

from store.features import machines
from tests.fakes.model import Call, Hold
from tests.features.machines.rig import CODEX

on_slack = pytest.mark.parametrize("chat", ["slack"], indirect=True)


async def test_work_waits_for_a_machine_survives_its_loss_and_ends_with_its_token(
    team, chat, model, laptop
):
    await team.start()
    await laptop.add()
    thread = await chat.thread(await team.ask("Let us dig."))
    assert "offline" in (await team.ask("!machine laptop", thread)).text

    await team.say("Count the beds.", thread)
    await team.post("The machine laptop is offline", thread, button="Edit")
    assert (await team.ask("Is anyone home?")).text == "Re: Is anyone home?"

    await laptop.dial("--runtime", "demo")
    await team.post("Re: Count the beds.", thread)
    assert not any("Count the beds." in request.prompt for request in model.requests)
    listing = (await team.slash("/roost machine")).text
    assert "is online" in listing and "api, demo" in listing and "laptop/project" in listing

    laptop.model.on("Now weed.", ["Half is weeded.", Hold()])
    await team.say("Now weed.", thread)
    partial = await team.post("Half is weeded", thread, button="Stop")
    laptop.process.kill()
    notice = await team.post("laptop was disconnected", thread, button="Retry")
    await chat.until(lambda: "Stop" not in partial.buttons)
    assert "Half is weeded" in partial.text and "partial" in partial.text.lower()
    assert "is offline" in (await team.slash("/roost machine")).text

    await laptop.dial("--buffered")
    laptop.model.on("Now weed.", "All is weeded.")
    await team.click(notice, "Retry")
    await team.post("All is weeded.", thread)

    await team.slash("/roost machine revoke laptop")
    assert await laptop.process.wait() == 1
    assert "has been revoked" in laptop.log
    await team.say("And the path?", thread)
    await team.post("laptop has been revoked", thread, button="Retry")
    await laptop.dial()
    assert await laptop.process.wait() == 1
    assert "refused the token" in laptop.log

    await team.ask("!machine host", thread)
    assert (await team.ask("And the shed?", thread)).text == "Re: And the shed?"
    assert "And the shed?" in model.requests[-1].prompt


async def test_only_the_lender_and_those_they_name_run_and_approve_there(team, chat, laptop):
    CODEX.require()
    laptop.agent["runtime"] = "codex"
    await team.start()
    await laptop.add(by=team.bob)
    await laptop.dial()
    await laptop.online()
    assert "Only an owner" in (await team.slash("/roost machine laptop", by=team.bob)).text
    [menu] = (await team.slash("/roost machine")).messages
    await team.told(await chat.pick(team.ada, menu, "Run on", "laptop"), "with codex")

    await team.say("Ada was here.")
    refusal = await team.post("only the people they name", button="Retry")
    allow = f"/roost machine allow laptop {chat.mention(team.ada)}"
    assert "Only Bob" in (await team.slash(allow)).text
    assert not laptop.model.requests

    def copy(request):
        return CODEX.shell(f"cp {re.search('Attached file: (.+)', request.prompt)[1]} copy.csv")

    laptop.model.on("Copy this.", copy, Call("roost_publish_artifact", path="copy.csv"), "Copied.")
    await team.say("Copy this.", by=team.bob, files={"seeds.csv": b"kale,12\n"})
    card = await team.post("copy.csv", button="Approve")
    assert card.pinged == {team.bob}
    await team.told(await team.click(card, "Approve"), "Only")
    assert not (laptop.project / "copy.csv").exists()
    await team.click(card, "Approve", by=team.bob)
    await team.post("Copied.")
    await chat.until(lambda: {"copy.csv": b"kale,12\n"} in [post.files for post in chat.posts()])

    assert "may now run" in (await team.slash(allow, by=team.bob)).text
    laptop.model.on("Ada was here.", "Hello, Ada.")
    await team.click(refusal, "Retry")
    await team.post("Hello, Ada.")

    await team.slash(f"/roost workdir {laptop.project}")
    await laptop.stop()
    laptop.project = laptop.project.rename(laptop.folder / "other")
    await laptop.dial()
    await team.say("Look around.")
    await team.post("does not offer the folder", button="Retry")
    assert "host, with api" in (await team.slash("/roost machine host")).text


@on_slack
async def test_each_message_is_checked_and_unnaming_someone_stops_their_run(team, chat, laptop):
    await team.start()
    await laptop.add()
    await team.slash("/roost machine laptop")
    await team.say("Ada's task.")
    await team.post("offline", button="Edit")
    await team.say("Bob's task.", by=team.bob)
    await laptop.dial()
    await team.post("only the people they name", button="Retry")
    await team.post("Re: Ada's task.")
    assert len(laptop.model.requests) == 1

    [menu] = (await team.slash("/roost machine allow laptop Bob")).messages
    [bob] = menu.menus["Person"]
    await team.told(await chat.pick(team.ada, menu, "Person", bob), "Bob may now run")
    hold = Hold()
    laptop.model.on("Dig on.", ["Digging", hold])
    await team.say("Dig on.", by=team.bob)
    await hold.reached.wait()

    await team.say(f"!machine deny laptop {chat.mention(team.bob)}")
    await team.post("Stopped by Ada", button="Retry")
    await hold.abandoned.wait()

    await team.restart()
    laptop.model.on("Still there?", "Reconnected.")
    await team.say("Still there?")
    await team.post("Reconnected.")


@on_slack
async def test_a_token_is_shown_once_in_private_and_a_name_stays_its_lenders(team, chat, laptop):
    shed = chat.add_channel("shed")
    await team.start(guest=[team.id(shed)])
    assert "/roost machine add" in (await team.ask("!machine add laptop")).text
    assert "guest" in (await team.slash("/roost machine", shed)).text
    for name in ("", "host", "two words", "../x", "x" * 33):
        assert "one word" in (await team.slash(f"/roost machine add {name}")).text
    assert not await team.read(machines.listed)

    await laptop.add()
    first = laptop.token
    await laptop.add()
    assert not await team.read(machines.with_token, first)
    assert (await team.read(machines.with_token, laptop.token)).name == "laptop"
    assert laptop.token not in (await team.slash("/roost machine")).text + "".join(team.texts())
    stored = b"".join(file.read_bytes() for file in (team.folder / "data").glob("roost.db*"))
    assert laptop.token.encode() not in stored

    assert "Choose from: laptop" in (await team.slash("/roost machine lapptop")).text
    assert "Only Ada" in (await team.slash("/roost machine revoke laptop", by=team.bob)).text
    await team.slash("/roost machine laptop")
    await team.say("Anyone?")
    await team.post("offline", button="Edit")
    await team.slash("/roost machine revoke laptop")
    await team.post("has been revoked", button="Retry")
    assert "Ada has the name" in (await team.slash("/roost machine add laptop", by=team.bob)).text
