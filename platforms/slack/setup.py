"""The app's manifest, and checks that an installed app is what the adapter needs."""

import json
import re
import unicodedata
from collections.abc import Sequence
from contextlib import AbstractAsyncContextManager, AsyncExitStack
from typing import Literal
from urllib.parse import quote

from platforms.content import Command, Shortcut
from platforms.errors import Denied, Gone, Misconfigured, PlatformError
from platforms.parts import shorten
from platforms.protocol import Platform
from platforms.setup import Entry, Finding
from platforms.slack.api import (
    APP_PAGE,
    APP_TOKEN_FIX,
    BOT_TOKEN_FIX,
    INVITE_FIX,
    SCOPE_FIX,
    SIGNING_SECRET_FIX,
    Api,
    Json,
)
from platforms.slack.directory import Directory, display_name, names_of
from platforms.slack.platform import SlackPlatform
from platforms.slack.spec import API_URL

SCOPES = {
    "canvases:read": "read the note's canvas",
    "canvases:write": "show the note as a canvas",
    "channels:history": "hear public channels",
    "channels:read": "look up public channels",
    "chat:write": "post and edit replies",
    "commands": "offer slash commands and shortcuts",
    "files:read": "read attachments",
    "files:write": "send files",
    "groups:history": "hear private channels",
    "groups:read": "look up private channels",
    "im:history": "hear direct messages",
    "im:read": "catch up on direct messages",
    "im:write": "start a direct message",
    "pins:write": "pin the note where there are no canvases",
    "reactions:read": "hear reactions",
    "reactions:write": "react",
    "users:read": "know people's names",
}
OPTIONAL_SCOPES = {"chat:write.customize": "post under each agent's own name and picture"}
AGENT_SCOPES = {"assistant:write": "show Slack's own status and Stop"}
SUGGESTED_PROMPTS = {
    "Catch me up": "What have I missed in the last two days?",
    "My to-dos": "Which to-dos in the note are mine?",
    "Set a reminder": "Remind me tomorrow at 9 to plan my day.",
    "What can you do?": "What can you help me with?",
}
# Not `app_mention`: a mention also comes as a message.
EVENTS = (
    "app_home_opened",
    "channel_deleted",
    "channel_left",
    "channel_shared",
    "channel_unshared",
    "file_change",
    "file_deleted",
    "group_deleted",
    "group_left",
    "member_joined_channel",
    "member_left_channel",
    "message.channels",
    "message.groups",
    "message.im",
    "reaction_added",
    "reaction_removed",
    "user_change",
)
MANIFEST_FIX = f"Paste the output of `roost manifest` at {APP_PAGE}, and reinstall the app."
EVENTS_UNSEEN = Finding(
    "Slack events",
    True,
    "Slack does not tell a bot which it gets. Without member_joined_channel, member_left_channel, "
    "channel_left, group_left, channel_shared, channel_unshared and user_change, a change of "
    "access takes up to a minute to apply. `roost manifest` has them all.",
)
RETRY_FIX = "Check the network and api_url under [slack], then try again."


def manifest(
    commands: Sequence[Command],
    shortcuts: Sequence[Shortcut],
    *,
    name: str = "Roost",
    request_url: str | None = None,
    agent_view: bool = False,
) -> Json:
    """With `request_url`, the app is sent signed HTTP requests instead of using Socket Mode."""
    groups: dict[str, list[Command]] = {}
    for command in commands:
        groups.setdefault(command.group, []).append(command)
    over_http = {"request_url": request_url} if request_url else {}
    features: Json = {
        "bot_user": {"display_name": _user_name(name), "always_online": True},
        "app_home": {
            "home_tab_enabled": True,
            "messages_tab_enabled": True,
            "messages_tab_read_only_enabled": False,
        },
        "slash_commands": [
            {
                "command": f"/{group}",
                "description": f"{group.capitalize()} commands",
                "usage_hint": _usage_hint(members),
                "should_escape": True,
            }
            | ({"url": request_url} if request_url else {})
            for group, members in groups.items()
        ],
        "shortcuts": [
            {
                "type": "message",
                "name": shorten(shortcut.label, 24),
                "description": shorten(shortcut.label, 150),
                "callback_id": shortcut.action,
            }
            for shortcut in shortcuts
        ],
    }
    scopes = [*SCOPES, *OPTIONAL_SCOPES]
    events = list(EVENTS)
    if agent_view:
        prompts = [{"title": title, "message": text} for title, text in SUGGESTED_PROMPTS.items()]
        about = f"{name} works with your team, and keeps its shared note."
        features["agent_view"] = {"agent_description": about, "suggested_prompts": prompts}
        scopes += AGENT_SCOPES
        events.append("agent_session_stopped")
    return {
        "display_information": {"name": shorten(name, 35)},
        "features": {key: value for key, value in features.items() if value},
        "oauth_config": {"scopes": {"bot": scopes}},
        "settings": {
            "event_subscriptions": {"bot_events": events, **over_http},
            "interactivity": {"is_enabled": True, **over_http},
            "socket_mode_enabled": not request_url,
            "token_rotation_enabled": False,
        },
    }


def _usage_hint(commands: Sequence[Command]) -> str:
    """Name only the everyday commands, since Slack shows one hint to everyone everywhere."""
    return shorten(" | ".join([*(each.usage for each in commands if each.everyday), "…"]), 100)


def _user_name(name: str) -> str:
    """A name of which Slack can make a user name, which must be ASCII. The app keeps the whole."""
    without_accents = unicodedata.normalize("NFKD", name)
    words = re.sub(r"[^A-Za-z0-9 ._-]", "", without_accents).split()
    user_name = " ".join(words)[:80]
    return user_name if re.search("[A-Za-z]", user_name) else "Roost"


def creation_link(manifest: Json) -> str:
    """Opens Slack's page for a new app, with the manifest filled in."""
    encoded = quote(json.dumps(manifest, separators=(",", ":")), safe="")
    return f"{APP_PAGE}?new_app=1&manifest_json={encoded}"


class SlackInspector:
    """Checks a Slack app. It opens no socket, which would take events from a running bot."""

    def __init__(
        self,
        *,
        bot_token: str,
        app_token: str | None = None,
        api_url: str = API_URL,
        signing_secret: str | None = None,
        transport: Literal["socket", "http"] = "socket",
        canvases: bool = True,
        agent_view: bool = False,
    ) -> None:
        self._platform = SlackPlatform(bot_token=bot_token, api_url=api_url, canvases=canvases)
        self._app_token = (app_token or "").strip()
        self._signing_secret = (signing_secret or "").strip()
        self._transport = transport
        self._canvases = canvases
        self._optional_scopes = OPTIONAL_SCOPES | (AGENT_SCOPES if agent_view else {})
        self._api = Api(bot_token, api_url)
        self._directory = Directory(self._api)
        self._session: AsyncExitStack | None = None

    async def check(self, channels: Sequence[str]) -> list[Finding]:
        await self._open()
        findings = [await self._check_bot_token(), await self._check_transport()]
        if not findings[0].ok:
            return findings
        findings += [*self._check_scopes(), EVENTS_UNSEEN]
        findings += [await self._check_channel(channel) for channel in channels]
        if self._canvases and "canvases:read" in self._api.scopes:
            findings.append(await self._check_canvases())
        return findings

    async def channels(self) -> list[Entry]:
        await self._open()
        entries = (
            Entry(each["id"], each["name"], each["is_private"], each["is_member"])
            for each in await self._directory.conversations("public_channel,private_channel")
        )
        return sorted(entries, key=lambda entry: entry.name)

    async def people(self, query: str = "") -> list[Entry]:
        await self._open()
        wanted = query.strip().removeprefix("@").casefold()
        entries = [
            Entry(user["id"], display_name(user))
            for user in await self._directory.everyone()
            if any(wanted in name for name in names_of(user))
        ]
        return sorted(entries, key=lambda entry: entry.name.casefold())

    async def install_link(self) -> None:
        """Each workspace makes its own app: Slack all but bars shared ones from reading history."""

    def speaker(self) -> AbstractAsyncContextManager[Platform]:
        return self._platform.without_events()

    async def aclose(self) -> None:
        if self._session:
            await self._session.aclose()
            self._session = None

    async def _open(self) -> None:
        if self._session is None:
            self._session = AsyncExitStack()
            await self._session.enter_async_context(self._api.opened())

    async def _check_bot_token(self) -> Finding:
        subject = "Slack bot token"
        try:
            await self._directory.identify()
        except PlatformError as error:
            return _failed(subject, error, BOT_TOKEN_FIX, "SLACK_BOT_TOKEN")
        return Finding(subject, True, f"@{self._directory.bot_name} in {self._directory.name}")

    async def _check_transport(self) -> Finding:
        if self._transport == "http":
            if not self._signing_secret:
                return Finding("Slack signing secret", False, "Not set.", SIGNING_SECRET_FIX)
            return Finding("Slack signing secret", True, "Set. Only a request can prove it right.")
        subject = "Slack app token"
        if not self._app_token:
            return Finding(subject, False, "Not set.", APP_TOKEN_FIX)
        try:
            await self._api.call("apps.connections.open", app_token=self._app_token)
        except PlatformError as error:
            return _failed(subject, error, APP_TOKEN_FIX, "SLACK_APP_TOKEN")
        return Finding(subject, True, "May open a Socket Mode connection.")

    def _check_scopes(self) -> list[Finding]:
        needed = [scope for scope in SCOPES if self._canvases or not scope.startswith("canvases:")]
        missing = [
            Finding(f"Slack scope {scope}", False, f"The bot cannot {SCOPES[scope]}.", SCOPE_FIX)
            for scope in needed
            if scope not in self._api.scopes
        ]
        warnings = [
            Finding(
                f"Slack scope {scope}", True, f"Without it, the bot cannot {use}.", MANIFEST_FIX
            )
            for scope, use in self._optional_scopes.items()
            if scope not in self._api.scopes
        ]
        has_all = Finding("Slack scopes", True, f"The bot has all {len(needed)} that it needs.")
        return (missing or [has_all]) + warnings

    async def _check_channel(self, id: str) -> Finding:
        subject = f"Slack channel {id}"
        try:
            channel = await self._directory.channel(id)
        except Gone:
            fix = f"Check the ID at the foot of the channel's details. If it is right: {INVITE_FIX}"
            return Finding(subject, False, "It does not exist, or is private to others.", fix)
        except PlatformError as error:
            return _failed(subject, error, SCOPE_FIX)
        name = f"#{channel.get('name', id)}"
        if channel.get("is_archived"):
            return Finding(subject, False, f"{name} is archived.", "Unarchive it, or use another.")
        if not channel.get("is_member"):
            return Finding(subject, False, f"The bot is not in {name}.", INVITE_FIX)
        return Finding(subject, True, f"The bot is in {name}.")

    async def _check_canvases(self) -> Finding:
        """Asks for a canvas that cannot exist: only a workspace with canvases looks for it."""
        subject = "Slack canvases"
        try:
            await self._api.call(
                "canvases.getContent", canvas_id="F0000000000", tolerate=("canvas_not_found",)
            )
        except PlatformError as error:
            fix = 'Ask an admin to allow canvases, or set note_canvas = "off" under [slack].'
            return _failed(subject, error, fix)
        return Finding(subject, True, "On. Only making one can show whether the bot may.")


def _failed(subject: str, error: PlatformError, fix: str, secret: str = "") -> Finding:
    detail = str(error).removesuffix(fix).strip()
    if isinstance(error, Misconfigured | Denied):
        return Finding(subject, False, detail, fix, secret)
    return Finding(subject, False, detail, RETRY_FIX)
