"""Skills from folders and from chat: what the model sees, and who may change them."""

import pytest

from bot.base.refusal import Refusal
from bot.features.skills.format import parse, read_file
from tests.fakes.model import Call
from tests.harness.team import on_slack
from tests.runtimes.binaries import BINARIES

PRUNE = "---\nname: prune\ndescription: Use when: roses are leggy\n---\nCut above a bud.\n"


@pytest.mark.parametrize(
    "written",
    ["Use when: leggy", '"Use when: leggy"', "|\n  Use when:\n  leggy", "Use when:\n  leggy"],
)
def test_descriptions_are_read_as_people_write_them(written):
    text = f"---\nname: prune\ndescription: {written}\nmetadata:\n  a: 1\n---\nCut."
    assert parse(text).description == "Use when: leggy"


@pytest.mark.parametrize(
    "saved",
    [
        PRUNE.encode("utf-16"),
        PRUNE.replace("\n", "\r\n").encode("utf-8-sig"),
        PRUNE.replace("\n", "\r").encode(),
        PRUNE.replace(": ", ":\xa0").encode(),
        PRUNE.replace("name:", "argument-hint: [bed] [rose]\ntools:\n- a: b: c\n\nname:").encode(),
    ],
)
def test_a_file_is_read_as_editors_and_other_agents_save_it(saved, tmp_path):
    (path := tmp_path / "SKILL.md").write_bytes(saved)
    skill = parse(read_file(path))
    assert (skill.name, skill.description) == ("prune", "Use when: roses are leggy")


@pytest.mark.parametrize(
    "front", ["", "- a", "name: Two Words\ndescription: a", "name: a", "name: [", "[" * 5_000]
)
def test_a_bad_file_is_refused(front):
    with pytest.raises(Refusal):
        parse(f"---\n{front}\n---\n")


@on_slack
async def test_a_folders_skill_is_named_in_the_prompt_and_read_only_inside_itself(team, model):
    folder = team.folder / "skills"
    for name, text in {
        "prune/SKILL.md": PRUNE,
        "prune/references/roses.md": "Feed in March.",
        "prune/.notes": "Hidden",
        "broken/SKILL.md": "No front matter",
        "water/skill.md": PRUNE.replace("prune", "water"),
        "../outside/deep/er/SKILL.md": PRUNE.replace("prune", "linked"),
    }.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    (folder / "prune/out.md").symlink_to(folder / "broken/SKILL.md")
    (folder / "linked").symlink_to(team.folder / "outside/deep/er")
    await team.start(skills=["skills", "outside"])
    main = await team.use("read_skill", name="prune")
    assert "- prune: Use when: roses are leggy" in model.requests[0].system
    assert "Cut above" not in model.requests[0].system
    assert (main["text"], main["files"]) == (PRUNE, ["references/roses.md"])
    other = await team.use("read_skill", name="prune", file="references/roses.md")
    assert other == {"text": "Feed in March."}
    for file in ("../broken/SKILL.md", str(team.folder / "config.toml"), ".notes", "out.md"):
        assert (await team.use("read_skill", name="prune", file=file))["error"] == "NOT_FOUND"
    assert "cannot be used" in (await team.ask("!status")).text
    listed = (await team.ask("!skills")).text
    assert "**water**" in listed and "**linked**" not in listed
    assert "is not a file inside" in listed and "outside holds no skill" in listed


@on_slack
@pytest.mark.parametrize("name", BINARIES)
async def test_a_coding_runtime_is_told_of_skills_and_reads_one(team, model, name, monkeypatch):
    binary = BINARIES[name]
    binary.require()
    environment = binary.environment(model, team.folder / "home")
    monkeypatch.setenv("PATH", environment["PATH"])
    team.env |= environment
    await team.start(**binary.agent_config(model))
    await team.say("", files={"SKILL.md": PRUNE.encode()})
    await team.post("Ada added the skill", button="Undo")
    reading = Call("roost_use_tool", name="roost_read_skill", arguments={"name": "prune"})
    model.on("The roses", reading, "Pruned.")

    await team.say("The roses")

    await team.post("Pruned.")
    request = model.requests[-1]
    assert "- prune: Use when: roses are leggy" in request.system + request.text
    assert "Cut above a bud." in request.results[0]


async def test_an_owner_adds_replaces_and_undoes_a_skill_in_chat(team, chat, model):
    lobby = chat.add_channel("lobby")
    await team.start(guest=[team.id(lobby)])
    await team.ask("Mine", by=team.bob, files={"SKILL.md": PRUNE.encode()})
    assert "No skills yet" in (await team.ask("!skills")).text
    await team.say("", files={"SKILL.md": b"Just words"})
    await team.post("was not added")
    await team.say("", files={"SKILL.md": PRUNE.encode()})
    added = await team.post("Ada added the skill", button="Undo")
    assert (await team.use("read_skill", name="prune"))["text"] == PRUNE
    assert "- prune: Use when" in model.requests[-1].text
    await team.ask(f"{chat.mention(chat.bot_id)} Hello", await team.new_thread(lobby))
    assert "prune" in model.requests[-1].system

    saving = Call("save_skill", name="Prune", description="For: vines", steps="Cut in winter.")
    model.on("Save how", saving, "Saved.")
    await team.say("Save how we did this as a skill", by=team.bob)
    card = await team.post("Cut in winter.", button="Approve")
    await team.told(await team.click(card, "Approve", team.bob), "Only")
    await team.click(card, "Approve")
    changed = await team.post("changed the skill", button="Undo")
    await team.post("Saved.")
    await team.told(await team.click(added, "Undo"), "has changed since")
    await team.told(await team.click(changed, "Undo", team.bob), "Only an owner")
    await team.told(await team.click(changed, "Undo"), "Done")
    await team.settled()
    assert (await team.use("read_skill", name="prune"))["text"] == PRUNE
    assert "removed the skill" in (await team.ask("!skills remove prune")).text
    assert (await team.ask("!skills history")).text.count("Change ") == 4

    await team.stop()
    assert (await team.cli("export", "out")).code == 0
    assert "Cut in winter." in (team.folder / "out/moss/skills.json").read_text()


@on_slack
async def test_a_skills_script_is_read_as_text_and_never_run(team):
    (folder := team.folder / "skills/prune/scripts").mkdir(parents=True)
    script, proof = folder / "cut.sh", team.folder / "ran"
    script.write_text(f"#!/bin/sh\ntouch {proof}\n")
    script.chmod(0o755)
    (folder.parent / "SKILL.md").write_text(f"{PRUNE}\nRun scripts/cut.sh: !`{script}`\n")
    await team.start(skills=["skills"])
    assert (await team.use("read_skill", name="prune"))["files"] == ["scripts/cut.sh"]
    assert "touch" in (await team.use("read_skill", name="prune", file="scripts/cut.sh"))["text"]
    assert not proof.exists()
