"""The note is read, mirrored and announced only where main may be read."""

import json
import socket

import pytest

from platforms.ids import ROLE_PREFIX
from store import conversations
from tests.fakes.model import Call
from tests.features.notes.mcp_client import connected, token_of, use
from tests.features.notes.steps import drafts, in_time, markdown, mirror_in, revision
from tests.harness.team import on_discord, on_slack

pytestmark = pytest.mark.usefixtures("paced")


@pytest.fixture(autouse=True)
def shortcut(chat):
    if chat.name == "slack":
        chat.shortcuts["Add to note"] = "note_add"


@pytest.fixture
def cellar(team, chat):
    return chat.add_channel("cellar", private=True, members=[team.ada])


async def confirm(team, answer, shown, by=None):
    await team.told(answer, "Put this in the note?")
    assert shown in answer.text
    assert shown not in await markdown(team)
    before = await revision(team)
    done = await team.click(answer.messages[-1], "Confirm", by)
    await team.chat.until(lambda: done.text.startswith(("Added", "Rewrote", "Saved")))
    assert await revision(team) == before + 1
    return done


async def test_a_public_guest_channel_uses_the_note_with_nothing_to_confirm(team, chat, model):
    lobby = chat.add_channel("lobby")
    await team.start(guest=[team.id(lobby)])
    await team.told(
        await team.slash(f"/note todo {chat.mention(team.bob)} weed", lobby), "T1 · Bob"
    )
    await team.post("assigned this to-do", team.garden)
    model.on("Jot", Call("roost_add_to_note", text="- [ ] rake"), "Jotted.")
    await team.say(f"{chat.mention(chat.bot_id)} Jot it", lobby)
    await team.post("Jotted.", lobby)
    said = await team.say("Mulch", lobby, team.bob)
    await team.told(await chat.shortcut(team.ada, said, "Add to note"), "Added")
    await team.say(f"{chat.mention(chat.bot_id)} !note show", lobby)
    await team.post("rake", lobby, button="History")
    assert "Mulch ([source](" in await markdown(team)


async def test_text_from_a_private_home_waits_for_its_author(team, chat, model, cellar):
    await chat.join(team.bob, cellar)
    team.moss["home"].append(team.id(cellar))
    await team.start(respond_to="mentions")
    await confirm(team, await team.slash("/note todo @Bob pay by Friday", cellar), "pay")
    assert "T1 · Bob · due" in (await team.slash("/note show")).text
    await confirm(team, await team.slash("/note set 1 haggle", cellar), "haggle")
    await confirm(team, await team.slash("/note add cider", chat.dm(team.ada)), "cider")

    form = (await team.slash("/note edit", cellar)).form
    edited = await chat.submit(team.ada, form, {"text": form.fields["text"] + "\n\nperry"})
    await confirm(team, edited, "perry")

    said = await team.say("Our limit is 900", cellar, team.bob)
    await team.told(await chat.shortcut(team.ada, said, "Add to note"), "only that message's")
    await confirm(team, await chat.shortcut(team.bob, said, "Add to note"), "900", team.bob)
    assert "source" not in await markdown(team)

    await team.say(f"{chat.mention(chat.bot_id)} !note add the bribe", cellar)
    card = await team.post("the bribe", cellar, button="Confirm")
    await team.told(await team.click(card, "Confirm", team.bob), "Only a draft's author")
    await team.told(await team.click(card, "Discard"), "discarded")

    model.on("Jot", Call("roost_add_to_note", text="the vault"), "Left.")
    await team.say(f"{chat.mention(chat.bot_id)} Jot it", cellar)
    await team.click(await team.post("the vault", cellar, button="Decline"), "Decline")
    await team.post("Left.", cellar)
    assert not [word for word in ("bribe", "vault") if word in await markdown(team)]
    assert await drafts(team, team.id(team.ada)) == []


@on_slack
async def test_the_author_confirms_before_an_editor_is_asked(team, chat, model, cellar):
    await chat.join(team.bob, cellar)
    team.moss["home"].append(team.id(cellar))
    await team.start(editors=[team.id(team.ada)])
    asked = await team.told(await team.slash("/note add cider", cellar, team.bob), "Put this")
    await team.click(asked.messages[-1], "Confirm", team.bob)
    await team.told(
        await team.click(await team.post("cider", cellar, button="Approve"), "Approve"), "Added"
    )

    model.on("Jot", Call("roost_add_to_note", text="perry"), "Jotted.")
    await team.say("Jot it", cellar, team.bob)
    await team.click(
        await team.post("the team sees", cellar, button="Approve"), "Approve", team.bob
    )
    await team.click(await team.post("Bob asks", cellar, button="Approve"), "Approve")
    await team.post("Jotted.", cellar)
    assert await markdown(team) == "cider\n\nperry"


@on_slack
async def test_a_private_homes_canvas_is_locked_while_mains_is_two_way(team, chat, cellar):
    team.config["slack"]["note_canvas"] = "two-way"
    await team.start(home=[team.id(team.garden), team.id(cellar)])
    await team.told(await team.slash("/note add weed"), "Added block 1")
    assert await revision(team) == 1

    def writable():
        return {canvas.channel: canvas.writable for canvas in chat.canvases.values()}

    await in_time(team, lambda: writable() == {team.garden.channel: True, cellar.channel: False})


async def test_a_mirror_goes_with_its_reach_and_comes_back_with_it(team, chat):
    porch = chat.add_channel("porch")
    team.moss["home"].append(team.id(porch))
    await team.start()
    await team.told(await team.slash("/note todo weed by tomorrow", porch), "T1")
    await in_time(team, lambda: "weed" in mirror_in(chat, porch))

    await chat.join(team.ada, team.garden)
    await chat.set_private(team.garden, True, deliver=False)
    changed_at = team.clock.timestamp()
    await in_time(team, lambda: not mirror_in(chat, porch))
    assert team.clock.timestamp() - changed_at <= 60
    await team.post("no longer shows in #porch", chat.dm(team.ada))
    assert "weed" in mirror_in(chat, team.garden)

    team.clock.advance(days=2)
    await in_time(team, lambda: "is due" in str(team.texts(team.garden)))
    await team.told(await team.slash("/note add hoe"), "Added block 2")
    assert await revision(team) == 2
    await team.told(await team.slash("/note restore 1", porch), "Saved:")
    assert await revision(team) == 3
    await team.post("restored revision 1", team.garden)
    assert [text for text in team.texts(porch) if "I was away" not in text] == []

    await chat.set_private(team.garden, False, deliver=False)
    await in_time(team, lambda: "weed" in mirror_in(chat, porch))
    assert len(team.texts(chat.dm(team.ada))) == 1


async def test_an_owner_outside_main_gets_nothing_of_it(team, chat):
    with socket.create_server(("127.0.0.1", 0)) as free:
        team.config["server"] = {"listen": (address := f"127.0.0.1:{free.getsockname()[1]}")}
    vault = chat.add_channel("vault", private=True, members=[team.bob])
    await team.start(home=[team.id(vault), team.id(team.garden)])
    await team.told(await team.slash("/note todo oil the zither", vault, team.bob), "T1")
    await team.busy(vault, team.bob, text="Tune the zither")
    await team.say("And the zither's case", vault, team.bob)

    shown = [await chat.open_home(team.ada)] if chat.name == "slack" else []
    for place in (team.garden, chat.dm(team.ada)):
        await team.told(await team.slash("/note show", place), "a channel that you cannot read")
        for line in ("/note history", "/note export", "/roost search oil", "/roost dashboard"):
            shown.append((await team.told(await team.slash(line, place), " ")).text)
    async with connected(f"http://{address}/mcp", await token_of(team, team.ada)) as client:
        assert [tool.name for tool in (await client.list_tools()).tools] == ["roost_search"]
        assert "cannot read the note" in await use(client, "read_note")
        shown.append(json.dumps(await use(client, "search", query="zither")))
    assert [text for text in shown if "zither" in text or "Bob" in text] == []
    assert "zither" in (await team.slash("/note show", by=team.bob)).text
    assert "Not everyone here" in (await team.ask("!note show", by=team.bob)).text
    assert not mirror_in(chat, team.garden)


async def test_homes_that_read_each_other_are_reordered_with_no_question(team, chat):
    porch = chat.add_channel("porch")
    await team.start(home=[team.id(team.garden), team.id(porch)])
    await team.restart(home=[team.id(porch), team.id(team.garden)])
    [moss] = team.roost.agents
    await team.stored(lambda tx: conversations.note_belongs_to(tx, moss.id) == [moss.main_audience])
    await team.settled()
    assert team.texts() == []


async def test_the_note_of_a_private_main_that_is_removed_waits_for_an_owner(team, chat, cellar):
    await team.start(home=[team.id(cellar), team.id(team.garden)])
    await team.told(await team.slash("/note add the quince", cellar), "Added block 1")
    assert await revision(team) == 1
    await in_time(team, lambda: mirror_in(chat, cellar))
    await team.restart(home=[team.id(team.garden)])
    question = await team.post("said in #cellar", chat.dm(team.ada))
    await in_time(team, lambda: not mirror_in(chat, cellar))
    await team.told(await team.slash("/note show"), "is held")

    await team.restart()
    status = await team.told(await team.slash("/roost status"), "Held until an owner")
    again = await team.told(await team.click(status.messages[-1], "Say where"), "Where may")
    assert not mirror_in(chat, team.garden)
    await team.told(await team.click(again.messages[-1], "Show them there"), "belong to #garden")
    await in_time(team, lambda: "quince" in mirror_in(chat, team.garden))
    await team.told(await team.click(question, "Show them there"), "has been settled")
    assert sum("Where may" in text for text in team.texts(chat.dm(team.ada))) == 1


@on_discord
async def test_owners_who_are_a_role_are_asked_in_main_and_a_locked_file_gets_lines(
    team, chat, cellar
):
    role = chat.add_role("keepers")
    chat.set_roles(team.ada, [role])
    homes = [team.id(cellar), team.id(team.garden)]
    await team.start(home=homes, owners=[f"discord:{ROLE_PREFIX}{role}"])
    await team.told(await team.slash("/note add the quince", cellar), "Added block 1")
    assert await revision(team) == 1
    await team.restart(home=homes[::-1])
    (team.folder / "config.toml").chmod(0o444)
    notice = await team.post("is held", team.garden, button="Say where")
    assert "cellar" not in notice.text
    await team.told(await team.click(notice, "Say where", team.bob), "Only an owner")
    question = await team.told(await team.click(notice, "Say where"), "Where may")
    picked = await chat.pick(team.ada, question.messages[-1], "One home", "#cellar")
    await team.told(picked, f"home = {json.dumps(homes)}")
    await team.told(await team.slash("/note show", by=team.bob), "is held")

    (team.folder / "config.toml").chmod(0o644)
    await team.restart(home=homes)
    assert "Held" not in (await team.slash("/roost status")).text
    assert "quince" in (await team.slash("/note show")).text


async def test_an_import_from_a_dm_shows_the_files_text_to_confirm(team, chat):
    await team.start()
    dm = chat.dm(team.ada)
    await team.say("!note import", dm, files={"plan.md": b"Sow the leeks"})
    card = await team.post("Sow the leeks", dm, button="Confirm")
    assert "leeks" not in await markdown(team)
    await team.told(await team.click(card, "Confirm"), "Saved:")
    assert "Sow the leeks" in await markdown(team)
