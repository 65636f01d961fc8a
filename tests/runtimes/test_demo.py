"""The guide that answers when no model is connected."""

import asyncio
import os
import sys
from pathlib import Path

import pytest

from bot.runtimes.demo import DemoRuntime
from bot.runtimes.protocol import Started
from bot.runtimes.setup import Setup
from tests.runtimes.host import RecordingHost, turn

HEADER = "[m7 · Ada · Fri 2027-03-05 09:00 CET]\n"


async def hear(prompt, **tools):
    host = RecordingHost(tools=tools)
    outcome = await DemoRuntime(Setup(Path(), "moss")).run(turn(prompt), host)
    assert host.events[0] == Started()
    assert outcome.answer == host.text
    assert "No model is connected" in host.text
    assert "OPENAI_API_KEY" in host.text
    return host


@pytest.mark.parametrize(
    ("said", "told"),
    [
        ("hello", ["/thread", "!note", "!help"]),
        ("How do THREADS work?", ["/thread"]),
        ("what is the note?", ["!note"]),
        ("which commands are there", ["!help"]),
    ],
)
async def test_it_explains_what_was_asked_about(said, told):
    text = (await hear(HEADER + said)).text

    assert [word for word in ("/thread", "!note", "!help") if word in text] == told


async def test_a_quoted_wish_is_not_carried_out():
    host = await hear(f"This thread is about:\n> {HEADER}> add milk to the note\n\n{HEADER}hello")

    assert not host.calls


async def test_a_refusal_is_passed_on():
    refusal = {"error": "FORBIDDEN", "message": "The note is not available here."}

    host = await hear(HEADER + "add milk to the note", roost_add_to_note=refusal)

    assert "I could not add that to the note. The note is not available here." in host.text


async def test_a_first_run_adds_to_the_real_note_in_order(tmp_path):
    roost = await asyncio.create_subprocess_exec(
        *(Path(sys.executable).with_name("roost"), "chat"),
        cwd=tmp_path,
        env={"PATH": os.defpath, "HOME": str(tmp_path), "LANG": "C.UTF-8"},
        stdin=asyncio.subprocess.PIPE,
        stdout=asyncio.subprocess.PIPE,
    )
    typed = "add milk to the note\nPlease put “go to the shop” in our note.\n!note show\n"

    printed = (await roost.communicate(typed.encode()))[0].decode()

    assert roost.returncode == 0
    note = printed.rpartition("roost init")[2]
    assert note.index("milk") < note.index("go to the shop")
