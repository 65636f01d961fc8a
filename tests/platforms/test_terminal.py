import asyncio
import io
import os
import pty
import tempfile
from datetime import UTC, datetime
from pathlib import Path

import pytest

from platforms.content import (
    Button,
    Command,
    Field,
    FieldErrors,
    Form,
    Later,
    Menu,
    Option,
    Post,
    Private,
    Shortcut,
    Suggestions,
    Upload,
)
from platforms.errors import Gone, Rejected
from platforms.events import (
    Autocomplete,
    ChatMessage,
    Click,
    Connected,
    MessageDeleted,
    Place,
    Reacted,
)
from platforms.terminal.platform import TerminalPlatform

MAIN = Place("home")
STOP = (Button("Stop", "stop"),)
BEDS = (Option("North bed", "n"), Option("South bed", "s"))
FORM = Form("Plant", "plant", (Field("what", "What"), Field("bed", "Bed", "choice", "n", BEDS)))


class Bot:
    """Answers each message only when asked to settle, with a preview and then its final."""

    commands = (Command("note", "add", "Add"), Command("note", "import", "Import", takes_file=True))
    shortcuts = (Shortcut("Add to note", "add"),)

    def __init__(self, stdin, stdout=None, answer=None, responses=()):
        self.stdout = stdout or io.StringIO()
        self.platform = TerminalPlatform("home", "Moss", self.until_idle, stdin, self.stdout)
        self.answer = answer or (lambda message: Post(f"Heard {message.text}"))
        self.responses = list(responses)
        self.events, self.interactions, self.waiting, self.posts = [], [], [], []

    async def receive(self, event):
        if getattr(event, "text", "") == "break":
            raise OSError("private detail")
        self.events.append(event)
        if isinstance(event, ChatMessage) and not event.edited_at:
            self.waiting.append(event)

    async def interact(self, interaction):
        if isinstance(interaction, Autocomplete):
            return Suggestions(tuple(Option(each.name, each.name) for each in self.commands))
        self.interactions.append(interaction)
        return self.responses.pop(0) if self.responses else None

    async def until_idle(self):
        while self.waiting:
            message = self.waiting.pop(0)
            place = message.place
            await self.platform.react(place, message.id, "⏳", True)
            card = await self.platform.send(place, Post("Queued"), f"q{message.id}")
            id = await self.platform.send(place, Post("Hea", buttons=STOP), message.id)
            await self.platform.delete(place, card)
            await self.platform.react(place, message.id, "⏳", False)
            await self.platform.edit(place, id, self.answer(message))
            self.posts.append(id)

    @property
    def messages(self):
        return [event for event in self.events if isinstance(event, ChatMessage)]

    @property
    def lines(self):
        return self.stdout.getvalue().splitlines()


async def chat(typed, **script):
    bot = Bot(io.BytesIO(typed if isinstance(typed, bytes) else typed.encode()), **script)
    await bot.platform.run(bot)
    return bot


@pytest.mark.parametrize("typed", ["één\ntwo\n", "\ufefféén\r\n\r\ntwo", "één\ntwo\n/quit\nsix\n"])
async def test_a_pipe_gets_each_settled_answer_and_nothing_else(typed):
    bot = await chat(typed)
    assert bot.events[0] == Connected()
    assert bot.stdout.getvalue() == "Heard één\nHeard two\n"


async def test_a_line_that_fails_is_reported_and_the_next_still_runs():
    bot = await chat(b"caf\xe9\nbreak\ntwo\n")
    assert "not UTF-8" in bot.lines[0]
    assert bot.lines[1:] == ["That did not go through (OSError). Try again.", "Heard two"]


async def test_control_codes_never_reach_the_terminal():
    post = Post("\x1b[2Ja\x9b\rb", footer="\x1b]0;c\x07", buttons=(Button("\x1bd", "d"),))
    bot = await chat("hi", answer=lambda message: post)
    assert bot.lines == ["�[2Ja��b", "�]0;c�", "[1] �d"]


async def test_a_thread_is_entered_left_and_found_again_after_a_restart():
    bot = await chat("one\n/thread\ntwo\n/main\nsix\n/thread 4\nten")
    thread = Place("home", bot.posts[0])
    assert [message.place for message in bot.messages] == [MAIN, thread, MAIN, thread]
    assert (await bot.platform.parent(thread)).text == "Heard one"

    link = bot.platform.link(thread, bot.posts[1])
    again = await chat(f"{link}\nmore", answer=lambda message: Post(f"[Beans]({link})"))
    assert again.messages[0].place == thread
    assert again.lines == [f"Beans ({link})"]
    assert not set(again.posts) & set(bot.posts)
    assert await again.platform.parent(thread) is None


async def test_a_key_posts_once_and_a_post_from_elsewhere_is_labelled():
    bot, thread, now = Bot(io.StringIO()), Place("home", "t0123456789ab"), datetime.now(UTC)
    assert await bot.platform.find(thread, Post("Done"), "key", now, ()) is None
    ids = {await bot.platform.send(thread, Post("Done"), "key") for _ in range(2)}
    assert ids == {await bot.platform.find(thread, Post("Done"), "key", now, ())}
    await bot.platform.run(bot)
    assert bot.lines == ["(in thread t0123456789ab)", "Done"]


async def test_an_edit_prints_again_only_if_the_text_changed():
    bot = await chat("one")
    for post in (Post("Heard one", footer="2s"), Post("Changed")):
        await bot.platform.edit(MAIN, bot.posts[0], post)
        await bot.platform.run(bot)
    assert bot.lines == ["Heard one", "Changed"]


async def test_controls_are_pressed_by_a_number_that_is_never_reused_or_by_label():
    def answer(message):
        return Post(buttons=(Button("Retry", message.text),), menus=(Menu("Bed", "bed", BEDS),))

    bot = await chat("one\ntwo\n/press 1\n/press retry\n/press 6", answer=answer)
    assert bot.lines[:3] == ["[1] Retry", "Bed:  [2] North bed  [3] South bed", "[4] Retry"]
    pressed = [(click.action, click.value) for click in bot.interactions]
    assert pressed == [("one", ""), ("two", ""), ("bed", "s")]


async def test_a_replaced_private_answer_loses_its_buttons():
    async def later():
        return Private(Post("Page 2"), replace=True)

    first = Private(Post("Page 1", buttons=(Button("Next", "next"),)))
    bot = await chat("/note history\n/press 1\n/press 1", responses=[first, Later(later)])
    assert bot.lines[:3] == ["Page 1", "[1] Next", "Page 2"]
    assert "no button 1" in bot.lines[3]


async def test_reactions_edits_deletions_and_actions_name_their_message():
    bot = await chat("one\n/react :+1:\n/react 👍 2\n/edit 1 uno\n/action add to note 1\n/delete 1")
    _, sent, added, removed, edited, deleted = bot.events
    assert isinstance(added, Reacted)
    assert (added.message, added.reaction.emoji) == (bot.posts[0], "👍")
    assert (added.active, removed.active) == (True, False)
    assert (edited.id, edited.text) == (sent.id, "uno")
    assert (bot.interactions[0].action, bot.interactions[0].message) == ("add", edited)
    assert deleted == MessageDeleted("home", sent.id)


@pytest.mark.parametrize(
    ("line", "advice"),
    [
        ("/nope", "//nope"),
        ("/edit 1", "/edit N TEXT"),
        ("/edit 2 mine", "not yours"),
        ("/thread 9", "no message 9"),
        ("/react yes", "one emoji"),
        ("/attach missing.txt", "no file at"),
        ("/attach 'open", "not closed"),
        ("/action", "Add to note"),
        ("/help", "add, import"),
    ],
)
async def test_a_mistake_sends_nothing_and_says_what_to_type(line, advice):
    bot = await chat(f"one\n{line}")
    assert advice in bot.lines[-1]
    assert (len(bot.events), bot.interactions) == (2, [])


async def test_a_path_or_a_doubled_slash_is_a_message():
    bot = await chat("/etc/hosts is odd\n//tmp is full")
    assert [message.text for message in bot.messages] == ["/etc/hosts is odd", "/tmp is full"]


async def test_files_are_attached_to_messages_and_commands(tmp_path):
    path = tmp_path / "my plan.txt"
    path.write_text("beans")
    bot = await chat(f'/attach "{path}" what\'s this?\n/note import "{path}"\n/note add {path}')
    (file,) = bot.messages[0].files
    assert (bot.messages[0].text, file.media_type) == ("what's this?", "text/plain")
    calls = [(call.name, call.text, call.files) for call in bot.interactions]
    assert calls == [("import", "", (file,)), ("add", str(path), ())]
    assert await bot.platform.download(file) == b"beans"
    path.write_text("more beans")
    with pytest.raises(Rejected):
        await bot.platform.download(file)
    path.unlink()
    with pytest.raises(Gone):
        await bot.platform.download(file)


async def test_received_files_stay_in_the_temporary_folder_and_apart(tmp_path, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    bot = await chat("a\nb", answer=lambda m: Post(file=Upload("../../x.txt", m.text.encode())))
    paths = [Path(line.removeprefix("Saved as ")).resolve() for line in bot.lines]
    assert [path.read_text() for path in paths] == ["a", "b"]
    assert all(path.is_relative_to(tmp_path) for path in paths)


@pytest.mark.parametrize(("typed", "bed"), [("2", "s"), ("south bed", "s"), ("", "n")])
async def test_in_a_pipe_the_next_lines_fill_a_form(typed, bed):
    bot = await chat(f"/note add\nbeans\n{typed}\nhi", responses=[FORM, Private(Post("Planted"))])
    assert bot.interactions[1].values == {"what": "beans", "bed": bed}
    assert bot.lines == ["Plant", "Planted", "Heard hi"]


async def test_in_a_pipe_a_refused_form_takes_no_more_lines():
    bot = await chat("/note add\nweeds\n1\nhi", responses=[FORM, FieldErrors({"what": "No."})])
    assert bot.lines == ["Plant", "What: No.", "The form was not sent.", "Heard hi"]


class Keyboard:
    """The person's end of a pseudo-terminal."""

    def __init__(self, fd):
        self.fd, self.screen, self.changed = fd, b"", asyncio.Event()
        asyncio.get_running_loop().add_reader(fd, self.read)

    def read(self):
        self.screen += os.read(self.fd, 65536)
        self.changed.set()

    async def sees(self, text):
        while text.encode() not in self.screen:
            self.changed.clear()
            await self.changed.wait()

    async def types(self, keys, at):
        await self.sees(at)
        os.write(self.fd, keys.encode())


@pytest.fixture
async def console(monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setenv("PROMPT_TOOLKIT_NO_CPR", "1")
    ours, theirs = pty.openpty()
    with os.fdopen(theirs, closefd=False) as stdin, os.fdopen(theirs, "w") as stdout:
        yield Bot(stdin, stdout), Keyboard(ours)
    asyncio.get_running_loop().remove_reader(ours)
    os.close(ours)


async def test_at_a_keyboard_a_preview_can_be_stopped_and_its_final_prints_once(console):
    bot, person = console
    bot.responses = [Private(Post("Stopped"))]
    running = asyncio.create_task(bot.platform.run(bot))
    id = await bot.platform.send(MAIN, Post("Thinking", buttons=STOP), "key")
    await person.types("\x03", at="Thinking")
    await person.sees("Stopped")
    await bot.platform.edit(MAIN, id, Post("[red]Final[/red] <b> \x1b[5m &#27;[5m"))
    await person.types("hello\r/quit\r", at="[red]Final[/red] <b>")
    await running
    assert [(type(click), click.action) for click in bot.interactions] == [(Click, "stop")]
    assert [message.text for message in bot.messages] == ["hello"]
    assert person.screen.count(b"Final") == 1
    assert b"\x1b[5m" not in person.screen


async def test_at_a_keyboard_a_refused_field_is_asked_again_with_what_was_typed(console):
    bot, person = console
    form = Form("Edit", "edit", (Field("text", "Text", "text", "beans"),))
    bot.responses = [form, FieldErrors({"text": "Shorter."}), Private(Post("Kept"))]
    running = asyncio.create_task(bot.platform.run(bot))
    await person.types("/note edit\r", at="›")
    await person.types("\rpeas!\x1b\r", at="beans")
    await person.types("\x7f\x1b\r", at="Shorter.")
    await person.types("/quit\r", at="Kept")
    await running
    assert [call.values["text"] for call in bot.interactions[1:]] == ["beans\npeas!", "beans\npeas"]
