"""Few tools are in a model's view, and it reaches the rest under the same checks."""

import json

from tests.fakes.model import Call
from tests.harness.team import on_slack


@on_slack
async def test_the_first_request_is_small_and_has_no_limits_in_its_schemas(team, chat, model):
    team.add_agent("fern", chat.add_channel("shed"))
    for folder in ("docs", "skills/sowing"):
        (team.folder / folder).mkdir(parents=True)
    skill = "---\nname: sowing\ndescription: When and how deep to sow each crop.\n---\nSow early."
    (team.folder / "skills/sowing/SKILL.md").write_text(skill)
    team.config["search"] = {"service": "searxng", "url": model.url}
    team.config["speech"] = {"model": "whisper", "base_url": model.url}
    await team.start(
        delegates=["fern"],
        workdir=str(team.folder / "home"),
        knowledge=["docs"],
        skills=["skills"],
        reads=[team.id(chat.add_channel("news"))],
    )
    await team.ask("Hello")
    request = model.requests[-1]
    assert "roost_search_web" in request.tools and "sowing" in request.system
    size = len(json.dumps(request.body, separators=(",", ":"), ensure_ascii=False).encode())
    assert size < 9_000
    assert "$ref" not in json.dumps(request.body["tools"])
    for tool in team.roost.features.tools:
        assert "maxLength" not in json.dumps(tool.spec.parameters), tool.name
    assert "roost_note_history" not in request.tools
    plain, _, headed = request.system.partition("\n# ")
    assert "roost_read_help" in plain
    assert "edit_note(old,new)" in headed.partition("# Other tools")[2]
    too_long = await team.use("roost_ask", question="?" * 2_001)
    assert too_long["error"] == "INVALID_ARGUMENTS"
    assert "2000" in too_long["message"]


async def test_a_tool_out_of_view_is_found_and_used_under_its_own_checks(team, chat, model):
    lobby = chat.add_channel("lobby")
    await team.start(guest=[team.id(lobby)])
    found = await team.use("find_tools", query="list the note's old revisions")
    assert "roost_note_history" in [tool["name"] for tool in found["tools"]]
    found = await team.use("find_tools", query="roost_request_approval")
    assert found["tools"][0]["parameters"]["required"] == ["title", "details"]
    assert len((await team.use("find_tools", query="patch_note"))["tools"]) == 1
    assert "roost_ask" in (await team.use("find_tools", query="xylophone"))["names"]
    patching = json.dumps(await team.use("find_tools", query="roost_patch_note"))
    assert '"href"' in patching and "$ref" not in patching
    assert '"todo": {' not in patching  # It is marked `SkipJsonSchema`.

    for given in ({}, "{}"):
        assert "revisions" in await team.use("use_tool", name="note_history", arguments=given)
    assert "revisions" in await team.use("roost_note_history")
    assert (await team.use("use_tool", name="roost_use_tool"))["error"] == "INVALID_ARGUMENTS"
    assert (await team.use("use_tool", name="dig"))["error"] == "NOT_FOUND"

    asking = {"title": "Fell the oak?", "details": "With the saw."}
    model.on("Fell it", Call("use_tool", name="roost_request_approval", arguments=asking), "Done.")
    await team.say("Fell it")
    await team.click(await team.post("Fell the oak?", button="Approve"), "Approve")
    details = await team.click(await team.post("Done.", button="Details"), "Details")
    await team.told(details, "Fell the oak?")
    assert "use" not in details.text.replace("used", "")

    async def as_guest(call):
        model.on("Try", call, "Tried.")
        await team.ask(f"{chat.mention(chat.bot_id)} Try", await team.new_thread(lobby))
        return model.requests[-1].results[-1]

    assert "roost_update_soul" not in await as_guest(Call("find_tools", query="update soul"))
    assert "FORBIDDEN" in await as_guest(Call("use_tool", name="roost_update_soul"))

    await team.ask("!mode plan")
    model.on("Plan", Call("use_tool", name="remember", arguments={"text": "Oak"}), "A plan.")
    await team.say("Plan")
    await team.post("A plan.", button="Approve")
    assert "Plan mode changes nothing" in model.requests[-1].results[-1]
