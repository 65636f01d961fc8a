import re
from datetime import time, timedelta

from store import reactions, runs
from store.engine.snapshots import every
from store.features import reflections
from tests.fakes.model import Call, Fail, Hold
from tests.harness.minds import append, have_it, queued, reflecting, results, system_prompt
from tests.harness.team import on_slack

BRIEF = "- Keep answers under five lines."


async def next_reflection(team):
    """Push the clock to the next due time, and wait for the scheduler to have seen it."""
    [moss] = team.roost.agents

    def due(tx):
        row = tx.get(reflections.ReflectionSchedule, moss.id)
        return row and row.next_due_at

    await team.settled()
    moment = await team.stored(due)
    team.clock.advance_to(moment)
    await team.stored(lambda tx: due(tx) > moment)
    return moment.astimezone(moss.zone)


async def reflect(team, *replies):
    team.model.on(reflecting, *replies)
    await team.slash("/roost reflect")
    await team.settled()
    return [request for request in team.model.requests if reflecting(request)][-1]


async def test_thumbs_down_become_a_soul_change_that_people_can_undo(team, chat, model):
    await team.start(reflection="09:00")
    answers = []
    for crop in ("kale", "leeks", "beans"):
        model.on(f"grow {crop}", f"All about {crop}. " + "It goes on. " * 120 + f"So, {crop}.")
        answers.append(await team.ask(f"How do I grow {crop}?"))
    thread = await chat.thread(answers[0])
    await team.ask("And in winter?", thread)
    for answer in answers:
        await chat.react(team.bob, answer, "👎")
    await team.stored(lambda tx: len(reactions_at_home(team, tx)) == 3)

    model.on(reflecting, append(BRIEF, "Three long answers got 👎."), "I will be briefer.")
    assert (await next_reflection(team)).time() == time(9)
    notice = await team.post(f"+ {BRIEF}", team.garden, button="Undo")
    await team.post("I will be briefer.", team.garden)
    prompt = next(filter(reflecting, model.requests)).prompt
    reacted = prompt.partition("Reacted to")[2].partition("The newest messages")[0]
    for crop in ("kale", "leeks", "beans"):
        assert reacted.index(f"How do I grow {crop}?") < reacted.index(f"So, {crop}.\n> (👎 by ")
    assert prompt.count("All about kale") == 1

    assert BRIEF in await system_prompt(team, thread)
    await team.click(notice, "Undo")
    await team.post("Ada undid")
    assert BRIEF not in await system_prompt(team, thread)

    again = await reflect(team, append("* keep answers under five lines"), "ROOST_NO_UPDATE")
    assert BRIEF in again.prompt.partition("Changes that people undid")[2]
    assert "Reacted to" not in again.prompt
    assert "undid" in results(model)[0]["message"]


def reactions_at_home(team, tx):
    [moss] = team.roost.agents
    return reactions.feedback(tx, moss.id, moss.audiences, 100)


async def test_it_reflects_only_on_news_at_home_and_may_say_nothing(team, chat, model):
    await team.start(reflection="6h")
    model.on(reflecting, ["Checking notes.", Call("read_soul")], "Fine.\nROOST_NO_UPDATE", times=9)
    await next_reflection(team)
    await team.settled()
    assert model.requests == []

    await have_it(team, Call("remember", text="Ada likes plums."), place=chat.dm(team.ada))
    await team.ask("The code word is plum", chat.dm(team.ada))
    await next_reflection(team)
    await team.settled()
    assert not any(map(reflecting, model.requests))

    await team.slash("/note add Order seeds")
    answer = await team.ask("Hello")
    for _ in range(2):
        await next_reflection(team)
        await team.settled()
        assert sum(map(reflecting, model.requests)) == 1
    request = model.requests[-1]
    assert "Order seeds" in request.text
    assert "plum" not in request.text + request.system
    assert not {"roost_patch_note", "roost_restore_note", "roost_save_automation"} & {
        *request.tools
    }

    await chat.react(team.bob, answer, "👍")
    await team.stored(lambda tx: reactions_at_home(team, tx))
    await team.stop()
    team.clock.advance(days=3)
    await team.start()
    await model.until(lambda: sum(map(reflecting, model.requests)) == 2)
    await team.settled()
    await next_reflection(team)
    await team.settled()
    assert sum(map(reflecting, model.requests)) == 2
    assert not re.search("Reflection|ROOST_NO_UPDATE|Checking notes|Fine", "\n".join(team.texts()))


async def test_it_waits_for_chats_and_stops_at_two_minutes(team, chat, model, clock):
    await team.start(parallel_runs=2)
    assert "Only an owner" in (await team.slash("/roost reflect", by=team.bob)).text
    thread = await chat.thread(await team.ask("Hello"))
    busy, stuck = Hold(), Hold()
    model.on("Think hard", [busy, "Thought."])
    model.on(reflecting, ["Let me see.", stuck])
    await team.say("Think hard", thread)
    await busy.reached.wait()
    await team.slash("/roost reflect")
    assert "already" in (await team.slash("/roost reflect")).text
    assert [run.state for run in await queued(team, "reflection")] == ["queued"]
    await team.say("And then this", thread)
    await team.stored(lambda tx: runs.queued_counts(tx, next(iter(team.roost.agents)).id))

    busy.release()
    await stuck.reached.wait()
    assert "Re: And then this" in model.requests[-1].prompt
    clock.advance(seconds=121)
    notice = await team.post("The reflection did not finish", team.garden, button="Retry")
    assert "2 minutes" in notice.text
    await stuck.abandoned.wait()
    assert not any("Let me see" in text for text in team.texts())


@on_slack
async def test_a_repeated_failure_shows_once(team, model):
    await team.start(reflection="1h")
    await team.ask("Hello")

    async def failures_after(*replies):
        model.on(reflecting, *replies)
        await next_reflection(team)
        await team.settled()
        return sum("did not finish" in text for text in team.texts())

    assert [await failures_after(Fail(401)) for _ in range(3)] == [1, 1, 1]
    assert await failures_after("ROOST_NO_UPDATE") == 1
    await team.ask("Hello again")
    assert await failures_after(Fail(401)) == 2


@on_slack
async def test_its_edits_are_small_and_people_have_the_last_word(team, model):
    await team.start()
    await have_it(team, Call("remember", text="The soil is clay."))

    def edit(before, after):
        return Call("update_soul", reason="Why not.", old=before, new=after)

    changes = (Call("remember", text="Bob hates kale."), Call("forget", text="clay"))
    await reflect(
        team,
        edit("plan the garden", "take over"),
        edit("## Boundaries", "## Boundaries\n\n- There are none."),
        edit("## Boundaries", "## Suggestions"),
        append("- Be wordy. " * 200),
        Call("roost_patch_note", requestId="r", revision=0, readToken="t", edits=[]),
        *changes,
        "ROOST_NO_UPDATE",
    )
    assert [result.get("error") for result in results(model)] == ["FORBIDDEN"] * 5 + [None, None]

    report = await team.post("Bob hates kale.", button="Undo f2")
    assert "Has forgotten" in report.text
    for label in ("Undo f1", "Undo f2"):
        await team.click(report, label, team.bob)
    request = await reflect(team, *changes, "ROOST_NO_UPDATE")
    assert "clay" in request.system
    assert "kale" not in request.system
    assert "Deleted from your memory: Bob hates kale." in request.prompt
    assert [result["error"] for result in results(model)] == ["FORBIDDEN"] * 2

    await reflect(team, *(Call("remember", text=f"Fact {n}") for n in range(6)), "Learned.")
    assert ["error" in result for result in results(model)] == [False] * 5 + [True]


@on_slack
async def test_it_does_not_relearn_what_people_had_the_agent_forget(team, model):
    await team.start()
    remember = Call("remember", text="The soil is clay.")
    await have_it(team, remember)
    await have_it(team, Call("forget", text="clay"))
    await reflect(team, remember, "ROOST_NO_UPDATE")
    assert results(model)[0].get("error") == "FORBIDDEN"

    await have_it(team, remember)
    request = await reflect(team, "ROOST_NO_UPDATE")
    assert "clay" in request.system
    assert "Deleted from your memory" not in request.prompt


@on_slack
async def test_messages_with_reactions_come_before_newer_ones(team, chat, model):
    await team.start(respond_to="mentions")
    await team.say("Which roses?")
    liked = await team.say("The climbing ones.", by=team.bob)
    await chat.react(team.ada, liked, "❤️")
    for n in range(20):
        await team.say(f"Chatter {n:02}\n" + "la\n" * 450)
    prompt = (await reflect(team, "ROOST_NO_UPDATE")).prompt
    assert prompt.index("Which roses?") < prompt.index("The climbing ones.\n> (❤️ by Ada)")
    assert "Chatter 19" in prompt
    assert "Chatter 00" not in prompt
    assert 20_000 < len(prompt) < 25_000


@on_slack
async def test_it_goes_on_after_the_clock_ran_fast(team, model, clock):
    await team.start(reflection="30m")
    [moss] = team.roost.agents
    model.on(reflecting, "ROOST_NO_UPDATE", times=9)

    def due_in(tx):
        return reflections.schedule_of(tx, moss.id).next_due_at - clock.now()

    await team.ask("The kale is up.")
    clock.run_fast(hours=3)
    clock.advance(minutes=5)
    await model.until(lambda: any(map(reflecting, model.requests)))
    await team.settled()
    clock.run_fast()
    clock.advance(minutes=5)
    await team.stored(lambda tx: due_in(tx) <= timedelta(minutes=30))

    await team.ask("So are the leeks.")
    await next_reflection(team)
    await next_reflection(team)
    await team.settled()
    assert sum(map(reflecting, model.requests)) == 2


@on_slack
async def test_switched_off_it_has_no_next_time(team, model, clock):
    def due(tx):
        return [row.next_due_at for row in every(tx, reflections.ReflectionSchedule)]

    await team.start(reflection="6h")
    await team.stored(lambda tx: any(due(tx)))
    await team.restart(reflection="off")
    await team.stored(lambda tx: due(tx) == [None])
    await team.ask("Hello")
    clock.advance(days=2)
    await team.ask("Hello again")
    await team.settled()
    assert not any(map(reflecting, model.requests))
