async def test_a_thread_has_its_parent_and_a_history_of_its_own(team, chat, model):
    await team.start()
    answer = await team.ask("What grows in shade?")
    assert answer.text == "Re: What grows in shade?"
    thread = await chat.thread(answer)
    assert (await team.ask("And in clay?", thread)).text == "Re: And in clay?"
    assert "This thread is about" in model.requests[-1].prompt
    assert "Moss" in (await team.slash("/roost status")).text
    await team.restart()
    await team.ask("And in sand?", thread)
    assert "And in clay?" in model.requests[-1].text
