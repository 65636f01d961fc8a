"""Personal accounts: each person's calls are made as them, and nobody else's ever are."""

import json

from aiohttp.test_utils import unused_port

from store.engine.snapshots import every
from store.features import automations
from store.features.mcp import McpSignIn
from store.tables import Card
from tests.fakes.model import Call, Hold
from tests.features.mcp.wiki import browse, calls_to, end_tokens, finish, link_in
from tests.harness.minds import have_it
from tests.harness.team import on_slack


def call(tool="whoami", **arguments):
    return Call("mcp__wiki__call_tool", name=tool, arguments=arguments)


async def start(team, wiki, allow=("whoami",), **settings):
    team.cleo = team.chat.add_person("Cleo")
    server = {"url": wiki, "account": "personal", "allow": list(allow)}
    members = [team.id(team.bob), team.id(team.cleo)]
    await team.start(mcp_servers={"wiki": server}, dm_users=members, **settings)
    await calls_to(wiki)


async def connect(team, person, account):
    await finish(team, await team.slash("/roost connect wiki", by=person), person, account)


async def agree(team, person, place=None, title="May what your wiki account returns show here?"):
    card = await team.post(title, place, button="Approve")
    await team.click(card, "Approve", person)
    await team.chat.until(lambda: not card.buttons)


async def result_of(team, request, person, place=None):
    team.model.on("Go", request, "Gone.")
    assert (await team.ask("Go", place, person)).text == "Gone."
    return team.model.requests[-1].results[-1]


async def test_two_people_ask_at_once_and_each_is_answered_as_themselves(team, chat, model, wiki):
    await start(team, wiki, parallel_runs=3)
    people = {"bob": team.bob, "cleo": team.cleo}
    for name, person in people.items():
        await connect(team, person, name)
    thread = await team.new_thread()

    for round in ("first", "second"):
        hold = await team.busy(thread)
        for name, person in people.items():
            for where, place in (("thread", thread), ("dm", chat.dm(person))):
                model.on(f"Who {name} {where} {round}", call(note=name), f"Told {name} {round}.")
                await team.say(f"Who {name} {where} {round}", place, person)
        for name, person in people.items():
            await team.post(f"Told {name} {round}.", chat.dm(person))
        hold.release()
        if round == "first":  # Either may have the first turn.
            for _ in people:
                await team.post("show here?", thread, button="Approve")
                [asked] = [each for each in await team.read(every, Card) if each.state == "open"]
                await agree(team, asked.deciders[0].partition(":")[2], thread)
        for name in people:
            await team.post(f"Told {name} {round}.", thread)
        assert await calls_to(wiki) == [("bob", "bob")] * 2 + [("cleo", "cleo")] * 2
        await team.settled()
        await team.stop()
        tokens = await end_tokens(wiki, "expire")
        await team.start()

    seen = repr([team.texts(), [request.body for request in model.requests]])
    assert "You are cleo" in seen and not any(token in seen for token in tokens)


async def test_a_run_waits_for_its_person_to_connect_and_they_approve_not_an_owner(
    team, chat, model, wiki
):
    await start(team, wiki, allow=(), mode="agent")
    await connect(team, team.ada, "ada")
    model.on("Who", Call("mcp__wiki__list_tools"), call(), "Told.")
    await team.say("Who", by=team.bob)
    card = await team.post("Connect your wiki account", button="Connect")
    assert "Approve" not in card.buttons and "http" not in card.text
    assert "Press" in (await team.slash("/roost approve", by=team.bob)).text
    await finish(team, await team.click(card, "Connect", team.bob), team.bob, "bob")
    await agree(team, team.bob)

    card = await team.post("Use whoami on wiki", button="Always allow")
    for label in ("Approve", "Always allow"):
        assert "Only Bob" in (await team.click(card, label)).text
    await team.click(card, "Always allow", team.bob)
    await team.post("Told.")
    assert "publish" in [tool["name"] for tool in json.loads(model.requests[-2].results[-1])]
    assert "You are bob" in await result_of(team, call(), team.bob)

    model.on("Me too", call(), "Left.")
    await team.say("Me too")
    await agree(team, team.ada)
    await team.click(await team.post("Use whoami on wiki", button="Decline"), "Decline")
    await team.post("Left.")
    assert await calls_to(wiki) == [("bob", "")] * 2

    assert "Connect yours" in (await team.slash("/roost tools", by=team.cleo)).text
    shown = await team.slash("/roost tools", by=team.bob)
    assert "Always allowed: Use whoami on wiki" in shown.text
    await chat.pick(team.bob, shown.messages[0], "Sign out of", "wiki")
    assert [each.person for each in await team.read(every, McpSignIn)] == [team.id(team.ada)]


async def test_a_steer_that_joins_after_a_card_takes_the_account_away(team, model, wiki):
    await start(team, wiki, allow=())
    await connect(team, team.bob, "bob")
    await connect(team, team.cleo, "cleo")
    hold = Hold()
    model.on("Who", call(), [hold, call()], "Told.")
    await team.say("Who", by=team.bob)
    await agree(team, team.bob)
    card = await team.post("Use whoami on wiki", button="Approve")
    await team.click(card, "Approve", team.bob)
    await team.soon(hold.reached)

    await team.say("And mine", by=team.cleo)
    team.clock.advance(seconds=10)
    await team.click(await team.post("queued", button="Steer"), "Steer", team.cleo)
    await team.steered("And mine")
    hold.release()
    await team.settled()
    assert "someone else's words" in model.requests[-1].results[-1]
    assert await calls_to(wiki) == [("bob", "")]


@on_slack
async def test_another_persons_follow_up_does_not_steer_by_itself(team, model, wiki):
    await start(team, wiki, follow_ups="steer")
    await connect(team, team.bob, "bob")
    hold = Hold()
    model.on("Who", [hold, "One moment.", call()], "Told.")
    await team.say("Who", by=team.bob)
    await team.soon(hold.reached)
    await team.say("Hello", by=team.cleo)
    team.clock.advance(seconds=10)
    await team.post("queued", button="Steer")
    hold.release()
    await agree(team, team.bob)
    await team.post("Re: Hello")
    await team.settled()
    assert await calls_to(wiki) == [("bob", "")]


@on_slack
async def test_a_lacking_scope_or_a_revoked_token_asks_its_person_again(team, chat, model, wiki):
    await start(team, wiki, mode="agent")
    await connect(team, team.bob, "bob")
    dm = chat.dm(team.bob)
    model.on("Publish", call("publish"), "Left.")
    await team.say("Publish", dm, team.bob)
    await team.click(await team.post("wider access", dm, button="Decline"), "Decline", team.bob)
    await team.post("Left.", dm)
    assert "You are bob" in await result_of(team, call(), team.bob, dm)

    for title, tool, result in (
        ("wider access", "publish", "with write"),
        ("account again", "whoami", "You are bob"),
    ):
        model.on(f"Try {tool}", call(tool), f"Tried {tool}.")
        await team.say(f"Try {tool}", dm, team.bob)
        card = await team.post(title, dm, button="Connect")
        await finish(team, await team.click(card, "Connect", team.bob), team.bob, "bob")
        await team.post(f"Tried {tool}.", dm)
        assert result in model.requests[-1].results[-1]
        await end_tokens(wiki, "revoke")


async def test_a_link_that_is_passed_on_connects_nobody(team, chat, wiki):
    listen = f"127.0.0.1:{unused_port()}"
    team.config["server"] = {"listen": listen, "public_url": f"http://{listen}"}
    await start(team, wiki)

    async def enter(offer, person, code):
        form = (await team.click(offer.messages[-1], "Enter the code", person)).form
        return await chat.submit(person, form, {"code": code})

    offer = await team.slash("/roost connect", by=team.bob)
    page = await browse(f"{await link_in(team, offer)}&login_hint=bob", follow=True)
    code = page.split()[3]
    other = await team.slash("/roost connect", by=team.cleo)
    await link_in(team, other)
    for refused in (await enter(other, team.cleo, code), await enter(offer, team.bob, "0000")):
        assert "not the code" in refused.errors.get("code", refused.text)
    assert not await team.read(every, McpSignIn)

    await team.told(await enter(offer, team.bob, f" {code.lower()}"), "signed in to wiki")
    assert "You are bob" in await result_of(team, call(), team.bob, chat.dm(team.bob))


@on_slack
async def test_tokens_go_with_a_block_a_purge_or_a_change_to_a_shared_account(team, chat, wiki):
    await start(team, wiki)
    for person in (team.ada, team.bob, team.cleo):
        await connect(team, person, "someone")
    await team.told(await team.slash(f"/roost block {chat.mention(team.bob)}"), "is blocked")
    await team.stop()
    assert (await team.cli("purge", "--user", team.id(team.cleo), "--yes")).code == 0
    await team.start()
    assert [each.person for each in await team.read(every, McpSignIn)] == [team.id(team.ada)]

    await team.restart(mcp_servers={"wiki": {"url": wiki}})
    await team.post("wants a sign-in", chat.dm(team.ada))
    assert not await team.read(every, McpSignIn)


@on_slack
async def test_a_schedule_uses_its_authors_account_once_they_confirm_that_prompt(team, model, wiki):
    await start(team, wiki)
    await connect(team, team.ada, "ada")
    await connect(team, team.bob, "bob")
    wish = Call("save_automation", name="Tickets", prompt="List mine.", schedule="every 1h")
    [saved] = await have_it(team, wish, by=team.bob)

    async def fire(note):
        model.on("This is a run of the automation", call(note=note), f"Ran {note}.")
        team.clock.advance_to((await team.read(automations.get, saved["id"])).next_due_at)

    await fire("first")
    await agree(team, team.bob, title="Let the automation Tickets use your wiki account?")
    await team.post("Ran first.")
    await fire("second")
    await team.post("Ran second.")

    for author, prompt in ((team.bob, "List all mine."), (team.ada, "List Bob's.")):
        await have_it(team, Call("save_automation", id=saved["id"], prompt=prompt), by=author)
        await fire(prompt)
        await team.click(await team.post(prompt, button="Decline"), "Decline", author)
        await team.post(f"Ran {prompt}")
    assert await calls_to(wiki) == [("bob", "first"), ("bob", "second")]


@on_slack
async def test_a_trigger_uses_nobodys_account(team, model, wiki):
    await start(team, wiki)
    await connect(team, team.ada, "ada")
    wish = Call("save_automation", name="Triage", prompt="Look.", trigger="message", match="fire")
    await have_it(team, wish)
    model.on("It was started by", call(), "Looked.")
    await team.say("A fire")
    await team.post("Looked.")
    assert "has no account" in model.requests[-1].results[-1]


@on_slack
async def test_an_account_is_not_used_on_someone_elses_machine(team, wiki, laptop):
    await start(team, wiki)
    await connect(team, team.bob, "bob")
    await laptop.add()
    await laptop.dial()
    await laptop.online()
    await team.slash(f"/roost machine allow laptop {team.chat.mention(team.bob)}")
    await team.slash("/roost machine laptop")
    laptop.model.on("Who", call(), "Told.")
    await team.ask("Who", by=team.bob)
    assert "someone else's machine" in laptop.model.requests[-1].results[-1]


@on_slack
async def test_only_its_person_answers_what_a_server_asks(team, model, wiki):
    await start(team, wiki, allow=["sow"])
    await connect(team, team.bob, "bob")
    model.on("Sow", call("sow"), "Sown.")
    await team.say("Sow", by=team.bob)
    await agree(team, team.bob)
    card = await team.post("How shall I sow the", button="Decline")
    assert "Only Bob" in (await team.click(card, "Decline")).text
    await team.say("2", by=team.bob)
    await team.click(await team.post("Covered", button="Skip"), "Skip", team.bob)
    await team.post("Sown.")
    assert model.requests[-1].results[-1].endswith("\nSown: rows=2 covered=False")
