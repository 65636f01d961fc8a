"""A reminder at a time in somebody else's zone."""

from zoneinfo import ZoneInfo

from store.engine import snapshots
from store.features.reminders import Reminder
from tests.harness.team import on_discord, on_slack


@on_slack
async def test_nine_their_time_is_nine_in_their_profiles_zone(team, chat):
    kei = chat.add_person("Kei", zone="Asia/Tokyo")
    chat.add_person("Lea", zone="Europe/Paris")
    await team.start()
    for when in ("tomorrow at 9 their time", "tomorrow 9am Kei's time"):
        await team.use("remind", text="Sow", when=when, people=["Kei"])
    line = f"/roost remind {chat.mention(kei)} tomorrow at 9 his time to log their time"
    await team.told(await team.slash(line), "log their time")
    stored = await team.read(lambda tx: snapshots.every(tx, Reminder))
    assert [each.due_at.astimezone(ZoneInfo("Asia/Tokyo")).hour for each in stored] == [9] * 3
    both = await team.use("remind", text="Sow", when="at 9 their time", people=["Kei", "Lea"])
    assert "different time zones" in both["message"]


@on_discord
async def test_an_unknown_zone_is_asked_for(team):
    await team.start()
    refused = await team.use("remind", text="Sow", when="at 9 their time", people=["Bob"])
    assert "time zone of Bob is not known" in refused["message"]
