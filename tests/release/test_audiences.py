"""0.2.0 pooled a public and a private home. The upgrade loses nothing and opens nothing private."""

import json
import re
import tomllib

import pytest
from sqlalchemy import text

from bot.app.storage import open_as_is, open_database
from bot.config import load
from tests.features.notes.steps import drafts, in_time, mirror_in
from tests.release.replay import place_of

pytestmark = pytest.mark.usefixtures("paced")

WORDS = {"note": "Keep it short.", "garden": "is clay", "cellar": "quince", "lobby": "are at ten"}


def use(old, database, request):
    if database:
        old.use_postgres(request.getfixturevalue("postgres_server"), database)
    else:
        old.use_folder()


async def known_in(old, place, by=None):
    """Which of the note, and of each channel's facts, a turn there is given."""
    team, chat, place = old.team, old.chat, old.places[place]
    asked = f"Turn {len(team.model.requests)}"
    await team.say(f"{chat.mention(chat.bot_id)} {asked}", place, by)
    await team.post(asked, place)
    request = team.model.requests[-1]
    return {name for name, word in WORDS.items() if word in request.system + request.text}


async def question(old):
    return await old.team.post("note show?", old.places["dm"], button="All homes")


def written(team):
    return tomllib.loads((team.folder / "config.toml").read_text())["agents"]["moss"]


@pytest.mark.parametrize(
    ("chat", "database"), [("slack", "sqlite"), ("discord", "postgres")], indirect=True
)
async def test_the_note_is_held_until_an_owner_gives_it_to_all_homes(
    database, old, team, chat, request
):
    use(old, database, request)
    assert mirror_in(chat, team.garden)
    for canvas in getattr(chat, "canvases", {}).values():
        canvas.markdown += "\n\nTyped meanwhile" * (canvas.channel == team.garden.channel)
    await old.start()
    asked = await question(old)
    await in_time(team, lambda: not mirror_in(chat, team.garden))
    await team.post("no longer shows in #garden", old.places["dm"])
    assert await known_in(old, "garden") == await known_in(old, "lobby") == {"garden", "lobby"}
    assert await known_in(old, "cellar") == set(WORDS)
    assert "cellar" not in (await team.slash("/roost search minded", by=team.bob)).text
    await team.told(await team.slash("/note show", by=team.bob), "is held")
    doctor = (await team.cli("doctor")).out
    assert "Moss's note: It is held" in doctor
    assert re.search(r"Moss in #garden: .* does not get the note", doctor)
    assert sum("Typed meanwhile" in each for each in await drafts(team)) == (chat.name == "slack")

    await team.told(await team.click(asked, "All homes"), "now belong to")
    await in_time(team, lambda: "Net the cabbages" in mirror_in(chat, team.garden))
    assert await known_in(old, "lobby") == {"note", "garden", "lobby"}
    assert "publish" not in written(team)
    await team.stop()


@pytest.mark.parametrize(
    ("chat", "database"), [("slack", "postgres"), ("discord", "sqlite")], indirect=True
)
async def test_an_owner_keeps_the_note_in_the_private_home(database, old, team, chat, request):
    use(old, database, request)
    await old.start()
    picked = await chat.pick(team.ada, await question(old), "One home", "#cellar")
    await team.told(picked, "now belong to #cellar")
    assert written(team)["home"] == team.moss["home"][::-1]
    assert await known_in(old, "garden") == {"garden", "lobby"}
    assert await known_in(old, "cellar") == set(WORDS)
    await team.told(await team.slash("/note show", by=team.bob), "a channel that you cannot read")
    await team.settled()
    assert sum("note show?" in each for each in old.new_texts()) == 1
    await team.stop()


async def test_a_private_home_stays_private_with_only_what_0_2_0_was_granted(old, team, chat):
    granted = json.loads((old.files.parent / "granted.json").read_text())
    if chat.name == "slack":
        chat.scopes, chat.subscriptions = set(granted["scopes"]), set(granted["events"])
    else:
        chat.permissions = set(granted["permissions"])
    old.use_folder()
    team.moss["dm_users"] = [team.id(team.bob)]
    await chat.join(team.bob, old.places["cellar"], deliver=False)
    await old.start()
    assert await known_in(old, "garden") == {"garden", "lobby"}
    assert await known_in(old, "cellar") == set(WORDS)
    assert "quince" in (await team.slash("/roost memory", by=team.bob)).text

    await chat.leave(team.bob, old.places["cellar"])
    team.clock.advance(seconds=61)
    assert await known_in(old, "bob_dm", team.bob) == {"garden", "lobby"}
    assert "quince" not in (await team.slash("/roost memory", by=team.bob)).text
    await team.stop()


@pytest.mark.parametrize(("old", "chat"), [("0.2.0/both", "slack")], indirect=True)
async def test_one_note_on_slack_and_discord_is_published_by_the_answer(old, team, chat):
    old.use_folder()
    await old.start()
    discord, there = old.discord, old.read("discord.json")
    pond = place_of(there["places"]["garden"])
    asked = await question(old)
    assert "#cellar on Slack" in asked.text and "#garden on Discord" in asked.text
    await discord.until(lambda: any("note show?" in post.text for post in discord.posts()))
    await in_time(team, lambda: not mirror_in(discord, pond))

    await team.told(await team.click(asked, "All homes"), "The config file now says so")
    assert written(team)["publish"] == {"note": [f"discord:{pond.channel}"]}
    await in_time(team, lambda: mirror_in(discord, pond) and mirror_in(chat, team.garden))
    added = await discord.slash(there["people"]["Ada"], pond, "/note add newts")
    await discord.until(lambda: "Added" in added.text)
    await in_time(team, lambda: "newts" in mirror_in(chat, team.garden))
    await team.stop()


@pytest.mark.parametrize("chat", ["slack"], indirect=True)
async def test_homes_that_read_each_other_need_nothing(old, team, chat):
    old.use_folder()
    await chat.set_private(old.places["cellar"], False, deliver=False)
    await old.start()
    assert await known_in(old, "lobby") == set(WORDS)
    assert "Held" not in (await team.slash("/roost status")).text
    assert not [each for each in old.new_texts() if "note" in each]


@pytest.mark.parametrize("database", ["sqlite", "postgres"], indirect=True)
@pytest.mark.parametrize("chat", ["slack"], indirect=True)
async def test_what_main_took_along_goes_back_to_its_channel(database, old, team, clock, request):
    """The garden leaves the config as it would under 0.2.0, so that main absorbs the cellar."""
    use(old, database, request)
    config = load(team.write_config(), team.env)
    cellar = old.places["cellar"].channel

    def channels(connection):
        links = [(table, "conversation_id") for table in ("message", "reminder", "automation")]
        joined = "SELECT t.id, c.channel, c.thread FROM {} t JOIN conversation c ON c.id = t.{}"
        return {
            (table, id): place
            for table, column in (*links, ("run", "conversation_id"), ("conversation", "parent_id"))
            for id, *place in connection.execute(text(joined.format(table, column)))
        }

    with open_as_is(config, clock) as before, before.writer.begin() as connection:
        expected = channels(connection)
        find = "SELECT id, agent_id FROM conversation WHERE channel = :cellar AND thread = ''"
        absorbed, main = connection.execute(text(find), {"cellar": cellar}).one()
        for statement in (
            *(
                f"UPDATE {table} SET conversation_id = :main WHERE conversation_id = :absorbed"
                for table in ("message", "run", "session", "delivery")
            ),
            "UPDATE conversation SET thread = NULL, deleted_at = (SELECT max(sent_at) FROM message)"
            " WHERE id = :absorbed",
            "UPDATE conversation SET channel = :cellar WHERE id = :main",
        ):
            if "session" in statement:
                connection.execute(text("UPDATE session SET archived_at = '2025-06-02 00:00:00'"))
            connection.execute(
                text(statement), {"main": main, "absorbed": absorbed, "cellar": cellar}
            )
        assert channels(connection) != expected

    with open_database(config, clock) as upgraded, upgraded.reading() as tx:
        assert channels(tx.connection()) == expected
        facts = dict(tx.connection().execute(text("SELECT text, audience FROM memory")).all())
    assert facts["The soil is clay."] == f"channel:slack:{team.garden.channel}"
    assert facts["The cellar key is under the quince."] == f"channel:slack:{cellar}"
