"""A first turn gets its whole thread, and the messages that it links."""

import re

from bot.runs.prompt import ONLY_THE_LATEST, PARTIAL_THREAD, UNAVAILABLE_LINK
from tests.features.history.steps import imported
from tests.harness.team import on_slack


async def old_thread(team, replies, padding=""):
    """A thread from 90 days ago, under a message with a file."""
    team.clock.advance(days=-90)
    root = await team.say("Which fence?", files={"sizes.txt": b"Nine metres"})
    thread = await team.chat.thread(root)
    for number in range(1, replies + 1):
        await team.say(f"Reply {number}.{padding}", thread, team.bob)
    team.clock.advance(days=90)
    return thread


async def test_a_mention_at_the_end_of_an_old_thread_gets_all_of_it(team, chat, model):
    thread = await old_thread(team, 80)
    await team.start(respond_to="mentions", history="30d")
    await team.ask(f"{chat.mention(chat.bot_id)} Catch me up", thread)
    [request] = model.requests
    assert re.findall(r"> Reply (\d+)\.", request.prompt) == [str(n) for n in range(1, 81)]
    assert request.prompt.count(" · Bob · ") == 80
    assert "Which fence?" in request.prompt
    assert "Nine metres" in request.prompt
    assert "left out" not in request.prompt
    assert PARTIAL_THREAD not in request.prompt

    await team.ask("And then?", thread)
    assert "Reply" not in model.requests[-1].prompt
    assert len(team.texts()) == 2


@on_slack
async def test_a_thread_over_the_budget_gives_its_ends_and_how_to_read_the_rest(team, model):
    thread = await old_thread(team, 80, " Posts and rails." * 6)
    await team.start(context_budget=4_000)
    await team.ask("Catch me up", thread)
    prompt = model.requests[0].prompt
    shown = [int(number) for number in re.findall(r"> Reply (\d+)\.", prompt)]
    assert shown == sorted(shown)
    assert (shown[0], shown[-1]) == (1, 80)
    told = r"(\d+) replies are left out here.*conversationId (\S+) and after (m\d+)"
    left_out, conversation, after = re.search(told, prompt).groups()
    assert int(left_out) == 80 - len(shown) > 0

    await team.restart(context_budget=48_000)
    rest = await team.use("read_conversations", thread, conversationId=conversation, after=after)
    first_missing = min(set(range(1, 81)) - set(shown))
    assert re.search(r": Reply (\d+)\.", rest)[1] == str(first_missing)


@on_slack
async def test_a_first_turn_in_a_channel_is_told_that_it_has_only_the_latest(team, model, clock):
    clock.advance(days=-2)
    for number in range(13):
        await team.say(f"Bed {number} is weeded")
    clock.advance(days=2)
    await team.start(history="30d")
    await imported(team)
    await team.ask("Summarise this week")
    assert "Bed 0 " not in model.requests[0].prompt
    assert ONLY_THE_LATEST in model.requests[0].prompt


@on_slack
async def test_the_model_is_told_when_a_thread_cannot_be_fetched(team, chat, model):
    thread = await old_thread(team, 3)
    await team.start()
    chat.fail("history", "denied", place=thread, times=9)
    await team.ask("Catch me up", thread)
    assert PARTIAL_THREAD in model.requests[0].prompt


async def test_a_linked_message_is_fetched_only_from_where_the_run_may_read(
    team, chat, model, clock
):
    board = chat.add_channel("board", private=True)
    clock.advance(days=-90)
    thread = await chat.thread(await team.say("Fences"))
    readable = await team.say("Cedar lasts longest", thread, team.bob)
    deleted = await team.say("Never mind")
    secret = await team.say("Salaries are up", board)
    await chat.delete(deleted)
    clock.advance(days=90)
    await team.start(guest=[team.id(board)])

    await team.ask(f"Is this true? {chat.link(readable)}", await team.new_thread())
    assert re.search(r"Linked or replied to:\n.* Bob .*\n> Cedar", model.requests[-1].prompt)
    assert UNAVAILABLE_LINK not in model.requests[-1].prompt
    for message in (secret, deleted):
        await team.ask(f"And this? {chat.link(message)}")
        assert UNAVAILABLE_LINK in model.requests[-1].prompt
        assert "Salaries" not in model.requests[-1].text
