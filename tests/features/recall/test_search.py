"""Asking what the team has said."""

from store.engine import snapshots
from store.tables import Message
from tests.features.recall.steps import lines_in
from tests.harness.operator import one_platform, roost


def texts(result):
    return [line.text for line in lines_in(result)]


async def heard(team, text, place=None, by=None):
    said = await team.say(text, place, by)
    await team.stored(lambda tx: snapshots.every(tx, Message, text=text, pending=False))
    return said


async def test_a_question_finds_the_decision_and_filters_narrow_it(team, chat, model):
    shed = chat.add_channel("shed")
    model.default = "Noted."
    await team.start(home=[team.id(team.garden), team.id(shed)], respond_to="mentions")
    thread = await chat.thread(await heard(team, "Pricing for next year?"))
    await heard(team, "Too low, I think", thread)
    decision = await heard(team, "Agreed: twenty a seat", thread, team.bob)
    await heard(team, "Pricing of sheds went up", shed, team.bob)
    cy = chat.add_person("Cy Young")
    await heard(team, "Pricing is hard", shed, cy)
    dm = chat.dm(team.ada)

    found = await team.use("read_conversations", dm, query="What did we decide about pricing?")
    [hit] = [each for each in found["messages"] if each["text"].startswith("Agreed")]
    title = {"slack": "Pricing for next year?", "discord": "Thread"}[chat.name]
    assert (hit["channel"], hit["thread"]) == ("#garden", title)
    assert hit["link"].partition("?")[0] == chat.link(decision).partition("?")[0]
    whole = await team.use("read_conversations", dm, conversationId=hit["conversationId"])
    assert texts(whole) == ["Pricing for next year?", "Too low, I think", "Agreed: twenty a seat"]
    day = await team.use("read_conversations", dm, channel="#Garden", since="12h")
    assert texts(day) == texts(whole)

    for typed, shown, hidden in [
        ("pricing in:shed", "sheds went up", "next year"),
        ("pricing from:ADA", "next year", "sheds"),
        ("pricing from:me", "next year", "sheds"),
        (f"from:{chat.mention(cy)} in: <#{shed.channel}>", "is hard", "sheds"),
        ('from:"bob" since:yesterday until:today', "twenty a seat", "Too low"),
        ("pricing until:2020-01-31", "No message matches", "next year"),
        ("pricing from:nobody", "No message matches", "next year"),
        ("pricing since:soon", "Write a date as", "next year"),
        ("pricing in:attic", "Choose from: #garden, #shed", "next year"),
    ]:
        answer = (await team.slash(f"/roost search {typed}")).text
        assert shown in answer
        assert hidden not in answer


async def test_a_deleted_or_purged_message_is_not_found_through_its_neighbours(team, chat):
    await team.start(respond_to="mentions")
    deleted = await heard(team, "The safe opens with zyxwv")
    await heard(team, "Thanks", await chat.thread(deleted))
    purged = await heard(team, "The gate opens with qwkword")
    await heard(team, "Got it")
    assert "Thanks" in (await team.slash("/roost search zyxwv")).text
    assert "Got it" in (await team.slash("/roost search qwkword")).text

    await chat.delete(deleted)
    await team.stored(lambda tx: snapshots.every(tx, Message, text=""))
    assert "No message" in (await team.slash("/roost search zyxwv")).text
    assert "safe" not in (await team.slash("/roost search thanks")).text
    await team.stop()
    await roost(team, "purge", "--message", chat.link(purged), "--yes")
    await team.start()
    assert "No message" in (await team.slash("/roost search qwkword")).text


@one_platform
async def test_a_long_thread_comes_in_pages_that_leave_nothing_out(team, chat):
    await team.start(respond_to="mentions")
    thread = await chat.thread(await heard(team, "Minutes"))
    said = [f"{number} " + "word " * 700 + "end" for number in range(15)]
    for text in said:
        await heard(team, text, thread)
    dm = chat.dm(team.ada)
    [root, *_] = (await team.use("read_conversations", dm, query="minutes"))["messages"]
    where = {"conversationId": root["messageId"], "limit": 200}
    first = await team.use("read_conversations", dm, **where)
    last = lines_in(first)[-1].id
    rest = await team.use("read_conversations", dm, **where, after=last)
    assert f"`after` {last}." in first
    assert "not all" not in rest
    assert texts(first) + texts(rest) == ["Minutes", *said]
