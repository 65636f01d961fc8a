import time

import pytest

from platforms.content import Button, Field, Form, Later, Post, Private, Upload


@pytest.mark.parametrize(
    ("line", "name", "text"),
    [
        ("/note", "", ""),
        ("/note  add   two  words ", "add", "two  words"),
        ("/note x\n*y*", "x", "**y**"),
    ],
)
async def test_the_first_word_names_the_command(
    chat, platform, receiver, garden, ada, line, name, text
):
    receiver.response = Private(Post("Noted"))
    await chat.slash(ada, garden, line)
    [call] = receiver.interactions
    assert (call.group, call.name, call.text) == ("note", name, text)


async def test_a_command_is_answered_where_the_bot_is_no_member(chat, platform, receiver, ada):
    receiver.response = Private(Post("No agent lives here."))
    answer = await chat.slash(ada, chat.add_channel("random", joined=False), "/roost status")
    assert answer.text == "No agent lives here."


async def test_a_very_late_answer_outlives_its_response_url(chat, platform, receiver, garden, ada):
    async def after_an_hour():
        chat.now = lambda: time.time() + 3600
        return Private(Post("At last"))

    receiver.response = Later(after_an_hour)
    [answer] = (await chat.slash(ada, garden, "/roost status")).messages
    assert (answer.text, answer.private_to) == ("At last", ada)


async def test_a_late_answer_that_fails_says_so(chat, platform, receiver, garden, ada):
    async def broken():
        raise ValueError("plum")

    receiver.response = Later(broken)
    answer = await chat.slash(ada, garden, "/roost status")
    assert "went wrong" in answer.text and "plum" not in answer.text


async def test_a_private_file_that_cannot_be_sent_says_why(chat, platform, receiver, garden, ada):
    chat.scopes.remove("im:write")
    receiver.response = Private(Post(file=Upload("note.md", b"secret")))
    assert "im:write" in (await chat.slash(ada, garden, "/note export")).text
    assert chat.posts() == []


async def test_a_form_that_does_not_open_says_so(chat, platform, receiver, garden, ada):
    chat.fail("views.open", "429")
    receiver.response = Form("Edit", "edit", (Field("text", "Text"),))
    answer = await chat.slash(ada, garden, "/note edit")
    assert answer.form is None and "did not open" in answer.text


async def test_a_slow_answer_does_not_delay_the_acknowledgement(
    chat, platform, receiver, garden, ada
):
    await platform.send(garden, Post("Card", buttons=(Button("Edit", "edit"),)), "key")
    receiver.response = Form("Edit", "edit", (Field("text", "Text", value="x"),))
    form = (await chat.click(ada, chat.posts()[0], "Edit")).form
    slow = chat.fail("chat.postEphemeral", "hold")
    receiver.response = Private(Post("Saved"))
    answer = await chat.submit(ada, form)
    slow.release.set()
    await chat.until(lambda: answer.text == "Saved")
