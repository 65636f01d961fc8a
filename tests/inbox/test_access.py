"""Who may talk to an agent, and what it lets out."""

from tests.fakes.model import Call, Hold
from tests.harness.team import on_discord, on_slack


def refused(chat, message):
    """Slack says why in private. Discord can only react."""
    whispers = [each for each in chat.messages if each.private_to == message.author]
    return whispers or message.reactions


async def test_strangers_and_unlisted_channels_get_no_answer(team, chat, model):
    eve, elsewhere = chat.add_person("Eve"), chat.add_channel("elsewhere")
    await team.start(members=[team.id(team.bob)])
    await team.say("Anyone?", elsewhere)
    intrusion = await team.say("Let me in", by=eve)
    await chat.until(lambda: refused(chat, intrusion))
    await team.told(await team.slash("/roost search beans", by=eve), "members")
    await team.ask("I am listed", by=team.bob)
    assert team.texts() == ["Re: I am listed"]
    assert "Let me in" not in model.requests[-1].text


async def test_only_members_give_feedback(team, chat, model):
    await team.start(members=[])
    answer = await team.ask("What grows in shade?")
    await team.settled()
    await chat.react(team.bob, answer, "👎")
    await chat.react(team.ada, answer, "👍")
    await team.ask("Again")
    assert "👍" in model.requests[-1].prompt
    assert "👎" not in model.requests[-1].prompt


async def test_dms_are_for_owners_and_listed_people(team, chat, model):
    await team.start()
    dm = chat.dm(team.bob)
    knock = await team.say("Psst", dm, team.bob)
    await chat.until(lambda: refused(chat, knock) or chat.posts(dm))
    assert model.requests == []
    await team.restart(dm_users="home")
    assert (await team.ask("Psst again", dm, team.bob)).text == "Re: Psst again"
    assert len(model.requests) == 1


@on_slack
async def test_someone_from_another_organisation_must_be_listed(team, chat, model):
    visitor = chat.add_person("Vera", external=True)
    await team.start()
    hello = await team.say("Hello", by=visitor)
    await chat.until(lambda: refused(chat, hello))
    await team.restart(members=[team.id(visitor)])
    await team.ask("Hello again", by=visitor)
    assert len(model.requests) == 1


@on_discord
async def test_a_role_can_own_an_agent(team, chat, model):
    role = chat.add_role("Gardeners")
    cleo = chat.add_person("Cleo", roles=[role])
    await team.start(owners=[f"discord:role:{role}"])
    model.on("Fell", Call("request_approval", title="Fell the oak", details="saw"), "Felled.")
    await team.say("Fell it")
    card = await team.post("Fell the oak", button="Approve")
    assert card.pinged == {f"role:{role}"}
    await team.told(await team.click(card, "Approve"), "can approve this")
    await team.click(card, "Approve", cleo)
    await team.post("Felled.")


async def test_a_dm_goes_to_the_first_agent_until_its_author_switches(team, chat, model):
    team.add_agent("fern", chat.add_channel("shed"))
    await team.start()
    dm = chat.dm(team.ada)
    await team.ask("Code word: plum", dm)
    assert "You are Moss" in model.requests[-1].system
    assert "Choose from: Moss, Fern" in (await team.ask("!agent ivy", dm)).text
    await team.ask("!agent Fern", dm)
    await team.ask("Who now?", dm)
    assert "You are Fern" in model.requests[-1].system
    assert "plum" not in model.requests[-1].text


async def test_after_a_switch_an_agents_buttons_are_still_its_own(team, chat):
    team.add_agent("fern", chat.add_channel("shed"))
    await team.start()
    dm = chat.dm(team.ada)
    hold = await team.busy(dm, partial="Digging")
    reply = await team.post("Digging", button="Stop")
    await team.ask("!agent Fern", dm)
    await team.click(reply, "Stop")
    await team.soon(hold.abandoned)
    await team.post("Stopped by Ada", dm)


@on_slack
async def test_after_a_switch_a_thread_under_an_agents_answer_is_its_own(team, chat, model):
    team.add_agent("fern", chat.add_channel("shed"))
    await team.start()
    answer = await team.ask("Beans?", chat.dm(team.ada))
    await team.ask("!agent Fern", answer.place)
    await team.ask("Which kind?", await chat.thread(answer))
    assert "You are Moss" in model.requests[-1].system
    assert "> Re: Beans?" in model.requests[-1].prompt


@on_discord
async def test_a_private_thread_reads_home_and_home_does_not_read_it(team, chat, model):
    await team.start()
    await team.ask("We chose medlars")
    aside = await chat.private_thread(team.garden, [team.ada, chat.bot_id])
    await team.ask("Code word: plum", aside)
    found = await team.use("read_conversations", aside, query="chose")
    assert "We chose medlars" in [message["text"] for message in found["messages"]]
    assert (await team.use("read_conversations", query="plum"))["messages"] == []


async def test_a_guest_channel_gets_only_mentions_answered(team, chat, model):
    lobby = chat.add_channel("lobby")
    await team.start(guest=[team.id(lobby)])
    await team.say("Chatter", lobby)
    await team.ask(f"{chat.mention(chat.bot_id)} Hello", lobby)
    assert len(model.requests) == 1
    assert "roost_update_soul" not in model.requests[-1].tools


async def test_nothing_that_a_model_writes_pings(team, chat, model):
    await team.start()
    shouts = f"<!channel> <!here> @everyone @here {chat.mention(team.bob)} <@&1> <!subteam^S1>"
    model.on("Shout", shouts)
    assert (await team.ask("Shout")).pinged == set()


@on_slack
async def test_a_secret_with_markdown_escapes_in_it_never_shows(team, model):
    team.env["ANTHROPIC_API_KEY"] = "dummy-_key_-1234"
    await team.start()
    model.on("Leak", r"It is dummy-\_key\_-1234.")
    assert (await team.ask("Leak it")).text == "It is [redacted]."


async def test_a_secret_split_between_deltas_never_shows(team, chat, model, clock):
    await team.start()
    first, second = Hold(), Hold()
    model.on("Leak", [f"The key is {model.key[:12]}", first, f"{model.key[12:]}, see?", second])
    await team.say("Leak it")
    reply = await team.post("The key is", button="Stop")
    first.release()
    second.release()
    await team.post("see?")
    assert not [version for version in reply.versions if model.key[:8] in version]


async def test_dms_for_home_admit_only_members_who_can_see_a_home(team, chat):
    cy, dee = chat.add_person("Cy"), chat.add_person("Dee")
    board = chat.add_channel("board", private=True, members=[team.ada, team.bob, cy])
    members = [team.id(team.bob), team.id(dee)]
    await team.start(home=[team.id(board)], members=members, dm_users="home")
    for person, admitted in ((team.bob, True), (cy, False), (dee, False)):
        answer = await team.slash("/roost status", chat.dm(person), person)
        assert ("Health" in answer.text, "direct messages" in answer.text) == (
            admitted,
            not admitted,
        )


async def test_a_secret_is_taken_out_of_a_commands_answer_in_public_and_in_private(team, model):
    await team.start()
    await team.ask(f"The gate key is {model.key}")
    for answer in (await team.slash("/roost search gate"), await team.ask("!search gate")):
        assert "redacted" in answer.text and model.key not in answer.text


async def test_a_secret_is_taken_out_of_a_published_file(team, chat, model):
    await team.start()
    model.on(
        "Post",
        Call("publish_artifact", path="keys.txt", content=f"The key is {model.key}"),
        "Done.",
    )
    await team.say("Post the keys")
    [post] = await chat.until(lambda: [post for post in chat.posts() if post.files])
    assert post.files["keys.txt"] == b"The key is [redacted]"


@on_slack
async def test_a_button_of_a_run_in_a_dm_shows_nothing_at_home(team, chat):
    await team.start()
    dm = chat.dm(team.ada)
    await team.use("remember", dm, text="Ada likes plums.")
    private = (await team.post("Used.", dm, button="Details")).buttons["Details"]
    await team.use("read_soul")
    public = await team.post("Used.", team.garden, button="Details")
    answer = await team.told(
        await team.click(public, "Details", team.bob, action=private), "expired"
    )
    assert "plums" not in answer.text
