"""A model names a to-do, a reminder or a fact by its words, and a guessed ID changes nothing."""

import pytest

from bot.base.refusal import Refusal
from bot.kernel.naming import pick
from tests.fakes.model import Call
from tests.harness.minds import have_it
from tests.harness.team import on_slack

TEXTS = {"T1": "Fix the side gate", "T2": "Paint the gate", "T3": "Bed 10", "T4": "Paint the gate"}


@pytest.mark.parametrize(
    ("given", "outcome"),
    [
        ("Fix the gate.", "T1"),
        ("SIDE gâte", "T1"),
        ("T1 Fix the si…", "T1"),
        ("T4: paint the gate", "T4"),
        ("`t3`", "T3"),
        ("T1", "UNCLEAR"),
        ("gate", "UNCLEAR"),
        ("Paint the gate", "UNCLEAR"),
        ("T3 Fix the side gate", "NOT_FOUND"),
        ("Bed 1", "NOT_FOUND"),
        ("", "NOT_FOUND"),
    ],
)
def test_words_pick_one_thing_or_none(given, outcome):
    try:
        found = pick(given, TEXTS, noun="to-do", asked={"t3"})
    except Refusal as refusal:
        found = refusal.code
        assert "Bed 10" not in refusal.message
    assert found == outcome


@pytest.mark.parametrize(
    ("given", "outcome"),
    [
        ("1:1", "2"),
        ("5 eggs", "6"),
        ("#5 eggs", "5"),
        ("Reminder 5 for Ada", "5"),
        ("10:00", "NOT_FOUND"),
        ("8 water bed", "UNCLEAR"),
        ("#8 water bed 8", "8"),
    ],
)
def test_a_number_among_the_words_is_no_reminders_id(given, outcome):
    texts = {"1": "Pay", "2": "1:1 with Bob", "5": "Buy eggs", "6": "Boil 5 eggs", "10": "Mow"}
    texts |= {"7": "Water bed 8", "8": "Water bed 8"}
    choices = {id: f"Reminder {id} for Ada, at 15:00: {text}" for id, text in texts.items()}
    try:
        found = pick(given, texts, noun="reminder", asked=(), choices=choices)
    except Refusal as refusal:
        found = refusal.code
    assert found == outcome


def test_a_long_list_offers_the_closest_first():
    texts = {f"T{n}": f"Sow row {n}" for n in range(30)} | {"T30": "Fix the side gate"}
    with pytest.raises(Refusal, match="Choose from: Fix the side gate;"):
        pick("fixed the gate", texts, noun="to-do", asked=(), choices=texts)


def todo(text):
    return Call("add_to_note", text=f"- [ ] {text}")


def reminder(text):
    return Call("remind", text=text, when="in 2 days")


def fact(text):
    return Call("remember", text=text)


@pytest.mark.parametrize(
    ("make", "tool", "more", "id", "look"),
    [
        (todo, "update_todo", {"done": True}, "T1", "/note show"),
        (reminder, "cancel_reminder", {}, "1", "/roost remind"),
        (fact, "forget", {}, "f1", "/roost memory"),
    ],
)
async def test_an_id_counts_only_if_a_person_wrote_it(team, model, make, tool, more, id, look):
    async def attempt(request, *texts):
        model.on(request, *(Call(tool, text=text, **more) for text in texts), f"Re: {request}")
        await team.say(request)
        return (await team.post(f"Re: {request}")).text

    async def shown():
        return (await team.slash(look)).text

    await team.start()
    await have_it(team, make("Order compost"), make("Fix the side gate"))
    before = await shown()
    assert "Not saved or done" in await attempt("I fixed the gate at 1, as in my 1:1", id)
    assert await shown() == before

    assert "Not saved or done" not in await attempt("I did fix it", id, "fix the gate")
    assert "compost" not in model.requests[-1].results[-1]
    assert before != (after := await shown())
    assert "Not saved or done" not in await attempt(f"Now #{id}", id)
    assert await shown() != after


@on_slack
async def test_a_refusal_to_forget_quotes_the_facts_that_may_be_meant(team):
    await team.start()
    await have_it(team, *map(fact, ["The gate is blue.", "The gate code is 12.", "We grow kale."]))
    for text in ("gate", "gate colour"):
        refusal = (await team.use("forget", text=text))["message"]
        assert "f1 The gate is blue" in refusal and "f2 The gate code" in refusal
        assert "kale" not in refusal
    assert await team.use("forget", text="#f1 gate") == {"forgotten": "f1"}


@on_slack
async def test_of_two_like_to_dos_the_open_one_is_ticked(team):
    await team.start()
    await have_it(team, Call("add_to_note", text="- [x] Mow\n- [ ] Mow"))
    assert (await team.use("update_todo", text="mow", done=True))["id"] == "T2"
