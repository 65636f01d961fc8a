"""Every chat command that the docs of 0.2.0 show still works, on its data."""

import json

import pytest

from store import outbox
from tests.fakes.model import Call
from tests.release.old_team import NAMES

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
    ("roost work details", "Details"),
    ("roost dashboard", "Water"),
    ("roost remind", "Cover the dahlias"),
    ("roost remind cancel 2", "dahlias"),
    ("roost remind me tomorrow at 9 to sow", "Reminder for Ada"),
    ("roost remind", "Reminder 3"),
    ("roost skills", "graft"),
    ("roost skills show graft", "Bind the scion"),
    ("roost skills history", "graft"),
    ("roost skills remove graft", "graft"),
    ("roost skills undo", "graft"),
    ("roost tools", "MCP"),
    ("roost connect", "MCP"),
    ("roost token list", "Bob"),
    ("roost channels", "lobby"),
    ("roost unblock Cy", "Cy"),
    ("roost block Cy", "Cy"),
    ("roost reload", "config"),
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
    ("note add Mulch", "Added block"),
    ("note todo Oil the shears", "Oil the shears (T"),
    ("note done 2", "Ticked block 2"),
    ("note undone 2", "Unticked block 2"),
    ("note set 3 Sow chard", "Rewrote block 3"),
    ("note remove 1", "Removed block 1"),
    ("note restore 3", "restored revision 3"),
    ("note history", "Revision 13"),
    ("note assign T1 me", "Ada"),
    ("note due T1 2027-01-05", "2027"),
    ("note mine", "Buy compost"),
    ("note import", "Import a note"),
    ("roost new", "new session"),
    ("roost reflect", "will reflect"),
    ("roost unmute", "as usual"),
    ("roost mute", "only when mentioned"),
]
# As text, these answer only with a button that leads to the private answer.
PRIVATE = ("roost token list", "roost channels")


@pytest.mark.parametrize(
    ("chat", "spelling"),
    [("slack", "slash"), ("discord", "slash"), ("slack", "text")],
    indirect=["chat"],
)
async def test_every_command(old, team, model, spelling):
    used = set()

    async def give(line, place=None):
        used.add(" ".join(line.split()[:2]))
        if spelling == "slash" or line in PRIVATE:
            return await team.slash(f"/{line}", place)
        return await team.say(f"!{line.removeprefix('roost ')}", place)

    old.use_folder()
    old.publish_the_note()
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
        await give(f"roost {verb}")
        await team.post(f"After {verb}")
        assert json.loads(model.requests[-1].results[-1])["approved"] is (verb == "approve")
    await team.settled()

    for line, expected in COMMANDS:
        answer = await old.expect(expected, give(line))
        assert "There is no command" not in answer.text
    assert not any("Re: !" in text for text in old.new_texts()), "A command went to the model."
    assert used >= set(NAMES["commands"])
