"""Discord's config table, secret, IDs, limits and set-up. Loads no SDK until a method needs it."""

from collections.abc import Mapping, Sequence
from types import MappingProxyType
from typing import Annotated

from pydantic import AfterValidator

from platforms.config import Table, url
from platforms.content import Command
from platforms.protocol import Limits, Platform
from platforms.setup import Inspector
from platforms.spec import ChatApp, IdSyntax, Secret, ServiceSpec

API_URL = "https://discord.com/api/v10"
GATEWAY_URL = "wss://gateway.discord.gg/"
LIMITS = Limits(
    form_text=4000,
    upload_bytes=10 * 1024 * 1024,
    files_on_posts=True,
    edit_seconds=1.5,
    # Discord publishes only its limit of 3,000 calls a minute. discord.py learns each route's.
    sends_per_minute=600,
    edits_per_minute=600,
    reactions_per_minute=600,
    pin_seconds=10,
)
TOKEN = Secret(
    "DISCORD_TOKEN",
    "the Discord Developer Portal, under Bot, Reset Token",
    pattern=r"\b[MNO][\w-]{23,}\.[\w-]{6}\.[\w-]{27}",
)


class DiscordConfig(Table):
    api_url: Annotated[
        str,
        url(API_URL, "https", "http"),
        AfterValidator(lambda value: value.rstrip("/")),
    ] = API_URL
    gateway_url: Annotated[str, url(GATEWAY_URL, "wss", "ws")] = GATEWAY_URL


def _snowflake(menu_entry: str) -> IdSyntax:
    """Channels, people and roles all have the same kind of ID, which Discord calls a snowflake."""
    source = f"in Discord's Developer Mode: {menu_entry}"
    return IdSyntax(r"[0-9]{15,19}", "123456789012345678", source)


class DiscordSpec(ServiceSpec[DiscordConfig]):
    name = "discord"
    limits = LIMITS
    threads_outlive_root = True
    table = DiscordConfig
    secrets = (TOKEN,)
    addresses = MappingProxyType(
        {"api_url": "Discord's REST API.", "gateway_url": "Discord's gateway."}
    )
    channel_ids = _snowflake("Copy Channel ID")
    person_ids = _snowflake("Copy User ID")
    role_ids = _snowflake("Copy Role ID")
    unlisted_channel_fix = "If it is private, add the bot's role in Edit Channel > Permissions."

    def slash_form(self, command: Command, commands: Sequence[Command]) -> str:
        from platforms.discord.commands import MORE, overflow

        if command in overflow(commands, command.group):
            return f"/{command.group} {MORE} {command.name}"
        return super().slash_form(command, commands)

    def respell_id(self, typed: str) -> str:
        return typed.lower()

    def connect(self, table: DiscordConfig, env: Mapping[str, str]) -> Platform:
        from platforms.discord.platform import DiscordPlatform

        return DiscordPlatform(env[TOKEN.variable], table.api_url, table.gateway_url)

    def inspector(self, table: DiscordConfig, env: Mapping[str, str]) -> Inspector:
        from platforms.discord.setup import DiscordInspector

        return DiscordInspector(env[TOKEN.variable], table.api_url)

    def setup_steps(self, table: DiscordConfig, app: ChatApp) -> str:
        return (
            "1. At https://discord.com/developers/applications, make a New Application named "
            f"{app.name}.\n"
            "2. Under Bot, turn on Message Content Intent and save.\n"
            "3. On the same page, choose Reset Token."
        )
