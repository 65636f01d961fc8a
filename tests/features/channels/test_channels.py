"""Adding and removing channels from chat."""

import tomllib

from tests.harness.team import on_discord, on_slack

MENTIONS, HOME = "Answer mentions here", "Make this a home"


async def mention(team, place, by=None, text="are you there?"):
    return await team.say(f"{team.chat.mention(team.chat.bot_id)} {text}", place, by)


async def offer_to(team, person):
    return await team.post("which has no agent", team.chat.dm(person), button=HOME)


def comment_config(team):
    path = team.folder / "config.toml"
    commented = path.read_text().replace("\nowners =", " # our first bed\nowners =")
    path.write_text(f"# Our own words.\n{commented}")
    return path


async def test_an_owner_adds_a_channel_and_removes_it_again(team, chat, model):
    market = chat.add_channel("market")
    await team.start(history="off")
    path = comment_config(team)
    before = path.read_text()
    await team.say("The secret price is 7.", market, team.bob)
    await mention(team, market)
    offer = await offer_to(team, team.ada)
    assert all(each in offer.text for each in ("#market", "earlier history", "every message"))
    assert "so it reads itself, 1 other channel and the note" in offer.text

    hold = await team.busy()
    clicked = await team.click(offer, MENTIONS)
    await team.say("Sent meanwhile")
    await team.told(clicked, "now answers mentions in #market")
    model.models.add("other-model")
    await team.told(await team.slash("/roost model other-model"), "other-model")
    hold.release()
    await team.post("Re: Sent meanwhile")
    assert model.requests[-1].body["model"] == "other-model"
    assert tomllib.loads(path.read_text())["agents"]["moss"]["guest"] == [team.id(market)]
    assert set(before.splitlines()) < set(path.read_text().splitlines())

    await mention(team, market, team.bob, "prices?")
    await team.post("Re: prices?", market)
    assert not any("secret price" in request.prompt for request in model.requests)
    await team.told(await team.click(offer, HOME), "already works in #market")

    await team.told(await team.slash("/roost channels", by=team.bob), "Only an owner")
    [listed] = (await team.told(await team.slash("/roost channels"), "#market")).messages
    await team.told(await chat.pick(team.ada, listed, "Remove a channel", "#garden"), "only home")
    await team.told(await chat.pick(team.ada, listed, "Remove a channel", "#market"), "no longer")
    assert tomllib.loads(path.read_text())["agents"]["moss"]["guest"] == []
    await mention(team, market, team.bob, "still there?")
    await team.post("I don't answer in #market", chat.dm(team.bob))
    await team.settled()
    assert len(chat.posts(market)) == 1
    assert sum("Re: Sent meanwhile" in text for text in team.texts()) == 1


async def test_only_owners_who_can_see_it_get_an_offer_and_others_one_hint(team, chat, model):
    cleo = chat.add_person("Cleo")
    board = chat.add_channel("board", private=True, members=[team.bob, cleo])
    team.add_agent("fern", chat.add_channel("shed"), owners=[team.id(cleo)], history="30d")
    await team.start()
    for _ in range(2):
        await mention(team, board, team.bob)
    offer = await offer_to(team, cleo)
    await team.post("One of my owners", chat.dm(team.bob))
    await team.ask("Meanwhile")
    await team.settled()
    assert "Fern" in offer.text and "Moss" not in offer.text and "last 30 days" in offer.text
    assert [len(chat.posts(chat.dm(each))) for each in (team.ada, team.bob, cleo)] == [0, 1, 1]
    assert chat.posts(board) == []

    stolen = await team.click(
        await team.ask("Hi", chat.dm(team.ada)), "", action=offer.buttons[HOME]
    )
    await team.told(stolen, "Only an owner of Fern")
    await chat.leave(cleo, board)
    await team.told(await team.click(offer, HOME, cleo), "that you can see yourself")


@on_slack
async def test_the_list_explains_each_channel_a_page_at_a_time_and_names_no_secret(team, chat):
    for number in range(10):
        chat.add_channel(f"plot-{number}")
    chat.add_channel("merger", private=True, members=[team.bob])
    await chat.share(chat.add_channel("customers"), "external")
    await team.start(guest="all")
    await team.stored(lambda tx: len(team.roost.agents.joined) == 12)
    first = await team.told(await team.slash("/roost channels"), "1 to 8 of 12")
    assert "Guests or outsiders can see it, so it reads only itself" in first.text
    assert "7 other channels and the note" in first.text
    assert "1 channel that you cannot read" in first.text
    second = await team.told(await team.click(first.messages[-1], "More"), "9 to 12 of 12")
    assert "merger" not in first.text + second.text
    await team.told(await team.slash("/roost channels merger"), "None that you can read")
    assert "plot" not in (await team.ask("!channels")).text


@on_discord
async def test_a_read_only_config_gets_the_line_to_add(team, chat):
    market = chat.add_channel("market")
    await team.start()
    path = comment_config(team)
    path.chmod(0o444)
    await mention(team, market)
    offer = await offer_to(team, team.ada)
    line = f'home = ["{team.id(team.garden)}", "{team.id(market)}"]'
    refused = await team.told(await team.click(offer, HOME), line)
    assert "`/roost more reload`" in refused.text
    assert market.channel not in path.read_text()

    path.chmod(0o640)
    await team.told(await team.click(offer, HOME), "#market is now a home of Moss")
    assert f"{line} # our first bed" in path.read_text()
    assert path.stat().st_mode & 0o777 == 0o640
    assert (await team.ask("Home now?", market)).text == "Re: Home now?"


@on_slack
async def test_an_invitation_is_an_offer_too(team, chat):
    pond = chat.add_channel("pond", joined=False)
    await team.start()
    await chat.invite(team.ada, pond)
    assert "#pond" in (await offer_to(team, team.ada)).text


@on_slack
async def test_a_channel_that_is_already_read_is_offered_and_left_as_such(team, chat):
    news = chat.add_channel("news")
    await team.start(reads=[team.id(news)])
    await mention(team, news)
    offer = await offer_to(team, team.ada)
    assert "already reads" in offer.text and "reads nothing" not in offer.text
    await team.told(await team.click(offer, MENTIONS), "now answers mentions")
    [listed] = (await team.told(await team.slash("/roost channels"), "#news")).messages
    await team.told(await chat.pick(team.ada, listed, "Remove a channel", "#news"), "still reads")


async def test_each_post_shows_its_agent_once_several_share_the_bot(team, chat, model):
    shed = chat.add_channel("shed")
    await team.start()
    alone = await team.ask("Alone?")
    team.add_agent("fern", shed, picture=":herb:")
    team.write_config()
    await team.told(await team.slash("/roost reload"), "Reloaded")

    model.on("At length", "Leeks like frost. " * 900)
    await team.ask("At length", shed)
    await team.settled()
    of_moss, of_fern = await team.ask("Together?"), chat.posts(shed)
    assert len(of_fern) > 1 and alone.text == "Re: Alone?"
    if chat.name == "slack":
        for post, name in [*((each, "Fern") for each in of_fern), (of_moss, "Moss")]:
            assert post.extra.get("username") == name or f"\n{name}" in post.text
        assert of_fern[-1].extra == {"username": "Fern", "icon_emoji": ":herb:"}
    else:
        assert all("\n-# Fern" in each.text for each in of_fern)
        assert of_moss.text == "Re: Together?\n-# Moss"
