"""Checking a Discord app's set-up, and listing what it can be pointed at."""

from collections.abc import AsyncIterator, Sequence
from contextlib import AbstractAsyncContextManager
from urllib.parse import urlencode

from discord import ApplicationFlags, Permissions

from platforms.discord.api import PORTAL, Api, Json
from platforms.discord.directory import (
    CHAT_CHANNELS,
    FORUMS,
    Directory,
    display_name,
    permissions_in,
)
from platforms.discord.gateway import INTENT_FIX
from platforms.discord.platform import DiscordPlatform
from platforms.discord.spec import API_URL
from platforms.errors import Denied, Gone, Misconfigured, PlatformError, Rejected
from platforms.ids import ROLE_PREFIX
from platforms.protocol import Platform
from platforms.setup import Entry, Finding

PERMISSIONS = {
    "view_channel": ("View Channel", "hear anything"),
    "send_messages": ("Send Messages", "answer"),
    "send_messages_in_threads": ("Send Messages in Threads", "answer in threads"),
    "create_public_threads": ("Create Public Threads", "open threads"),
    "read_message_history": ("Read Message History", "catch up on what it missed"),
    "add_reactions": ("Add Reactions", "react"),
    "attach_files": ("Attach Files", "post files and long answers"),
    "pin_messages": ("Pin Messages", "pin the note"),
}
"""Each with its name in Discord's settings, and what the bot cannot do without it."""
MENTION_FIX = "In Server Settings > Roles, turn on its Allow anyone to @mention this role."
COPY_ID = "Turn on Developer Mode, right-click a text or forum channel and choose Copy Channel ID."


def invite_link(application_id: str) -> str:
    query = {
        "client_id": application_id,
        "scope": "bot applications.commands",
        "permissions": Permissions(**dict.fromkeys(PERMISSIONS, True)).value,
    }
    return f"https://discord.com/oauth2/authorize?{urlencode(query)}"


class DiscordInspector:
    def __init__(self, token: str, api_url: str = API_URL) -> None:
        self._token = token
        self._api_url = api_url
        self._directory: Directory | None = None

    async def _log_in(self) -> Directory:
        self._directory = self._directory or await Directory.log_in(self._api_url, self._token)
        return self._directory

    def speaker(self) -> AbstractAsyncContextManager[Platform]:
        return DiscordPlatform(self._token, self._api_url).without_events()

    async def aclose(self) -> None:
        if self._directory:
            await self._directory.api.close()
            self._directory = None

    async def install_link(self) -> str:
        directory = await self._log_in()
        return invite_link((await directory.api.get("/applications/@me"))["id"])

    async def check(self, channels: Sequence[str]) -> list[Finding]:
        findings = []
        try:
            directory = await self._log_in()
            findings += [finding async for finding in _check_app(directory.api)]
            for channel in channels:
                findings += await _check_channel(directory, channel)
        except Misconfigured as error:
            detail, _, fix = str(error).partition(". ")
            findings.append(Finding("Discord sign-in", False, f"{detail}.", fix, "DISCORD_TOKEN"))
        except PlatformError as error:
            fix = "Check the network and https://discordstatus.com, then try again."
            findings.append(Finding("Discord connection", False, str(error), fix))
        return findings

    async def _guilds(self) -> list[Json]:
        api = (await self._log_in()).api
        listed = await api.get("/users/@me/guilds")
        return [await api.get("/guilds/{guild_id}", guild_id=guild["id"]) for guild in listed]

    async def channels(self) -> list[Entry]:
        """List the channels that the bot can see. Discord hides the names of the rest."""
        directory = await self._log_in()
        guilds = await self._guilds()
        entries = []
        for guild in guilds:
            me = await directory.member(guild["id"], directory.me) or {"roles": []}
            suffix = f" ({guild['name']})" if len(guilds) > 1 else ""
            path = "/guilds/{guild_id}/channels"
            for channel in await directory.api.get(path, guild_id=guild["id"]):
                mine = permissions_in(channel, guild, directory.me, me["roles"])
                if channel["type"] in CHAT_CHANNELS and mine.view_channel:
                    public = permissions_in(channel, guild, "", []).view_channel
                    name = channel["name"] + suffix
                    forum = channel["type"] in FORUMS
                    entries.append(Entry(channel["id"], name, not public, threads_only=forum))
        return sorted(entries, key=lambda entry: entry.name)

    async def people(self, query: str = "") -> list[Entry]:
        """Find people and roles by name.

        With no query, the only people are the servers' owners: listing all members would need a
        privileged intent.
        """
        directory = await self._log_in()
        query = query.strip().removeprefix("@")[:100]
        names: dict[str, str] = {}
        roles: list[Entry] = []
        for guild in await self._guilds():
            if query:
                path = "/guilds/{guild_id}/members/search"
                search = {"query": query, "limit": 25}
                members = await directory.api.get(path, search, guild_id=guild["id"])
            else:
                members = [await directory.member(guild["id"], guild["owner_id"])]
            for member in members:
                if member and not member["user"].get("bot"):
                    names[member["user"]["id"]] = display_name(member["user"], member)
            listed = await _roles(directory, guild)
            roles += [role for role in listed if query.casefold() in role.name.casefold()]
        return [*(Entry(id, name) for id, name in names.items()), *roles]


async def _roles(directory: Directory, guild: Json) -> list[Entry]:
    """List the roles that people can be given, and say which the bot cannot ping."""
    me = await directory.member(guild["id"], directory.me) or {"roles": []}
    pings_all = permissions_in({}, guild, directory.me, me["roles"]).mention_everyone
    return [
        Entry(
            ROLE_PREFIX + role["id"],
            role["name"],
            ping_fix="" if pings_all or role.get("mentionable") else MENTION_FIX,
        )
        for role in guild["roles"]
        if role["id"] != guild["id"] and not role.get("managed")
    ]


async def _check_app(api: Api) -> AsyncIterator[Finding]:
    app = await api.get("/applications/@me")
    yield Finding("Discord sign-in", True, f"The token belongs to {app['name']}.")

    flags = ApplicationFlags()
    flags.value = app.get("flags", 0)
    if flags.gateway_message_content or flags.gateway_message_content_limited:
        yield Finding("Discord intents", True, "Message Content Intent is on.")
    else:
        yield Finding("Discord intents", False, "Message Content Intent is off.", INTENT_FIX)

    if app.get("interactions_endpoint_url"):
        yield Finding(
            "Discord commands",
            False,
            "Commands and clicks go to a web address instead of the bot.",
            f"Open {PORTAL}, choose the app, then General Information, "
            "and clear Interactions Endpoint URL.",
        )

    if guilds := await api.get("/users/@me/guilds"):
        names = ", ".join(guild["name"] for guild in guilds)
        yield Finding("Discord servers", True, f"The bot is in {names}.")
    else:
        fix = f"Add it to one: {invite_link(app['id'])}"
        yield Finding("Discord servers", False, "The bot is in no server.", fix)


async def _check_channel(directory: Directory, id: str) -> list[Finding]:
    subject = f"Discord channel {id}"
    try:
        channel = await directory.channel(id)
    except (Gone, Rejected):
        return [Finding(subject, False, "There is no such channel.", COPY_ID)]
    except Denied:
        return [_missing(subject, "view_channel")]
    if channel.parent:
        fix = f"Use its channel, {channel.parent}: an agent answers in all of its threads."
        return [Finding(subject, False, "This is a thread.", fix)]
    if channel.type not in CHAT_CHANNELS:
        return [Finding(subject, False, "This is not a text or forum channel.", COPY_ID)]

    subject = f"Discord channel #{channel.name}"
    granted = await directory.permissions(channel, directory.me)
    if not granted.view_channel:
        return [_missing(subject, "view_channel")]
    missing = [_missing(subject, name) for name in PERMISSIONS if not getattr(granted, name)]
    detail = "The bot has every permission that it needs."
    if channel.type in FORUMS:
        detail += " A forum takes messages only in its posts, so it cannot show the note."
    return missing or [Finding(subject, True, detail)]


def _missing(subject: str, permission: str) -> Finding:
    name, purpose = PERMISSIONS[permission]
    return Finding(
        subject,
        False,
        f"The bot lacks {name}, so it cannot {purpose}.",
        f"In Edit Channel > Permissions, add the bot's role and allow {name}.",
    )
