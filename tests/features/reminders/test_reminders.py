from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import pytest

from bot.base.refusal import Refusal
from bot.features.reminders import firing
from bot.features.reminders.sentence import take_people, take_time
from bot.kernel.access.addressing import Named
from store.features import reminders
from tests.fakes.model import Call
from tests.features.sending.steps import holding, kill_while_posting
from tests.harness.minds import have_it
from tests.harness.operator import roost
from tests.harness.team import on_slack

BERLIN = ZoneInfo("Europe/Berlin")


def remind(when="in 20 minutes", text="Water the beans", **more):
    return Call("remind", text=text, when=when, **more)


async def coming(team):
    return await team.read(reminders.coming, next(iter(team.roost.agents)).id)


async def fire(team, place=None):
    """Push the clock to the next reminder, and return its post."""
    earlier = set(team.chat.posts())
    team.clock.advance_to((await coming(team))[0].due_at)
    post = await team.post("Reminder:", place, other_than=earlier)
    await team.settled()
    return post


async def test_two_people_are_reminded_once_in_a_guest_thread_through_a_kill(
    team, chat, model, clock
):
    shed, cy = chat.add_channel("shed"), chat.add_person("Cy")
    clock.advance(days=-8)
    await team.start(guest=[team.id(shed)])
    thread = await team.new_thread(shed)
    text = f"@everyone <!channel> {chat.mention(team.ada)} Lock the shed"
    model.on("Remind", remind("Friday at 3", text, people=["@Cy", "me"]), "I will.")
    asking = f"{chat.mention(chat.bot_id)} Remind {chat.mention(cy)} and me Friday at 3"
    asked = await team.say(asking, thread, team.bob)
    confirmation = await team.post("I will.", thread, button="Cancel reminder")
    [reminder] = await coming(team)
    due = reminder.due_at.astimezone(BERLIN)
    assert f"{due:%A %H:%M}" == "Friday 15:00"
    for words in ("Cy and Bob", f"Friday {due:%F} at 15:00 (Europe/Berlin)", "a thread in #shed"):
        assert words in confirmation.text
    await team.settled()
    await team.stop()

    clock.advance(days=8)
    requests, held = len(model.requests), chat.fail("send", "stored_hold", place=thread)
    await team.start_process()
    await kill_while_posting(team, held)
    [post] = holding(chat, "Reminder:")
    assert (post.place, list(post.buttons)) == (thread, ["Done", "Snooze"])
    assert [each.pinged for each in chat.posts() if each.pinged] == [{cy, team.bob}]
    assert asked.id.replace(".", "") in post.text
    assert "Late" in post.text
    assert len(model.requests) == requests


async def test_the_command_and_the_buttons(team, chat, model):
    cy = chat.add_person("Cy Young")
    await team.start()
    line = f"/roost remind {chat.mention(cy)} to oil the shears for {chat.mention(team.ada)} in 2h"
    await team.told(await team.slash(line, by=team.bob), "for Cy Young")
    assert "oil the shears for @Ada" in (await team.slash("/roost remind", by=cy)).text
    stranger = chat.add_person("Di")
    assert "no reminders" in (await team.slash("/roost remind list", by=stranger)).text
    assert "Only" in (await team.slash("/roost remind cancel 1", by=stranger)).text

    first = await fire(team)
    await team.told(await team.click(first, "Done", stranger), "Only the people")
    await team.click(first, "Snooze", cy)
    await chat.until(lambda: "Snoozed by Cy Young" in first.text and not first.buttons)
    second = await fire(team)
    assert first.pinged == second.pinged == {cy}
    await team.click(second, "Done", cy)
    await chat.until(lambda: "done by Cy Young" in second.text and not second.buttons)
    assert not await coming(team)

    assert "7am or 7pm" in (await team.ask("!remind me tomorrow at 7 to weed")).text
    weekly = await team.ask("!remind Bob and me every other Friday to weed")
    assert "every 2 weeks on Friday at 09:00" in weekly.text
    await team.told(await team.click(await fire(team), "Cancel reminder", team.bob), "no longer")
    assert (await fire(team)).pinged == {team.ada}
    await team.told(await team.click(weekly, "Cancel reminder"), "Cancelled")
    assert not await coming(team)
    assert not model.requests


@on_slack
async def test_a_reminder_keeps_to_its_speakers_zone_and_to_its_readers(team, chat, monkeypatch):
    monkeypatch.setattr("bot.features.reminders.reminders.MAX_FOR_PERSON", 2)
    kei = chat.add_person("Kei", zone="Asia/Tokyo")
    dm = chat.dm(kei)
    await team.start(dm_users=[team.id(kei)])
    secret, shared = await have_it(
        team, remind("next friday 3pm", "See the doctor"), remind(people=["Bob"]), place=dm, by=kei
    )
    assert "15:00 (Asia/Tokyo)" in secret["shownUnderYourReply"]
    assert "Bob cannot read" in shared["message"]

    thread = await team.new_thread()
    _, full, listed = await have_it(
        team, remind(), remind(), Call("list_reminders"), place=thread, by=kei
    )
    assert full["error"] == "LIMIT"
    assert ["beans" in each for each in listed["reminders"]] == [True]
    assert "doctor" not in (await team.slash("/roost remind")).text
    assert "doctor" in (await team.slash("/roost remind", by=kei)).text

    await chat.delete_thread(thread)
    assert "is gone" in (await fire(team, dm)).text
    await have_it(team, Call("cancel_reminder", text="doctor"), place=dm, by=kei)
    assert not await coming(team)


@pytest.mark.parametrize(
    ("typed", "names", "when", "what"),
    [
        ("@Cy Young and me Friday at 3 to water", ["x:1", "me"], "01-08 15:00", "water"),
        ("me to buy 2 apples tomorrow at 9.", ["me"], "01-07 09:00", "buy 2 apples"),
        ("me tomorrow to call Bob at 3", ["me"], "01-07 15:00", "call Bob at 3"),
        ("me friday that we close at 5", ["me"], "01-08 09:00", "we close at 5"),
        ("me tmrw 9am EST for the call", ["me"], "01-07 15:00", "for the call"),
        ("me to call at 3pm Tokyo time", ["me"], "01-07 07:00", "call"),
        ("me at 3 to book some time off", ["me"], "01-06 15:00", "book some time off"),
        ("end of day to log hours", [], "01-06 17:00", "log hours"),
        ("me about 3 seeds in room 3a on friday", ["me"], "01-08 09:00", "3 seeds in room 3a"),
        ("Bob, @di and me in 20m: a\nb", ["Bob", "@di", "me"], "01-06 12:20", "a\nb"),
        ("me, check the March report on Jan 8", ["me"], "01-08 09:00", "check the March report"),
        ("tonight at 8 the gate", [], "01-06 20:00", "the gate"),
        ("me to buy 2 tomorrow", ["me"], "01-07 09:00", "buy 2"),
    ],
)
def test_a_sentence_is_split_into_who_when_and_what(typed, names, when, what):
    now = datetime(2027, 1, 6, 11, tzinfo=UTC)
    found, rest = take_people(typed, [Named("x:1", "Cy Young")])
    schedule, text = take_time(rest, BERLIN, now)
    assert (found, f"{schedule.at.astimezone(BERLIN):%m-%d %H:%M}", text) == (names, when, what)


@pytest.mark.parametrize(
    ("typed", "cause"),
    [
        ("me", "Say when"),
        ("me around 7 to eat", "7am or 7pm"),
        ("me to log hours", "Say when"),
        ("me tomorrow at 3pm IST to call", "3pm IST” is not a time"),
        ("me weekdays at 9 starting soon to run", "starting” is not a time"),
        ("me every day for 2 weeks to run", "for” is not a time"),
        ("me to pay before Friday", "before Friday” is not a time"),
        ("@everyone at 3 to eat", "only people whom you name"),
    ],
)
def test_a_sentence_is_refused_rather_than_half_read(typed, cause):
    with pytest.raises(Refusal, match=cause):
        take_time(take_people(typed, [])[1], BERLIN, datetime(2027, 1, 6, 11, tzinfo=UTC))


@on_slack
async def test_in_a_community_only_editors_let_a_reminder_repeat_in_a_channel(team, chat):
    await team.start(editors=[team.id(team.ada)], dm_users=[team.id(team.bob)])
    often = "/roost remind me every 5m to stretch"
    await team.told(await team.slash(often, by=team.bob), "Only an editor")
    team.model.on("Nag", remind("every 5m"), "Not set.")
    await team.say("Nag us", by=team.bob)
    await team.click(await team.post("every 5 minutes", button="Approve"), "Decline")
    await team.post("Not set.")
    assert not await coming(team)
    await have_it(team, remind(people=["Ada"]), by=team.bob)
    await team.told(await team.slash(often, chat.dm(team.bob), team.bob), "Reminder for Bob")
    await team.told(await team.slash(often), "Reminder for Ada")

    await team.slash(f"/roost block {chat.mention(team.bob)}")
    team.clock.advance(minutes=21)
    await team.stored(lambda tx: not reminders.find(tx, 1))
    await team.settled()
    assert [post.pinged for post in holding(chat, "Reminder:")] == [{team.ada}]


@on_slack
@pytest.mark.sqlite
async def test_reminders_are_exported_and_go_with_their_author(team, chat):
    zora = chat.add_person("Zoraxq")
    await team.start()
    for by, line in (
        (zora, "me in 5m to qwkfired"),
        (zora, "me in 2 days to qwkcoming"),
        (team.bob, "Zoraxq and me in 2 days to weed"),
    ):
        await team.told(await team.slash(f"/roost remind {line}", by=by), "Reminder")
    await fire(team)
    await team.stop()
    await roost(team, "export", str(team.folder / "out"))
    assert "qwkcoming" in (team.folder / "out/moss/reminders.md").read_text()

    await roost(team, "purge", "--user", team.id(zora), "--yes")
    files = [path.read_bytes() for path in (team.folder / "data").rglob("*") if path.is_file()]
    assert not [word for word in (b"qwk", b"Zoraxq") if any(word in each for each in files)]
    await team.start()
    assert (await fire(team)).pinged == {team.bob}


async def test_reminders_that_fall_due_together_go_in_batches_and_let_an_answer_pass(
    team, chat, clock, monkeypatch
):
    fired_at, post = [], firing._post
    monkeypatch.setattr(firing, "_post", lambda tx, *more: (fired_at.append(tx), post(tx, *more)))
    await team.start()
    await team.use("remind", text="Water the beans", when="in 20 minutes")
    [first] = await coming(team)

    def copy(tx):
        for _ in range(24):
            same = reminders.Reminder(**first.model_dump(exclude={"id"}))
            reminders.add(tx, same, first.due_at)

    await team.roost.db.write(copy)
    await team.settled()
    held = chat.fail("send", "hold")
    clock.advance_to(first.due_at)
    await team.soon(held.hit)
    await team.stored(lambda tx: not reminders.coming(tx, first.agent_id))
    assert max(map(fired_at.count, fired_at)) <= firing.MOST_AT_ONCE
    assert (await team.ask("Anyone there?")).text == "Re: Anyone there?"

    held.release.set()
    while (shown := len(holding(chat, "Reminder:"))) < 25:
        clock.advance(minutes=1)
        await chat.until(lambda shown=shown: len(holding(chat, "Reminder:")) > shown)
    await team.settled()
    assert len(holding(chat, "Reminder:")) == 25


async def test_a_link_in_a_reminder_shows_its_address(team):
    await team.start()
    await team.use("remind", text="Pay [the invoice](https://example.com/x)", when="in 20 minutes")
    post = await fire(team)
    assert "] (https://example.com/x)" in post.text.replace("\\", "")


@on_slack
async def test_the_request_itself_is_refused_as_a_reminders_text(team, model):
    await team.start()
    request = "Please remind Bob on Friday at 3 to mow."
    texts = [request, "Remind him on Friday at 3 to mow", "mow", "Remind the club to pay"]
    shortened = remind("Friday 15:00", request.removeprefix("Please "))
    model.on(request, shortened, *(remind("Friday at 3", text) for text in texts), "Set.")
    assert "Not saved" not in (await team.ask(request)).text
    assert [each.text for each in await coming(team)] == texts[2:]
