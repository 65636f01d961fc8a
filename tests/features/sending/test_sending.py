import asyncio

import pytest

from store import conversations, lookups
from store.engine import postgres_jobs
from tests.access.steps import changed
from tests.fakes.model import Call
from tests.features.sending.steps import have_it_and_decide, holding, kill_while_posting
from tests.harness.minds import have_it
from tests.harness.team import PATIENCE, on_slack


def send(text="The gate is open.", **more):
    return Call("send_message", text=text, **more)


async def test_here_and_to_the_asker_it_just_sends_and_notifies_only_those_named(team, chat):
    crowd = [chat.add_person(f"Gardener{letter}") for letter in "ABCDEFGHIJK"]
    names = [f"Gardener{letter}" for letter in "ABCDEFGHIJK"]
    await team.start()
    ten = send(f"@everyone {chat.mention(team.bob)} Dig!", notify=[*names[:9], team.id(crowd[9])])
    here, again, mine, many = await have_it(
        team, ten, ten, send("It is done.", to="me"), send(notify=names)
    )
    [post] = holding(chat, "Dig!")
    assert (post.place, post.pinged) == (team.garden, set(crowd[:10]))
    assert here == again
    assert (here["state"], here["to"]) == ("posted", "#garden")
    assert [each.place for each in holding(chat, "It is done.")] == [chat.dm(team.ada)]
    assert mine["to"] == "a DM with Ada"
    assert "At most 10" in many["message"]

    chat.fail("send", "denied", place=chat.dm(team.ada))
    [refused] = await have_it(team, send("Again.", to="me"))
    assert refused["error"] == "UNDELIVERABLE"


async def test_a_name_that_is_unknown_unclear_or_out_of_reach_sends_nothing(team, chat):
    sams = [chat.add_person("Sam Reed"), chat.add_person("Sam Wood")]
    leads = chat.add_channel("leads", private=True, members=[team.ada])
    shed = chat.add_channel("shed")
    homes = [team.id(team.garden), team.id(leads)]
    await team.start(home=homes, guest=[team.id(shed)], dm_users=[team.id(team.bob)])
    await team.ask("Hello", chat.dm(team.ada))
    agent = next(iter(team.roost.agents))
    adas = await team.read(conversations.find, agent.id, chat.name, chat.dm(team.ada).channel)

    twins, typo, hidden, by_id, private = await have_it(
        team,
        *(send(to=to) for to in ("Sam", "@Bobb", "#leads", team.id(leads), adas.id)),
        by=team.bob,
    )
    assert twins["error"] == "AMBIGUOUS"
    assert all(team.id(sam) in twins["message"] for sam in sams)
    assert team.id(team.bob) in typo["message"]
    assert "shed" in hidden["message"]
    assert leads.channel not in hidden["message"]
    assert {each["error"] for each in (hidden, by_id, private)} == {"NOT_FOUND"}

    [outsider] = await have_it(team, send(notify=["Bob"]), place=leads)
    assert "Bob cannot read" in outsider["message"]
    if chat.name == "slack":
        await changed(team, chat.join(chat.add_person("Gil", guest=True), shed))
        guest = {"place": await team.new_thread(shed), "opening": f"{chat.mention(chat.bot_id)} "}
        away = await have_it(team, send(to="#garden"), send(to="me"), **guest)
        assert [each["error"] for each in away] == ["FORBIDDEN"] * 2
    assert not holding(chat, "The gate is open.")

    await have_it(team, send(notify=["Sam"]), opening=f"Tell {chat.mention(sams[1])}. ")
    assert [post.pinged for post in holding(chat, "The gate is open.")] == [{sams[1]}]


@on_slack
async def test_a_home_with_a_guest_in_it_is_offered_no_names_from_elsewhere(team, chat):
    sams = [chat.add_person("Sam Reed"), chat.add_person("Sam Wood")]
    members = [team.ada, sams[0], chat.add_person("Gil", guest=True)]
    clients = chat.add_channel("clients", private=True, members=members)
    await team.start(home=[team.id(team.garden), team.id(clients)])
    twins, typo = await have_it(team, send(notify=["Sam"]), send(notify=["Sam Woo"]), place=clients)
    assert "Sam Reed" in twins["message"]
    assert "Sam Wood" not in twins["message"] + typo["message"]


async def test_nothing_leaves_a_dm_or_a_private_home_unless_its_author_confirms(team, chat, model):
    leads = chat.add_channel("leads", private=True, members=[team.ada, team.bob])
    dm = chat.dm(team.bob)
    await team.start(home=[team.id(team.garden), team.id(leads)], dm_users=[team.id(team.bob)])
    for place, to in ((dm, "#garden"), (leads, "garden"), (leads, "Ada")):
        card, result = await have_it_and_decide(
            team, send("Plums are short.", to=to), "Decline", place=place, by=team.bob
        )
        assert result["error"] == "DECLINED"
        assert card.pinged == {team.bob}
    assert {post.place for post in holding(chat, "Plums")} == {dm, leads}

    await team.stop()
    await team.start_process()
    model.on("Pass it on", send("Pears are fine.", to="#garden", notify=["Ada"]), "Sent.")
    await team.say("Pass it on", leads, team.bob)
    card = await team.post("Pears are fine.", leads, button="Approve")
    assert "garden" in card.text
    assert "Notifies: Ada" in card.text
    await team.told(await team.click(card, "Approve", team.ada), "Only")
    held = chat.fail("send", "stored_hold", place=team.garden)
    await team.click(card, "Approve", team.bob)
    await kill_while_posting(team, held)
    [post] = chat.posts(team.garden)
    assert "Pears are fine." in post.text
    assert "at the request of Bob" in post.text
    assert post.pinged == {team.ada}


@on_slack
async def test_it_posts_in_a_thread_and_in_another_persons_dm(team, chat, model):
    await team.start(dm_users=[team.id(team.bob)])
    thread = await chat.thread(await team.ask("Hello"))
    await team.ask("More", thread)
    agent = next(iter(team.roost.agents))
    stored = await team.read(conversations.find, agent.id, chat.name, thread.channel, thread.thread)
    await have_it(team, send("In the thread.", to=stored.id))
    await have_it_and_decide(team, send("Bring twine.", to="bob"))
    assert holding(chat, "In the thread.", thread)
    assert "request of Ada" in holding(chat, "Bring twine.", chat.dm(team.bob))[0].text
    await team.ask("How much?", chat.dm(team.bob), team.bob)
    assert "Bring twine." in model.requests[-1].prompt


@on_slack
@pytest.mark.postgres
async def test_a_worker_with_no_chat_token_finds_people_and_places(team, chat):
    kei = chat.add_person("Kei", zone="Asia/Tokyo")
    await team.start()
    await team.spawn("worker", env={k: v for k, v in team.env.items() if k not in chat.env})
    await chat.until(lambda: "Working on up to" in team.log, 90)
    async with asyncio.timeout(60):
        while not await team.read(postgres_jobs.any_worker):
            await asyncio.sleep(0.1)  # Its registration wakes nobody.
    reminder = Call("remind", text="Dig", when="Friday at 3", people=["Bob"])
    _, reminded = await have_it(team, send(to="me"), reminder, by=kei)
    assert "began" in team.log
    assert holding(chat, "The gate is open.", chat.dm(kei))
    assert "for Bob" in reminded["shownUnderYourReply"]
    assert "Asia/Tokyo" in reminded["shownUnderYourReply"]


@on_slack
@pytest.mark.postgres
async def test_a_workers_question_is_answered_by_whoever_next_holds_the_chat(team):
    await team.start()

    def ask_unheard(tx):
        id = lookups.ask(tx, "slack", "name_of", [team.bob])
        tx.wakeups.clear()
        return id

    id = await team.roost.db.write(ask_unheard)
    await team.restart()
    async with asyncio.timeout(PATIENCE):
        lookup = await team.roost.db.until(lambda tx: lookups.answered(tx, id))
    assert lookup.answer == "Bob"


async def test_whoever_answers_a_dm_is_known_to_be_answering_the_asker(team, chat, model):
    await team.start(dm_users=[team.id(team.bob)])
    await have_it_and_decide(team, Call("send_message", to="Bob", text="Is the shed locked?"))
    await team.ask("Who wants to know?", chat.dm(team.bob), team.bob)
    assert "(you, at the request of Ada)" in model.requests[-1].prompt
