import asyncio

import pytest

from platforms.content import (
    Button,
    Command,
    Field,
    FieldErrors,
    Form,
    Later,
    Option,
    Post,
    Private,
    Suggestions,
)
from platforms.discord import interactions
from platforms.events import ChatMessage
from tests.platforms.recorder import running

FORM = Form("Edit", "edit:1", (Field("text", "Text", "text"),))
CARD = Post("Card", buttons=(Button("Go", "go:1"),))
LISTED = "GET /applications/{application}/commands"
CALLBACK = "POST /interactions/{id}/{token}/callback"


@pytest.fixture
def slow(chat, receiver, monkeypatch):
    """Makes the receiver answer only once the interaction has been acknowledged without it."""
    monkeypatch.setattr(interactions, "DEFER_SECONDS", 0.01)

    async def interact(interaction):
        before = chat.calls.count(CALLBACK)
        await chat.until(lambda: chat.calls.count(CALLBACK) > before)
        if isinstance(receiver.response, Exception):
            raise receiver.response
        return receiver.response

    receiver.interact = interact


async def test_commands_are_written_only_when_they_changed(chat, receiver, garden, ada):
    for start, writes in enumerate((1, 1, 2), 1):
        if start == 3:
            receiver.commands = (*receiver.commands, Command("roost", "stop", "Stop the run"))
        async with running(chat.platform(), receiver):
            await chat.until(lambda start=start: chat.calls.count(LISTED) == start)
            await chat.until(lambda writes=writes: chat.calls.count("sync_commands") >= writes)
            await chat.slash(ada, garden, "/roost status")
        assert chat.calls.count("sync_commands") == writes


async def test_a_throttled_sync_is_retried_once_and_delays_nothing(chat, receiver, garden, ada):
    chat.fail("sync_commands", "429", retry_after=0.05)
    held = chat.fail("sync_commands", "hold")
    async with running(chat.platform(), receiver):
        await held.hit.wait()
        await receiver.heard(await chat.say(ada, garden, "hello"))
        held.release.set()
        commands = await chat.until(lambda: chat.commands)
        for _ in range(5):
            await chat.drop_sockets()
            await chat.until(lambda: chat.connections)
            await receiver.heard(await chat.say(ada, garden, "again"))
    assert chat.calls.count("sync_commands") == 2
    assert {command["name"] for command in commands} == {"roost", "note", "Add to note"}


@pytest.mark.parametrize("count", [25, 26, 40])
async def test_every_command_of_a_large_group_can_be_run(chat, receiver, garden, ada, count):
    names = [f"c{n}" for n in range(count)]
    receiver.commands = [Command("roost", name, "Does it " * 20, "text") for name in names]
    async with running(chat.platform(), receiver):
        for name in names:
            await chat.slash(ada, garden, f"/roost {name} with words")
    assert [(c.name, c.text) for c in receiver.interactions] == [(n, "with words") for n in names]
    [group] = [command for command in chat.commands if command["type"] == 1]
    assert group["options"][-1]["name"] == ("c24" if count == 25 else "more")


async def test_more_suggests_names_and_then_their_arguments(chat, receiver, garden, ada):
    receiver.commands = [Command("roost", f"c{n}", "Does it", "text") for n in range(32)]
    async with running(chat.platform(), receiver):
        receiver.response = Suggestions((Option("C3", "c3"), Option("C30", "c30")))
        assert (await chat.suggest(ada, garden, "/roost 3")).suggestions == ["c3", "c30"]
        assert (await chat.suggest(ada, garden, "/roost")).suggestions == ["c30"]
        receiver.response = Suggestions((Option("Qwen", "qwen3"),))
        assert (await chat.suggest(ada, garden, "/roost c31 q")).suggestions == ["qwen3"]
    asked = [(each.name, each.text) for each in receiver.interactions]
    assert asked == [("", "3"), ("", ""), ("c31", "q")]


async def test_suggestions_are_cut_to_what_discord_takes(chat, platform, receiver, garden, ada):
    receiver.response = Suggestions(tuple(Option("🌱" * 200, str(n)) for n in range(40)))
    answer = await chat.suggest(ada, garden, "/roost search be")
    assert answer.suggestions == [str(n) for n in range(25)]


async def test_a_command_in_a_dm_has_roles_names_and_a_file(chat, receiver, garden, ada):
    receiver.commands = [Command("note", "import", "Import", "text", takes_file=True)]
    async with running(platform := chat.platform(), receiver):
        line = f"/note import <#{garden.channel}>"
        await chat.slash(ada, chat.dm(ada), line, files={"note.md": b"# Seeds"})
        [call] = receiver.interactions
        assert (call.setting, call.person.roles, call.text) == ("dm", ("700",), "#garden")
        assert await platform.download(call.files[0]) == b"# Seeds"


async def test_buttons_and_open_forms_outlive_a_restart(chat, receiver, thread, ada):
    receiver.response = FORM
    async with running(platform := chat.platform(), receiver):
        await platform.send(thread, CARD, "key")
        form = (await chat.click(ada, chat.posts()[0], "Go")).form
    receiver.response = None
    chat.archive(thread)
    async with running(chat.platform(), receiver):
        await chat.submit(ada, form, {"text": "kept"})
        await chat.click(ada, chat.posts()[0], "Go")
    _, submission, click = receiver.interactions
    assert (submission.values, submission.place) == ({"text": "kept"}, thread)
    assert (click.action, click.place) == ("go:1", thread)


async def test_a_slow_answer_is_deferred_and_stays_private(
    chat, slow, platform, receiver, garden, ada
):
    receiver.response = Private(Post("At last"), replace=True)
    await platform.send(garden, CARD, "key")
    for answer in (
        await chat.slash(ada, garden, "/roost status"),
        await chat.click(ada, chat.posts()[0], "Go"),
    ):
        [message] = await chat.until(lambda answer=answer: answer.messages)
        assert (message.text, message.private_to) == ("At last", ada)
    assert [post.text for post in chat.posts()] == ["Card"]
    await receiver.heard(await chat.say(ada, garden, "done"))
    assert [each.text for each in receiver.of(ChatMessage)] == ["Card", "done"]


async def test_a_slow_form_waits_behind_a_button(
    chat, slow, platform, receiver, garden, ada, monkeypatch
):
    receiver.response = FORM
    [offer] = (await chat.slash(ada, garden, "/roost status")).messages
    monkeypatch.setattr(interactions, "DEFER_SECONDS", 2)
    assert (await chat.click(ada, offer, "Open")).form.title == "Edit"


async def test_a_slow_failure_is_admitted(chat, slow, platform, receiver, garden, ada):
    receiver.response = OSError("disk full")
    assert "did not work" in (await chat.slash(ada, garden, "/roost status")).text


async def test_a_late_answer_that_fails_is_admitted(chat, platform, receiver, garden, ada):
    async def fail():
        raise OSError

    receiver.response = Later(fail)
    assert "did not work" in (await chat.slash(ada, garden, "/roost status")).text


async def test_a_late_answer_can_replace_a_private_one(chat, platform, receiver, garden, ada):
    receiver.response = Private(CARD)
    [page] = (await chat.slash(ada, garden, "/roost status")).messages
    receiver.response = Later(lambda: asyncio.sleep(0, Private(Post("Page 2"), replace=True)))
    await chat.click(ada, page, "Go")
    await chat.until(lambda: page.text == "Page 2")
    assert page.buttons == {}


async def test_a_click_that_was_not_stored_is_not_acknowledged(
    chat, platform, receiver, garden, ada, caplog
):
    stored, failed = receiver.interact, asyncio.Event()

    async def fail(interaction):
        receiver.interact = stored
        failed.set()
        raise OSError

    receiver.interact = fail
    await platform.send(garden, CARD, "key")
    lost = asyncio.create_task(chat.click(ada, chat.posts()[0], "Go"))
    await failed.wait()
    await chat.click(ada, chat.posts()[0], "Go")
    assert (lost.done(), chat.calls.count(CALLBACK)) == (False, 1)
    lost.cancel()


@pytest.mark.parametrize("typed", ["*my* <@1> words", "a ``` fence", "long " * 800])
async def test_a_refused_form_gives_its_text_back(chat, platform, receiver, garden, ada, typed):
    receiver.response = FORM
    form = (await chat.slash(ada, garden, "/roost status")).form
    receiver.response = FieldErrors({"text": "Too vague."})
    [message] = (await chat.submit(ada, form, {"text": typed})).messages
    assert message.text.startswith("Too vague.") and message.private_to == ada
    assert typed in message.text or [typed.encode()] == list(message.files.values())
