"""A backup holds no sign-in, and a restore brings back nothing that was taken back."""

from zipfile import ZipFile

import pytest

from bot.app import backups
from bot.config import load
from store.engine import snapshots
from store.features import blocks, machines, mcp, tokens
from store.tables import Message
from tests.harness.operator import holding, one_platform, roost

pytestmark = one_platform


@pytest.fixture(params=["sqlite", "postgres"])
def database_url(request):
    return request.getfixturevalue("postgres_url") if request.param == "postgres" else None


def sign_in(tx, agent_id):
    secrets = {"client": "sesame-client", "tokens": "sesame-token" * 900}
    who = {"person": "slack:U1", "person_name": "Ada"}
    mcp.save_sign_in(
        tx, mcp.McpSignIn(agent_id=agent_id, server="wiki", address="a", **secrets, **who)
    )


async def test_no_backup_holds_a_sign_in_and_a_restore_says_whose_to_renew(team):
    await team.start()
    await team.settled()
    await team.roost.db.write(sign_in, team.roost.agents.named("moss").id)
    await roost(team, "backup", "b.zip")
    config = load(team.folder / "config.toml", team.env)
    backups.before_migration(config, team.roost.db, "0001")
    await team.stop()

    assert "sign in" not in await roost(team, "restore", "b.zip", "--replace")
    assert team.config.get("database_url") or holding(team, "sesame-token")
    files = list(team.folder.rglob("*.zip"))
    assert len(files) == 3
    for file in files:
        with ZipFile(file) as archive:
            assert not [name for name in archive.namelist() if b"sesame" in archive.read(name)]

    team.config.pop("database_url", None)
    team.config["data_dir"] = "new"
    assert "Ada must sign in to wiki again, for moss" in await roost(team, "restore", "b.zip")


async def test_a_restore_applies_later_purges_deletions_revocations_and_blocks(team, chat, model):
    await team.start()
    moss, ada = team.roost.agents.named("moss").id, team.id(team.ada)
    await team.ask("kept")
    model.on("quince", "Noted.")
    await team.ask("quince", by=team.bob, files={"a.txt": b"quince"})
    deleted = await team.say("medlar")
    await team.post("Re: medlar")
    await team.settled()

    def grant(tx):
        for name in ("kept", "lost"):
            machines.set_token(tx, machines.add(tx, name, moss, ada, "Ada"), name)
        return [tokens.issue(tx, moss, person, "") for person in (ada, "slack:U2")]

    def revoke(tx):
        machines.set_token(tx, machines.find(tx, "lost"), None)
        tokens.revoke(tx, moss, "slack:U2")
        blocks.add(tx, moss, "slack:U3", "Mal")

    kept, lost = await team.roost.db.write(grant)
    await roost(team, "backup", "b.zip")
    await team.roost.db.write(revoke)
    await chat.delete(deleted)
    await team.stored(lambda tx: not snapshots.every(tx, Message, text="medlar"))
    await team.stop()
    await roost(team, "purge", "--user", team.id(team.bob), "--yes")

    said = await roost(team, "restore", "b.zip", "--replace")

    assert "purges and deletions, 1 revoked machine, 1 revoked personal token, 1 block" in said
    assert not holding(team, "quince")
    await team.start()
    texts = {m.text for m in await team.read(snapshots.every, Message) if m.role == "person"}
    assert texts - {""} == {"kept"}
    assert await team.read(machines.with_token, "kept")
    assert await team.read(tokens.matching, kept)
    assert not await team.read(machines.with_token, "lost")
    assert not await team.read(tokens.matching, lost)
    assert await team.read(blocks.find, moss, "slack:U3")


async def test_a_restore_repeats_no_reminder_and_loses_none(team, clock):
    clock.advance(days=-1)
    await team.start()
    await team.ask("!remind me in 10 minutes to water the beans")
    await team.ask("!remind me in 5 hours to lock the shed")
    await team.settled()
    await roost(team, "backup", "b.zip")
    clock.advance(minutes=11)
    await team.post("water the beans", button="Snooze")
    await team.settled()
    await team.stop()

    await roost(team, "restore", "b.zip", "--replace")

    clock.advance(days=1)
    await team.start()
    await team.post("lock the shed", button="Snooze")
    await team.settled()
    assert len([post for post in team.chat.posts() if "Snooze" in post.buttons]) == 2
