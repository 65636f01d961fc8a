"""Each recipe in docs/recipes.md, with the page's own config and words."""

import json
import re
import tomllib
from datetime import UTC, datetime, time, timedelta
from pathlib import Path

import pytest

from bot.runs.quiet import MAY_PASS
from bot.runs.silence import NO_UPDATE
from platforms.events import Place
from store.engine import snapshots
from store.features import automations
from store.features.automations import Automation
from store.features.knowledge import Passage
from store.tables import Message
from tests.fakes.model import Call, Hold
from tests.features.recall.steps import lines_in
from tests.features.sending.steps import holding, kill_while_posting
from tests.harness.minds import have_it
from tests.runtimes.binaries import BINARIES
from tests.runtimes.repositories import git, repository

PAGE = (Path(__file__).parents[1] / "docs/recipes.md").read_text()


def follow(team, heading, **channels):
    """Add a recipe's config to the team's, with these channels' IDs, and return its words."""
    section = PAGE.partition(f"\n## {heading}\n")[2].partition("\n## ")[0]
    config = re.sub(
        r'"slack:\w+", # #(\w+)',
        lambda example: f'"{team.id(channels[example[1]])}",',
        re.search(r"(?s)```toml\n(.*?)```", section)[1],
    )
    for key, table in tomllib.loads(config)["agents"].items():
        if key not in team.config["agents"]:
            del team.add_agent(key, team.garden)["provider"]
        team.config["agents"][key].update(table)
    quotes = re.findall(r"(?m)(?:^> .*\n)+", section)
    mention = team.chat.mention(team.chat.bot_id)
    return [" ".join(re.sub("(?m)^> ", "", q).split()).replace("@Moss", mention) for q in quotes]


async def automate(team, words, *, confirms=True, **arguments):
    """Say the words, which the model turns into an automation, and return that."""
    name = arguments["name"]
    for copied in ("schedule", "to", "match", "from"):
        assert arguments.get(copied, "") in words
    team.model.on(words, Call("save_automation", prompt=words, **arguments), f"{name} is set.")
    await team.say(words)
    if confirms:
        await team.click(await team.post(f"Let “{name}”", button="Approve"), "Approve")
    await team.post(f"{name} is set.", button="Manage")
    await team.settled()
    [saved] = await team.read(lambda tx: snapshots.every(tx, Automation, name=name))
    return saved


async def fire(team, automation):
    due = (await team.read(automations.get, automation.id)).next_due_at
    team.clock.advance_to(due)
    await team.stored(lambda tx: automations.get(tx, automation.id).next_due_at != due)
    await team.settled()


def found(request):
    return json.loads(request.results[-1])


async def test_a_standup(team, chat, model, clock):
    names = ["Cy", "Di", "Ed", "Flo", "Gus"]
    people = [chat.add_person(name) for name in names]
    leads = chat.add_channel("leads", private=True, members=[team.ada])
    ask, digest = follow(team, "A standup", garden=team.garden, leads=leads)
    # It starts on a past Monday, so that both are overdue for a process that runs on real time.
    today = clock.now().date()
    monday = today - timedelta(days=today.weekday() + 7)
    clock.advance_to(datetime.combine(monday, time(8), UTC))
    await team.start(timezone="UTC")
    question = await automate(team, ask, name="Standup", schedule="Weekdays at 9", notify=names)
    await automate(team, digest, name="Digest", schedule="Weekdays at 11", to="#leads")
    assert holding(chat, "It posts in #leads", team.garden)

    model.on('"Standup"', "What did you do yesterday?")
    await fire(team, question)
    [asked] = holding(chat, "What did you do")
    assert (asked.place, asked.pinged) == (team.garden, set(people))
    thread = await chat.thread(asked)
    model.on(MAY_PASS, NO_UPDATE, times=None)
    for person in people[:3]:
        await team.say("I was weeding.", thread, person)
    await team.stored(lambda tx: len(snapshots.every(tx, Message, text="I was weeding.")) == 3)
    await team.slash("/roost automations pause standup")
    await team.settled()
    await team.stop()

    def name_the_silent(request):
        heard = {line.name for line in lines_in(request.results[-1])}
        return f"No answer from {', '.join(name for name in names if name not in heard)}."

    clock.advance_to(datetime.now(UTC))
    model.on('"Digest"', Call("read_conversations", since=str(monday)), name_the_silent)
    # Catching up ends in a notice of the long absence, which must not be the send that is held.
    catching_up = chat.fail("history", "hold", place=leads)
    held = chat.fail("send", "stored_hold", place=leads)
    await team.start_process()
    await kill_while_posting(team, held)
    catching_up.release.set()
    [post] = holding(chat, "No answer from")
    assert (post.place, post.pinged) == (leads, set())
    assert "from Flo, Gus." in post.text
    assert not [each for each in chat.messages if each.from_bot and each.place == thread]


async def test_alert_triage(team, chat, model):
    alerts = chat.add_channel("alerts")
    ci, other = chat.add_person("CI", bot=True), chat.add_person("Other", bot=True)
    [words] = follow(team, "Alert triage", alerts=alerts)
    await team.start()
    await have_it(team, Call("remember", text="The shed's code is 4711."))
    trigger = {"trigger": "message", "to": "#alerts", "match": "failed", "from": "CI"}
    await automate(team, words, name="Triage", **trigger)
    model.on("It was started by", "It failed on a flaky test.", times=None)
    await team.stop()

    await team.start_process()
    for author, text in ((ci, "Build passed"), (other, "Build failed"), (team.bob, "Build failed")):
        await team.say(text, alerts, author)
    held = chat.fail("send", "stored_hold")
    alert = await team.say("Build 7 FAILED", alerts, ci)
    await kill_while_posting(team, held)
    await chat.redeliver(alert)
    thread = await chat.thread(alert)
    await team.say("It failed? I disagree.", thread, ci)
    await team.ask("Which test?", thread, team.bob)
    [request] = [each for each in model.requests if "It was started by" in each.prompt]
    assert [post.place for post in holding(chat, "flaky test")] == [thread]
    assert "> Build 7 FAILED" in request.prompt
    assert "4711" not in request.text


async def test_a_support_forum(team, chat, model):
    is_forum = chat.name == "discord"
    help = chat.add_channel("help", forum=True) if is_forum else chat.add_channel("help")
    [question] = follow(team, "A support forum over your docs", help=help)
    (team.folder / "docs").mkdir()
    (team.folder / "docs/billing.md").write_text("# Refunds\n\nA refund takes five days.\n")
    await chat.join(team.ada, team.garden)
    await chat.set_private(team.garden)
    await team.start()
    await team.ask("Bob's refund takes ten days, as he was rude.")
    await team.stored(lambda tx: snapshots.every(tx, Passage))

    def cite(request):
        [passage] = found(request)["documents"]
        return f"{passage['text'].splitlines()[-1]} See {passage['heading']} in {passage['file']}."

    model.on("How long", Call("read_conversations", query="refund"), cite)
    if is_forum:
        asked = await chat.forum_post(team.bob, help, "My money", question)
    else:
        asked = await team.say(question, help, team.bob)
    answer = await team.post("A refund takes five days. See Refunds in docs/billing.md.")
    assert answer.place == Place(help.channel, asked.id)
    assert "rude" not in model.requests[-1].text


async def test_a_weekly_report(team, chat, model):
    pytest.importorskip("duckdb")
    [words] = follow(team, "A weekly report from a spreadsheet")
    (team.folder / "reports").mkdir()
    sales = team.folder / "reports/sales.csv"
    sales.write_text("region,amount\nEast,10.10\n")
    await team.start()
    report = await automate(team, words, confirms=False, name="Sales", schedule="Every Monday at 9")

    sales.write_text("region,amount\nEast,10.10\nWest,5.00\nEast,0.20\n")
    sql = "SELECT region, sum(amount) AS total FROM sales GROUP BY 1 ORDER BY 1"
    calls = Call("chart", sql=sql, title="Sales"), Call("query_data", sql=sql)
    model.on('"Sales"', *calls, lambda request: found(request)["result"])
    await fire(team, report)
    [totals] = holding(chat, "East,10.30", team.garden)
    assert "West,5.00" in totals.text
    [chart] = [post for post in chat.posts(team.garden) if post.files]
    assert chart.files["sales.png"].startswith(b"\x89PNG")


async def test_a_coding_job(team, chat, model):
    (codex := BINARIES["codex"]).require()
    code, musing = chat.add_channel("code"), Hold()
    [words] = follow(team, "A coding job", code=code)
    website = repository(team.folder / "website")
    job = Call("delegate_task", requestId="1", agent="fern", task="Add it.", branch="welcome")
    model.on("Muse", [musing])
    model.on(words, job, "Asked.")
    model.on("hands you this task", codex.write("welcome.txt", "Welcome"), "I added the page.")
    model.on("You handed Fern this task on the branch welcome", "The page is ready.")
    await team.start(parallel_runs=2)
    origin = await chat.thread(await team.say("Muse"))
    await team.soon(musing.reached)
    await team.say(words, origin)

    await team.post("The page is ready.", origin)
    assert not musing.abandoned.is_set()
    post = await team.post("Coding job on welcome", code)
    await team.post("I added the page.", Place(code.channel, post.id))
    [page] = (team.folder / "data").glob("*/worktrees/*/*/welcome.txt")
    assert git(page.parent, "branch", "--show-current") == "welcome"
    assert not git(website, "status", "--porcelain")
