"""A forum as one of an agent's homes, through the whole bot."""


async def test_a_forum_home_gets_answers_but_no_welcome_or_pin(team, chat, model):
    forum = chat.add_channel("help", forum=True, tags=["bug"])
    team.config["welcome"] = True
    await team.start(home=[team.id(team.garden), team.id(forum)])
    await team.slash("/note add buy milk")
    await team.post("Write here", team.garden)
    await chat.until(lambda: team.clock.advance(seconds=5) or any(p.pinned for p in chat.posts()))

    first = await chat.forum_post(
        team.bob, forum, "Export fails with E42", "see title", tags=["bug"]
    )
    await team.post("see title", first.place)
    assert "Export fails with E42" in model.requests[-1].prompt
    assert "Tags: bug" in model.requests[-1].prompt
    await team.settled()
    assert chat.posts(chat.dm(team.ada)) == []
    assert chat.calls.count("send") == len(
        [each for each in chat.messages if each.from_bot and not each.private_to]
    )
