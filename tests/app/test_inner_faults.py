"""Whatever raises inside Roost, each message still ends in one answer or one notice."""

import asyncio
import os
import random
import re
from contextlib import suppress

import pytest

from bot.app import wiring
from tests.fakes.model import Call
from tests.harness.sabotage import ERRORS, Saboteur

ROUNDS = int(os.environ.get("ROOST_FAULT_ROUNDS", 20))
SEED = int(os.environ.get("ROOST_FAULT_SEED", 1))

pytestmark = pytest.mark.faults_logged


@pytest.fixture
def saboteur(monkeypatch):
    saboteur, features = Saboteur(), wiring.features
    saboteur.infiltrate_store(monkeypatch)
    monkeypatch.setattr(wiring, "features", lambda config: saboteur.infiltrated(features(config)))
    return saboteur


def answer_every_code_word(request):
    """Quoted lines are context, so only the words outside them are answered."""
    said = request.prompt or [entry.text for entry in request.entries if entry.kind == "user"][-1]
    words = re.findall(r"(?m)^(?:Look up|Say) (word\d+x\d)", said)
    if "\nLook up" in said and not request.results:
        return Call("roost_read_conversations", query="peas")
    return "Answered " + " ".join(words)


async def busy_round(team, saboteur, number, places):
    """Five messages at once: some queue behind others, one needs a tool and one has a file."""
    chat, (top, thread) = team.chat, places
    earlier, fresh = set(chat.posts()), await team.new_thread()
    script = [
        (top, "Say", None),
        (top, "Say", None),
        (thread, "Look up", None),
        (thread, "Say", {"beds.txt": b"peas"}),
        (fresh, "Say", None),
    ]
    words = {f"word{number}x{n}": place for n, (place, _, _) in enumerate(script)}
    await asyncio.gather(
        *(
            team.say(f"{verb} {word}", place, files=files)
            for word, (place, verb, files) in zip(words, script, strict=True)
        )
    )

    def endings(word):
        posts = [post for post in chat.posts(words[word]) if post not in earlier]
        finished = [post for post in posts if "Stop" not in post.buttons]
        answers = [p for p in finished if word in p.text and "Partial answer" not in p.text]
        notices = [p for p in finished if "Retry" in p.buttons or "Not accepted" in p.text]
        notices += [p for p in finished if "could not be shown" in p.text and p not in answers]
        return answers, notices

    async def all_ended():
        await chat.until(lambda: all(any(endings(word)) for word in words), 60)
        await team.settled()

    waiting = asyncio.create_task(all_ended())
    while not waiting.done():
        await asyncio.wait([waiting], timeout=0.2)
        if saboteur.struck:
            team.clock.advance(seconds=1)  # Shortens the back-off.
    with suppress(AssertionError):
        waiting.result()

    struck = f"round {number}, after a fault in {saboteur.struck}"
    for word in words:
        answers, notices = endings(word)
        assert len(answers) == 1 or (not answers and notices), f"{word} in {struck}"
    notices = {post for word in words for post in endings(word)[1]}
    assert len(notices) <= (1 if saboteur.struck else 0), struck
    assert not [post for post in chat.posts() if "Stop" in post.buttons], struck


async def test_no_fault_inside_roost_loses_or_doubles_an_answer(team, chat, model, saboteur):
    model.default = answer_every_code_word
    await team.start(parallel_runs=2)
    places = team.garden, await team.new_thread()
    await busy_round(team, saboteur, 0, places)
    saboteur.aim()
    await busy_round(team, saboteur, 1, places)
    usual, choose, struck = dict(saboteur.calls), random.Random(f"{SEED} {chat.name}"), []

    for number in range(2, 2 + ROUNDS):
        family = choose.choice(["store", "store", "feature"])
        saboteur.aim(family, choose.randint(1, usual[family] * 9 // 10), choose.choice(ERRORS))
        await busy_round(team, saboteur, number, places)
        struck += filter(None, [saboteur.struck])

    saboteur.aim()
    await busy_round(team, saboteur, 2 + ROUNDS, places)
    assert len(struck) >= ROUNDS // 2
    assert len(set(struck)) >= min(5, ROUNDS // 4)
