"""Every chat command, button, menu, form and tool of commit 37e9c58 still works, on its data."""

import json

import pytest

from store import outbox
from tests.fakes.model import Call, Hold
from tests.harness.team import on_slack
from tests.release.old_team import SURFACE
from tests.release.replay import SlackReplay

# Each command, in order, with something that its answer shows.
COMMANDS = [
    ("roost help", "automations"),
    ("roost status", "test-model"),
    ("roost threads", "Rhubarb does"),
    ("roost search frost", "When is the frost"),
    ("roost feedback", "Rhubarb does"),
    ("roost usage", "Today:"),
    ("roost agent", "Moss"),
    ("roost model default", "test-model"),
    ("roost effort high", "is now"),
    ("roost mode agent", "inside the workspace"),
    ("roost runtime", "api"),
    ("roost workdir home", "/home"),
    ("roost worktree", "no worktree"),
    ("roost machine", "laptop"),
    ("roost machine use laptop", "offline"),
    ("roost machine host", "bot's host"),
    ("roost machine revoke laptop", "revoked"),
    ("roost soul", "Use metric units"),
    ("roost soul history", "Ada asked"),
    ("roost soul diff 1", "Use metric units"),
    ("roost soul export", "Use metric units"),
    ("roost soul undo", "Use metric units"),
    ("roost soul history", "undone"),
    ("roost memory", "The soil is clay"),
    ("roost memory delete f1", "The soil is clay"),
    ("roost automations", "Water"),
    ("roost automations show Water", "Remind us to water"),
    ("roost automations history Water", "not run yet"),
    ("roost automations pause Water", "Ada paused"),
    ("roost automations resume Prune", "2026-02-01"),
    ("roost automations run Prune", "queued"),
    ("roost automations delete Water", "Remind us to water"),
    ("note show", "Buy compost"),
    ("note history", "Revision 6"),
    ("note diff 4", "Sow peas"),
    ("note instructions", "Keep it short"),
    ("note drafts", "drafts"),
    ("note export", "Net the cabbages"),
    ("note edit", "Edit the note"),
    ("note add Mulch", "revision 7"),
    ("note todo Oil the shears", "revision 8"),
    ("note done 2", "revision 9"),
    ("note undone 2", "revision 10"),
    ("note set 3 Sow chard", "revision 11"),
    ("note remove 1", "revision 12"),
    ("note restore 3", "revision 13"),
    ("note import", "Import a note"),
    ("roost new", "new session"),
    ("roost reflect", "will reflect"),
    ("roost unmute", "as usual"),
    ("roost mute", "only when mentioned"),
]

# Each control's ID, in order, with the option picked if it is a menu's, and what it then shows.
CONTROLS = [
    ("details:{run}", None, "roost_patch_note"),
    ("command:roost:soul:history", None, "Ada asked"),
    ("command:roost:mode", "agent", "inside the workspace"),
    ("use_model:api:test-model", None, "test-model"),
    ("note_page:1:1", None, "Buy compost"),
    ("note_history", None, "Revision 5"),
    ("note_diff:4", None, "Sow beans"),
    ("note_diff", "2", "Buy compost"),
    ("note_preview:3", None, "Sow peas"),
    ("note_edit", None, "Net the cabbages"),
    ("note_sections:0", None, "Spring"),
    ("note_section", "6:1:2", "Buy compost"),
    ("note_draft", "{leeks_draft}", "Sow leeks"),
    ("note_reopen:{leeks_draft}", None, "Sow leeks"),
    ("note_download:{kale_draft}", None, "Sow kale"),
    ("note_discard:{kale_draft}", None, "discarded"),
    ("note_discuss", "{todo}", "Buy compost"),
    ("note_tick:1:0", "tick:{todo}", "Revision 7"),
    ("note_undo:6", None, "Revision 8"),
    ("note_restore:6:8", None, "Revision 9"),
    ("undo_soul:1", None, "undone"),
    ("more_memory:0", None, "The soil is clay"),
    ("delete_memory", "f1", "The soil is clay"),
    ("restore_memory:f1", None, "The soil is clay"),
    ("automation:show:0", "{water}", "Remind us to water"),
    ("automation:pause:{water}", None, "Ada paused"),
    ("machine_allow:laptop", "{bob}", "Bob may now"),
    ("machine_deny:laptop", "{bob}", "Bob may no longer"),
]

# Each form's ID, the command that opens one like it, what is typed, and what it then shows.
AUTOMATION = {"name": "Weed", "prompt": "Weed.", "schedule": "0 8 * * 2", "timezone": "Asia/Tokyo"}
FORMS = [
    ("note_save:9:0:1:", "/note edit", {"text": "# Summer"}, "revision 10"),
    ("note_instruct:10:", "/note instructions", {"text": "Be brief."}, "revision 11"),
    ("note_import", "/note import", {}, "revision 12"),
    ("save_soul:2", "/roost soul edit", {"text": "Be kind.", "reason": "Why not"}, "revision 3"),
    ("save_automation", "/roost automations new", AUTOMATION | {"posts": "when_needed"}, "Weed"),
]

# The controls of a run that is under way, which no stored post can have.
RUN_CONTROLS = {"stop", "steer", "edit_queued", "save_queued", "delete_queued", "stop_task"}
CARD_CONTROLS = {"approve", "decline", "choose"}


def name_of(action):
    return action.partition(":")[0]


async def press(team, post, label, name):
    """Click a button of a run that is under way, under the name that it used to have."""
    arguments = post.buttons[label].partition(":")[2]
    return await team.click(post, label, action=f"{name}:{arguments}")


async def submit(old, form, action, values):
    old.replay.set_action(form, action)
    files = None if values else {"list.md": b"- radishes\n"}
    return await old.chat.submit(old.team.ada, form, values, files=files)


@pytest.mark.parametrize(
    ("chat", "spelling"),
    [("slack", "slash"), ("discord", "slash"), ("slack", "text")],
    indirect=["chat"],
)
async def test_every_command(old, team, model, spelling):
    used = set()

    async def give(line, place=None):
        used.add(" ".join(line.split()[:2]))
        if spelling == "slash":
            return await team.slash(f"/{line}", place)
        return await team.say(f"!{line.removeprefix('roost ')}", place)

    old.use_folder()
    await old.start()

    hold = await team.busy(text="Dig the bed")
    await team.say("Then rake")
    await team.post("", team.garden, button="Stop")
    await old.expect("Then rake", give("roost queue"))
    await give("roost stop")
    await team.soon(hold.abandoned)
    await team.post("Re: Then rake")
    await team.settled()
    model.on("Dig the bed", "Dug again.")
    await old.expect("Dug again.", give("roost retry"))
    for verb in ("approve", "decline"):
        model.on(
            "Buy", Call("roost_request_approval", title=verb, details="Twine"), f"After {verb}"
        )
        await team.say("Buy")
        await team.post(verb, button="Approve")
        # A command decides a card only once Roost has recorded that it was posted.
        await team.stored(lambda tx: not outbox.backlog(tx, [team.chat.name])[0])
        await old.expect(f"After {verb}", give(f"roost {verb}"))
        assert json.loads(model.requests[-1].results[-1])["approved"] is (verb == "approve")
    await team.settled()

    for line, expected in COMMANDS:
        answer = await old.expect(expected, give(line))
        assert "There is no command" not in answer.text
    assert not any("Re: !" in text for text in old.new_texts()), "A command went to the model."
    assert used == set(SURFACE["commands"])


async def test_every_button_menu_and_form(old, team, chat, model):
    old.use_folder()
    await old.start()
    ids = old.ids | {"water": old.export["moss/automations.json"][0]["id"]}
    ids["bob"] = team.id(team.bob)
    await team.ask("I am here too", by=team.bob)

    for action, value, expected in CONTROLS:
        control = action.format(**ids)
        menu = old.replay.add_menu(team.ada, team.garden, control, (value or "-").format(**ids))
        if value:
            await old.expect(expected, chat.pick(team.ada, menu, "Menu", "Option"))
        else:
            await old.expect(expected, team.click(menu, "Button", action=control))
    for action, line, values, expected in FORMS:
        form = (await team.slash(line)).form
        await old.expect(expected, submit(old, form, action, values))
    shortcut = chat.shortcut(team.ada, old.post("Rhubarb does."), "Add to note")
    await old.expect("revision 13", shortcut)

    model.on("Dig the pond", "The pond is dug.")
    [interrupted] = chat.posts(old.places["interrupted"])
    await old.expect("The pond is dug.", team.click(interrupted, "Retry"))
    await team.settled()

    used = {name_of(action) for action, *_ in [*CONTROLS, *FORMS]} | {"note_add", "retry"}
    assert used | RUN_CONTROLS | CARD_CONTROLS == set(SURFACE["controls"])


@on_slack
async def test_every_button_of_a_run_under_way(team, chat, model):
    team.add_agent("fern", chat.add_channel("shed"))
    await team.start(delegates=["fern"])

    async def queue(text):
        await team.say(text)
        return (await team.slash("/roost queue")).messages[-1]

    hold = await team.busy(partial="Digging")
    await team.post("Digging", button="Stop")
    card = await queue("Rake")
    form = (await press(team, card, "Edit", "edit_queued")).form
    action = form.raw["view"]["callback_id"]
    SlackReplay(chat).set_action(form, f"save_queued:{action.partition(':')[2]}")
    await team.told(await chat.submit(team.ada, form, {"text": "Hoe"}), "Hoe")
    await team.told(await press(team, card, "Delete", "delete_queued"), "Hoe")
    await press(team, await queue("Deeper"), "Steer", "steer")
    await team.steered("Deeper")
    await press(team, await team.post("Digging", button="Stop"), "Stop", "stop")
    await team.soon(hold.abandoned)
    await team.settled()

    approval = Call("roost_request_approval", title="Twine", details="One ball")
    question = Call("roost_ask", question="Twine?", options=["Jute", "Hemp"])
    for call, label, name, result in (
        (approval, "Approve", "approve", '"approved": true'),
        (approval, "Decline", "decline", '"approved": false'),
        (question, "Hemp", "choose", "Hemp"),
    ):
        model.on("Buy", call, f"After {name}")
        await team.say("Buy")
        card = await team.post("Twine", button=label)
        await press(team, card, label, name)
        await team.post(f"After {name}")
        await chat.until(lambda card=card: not card.buttons)
        assert result in model.requests[-1].results[-1]

    counting = Hold()
    task = Call("roost_delegate_task", requestId="1", agent="fern", task="Count the pots.")
    model.on("Count the pots.", [counting, "42."])
    model.on("Ask Fern", task, "Asked.")
    await team.say("Ask Fern")
    await team.soon(counting.reached)
    await press(team, await team.post("", button="Stop task"), "Stop task", "stop_task")
    await team.soon(counting.abandoned)
    await team.settled()


@on_slack
async def test_every_tool_takes_its_old_arguments(old, team, chat, model):
    """The model calls each by name, whether or not the request lists it."""
    used = {}

    def call(tool, **arguments):
        used.setdefault(f"roost_{tool}", set()).update(arguments)
        return Call(f"roost_{tool}", **arguments)

    def after_reading(tool, **arguments):
        def reply(request):
            read = json.loads(request.results[-1])
            token = {"revision": read["revision"], "readToken": read["readToken"]}
            return call(tool, requestId=tool, **token, **arguments)

        return reply

    async def results(*calls, click=None):
        mark = f"Turn {len(model.requests)}"
        model.on(mark, *calls, f"{mark} is done.")
        await team.say(mark)
        if click:
            await team.click(await team.post("", button=click), click)
        await team.post(f"{mark} is done.")
        await team.settled()
        found = next(r for r in reversed(model.requests) if mark in r.text and r.results).results
        assert not any("error" in json.loads(result) for result in found), found
        return found

    old.use_folder()
    await old.start()
    [thread] = [each for each in old.export.values() if "Heavy soil." in str(each)]
    water, prune = (each["id"] for each in old.export["moss/automations.json"])
    heading = old.export["moss/note.json"]["revisions"][-1]["blocks"][0]
    bullet = {"type": "bullet", "content": [{"text": "Mulch", "bold": True}]}
    edits = [
        {"id": None, "before": None, "after": bullet, "afterId": heading["id"]},
        {"id": heading["id"], "before": heading, "after": heading | {"level": 2}},
    ]
    weekly = {"name": "Weed", "prompt": "Weed.", "schedule": "0 8 * * 2", "timezone": "Asia/Tokyo"}
    soul = [{"before": "metric", "after": "imperial"}]
    steps = [
        (call("read_conversations", query="frost", limit=5, after="m1"), "When is the frost?"),
        (
            call("read_conversations", conversationId=thread["id"], newest=True, before="m999"),
            "Heavy soil.",
        ),
        (
            call(
                "react_to_message", messageId=thread["messages"][0]["id"], emoji="🌱", active=True
            ),
            "🌱",
        ),
        (call("publish_artifact", path="a.txt", name="beds.txt", content="North"), "beds.txt"),
        (call("note_history", before=5), "Bob"),
        (call("read_note_revision", revision=3, after=heading["id"]), "Sow peas"),
        (call("read_note", after=heading["id"]), "Net the cabbages"),
        (after_reading("patch_note", edits=edits), '"revision": 7'),
        (call("read_note"), "Mulch"),
        (after_reading("restore_note", targetRevision=3), '"revision": 8'),
        (call("update_soul", revision=1, reason="Ada asked.", edits=soul), '"revision": 2'),
        (call("read_soul"), "Use imperial units."),
        (call("remember", text="The gate sticks."), '"id"'),
        (call("forget", id="f1"), "f1"),
        (call("list_automations", id=water), "Remind us to water."),
        (call("save_automation", **weekly, quiet=True), "Weed"),
        (call("save_automation", id=water, paused=True, runNow=False), "paused"),
        (call("delete_automation", id=prune), prune),
        (call("delegate_task", requestId="1", agent="fern", task="Count.", branch=""), "taskId"),
    ]
    found = await results(*(step for step, _ in steps))
    for result, (_, expected) in zip(found, steps, strict=True):
        assert expected.casefold() in result.casefold()
    approval = call("request_approval", title="Twine", details="One ball")
    assert '"approved": true' in (await results(approval, click="Approve"))[0]
    question = call("ask", question="Which twine?", options=["Jute", "Hemp"])
    assert "Hemp" in (await results(question, click="Hemp"))[0]

    assert {"beds.txt": b"North"} in [post.files for post in chat.posts()]
    assert used == {name: set(arguments) for name, arguments in SURFACE["tools"].items()}
