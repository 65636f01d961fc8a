async def test_each_new_home_is_welcomed_once(team, chat, model):
    shed, market = chat.add_channel("shed"), chat.add_channel("market")
    team.config["welcome"] = True
    await team.start(guest=[team.id(market)])
    welcome = await team.post("Write here")
    assert all(word in welcome.text for word in ("Moss", "thread", "React", "/note"))

    await team.ask("Like this?", await chat.thread(welcome))
    assert "Reply in a thread" in model.requests[-1].prompt

    await team.restart(home=[team.id(shed), team.id(team.garden)], respond_to="mentions")
    await team.post("Mention me", shed)
    await team.settled()
    assert [post.place for post in chat.posts() if "Hello" in post.text] == [team.garden, shed]
