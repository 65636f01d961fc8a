"""Commands, buttons, menus, forms and shortcuts."""

import asyncio

from platforms.content import (
    Button,
    Field,
    FieldErrors,
    Form,
    Later,
    Menu,
    Option,
    Post,
    Private,
)
from platforms.events import (
    Click,
    CommandCall,
    ShortcutCall,
    Submission,
)
from tests.platforms.contract.steps import posted

COLOURS = (Option("Red", "r"), Option("Green", "g"))
FORM = Form(
    "Plant something",
    "plant:7",
    (
        Field("name", "Name", value="Fern"),
        Field("care", "Care", "text", required=False),
        Field("colour", "Colour", "choice", "g", COLOURS),
    ),
)


async def opened_form(chat, receiver, person, place, form=FORM):
    receiver.response = form
    return (await chat.slash(person, place, "/roost status")).form


async def test_a_command_gets_a_private_answer(chat, platform, receiver, garden, ada, bob):
    receiver.response = Private(Post(f"Found nothing for {chat.mention(bob)}"))
    answer = await chat.slash(ada, garden, "/roost search beans & <peas>")
    [call] = receiver.interactions
    assert isinstance(call, CommandCall)
    assert (call.group, call.name, call.text) == ("roost", "search", "beans & <peas>")
    assert (call.place, call.person.id) == (garden, ada)
    assert "Found nothing" in answer.text
    assert [(each.private_to, each.pinged) for each in answer.messages] == [(ada, set())]
    assert chat.posts() == []


async def test_a_late_answer_follows_the_acknowledgement(chat, platform, receiver, garden, ada):
    card = await posted(chat, platform, garden, Post("Run", buttons=(Button("Details", "d:1"),)))
    ready = asyncio.Event()

    async def slow():
        await ready.wait()
        return Private(Post("At last"))

    receiver.response = Later(slow)
    answer = await chat.click(ada, card, "Details")
    ready.set()
    await chat.until(lambda: "At last" in answer.text)
    assert answer.messages[-1].private_to == ada
    assert card.text == "Run"


async def test_a_long_private_answer_loses_nothing(chat, platform, receiver, garden, ada):
    text = "\n\n".join(f"Paragraph {n} " + "word " * 50 for n in range(300))
    receiver.response = Private(Post(text))
    answer = await chat.slash(ada, garden, "/roost status")
    [whole] = await chat.until(lambda: [each for each in chat.messages if each.files])
    assert list(whole.files.values()) == [text.encode()]
    assert whole.private_to == ada or whole.place == chat.dm(ada)
    assert "Paragraph 0 " in answer.text
    assert chat.posts(garden) == []


async def test_clicks_and_picks_say_who_did_what_where(chat, platform, receiver, garden, ada, bob):
    thread = await chat.thread(await chat.say(ada, garden, "root"))
    post = Post("Pick", buttons=(Button("Go", "go:1"),), menus=(Menu("Colour", "c:1", COLOURS),))
    card = await posted(chat, platform, thread, post)
    await chat.click(ada, card, "Go")
    await chat.pick(bob, card, "Colour", "Green")
    await chat.click(ada, card, "Old", action="old:9")
    assert all(isinstance(each, Click) for each in receiver.interactions)
    assert [(c.person.id, c.place, c.action, c.value) for c in receiver.interactions] == [
        (ada, thread, "go:1", ""),
        (bob, thread, "c:1", "g"),
        (ada, thread, "old:9", ""),
    ]
    assert len({each.id for each in receiver.interactions}) == 3


async def test_only_a_private_answer_is_ever_replaced(chat, platform, receiver, garden, ada):
    thread = await chat.thread(await chat.say(ada, garden, "root"))
    more = (Button("More", "more"),)
    card = await posted(chat, platform, thread, Post("Public", buttons=more))
    receiver.response = Private(Post("Page 1", buttons=more), replace=True)
    answer = await chat.click(ada, card, "More")
    [page] = await chat.until(lambda: answer.messages)
    assert (card.text, page.private_to, page.place) == ("Public", ada, thread)

    receiver.response = Private(Post("Page 2"), replace=True)
    await chat.click(ada, page, "More")
    await chat.until(lambda: page.text == "Page 2")
    assert receiver.interactions[-1].place == thread


async def test_a_form_comes_back_with_its_values(chat, platform, receiver, garden, ada):
    thread = await chat.thread(await chat.say(ada, garden, "root"))
    card = await posted(chat, platform, thread, Post("Bed", buttons=(Button("Edit", "edit"),)))
    receiver.response = FORM
    form = (await chat.click(ada, card, "Edit")).form
    assert (form.title, form.fields) == (FORM.title, {"name": "Fern", "care": "", "colour": "g"})

    receiver.response = Private(Post("Saved"))
    answer = await chat.submit(ada, form, {"care": "Shade & <water>\n*daily*", "colour": "r"})
    submission = receiver.interactions[-1]
    assert isinstance(submission, Submission)
    assert (submission.action, submission.place, submission.person.id) == ("plant:7", thread, ada)
    assert submission.values == {"name": "Fern", "care": "Shade & <water>\n*daily*", "colour": "r"}
    await chat.until(lambda: "Saved" in answer.text)
    assert answer.messages[0].private_to == ada


async def test_a_form_holds_all_the_text_that_its_limit_promises(
    chat, platform, receiver, garden, ada
):
    text = "x" * platform.limits.form_text
    long = Form("A title " * 20, "edit", (Field("text", "A label " * 20, "text", text),))
    assert (await opened_form(chat, receiver, ada, garden, long)).fields == {"text": text}


async def test_a_refused_submission_says_why(chat, platform, receiver, garden, ada):
    form = await opened_form(chat, receiver, ada, garden)
    receiver.response = FieldErrors({"name": "The name **Ada** is taken."})
    answer = await chat.submit(ada, form)
    await chat.until(lambda: "is taken." in answer.text)
    # Slack's errors are plain text. On Discord they are a message.
    assert (r"\*\*Ada\*\*" if chat.name == "discord" else "**Ada**") in answer.text
    assert chat.posts() == []


async def test_a_form_takes_a_file(chat, platform, receiver, garden, ada):
    upload = Form("Import", "import", (Field("file", "File", "file"),))
    form = await opened_form(chat, receiver, ada, garden, upload)
    receiver.response = None
    await chat.submit(ada, form, files={"note.md": b"# Seeds"})
    [file] = receiver.interactions[-1].files
    assert (file.name, await platform.download(file)) == ("note.md", b"# Seeds")


async def test_a_shortcut_carries_its_message(chat, platform, receiver, garden, ada, bob):
    thread = await chat.thread(await chat.say(ada, garden, "root"))
    said = await chat.say(ada, thread, "Buy seeds")
    receiver.response = Private(Post("Added"))
    answer = await chat.shortcut(bob, said, "Add to note")
    [call] = receiver.interactions
    assert isinstance(call, ShortcutCall)
    assert (call.action, call.person.id, call.place) == ("note:add", bob, thread)
    assert (call.message.id, call.message.text) == (said.id, "Buy seeds")
    await chat.until(lambda: "Added" in answer.text)
