"""To-dos, comments and tokens in a backup, an export and a purge, on both databases."""

import json
import re
import socket
from datetime import timedelta

import pytest

from store.engine import schema, snapshots
from store.features import tokens
from tests.features.feedback.steps import complain
from tests.features.notes.steps import history, in_time, markdown
from tests.harness.operator import roost
from tests.harness.team import on_slack


@pytest.fixture(params=["sqlite", "postgres"])
def database_url(request):
    return request.getfixturevalue("postgres_url") if request.param == "postgres" else None


def every_row(tx):
    return str([row for _, row in snapshots.rows(tx, schema.metadata().sorted_tables)])


@on_slack
async def test_they_survive_a_backup_and_go_with_their_person(team, chat, clock, paced):
    team.config["slack"]["note_canvas"] = "two-way"
    with socket.create_server(("127.0.0.1", 0)) as free:
        team.config["server"] = {"listen": f"127.0.0.1:{free.getsockname()[1]}"}
    zora = chat.add_person("Zoraxq")
    await team.start(dm_users=[team.id(zora)])
    await team.slash("/note todo fix login by tomorrow", by=zora)
    await team.told(await team.slash("/note assign T1 me", by=zora), "T1 · Zoraxq")
    await complain(team, zora, await team.ask("Hello"), "Too qwkhome.")
    await complain(team, zora, await team.ask("My qwkdm", chat.dm(zora), zora), "Too qwkprivate.")
    await team.ask("!dashboard", by=zora)
    secret = re.search(r"Bearer (\S+)", (await team.slash("/roost token", by=zora)).text)[1]
    await in_time(team, lambda: any("Zoraxq" in c.markdown for c in chat.canvases.values()))
    await team.settled()
    assert secret not in await team.read(every_row)
    await team.stop()

    await roost(team, "backup", "b.zip")
    await roost(team, "purge", "--user", team.id(zora), "--yes")
    await team.start()
    assert not re.findall(r".{0,200}(?:Zoraxq|qwk).{0,40}", await team.read(every_row))
    assert await team.read(tokens.matching, secret) is None
    assert "fix login (T1 · due" in (await team.slash("/note show")).text

    # The canvas still shows her name, which must not come back as part of the text.
    async def has_been_edited():
        return "logout" in await markdown(team)

    [(id, canvas)] = chat.canvases.items()
    await chat.edit_canvas(id, canvas.markdown.replace("login", "logout"))
    await in_time(team, has_been_edited)
    assert await markdown(team) == "- [ ] fix logout"
    await in_time(team, lambda: "Zoraxq" not in canvas.markdown)
    assert len(await history(team)) == 3
    await team.stop()

    # Into an empty folder, since a restore over this data would apply the purge again.
    team.config.pop("database_url", None)
    team.config["data_dir"] = "new"
    await roost(team, "restore", "b.zip")
    await roost(team, "export", "out")
    folder = team.folder / "out" / "moss"
    [todo] = json.loads((folder / "todos.json").read_text())
    assert (todo["id"], todo["owner"], todo["text"]) == ("T1", "Zoraxq", "fix login")
    comments = json.loads((folder / "feedback.json").read_text())
    assert [(c["text"], c["shared"]) for c in comments] == [
        ("Too qwkhome.", False),
        ("Too qwkprivate.", False),
    ]
    clock.advance_to(clock.now() + timedelta(days=2))
    await team.start()
    assert (await team.post("is due", button="Done")).pinged == {zora}
    assert (await team.read(tokens.matching, secret)).person == team.id(zora)
    assert "qwkhome" in (await team.slash("/roost feedback")).text
