import re
from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from store.features import automations
from tests.fakes.model import Call, Fail, Hold
from tests.harness.minds import append, have_it, reflecting
from tests.harness.team import on_discord, on_slack

BERLIN, NEW_YORK = ZoneInfo("Europe/Berlin"), ZoneInfo("America/New_York")


def save(name="Frost watch", schedule="every 1h", prompt="Check for frost.", **more):
    return Call("save_automation", name=name, prompt=prompt, schedule=schedule, **more)


def automated(request):
    return "This is a run of the automation" in request.prompt


def count_runs(model):
    return sum(map(automated, model.requests))


async def stored(team, saved):
    return await team.read(automations.get, saved["id"])


async def fire(team, saved, *, settle=True):
    """Push the clock to the automation's next time, and return that."""
    due = (await stored(team, saved)).next_due_at
    team.clock.advance_to(due)
    await team.stored(lambda tx: automations.get(tx, saved["id"]).next_due_at != due)
    if settle:
        await team.settled()
    return due


async def test_weekdays_at_nine_in_berlin(team, chat, model, clock):
    await team.start(timezone="UTC")
    thread = await chat.thread(await team.ask("Hello"))
    wish = save(schedule="0 9 * * 1-5", timezone="europe/berlin")
    [saved] = await have_it(team, wish, place=thread, by=team.bob)
    confirmation = await team.post(
        "every weekday at 09:00 (Europe/Berlin)", thread, button="Manage"
    )
    now = clock.now().astimezone(BERLIN)
    nines = (now.replace(hour=9, minute=0) + timedelta(days=n) for n in range(7))
    expected = [f"{nine:%F}" for nine in nines if nine > now and nine.weekday() < 5][:3]
    assert re.findall(r"(\d{4}-\d\d-\d\d) 09:00", confirmation.text) == expected

    model.on(automated, ["Looking.", Call("read_soul")], "Frost tonight: cover the beans.", times=9)
    await fire(team, saved)
    result = await team.post("cover the beans", thread)
    assert "Frost watch" in result.text
    assert "Looking" not in result.text
    request = next(filter(automated, model.requests))
    assert "Check for frost." in request.prompt
    assert "Hello" not in request.text
    assert "roost_save_automation" not in request.tools
    assert "It posts in a thread in #garden" in confirmation.text
    await team.ask("With what?", thread)
    assert "cover the beans" in model.requests[-1].prompt

    await team.stop()
    clock.advance(days=5)
    await team.start()
    await team.stored(lambda tx: automations.get(tx, saved["id"]).next_due_at > tx.now)
    await team.settled()
    await team.restart()
    await team.ask("Still there?")
    assert count_runs(model) == 2
    assert sum("cover the beans" in text for text in team.texts(thread)) == 2


async def test_the_form_and_the_buttons(team, chat, model):
    cy = chat.add_person("Cy")
    await team.start()
    listed = await team.slash("/roost automations", by=team.bob)
    form = (await team.click(listed.messages[-1], "New", team.bob)).form
    values = {"name": "Water", "prompt": "Remind us to water.", "schedule": "every 90m"}
    await team.told(await chat.submit(team.bob, form, values | {"timezone": "Mars"}), "time zone")
    form = (await team.slash("/roost automations new", by=team.bob)).form
    await team.told(await chat.submit(team.bob, form, values), "every 1 hour 30 minutes")

    async def opened(by):
        listed = await team.slash("/roost automations", by=by)
        answer = await chat.pick(by, listed.messages[-1], "Open", "Water")
        return (await team.told(answer, "Remind us to water.")).messages[-1]

    await team.told(await team.click(await opened(cy), "Pause", cy), "Only Bob")
    await team.click(await opened(team.bob), "Run now", team.bob)
    await team.post("Re: Remind us to water.")
    await team.settled()
    await team.told(await team.click(await opened(cy), "History", cy), "posted")

    before = (await team.slash("/roost automations")).text
    stale = (await team.slash("/roost automations edit water")).form
    form = (await team.click(await opened(team.bob), "Edit", team.bob)).form
    await team.told(await chat.submit(team.bob, form, {"name": "Watering"}), "Watering")
    await team.told(await chat.submit(team.ada, stale), "changed while you edited")
    assert (await team.slash("/roost automations")).text == before.replace("Water", "Watering")

    assert "Ada paused it" in (await team.ask("!automations pause watering")).text
    team.clock.advance(days=1)
    assert "Next:" in (await team.slash("/roost automations resume Watering")).text
    assert "Remind us" in (await team.slash("/roost automations delete Watering")).text
    team.clock.advance(days=1)
    assert "No automations" in (await team.slash("/roost automations")).text
    await team.ask("Hello")
    assert count_runs(model) == 1


@on_slack
async def test_a_bad_schedule_is_refused_with_its_cause(team):
    await team.start()
    wishes = {
        "not a known time zone": save(timezone="Mars/Olympus"),
        "five fields": save(schedule="0 9 * *"),
        "in the past": save(schedule="2020-01-01 09:00"),
        "under a minute": save(schedule="every 30s"),
        "a name of": save(name=" "),
        "a prompt of": save(prompt="x" * 8_001),
        "no such automation": save(id="nothing"),
    }
    for cause, result in zip(wishes, await have_it(team, *wishes.values()), strict=True):
        assert cause in result["message"]
    _, twin, listed = await have_it(team, save(), save("frost WATCH"), Call("list_automations"))
    assert "exists" in twin["message"]
    assert [each["name"] for each in listed["automations"]] == ["Frost watch"]


async def test_an_automation_keeps_to_its_audience_and_its_author(team, chat, model):
    shed, dm = chat.add_channel("shed"), chat.dm(team.bob)
    await team.start(dm_users=[team.id(team.bob)], guest=[team.id(shed)])
    [shared] = await have_it(team, save(schedule="every 30 days"))
    [private] = await have_it(team, save("Plums", prompt="Count plums."), place=dm, by=team.bob)
    await fire(team, private)
    assert [post.place for post in chat.posts() if "Re: Count plums" in post.text] == [dm]

    listed, gone = await have_it(
        team, Call("list_automations"), Call("delete_automation", id=private["id"])
    )
    assert [each["id"] for each in listed["automations"]] == [shared["id"]]
    assert gone["error"] == "NOT_FOUND"
    assert "Plums" not in (await team.slash("/roost automations")).text
    assert "Frost watch" in (await team.slash("/roost automations", shed)).text
    rewrite = Call("save_automation", id=shared["id"], prompt="Tell all.")
    for where in ({"by": team.bob}, {"place": chat.dm(team.ada)}):
        assert (await have_it(team, rewrite, **where))[0]["error"] == "FORBIDDEN"

    await team.restart(dm_users=[])
    await fire(team, private)
    await team.post("no longer has access", dm)
    assert count_runs(model) == 1


async def test_a_result_that_cannot_be_posted_shows_as_failed_and_its_author_is_told(
    team, chat, model
):
    await team.start()
    [saved] = await have_it(team, save(), by=team.bob)
    model.on(automated, "Frost tonight.")
    chat.fail("send", "gone", place=team.garden)
    await fire(team, saved)
    assert "Frost watch" in (await team.post("delivery failed", chat.dm(team.bob))).text
    assert "delivery failed" in (await team.slash("/roost automations")).text
    await team.say("!automations history frost watch")
    await chat.until(
        lambda: any(b"Frost tonight." in f for p in chat.posts() for f in p.files.values())
    )


async def test_a_run_with_no_finding_posts_nothing(team, model):
    await team.start()
    [saved] = await have_it(team, save(quiet=True))
    shown = team.texts()
    model.on(automated, ["Checking notes.", Call("read_soul")], "All fine.\n\n**ROOST_NO_UPDATE**")
    await fire(team, saved)
    assert "ROOST_NO_UPDATE" in model.requests[-1].text
    assert team.texts() == shown
    assert "nothing to report" in (await team.slash("/roost automations")).text
    await team.ask("Any news?")
    assert "All fine" not in model.requests[-1].text


@on_slack
async def test_five_failures_in_a_row_pause_it(team, model):
    await team.start()
    [saved] = await have_it(team, save(), by=team.bob)
    for reply in [Fail(401), "Fine.", *[Fail(401)] * 5]:
        assert not (await stored(team, saved)).paused
        model.on(automated, reply)
        await fire(team, saved)
    notice = await team.post("failed 5 times in a row", button="Retry")
    assert "Frost watch" in notice.text
    assert notice.pinged == {team.bob}
    assert (await stored(team, saved)).next_due_at is None

    await have_it(team, Call("save_automation", id=saved["id"], paused=False), by=team.bob)
    model.on(automated, Fail(401))
    await fire(team, saved)
    assert not (await stored(team, saved)).paused


@on_slack
async def test_times_that_pass_behind_a_busy_agent_make_one_run(team, model):
    await team.start()
    saved, once = await have_it(team, save(schedule="every 1m"), save("Once", "in 2 minutes"))
    busy = Hold()
    model.on("Think hard", [busy, "Thought."])
    await team.say("Think hard")
    await busy.reached.wait()
    for _ in range(3):
        await fire(team, saved, settle=False)
    busy.release()
    await team.settled()
    assert count_runs(model) == 2
    assert (await stored(team, once)).next_due_at is None


@on_slack
async def test_past_reminders_do_not_use_up_the_room(team, monkeypatch):
    monkeypatch.setattr("bot.features.schedules.automations.MAX_AUTOMATIONS", 2)
    await team.start()
    _, once, early = await have_it(team, save(), save("Once", "in 2 minutes"), save("Early"))
    assert "already 2" in early["message"]
    await fire(team, once)
    *_, listed = await have_it(team, save("Bad", "soon"), save("Late"), Call("list_automations"))
    assert [each["name"] for each in listed["automations"]] == ["Frost watch", "Late"]


@on_slack
@pytest.mark.parametrize(
    ("cron", "change", "expected"),
    [
        ("30 1 * * *", "2037-11-01", ["31 01:30 EDT", "01 01:30 EDT", "02 01:30 EST"]),
        ("30 2 * * *", "2037-03-08", ["07 02:30 EST", "08 03:30 EDT", "09 02:30 EDT"]),
    ],
)
async def test_a_daily_job_fires_once_on_a_day_when_clocks_change(
    team, model, clock, cron, change, expected
):
    clock.advance_to(datetime.fromisoformat(change).replace(tzinfo=UTC) - timedelta(days=1))
    await team.start(timezone="America/New_York")
    [saved] = await have_it(team, save(schedule=cron))
    await team.restart(timezone="Asia/Tokyo")
    fired = [await fire(team, saved) for _ in expected]
    assert [f"{due.astimezone(NEW_YORK):%d %H:%M %Z}" for due in fired] == expected
    assert count_runs(model) == 3
    assert "(America/New_York). Next:" in (await team.slash("/roost automations")).text


@on_slack
async def test_whoever_rewrites_the_prompt_becomes_the_author(team):
    await team.start()
    [saved] = await have_it(team, save(timezone="Tokyo"), by=team.bob)
    renamed, rewritten, read = await have_it(
        team,
        save("Ice watch", "", "", timezone="", id=saved["id"]),
        Call("save_automation", id=saved["id"], prompt="Look for ice. " * 50),
        Call("list_automations", id="ice watch"),
    )
    assert (renamed["author"], rewritten["author"]) == ("Bob", "Ada")
    assert renamed["next"] == saved["next"]
    assert read["prompt"].count("ice") == 50
    assert "Only Ada" in (await team.slash("/roost automations run ice watch", by=team.bob)).text


@on_discord
async def test_a_real_process_catches_up_once_and_then_keeps_time(team, model, clock):
    clock.advance(days=-3)
    await team.start(reflection="6h")
    await have_it(team, save())
    await team.stop()
    clock.advance(days=3)

    model.on('"Frost watch"', "The late result.")
    model.on(reflecting, append("- Mind the frost."), "Frost matters here.")
    await team.start_process()
    await team.post("The late result.")
    await team.post("+ - Mind the frost.", button="Undo")
    await team.post("Frost matters here.")

    def save_for_soon(request):
        return save("Soon", f"{clock.now() + timedelta(seconds=5):%FT%TZ}")

    model.on("Remind us", save_for_soon, "Set.")
    model.on('"Soon"', "The punctual result.")
    await team.say("Remind us in a moment")
    await team.post("The punctual result.")
    await team.stop()
    assert (count_runs(model), sum(map(reflecting, model.requests))) == (2, 1)


@on_slack
async def test_a_clock_that_ran_fast_neither_stops_nor_doubles_them(team, model, clock):
    await team.start(timezone="UTC")
    at = (clock.now() + timedelta(hours=2)).replace(second=0, microsecond=0)
    often, daily = await have_it(
        team, save("Often", "every 10m", "Look often."), save("Daily", f"{at:%H:%M}", "Look daily.")
    )
    model.on(automated, "Looked.", times=20)

    def runs_of(prompt):
        return sum(prompt in request.prompt for request in model.requests if automated(request))

    async def next_run(saved):
        due = (await stored(team, saved)).next_due_at
        clock.advance(minutes=10)
        await team.stored(lambda tx: automations.get(tx, saved["id"]).next_due_at != due)
        await team.settled()

    await team.settled()
    clock.run_fast(hours=3)
    await next_run(often)
    assert (runs_of("Look often."), runs_of("Look daily.")) == (1, 1)
    [late] = await have_it(team, save("Late", "every 10m", "Look late."))
    await team.settled()

    clock.run_fast()
    await next_run(often)
    for saved in (often, late):
        assert (await stored(team, saved)).next_due_at <= clock.now() + timedelta(minutes=10)
    await next_run(often)
    assert (runs_of("Look often."), runs_of("Look late.")) == (2, 1)

    clock.advance_to(at)
    await next_run(often)
    assert runs_of("Look daily.") == 1
    assert (await stored(team, daily)).next_due_at == at + timedelta(days=1)
