from urllib.parse import parse_qs, urlsplit

import pytest

from platforms.discord.setup import DiscordInspector
from platforms.setup import Entry
from tests.fakes.discord import FakeDiscord
from tests.fakes.discord.guild import bits


@pytest.fixture
async def inspector(chat):
    inspector = DiscordInspector(chat.token, chat.config["api_url"])
    yield inspector
    await inspector.aclose()


async def problems(inspector, *channels):
    findings = await inspector.check(channels)
    assert all(finding.ok != bool(finding.fix) for finding in findings)
    return [f"{finding.detail} {finding.fix}" for finding in findings if not finding.ok]


async def test_a_sound_set_up_has_no_problems(chat, inspector, garden):
    forum = chat.add_channel("questions", forum=True)
    assert await problems(inspector, garden.channel, forum.channel) == []
    assert chat.identifies == 0


async def test_the_invite_asks_for_what_the_bot_uses(chat, inspector):
    assert parse_qs(urlsplit(await inspector.install_link()).query) == {
        "client_id": [chat.application_id],
        "scope": ["bot applications.commands"],
        "permissions": [bits(chat.permissions)],
    }


@pytest.mark.parametrize("by_overwrite", [False, True])
@pytest.mark.parametrize("permission", sorted(FakeDiscord().permissions))
async def test_each_missing_permission_is_named(chat, inspector, garden, permission, by_overwrite):
    if by_overwrite:
        chat.deny(garden, permission)
    else:
        chat.permissions.remove(permission)
    [problem] = await problems(inspector, garden.channel)
    assert problem.lower().endswith(f"allow {permission.replace('_', ' ')}.")


@pytest.mark.parametrize(
    ("setting", "value", "fix"),
    [
        ("message_content", False, "turn on Message Content Intent"),
        ("token", "another", "Reset Token"),
        ("installed", False, "oauth2/authorize?client_id="),
        ("interactions_url", "https://example.com/", "clear Interactions Endpoint URL"),
    ],
)
async def test_each_wrong_setting_of_the_app_is_named(chat, inspector, setting, value, fix):
    setattr(chat, setting, value)
    [problem] = await problems(inspector)
    assert fix in problem


async def test_an_id_that_is_no_channel_is_explained(chat, inspector, garden, thread, ada):
    missing, in_thread, dm = await problems(inspector, "404", thread.thread, chat.dm(ada).channel)
    assert "no such channel" in missing and "Copy Channel ID" in dm
    assert garden.channel in in_thread


async def test_an_outage_is_a_finding(chat, inspector):
    await chat.outage(True)
    [problem] = await problems(inspector)
    assert "cannot be reached" in problem


async def test_visible_channels_are_listed_with_their_privacy(chat, inspector, garden, ada):
    shed = chat.add_channel("shed", private=True, members=[ada])
    chat.deny(chat.add_channel("hidden"), "view_channel")
    assert await inspector.channels() == [
        Entry(garden.channel, "garden"),
        Entry(shed.channel, "shed", private=True),
    ]


async def test_people_and_roles_are_found_by_name(chat, inspector, ada):
    gary = chat.add_person("Gary")
    chat.add_person("Garbot", bot=True)
    gardeners = Entry("role:700", "Gardeners")
    assert await inspector.people("@gar") == [Entry(gary, "Gary"), gardeners]
    assert await inspector.people() == [Entry(chat.guild.owner, "founder"), gardeners]
