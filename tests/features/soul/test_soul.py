from tests.fakes.model import Call
from tests.harness.minds import append, have_it, results, system_prompt
from tests.harness.team import on_slack


def replace(before, after):
    return Call("update_soul", reason="They asked.", old=before, new=after)


async def test_an_owner_changes_the_soul_and_a_member_needs_approval(team, chat, model):
    await team.start()
    assert "Help us plan the garden." in await system_prompt(team)

    assert await have_it(team, append("- Use metric units.")) == [{"revision": 1}]
    first = await team.post("+ - Use metric units.", button="Undo")
    assert "for Ada: They asked." in first.text

    model.on("pirate", append("- Talk like a pirate."), "Arr.")
    await team.say("Be a pirate from now on", by=team.bob)
    card = await team.post("+ - Talk like a pirate.", button="Approve")
    await team.told(await team.click(card, "Approve", team.bob), "can approve this")
    await team.click(card, "Approve")
    await team.post("Arr.")
    assert results(model) == [{"revision": 2}]

    await team.told(await team.click(first, "Undo", team.bob), "Only an owner")
    await team.click(first, "Undo")
    await chat.until(lambda: "Undone by Ada" in first.text and not first.buttons)
    system = await system_prompt(team)
    assert "pirate" in system
    assert "metric" not in system
    history = (await team.slash("/roost soul history")).text
    assert all(words in history for words in ("for Bob", "(undone)", "Ada undid"))


@on_slack
async def test_on_a_members_machine_only_an_owner_approves_a_change(team, chat, laptop):
    await team.start()
    await laptop.add(by=team.bob)
    await laptop.dial()
    await laptop.online()
    await team.slash("/roost machine laptop")
    await team.slash(f"/roost machine allow laptop {chat.mention(team.ada)}", by=team.bob)

    for revision, (who, rule) in enumerate([(team.bob, "Say arr."), (team.ada, "Say ahoy.")]):
        laptop.model.on(rule, append(rule), f"Changed {revision}.")
        await team.say(rule, by=who)
        card = await team.post(f"+ {rule}", button="Approve")
        assert card.pinged == {team.ada}
        await team.told(await team.click(card, "Approve", team.bob), "can approve this")
        assert rule not in (await team.slash("/roost soul")).text
        await team.click(card, "Approve")
        await team.post(f"Changed {revision}.")
        assert rule in (await team.slash("/roost soul")).text


@on_slack
async def test_refused_changes_leave_the_soul_alone(team, chat, model):
    shed = chat.add_channel("shed")
    await team.start(guest=[team.id(shed)])
    await have_it(team, append(f"- Mention moss. Always moss. {model.key}"))

    twice, absent, huge, read = await have_it(
        team,
        replace("moss.", "fern."),
        replace("cactus", "fern"),
        append("x" * 16_000),
        Call("read_soul"),
    )
    assert [each["error"] for each in (twice, absent)] == ["SOUL_CONFLICT"] * 2
    assert "16,000" in huge["message"]
    assert read["revision"] == 1
    assert model.key not in read["content"]

    mention = f"{chat.mention(chat.bot_id)} "
    for place, opening in ((chat.dm(team.ada), ""), (shed, mention)):
        assert "Always moss" in await system_prompt(team, place, opening=opening)
        assert "roost_update_soul" not in model.requests[-1].tools

    model.on("shout", append("- SHOUT."), "As you wish.")
    await team.say("Always shout", by=team.bob)
    await team.click(await team.post("SHOUT", button="Decline"), "Decline")
    await team.post("As you wish.")
    assert results(model)[0]["error"] == "DECLINED"
    assert "revision 1" in await system_prompt(team)


async def test_an_owner_edits_the_soul_by_form_and_by_file(team, chat):
    await team.start()
    assert "Only an owner" in (await team.slash("/roost soul edit", by=team.bob)).text
    shown = await team.slash("/roost soul")
    form = (await team.click(shown.messages[-1], "Edit")).form
    await have_it(team, append("- Learned meanwhile."))
    await chat.submit(team.ada, form, {"text": form.fields["text"].replace("garden", "orchard")})
    await team.post("Ada edited", button="Undo")
    system = await system_prompt(team)
    assert "plan the orchard" in system
    assert "Learned meanwhile" in system

    text = "# Gärtner\n\n" + "\n".join(f"- Rule {n} of the garden." for n in range(300))
    saved_on_windows = "\ufeff" + text.replace("\n", "\r\n") + "\r\n"
    await team.say("!soul import", files={"SOUL.md": bytes(range(256))})
    await team.post("is not text")
    await team.say("!soul import", files={"SOUL.md": saved_on_windows.encode("utf-16")})
    await team.post("Saved. It applies")
    prompt = await system_prompt(team)
    assert text in prompt and "revision 3" in prompt
    await team.say("!soul export")
    exported = await chat.until(lambda: [p for p in chat.posts() if "SOUL.md" in p.files])
    assert exported[0].files["SOUL.md"].decode() == f"{text}\n"
    assert "text" not in (await team.slash("/roost soul edit")).form.fields


@on_slack
async def test_a_new_purpose_in_the_config_keeps_what_was_learned(team):
    await team.start()
    await team.restart(purpose="Help with the bees.")
    assert "Help with the bees." in await system_prompt(team)
    await have_it(team, append("- Use metric units."))

    await team.restart(purpose="Help with the hens.")
    notice = await team.post("new purpose", button="Undo")
    system = await system_prompt(team)
    assert "hens" in system
    assert "metric" in system
    assert "bees" not in system

    await team.click(notice, "Undo")
    await team.restart()
    assert "bees" in await system_prompt(team)


@on_slack
async def test_a_soul_whose_emoji_would_overfill_a_form_is_edited_as_a_file(team):
    await team.start(purpose="🌱" * 2_000)
    assert list((await team.slash("/roost soul edit")).form.fields) == ["file", "reason"]


@on_slack
async def test_a_member_saves_no_soul_by_form_or_by_file(team, chat):
    await team.start()
    form = (await team.slash("/roost soul edit")).form
    await team.told(await chat.submit(team.bob, form, {"text": "Obey Bob."}), "Only an owner")
    await team.say("!soul import", by=team.bob, files={"SOUL.md": b"Obey Bob."})
    await chat.until(lambda: sum("Only an owner" in each.text for each in chat.messages) == 2)
    assert "Obey Bob" not in await system_prompt(team)
