"""Reactions, search and the commands that look back."""

from store import reactions
from tests.fakes.model import Call
from tests.features.history.steps import heard
from tests.features.recall.steps import lines_in
from tests.harness.minds import have_it
from tests.harness.team import on_discord, on_slack


def feedback(team, tx):
    return reactions.feedback(
        tx, team.roost.agents.named("moss").id, team.roost.agents.named("moss").audiences, 10
    )


async def test_a_reaction_is_feedback_for_the_next_turn(team, chat, model):
    await team.start()
    answer = await team.ask("What grows in shade?")
    await chat.react(team.bob, answer, "👎🏽")
    await team.stored(lambda tx: [each.actor_name for each, _ in feedback(team, tx)] == ["Bob"])
    await team.restart()
    assert len(model.requests) == 1
    assert "👎🏽 from Bob" in (await team.slash("/roost feedback")).text

    await team.ask("Try again")
    beside = model.requests[-1].prompt.partition("Bob put 👎🏽 on:")[2]
    assert "> Re: What grows in shade?" in beside

    await chat.react(team.bob, answer, "👎🏽", active=False)
    await team.stored(lambda tx: not feedback(team, tx))
    await team.ask("And now?")
    assert "Bob took back 👎🏽" in model.requests[-1].prompt
    assert "No reactions yet" in (await team.slash("/roost feedback")).text


async def test_the_agent_adds_and_removes_its_own_reaction(team, chat):
    await team.start()
    said = await team.say("We finished the fence")
    await team.post("Re: We finished")
    [first] = (await team.use("read_conversations", query="fence", author="Ada"))["messages"]
    await team.use("react_to_message", messageId=first["messageId"], emoji="🎉")
    await chat.until(lambda: ("🎉", chat.bot_id) in said.reactions)
    await team.use("react_to_message", messageId=first["messageId"], emoji="🎉", remove=True)
    await chat.until(lambda: not said.reactions)
    assert (await team.use("react_to_message", messageId="m1", emoji="🎉🎉"))["error"] == "INVALID"


async def test_a_reaction_shows_or_is_refused(team, chat):
    shed = chat.add_channel("shed")
    await team.start(home=[team.id(team.garden), team.id(shed)])
    said = await team.say("We finished the fence")
    await team.post("Re: We finished")

    async def react(emoji, place=None):
        return await team.use("react_to_message", place, messageId="m1", emoji=emoji)

    assert (await react("👍", shed))["error"] == "NOT_FOUND"  # There, its ID is a guess.
    assert (await react(":party-parrot:"))["error"] == "NOT_FOUND"
    assert (await react(":thumbs_up:"))["added"] == "👍"
    await chat.until(lambda: said.reactions == {("👍", chat.bot_id)})
    await chat.react(team.bob, said, ":party-parrot:")
    await team.stored(lambda tx: feedback(team, tx))
    assert (await react(":party-parrot:"))["added"] == ":party-parrot:"


async def test_the_agent_finds_a_sibling_thread_and_nothing_private(team, chat):
    shed, dm = chat.add_channel("shed"), chat.dm(team.ada)
    team.add_agent("fern", shed)
    await team.start()
    # Roost hears both roots. One that it had to fetch would be found as next to a match.
    a, b = [await chat.thread(await team.say(f"{chat.mention(team.bob)} A topic")) for _ in "ab"]
    decision = await team.say("Décidé: we plant plum trees", a)
    await team.post("plum", a)
    await team.ask("Code word: plum", dm)
    await team.ask("Fern likes plum jam", shed)

    found = await team.use("read_conversations", b, query="PLUM")
    assert [each["text"][-10:] for each in found["messages"]] == ["plum trees"] * 2
    [adas] = [each for each in found["messages"] if each["author"] == "Ada"]
    assert adas["link"].partition("?")[0] == chat.link(decision).partition("?")[0]
    assert "plum trees" in (await team.slash("/roost search decide")).text

    private = (await team.use("read_conversations", dm, query="plum"))["messages"]
    assert sum("plum" in each["text"] for each in private) == 4
    [secret] = [each for each in private if each["text"] == "Code word: plum"]
    for result in (
        await team.use("read_conversations", conversationId=secret["conversationId"]),
        await team.use("react_to_message", messageId=secret["messageId"], emoji="👀"),
    ):
        assert result["error"] == "NOT_FOUND"
    assert "Code word" not in (await team.ask("!search plum")).text
    typed = (await team.ask("!search trees", dm)).text
    assert "plum" in typed


@on_discord
async def test_a_private_thread_reads_home_and_stays_out_of_it(team, chat):
    await team.start()
    private = await chat.private_thread(team.garden, [team.ada, chat.bot_id])
    await team.ask("We chose medlars")
    await team.ask("Code word: plum", private)
    assert (await team.use("read_conversations", private, query="medlars"))["messages"]
    assert (await team.use("read_conversations", query="plum"))["messages"] == []
    assert "plum" not in (await team.slash("/roost threads", by=team.bob)).text


@on_slack
async def test_reading_pages_both_ways_and_wrong_arguments_can_be_corrected(team, model):
    await team.start()
    await team.ask("padding " * 400 + "the quince is here " + "padding " * 400 + "\nend")
    await team.ask("second")
    first = await team.use("read_conversations", limit=2)
    assert "not all" in first
    [second] = lines_in(await team.use("read_conversations", limit=1, after=lines_in(first)[-1].id))
    assert second.text == "second"
    back = await team.use("read_conversations", newest=True, before=second.id)
    assert lines_in(back) == lines_in(first)

    [centred, *_] = (await team.use("read_conversations", query="quince"))["messages"]
    assert len(centred["text"]) == 1_500
    assert "the quince is here" in centred["text"]

    wrong = await team.use("read_conversations", limit=500, colour="red")
    assert wrong["error"] == "INVALID_ARGUMENTS"
    assert "limit" in wrong["message"]
    assert "colour" in wrong["message"]


async def test_threads_status_and_help(team, chat, model):
    await team.start()
    thread = await team.new_thread(text="Compost")
    await team.ask("How hot?", thread)
    await team.busy(thread)
    listed = (await team.slash("/roost threads")).text
    assert "Compost" in listed
    assert "running" in listed
    status = (await team.slash("/roost status")).text
    assert "all well" in status
    assert "Busy with" in status
    await team.told(await team.slash("/roost help"), "/roost search")
    for syntax in ('"', "NEAR(a b) OR *", "words: -x", "'; DROP TABLE message; --"):
        assert "No message" in (await team.slash(f"/roost search {syntax}")).text


@on_slack
async def test_an_unknown_subcommand_shows_help_and_an_unknown_word_is_a_message(team, model):
    await team.start()
    assert "Did you mean `status`?" in (await team.slash("/roost staus")).text
    assert "/roost search TEXT" in (await team.slash("/roost search")).text
    assert (await team.ask("!important: water it")).text == "Re: !important: water it"
    assert "all well" in (await team.ask("  !STATUS ")).text
    assert "Send it alone" in (await team.ask("!new idea: a pond")).text
    model.on("Guess", Call("roost_make_tea"), "No tea.")
    assert "No tea." in (await team.ask("Guess")).text
    assert "water it" in model.requests[-1].text


async def test_a_search_shows_later_word_on_a_hit_and_marks_mere_neighbours(team, chat, model):
    await team.start(respond_to="mentions")
    lines = ["Decided: the Pro plan costs $49", *(f"Chatter {n}" for n in range(6))]
    for text in (*lines, "Scrap that, we stay at 39", "Lunch?"):
        await heard(team, text, team.garden)
    ask = Call("read_conversations", query="Pro plan price")
    [found] = await have_it(team, ask, opening=f"{chat.mention(chat.bot_id)} ")
    first, *others = found["messages"]
    assert "$49" in first["text"] and "nearby" not in first
    assert [each.partition(": ")[2] for each in first["later"]] == ["Scrap that, we stay at 39"]
    assert others and all(each["nearby"] for each in others)
