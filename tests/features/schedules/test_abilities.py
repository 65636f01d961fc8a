"""What an automation's run can do: remember, send files, open links and add to the note."""

import json

from tests.fakes.model import Call, Hold
from tests.features.schedules.steps import due_of, fire, save, triggered
from tests.features.sending.steps import have_it_and_decide, holding
from tests.features.web.conftest import other_site, site  # noqa: F401
from tests.harness.minds import have_it, results
from tests.harness.team import on_slack


def daily(name, prompt, **more):
    return Call("save_automation", name=name, prompt=prompt, schedule="every day at 9", **more)


async def test_a_page_watch_is_silent_until_the_price_changes(team, chat, model, site):  # noqa: F811
    url = site.html("/spade", "Spade", "<p>This spade of ash and steel costs 30 euros.</p>")
    await team.start(web_hosts=[site.host])
    watch = daily("Spade", f"Tell us when the price at {url} changes.", quiet=True)
    [saved] = await have_it(team, watch, opening=f"{url} ")
    before, look = chat.posts(), Call("fetch_url", url=url)

    def news():
        """A day that passes in an instant looks like an outage, which has its own notice."""
        return [post for post in chat.posts()[len(before) :] if "I was away" not in post.text]

    model.on("It has not run before", look, Call("save_state", text="30 euros"), "ROOST_NO_UPDATE")
    await fire(team, saved)
    for _ in range(2):
        model.on("> 30 euros", look, "ROOST_NO_UPDATE")
        await fire(team, saved)
    assert not news()

    site.html("/spade", "Spade", "<p>This spade of ash and steel costs 25 euros.</p>")
    model.on("> 30 euros", look, Call("save_state", text="25 euros"), "It was 30, and is now 25.")
    await fire(team, saved)
    assert "25 euros" in results(model)[0]["text"] and "It last ran on" in model.requests[-1].text
    [post] = news()
    assert "It was 30, and is now 25." in post.text and "Source:" in post.text
    await fire(team, saved)
    assert "> 25 euros" in model.requests[-1].prompt


@on_slack
async def test_state_is_not_kept_from_a_stopped_run_or_a_channel_gone_private(team, chat, model):
    shed = chat.add_channel("shed")
    await team.start(home=[team.id(team.garden), team.id(shed)])
    await team.ask("The plums are in crate 7", shed)
    [saved] = await have_it(team, daily("Plums", "Find the plums."))
    read = Call("read_conversations", query="plums crate")
    model.on('"Plums"', read, Call("save_state", text="Crate 7"), "Found.")
    await fire(team, saved)

    hold = Hold()
    model.on('"Plums"', Call("save_state", text="Unfinished"), [hold, "Found."])
    team.clock.advance_to(await due_of(team, saved))
    await team.soon(hold.reached)
    await team.say("!stop")
    await team.post("did not finish", button="Retry")
    model.on("> Crate 7", Call("save_state", text="Still crate 7"), "Found again.")
    await fire(team, saved)
    assert holding(chat, "Found again.")

    await chat.set_private(shed)
    await fire(team, saved)
    assert "crate 7" not in model.requests[-1].text.casefold()


async def test_files_go_with_the_result_and_never_to_a_place_chosen_meanwhile(team, chat, model):
    shed, lobby = chat.add_channel("shed"), chat.add_channel("lobby")
    await team.start(guest=[team.id(shed), team.id(lobby)], parallel_runs=2)
    _, saved = await have_it_and_decide(team, daily("Plums", "Count.", to="#shed"), by=team.bob)
    publish = Call("publish_artifact", path="plums.txt", content="9")
    model.on('"Plums"', publish, Call("save_state", text="Nine so far"), "Nine plums.")
    await fire(team, saved)
    assert [post.place for post in chat.posts() if post.files] == [shed]
    assert [post.place for post in holding(chat, "Nine plums")] == [shed]

    hold = Hold()
    model.on('"Plums"', [hold, "Ten plums."])
    team.clock.advance_to(await due_of(team, saved))
    await team.soon(hold.reached)
    thread, mention = await team.new_thread(), chat.mention(chat.bot_id)
    model.on("Move it", Call("save_automation", id=saved["id"], to="#lobby"), "Moved.")
    await team.say(f"{mention} Move it", thread)
    await team.click(await team.post("Posts in: #lobby", thread, button="Approve"), "Approve")
    await team.post("Moved.", thread)
    hold.release()
    await team.settled()
    assert holding(chat, "a change to who gets its results", team.garden)
    assert not holding(chat, "plums", lobby)
    await fire(team, saved)
    assert holding(chat, "Plums", lobby) and "Nine so far" not in model.requests[-1].text


async def test_it_opens_links_only_at_the_confirmed_hosts(team, chat, model, site, other_site):  # noqa: F811
    log = site.html("/log/7", "Log", "<p>The disk of the builder was full all night.</p>")
    await team.start(web_hosts=[site.host, other_site.host])
    [refused] = await have_it(team, save("message", hosts=["*.example.com"]))
    assert "is not a host" in refused["message"]
    card, _ = await have_it_and_decide(team, save("message", hosts=[f"{site.url}/"], match="fail"))
    assert f"any address at {site.host}" in card.text

    model.on(triggered, Call("fetch_url", url=log), Call("fetch_url", url=other_site.url), "Disk.")
    await team.say(f"Build failed: {log} {other_site.url}", by=chat.add_person("CI", bot=True))
    await team.post("Disk.")
    page, elsewhere = results(model)
    assert "was full" in page["text"] and elsewhere["error"] == "FORBIDDEN"
    assert not other_site.requests


async def test_it_adds_to_the_note_once_confirmed_and_reads_as_the_notes_readers(team, chat, model):
    leads, pay = (chat.add_channel(n, private=True, members=[team.ada]) for n in ("leads", "pay"))
    await team.start(home=[team.id(each) for each in (team.garden, leads, pay)])
    await team.ask("The harvest bonus is 900", pay)
    in_dm, add = {"place": chat.dm(team.ada)}, Call("add_to_note", text="A good week.")
    read = Call("read_conversations", query="harvest bonus")

    [refused] = await have_it(team, save("message", note=True))
    assert "Only a scheduled automation" in refused["message"]
    [plain] = await have_it(team, daily("Look", "Look in the note."), **in_dm)
    model.on('"Look"', read, add, "Looked.")
    await fire(team, plain)
    assert "900" in json.dumps(results(model)[0]) and results(model)[1]["error"] == "FORBIDDEN"
    await have_it(team, Call("delete_automation", id=plain["id"]), **in_dm)

    card, saved = await have_it_and_decide(
        team, daily("Sum", "Add a summary to the note."), **in_dm
    )
    assert "may add to the note" in card.text
    model.on('"Sum"', read, add, "Added.")
    await fire(team, saved)
    assert "900" not in model.requests[-1].text
    assert "A good week." in (await team.slash("/note show")).text
    await team.click(await team.post("Added.", button="Undo"), "Undo")
    await team.settled()
    assert "A good week." not in (await team.slash("/note show")).text
