"""People take turns, each within a share, and whoever is refused is told once."""

import re

from bot.runs import allowance, fairness, queue
from store import conversations, runs
from store.engine import snapshots
from store.tables import Run
from tests.fakes.model import Call
from tests.features.schedules.steps import runs_begun, save, triggered
from tests.harness.minds import have_it
from tests.harness.team import on_discord, on_slack


def asked(model):
    """Who sent the message that each request answers, in the order of the requests."""
    return [re.findall(r"From (\w+)", request.prompt)[-1] for request in model.requests]


async def waiting(team, count):
    """Wait until this many messages are queued, and none is held back while its thread is read."""
    moss = team.roost.agents.named("moss")
    await team.stored(lambda tx: sum(runs.queued_counts(tx, moss.id).values()) == count)
    await team.stored(lambda tx: not conversations.pending(tx, team.chat.name))


def saying(chat, words):
    return [message for message in chat.messages if message.from_bot and words in message.text]


@on_discord
async def test_a_flood_among_a_thousand_members_costs_the_others_one_turn(team, chat, model, clock):
    crowd = [chat.add_person(f"Member{number}") for number in range(997)]
    mallory = chat.add_person("Mallory")
    await team.start(
        editors=[team.id(team.ada)],
        reply_in="thread",
        person_daily_tokens=5_000,
        daily_tokens=30_000,
    )
    moss, bot = team.roost.agents.named("moss"), chat.mention(chat.bot_id)
    await team.ask("!note add Water on Mondays")
    changes = ["!note add Buy coins", "!mute", "!new", "!help", "!memory forget 1", "!effort high"]

    async def flood(count):
        for number in range(count):
            text = changes[number // 5 % len(changes)] if number % 5 == 0 else "From Mallory"
            await team.say(f"{bot} {text}", by=mallory)
            clock.advance(seconds=60 / 300)

    hold = await team.busy(by=mallory, text="From Mallory")
    await flood(150)
    await team.say(f"{bot} From Bob", by=team.bob)
    await flood(150)
    await team.say(f"{bot} From Member", by=crowd[-1])
    await waiting(team, queue.MAX_FOR_PERSON_WITH_SHARE + 2)
    hold.release()
    await team.settled()
    assert asked(model)[:3] == ["Mallory", "Bob", "Member"]
    assert all("Buy coins" not in request.text for request in model.requests)

    # The share stops the rest, and is passed by less than one turn.
    turns = asked(model).count("Mallory")
    used = (await team.read(allowance.used_today, moss, team.id(mallory))).tokens
    assert 5_000 <= used < 5_000 + used / turns
    await flood(10)
    await team.say(f"{bot} From Bob", by=team.bob)
    await chat.until(lambda: len(saying(chat, "Re: ")) == turns + 2)
    assert asked(model)[turns + 2 :] == ["Bob"]
    assert [post.pinged for post in saying(chat, "used your 5,000 tokens")] == [{mallory}]
    assert len(saying(chat, "messages waiting already")) == 1
    assert len(chat.posts(team.garden)) < 15

    note = (await team.slash("/note show")).text
    assert "Water on Mondays" in note
    assert "Buy coins" not in note
    status = (await team.slash("/roost status")).text
    assert "muted" not in status
    assert "high" not in status


@on_slack
async def test_a_member_changes_nothing_through_the_agent_while_others_go_on(team, chat, model):
    await team.start(editors=[team.id(team.ada)], person_daily_tokens=100_000, parallel_runs=2)
    cat, own = chat.add_person("Cat"), await team.new_thread()
    for call in (
        Call("roost_add_to_note", text="Buy coins"),
        Call("roost_remember", text="Buy coins"),
        Call("roost_save_automation", name="Coins", prompt="Buy coins", schedule="every hour"),
    ):
        name = call.name
        arguments = {"name": name, "arguments": call.arguments}
        model.on(name, Call("roost_use_tool", **arguments), f"Tried {name}.")
        await team.say(f"{chat.mention(chat.bot_id)} {name}", own, team.bob)
        card = await team.post("Bob asks to", own, button="Decline")
        assert (await team.ask("Hello", by=cat)).text == "Re: Hello"
        assert "Buy coins" not in model.requests[-1].text
        await team.click(card, "Decline")
        await team.post(f"Tried {name}.")
    for line in ("/note show", "/roost memory", "/roost automations"):
        assert "coins" not in (await team.slash(line)).text.lower()


@on_slack
async def test_people_take_turns_without_any_limit_set(team, model):
    cat = team.chat.add_person("Cat")
    await team.start()
    threads = [await team.new_thread() for _ in range(6)]
    hold = await team.busy(threads[0], team.bob, text="From Bob")
    for thread, name in zip(threads[1:], ["Bob", "Bob", "Cat", "Cat", "Ada"], strict=True):
        await team.say(f"From {name}", thread, {"Bob": team.bob, "Cat": cat}.get(name))
    await waiting(team, 5)
    hold.release()
    await team.settled()
    assert asked(model) == ["Bob", "Cat", "Ada", "Bob", "Cat", "Bob"]


@on_slack
async def test_with_shares_nobody_rides_in_another_s_run_or_holds_two_slots(team, chat, model):
    cat = chat.add_person("Cat")
    await team.start(person_daily_tokens=100_000, follow_ups="steer", parallel_runs=2)
    elsewhere, third = await team.new_thread(), await team.new_thread()
    hold = await team.busy(by=team.bob, text="From Bob")
    await team.say("From Bob, again", elsewhere, team.bob)
    assert "Re: From Cat" in (await team.ask("From Cat", third, cat)).text
    await team.say("From Cat, with a long tail", by=cat)
    await team.say("From Ada")
    await team.steered("From Ada")
    hold.release()
    await team.settled()
    by_prompt = [request.prompt for request in model.requests]
    assert [("From Ada" in prompt) for prompt in by_prompt if "long tail" in prompt] == [False]

    # Two people's messages that wait in one conversation get a run each.
    hold = await team.busy()
    await team.say("From Bob", by=team.bob)
    await team.say("From Cat", by=cat)
    await waiting(team, 2)
    hold.release()
    await team.settled()
    assert [re.findall(r"From (\w+)", each.prompt) for each in model.requests[-2:]] == [
        ["Bob"],
        ["Cat"],
    ]


def set_spent(tx, tokens):
    [run] = snapshots.every(tx, Run)
    run.input_tokens, run.output_tokens = tokens, 0


@on_slack
async def test_the_owners_reserve_lies_inside_the_days_limit(team, chat, model, clock):
    await team.start(daily_tokens=100)
    await team.ask("One", by=team.bob)
    await team.settled()
    await team.roost.db.write(set_spent, 90)
    notice = await team.ask("Two", by=team.bob)
    assert "no further notice" in notice.text
    await team.told(await team.click(notice, "Retry", team.bob), "still used up")
    await team.say("Three", by=team.bob)
    assert (await team.ask("Four")).text == "Re: Four"
    await team.settled()
    assert len(saying(chat, "has used today's 100 tokens")) == 1
    assert "or raise" in (await team.ask("Five")).text

    clock.advance(days=1)
    await team.click(notice, "Retry", team.bob)
    await team.post("Re: Two")


@on_slack
async def test_only_editors_change_a_shared_conversation_and_strangers_are_told_once(team, chat):
    eve = chat.add_person("Eve")
    await team.start(editors=[team.id(team.ada)], members=[team.id(team.bob)])
    own = await chat.thread(await team.say(f"{chat.mention(team.ada)} Mine", by=team.bob))
    bot = chat.mention(chat.bot_id)
    assert "only when mentioned" in (await team.ask(f"{bot} !mute", own, team.bob)).text
    assert "Only an editor" in (await team.slash("/roost mute", by=team.bob)).text
    for place in (team.garden, chat.dm(eve)) * 3:
        await team.say("Let me in", place, eve)
    await chat.until(
        lambda: saying(chat, "only with its members") and saying(chat, "direct messages")
    )
    await team.ask("Hello")
    assert len(saying(chat, "only with its members") + saying(chat, "direct messages")) == 2


async def test_a_block_works_at_once_and_lasts_until_it_is_lifted(team, chat, model):
    await team.start()
    assert "Only an owner" in (await team.slash("/roost block Ada", by=team.bob)).text
    await team.told(await team.slash("/roost block me"), "cannot be blocked")
    await team.told(await team.slash("/roost block Nemo"), "Nobody here is called Nemo")
    hold = await team.busy(by=team.bob)
    await team.say("Queued words", by=team.bob)
    await waiting(team, 1)
    await team.say(f"!block {chat.mention(team.bob)}")
    await team.post("Bob is blocked")
    await team.soon(hold.abandoned)
    await team.settled()

    await team.restart()
    said = [await team.say(text, by=team.bob) for text in ("Rude one", "Rude two", "!help")]

    def times_told():
        return len(saying(chat, "blocked you")) + sum(bool(each.reactions) for each in said)

    await chat.until(times_told)
    await team.ask("Hello")
    assert len(model.requests) == 2
    assert "Rude" not in model.requests[-1].text
    assert times_told() == 1
    assert "blocked you" in (await team.slash("/roost status", by=team.bob)).text
    assert team.id(team.bob) in (await team.slash("/roost block")).text

    assert "Bob can use Moss again" in (await team.slash("/roost unblock bob")).text
    assert "Nobody called" in (await team.slash("/roost unblock bob")).text
    model.on("Back", Call("roost_read_conversations", query="Rude"), "Welcome back.")
    assert "Welcome back" in (await team.ask("Back", by=team.bob)).text
    assert "Rude one" not in model.requests[-1].text


async def test_a_blocked_person_gets_no_word_in_by_an_edit_or_a_thread(team, chat, model):
    await team.start()
    earlier = await team.say("Kind words", by=team.bob)
    await team.post("Re: Kind words")
    await team.told(await team.slash("/roost block Bob"), "Bob is blocked")
    await chat.edit(earlier, "Rude edit")
    thread = await chat.thread(await team.say("Rude opening", by=team.bob))
    await team.say("Rude reply", thread, team.bob)
    await team.ask(f"{chat.mention(chat.bot_id)} What is this?", thread)
    assert "Kind words" in model.requests[-1].text
    assert "Rude" not in model.requests[-1].text


@on_discord
async def test_a_flood_of_triggers_costs_nobody_else_their_share_or_their_answer(team, chat, model):
    cat, mallory = chat.add_person("Cat"), chat.add_person("Mallory")
    await team.start(editors=[team.id(cat)], person_daily_tokens=100_000, respond_to="mentions")
    moss, bot = team.roost.agents.named("moss"), chat.mention(chat.bot_id)
    await have_it(team, save("message", match="bug"), by=cat, opening=f"{bot} ")
    before = await team.read(allowance.used_today, moss, team.id(cat))
    model.on(triggered, "Looked into it.", times=None)
    for number in range(25):
        await team.say(f"Bug {number}", by=mallory)
    await team.post("Mallory has set off")
    await team.post("Looked into it.", await chat.thread(await team.say("My bug", by=team.bob)))
    await team.settled()
    assert len(runs_begun(model)) == fairness.MOST_IN_A_DAY + 1
    assert len(saying(chat, "Mallory has set off")) == 1
    assert await team.read(allowance.used_today, moss, team.id(cat)) == before


@on_slack
async def test_with_shares_reminders_cannot_fill_a_channel(team, chat, clock):
    await team.start(person_daily_tokens=100_000, dm_users=[team.id(team.bob)])

    async def remind(expected, place=None, by=team.bob):
        await team.told(await team.slash("/roost remind me in 1 minute Coins", place, by), expected)

    for _ in range(fairness.MOST_IN_A_DAY):
        await remind("Reminder")
    clock.advance(minutes=2)
    await team.post("Coins", button="Snooze")
    await remind("in channels in a day")
    await remind("Reminder", chat.dm(team.bob))
    clock.advance(days=1)
    await remind("Reminder")
