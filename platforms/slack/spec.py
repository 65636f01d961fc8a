"""Slack's config table, secrets, IDs, limits and set-up. Loads no SDK until a method needs it."""

from collections.abc import Mapping
from datetime import timedelta
from types import MappingProxyType
from typing import Annotated, Any, Literal

from pydantic import AfterValidator

from platforms.config import Table, Word, url
from platforms.protocol import Limits, Platform
from platforms.setup import Inspector
from platforms.spec import ChatApp, IdSyntax, Secret, ServiceSpec

API_URL = "https://slack.com/api/"
LIMITS = Limits(
    form_text=3000,
    upload_bytes=1024**3,
    files_on_posts=False,
    edit_seconds=1.5,
    sends_per_minute=60,
    edits_per_minute=50,
    reactions_per_minute=20,  # Slack adds 50, but removes only 20.
    pin_seconds=3,
)
BOT_TOKEN = Secret(
    "SLACK_BOT_TOKEN",
    "the Slack app's OAuth & Permissions page",
    prefix="xoxb-",
    pattern=r"\bxox[a-z]-\w",
)
APP_TOKEN = Secret(
    "SLACK_APP_TOKEN",
    "the Slack app's Basic Information page, under App-Level Tokens",
    prefix="xapp-",
    pattern=r"\bxapp-\w",
    chosen_by="transport",
)
SIGNING_SECRET = Secret(
    "SLACK_SIGNING_SECRET",
    "the Slack app's Basic Information page, under App Credentials",
    chosen_by="transport",
)


class SlackConfig(Table):
    api_url: Annotated[
        str,
        url(API_URL, "https", "http"),
        AfterValidator(lambda value: value.rstrip("/") + "/"),
    ] = API_URL
    transport: Annotated[Literal["socket", "http"], Word] = "socket"
    note_canvas: Annotated[Literal["two-way", "read-only", "off"], Word] = "read-only"
    agent_view: bool = False


class SlackSpec(ServiceSpec[SlackConfig]):
    name = "slack"
    limits = LIMITS
    table = SlackConfig
    secrets = (BOT_TOKEN, APP_TOKEN, SIGNING_SECRET)
    addresses = MappingProxyType({"api_url": "Slack's Web API."})
    channel_ids = IdSyntax(
        r"[CG][A-Z0-9]{8,14}", "C0123456789", "in Slack: channel details, at the bottom"
    )
    person_ids = IdSyntax(r"[UW][A-Z0-9]{8,14}", "U0123456789", "in Slack: profile, Copy member ID")
    hides_after = timedelta(days=80)  # The free plan's 90 days, less a margin.
    invites_bots = True
    unlisted_channel_fix = "If it is private, type /invite there and pick the bot."
    has_manifest = True
    questions = MappingProxyType(
        {
            "agent_view": "Declare the app as a Slack agent, with Slack's own status and Stop? "
            "Guests of your workspace then cannot use it."
        }
    )

    def respell_id(self, typed: str) -> str:
        # Only a digit in second place tells a lower-case ID from a name such as "gardening".
        return typed.upper() if typed[1:2].isdigit() else typed

    def needed_secrets(self, table: SlackConfig) -> Mapping[str, str]:
        if table.transport == "http":
            for_events = {SIGNING_SECRET.variable: 'slack.transport is "http"'}
        else:
            for_events = {APP_TOKEN.variable: "Slack's Socket Mode needs it"}
        return for_events | {BOT_TOKEN.variable: "an agent uses Slack"}

    def key_needing_server(self, table: SlackConfig) -> str | None:
        return "transport" if table.transport == "http" else None

    def connect(self, table: SlackConfig, env: Mapping[str, str]) -> Platform:
        from platforms.slack.platform import SlackPlatform

        two_way = table.note_canvas == "two-way"
        return SlackPlatform(**_options(table, env), two_way_canvases=two_way)

    def inspector(self, table: SlackConfig, env: Mapping[str, str]) -> Inspector:
        from platforms.slack.setup import SlackInspector

        return SlackInspector(**_options(table, env))

    def setup_steps(self, table: SlackConfig, app: ChatApp) -> str:
        from platforms.slack.setup import creation_link

        if table.transport == "http":
            first = "Make the app from the output of `roost manifest --request-url URL`."
            second = "Under Basic Information, find the Signing Secret."
        else:
            link = creation_link(self.manifest(table, app, None))
            first = f"Open this link, pick your workspace and create the app:\n\n{link}\n"
            second = "Under Basic Information, App-Level Tokens, make one with connections:write."
        return f"1. {first}\n2. {second}\n3. Under OAuth & Permissions, install the app."

    def manifest(self, table: SlackConfig, app: ChatApp, request_url: str | None) -> dict[str, Any]:
        from platforms.slack.setup import manifest

        return manifest(
            app.commands,
            app.shortcuts,
            name=app.name,
            request_url=request_url,
            agent_view=table.agent_view,
        )


def _options(table: SlackConfig, env: Mapping[str, str]) -> dict[str, Any]:
    """The arguments that the adapter and the inspector both take."""
    return {
        "bot_token": env[BOT_TOKEN.variable],
        "app_token": env.get(APP_TOKEN.variable),
        "signing_secret": env.get(SIGNING_SECRET.variable),
        "api_url": table.api_url,
        "transport": table.transport,
        "canvases": table.note_canvas != "off",
        "agent_view": table.agent_view,
    }
