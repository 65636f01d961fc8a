"""What was said before the agent came is read in, and never answered."""

from functools import partial

from sqlmodel import select

from bot.inbox.catch_up import CatchUp
from bot.kernel import attachments
from platforms.discord import platform as discord
from platforms.pacing import Window
from platforms.slack import history as slack
from store.engine.snapshots import every
from store.features import reflections
from store.features.notes import NoteRevision
from store.tables import Attachment, Conversation, Message
from tests.features.history.steps import imported, progress
from tests.features.schedules.steps import runs_begun, save
from tests.harness.minds import have_it
from tests.harness.team import on_discord, on_slack


def texts(tx):
    return [text for text in tx.exec(select(Message.text)) if text]


async def test_a_busy_channel_is_read_in_across_a_kill_and_nothing_old_is_answered(
    team, chat, model, clock, monkeypatch
):
    clock.advance(days=-40)
    await team.say("We chose oak, long ago")
    clock.advance(days=15)
    for topic in range(100):
        clock.advance(hours=5)
        thread = await chat.thread(await team.say(f"Topic {topic}"))
        for reply in range(19):
            if (topic, reply) == (19, 7):
                decision = await team.say("We decided on cedar for the fence", thread, team.bob)
            else:
                await team.say(f"Reply {topic}.{reply}", thread, team.bob)
    clock.advance(hours=100)

    chat.rate_limits = True
    await team.start_process(history="30d")
    assert (await team.ask("Anyone there?")).text == "Re: Anyone there?"
    while "to go" not in (await team.slash("/roost status")).text:
        calls = len(chat.calls)
        await chat.until(lambda calls=calls: len(chat.calls) > calls)
    await team.kill()

    # The rest would take minutes at the real pace.
    chat.rate_limits = False
    monkeypatch.setattr(slack, "Window", lambda per_minute: Window(10_000))
    monkeypatch.setattr(discord, "BACKGROUND_PAGES_PER_MINUTE", 100_000)
    await team.start()
    assert not (await team.read(partial(progress, team))).is_done
    await imported(team)

    stored = await team.read(texts)
    assert len(stored) == len(set(stored)) == 2_000 + 2
    assert "History: read back to" in (await team.slash("/roost status")).text
    found = await team.use("read_conversations", query="cedar fence")
    assert found["messages"][0]["link"] == chat.link(decision)
    assert found["messages"][0]["author"] == "Bob"
    assert team.texts() == ["Re: Anyone there?", "Used."]
    assert not [message for message in chat.messages[:2_001] if message.reactions]


@on_slack
async def test_an_import_obeys_purges_leaves_files_alone_and_is_no_news(team, chat, model, clock):
    clock.advance(days=-20)
    await team.say("Before the cutoff")
    clock.advance(days=10)
    cutoff = clock.now().isoformat()
    clock.advance(days=5)
    bobs = await team.say("Bob's secret", by=team.bob)
    thread = await chat.thread(bobs)
    await team.say("Bob's reply", thread, team.bob)
    await team.say("Ada's reply", thread)
    plan = await team.say("The plan", files={"plan.txt": b"North: beans"})
    clock.advance(days=5)

    await team.start()
    await team.say(f"{chat.mention(team.ada)} hello", by=team.bob)
    await team.stop()
    for target in (["--user", team.id(team.bob)], ["--before", cutoff]):
        assert (await team.cli("purge", *target, "--yes")).code == 0
    await team.start(history="30d")
    await imported(team)
    assert sorted(await team.read(texts)) == ["(Attached: plan.txt)\nThe plan", "Ada's reply"]
    assert "download" not in chat.calls
    moss = team.roost.agents.named("moss")
    assert not await team.read(reflections.has_news, moss.id, moss.audiences)

    await team.ask(f"Compare {chat.link(plan)} with {chat.link(bobs)}", thread)
    request = model.requests[-1]
    assert "Ada's reply" in request.prompt
    assert "North: beans" in request.prompt
    assert "Bob's" not in request.text


async def test_an_imported_file_is_fetched_on_request_even_if_its_address_has_expired(
    team, chat, clock
):
    clock.advance(days=-2)
    await team.say("The plan", files={"plan.txt": b"North: beans"})
    clock.advance(days=2)
    await team.start(history="30d")
    await imported(team)
    file = await team.read(lambda tx: tx.exec(select(Attachment)).one())
    assert file.path is None

    expired = chat.fail("download", "gone")
    fetched = await attachments.fetch(team.roost, file.id)
    assert expired.hit.is_set()
    assert (team.folder / "data" / fetched.path).read_bytes() == b"North: beans"
    assert not chat.posts()


@on_discord
async def test_a_purge_takes_the_title_of_an_imported_forum_post_for_good(team, chat, clock):
    def titles(tx):
        return [title for title in tx.exec(select(Conversation.title)) if title]

    forum = chat.add_channel("help", forum=True)
    for days, title in ((40, "Bob's older trouble"), (2, "Bob's trouble")):
        clock.advance(days=-days)
        post = await chat.forum_post(team.bob, forum, title, "It is broken")
        await team.say("Try again", post.place)
        clock.advance(days=days)
    await team.start(reads=[team.id(forum)], history="30d")
    await imported(team, forum)
    assert await team.read(titles) == ["Bob's trouble"]

    await team.stop()
    assert (await team.cli("purge", "--user", team.id(team.bob), "--yes")).code == 0
    await team.start(history="60d")
    await team.stored(lambda tx: texts(tx) == ["Try again", "Try again"])
    assert await team.read(titles) == []


@on_slack
async def test_a_message_that_is_read_in_after_a_restore_triggers_nothing(team, chat, model):
    ci = chat.add_person("CI", bot=True)
    await team.start()
    await have_it(team, save("message", match="failed"))
    await team.stop()
    assert (await team.cli("backup", "b.zip")).code == 0
    await team.say("It failed long ago", by=ci)
    assert (await team.cli("restore", "b.zip", "--replace")).code == 0

    await team.start()
    await team.stored(lambda tx: every(tx, Message, text="It failed long ago"))
    await team.settled()
    assert not runs_begun(model)


async def test_an_import_obeys_no_command(team, chat, clock):
    clock.advance(days=-2)
    await team.say("!note add Sell the shed")
    await team.say("!help")
    await team.say(f"{chat.mention(chat.bot_id)} !note add Sell the gate")
    await team.say("The end")
    clock.advance(days=2)
    await team.start(history="30d")
    await imported(team)
    await team.settled()
    assert await team.read(texts) == ["The end"]
    assert not await team.read(every, NoteRevision)
    assert team.texts() == []


@on_slack
async def test_an_import_reads_each_page_once_and_lists_its_people(team, chat, clock, monkeypatch):
    monkeypatch.setattr(slack, "Window", lambda per_minute: Window(10_000))
    clock.advance(days=-3)
    people = [chat.add_person(f"Person {n}") for n in range(30)]
    said = [await team.say(f"Old {n}", by=people[n % 30]) for n in range(110)]
    await team.say("Under the oldest", await chat.thread(said[0]), people[0])
    clock.advance(days=3)
    # Catch-up is off, so that every call is the import's.
    monkeypatch.setattr(CatchUp, "request", lambda self: None)
    monkeypatch.setattr(slack, "PAGE", 1)
    monkeypatch.setattr(slack, "NAMED_ONE_BY_ONE", 5)
    await team.start(history="30d")
    await imported(team)

    names = {each.text: each.author_name for each in await team.read(every, Message)}
    assert len(names) == 111 and names["Old 29"] == "Person 29"
    assert chat.calls.count("history") <= 110 + 2
    assert chat.calls.count("users.list") == 1 and chat.calls.count("user") < 10
