"""`roost purge`, judged by the bytes that it leaves on disk."""

from datetime import timedelta

import pytest

from store.engine import schema, snapshots
from store.tables import Delivery, Message, Session
from tests.fakes.model import Call, Fail
from tests.features.history.steps import heard
from tests.harness.minds import have_it
from tests.harness.operator import holding, one_platform, roost
from tests.harness.team import on_discord
from tests.runtimes.binaries import BINARIES

pytestmark = pytest.mark.sqlite


async def test_a_message_goes_with_its_file_and_every_session_that_saw_it(team, chat, model):
    model.default = "Noted."
    await team.start(reply_in="thread")
    secret = await team.say("The code is zyxwv", files={"zyxwv.txt": b"Also zyxwv"})
    await team.post("Noted.", await chat.thread(secret))
    model.on("Look it up", Call("read_conversations", query="code"), "Found.")
    lookup = await chat.thread(await team.say("Look it up"))
    await team.post("Found.", lookup)
    assert "zyxwv" in model.requests[-1].text
    link = chat.link(secret)
    assert "Another Roost" in await roost(team, "purge", "--message", link, "--yes", code=1)
    await team.stop()

    assert "1 message, 0 note revisions and 2 sessions" in await roost(
        team, "purge", "--message", link, typed="n\n", code=1
    )
    assert len(holding(team, "zyxwv")) == 2
    (killed_restore := team.folder / "data/.roost-x").mkdir()
    (killed_restore / "roost.db").write_text("zyxwv")
    await roost(team, "purge", "--message", link, typed="y\n")
    assert not holding(team, "zyxwv")

    await team.start()
    await chat.redeliver(secret)
    await team.ask("What was it?", lookup)
    assert "Look it up" in model.requests[-1].text
    assert "zyxwv" not in model.requests[-1].text
    await team.stop()
    assert not holding(team, "zyxwv")


@one_platform
async def test_a_person_and_then_all_that_is_old_are_erased(team, chat, model, clock):
    model.default, zora = "Noted.", chat.add_person("Zoraxq")
    clock.advance(days=-3)
    await team.start(dm_users=[team.id(zora)])
    await chat.react(zora, await team.ask("Old qwkold"), "👍")
    await team.slash("/note add qwknote")
    await team.slash("/note set 1 Current")
    clock.advance(days=3)
    await team.ask("Public qwkzora", by=zora)
    model.on("Private", Call("remember", text="Likes qwkzora."), "Kept qwkzora.")
    await team.ask("Private qwkzora", chat.dm(zora), zora)
    await team.slash("/note add Weeds", by=zora)
    await team.ask("New qwknew")
    await team.stop()

    assert "nothing from" in await roost(team, "purge", "--user", "slack:Zoraxq", code=1)
    await roost(team, "purge", "--user", team.id(zora), "--yes")
    assert not holding(team, "qwkzora") | holding(team, "Zoraxq")
    assert holding(team, "qwkold")
    assert holding(team, "qwknote")

    await roost(team, "purge", "--before", f"{clock.now() - timedelta(days=1):%F}", "--yes")
    assert not holding(team, "qwkold") | holding(team, "qwknote")
    await team.start()
    await team.ask("Hello")
    assert "qwknew" in model.requests[-1].prompt
    note = (await team.slash("/note show")).text
    assert "Current" in note
    assert "Weeds" in note


@one_platform
async def test_a_dms_failures_tasks_and_unsent_posts_go_with_its_person(team, chat, model):
    team.add_agent("fern", chat.add_channel("shed"))
    await team.start(delegates=["fern"])
    dm = chat.dm(team.ada)
    save = Call("save_automation", name="qwkname", prompt="Check it", schedule="every day at 9")
    await have_it(team, save, place=dm)
    model.on("Check it", Fail(401))
    await team.slash("/roost automations run qwkname", dm)
    await team.post("did not finish", dm)
    model.on("Hand", Call("delegate_task", agent="fern", task="Dig", requestId="qwktask"), "Sent.")
    await team.say("Hand it over", dm)
    await team.click(await team.post("Dig", dm, button="Approve"), "Approve")
    await team.settled()
    refused = chat.fail("send", "429", times=99, retry_after=500)
    await team.say("!automations", dm)
    await team.soon(refused.hit)
    await team.stop()
    assert holding(team, "qwktask")

    await roost(team, "purge", "--user", team.id(team.ada), "--yes")
    assert not holding(team, "qwk")


@one_platform
async def test_a_note_revision_goes_with_the_sessions_that_read_it(team, model):
    model.on("Read", Call("read_note"), "Read.")
    await team.start()
    await team.slash("/note add Password qwkword")
    await team.ask("Read")
    assert "qwkword" in model.requests[-1].text
    await team.slash("/note set 1 Ask Ada")
    await team.settled()
    await team.stop()

    assert "Edit the text out" in await roost(team, "purge", "--revision", "1-2", code=2)
    await roost(team, "purge", "--revision", "1", "--yes")
    assert not holding(team, "qwkword")
    await team.start()
    assert "no revision 1" in (await team.slash("/note restore 1")).text
    assert "Ask Ada" in (await team.slash("/note show")).text


@one_platform
async def test_a_coding_runtimes_own_records_go_too(team, chat, model):
    BINARIES["codex"].require()
    model.default = "Noted."
    del team.moss["provider"]
    await team.start(runtime="codex")
    await team.ask("Keep this")
    secret = await team.say("The code is zyxwv", files={"a.txt": b"zyxwv"})
    await team.settled()
    await team.stop()
    assert any(name.startswith("rollout") for name in holding(team, "zyxwv"))
    await roost(team, "purge", "--message", chat.link(secret), "--yes")
    assert not holding(team, "zyxwv")
    await team.start()
    await team.ask("Hello")
    assert "> Keep this" in model.requests[-1].prompt


@one_platform
@pytest.mark.postgres
async def test_on_postgresql_no_row_keeps_it(team, chat, model):
    def everything(tx):
        return str([row for _, row in snapshots.rows(tx, schema.metadata().sorted_tables)])

    model.default = "Noted."
    await team.start()
    await chat.react(team.ada, await team.say("The code is zyxwv", by=team.bob), "👍")
    await team.settled()
    assert "zyxwv" in await team.read(everything)
    await team.stop()
    await roost(team, "purge", "--user", team.id(team.bob), "--yes")
    await roost(team, "purge", "--before", "2020-01-01", "--yes")
    await team.start()
    assert "zyxwv" not in await team.read(everything)
    assert "The code" not in (await team.slash("/roost search zyxwv")).text


@one_platform
async def test_someone_not_yet_stored_is_never_read_in_and_costs_nobody_a_session(team, chat):
    await team.start()
    await team.ask("Hello")
    await team.stop()
    await team.say("Later qwkword", by=team.bob, deliver=False)
    assert "nothing from" in await roost(team, "purge", "--user", team.id(team.bob), "--yes")
    await team.say("And plums", deliver=False)
    await team.start()
    await team.stored(lambda tx: snapshots.every(tx, Message, text="And plums"))
    await team.settled()
    assert not await team.read(
        lambda tx: [s for s in snapshots.every(tx, Session) if s.archived_at]
    )
    await team.stop()
    assert not holding(team, "qwkword")


@one_platform
async def test_a_purged_message_and_revision_stay_gone_after_a_restore(team, chat, model):
    model.default = "Noted."
    await team.start()
    secret = await team.say("The code is qwkword")
    await team.slash("/note add qwknote")
    await team.slash("/note set 1 Current")
    await team.settled()
    await team.stop()
    await roost(team, "backup", "b.zip")
    await roost(team, "purge", "--message", chat.link(secret), "--yes")
    await roost(team, "purge", "--revision", "1", "--yes")
    await roost(team, "restore", "b.zip", "--replace")
    assert not holding(team, "qwk")


@one_platform
async def test_an_unclear_order_erases_nothing(team):
    await team.start()
    await team.ask("Keep qwkword")
    await team.stop()
    for options, said in [
        ([], "exactly one"),
        (["--message", "m1", "--before", "2030-01-01"], "exactly one"),
        (["--message", ""], "no such message"),
        (["--message", "https://example.org/a/p1"], "no such message"),
        (["--user", ""], "with their platform"),
        (["--before", "01/02/2030"], "year first"),
        (["--before", "2030-01-01", "--agent", "moss"], "only with --revision"),
        (["--revision", "all"], "or a range"),
        (["--revision", "9"], "no such revision"),
        (["--revision", "1", "--agent", "ivy"], "Choose from: moss"),
    ]:
        assert said in await roost(team, "purge", "--yes", *options, code=2)
    team.config["data_dir"] = "elsewhere"
    assert "no data in" in await roost(team, "purge", "--yes", "--before", "2030-01-01", code=1)
    assert holding(team, "qwkword")


@one_platform
async def test_others_keep_what_shares_a_word_with_a_purged_person(team, chat, model):
    mark, shed = chat.add_person("Mark"), chat.add_channel("shed")
    model.default = "Noted."
    team.add_agent("fern", shed)
    await team.start(editors=[team.id(team.ada), team.id(mark)], delegates=["fern"])
    await team.slash("/roost remind me to lunch in 3 days", by=mark)
    await team.slash("/roost remind me to Mark the beds in 5 minutes")
    await team.slash("/note add Book the lunch", by=team.bob)
    request = await team.post("Book the lunch", button="Approve")
    await team.slash("/note add Rake", by=team.bob)
    await team.click(await team.post("Rake", button="Decline"), "Decline", mark)
    await team.post("Declined by Mark")
    await have_it(team, Call("delegate_task", agent="fern", task="Order lunch", requestId="a"))
    team.clock.advance(minutes=6)
    reminder = await team.post("Mark the beds", button="Done")
    await team.stop()

    await roost(team, "purge", "--user", team.id(mark), "--yes")

    await team.start()
    stored = await team.read(lambda tx: [each.text for each in snapshots.every(tx, Message)])
    assert any("> Order lunch" in text for text in stored)
    held = await team.read(lambda tx: [each.payload for each in snapshots.every(tx, Delivery)])
    assert "Mark" not in str(held).replace("Mark the beds", "")
    await team.click(reminder, "Done")
    await chat.until(
        lambda: [p for p in chat.posts() if "Mark the beds" in p.text and not p.buttons]
    )
    await team.click(request, "Approve")
    await team.post("Approved by Ada")


@one_platform
async def test_someone_who_never_wrote_is_purged_as_far_as_their_name_is_known(team, chat):
    zora, yan = chat.add_person("Zoraxq"), chat.add_person("Yan")
    await team.start(owners=[team.id(team.ada), team.id(zora)])
    await team.ask(f"Thanks to {chat.mention(yan)}")
    await team.busy()
    await team.slash("/roost stop", by=zora)
    await team.post("Zoraxq")
    await team.stop()

    assert "no name" not in await roost(team, "purge", "--user", team.id(zora), "--yes")
    assert not holding(team, "Zoraxq")
    assert "no name" in await roost(team, "purge", "--user", team.id(yan), "--yes")


@on_discord
async def test_a_folder_and_a_threads_name_go_with_whoever_gave_them(team, chat, tmp_path_factory):
    folder = tmp_path_factory.mktemp("qwkfolder")
    await team.start(runtime="codex")
    await team.told(await team.slash(f"/roost workdir {folder}"), "qwkfolder")
    thread = await chat.thread(
        await team.say(f"{chat.mention(team.ada)} A topic", by=team.bob), name="qwkname"
    )
    await heard(team, f"{chat.mention(team.bob)} Named it", thread)
    await team.stop()
    assert holding(team, "qwkfolder") and holding(team, "qwkname")
    await roost(team, "purge", "--user", team.id(team.ada), "--yes")
    assert not holding(team, "qwkfolder") and not holding(team, "qwkname")
