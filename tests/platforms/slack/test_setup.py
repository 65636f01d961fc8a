import json
import re
from contextlib import asynccontextmanager
from pathlib import Path
from urllib.parse import parse_qs, urlsplit

import pytest

import platforms.slack
from platforms.events import ChatMessage, DocumentTouched, Reacted
from platforms.setup import Entry
from platforms.slack.setup import SCOPES, SlackInspector, creation_link, manifest
from tests.fakes.slack.server import EVENT_SCOPES, METHODS
from tests.fakes.slack.state import APP_TOKEN, BOT_TOKEN
from tests.platforms.recorder import Recorder

MANIFEST = manifest(Recorder.commands, Recorder.shortcuts)


@asynccontextmanager
async def inspecting(chat, **changes):
    tokens = {"bot_token": BOT_TOKEN, "app_token": APP_TOKEN}
    inspector = SlackInspector(**tokens | chat.config | changes)
    yield inspector
    await inspector.aclose()


async def problems(chat, *channels, **changes):
    async with inspecting(chat, **changes) as inspector:
        findings = await inspector.check([place.channel for place in channels])
    assert all(finding.ok or finding.fix for finding in findings)
    return {each.subject: f"{each.detail} {each.fix}" for each in findings if not each.ok}


def test_the_manifest_has_the_scopes_of_every_call_and_event_and_no_more():
    source = "".join(path.read_text() for path in Path(platforms.slack.__path__[0]).glob("*.py"))
    names = set(re.findall(r'"([a-z]+(?:\.[a-zA-Z]+)+)"', source))
    called = {name for name in names if not re.match(r"message\.|platforms\.|.*\.com$", name)}
    assert called == METHODS.keys()
    needed = {"commands"}
    for scope in filter(None, (METHODS[method][0] for method in called)):
        needed |= {scope.replace("*", kind) for kind in ("channels", "groups", "im")}
    events = MANIFEST["settings"]["event_subscriptions"]["bot_events"]
    needed |= {EVENT_SCOPES[event] for event in events}
    assert set(MANIFEST["oauth_config"]["scopes"]["bot"]) == needed | {"chat:write.customize"}


async def test_an_app_made_from_the_manifest_hears_everything(
    chat, platform, receiver, garden, ada
):
    chat.install(MANIFEST)
    places = [garden, chat.add_channel("shed", private=True), chat.dm(ada)]
    for place in places:
        said = await chat.say(ada, place, "hello")
    for active in (True, False):
        await chat.react(ada, said, "👍", active=active)
    await chat.edit_canvas(await platform.documents.create(garden.channel, "Note", "a"), "b")
    await chat.shortcut(ada, said, "Add to note")
    assert [message.place for message in receiver.of(ChatMessage)] == places
    assert (len(receiver.of(Reacted)), len(receiver.of(DocumentTouched))) == (2, 1)
    assert receiver.interactions[0].action == "note:add"


def test_the_link_carries_the_manifest():
    named = manifest(Recorder.commands, (), name="Moss & Fern #1")
    assert json.loads(parse_qs(urlsplit(creation_link(named)).query)["manifest_json"][0]) == named
    assert [each["command"] for each in named["features"]["slash_commands"]] == ["/roost", "/note"]


def test_a_request_url_replaces_socket_mode_everywhere():
    url = "https://roost.example/slack/events"
    over_http = manifest(Recorder.commands, Recorder.shortcuts, request_url=url)
    settings = over_http["settings"]
    assert MANIFEST["settings"]["socket_mode_enabled"] and not settings["socket_mode_enabled"]
    assert {settings[key]["request_url"] for key in ("event_subscriptions", "interactivity")} == {
        url
    }
    assert {each["url"] for each in over_http["features"]["slash_commands"]} == {url}


async def test_a_sound_app_passes_and_nothing_is_written(chat, garden):
    chat.install(MANIFEST)
    assert await problems(chat, garden) == {}
    assert (chat.messages, chat.canvases, chat.connections) == ([], {}, 0)


@pytest.mark.parametrize("scope", SCOPES)
async def test_any_missing_scope_is_named(chat, garden, scope):
    chat.scopes.remove(scope)
    found = await problems(chat, garden)
    assert "OAuth & Permissions" in found[f"Slack scope {scope}"]
    assert all(scope in subject + problem for subject, problem in found.items())


@pytest.mark.parametrize(
    ("change", "variable"),
    [
        ({"bot_token": "xoxb-wrong"}, "SLACK_BOT_TOKEN"),
        ({"bot_token": ""}, "SLACK_BOT_TOKEN"),
        ({"app_token": BOT_TOKEN}, "SLACK_APP_TOKEN"),
        ({"app_token": None}, "SLACK_APP_TOKEN"),
        ({"transport": "http"}, "SLACK_SIGNING_SECRET"),
    ],
)
async def test_a_bad_secret_is_named_once(chat, change, variable):
    [problem] = (await problems(chat, **change)).values()
    assert problem.count(variable) == 1


async def test_an_unreachable_slack_is_not_blamed_on_the_token(chat):
    chat.fail("auth.test", "500")
    assert "network" in (await problems(chat))["Slack bot token"]


async def test_channels_that_the_bot_cannot_use_are_named(chat, garden):
    chat.state.channels[garden.channel].archived = True
    outside = [chat.add_channel("shed", private=private, joined=False) for private in (False, True)]
    archived, public, private = (await problems(chat, garden, *outside)).values()
    assert "#garden is archived" in archived
    assert "not in #shed" in public and "/invite" in public and "/invite" in private


async def test_canvases_are_checked_only_when_wanted(chat):
    chat.canvas_refusal = "canvas_disabled_user_team"
    assert "note_canvas" in (await problems(chat))["Slack canvases"]
    chat.scopes.remove("canvases:write")
    assert await problems(chat, canvases=False) == {}


async def test_channels_and_people_are_listed_by_name(chat, garden, ada, bob):
    chat.page_size = 1
    attic, shed = chat.add_channel("attic", joined=False), chat.add_channel("shed", private=True)
    async with inspecting(chat) as inspector:
        assert await inspector.channels() == [
            Entry(attic.channel, "attic", joined=False),
            Entry(garden.channel, "garden"),
            Entry(shed.channel, "shed", private=True),
        ]
        assert await inspector.people() == [Entry(ada, "Ada"), Entry(bob, "Bob")]
        assert await inspector.people(" @BO") == [Entry(bob, "Bob")]


@pytest.mark.parametrize(
    ("name", "user_name"),
    [("小林", "Roost"), ("Zoë 🌱", "Zoe"), ("Moss", "Moss"), ("7号", "Roost")],
)
def test_the_bots_user_name_is_ascii(name, user_name):
    made = manifest([], [], name=name)
    assert made["features"]["bot_user"]["display_name"] == user_name
    assert made["display_information"]["name"] == name


def test_only_an_app_that_asks_is_declared_an_agent():
    plain, agent = manifest([], []), manifest([], [], agent_view=True)
    assert "agent_view" not in plain["features"]
    assert "assistant:write" not in plain["oauth_config"]["scopes"]["bot"]
    assert len(agent["features"]["agent_view"]["suggested_prompts"]) == 4
