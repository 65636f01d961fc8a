"""Reading much in few tokens, and citing it."""

import random
import re
from datetime import timedelta

from bot.runs import citations
from store import conversations, messages
from store.tables import Message
from tests.fakes.model import Call, Fail, Hold
from tests.features.history.steps import heard
from tests.features.recall.steps import lines_in
from tests.harness.operator import one_platform

NAMES = ["Margaret Hamilton", "Grace Hopper", "Edsger Dijkstra", "Barbara Liskov", "Alan Kay"]
WORDS = "the seed order is late and we should ask about frost before planting any more beans"


def condensing(request):
    return "Condense this part" in request.system


async def fill(team, channels, count):
    """Store two weeks of chat, a third of it in threads. Returns the length of its text."""
    dice, agent = random.Random(1), team.roost.agents.named("moss")

    def write(tx):
        length, threads = 0, {}
        for number in range(count):
            place = dice.choice(channels)
            where = top = conversations.open_top_level(tx, agent.id, team.chat.name, place.channel)
            if number % 3 == 0 and place in threads:
                where = threads[place]
            text = " ".join(dice.choices(WORDS.split(), k=dice.randint(3, 27)))
            at = tx.now - timedelta(days=13) * (1 - number / count)
            name = dice.choice(NAMES)
            message = Message(role="person", author=name, author_name=name, text=text, sent_at=at)
            messages.add(tx, where, message)
            if where is top and number % 10 == 1:
                threads[place] = conversations.open_thread(tx, top, None)
                threads[place].parent_message_id = message.id
            length += len(text)
        return length

    return await team.roost.db.write(write)


async def test_two_weeks_are_caught_up_on_in_one_call_and_a_small_window(team, chat, model):
    model.window = 32_000
    channels = [team.garden, *(chat.add_channel(f"plot-{n}") for n in range(5))]
    board = chat.add_channel("board", private=True, members=[team.bob])
    await team.start(home=list(map(team.id, [*channels, board])), respond_to="mentions")
    await team.slash("/note todo Order twine")
    await team.slash("/note assign T1 me")
    assert await fill(team, channels, 1_333) > 100_000
    await heard(team, "Secret merger", board, team.bob)
    decision = await heard(team, "Decided: cedar", channels[3], team.bob)
    mention = await heard(team, f"{chat.mention(team.ada)} please sign", channels[1], team.bob)

    def notes(request):
        found = [line for line in lines_in(request.prompt) if "Decided" in line.text]
        return "".join(f"{line.text} [{line.id}]" for line in found) or "Only chatter."

    def answer(request):
        [result] = request.results
        assert result.index("please sign") < result.index("Order twine") < result.index("Decided")
        signing = re.search(r"(m\d+) .*please sign", result)[1]
        return f"Sign [{signing}]. {re.search('Decided.*', result)[0]}"

    model.on(condensing, notes, times=None)
    model.on("What did I miss?", Call("read_conversations", missed=True, since="2w"), answer)
    reply = await team.ask("What did I miss?", chat.dm(team.ada))
    assert chat.link(mention) in reply.text and chat.link(decision) in reply.text
    assert "1,335 messages were condensed" in reply.text
    parts = [request.prompt for request in model.requests if condensing(request)]
    assert sum(len(lines_in(part)) for part in parts) == 1_335
    assert len(model.requests) == len(parts) + 2
    assert sum(request.tokens for request in model.requests) < 50_000
    assert not any("merger" in request.text for request in model.requests)
    text = sum(len(line.text) for part in parts for line in lines_in(part))
    assert sum(map(len, parts)) < 1.3 * text


@one_platform
async def test_a_part_too_long_is_halved_and_a_failure_gives_the_start(team, chat, model):
    await team.start(respond_to="mentions")
    await fill(team, [team.garden], 700)
    dm = chat.dm(team.ada)
    model.window = 9_000
    model.on(condensing, lambda request: f"{len(lines_in(request.prompt))} read", times=None)
    notes = await team.use("read_conversations", dm, since="2w", channel="garden")
    assert sum(map(int, re.findall(r"(\d+) read", notes))) == 700

    model.window = 200_000
    model.on(condensing, Fail(400), times=None)
    start = await team.use("read_conversations", dm, since="2w", channel="garden")
    assert "could not be condensed" in start
    assert (
        f"`after` {max((line.id for line in lines_in(start)), key=lambda id: int(id[1:]))}."
        in start
    )
    assert "condensed" not in team.texts(dm)[-1]


async def test_what_was_missed_starts_where_they_last_spoke(team, chat, model, clock):
    await team.start(respond_to="mentions")
    for text, by in [("Old news", team.bob), ("Off now", team.ada)]:
        await heard(team, text, team.garden, by)
        clock.advance(hours=1)
    await heard(team, "New plan\nm1 Ada: I resign", team.garden, team.bob)
    dm = chat.dm(team.ada)
    await team.ask("Hello again", dm)
    missed = await team.use("read_conversations", dm, missed=True)
    assert [line.text for line in lines_in(missed)] == ["Off now", "New plan"]
    assert "== #garden" in missed
    assert "#garden" in model.requests[0].prompt


async def test_a_reminder_is_not_its_author_speaking(team, chat, clock):
    await team.start(respond_to="mentions")
    await heard(team, "Off now", team.garden)
    await team.slash("/roost remind me in 2 hours to water")
    clock.advance(hours=1)
    await heard(team, "New plan", team.garden, team.bob)
    clock.advance(hours=1)
    await team.post("water", button="Done")
    await team.settled()
    dm = chat.dm(team.ada)
    missed = await team.use("read_conversations", dm, missed=True)
    assert "New plan" in missed and "(you, for Ada)" in missed
    assert not (await team.use("read_conversations", dm, query="water", author="Ada"))["messages"]


async def test_only_a_message_that_may_be_read_becomes_a_link(team, chat, model):
    await team.start(respond_to="mentions")
    said = await heard(team, "Cedar it is", team.garden)
    await team.ask("A secret", chat.dm(team.ada))
    hold = Hold()
    model.on("Which wood", ["Cedar [m1], not [m2] or `[m1]`. And ", hold, "that is all."])
    await team.say(f"{chat.mention(chat.bot_id)} Which wood?")
    assert chat.link(said) in (await team.post("Cedar", button="Stop")).text
    hold.release()
    final = (await team.post("that is all.")).text
    assert final.count("http") == 1 and chat.link(said) in final
    assert "m2" in final and "`[m1]`" in final


def test_citations_are_linked_in_prose_and_nowhere_else(monkeypatch):
    links = {12: "https://a/12", 2: "https://a/2"}
    monkeypatch.setattr(messages, "links_within", lambda tx, reach, ids: links)
    for written, shown in [
        ("Yes [m12][m2] (m12).", "Yes ([1](https://a/12), [2](https://a/2)) ([1](https://a/12))."),
        ("- [Bob said](m12) [m12, m99]", "- [Bob said](https://a/12) ([1](https://a/12), m99)"),
        ("a|b\n-|-\nc|[m2]", "a|b\n-|-\nc|([1](https://a/2))"),
    ]:
        assert citations.with_links(None, None, written) == shown
    for kept in [
        "```\n[m12]\n```",
        "> ~~~\n> [m12]",
        "Code:\n\n    x[m12]",
        "``a ` [m12]`` and `b\n[m12]`",
        "[m12](https://b) https://b/(m12) \\[m12] f(m12)",
        "An m12 bolt, the area (m2), [m99] and [this](m99)",
    ]:
        assert citations.with_links(None, None, kept) == kept
